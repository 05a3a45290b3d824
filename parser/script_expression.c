/* script_expression.c: parses expressions by recursive descent, each rule above its function. */
#include "parser/script_reader.h"

#include <stdio.h>

/* Parses one item of a bracketed list, and adds it to `parent`. */
typedef pk_status item_rule(parser *, node *parent);

/* `fn` and `return` are unused, but reserved so that adding them later breaks no script. */
static const char *const reserved_words[] = {"and",    "break", "continue", "else", "fn",
                                             "for",    "if",    "in",       "not",  "or",
                                             "return", "while", NULL};
static const char *const literal_words[] = {"false", "nil", "true", NULL};

/* ---- Brackets ---- */

static pk_status open_bracket(parser *p, bool is_subscript, bool *outer)
{
    TRY(deepen(p));
    p->open_brackets++;
    *outer = p->in_subscript;
    p->in_subscript = is_subscript;
    return advance(p);
}

/* Matches several tokens, such as ">>>". The lexer gives angle brackets one at a time, because the
 * templates in signatures need that. */
static bool at_marks(const parser *p, const char *marks)
{
    return strncmp(p->lexer.token.start, marks, strlen(marks)) == 0;
}

static const char *closing_of(const char *opening)
{
    return *opening == '(' ? ")" : *opening == '[' ? "]" : *opening == '{' ? "}" : ">>>";
}

static pk_status close_bracket(parser *p, const char *opening, bool outer, bool is_list)
{
    const char *closing = closing_of(opening);
    int length = (int)strlen(closing);
    if (p->lexer.token.kind == TOKEN_END)
        return lexer_fail(&p->lexer, opening, "this '%.*s' is never closed", length, opening);
    if (!at_marks(p, closing)) {
        char expected[16];
        snprintf(expected, sizeof expected, "%s'%s'", is_list ? "',' or " : "", closing);
        return lexer_expected(&p->lexer, expected);
    }
    p->lexer.token.length = (size_t)length;
    p->depth--;
    p->open_brackets--;
    p->in_subscript = outer;
    return advance(p);
}

/* items = [item {"," item} [","]], between brackets */
static pk_status parse_items(parser *p, node_kind kind, item_rule *parse_item, node **out)
{
    const char *opening = p->lexer.token.start, *closing = closing_of(opening);
    bool outer;
    p->lexer.token.length = strlen(closing);
    TRY(new_node(p, kind, out));
    TRY(open_bracket(p, kind == NODE_INDEX, &outer));
    if (kind == NODE_INDEX && at(p, "]"))
        return lexer_expected(&p->lexer, "an index or a size");
    while (!at_marks(p, closing) && p->lexer.token.kind != TOKEN_END) {
        TRY(parse_item(p, *out));
        if (!at(p, ","))
            break;
        TRY(advance(p));
    }
    return close_bracket(p, opening, outer, true);
}

static pk_status parse_list_item(parser *p, node *list)
{
    return parse_child(p, script_read_expression, list);
}

static bool at_keyword_argument(const parser *p)
{
    lexer ahead = p->lexer;
    return ahead.token.kind == TOKEN_NAME && lexer_next(&ahead) == PK_OK && lexer_at(&ahead, "=");
}

static pk_status parse_string(parser *p, node_kind kind, node **out)
{
    text contents = {0};
    pk_status status = lexer_string(&p->lexer, &contents);
    if (status == PK_OK)
        status = new_text_node(p, kind, text_string(&contents), contents.length, out);
    text_free(&contents);
    return status == PK_OK ? advance(p) : status;
}

/* field = (NAME | STRING) separator expression */
static pk_status parse_named(parser *p, const char *separator, node *record)
{
    node *field;
    TRY(p->lexer.token.kind == TOKEN_STRING ? parse_string(p, NODE_KEYWORD, &field)
                                            : parse_name(p, NODE_KEYWORD, &field));
    if (record->child_count == SCRIPT_MAX_KEYWORDS)
        return lexer_fail(&p->lexer, field->at, "at most %d keywords or fields can be given",
                          SCRIPT_MAX_KEYWORDS);
    for (const node *earlier = record->first; earlier; earlier = earlier->next) {
        if (strcmp(earlier->text, field->text) == 0)
            return lexer_fail(&p->lexer, field->at, "'%s' is given twice", field->text);
    }
    adopt(record, field);
    TRY(lexer_expect(&p->lexer, separator, "after a field's name"));
    return parse_child(p, script_read_expression, field);
}

