/* script.h: the syntax tree of a script. docs/reference/language.md has the grammar.
 *
 * Runs of statements, operators and suffixes are lists, so only brackets, signs,
 * powers and blocks deepen a tree, and SCRIPT_MAX_DEPTH bounds any recursion over it. */
#ifndef PARSER_SCRIPT_H
#define PARSER_SCRIPT_H

#include "polykern.h"

#define SCRIPT_ROOT_NAMESPACE "CU"

enum { SCRIPT_MAX_DEPTH = 200, SCRIPT_MAX_KEYWORDS = 255 };

/* The comments name the children, in order. */
typedef enum {
    NODE_SCALAR,
    NODE_IMAGINARY, /* .scalar is the float before the j */
    NODE_STRING,
    NODE_NAME,
    NODE_LIST,       /* items */
    NODE_UNARY,      /* operand; .text is the operator */
    NODE_ARITHMETIC, /* first operand, then a NODE_OPERATOR for each other */
    NODE_OPERATOR,   /* right operand; .text is the operator */
    NODE_NOT,        /* operand */
    NODE_AND,        /* operands */
    NODE_OR,         /* operands */
    NODE_CHAIN,      /* operand, then suffixes: the next five kinds */
    NODE_CALL,       /* arguments, of which the last may be a NODE_RECORD */
    NODE_INDEX,      /* subscripts: expressions, and nodes of NODE_SLICE and NODE_ELLIPSIS */
    NODE_INSTANCE,   /* <text>, a template's arguments */
    NODE_MEMBER,     /* .text */
    NODE_QUALIFIED,  /* ::text */
    NODE_RECORD,     /* NODE_KEYWORDs */
    NODE_KEYWORD,    /* value */
    NODE_SLICE,      /* start, stop, step; nil where left out */
    NODE_ELLIPSIS,
    NODE_ASSIGN, /* target (a name, or a chain that ends in an index), value */
    NODE_BLOCK,  /* statements */
    NODE_IF,     /* a condition and its block for each branch, then perhaps a last block */
    NODE_WHILE,  /* condition, block */
    NODE_FOR,    /* a sequence or two bounds, block; .text is the variable */
    NODE_BREAK,
    NODE_CONTINUE
} node_kind;

typedef struct node node;
struct node {
    node_kind kind;
    const char *at; /* where in the source an error points */
    node *first, *last;
    size_t child_count;
    node *next;  /* its sibling */
    node *older; /* the node allocated before it */
    pk_value scalar;
    char text[]; /* a name, or a string's contents */
};

typedef struct {
    node *statements; /* the first; NULL if there is none */
    node *newest;
    bool is_unfinished; /* parsing failed at the end, so more text could complete it */
} script;

/* The tree points into `source`. On failure there is nothing to free. */
pk_status script_parse(const char *source, script *out);
void script_free(script *);

#endif
