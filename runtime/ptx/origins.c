/* origins.c: follows addresses through a kernel's SSA values, its calls and its scratch memory.
 *
 * A cell holds the provenance of one SSA value, of one parameter, or of all scratch memory. Cells
 * only grow. Each instruction is a task, which subscribes to the cells that it reads, and runs
 * again when one of them grows. A cell has few bits, so the time is linear in the code's size.
 *
 * Origins pass through every operation. Only the few operations that are known to keep an address
 * intact leave a value based on its origins. All calls of a function share its cells. */
#include "ptx/origins.h"

#include "ptx/launches.h"

#include <stdlib.h>
#include <string.h>

static const provenance number = {0, MAY_LACK_BASE, {0, 1}};
static const provenance scratch_address = {ORIGIN_SCRATCH, MAY_POINT_TO_SCRATCH};

typedef struct {
    provenance known;
    struct subscription *readers;
} cell;

/* Follows an instruction; or if it has none, copies one input of a phi. */
typedef struct task {
    struct task *next;
    const ir_instruction *instruction;
    cell *from, *to;
    bool is_queued;
} task;

typedef struct subscription {
    struct subscription *next;
    task *reader;
} subscription;

typedef struct {
    size_t kernel; /* the kernel that this was filled in for; for any other, it counts as zeros */
    origin_set origin;
    cell held;    /* by a parameter, or by a register that is IR_EXTERNAL */
    cell *values; /* of a function that is reached, by id */
} symbol_state;

struct origins_solver {
    ir_module *module;
    symbol_state *symbols; /* by id */
    size_t kernel;         /* counts the kernels */

    /* The rest belongs to the kernel at hand. */
    ptx_arena arena;
    pk_status status; /* the first failure */
    origins_summary summary;
    origins_reached **functions_end;
    size_t origin_count;
    const slot_container *copied; /* the container that has a `copy`; or NULL */
    bool has_changed_copy;
    cell scratch;
    task *queue, **queue_end;
    task *subscriber; /* the task that is running for the first time; or NULL */
    cell *values;     /* of the function at hand */
};

/* ---- Cells and tasks ---- */

static void *allocate(origins_solver *s, size_t bytes)
{
    void *memory = s->status == PK_OK ? ptx_arena_allocate(&s->arena, bytes) : NULL;
    if (!memory && s->status == PK_OK)
        s->status = error_no_memory();
    return memory;
}

static symbol_state *state_of(const origins_solver *s, const ptx_symbol *symbol)
{
    symbol_state *state = &s->symbols[symbol->id];
    if (state->kernel != s->kernel)
        *state = (symbol_state){s->kernel};
    return state;
}

static cell *cell_of(const origins_solver *s, const ir_value *value)
{
    return value->kind == IR_EXTERNAL ? &state_of(s, value->name->symbol)->held
                                      : &s->values[value->id];
}

static provenance read_cell(origins_solver *s, cell *c)
{
    subscription *added = s->subscriber ? allocate(s, sizeof *added) : NULL;
    if (added) {
        *added = (subscription){c->readers, s->subscriber};
        c->readers = added;
    }
    return c->known;
}

static void grow(origins_solver *s, cell *c, provenance more)
{
    if (!more.origins && !more.flags)
        return;
    if (!s->summary.slots.list.count) /* Only a load of slots asks for the offset. */
        more.offset = CONGRUENCE_UNKNOWN;
    provenance old = c->known;
    c->known = provenance_join(old, more);
    if (c->known.origins == old.origins && c->known.flags == old.flags &&
        c->known.offset.step == old.offset.step)
        return;
    for (const subscription *r = c->readers; r; r = r->next) {
        if (r->reader->is_queued)
            continue;
        r->reader->is_queued = true;
        r->reader->next = NULL;
        *s->queue_end = r->reader;
        s->queue_end = &r->reader->next;
    }
}

/* ---- Operands ---- */