static pk_status parse_field(parser *p, node *record)
{
    return parse_named(p, ":", record);
}

/* argument = [NAME "="] expression */
static pk_status parse_argument(parser *p, node *call)
{
    /* The keywords so far are the last child, unless that is a record in braces. */
    node *keywords =
        call->last && call->last->kind == NODE_RECORD && *call->last->at != '{' ? call->last : NULL;
    if (!at_keyword_argument(p)) {
        if (keywords)
            return lexer_fail(&p->lexer, p->lexer.token.start,
                              "keyword arguments must come after all the others");
        return parse_child(p, script_read_expression, call);
    }
    if (!keywords) {
        TRY(new_node(p, NODE_RECORD, &keywords));
        adopt(call, keywords);
    }
    return parse_named(p, "=", keywords);
}

static pk_status parse_nothing(parser *p, node **out)
{
    return new_node(p, NODE_SCALAR, out);
}

static pk_status parse_bound(parser *p, node **out)
{
    static const char *const followers[] = {":", "::", ",", "]", NULL};
    return at_any(p, followers) ? parse_nothing(p, out) : script_read_expression(p, out);
}

/* subscript = "..." | expression | [expression] ":" [expression] [":" [expression]] */
static pk_status parse_subscript(parser *p, node *index)
{
    node *subscript;
    if (at(p, "...")) {
        TRY(new_node(p, NODE_ELLIPSIS, &subscript));
        adopt(index, subscript);
        return advance(p);
    }
    TRY(at(p, ":") || at(p, "::") ? parse_nothing(p, &subscript)
                                  : script_read_expression(p, &subscript));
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
    bool is_imaginary = p->lexer.token.kind == TOKEN_IMAGINARY;
    TRY(new_node(p, is_imaginary ? NODE_IMAGINARY : NODE_SCALAR, out));
    if (p->lexer.token.kind == TOKEN_INTEGER) {
        uint64_t number;
        TRY(lexer_integer(&p->lexer, &number));
        (*out)->scalar = pk_uint(number);
    } else if (p->lexer.token.kind == TOKEN_FLOAT || is_imaginary) {
        double number;
        TRY(lexer_float(&p->lexer, &number));
        (*out)->scalar = pk_float(number);
    } else if (!at(p, "nil")) {
        (*out)->scalar = pk_bool(at(p, "true"));
    }
    return advance(p);
}

static pk_status parse_group(parser *p, node **out)
{
    const char *opening = p->lexer.token.start;
    bool outer;
    TRY(open_bracket(p, false, &outer));
    TRY(script_read_expression(p, out));
    return close_bracket(p, opening, outer, false);
}

void script_report_unexpected(const parser *p, const char *expected)
{
    const token *found = &p->lexer.token;
    if (at(p, "else") && found->starts_line)
        (void)lexer_fail(&p->lexer, found->start, "'else' goes on the line of the '}' before it");
    else if (at(p, "!") || (at_any(p, (const char *[]){"&", "|", NULL}) &&
                            found->start > p->lexer.source && found->start[-1] == *found->start))
        (void)lexer_fail(&p->lexer, found->start, "write 'not', 'and' and 'or' for !, && and ||");
    else if (at_any(p, reserved_words))
        (void)lexer_fail(&p->lexer, found->start, "'%.*s' is a reserved word", (int)found->length,
                         found->start);
    else if (at(p, "'"))
        (void)lexer_fail(&p->lexer, found->start, "strings take double quotes");
    else if (at(p, "#"))
        (void)lexer_fail(&p->lexer, found->start, "comments start with //");
    else
        lexer_report_expected(&p->lexer, expected);
}

bool script_at_variable(const parser *p)
{
    return p->lexer.token.kind == TOKEN_NAME && !at_any(p, reserved_words) &&
           !at_any(p, literal_words);
}

/* operand = literal | NAME | "(" expression ")" | "[" items "]" | "{" fields "}"
 * A leading "::" has the root namespace as its unwritten operand. */
