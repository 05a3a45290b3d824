/* access.c: turns the origins of addresses into what a kernel reads, writes and stores.
 *
 * Invariant: only what is proven read-only is reported so.
 *   - An address used by anything but a known read is written.
 *   - A write of unknown origin, or unknown code, writes every pointer.
 *   - An address stored outside scratch memory has escaped. */
#include "ptx/access.h"

#include "ptx/descriptors.h"
#include "ptx/origins.h"

#include <stdlib.h>
#include <string.h>

#define EVERY_ORIGIN (~(origin_set)0)

struct access_analysis {
    ir_module *module;
    origins_solver *solver;
    const origins_summary *flow; /* of the last kernel */
    access_report report;
    access_report initial; /* the variables that initializers name */
    ptx_slot_list slots;
    uint32_t *slot_uses;
};

typedef struct {
    origin_set written, escaped;
    origin_set changed;   /* see ACCESS_CHANGED */
    origin_set stored_to; /* see ACCESS_STORES */
    bool reads_unknown, writes_unknown, hides_addresses, syncs_grid;
    /* The DESCRIPTOR_ bits of each origin, and of handles that may come from anywhere. */
    uint32_t usage[ORIGIN_BITS], unknown_usage;
} findings;

/* ---- Single accesses ---- */

/* A use of an address that may lie outside scratch memory. */
typedef struct {
    ir_instruction *instruction;
    provenance address;
    bool writes, is_unknown;
} memory_access;

typedef enum { ADDRESS_WRITTEN, ADDRESS_READ, ADDRESS_IN_SCRATCH } address_role;

static bool is_copy(const opcode *op)
{
    return op->operation == OP_CP || op->modifiers & MOD_CP_FENCEPROXY;
}

static bool is_scratch(state_space space)
{
    return space == SPACE_SHARED || space == SPACE_LOCAL || space == SPACE_PARAM;
}

/* `nth` counts the instruction's address operands. */
static address_role role_of(const opcode *op, int nth)
{
    if (op->operation == OP_UNKNOWN)
        return ADDRESS_WRITTEN;
    if (is_scratch(op->first_space) && is_scratch(op->space))
        return ADDRESS_IN_SCRATCH;
    /* cp.async.ca.shared.global [to], [from] */
    if (is_copy(op) && op->first_space == SPACE_SHARED && op->space == SPACE_GLOBAL)
        return nth == 1 ? ADDRESS_READ : ADDRESS_IN_SCRATCH;
    if (is_copy(op) && op->first_space == SPACE_GLOBAL && op->space == SPACE_SHARED)
        return nth == 0 ? ADDRESS_WRITTEN : ADDRESS_IN_SCRATCH;
    switch (op->operation) {
    case OP_CP:
        return strstr(op->form, ".prefetch") ? ADDRESS_READ : ADDRESS_WRITTEN;
    case OP_FENCE:
    case OP_LD:
    case OP_LDU:
    case OP_LDMATRIX:
    case OP_PREFETCH:
    case OP_PREFETCHU:
    case OP_TEX:
    case OP_TLD4:
    case OP_TXQ:
    case OP_SULD:
    case OP_SUQ:
        return ADDRESS_READ;
    default:
        return op->operation == OP_WMMA && op->modifiers & MOD_LOAD ? ADDRESS_READ
                                                                    : ADDRESS_WRITTEN;
    }
}

/* Whether the operand is a texture, a surface or a tensor map, with any coordinates. */
static bool is_indirect(const opcode *op, const ptx_operand *operand)
{
    return operand->items &&
           (operand->items->next || op->operation == OP_TXQ || op->operation == OP_SUQ);
}

static bool is_unknown(const opcode *op, provenance address)
{
    if (op->operation == OP_UNKNOWN)
        return true;
    /* A scratch address alone never leads to global memory. */
    bool is_global = op->first_space == SPACE_GLOBAL || op->space == SPACE_GLOBAL;
    return (is_global && address.origins == ORIGIN_SCRATCH) || !provenance_is_known(address);
}