static origin_set new_origin(origins_solver *s, const ptx_symbol *owner)
{
    size_t first = 1 + s->summary.slots.bit_count;
    size_t bit = first + s->origin_count++ % (ORIGIN_BITS - first);
    if (s->summary.owners[bit])
        s->summary.shared_bits |= (origin_set)1 << bit;
    else
        s->summary.owners[bit] = owner;
    return state_of(s, owner)->origin = (origin_set)1 << bit;
}

static provenance address_of_variable(origins_solver *s, const ptx_symbol *variable)
{
    origins_reached *added = state_of(s, variable)->origin ? NULL : allocate(s, sizeof *added);
    if (added) {
        *added = (origins_reached){s->summary.variables, variable, NULL, new_origin(s, variable)};
        s->summary.variables = added;
    }
    return (provenance){state_of(s, variable)->origin, MAY_POINT_TO_ORIGIN};
}

static provenance address_of_parameter(origins_solver *s, const ptx_symbol *parameter)
{
    const slot_container *container = slots_in_parameter(&s->summary.slots, parameter);
    if (container)
        return (provenance){container->origin, MAY_POINT_TO_ORIGIN};
    /* Once its address is taken, its value can be loaded like any scratch memory. */
    grow(s, &s->scratch, read_cell(s, &state_of(s, parameter)->held));
    return scratch_address;
}

static provenance read_special_register(origins_solver *s, const char *name)
{
    /* In a cooperative launch, these two hold the address of the grid's barrier. */
    if (strcmp(name, "%envreg1") != 0 && strcmp(name, "%envreg2") != 0)
        return number;
    s->summary.finds_grid_barrier = true;
    return provenance_with(number, MAY_BE_GRID_BARRIER);
}

static provenance read_name(origins_solver *s, const ptx_operand *o)
{
    if (!o->symbol)
        return read_special_register(s, o->name);
    switch (o->symbol->kind) {
    case PTX_REG:
        return read_cell(s, cell_of(s, o->value));
    case PTX_PARAM:
        return address_of_parameter(s, o->symbol);
    case PTX_LOCAL:
        if (s->copied && s->copied->copy == o->symbol)
            return (provenance){s->copied->origin, MAY_POINT_TO_ORIGIN};
        return scratch_address;
    case PTX_SHARED:
        return scratch_address;
    case PTX_GLOBAL:
    case PTX_CONST:
        return address_of_variable(s, o->symbol);
    default:
        return number;
    }
}

/* The reader bounds how deep operands nest. NOLINTNEXTLINE(misc-no-recursion) */
static provenance read_operand(origins_solver *s, const ptx_operand *o)
{
    if (o && o->kind == PTX_NAME)
        return o->negated ? provenance_scramble(read_name(s, o)) : read_name(s, o);
    if (o && o->kind == PTX_INTEGER)
        return (provenance){0, number.flags, congruence_of((int64_t)o->bits)};
    if (!o || !o->items)
        return number;
    provenance all = read_operand(s, o->items);
    bool adds = o->kind == PTX_SUM || o->kind == PTX_ADDRESS;
    for (const ptx_operand *item = o->items->next; item; item = item->next)
        all = (adds ? provenance_add : provenance_join)(all, read_operand(s, item));
    return all;
}

