/* script.c: parses a script by recursive descent, each rule above its function.
 *
 * Invariant: every node belongs to the script from its birth, so a rule that
 * fails has nothing to clean up. */
#include "parser/script.h"

#include "parser/lexer.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    lexer lexer;
    script *script;
    const char *first_token;
    unsigned depth;
    unsigned open_brackets; /* inside any, a line end is a blank */
    bool in_subscript;      /* directly in x[...], where "::" is a slice's two colons */
} parser;

typedef pk_status rule(parser *, node **out);
/* Parses one item of a bracketed list, and adds it to `parent`. */
typedef pk_status item_rule(parser *, node *parent);

static rule parse_expression;

/* Kept back, so that the language can grow without breaking scripts. */
static const char *const reserved_words[] = {"and",    "break", "continue", "else", "fn",
                                             "for",    "if",    "in",       "not",  "or",
                                             "return", "while", NULL};
static const char *const literal_words[] = {"false", "nil", "true", NULL};

/* ---- Tokens and nodes ---- */

static bool at(const parser *p, const char *spelling)
{
    return lexer_at(&p->lexer, spelling);
}

static bool at_any(const parser *p, const char *const *spellings)
{
    while (*spellings && !at(p, *spellings))
        spellings++;
    return *spellings != NULL;
}

static pk_status advance(parser *p)
{
    return lexer_next(&p->lexer);
}

/* Whether the present token could carry on an expression that is complete. */
static bool continues(const parser *p)
{
    return p->open_brackets > 0 || !p->lexer.token.starts_line;
}