typedef pk_status access_visitor(access_analysis *, memory_access, void *data);

static pk_status visit_instruction(access_analysis *a, ir_instruction *in, access_visitor *visit,
                                   void *data)
{
    int nth = 0;
    for (const ptx_operand *o = in->operands; o; o = o->next) {
        address_role role = o->kind == PTX_ADDRESS ? role_of(in->op, nth++) : ADDRESS_IN_SCRATCH;
        if (role == ADDRESS_IN_SCRATCH)
            continue;
        provenance address =
            (is_indirect(in->op, o) ? origins_behind : origins_of)(a->solver, in, o);
        memory_access found = {in, address, role == ADDRESS_WRITTEN, is_unknown(in->op, address)};
        TRY(visit(a, found, data));
    }
    return PK_OK;
}

static pk_status visit_accesses(access_analysis *a, access_visitor *visit, void *data)
{
    for (const origins_reached *f = a->flow->functions; f; f = f->next)
        for (uint32_t i = 0; i < f->function->reachable_count; i++)
            for (ir_instruction *in = f->function->order[i]->first; in; in = in->next)
                TRY(visit_instruction(a, in, visit, data));
    return PK_OK;
}

/* ---- What they add up to ---- */

static void record_write(const access_analysis *a, memory_access write, findings *found)
{
    const ir_instruction *in = write.instruction;
    found->written |= write.address.origins;
    found->writes_unknown |= write.is_unknown;
    if (!write.is_unknown && write.address.origins == ORIGIN_SCRATCH)
        return;
    opcode_operation is = in->op->operation;
    if ((is == OP_ST || is == OP_ATOM || is == OP_RED) &&
        slots_contain(&a->flow->slots, write.address))
        found->stored_to |= write.address.origins;
    unsigned hiding = MAY_BE_ENCODED | MAY_BE_PIECE | (write.is_unknown ? MAY_POINT_TO_ORIGIN : 0);
    for (const ptx_operand *o = in->operands->next; o; o = o->next) {
        if (o->kind == PTX_ADDRESS && !is_copy(in->op))
            continue;
        provenance stored =
            o->kind == PTX_ADDRESS ? a->flow->scratch : origins_of(a->solver, in, o);
        found->escaped |= stored.origins | (stored.flags & MAY_BE_PIECE ? a->flow->pieces : 0);
        found->hides_addresses |= (stored.flags & hiding) != 0;
    }
}

/* Reading the barrier's address is no sync, since this_grid() does that too. Unoptimized code keeps
 * the address on the stack among others, so there the toolkit's barrier is known by its opcode. */
static bool arrives_at_grid_barrier(const access_analysis *a, memory_access use)
{
    const opcode *op = use.instruction->op;
    const ptx_module *tree = a->module->tree;
    if (!a->flow->finds_grid_barrier || (op->operation != OP_ATOM && op->operation != OP_RED))
        return false;
    /* Before sm_70 the toolkit uses a plain atomicAdd. */
    if (use.address.flags & MAY_BE_GRID_BARRIER || ptx_architecture(tree) < 70)
        return true;
    if (!(op->modifiers & MOD_RELEASE) || !(op->modifiers & MOD_GPU))
        return false;
    const ptx_instruction *parsed = use.instruction->parsed;
    const char *file =
        parsed && parsed->source.line ? ptx_file_name(tree, parsed->source.file) : NULL;
    return !file || !strstr(file, "/cuda/std/"); /* cuda::atomic has that opcode too */
}

static void record_usage(findings *found, origin_set origins, uint32_t usage)
{
    for (origin_set left = usage ? origins : 0; left; left &= left - 1)
        found->usage[__builtin_ctzll(left)] |= usage;
}

static pk_status record_access(access_analysis *a, memory_access use, void *data)
{
    findings *found = data;
    if (use.writes)
        record_write(a, use, found);
    else
        found->reads_unknown |= use.is_unknown;
    uint32_t usage = descriptor_usage(use.instruction->op);
    record_usage(found, use.address.origins, usage);
    found->unknown_usage |= use.is_unknown ? usage & ~DESCRIPTOR_IS_STORED_TO : 0;
    found->syncs_grid |= arrives_at_grid_barrier(a, use);
    return PK_OK;
}

