/* merge_ptx.c: prints the kept symbols of several PTX modules as one.
 *
 * PTX declares a name before its use, so all prototypes come first, then the variables, and then
 * the bodies. Source lines survive. The DWARF sections of -G do not, unless there is one part,
 * because they refer to each other by offsets. */
#include "compile/link/merge.h"

#include "compile/target.h"
#include "ptx/print.h"

#include <ctype.h>
#include <stdlib.h>

#define STRING_LABEL "$L__info_string"

typedef struct {
    link_set *set;
    const link_part *part;
    unsigned long first_file, file_count; /* each part numbers its .file directives from 1 */
    text *out;
} printer;

static long version_of(const ptx_module *tree)
{
    char *end;
    long major = strtol(tree->version, &end, 10);
    return 100 * major + (*end == '.' ? strtol(end + 1, NULL, 10) : 0);
}

static void print_header(const link_set *set, text *out)
{
    const ptx_module *newest = set->parts[0].tree;
    gpu_target target = {0};
    for (const link_part *part = set->parts; part < set->parts + set->count; part++) {
        gpu_target own = unit_target(part->code);
        if (own.number > target.number || (own.number == target.number && own.suffix))
            target = (gpu_target){own.number, own.suffix};
        if (version_of(part->tree) > version_of(newest))
            newest = part->tree;
    }
    text_format(out, ".version %s\n.target %s\n.address_size 64\n", newest->version,
                target_spell(target).text);
}

/* ---- Source lines ---- */

/* Appends a .file, .loc or .section, with file numbers and labels that no other part has. */
static void renumber(printer *p, const char *directive, text *out)
{
    for (const char *at = directive; *at;) {
        const char *start = at;
        if (*at == '"') {
            text_add(out, at);
            return;
        }
        if (string_take(&at, STRING_LABEL)) {
            text_format(out, STRING_LABEL "%zu_", (size_t)(p->part - p->set->parts));
        } else if ((string_take(&at, ".file") || string_take(&at, ".loc") ||
                    string_take(&at, "inlined_at")) &&
                   isspace((unsigned char)*at)) {
            char *end;
            unsigned long file = p->first_file + strtoul(at, &end, 10);
            text_format(out, "%.*s %lu", (int)(at - start), start, file);
            p->file_count = file > p->file_count ? file : p->file_count;
            at = end;
        } else {
            text_append(out, start, 1);
            at = start + 1;
        }
    }
}

static pk_status renumber_in_place(printer *p, ptx_directive *d)
{
    for (; d; d = d->next) {
        if (!d->text || !(string_after(d->text, ".loc") || string_after(d->text, ".file")))
            continue;
        text changed = {0};
        renumber(p, d->text, &changed);
        char *copy = changed.failed ? NULL : ptx_arena_allocate(&p->set->arena, changed.length + 1);
        if (copy)
            d->text = memcpy(copy, text_string(&changed), changed.length + 1);
        text_free(&changed);
        if (!copy)
            return error_no_memory();
    }
    return PK_OK;
}

static void print_module_directives(printer *p, const ptx_directive *d)
{
    for (; d; d = d->next) {
        const char *section = string_after(d->text, ".section");
        if (string_after(d->text, ".file") || string_after(d->text, ".pragma") ||
            (section && string_after(section + strspn(section, " \t"), ".debug_str"))) {
            renumber(p, d->text, p->out);
            text_add(p->out, "\n");
        }
    }
}

/* ---- Symbols ---- */

typedef enum { STAGE_DECLARATIONS, STAGE_VARIABLES, STAGE_BODIES, STAGE_COUNT } stage;

static pk_status print_body(printer *p, ir_module *ir, const ptx_symbol *function)
{
    for (const ptx_instruction *in = function->body; in; in = in->next)
        TRY(renumber_in_place(p, in->before));
    TRY(renumber_in_place(p, function->after_body));
    return ir_print_symbol(ir, function, p->out);
}

static pk_status print_symbol(printer *p, ir_module *ir, const link_symbol *kept, stage now)
{
    ptx_symbol s = *kept->source;
    s.name = kept->name;
    bool is_variable = s.kind != PTX_FUNC && s.kind != PTX_ENTRY;
    /* No other module will call it, so the assembler may drop it once it is inlined. */
    if (s.kind == PTX_FUNC && s.has_body)
        s.linkage = NULL;
    if (now == STAGE_BODIES)
        return s.has_body ? print_body(p, ir, &s) : PK_OK;
    if (now == STAGE_VARIABLES)
        return is_variable ? ir_print_symbol(ir, &s, p->out) : PK_OK;
    if (is_variable ? !kept->is_needed_early : !kept->is_referred_to)
        return PK_OK;
    s.has_body = false;
    s.initializer = NULL;
    s.linkage = is_variable ? ".extern" : s.linkage;
    s.suffix = s.kind == PTX_ENTRY ? NULL : s.suffix;
    return ir_print_symbol(ir, &s, p->out);
}

static pk_status print_part(printer *p, stage now)
{
    const ptx_module *tree = p->part->tree;
    ir_module ir;
    pk_status status = ir_open(&ir, tree, IR_BLOCKS);
    for (const ptx_symbol *s = tree->symbols; s && status == PK_OK; s = s->next) {
        if (now == STAGE_BODIES)
            print_module_directives(p, s->before);
        if (p->part->symbols[s->id].name)
            status = print_symbol(p, &ir, &p->part->symbols[s->id], now);
    }
    ir_close(&ir);
    if (now == STAGE_BODIES)
        print_module_directives(p, tree->after_symbols);
    p->first_file = p->file_count;
    return status;
}

pk_status merge_ptx(link_set *set, text *out)
{
    if (set->count == 1 && set->parts->tree->is_debug) {
        text_add(out, set->parts->code->ptx);
        return text_status(out);
    }
    printer p = {set, .out = out};
    print_header(set, out);
    for (stage now = 0; now < STAGE_COUNT; now++)
        for (p.part = set->parts; p.part < set->parts + set->count; p.part++)
            TRY(print_part(&p, now));
    return text_status(out);
}
