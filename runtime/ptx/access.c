/* access.c: turns the flow of addresses into what a kernel reads, writes and stores.
 *
 * Invariant: only what is proven read-only is reported so.
 *   - An address used by anything but a known read is written.
 *   - A write of unknown origin, or an unknown call, writes every pointer.
 *   - An address stored outside scratch memory has escaped. */
#include "ptx/access.h"

#include "core/error.h"
#include "ptx/taint.h"

#include <stdlib.h>
#include <string.h>

#define EVERY_ORIGIN (~(origin_set)0)

struct access_analysis {
    taint_flow flow;
    access_report report;
    access_report initial; /* the variables that initializers name */
};

typedef struct {
    taint_flow *flow;
    origin_set written, escaped;
    origin_set changed; /* see ACCESS_CHANGED */
    bool reads_unknown, writes_unknown, hides_addresses, syncs_grid;
} findings;

static bool has_all(taint_value value, unsigned flags)
{
    return (value.flags & flags) == flags;
}

static bool is_unknown(const ptx_instruction *in, const ptx_operand *address, taint_value value)
{
    /* [handle, coordinates] is a texture, a surface or a tensor map. */
    if (address->items && address->items->next)
        return true;
    /* Global memory is not where a scratch address alone leads. */
    if (value.origins == ORIGIN_SCRATCH && ptx_modifier(in->opcode, ".global"))
        return true;
    /* The last two are as in p + (loaded - p). */
    return !value.origins || value.flags & (TAINT_BASELESS | TAINT_REBASES) ||
           has_all(value, TAINT_FOREIGN | TAINT_CANCELS) ||
           has_all(value, TAINT_IN_SCRATCH | TAINT_CANCELS_SCRATCH);
}

typedef enum { ADDRESS_WRITTEN, ADDRESS_READ, ADDRESS_IN_SCRATCH } address_role;

static bool is_copy(const char *opcode)
{
    return ptx_opcode_is(opcode, "cp") || ptx_opcode_is(opcode, "tensormap.cp_fenceproxy");
}

/* `nth` counts the instruction's address operands. */
static address_role role_of(const char *opcode, int nth)
{
    if (taint_stays_in_scratch(opcode))
        return ADDRESS_IN_SCRATCH;
    static const char *const reads[] = {"ld",  "ldu",  "prefetch", "prefetchu", "wmma.load",
                                        "tex", "tld4", "suld",     "ldmatrix"};
    for (size_t i = 0; i < sizeof reads / sizeof *reads; i++) {
        if (ptx_opcode_is(opcode, reads[i]))
            return ADDRESS_READ;
    }
    /* A copy names its destination's space first: cp.async.ca.shared.global [to], [from] */
    const char *shared = ptx_modifier(opcode, ".shared"), *global = ptx_modifier(opcode, ".global");
    if (!is_copy(opcode) || !shared || !global)
        return ADDRESS_WRITTEN;
    if (shared < global)
        return nth == 1 ? ADDRESS_READ : ADDRESS_IN_SCRATCH;
    return nth == 0 ? ADDRESS_WRITTEN : ADDRESS_IN_SCRATCH;
}

static void note_write(findings *found, const ptx_instruction *in, taint_value address,
                       bool unknown)
{
    found->written |= address.origins;
    found->writes_unknown |= unknown;
    if (!unknown && address.origins == ORIGIN_SCRATCH)
        return;
    for (const ptx_operand *operand = in->operands->next; operand; operand = operand->next) {
        if (operand->kind == PTX_ADDRESS && !is_copy(in->opcode))
            continue;
        taint_value stored =
            operand->kind == PTX_ADDRESS ? found->flow->scratch : taint_of(found->flow, operand);
        found->escaped |= stored.origins;
        found->hides_addresses |=
            (stored.flags & (TAINT_ENCODED | (unknown ? TAINT_INTACT : 0))) != 0;
    }
}

/* Reading the barrier's address is no sync: this_grid() does that too. Unoptimized code keeps the
 * address on the stack, among others, so there the toolkit's barrier is known by its opcode. */
static bool arrives_at_grid_barrier(const taint_flow *f, const ptx_instruction *in,
                                    taint_value address)
{
    if (!f->finds_grid_barrier ||
        !(ptx_opcode_is(in->opcode, "atom") || ptx_opcode_is(in->opcode, "red")))
        return false;
    /* Before sm_70 the toolkit uses a plain atomicAdd. */
    if (address.flags & TAINT_GRID_BARRIER || ptx_architecture(f->module) < 70)
        return true;
    if (!ptx_modifier(in->opcode, ".release") || !ptx_modifier(in->opcode, ".gpu"))
        return false;
    const char *file = in->source.line ? ptx_file_name(f->module, in->source.file) : NULL;
    return !file || !strstr(file, "/cuda/std/"); /* cuda::atomic has that opcode too */
}

static void examine(findings *found, const ptx_instruction *in)
{
    int nth = 0;
    for (const ptx_operand *operand = in->operands; operand; operand = operand->next) {
        if (operand->kind != PTX_ADDRESS)
            continue;
        address_role role = role_of(in->opcode, nth++);
        if (role == ADDRESS_IN_SCRATCH)
            continue;
        taint_value address = taint_of(found->flow, operand);
        if (role == ADDRESS_READ)
            found->reads_unknown |= is_unknown(in, operand, address);
        else
            note_write(found, in, address, is_unknown(in, operand, address));
        found->syncs_grid |= arrives_at_grid_barrier(found->flow, in, address);
    }
}