static void record_channel(access_analysis *a, const ir_instruction *in, const ptx_operand *o,
                           findings *found)
{
    uint32_t usage = descriptor_channel_usage(o->value);
    const ir_instruction *read = usage ? o->value->definition : in;
    if (read == in || !read->operands->next)
        return;
    /* Unoptimized code puts all four channels on the stack, whichever it needs. */
    if (in->op->operation == OP_ST &&
        origins_of(a->solver, in, in->operands).origins & ORIGIN_SCRATCH)
        return;
    record_usage(found, origins_behind(a->solver, read, read->operands->next).origins, usage);
}

/* `tex` always gives four channels, so only their uses show how many the source asked for. */
static void record_channels(access_analysis *a, findings *found)
{
    for (const origins_reached *f = a->flow->functions; f; f = f->next)
        for (uint32_t i = 0; i < f->function->reachable_count; i++)
            for (const ir_instruction *in = f->function->order[i]->first; in; in = in->next)
                for (const ptx_operand *o = in->operands; o; o = o->next)
                    for (const ptx_operand *item = o->items ? o->items : o; item;
                         item = o->items ? item->next : NULL)
                        record_channel(a, in, item, found);
}

static void mark_if_parameter(access_report *report, const ir_value *value)
{
    const ir_instruction *load = value->definition;
    bool is_load = load && load->op->operation == OP_LD;
    const ptx_symbol *parameter = is_load ? origins_parameter_at(load, load->operands->next) : NULL;
    if (parameter)
        report->uses[parameter->id] |= ACCESS_IS_ADDRESS;
}

/* Marks a parameter that cvta.to.global converts just as it was loaded. A phi may lie between
 * them, as in a loop that walks a list. */
static void find_converted_parameter(access_report *report, const ir_instruction *in)
{
    bool converts = in->op->operation == OP_CVTA && in->op->modifiers & MOD_TO &&
                    in->op->space == SPACE_GLOBAL && in->operands && in->operands->next;
    const ir_value *value = converts ? in->operands->next->value : NULL;
    if (value)
        mark_if_parameter(report, value);
    for (uint32_t i = 0; value && value->inputs && i < value->block->predecessor_count; i++)
        mark_if_parameter(report, value->inputs[i]);
}

/* ---- The report ---- */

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

