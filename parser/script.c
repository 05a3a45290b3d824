/* script.c: parses statements by recursive descent, each rule above its function. */
#include "parser/script_reader.h"

static pk_status parse_statements(parser *, node *block);

/* block = "{" statements "}" */
static pk_status parse_block(parser *p, node **out)
{
    TRY(new_node(p, NODE_BLOCK, out));
    TRY(deepen(p));
    if (at(p, "="))
        return lexer_fail(&p->lexer, (*out)->at, "'=' assigns; a comparison is written '=='");
    TRY(lexer_expect(&p->lexer, "{", "to open the block"));
    TRY(parse_statements(p, *out));
    if (p->lexer.token.kind == TOKEN_END)
        return lexer_fail(&p->lexer, (*out)->at, "this '{' is never closed");
    p->depth--;
    return advance(p);
}

static pk_status parse_loop_body(parser *p, node *loop)
{
    p->open_loops++;
    TRY(parse_child(p, parse_block, loop));
    p->open_loops--;
    return PK_OK;
}

/* Moves past a statement's keyword. Fails if '=' follows, as in `for = 1`. */
static pk_status skip_keyword(parser *p)
{
    parser before = *p;
    TRY(advance(p));
    if (!at(p, "="))
        return PK_OK;
    script_report_unexpected(&before, "a statement");
    return PK_ERR_SYNTAX;
}

/* if = "if" expression block {"else" "if" expression block} ["else" block] */
static pk_status parse_if(parser *p, node **out)
{
    TRY(new_node(p, NODE_IF, out));
    while (at(p, "if")) {
        TRY(skip_keyword(p));
        TRY(parse_child(p, script_read_expression, *out));
        TRY(parse_child(p, parse_block, *out));
        /* `else` must be on the line of the '}', so that the REPL knows when the statement has
         * ended. */
        if (!continues(p) || !at(p, "else"))
            return PK_OK;
        TRY(advance(p));
    }
    return parse_child(p, parse_block, *out);
}

/* while = "while" expression block */
static pk_status parse_while(parser *p, node **out)
{
    TRY(new_node(p, NODE_WHILE, out));
    TRY(skip_keyword(p));
    TRY(parse_child(p, script_read_expression, *out));
    return parse_loop_body(p, *out);
}

/* for = "for" NAME "in" expression [".." expression] block */
static pk_status parse_for(parser *p, node **out)
{
    TRY(skip_keyword(p));
    if (!script_at_variable(p) || at(p, SCRIPT_ROOT_NAMESPACE))
        return lexer_expected(&p->lexer, "a variable, as in 'for i in 0..n { }'");
    TRY(parse_name(p, NODE_FOR, out));
    TRY(lexer_expect(&p->lexer, "in", "after the loop's variable"));
    TRY(parse_child(p, script_read_expression, *out));
    if (at(p, "..")) {
        TRY(advance(p));
        TRY(parse_child(p, script_read_expression, *out));
    }
    return parse_loop_body(p, *out);
}

/* jump = "break" | "continue" */
static pk_status parse_jump(parser *p, node **out)
{
    if (p->open_loops == 0)
        return lexer_fail(&p->lexer, p->lexer.token.start, "'%.*s' is outside any loop",
                          (int)p->lexer.token.length, p->lexer.token.start);
    TRY(new_node(p, at(p, "break") ? NODE_BREAK : NODE_CONTINUE, out));
    return skip_keyword(p);
}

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

/* statement = if | while | for | jump | [target "="] expression */
static pk_status parse_statement(parser *p, node **out)
{
    if (at(p, "if"))
        return parse_if(p, out);
    if (at(p, "while"))
        return parse_while(p, out);
    if (at(p, "for"))
        return parse_for(p, out);
    if (at(p, "break") || at(p, "continue"))
        return parse_jump(p, out);
    TRY(script_read_expression(p, out));
    if (!continues(p) || !at(p, "="))
        return PK_OK;
    TRY(check_target(p, *out));
    TRY(wrap(p, NODE_ASSIGN, out));
    TRY(advance(p));
    return parse_child(p, script_read_expression, *out);
}

static bool at_block_end(const parser *p)
{
    return p->lexer.token.kind == TOKEN_END || (p->depth > 0 && at(p, "}"));
}

/* statements = {[statement] (";" | line end)} */
static pk_status parse_statements(parser *p, node *block)
{
    while (!at_block_end(p)) {
        if (at(p, ";")) {
            TRY(advance(p));
            continue;
        }
        TRY(parse_child(p, parse_statement, block));
        if (!at_block_end(p) && continues(p) && !at(p, ";")) {
            script_report_unexpected(p, "';' or a new line");
            return PK_ERR_SYNTAX;
        }
    }
    return PK_OK;
}

pk_status script_parse(const char *source, script *out)
{
    *out = (script){0};
    parser p = {.script = out};
    pk_status status = lexer_start(&p.lexer, source);
    p.first_token = p.lexer.token.start;
    node all = {.kind = NODE_BLOCK};
    if (status == PK_OK)
        status = parse_statements(&p, &all);
    out->statements = all.first;
    out->is_unfinished = status == PK_ERR_SYNTAX && p.lexer.ran_out;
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
