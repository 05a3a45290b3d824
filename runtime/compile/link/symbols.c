/* symbols.c: finds the definition of each name, and what the kernels can reach.
 *
 * A private symbol hides the other parts' symbols of its name. Otherwise a strong definition wins
 * over weak ones, and the first weak one over the rest. As with nvlink, code that no kernel reaches
 * may refer to what is not defined. */
#include "compile/link/symbols.h"

#include "compile/types/demangle.h"
#include "compile/unit_ptx.h"
#include "core/value.h"
#include "ptx/launches.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_LISTED = 20 };

pk_status link_set_add(link_set *self, const char *name, const unit *code)
{
    link_part *parts = reallocarray(self->parts, self->count + 1, sizeof *parts);
    if (!parts)
        return error_no_memory();
    self->parts = parts;
    link_part *added = &parts[self->count];
    *added = (link_part){name, code};
    TRY(unit_parse_ptx(code->ptx, &added->tree));
    self->count++;
    added->symbols = calloc(added->tree->symbol_count + 1, sizeof *added->symbols);
    return added->symbols ? PK_OK : error_no_memory();
}

void link_set_free(link_set *self)
{
    for (size_t i = 0; i < self->count; i++) {
        ptx_free(self->parts[i].tree);
        free(self->parts[i].symbols);
    }
    free(self->parts);
    ptx_arena_free(&self->arena);
    *self = (link_set){0};
}

/* ---- Definitions ---- */

/* In the order in which they win. */
typedef enum { BINDING_NONE, BINDING_DECLARED, BINDING_WEAK, BINDING_STRONG } binding;

static bool is_function(const ptx_symbol *s)
{
    return s->kind == PTX_FUNC || s->kind == PTX_ENTRY;
}

/* What other parts see of a symbol, which may be NULL. All dynamic shared memory starts at one
 * address, whatever its name, so each part may keep its own declaration. */
static binding binding_of(const ptx_symbol *s)
{
    if (!s || !s->linkage || (s->kind == PTX_SHARED && s->is_extern && !s->size))
        return BINDING_NONE;
    if (is_function(s) ? !s->has_body : s->is_extern)
        return BINDING_DECLARED;
    return strstr(s->linkage, ".weak") || strstr(s->linkage, ".common") ? BINDING_WEAK
                                                                        : BINDING_STRONG;
}

/* By the driver or the device runtime. libcu++ calls an undefined __cuda_ptx_ function where the
 * target lacks an instruction. */
static bool is_supplied(const ptx_symbol *s)
{
    static const char *const names[] = {"vprintf", "malloc", "free", "__assertfail"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(s->name, names[i]) == 0)
            return true;
    return launches_is_device_runtime(s->name) ||
           (string_after(s->name, "__cuda_") && !string_after(s->name, "__cuda_ptx_"));
}

bool link_symbol_is_import(const ptx_module *tree, const ptx_symbol *s)
{
    return binding_of(ptx_find(tree, s->name)) == BINDING_DECLARED && !is_supplied(s);
}

bool link_part_exports(const link_part *part, const char *name)
{
    return binding_of(ptx_find(part->tree, name)) >= BINDING_WEAK;
}

static link_symbol *entry_of(const link_part *part, const ptx_symbol *s)
{
    link_symbol *entry = &part->symbols[s->id];
    entry->part = (link_part *)part;
    entry->source = s;
    return entry;
}

link_symbol *link_set_find(const link_set *self, const link_part *part, const ptx_symbol *s)
{
    const ptx_symbol *best = ptx_find(part->tree, s->name);
    if (binding_of(best) == BINDING_NONE)
        return entry_of(part, best);
    binding strongest = BINDING_NONE;
    for (const link_part *other = self->parts; other < self->parts + self->count; other++) {
        const ptx_symbol *found = ptx_find(other->tree, s->name);
        if (binding_of(found) > strongest) {
            strongest = binding_of(best = found);
            part = other;
        }
    }
    return entry_of(part, best);
}

/* ---- Mistakes ---- */

typedef struct {
    link_set *set;
    link_symbol *queue;
    text mistakes;
    size_t mistake_count;
    bool is_out_of_memory;
} resolver;

/* "function 'a::f(const float*, int)'" */
static void describe(const ptx_symbol *s, text *out)
{
    enum { MAX_PARAMETERS = 32 };
    demangled_type types[MAX_PARAMETERS] = {{0}};
    char *name = NULL;
    size_t count = is_function(s) ? MAX_PARAMETERS : 0;
    out->failed |= demangle_symbol(s->name, &name, types, count) != PK_OK;
    const char *kind = s->kind == PTX_ENTRY ? "kernel" : is_function(s) ? "function" : "variable";
    text_format(out, "%s '%s", kind, name ? name : s->name);
    bool has_list = count && name && strcmp(name, s->name) != 0;
    text_add(out, has_list ? "(" : "");
    for (size_t i = 0; i < count; i++) {
        if (types[i].spelling && strcmp(types[i].spelling, "void") != 0)
            text_format(out, "%s%s", i ? ", " : "", types[i].spelling);
        free(types[i].spelling);
        free(types[i].base);
    }
    text_add(out, has_list ? ")'" : "'");
    free(name);
}

