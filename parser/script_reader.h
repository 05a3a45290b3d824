/* script_reader.h: what the rules for statements and for expressions share.
 *
 * Invariant: the script owns every node from its allocation on, so a rule that fails has nothing to
 * clean up. */
#ifndef PARSER_SCRIPT_READER_H
#define PARSER_SCRIPT_READER_H

#include "core/os/stack.h"
#include "parser/lexer.h"
#include "parser/script.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    lexer lexer;
    script *script;
    const char *first_token;
    unsigned depth;
    unsigned open_loops;
    unsigned open_brackets; /* inside brackets, a line end is a blank */
    bool in_subscript;      /* directly in x[...], where "::" is a slice's two colons */
} parser;

typedef pk_status rule(parser *, node **out);

rule script_read_expression;

/* Reports the current token as unexpected. Syntax from other languages gets a hint. */
void script_report_unexpected(const parser *, const char *expected);

/* Whether the current token is a name, other than a reserved word or a literal. */
bool script_at_variable(const parser *);

static inline bool at(const parser *p, const char *spelling)
{
    return lexer_at(&p->lexer, spelling);
}

static inline bool at_any(const parser *p, const char *const *spellings)
{
    while (*spellings && !at(p, *spellings))
        spellings++;
    return *spellings != NULL;
}

static inline pk_status advance(parser *p)
{
    return lexer_next(&p->lexer);
}

/* Whether the current token may continue a complete expression: it is on the same line, or inside
 * brackets. */
static inline bool continues(const parser *p)
{
    return p->open_brackets > 0 || !p->lexer.token.starts_line;
}

static inline pk_status new_text_node(parser *p, node_kind kind, const char *bytes, size_t length,
                                      node **out)
{
    node *n = calloc(1, sizeof *n + length + 1);
    if (!n)
        return error_no_memory();
    n->kind = kind;
    n->at = p->lexer.token.start;
    memcpy(n->text, bytes, length);
    n->older = p->script->newest;
    *out = p->script->newest = n;
    return PK_OK;
}

static inline pk_status new_node(parser *p, node_kind kind, node **out)
{
    return new_text_node(p, kind, "", 0, out);
}

static inline void adopt(node *parent, node *child)
{
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    parent->child_count++;
}

/* Replaces *child with a new node whose first child it is. */
static inline pk_status wrap(parser *p, node_kind kind, node **child)
{
    node *parent;
    TRY(new_node(p, kind, &parent));
    parent->at = (*child)->at;
    adopt(parent, *child);
    *child = parent;
    return PK_OK;
}

static inline pk_status parse_child(parser *p, rule *parse, node *parent)
{
    node *child;
    TRY(parse(p, &child));
    adopt(parent, child);
    return PK_OK;
}

static inline pk_status parse_name(parser *p, node_kind kind, node **out)
{
    const token *name = &p->lexer.token;
    if (name->kind != TOKEN_NAME)
        return lexer_expected(&p->lexer, "a name");
    TRY(new_text_node(p, kind, name->start, name->length, out));
    return advance(p);
}

static inline pk_status deepen(parser *p)
{
    if (++p->depth > SCRIPT_MAX_DEPTH)
        return lexer_fail(&p->lexer, p->lexer.token.start, "this is nested more than %d deep",
                          SCRIPT_MAX_DEPTH);
    return stack_check(0);
}

#endif
