/* print.c: prints instructions from the IR, and declarations and directives from the tree. */
#include "ptx/print.h"

#include <inttypes.h>

/* ---- Operands. The reader bounds how deep they nest. NOLINTBEGIN(misc-no-recursion) ---- */

static void print_operand(const ptx_operand *, text *out);

static void print_list(const char *opener, const ptx_operand *o, const char *closer, text *out)
{
    text_add(out, opener);
    for (; o; o = o->next) {
        print_operand(o, out);
        text_add(out, o->next ? ", " : "");
    }
    text_add(out, closer);
}

/* Prints an operand that is part of a larger one. `loosest` is the last kind, in the order of
 * ptx_operand_kind, that needs no parentheses there. */
static void print_part(const ptx_operand *o, ptx_operand_kind loosest, text *out)
{
    text_add(out, o->kind > loosest ? "(" : "");
    print_operand(o, out);
    text_add(out, o->kind > loosest ? ")" : "");
}

static void print_operand(const ptx_operand *o, text *out)
{
    switch (o->kind) {
    case PTX_NAME:
        text_append(out, &o->negated, o->negated != 0);
        text_add(out, o->name);
        break;
    case PTX_INTEGER:
        text_format(out, "%" PRId64, (int64_t)o->bits);
        break;
    case PTX_FLOAT32:
        text_format(out, "0f%08" PRIX64, o->bits);
        break;
    case PTX_FLOAT64:
        text_format(out, "0d%016" PRIX64, o->bits);
        break;
    case PTX_ADDRESS:
        print_list("[", o->items, "]", out);
        break;
    case PTX_VECTOR:
        print_list("{", o->items, "}", out);
        break;
    case PTX_LIST:
        print_list("(", o->items, ")", out);
        break;
    case PTX_APPLY:
        if (o->items->kind == PTX_INTEGER) /* a mask */
            text_format(out, "0x%" PRIX64, o->items->bits);
        else
            print_part(o->items, PTX_LIST, out);
        print_operand(o->items->next, out);
        break;
    case PTX_SUM:
    case PTX_PAIR:
        print_operand(o->items, out);
        text_add(out, o->kind == PTX_SUM ? "+" : "|");
        print_part(o->items->next, o->kind == PTX_SUM ? PTX_APPLY : PTX_SUM, out);
    }
}

/* NOLINTEND(misc-no-recursion) */

/* ---- Declarations ---- */

/* Prints nothing if `part` is NULL. */
static void print_optional(const char *before, const char *part, const char *after, text *out)
{
    if (part)
        text_format(out, "%s%s%s", before, part, after);
}

static void print_variable(const ptx_symbol *v, text *out)
{
    print_optional("", v->linkage, " ", out);
    text_format(out, "%s %s %s", ptx_space_name(v->kind), v->qualifiers, v->name);
    if (v->range)
        text_format(out, "<%" PRIu32 ">", v->range);
    print_optional("", v->suffix, "", out);
    if (v->initializer)
        print_list(" = ", v->initializer, "", out);
}

static void print_parameters(const ptx_symbol *p, text *out)
{
    text_add(out, "(");
    for (; p; p = p->next) {
        print_variable(p, out);
        text_add(out, p->next ? ", " : "");
    }
    text_add(out, ")");
}

static void print_directives(const ptx_directive *d, const char *indent, text *out)
{
    for (; d; d = d->next) {
        text_add(out, indent);
        if (d->declared)
            print_variable(d->declared, out);
        text_add(out, d->declared ? ";" : d->text);
        text_add(out, "\n");
    }
}

/* ---- Functions ---- */

static void print_instruction(const ir_instruction *in, text *out)
{
    print_directives(in->parsed ? in->parsed->before : NULL, "\t", out);
    text_add(out, in->guard ? "\t@" : "\t");
    if (in->guard) {
        print_part(in->guard, PTX_LIST, out);
        text_add(out, " ");
    }
    text_add(out, in->op->spelling);
    print_optional(" ", in->parsed ? in->parsed->prototype : NULL, "", out);
    print_list(in->operands ? " " : "", in->operands, ";", out);
    for (const ir_note *note = in->notes; note; note = note->next)
        text_format(out, " // %s", note->words);
    text_add(out, "\n");
}

static void print_block(const ir_block *b, text *out)
{
    if (b->label) {
        print_directives(b->label->before, "\t", out);
        text_format(out, "%s:\n", b->label->label->name);
    }
    for (const ir_note *note = b->notes; note; note = note->next)
        text_format(out, "// %s\n", note->words);
    for (const ir_instruction *in = b->first; in; in = in->next)
        print_instruction(in, out);
}

static pk_status print_function(ir_module *m, const ptx_symbol *s, text *out)
{
    text_add(out, "\n");
    print_optional("", s->linkage, " ", out);
    text_add(out, s->kind == PTX_ENTRY ? ".entry " : ".func ");
    print_optional("", s->qualifiers, " ", out);
    if (s->results) {
        print_parameters(s->results, out);
        text_add(out, " ");
    }
    text_add(out, s->name);
    print_parameters(s->params, out);
    print_optional("\n", s->suffix, "", out);
    if (!s->has_body) {
        text_add(out, ";\n");
        return PK_OK;
    }
    ir_function *f;
    TRY(ir_function_of(m, s, &f));
    text_add(out, "\n{\n");
    for (uint32_t i = 0; i < f->block_count; i++)
        print_block(&f->blocks[i], out);
    print_directives(s->after_body, "\t", out);
    text_add(out, "}\n");
    return PK_OK;
}

pk_status ir_print_symbol(ir_module *m, const ptx_symbol *s, text *out)
{
    if (s->kind == PTX_ENTRY || s->kind == PTX_FUNC)
        return print_function(m, s, out);
    print_variable(s, out);
    text_add(out, ";\n");
    return PK_OK;
}

pk_status ir_print(ir_module *m, text *out)
{
    text_format(out, ".version %s\n.target %s\n", m->tree->version, m->tree->target_list);
    for (const ptx_symbol *s = m->tree->symbols; s; s = s->next) {
        print_directives(s->before, "", out);
        TRY(ir_print_symbol(m, s, out));
    }
    print_directives(m->tree->after_symbols, "", out);
    return text_status(out);
}