static PRINTF_LIKE(3) void report(resolver *r, const ptx_symbol *s, const char *format, ...)
{
    text line = {0};
    text_add(&line, "\n  the ");
    describe(s, &line);
    va_list args;
    va_start(args, format);
    text_vformat(&line, format, args);
    va_end(args);
    r->is_out_of_memory |= line.failed;
    if (!strstr(text_string(&r->mistakes), text_string(&line)) && r->mistake_count++ < MAX_LISTED)
        text_add(&r->mistakes, text_string(&line));
    text_free(&line);
}

static bool have_same_sizes(const ptx_symbol *a, const ptx_symbol *b)
{
    for (; a && b && a->size == b->size; a = a->next)
        b = b->next;
    return !a && !b;
}

/* A mangled name rules out most of this, but it has no result type, and a variable has none. */
static bool matches(const ptx_symbol *declared, const ptx_symbol *defined)
{
    if (declared->kind != defined->kind)
        return false;
    return is_function(declared) ? have_same_sizes(declared->params, defined->params) &&
                                       have_same_sizes(declared->results, defined->results)
                                 : !declared->size || declared->size == defined->size;
}

/* ---- Keeping ---- */

/* A private symbol gives up a name that another part has too. */
static const char *name_of(resolver *r, const link_symbol *kept)
{
    const link_set *set = r->set;
    const char *name = kept->source->name;
    bool is_taken = false;
    for (size_t i = 0; i < set->count && binding_of(kept->source) == BINDING_NONE; i++)
        is_taken |= &set->parts[i] != kept->part && ptx_find(set->parts[i].tree, name);
    if (!is_taken)
        return name;
    size_t size = strlen(name) + sizeof "$source18446744073709551615";
    char *renamed = ptx_arena_allocate(&r->set->arena, size);
    r->is_out_of_memory |= !renamed;
    if (renamed)
        snprintf(renamed, size, "%s$source%zu", name, (size_t)(kept->part - set->parts) + 1);
    return renamed ? renamed : name;
}

static link_symbol *keep(resolver *r, const link_part *user, const ptx_symbol *s)
{
    link_symbol *found = link_set_find(r->set, user, s);
    if (link_symbol_is_import(found->part->tree, found->source))
        report(r, s, " is used in %s, and defined nowhere", user->name);
    else if (!matches(s, found->source))
        report(r, s, " has one type in %s, and another in %s", user->name, found->part->name);
    if (!found->name) {
        found->name = name_of(r, found);
        found->next_queued = r->queue;
        r->queue = found;
    }
    return found;
}

/* The reader bounds how deep operands nest. NOLINTNEXTLINE(misc-no-recursion) */
static void follow(resolver *r, const link_symbol *user, ptx_operand *o)
{
    for (; o; o = o->next) {
        follow(r, user, o->items);
        if (!o->symbol || ptx_find(user->part->tree, o->symbol->name) != o->symbol)
            continue;
        link_symbol *found = keep(r, user->part, o->symbol);
        found->is_referred_to = true;
        found->is_needed_early |= !is_function(user->source) && found->part > user->part;
        if (found->name != found->source->name)
            o->name = found->name;
    }
}

static void follow_all(resolver *r)
{
    while (r->queue) {
        const link_symbol *kept = r->queue;
        r->queue = kept->next_queued;
        follow(r, kept, kept->source->initializer);
        for (const ptx_symbol *v = kept->source->variables; v; v = v->next)
            follow(r, kept, v->initializer);
        for (const ptx_instruction *in = kept->source->body; in; in = in->next)
            follow(r, kept, in->operands);
    }
}

static void keep_roots(resolver *r, const link_part *part)
{
    for (const ptx_symbol *s = part->tree->symbols; s; s = s->next) {
        const link_symbol *winner =
            binding_of(s) == BINDING_STRONG ? link_set_find(r->set, part, s) : NULL;
        if (winner && winner->part != part)
            report(r, s, " is defined in both %s and %s", winner->part->name, part->name);
        else if (unit_is_kernel(s))
            keep(r, part, s);
    }
    for (size_t i = 0; i < part->code->variable_count; i++) {
        const ptx_symbol *variable = ptx_find(part->tree, part->code->variables[i].symbol);
        if (variable)
            keep(r, part, variable);
    }
}

pk_status link_set_resolve(link_set *self)
{
    resolver r = {self};
    for (size_t i = 0; i < self->count; i++)
        keep_roots(&r, &self->parts[i]);
    follow_all(&r);
    pk_status status = PK_OK;
    if (r.is_out_of_memory || r.mistakes.failed)
        status = error_no_memory();
    else if (r.mistake_count)
        status = error_set(PK_ERR_COMPILE, "cannot link:%s%s", text_string(&r.mistakes),
                           r.mistake_count > MAX_LISTED ? "\n  ..." : "");
    text_free(&r.mistakes);
    return status;
}