static pk_status new_text_node(parser *p, node_kind kind, const char *bytes, size_t length,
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

static pk_status new_node(parser *p, node_kind kind, node **out)
{
    return new_text_node(p, kind, "", 0, out);
}

static void adopt(node *parent, node *child)
{
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    parent->child_count++;
}

/* Replaces *child with a new node whose first child it is. */
static pk_status wrap(parser *p, node_kind kind, node **child)
{
    node *parent;
    TRY(new_node(p, kind, &parent));
    parent->at = (*child)->at;
    adopt(parent, *child);
    *child = parent;
    return PK_OK;
}

static pk_status parse_child(parser *p, rule *parse, node *parent)
{
    node *child;
    TRY(parse(p, &child));
    adopt(parent, child);
    return PK_OK;
}

static pk_status parse_name(parser *p, node_kind kind, node **out)
{
    const token *name = &p->lexer.token;
    if (name->kind != TOKEN_NAME)
        return lexer_expected(&p->lexer, "a name");
    TRY(new_text_node(p, kind, name->start, name->length, out));
    return advance(p);
}

/* ---- Brackets ---- */

static pk_status deepen(parser *p)
{
    if (++p->depth > SCRIPT_MAX_DEPTH)
        return lexer_fail(&p->lexer, p->lexer.token.start,
                          "this expression is nested more than %d deep", SCRIPT_MAX_DEPTH);
    return PK_OK;
}

static pk_status open_bracket(parser *p, bool is_subscript, bool *outer)
{
    TRY(deepen(p));
    p->open_brackets++;
    *outer = p->in_subscript;
    p->in_subscript = is_subscript;
    return advance(p);
}

static pk_status close_bracket(parser *p, const char *opening, bool outer, const char *expected)
{
    if (p->lexer.token.kind == TOKEN_END)
        return lexer_fail(&p->lexer, opening, "this '%c' is never closed", *opening);
    if (!at(p, *opening == '(' ? ")" : "]"))
        return lexer_expected(&p->lexer, expected);
    p->depth--;
    p->open_brackets--;
    p->in_subscript = outer;
    return advance(p);
}

/* items = [item {"," item} [","]], between brackets */
static pk_status parse_items(parser *p, node_kind kind, item_rule *parse_item, node **out)
{
    const char *opening = p->lexer.token.start;
    bool is_round = *opening == '(', outer;
    TRY(new_node(p, kind, out));
    TRY(open_bracket(p, kind == NODE_INDEX, &outer));
    if (kind == NODE_INDEX && at(p, "]"))
        return lexer_expected(&p->lexer, "an index or a size");
    while (!at(p, is_round ? ")" : "]") && p->lexer.token.kind != TOKEN_END) {
        TRY(parse_item(p, *out));
        if (!at(p, ","))
            break;
        TRY(advance(p));
    }
    return close_bracket(p, opening, outer, is_round ? "',' or ')'" : "',' or ']'");
}

static pk_status parse_list_item(parser *p, node *list)
{
    return parse_child(p, parse_expression, list);
}

static bool at_keyword_argument(const parser *p)
{
    lexer ahead = p->lexer;
    return ahead.token.kind == TOKEN_NAME && lexer_next(&ahead) == PK_OK && lexer_at(&ahead, "=");
}

/* A call's keywords so far are the children of its last child. */
static pk_status parse_keyword(parser *p, node *keywords)
{
    node *keyword;
    TRY(parse_name(p, NODE_KEYWORD, &keyword));
    if (keywords->child_count == SCRIPT_MAX_KEYWORDS)
        return lexer_fail(&p->lexer, keyword->at, "a call takes at most %d keyword arguments",
                          SCRIPT_MAX_KEYWORDS);
    for (const node *earlier = keywords->first; earlier; earlier = earlier->next) {
        if (strcmp(earlier->text, keyword->text) == 0)
            return lexer_fail(&p->lexer, keyword->at, "'%s' is given twice", keyword->text);
    }
    adopt(keywords, keyword);
    TRY(advance(p));
    return parse_child(p, parse_expression, keyword);
}

/* argument = [NAME "="] expression */
static pk_status parse_argument(parser *p, node *call)
{
    node *keywords = call->last && call->last->kind == NODE_RECORD ? call->last : NULL;
    if (!at_keyword_argument(p)) {
        if (keywords)
            return lexer_fail(&p->lexer, p->lexer.token.start,
                              "keyword arguments must come after all the others");
        return parse_child(p, parse_expression, call);
    }
    if (!keywords) {
        TRY(new_node(p, NODE_RECORD, &keywords));
        adopt(call, keywords);
    }
    return parse_keyword(p, keywords);
}

static pk_status parse_nothing(parser *p, node **out)
{
    return new_node(p, NODE_SCALAR, out);
}

static pk_status parse_bound(parser *p, node **out)
{
    static const char *const followers[] = {":", "::", ",", "]", NULL};
    return at_any(p, followers) ? parse_nothing(p, out) : parse_expression(p, out);
}

/* subscript = expression | [expression] ":" [expression] [":" [expression]] */
static pk_status parse_subscript(parser *p, node *index)
{
    node *subscript;
    TRY(at(p, ":") || at(p, "::") ? parse_nothing(p, &subscript) : parse_expression(p, &subscript));
    if (at(p, ":") || at(p, "::")) {
        TRY(wrap(p, NODE_SLICE, &subscript));
        bool has_stop = at(p, ":");
        TRY(advance(p));
        TRY(parse_child(p, has_stop ? parse_bound : parse_nothing, subscript));
        bool has_step = !has_stop || at(p, ":");
        if (has_stop && has_step)
            TRY(advance(p));
        TRY(parse_child(p, has_step ? parse_bound : parse_nothing, subscript));
    }
    adopt(index, subscript);
    return PK_OK;
}

/* ---- Expressions ---- */

static pk_status parse_scalar(parser *p, node **out)
{
    TRY(new_node(p, NODE_SCALAR, out));
    if (p->lexer.token.kind == TOKEN_INTEGER) {
        uint64_t number;
        TRY(lexer_integer(&p->lexer, &number));
        (*out)->scalar = pk_uint(number);
    } else if (p->lexer.token.kind == TOKEN_FLOAT) {
        double number;
        TRY(lexer_float(&p->lexer, &number));
        (*out)->scalar = pk_float(number);
    } else if (!at(p, "nil")) {
        (*out)->scalar = pk_bool(at(p, "true"));
    }
    return advance(p);
}

static pk_status parse_string(parser *p, node **out)
{
    text contents = {0};
    pk_status status = lexer_string(&p->lexer, &contents);
    if (status == PK_OK)
        status = new_text_node(p, NODE_STRING, text_string(&contents), contents.length, out);
    text_free(&contents);
    return status == PK_OK ? advance(p) : status;
}

static pk_status parse_group(parser *p, node **out)
{
    const char *opening = p->lexer.token.start;
    bool outer;
    TRY(open_bracket(p, false, &outer));
    TRY(parse_expression(p, out));
    return close_bracket(p, opening, outer, "')'");
}

/* Names the cause where other languages' habits are the likely one. */
static void report_unexpected(const parser *p, const char *expected)
{
    const token *found = &p->lexer.token;
    if (at_any(p, reserved_words))
        (void)lexer_fail(&p->lexer, found->start, "'%.*s' is a reserved word", (int)found->length,
                         found->start);
    else if (at(p, "'"))
        (void)lexer_fail(&p->lexer, found->start, "strings take double quotes");
    else if (at(p, "#"))
        (void)lexer_fail(&p->lexer, found->start, "comments start with //");
    else
        lexer_report_expected(&p->lexer, expected);
}

/* operand = literal | NAME | "(" expression ")" | "[" items "]"
 * A leading "::" has the root namespace as its unwritten operand. */
static pk_status parse_operand(parser *p, node **out)
{
    token_kind kind = p->lexer.token.kind;
    if (kind == TOKEN_INTEGER || kind == TOKEN_FLOAT || at_any(p, literal_words))
        return parse_scalar(p, out);
    if (kind == TOKEN_STRING)
        return parse_string(p, out);
    if (kind == TOKEN_NAME && !at_any(p, reserved_words))
        return parse_name(p, NODE_NAME, out);
    if (at(p, "("))
        return parse_group(p, out);
    if (at(p, "["))
        return parse_items(p, NODE_LIST, parse_list_item, out);
    if (at(p, "::") && !p->in_subscript) {
        p->lexer.token.starts_line = false;
        return new_text_node(p, NODE_NAME, SCRIPT_ROOT_NAMESPACE, strlen(SCRIPT_ROOT_NAMESPACE),
                             out);
    }
    report_unexpected(p, "an expression");
    return PK_ERR_SYNTAX;
}

/* suffix = "(" arguments ")" | "[" subscripts "]" | "." NAME | "::" NAME */
static pk_status parse_suffix(parser *p, node **out)
{
    if (at(p, "("))
        return parse_items(p, NODE_CALL, parse_argument, out);
    if (at(p, "["))
        return parse_items(p, NODE_INDEX, parse_subscript, out);
    node_kind kind = at(p, ".") ? NODE_MEMBER : NODE_QUALIFIED;
    TRY(advance(p));
    return parse_name(p, kind, out);
}

static bool at_suffix(const parser *p)
{
    return at(p, "(") || at(p, "[") || at(p, ".") || (at(p, "::") && !p->in_subscript);
}

/* chain = operand {suffix}
 *
 * A GrCUDA expression is a whole script, and may break its line anywhere. So a
 * script that opens with a bare name, or a name and sizes, reads on past a line
 * end. As statements of their own, those would have had no use. */
static pk_status parse_chain(parser *p, node **out)
{
    bool opens_script = p->lexer.token.start == p->first_token && p->lexer.token.kind == TOKEN_NAME;
    TRY(parse_operand(p, out));
    bool is_bare = true, has_only_sizes = opens_script && (*out)->kind == NODE_NAME;
    while (at_suffix(p) && (continues(p) || (has_only_sizes && (is_bare || at(p, "["))))) {
        if (is_bare)
            TRY(wrap(p, NODE_CHAIN, out));
        is_bare = false;
        has_only_sizes &= at(p, "[");
        TRY(parse_child(p, parse_suffix, *out));
    }
    return PK_OK;
}

/* Operators by precedence, from the loosest. Each level groups to the left. */
enum { LEVEL_COMPARISON, LEVEL_COUNT = 6 };
static const char *const levels[LEVEL_COUNT][7] = {
    {"==", "!=", "<", "<=", ">", ">="}, {"|"}, {"^"}, {"&"}, {"+", "-"}, {"*", "/", "%"}};

/* Moves past the present token, which is the node's text. */
static pk_status parse_symbol(parser *p, node_kind kind, node **out)
{
    TRY(new_text_node(p, kind, p->lexer.token.start, p->lexer.token.length, out));
    return advance(p);
}

static rule parse_unary;

/* power = chain ["**" unary]
 * The lexer gives two stars, as a signature needs them. */
static pk_status parse_power(parser *p, node **out)
{
    TRY(parse_chain(p, out));
    if (!continues(p) || !at(p, "*") || p->lexer.token.start[1] != '*')
        return PK_OK;
    node *operation;
    p->lexer.token.length = 2;
    TRY(wrap(p, NODE_ARITHMETIC, out));
    TRY(deepen(p));
    TRY(parse_symbol(p, NODE_OPERATOR, &operation));
    adopt(*out, operation);
    TRY(parse_child(p, parse_unary, operation));
    p->depth--;
    return PK_OK;
}

/* unary = ("-" | "~") unary | power */
static pk_status parse_unary(parser *p, node **out)
{
    if (!at(p, "-") && !at(p, "~"))
        return parse_power(p, out);
    TRY(deepen(p));
    TRY(parse_symbol(p, NODE_UNARY, out));
    TRY(parse_child(p, parse_unary, *out));
    p->depth--;
    return PK_OK;
}

/* LEVEL_COUNT if the present token is no binary operator. */
static int level_at(const parser *p)
{
    int level = p->lexer.token.kind == TOKEN_SYMBOL && continues(p) ? 0 : LEVEL_COUNT;
    while (level < LEVEL_COUNT && !at_any(p, levels[level]))
        level++;
    return level;
}

/* operators = unary {operator unary}, of level `loosest` or tighter.
 * NOLINTNEXTLINE(misc-no-recursion) */
static pk_status parse_operators(parser *p, int loosest, node **out)
{
    TRY(parse_unary(p, out));
    for (int level, last = LEVEL_COUNT; (level = level_at(p)) >= loosest && level < LEVEL_COUNT;
         last = level) {
        if (level != last)
            TRY(wrap(p, NODE_ARITHMETIC, out));
        else if (level == LEVEL_COMPARISON)
            return lexer_fail(&p->lexer, p->lexer.token.start,
                              "comparisons do not chain: write (a < b) & (b < c)");
        node *operation, *right;
        TRY(parse_symbol(p, NODE_OPERATOR, &operation));
        adopt(*out, operation);
        TRY(parse_operators(p, level + 1, &right));
        adopt(operation, right);
    }
    return PK_OK;
}

static pk_status parse_expression(parser *p, node **out)
{
    return parse_operators(p, LEVEL_COMPARISON, out);
}

/* ---- Statements ---- */

static pk_status check_target(const parser *p, const node *target)
{
    if (target->kind == NODE_NAME && strcmp(target->text, SCRIPT_ROOT_NAMESPACE) == 0)
        return lexer_fail(&p->lexer, target->at, "'%s' cannot be assigned", target->text);
    if (target->kind == NODE_NAME)
        return PK_OK;
    if (target->kind != NODE_CHAIN || target->last->kind != NODE_INDEX)
        return lexer_fail(&p->lexer, target->at, "only a variable or elements can be assigned");
    return PK_OK;
}

/* statement = [target "="] expression */
static pk_status parse_statement(parser *p, node **out)
{
    TRY(parse_expression(p, out));
    if (continues(p) && at(p, "=")) {
        TRY(check_target(p, *out));
        TRY(wrap(p, NODE_ASSIGN, out));
        TRY(advance(p));
        TRY(parse_child(p, parse_expression, *out));
    }
    if (p->lexer.token.kind == TOKEN_END || !continues(p) || at(p, ";"))
        return PK_OK;
    report_unexpected(p, "';' or a new line");
    return PK_ERR_SYNTAX;
}

/* script = {[statement] (";" | line end)} */
static pk_status parse_statements(parser *p, const char *source)
{
    TRY(lexer_start(&p->lexer, source));
    p->first_token = p->lexer.token.start;
    node **tail = &p->script->statements;
    while (p->lexer.token.kind != TOKEN_END) {
        if (at(p, ";")) {
            TRY(advance(p));
        } else {
            TRY(parse_statement(p, tail));
            tail = &(*tail)->next;
        }
    }
    return PK_OK;
}

pk_status script_parse(const char *source, script *out)
{
    *out = (script){0};
    parser p = {.script = out};
    pk_status status = parse_statements(&p, source);
    if (status != PK_OK)
        script_free(out);
    return status;
}

void script_free(script *s)
{
    while (s->newest) {
        node *older = s->newest->older;
        free(s->newest);
        s->newest = older;
    }
    s->statements = NULL;
}