static void report_variables(access_analysis *a, const findings *found)
{
    access_report *out = &a->report;
    for (const origins_reached *v = a->flow->variables; v; v = v->next)
        add_use(out, v->symbol,
                use_of(found, v->origin) | ACCESS_NAMED |
                    (found->changed & v->origin ? ACCESS_CHANGED : 0));
    for (const ptx_symbol *s = a->module->tree->symbols; s && a->flow->has_unknown_code;
         s = s->next)
        if (is_variable(s))
            add_use(out, s, use_of(found, EVERY_ORIGIN));
    /* An address in an initializer has escaped from the start: any code may load it. */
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

static void report_parameters(access_analysis *a, const findings *found)
{
    const ir_function *kernel = a->flow->functions->function;
    for (const ptx_symbol *p = kernel->symbol->params; p; p = p->next) {
        origin_set origin = origins_of_parameter(a->solver, p);
        a->report.uses[p->id] = origin ? use_of(found, origin) : 0;
    }
    for (uint32_t i = 0; i < kernel->reachable_count; i++)
        for (const ir_instruction *in = kernel->order[i]->first; in; in = in->next)
            find_converted_parameter(&a->report, in);
}

void access_assume(access_analysis *a, ptx_slot_list slots, uint32_t *uses)
{
    a->slots = slots;
    a->slot_uses = uses;
}

/* What the code is seen to do with this very handle outweighs what it might. */
static uint32_t usage_of(const access_analysis *a, const findings *found, origin_set origin)
{
    uint32_t seen = origin ? found->usage[__builtin_ctzll(origin)] : 0;
    if (descriptor_geometries(seen))
        return seen;
    return seen | found->unknown_usage | (a->flow->has_unknown_code ? DESCRIPTOR_IS_UNKNOWN : 0);
}

static void report_slots(access_analysis *a, const findings *found)
{
    for (size_t i = 0; i < a->slots.count; i++) {
        origin_set origin = a->flow->slots.origins[i];
        a->slot_uses[i] = use_of(found, origin) | (found->stored_to & origin ? ACCESS_STORES : 0) |
                          usage_of(a, found, origin) |
                          (found->writes_unknown ? DESCRIPTOR_IS_BYPASSED : 0);
    }
    a->slots = (ptx_slot_list){0};
}

pk_status access_infer(access_analysis *a, const ptx_symbol *entry, const bool *is_pointer,
                       const access_report **out)
{
    access_report *report = &a->report;
    *out = report;
    while (report->variable_count)
        report->uses[report->variables[--report->variable_count]->id] = 0;
    findings found = {0};
    TRY(origins_solve(a->solver, entry, is_pointer, a->slots, &a->flow));
    TRY(visit_accesses(a, record_access, &found));
    if (a->slots.count)
        record_channels(a, &found);
    const origins_summary *flow = a->flow;
    /* printf takes its arguments from scratch memory, and %s reads through one of them. */
    found.reads_unknown |= flow->prints && flow->scratch.flags & MAY_POINT_ELSEWHERE;
    found.writes_unknown |= flow->has_unknown_code || flow->may_write_anywhere;
    /* Once a container is written, nothing is known of what its slots hold. */
    found.writes_unknown |= (found.written & flow->slots.all_containers) != 0;
    found.escaped =
        flow->has_unknown_code ? EVERY_ORIGIN : slots_reachable(&flow->slots, found.escaped);
    found.changed = found.written | found.escaped;
    if (found.writes_unknown)
        found.written = EVERY_ORIGIN;
    report_parameters(a, &found);
    report_slots(a, &found);
    report_variables(a, &found);
    report->leaves_arguments = found.reads_unknown || found.writes_unknown;
    report->hides_addresses = found.hides_addresses || flow->has_unknown_code;
    report->prints = flow->prints;
    report->uses_device_runtime = flow->uses_device_runtime;
    report->syncs_grid = found.syncs_grid;
    return PK_OK;
}

/* "k writes k_param_0 or unknown memory". Kernels may share a function, so each note names one. */
static pk_status add_note(access_analysis *a, memory_access use, void *data)
{
    text *words = data;
    const char *separator = " ";
    text_format(words, "%s %s", a->flow->functions->symbol->name, use.writes ? "writes" : "reads");
    for (int bit = 0; bit < ORIGIN_BITS; bit++) {
        if (!(use.address.origins >> bit & 1))
            continue;
        text_format(words, "%s%s%s", separator, bit ? a->flow->owners[bit]->name : "scratch memory",
                    a->flow->shared_bits >> bit & 1 ? " or another" : "");
        separator = " or ";
    }
    if (use.is_unknown)
        text_format(words, "%sunknown memory", separator);
    return ir_add_note(a->module, &use.instruction->notes, words);
}

pk_status access_add_notes(access_analysis *a)
{
    text words = {0};
    pk_status status = visit_accesses(a, add_note, &words);
    text_free(&words);
    return status;
}

/* ---- Setting up ---- */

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

pk_status access_open(ir_module *module, access_analysis **out)
{
    access_analysis *a = *out = calloc(1, sizeof *a);
    if (!a)
        return error_no_memory();
    a->module = module;
    TRY(allocate_report(module->tree, &a->report));
    TRY(allocate_report(module->tree, &a->initial));
    for (const ptx_symbol *s = module->tree->symbols; s; s = s->next)
        escape_named(s->initializer, &a->initial);
    return origins_open(module, &a->solver);
}

void access_close(access_analysis *a)
{
    if (!a)
        return;
    origins_close(a->solver);
    free_report(&a->report);
    free_report(&a->initial);
    free(a);
}