static unsigned char use_of(const findings *found, origin_set origin)
{
    return ACCESS_READS | (found->written & origin ? ACCESS_WRITES : 0) |
           (found->escaped & origin ? ACCESS_ESCAPES : 0);
}

static bool is_variable(const ptx_symbol *symbol)
{
    return symbol && (symbol->kind == PTX_GLOBAL || symbol->kind == PTX_CONST);
}

static void add_use(access_report *out, const ptx_symbol *variable, unsigned char use)
{
    if (!out->uses[variable->id])
        out->variables[out->variable_count++] = variable;
    out->uses[variable->id] |= use;
}

/* The reader bounds how deep operands nest. NOLINTNEXTLINE(misc-no-recursion) */
static void escape_named(const ptx_operand *initializer, access_report *out)
{
    for (; initializer; initializer = initializer->next) {
        if (is_variable(initializer->symbol))
            add_use(out, initializer->symbol, ACCESS_READS | ACCESS_ESCAPES);
        escape_named(initializer->items, out);
    }
}

/* Tables of virtual functions, string literals and __func__ are constant, though global. */
static bool is_constant(const ptx_symbol *s)
{
    return s->kind == PTX_CONST || strncmp(s->name, "_ZT", 3) == 0 ||
           strncmp(s->name, "$str", 4) == 0 || strncmp(s->name, "__unnamed_", 10) == 0;
}

static void report_variables(access_analysis *a, const findings *found, bool knows_nothing)
{
    const taint_flow *f = &a->flow;
    access_report *out = &a->report;
    for (size_t i = 0; i < f->variable_count; i++) {
        origin_set origin = f->symbols[f->variables[i]->id].origin;
        add_use(out, f->variables[i],
                use_of(found, origin) | ACCESS_NAMED |
                    (found->changed & origin ? ACCESS_CHANGED : 0));
    }
    for (const ptx_symbol *s = f->module->symbols; s && knows_nothing; s = s->next) {
        if (is_variable(s))
            add_use(out, s, use_of(found, EVERY_ORIGIN));
    }
    /* An address in an initializer is out from the start, for whoever reads it there. */
    for (size_t i = 0; out->variable_count && i < a->initial.variable_count; i++)
        add_use(out, a->initial.variables[i],
                ACCESS_READS | ACCESS_ESCAPES | ACCESS_NAMED |
                    (found->writes_unknown ? ACCESS_CHANGED : 0));
    for (size_t i = 0; i < out->variable_count; i++) {
        const ptx_symbol *s = out->variables[i];
        if (is_constant(s))
            out->uses[s->id] &= (unsigned char)~(ACCESS_WRITES | ACCESS_CHANGED);
        else if (found->writes_unknown)
            out->uses[s->id] |= ACCESS_WRITES;
    }
}

static void report(access_analysis *a, findings *found, const ptx_symbol *entry)
{
    const taint_flow *f = &a->flow;
    access_report *out = &a->report;
    for (size_t i = 0; i < f->function_count; i++) {
        for (const ptx_instruction *in = f->functions[i]->body; in; in = in->next) {
            if (in->opcode)
                examine(found, in);
        }
    }
    /* printf takes its arguments from scratch memory, and %s reads through one. */
    found->reads_unknown |= f->prints && f->scratch.flags & TAINT_MAY_POINT;
    bool knows_nothing = f->has_unknown_call || f->gave_up;
    found->writes_unknown |= knows_nothing || f->may_write_anywhere;
    if (knows_nothing)
        found->escaped = EVERY_ORIGIN;
    found->changed = found->written | found->escaped;
    if (found->writes_unknown)
        found->written = EVERY_ORIGIN;
    for (const ptx_symbol *p = entry->params; p; p = p->next) {
        origin_set origin = f->symbols[p->id].origin;
        out->uses[p->id] = origin ? use_of(found, origin) : 0;
    }
    report_variables(a, found, knows_nothing);
    out->leaves_arguments = found->reads_unknown || found->writes_unknown;
    out->hides_addresses = found->hides_addresses || knows_nothing;
    out->prints = f->prints;
    out->syncs_grid = found->syncs_grid;
}

const access_report *access_infer(access_analysis *a, const ptx_symbol *entry,
                                  const bool *is_pointer)
{
    while (a->report.variable_count)
        a->report.uses[a->report.variables[--a->report.variable_count]->id] = 0;
    taint_solve(&a->flow, entry, is_pointer);
    report(a, &(findings){&a->flow}, entry);
    return &a->report;
}

static pk_status allocate_report(const ptx_module *module, access_report *out)
{
    out->uses = calloc(module->symbol_count + 1, 1);
    out->variables =
        (const ptx_symbol **)calloc(module->symbol_count + 1, sizeof(const ptx_symbol *));
    return out->uses && out->variables ? PK_OK : error_no_memory();
}

static void free_report(access_report *self)
{
    free(self->uses);
    free((void *)self->variables);
}

pk_status access_open(const ptx_module *module, access_analysis **out)
{
    access_analysis *a = *out = calloc(1, sizeof *a);
    if (!a)
        return error_no_memory();
    TRY(allocate_report(module, &a->report));
    TRY(allocate_report(module, &a->initial));
    for (const ptx_symbol *s = module->symbols; s; s = s->next)
        escape_named(s->initializer, &a->initial);
    return taint_open(&a->flow, module);
}

void access_close(access_analysis *a)
{
    if (!a)
        return;
    taint_free(&a->flow);
    free_report(&a->report);
    free_report(&a->initial);
    free(a);
}
