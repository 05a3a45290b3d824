/* demangle_tree.h: a symbol of the Itanium C++ ABI as a tree.
 *
 * A substitution is the very node that it repeats. Template parameters stay unresolved, since one
 * that is repeated in another function's signature means that function's argument. */
#ifndef COMPILE_TYPES_DEMANGLE_TREE_H
#define COMPILE_TYPES_DEMANGLE_TREE_H

#include "core/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    NODE_WORD,      /* `number` is 1 for the name of a function that has no result type */
    NODE_LIST,      /* `a`, and then the list `b`. An empty list is NULL */
    NODE_NESTED,    /* a::b */
    NODE_TEMPLATE,  /* a<b> */
    NODE_ENCODING,  /* the function a(b); or the variable `a`, if there is no `b` */
    NODE_UNNAMED,   /* a lambda with the parameters `b`, or an unnamed type. `number` counts them */
    NODE_PARAMETER, /* the template parameter `number` */
    NODE_PACK,      /* the arguments `b` */
    NODE_EXPANSION, /* a... */
    NODE_LITERAL,   /* of the type `a`, with the digits `word` */
    NODE_ADDRESS,   /* &a */
    NODE_EXPRESSION, /* any other, or its decltype. It is not evaluated */
    /* These come last. Each makes a type from the type `a`. */
    NODE_QUALIFIED, /* `word` a */
    NODE_POINTER,   /* a*, a& or a&&, as `word` says; or a b::* */
    NODE_ARRAY,     /* a[b] */
    NODE_FUNCTION,  /* a(b) */
} node_kind;

typedef struct demangle_node {
    node_kind kind;
    const char *word; /* not terminated */
    size_t length, number;
    const struct demangle_node *a, *b;
    bool is_dependent; /* it has a template parameter or an expression in it */
} demangle_node;

typedef struct {
    const demangle_node *root; /* an encoding; NULL if even the name cannot be read */
    demangle_node *nodes;
} demangle_tree;

/* The tree points into `symbol`. It has the parameters up to the first that cannot be read. Free
 * `nodes` afterwards. */
pk_status demangle_read(const char *symbol, demangle_tree *out);

#endif