static pk_status parse_operand(parser *p, node **out)
{
    token_kind kind = p->lexer.token.kind;
    if (kind == TOKEN_INTEGER || kind == TOKEN_FLOAT || kind == TOKEN_IMAGINARY ||
        at_any(p, literal_words))
        return parse_scalar(p, out);
    if (kind == TOKEN_STRING)
        return parse_string(p, NODE_STRING, out);
    if (script_at_variable(p))
        return parse_name(p, NODE_NAME, out);
    if (at(p, "("))
        return parse_group(p, out);
    if (at(p, "["))
        return parse_items(p, NODE_LIST, parse_list_item, out);
    if (at(p, "{"))
        return parse_items(p, NODE_RECORD, parse_field, out);
    if (at(p, "::") && !p->in_subscript) {
        p->lexer.token.starts_line = false;
        return new_text_node(p, NODE_NAME, SCRIPT_ROOT_NAMESPACE, strlen(SCRIPT_ROOT_NAMESPACE),
                             out);
    }
    script_report_unexpected(p, "an expression");
    return PK_ERR_SYNTAX;
}

/* Returns the length of the template arguments in k<...><<<, or 0 if there are none here. No
 * comparison can be followed by "<<<". */
static size_t instance_length(const parser *p)
{
    enum { LONGEST = 256 };
    const char *start = p->lexer.token.start;
    size_t length = 0, depth = 0;
    if (!at(p, "<"))
        return 0;
    do {
        if (length == LONGEST || strchr("\"\r\n;{}/", start[length]) ||
            strncmp(start + length, "<<", 2) == 0)
            return 0;
        depth += start[length] == '<';
        depth -= start[length++] == '>';
    } while (depth > 0);
    return strncmp(start + length + strspn(start + length, " \t"), "<<<", 3) == 0 ? length : 0;
}

/* launch = "<<<" arguments ">>>", before a call */
static pk_status parse_launch(parser *p, node **out)
{
    TRY(parse_items(p, NODE_CALL, parse_argument, out));
    if (!at(p, "("))
        return lexer_expected(&p->lexer, "'(' and the kernel's arguments");
    p->lexer.token.starts_line = false;
    return PK_OK;
}

/* suffix = "(" arguments ")" | "[" subscripts "]" | "." NAME | "::" NAME | launch | instance */
static pk_status parse_suffix(parser *p, node **out)
{
    if (at_marks(p, "<<<"))
        return parse_launch(p, out);
    if (at(p, "<")) {
        p->lexer.token.length = instance_length(p);
        TRY(new_text_node(p, NODE_INSTANCE, p->lexer.token.start + 1, p->lexer.token.length - 2,
                          out));
        return advance(p);
    }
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
    return at(p, "(") || at(p, "[") || at(p, ".") || (at(p, "::") && !p->in_subscript) ||
           at_marks(p, "<<<") || instance_length(p) > 0;
}

/* chain = operand {suffix}
 *
 * In GrCUDA a script is one expression, and may break its line anywhere. So if a script opens with
 * a bare name, or with a name and sizes, the chain continues past a line end. Such a line would be
 * useless as a statement, so no script loses by this. */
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

/* Moves past the current token, which is the node's text. */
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

/* LEVEL_COUNT if the current token is no binary operator. */
static int level_at(const parser *p)
{
    int level = p->lexer.token.kind == TOKEN_SYMBOL && continues(p) && !at_marks(p, ">>>")
                    ? 0
                    : LEVEL_COUNT;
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

/* negation = "not" negation | comparison */
static pk_status parse_negation(parser *p, node **out)
{
    if (!at(p, "not"))
        return parse_operators(p, LEVEL_COMPARISON, out);
    TRY(deepen(p));
    TRY(parse_symbol(p, NODE_NOT, out));
    TRY(parse_child(p, parse_negation, *out));
    p->depth--;
    return PK_OK;
}

static pk_status parse_joined(parser *p, const char *word, node_kind kind, rule *parse_side,
                              node **out)
{
    TRY(parse_side(p, out));
    if (continues(p) && at(p, word))
        TRY(wrap(p, kind, out));
    while (continues(p) && at(p, word)) {
        TRY(advance(p));
        TRY(parse_child(p, parse_side, *out));
    }
    return PK_OK;
}

/* conjunction = negation {"and" negation} */
static pk_status parse_conjunction(parser *p, node **out)
{
    return parse_joined(p, "and", NODE_AND, parse_negation, out);
}

/* expression = conjunction {"or" conjunction} */
pk_status script_read_expression(parser *p, node **out)
{
    return parse_joined(p, "or", NODE_OR, parse_conjunction, out);
}