/* Joins a list of operands. */
static provenance read_all(origins_solver *s, const ptx_operand *o)
{
    provenance all = {0};
    for (; o; o = o->next)
        all = provenance_join(all, read_operand(s, o));
    return all;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void assign(origins_solver *s, const ptx_operand *target, provenance p)
{
    for (const ptx_operand *item = target->items; item; item = item->next)
        assign(s, item, p);
    if (!target->symbol)
        return;
    if (target->symbol->kind == PTX_PARAM)
        grow(s, &state_of(s, target->symbol)->held, p);
    if (!target->value)
        return;
    if (target->symbol->size < sizeof(uint64_t))
        p = provenance_without(p, MAY_HAVE_WIDE_UNKNOWN | MAY_HAVE_WIDE_PARAMETER);
    /* A comparison tells something about an address, but does not carry it. */
    if (target->symbol->size == 1 && strcmp(target->symbol->type, ".pred") == 0)
        p = number;
    if (target->value->previous)
        p = provenance_join(p, read_cell(s, cell_of(s, target->value->previous)));
    grow(s, cell_of(s, target->value), p);
}

/* ---- Memory ---- */

/* Whether the instruction moves or computes at least 64 bits, which is a whole address. */
static bool is_wide(const opcode *op)
{
    return op->modifiers & (MOD_WIDE | MOD_B128) ||
           (op->type_count && op->types[op->type_count - 1].bits == 64);
}

const ptx_symbol *origins_parameter_at(const ir_instruction *in, const ptx_operand *address)
{
    if (in->op->space != SPACE_PARAM)
        return launches_parameter_at(in, address);
    while (address && address->kind != PTX_NAME)
        address = address->items;
    const ptx_symbol *named = address ? address->symbol : NULL;
    return named && named->kind == PTX_PARAM ? named : NULL;
}

/* A parameter is shared by all calls, so one caller's number may meet another's address there. */
static void pass(origins_solver *s, cell *parameter, provenance p)
{
    grow(s, parameter, provenance_with(p, p.flags & MAY_LACK_BASE ? MAY_HAVE_WIDE_UNKNOWN : 0));
}

static void follow_parameter(origins_solver *s, const ir_instruction *in,
                             const ptx_operand *address, cell *parameter)
{
    const ptx_operand *result = ir_result(in);
    provenance moved = result ? read_cell(s, parameter) : read_all(s, address->next);
    if (!is_wide(in->op))
        moved = provenance_scramble(moved);
    if (result)
        assign(s, result, moved);
    else
        pass(s, parameter, moved);
}

/* Adds what each register gets from the containers that the address may lead to. */
static void load_slots(origins_solver *s, const ir_instruction *in, provenance address)
{
    const opcode *op = in->op;
    const ptx_operand *result = ir_result(in);
    bool is_plain = (op->operation == OP_LD || op->operation == OP_LDU) && op->type_count == 1;
    uint32_t width = is_plain ? op->types[0].bits / 8 : 1;
    if (!is_plain)
        address.offset = CONGRUENCE_UNKNOWN;
    const ptx_operand *end = result && !result->items ? result->next : NULL;
    for (const ptx_operand *to = result && result->items ? result->items : result; to != end;
         to = to->next) {
        provenance found = slots_load(&s->summary.slots, address, width, &s->summary.pieces);
        assign(s, to, width == sizeof(uint64_t) ? found : provenance_scramble(found));
        address.offset = congruence_add(address.offset, congruence_of(width));
    }
    if (op->operation == OP_CP)
        grow(s, &s->scratch, slots_load(&s->summary.slots, address, width, &s->summary.pieces));
}

static void follow_memory(origins_solver *s, const ir_instruction *in)
{
    const ptx_operand *result = ir_result(in);
    provenance stored = {0}, loaded = PROVENANCE_FOREIGN;
    bool loads_only_slots = false;
    for (const ptx_operand *o = result ? result->next : in->operands; o; o = o->next) {
        provenance read = read_operand(s, o); /* which notes the variables that an address names */
        if (o->kind != PTX_ADDRESS) {
            stored = provenance_join(stored, read);
        } else if (read.origins & s->summary.slots.all_containers && !o->items->next) {
            bool is_load = in->op->operation == OP_LD;
            if (s->copied && read.origins & s->copied->origin && !is_load) {
                s->has_changed_copy |= !slots_fill_copy(s->copied, in);
                return;
            }
            load_slots(s, in, read);
            loads_only_slots = is_load && slots_contain(&s->summary.slots, read);
        }
    }
    if (loads_only_slots)
        return;
    bool may_be_scratch = in->op->space != SPACE_GLOBAL && in->op->space != SPACE_CONST &&
                          in->op->first_space != SPACE_GLOBAL;
    if (may_be_scratch)
        grow(s, &s->scratch, provenance_without(stored, MAY_BE_GRID_BARRIER));
    if (!result)
        return;
    if (may_be_scratch)
        loaded = provenance_join(loaded, read_cell(s, &s->scratch));
    /* A narrow load may copy a piece of an address, but that does not encode the address. */
    if (!is_wide(in->op))
        loaded = provenance_scramble(provenance_without(loaded, MAY_POINT_TO_ORIGIN));
    assign(s, result, loaded);
}

/* ---- Calls ---- */

static void reach(origins_solver *s, const ptx_symbol *function)
{
    symbol_state *state = state_of(s, function);
    origins_reached *added = state->values ? NULL : allocate(s, sizeof *added);
    if (!added || (s->status = ir_function_of(s->module, function, &added->function)) != PK_OK)
        return;
    state->values = allocate(s, added->function->value_count * sizeof(cell));
    s->summary.has_unknown_code |= added->function->stray_branch != NULL;
    added->symbol = function;
    *s->functions_end = added;
    s->functions_end = &added->next;
}

static void enter(origins_solver *s, const ptx_symbol *callee, ir_call call)
{
    reach(s, callee);
    const ptx_operand *o = call.arguments;
    for (const ptx_symbol *p = callee->params; p && o; p = p->next, o = o->next) {
        bool is_parameter = o->symbol && o->symbol->kind == PTX_PARAM;
        pass(s, &state_of(s, p)->held,
             is_parameter ? read_cell(s, &state_of(s, o->symbol)->held) : read_operand(s, o));
    }
    const ptx_symbol *returned = callee->results;
    for (o = call.results; o; o = o->next) {
        assign(s, o, returned ? read_cell(s, &state_of(s, returned)->held) : PROVENANCE_FOREIGN);
        returned = returned ? returned->next : NULL;
    }
}

static bool accepts(const ptx_symbol *function, const ptx_operand *arguments)
{
    const ptx_symbol *p = function->params;
    for (; p && arguments; p = p->next)
        arguments = arguments->next;
    return !p && !arguments;
}

/* A launch counts as a call of its child, since a kernel ends only after its children have. */
static void follow_runtime_call(origins_solver *s, const ir_instruction *in)
{
    const ptx_symbol *child = launches_child_of(in);
    const ptx_operand *first = ir_call_of(in).arguments;
    runtime_call kind = launches_classify(in);
    s->summary.uses_device_runtime = true;
    if (child)
        reach(s, child);
    /* The slots describe the host's arguments, and not those that a kernel gives itself. */
    for (const ptx_symbol *p = child ? child->params : NULL; p; p = p->next)
        kind = slots_in_parameter(&s->summary.slots, p) ? RUNTIME_CALL_UNKNOWN : kind;
    if (kind == RUNTIME_CALL_CREATES && first && first->symbol) {
        provenance handle = read_cell(s, &state_of(s, first->symbol)->held);
        if (handle.origins == ORIGIN_SCRATCH && provenance_is_known(handle))
            return;
    }
    if (kind != RUNTIME_CALL_HARMLESS)
        s->summary.has_unknown_code = s->summary.prints = true;
}

static void follow_call(origins_solver *s, const ir_instruction *in)
{
    ir_call call = ir_call_of(in);
    if (call.callee && call.callee->has_body) {
        enter(s, call.callee, call);
        return;
    }
    for (const ptx_operand *result = call.results; result; result = result->next)
        assign(s, result, PROVENANCE_FOREIGN);
    const char *name = call.callee ? call.callee->name : NULL;
    if (!name || strcmp(name, "malloc") == 0 || strcmp(name, "free") == 0)
        s->summary.may_write_anywhere = true;
    else if (strcmp(name, "vprintf") == 0)
        s->summary.prints = true;
    else if (launches_is_device_runtime(name))
        follow_runtime_call(s, in);
    else if (strcmp(name, "__assertfail") != 0)
        s->summary.has_unknown_code = true;
    /* A call through a pointer may run any function of the module that fits. */
    for (const ptx_symbol *f = s->module->tree->symbols; f && !name; f = f->next)
        if (f->kind == PTX_FUNC && f->has_body && accepts(f, call.arguments))
            enter(s, f, call);
}

/* ---- Arithmetic ---- */

/* Any operation that is not known to keep an address intact. */
static provenance compute_generic(origins_solver *s, const opcode *op, const ptx_operand *first)
{
    provenance all = provenance_join(number, read_all(s, first));
    if (first && first->kind == PTX_VECTOR)
        all.flags |= MAY_HAVE_WIDE_UNKNOWN;
    const ptx_operand *second = first ? first->next : NULL;
    uint64_t constant = second && second->kind == PTX_INTEGER ? second->bits : UINT64_MAX;
    /* A remainder, or a few low bits, is too small to cancel an address. An alignment's worth of
     * bits is also too small to encode one. */
    if (op->operation == OP_REM || (op->operation == OP_AND && constant < 1 << 24))
        return provenance_without(provenance_scramble(all),
                                  MAY_CANCEL_SCRATCH | (constant <= 128 ? MAY_BE_ENCODED : 0));
    /* Arithmetic on doubles encodes no address, though they may share scratch memory with one. */
    bool is_on_doubles = op->operation != OP_CVT &&
                         (op->types[0].class == CLASS_F64 || op->types[1].class == CLASS_F64);
    return provenance_scramble(provenance_without(all, is_on_doubles ? MAY_POINT_TO_ORIGIN : 0));
}

static provenance compute(origins_solver *s, const opcode *op, const ptx_operand *first)
{
    const ptx_operand *second = first ? first->next : NULL, *third = second ? second->next : NULL;
    switch (op->operation) {
    case OP_MOV:
    case OP_CVTA:
        if (first && first->kind != PTX_VECTOR)
            return read_operand(s, first);
        break;
    case OP_AND: /* Clearing low bits aligns an address. Any other mask destroys it. */
        if (second && second->kind == PTX_INTEGER && ~second->bits < 4096)
            return read_operand(s, first);
        break;
    case OP_SELP:
        return provenance_join(read_operand(s, first), read_operand(s, second));
    case OP_ADD:
        return provenance_add(read_operand(s, first), read_operand(s, second));
    case OP_SUB: {
        provenance a = read_operand(s, first), b = read_operand(s, second);
        return provenance_subtract(a, b, s->summary.shared_bits);
    }
    case OP_MAD: {
        provenance factors = provenance_join(read_operand(s, first), read_operand(s, second));
        return provenance_add(provenance_scramble(factors), read_operand(s, third));
    }
    default:
        break;
    }
    return compute_generic(s, op, first);
}

/* The offset of a result that compute() gave as `computed`. An index that overflowed would lead
 * outside its array, so wrapping is ignored. */
static congruence compute_offset(origins_solver *s, const opcode *op, const ptx_operand *first,
                                 provenance computed)
{
    if (!s->summary.slots.list.count || !first || !(op->types[0].class & CLASS_INTEGER) ||
        (op->types[0].bits < 32 && !(op->modifiers & MOD_WIDE)) || op->modifiers & MOD_SAT)
        return CONGRUENCE_UNKNOWN;
    opcode_operation is = op->operation;
    if (is == OP_MOV || is == OP_CVTA || is == OP_ADD || is == OP_SELP)
        return computed.offset;
    provenance a = read_operand(s, first), b = read_operand(s, first->next);
    if (a.origins || b.origins)
        return CONGRUENCE_UNKNOWN;
    if (is == OP_CVT && op->types[1].class & CLASS_INTEGER && op->types[1].bits >= 32)
        return a.offset;
    if (is == OP_SHL && !b.offset.step && (uint32_t)b.offset.constant < 31)
        return congruence_multiply(a.offset, congruence_of(1 << b.offset.constant));
    if ((is != OP_MUL && is != OP_MAD) || strstr(op->form, ".hi") || !first->next)
        return CONGRUENCE_UNKNOWN;
    congruence product = congruence_multiply(a.offset, b.offset);
    return is == OP_MUL ? product
                        : congruence_add(product, read_operand(s, first->next->next).offset);
}

/* ---- Instructions ---- */

static void follow_arithmetic(origins_solver *s, const opcode *op, const ptx_operand *result)
{
    provenance p = compute(s, op, result->next);
    congruence offset = compute_offset(s, op, result->next, p);
    /* Shared memory has 32-bit addresses. Anything else so narrow is only a piece of one. */
    if (!(result->kind == PTX_NAME && is_wide(op)) && p.origins != ORIGIN_SCRATCH)
        p = provenance_scramble(p);
    if (result->kind == PTX_NAME && (is_wide(op) || !p.origins))
        p.offset = offset;
    /* Nobody gets an address back from the result of arithmetic on floats. */
    if (op->types[0].class & CLASS_FLOAT && op->operation != OP_MOV && op->operation != OP_SELP)
        p = provenance_without(p, MAY_BE_PIECE);
    assign(s, result, p);
}

/* It may do anything, so all that is left to learn is which variables it names. */
static void follow_unknown(origins_solver *s, const ir_instruction *in)
{
    s->summary.has_unknown_code = true;
    provenance all = provenance_join(PROVENANCE_FOREIGN, read_all(s, in->operands));
    for (const ptx_operand *o = in->operands; o; o = o->next)
        assign(s, o, provenance_scramble(all));
}

static void follow(origins_solver *s, const ir_instruction *in)
{
    const ptx_operand *result = ir_result(in), *address = in->operands;
    while (address && address->kind != PTX_ADDRESS)
        address = address->next;
    const ptx_symbol *parameter = origins_parameter_at(in, address);
    if (in->op->operation == OP_UNKNOWN) {
        follow_unknown(s, in);
    } else if (in->op->operation == OP_CALL) {
        follow_call(s, in);
    } else if (address && parameter && !slots_in_parameter(&s->summary.slots, parameter)) {
        follow_parameter(s, in, address, &state_of(s, parameter)->held);
    } else if (address) {
        follow_memory(s, in);
    } else if (result) {
        follow_arithmetic(s, in->op, result);
    }
}

/* ---- Solving ---- */

static void run_task(origins_solver *s, const task *t)
{
    if (t->instruction) {
        s->values = state_of(s, t->instruction->block->function->symbol)->values;
        follow(s, t->instruction);
    } else {
        grow(s, t->to, read_cell(s, t->from));
    }
}

static void start_task(origins_solver *s, task wanted)
{
    if (!(s->subscriber = allocate(s, sizeof wanted)))
        return;
    *s->subscriber = wanted;
    run_task(s, s->subscriber);
    s->subscriber = NULL;
}

/* In reverse postorder a value is known before its uses, so few tasks have to run twice. */
static void start_function(origins_solver *s, const ir_function *f)
{
    s->values = state_of(s, f->symbol)->values;
    for (uint32_t i = 0; i < f->reachable_count; i++) {
        const ir_block *b = f->order[i];
        for (const ir_value *phi = b->phis; phi; phi = phi->next_phi)
            for (uint32_t k = 0; k < b->predecessor_count; k++)
                start_task(s, (task){.from = cell_of(s, phi->inputs[k]), .to = cell_of(s, phi)});
        for (const ir_instruction *in = b->first; in; in = in->next)
            start_task(s, (task){.instruction = in});
    }
}

static void map_slots(origins_solver *s, const ptx_symbol *entry, ptx_slot_list list)
{
    slot_map *map = &s->summary.slots;
    if (!list.count || !(map->origins = allocate(s, list.count * sizeof *map->origins)))
        return;
    slots_map(map, entry, list);
    s->summary.shared_bits = map->shared_bits;
    for (const slot_container *c = map->containers; c < map->containers + map->container_count;
         c++) {
        origin_set inside = slots_reachable(map, c->origin);
        for (origin_set left = inside; left; left &= left - 1)
            s->summary.owners[__builtin_ctzll(left)] = c->symbol;
        /* This is for a call that is passed the whole parameter. */
        grow(s, &state_of(s, c->symbol)->held,
             (provenance){inside, MAY_POINT_TO_ORIGIN, CONGRUENCE_UNKNOWN});
    }
}

static void solve(origins_solver *s, const ptx_symbol *entry, const bool *is_pointer,
                  ptx_slot_list slots, bool guesses_copy)
{
    ptx_arena_free(&s->arena);
    *s = (origins_solver){s->module, s->symbols, s->kernel + 1,
                          .functions_end = &s->summary.functions, .queue_end = &s->queue};
    map_slots(s, entry, slots);
    if (guesses_copy)
        s->copied = slots_guess_copy(&s->summary.slots, entry);
    provenance given = provenance_with(
        provenance_without(PROVENANCE_FOREIGN, MAY_HAVE_WIDE_UNKNOWN), MAY_HAVE_WIDE_PARAMETER);
    for (const ptx_symbol *p = entry->params; p; p = p->next)
        grow(s, &state_of(s, p)->held,
             *is_pointer++ && !slots_in_parameter(&s->summary.slots, p)
                 ? (provenance){new_origin(s, p), MAY_POINT_TO_ORIGIN}
                 : given);
    reach(s, entry);
    for (const origins_reached *f = s->summary.functions; f && s->status == PK_OK; f = f->next)
        start_function(s, f->function);
    while (s->queue && s->status == PK_OK) {
        task *t = s->queue;
        if (!(s->queue = t->next))
            s->queue_end = &s->queue;
        t->is_queued = false;
        run_task(s, t);
    }
    s->summary.scratch = s->scratch.known;
}

pk_status origins_solve(origins_solver *s, const ptx_symbol *entry, const bool *is_pointer,
                        ptx_slot_list slots, const origins_summary **out)
{
    solve(s, entry, is_pointer, slots, true);
    if (s->has_changed_copy)
        solve(s, entry, is_pointer, slots, false);
    *out = &s->summary;
    return s->status;
}

provenance origins_of(origins_solver *s, const ir_instruction *in, const ptx_operand *o)
{
    s->values = state_of(s, in->block->function->symbol)->values;
    if (!s->values)
        return PROVENANCE_FOREIGN;
    return origins_parameter_at(in, o) ? scratch_address : read_operand(s, o);
}

provenance origins_behind(origins_solver *s, const ir_instruction *in, const ptx_operand *o)
{
    const slot_map *map = &s->summary.slots;
    provenance handle = origins_of(s, in, o->items);
    origin_set pieces = 0;
    if (in->op->operation == OP_CP)
        handle = slots_contain(map, handle) ? slots_load(map, handle, sizeof(uint64_t), &pieces)
                                            : PROVENANCE_FOREIGN;
    bool is_slot = !(handle.origins & (~map->all_slots | map->all_containers));
    return is_slot ? handle : provenance_join(handle, PROVENANCE_FOREIGN);
}

origin_set origins_of_parameter(const origins_solver *s, const ptx_symbol *parameter)
{
    return state_of(s, parameter)->origin;
}

pk_status origins_open(ir_module *module, origins_solver **out)
{
    origins_solver *s = *out = calloc(1, sizeof *s);
    if (!s || !(s->symbols = calloc(module->tree->symbol_count + 1, sizeof *s->symbols)))
        return error_no_memory();
    s->module = module;
    return PK_OK;
}

void origins_close(origins_solver *s)
{
    if (!s)
        return;
    ptx_arena_free(&s->arena);
    free(s->symbols);
    free(s);
}
