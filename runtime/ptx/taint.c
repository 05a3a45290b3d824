/* taint.c: follows addresses through a kernel and the functions that it calls.
 *
 * Order is ignored: a register holds all that any instruction puts in it, and the
 * passes repeat until nothing grows. Origins pass through every opcode. Only the few
 * that are known to keep an address intact leave a value based on them. */
#include "ptx/taint.h"

#include "core/error.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PASSES = 100,   /* compilers' code settles in under ten */
    MAX_RANGE = 1 << 20 /* a longer range of registers is taken as one */
};

static const taint_value number = {0, TAINT_BASELESS};
static const taint_value foreign = {0, TAINT_BASELESS | TAINT_FOREIGN | TAINT_MAY_POINT};
static const taint_value scratch_address = {ORIGIN_SCRATCH, TAINT_IN_SCRATCH};

bool taint_stays_in_scratch(const char *opcode)
{
    return !ptx_modifier(opcode, ".global") &&
           (ptx_modifier(opcode, ".shared") || ptx_modifier(opcode, ".local") ||
            ptx_modifier(opcode, ".param"));
}

static bool is_64_bits_wide(const char *opcode)
{
    size_t length = strlen(opcode);
    return (length > 2 && strcmp(opcode + length - 2, "64") == 0) ||
           ptx_modifier(opcode, ".b128") || ptx_modifier(opcode, ".wide");
}

static taint_value either(taint_value a, taint_value b)
{
    return (taint_value){a.origins | b.origins, a.flags | b.flags};
}

static taint_value without(taint_value value, unsigned flags)
{
    return (taint_value){value.origins, value.flags & ~flags};
}

/* A sum has a base if either term always has. */
static taint_value sum(taint_value a, taint_value b)
{
    return without(either(a, b), a.flags & b.flags & TAINT_BASELESS ? 0 : TAINT_BASELESS);
}

static taint_value mangled(taint_value value)
{
    value.flags |= TAINT_BASELESS | (value.origins & ~ORIGIN_SCRATCH ? TAINT_CANCELS : 0);
    value.flags |= value.flags & TAINT_IN_SCRATCH ? TAINT_CANCELS_SCRATCH : 0;
    value.flags |= value.flags & TAINT_INTACT ? TAINT_ENCODED : 0;
    return without(value, TAINT_MAY_POINT | TAINT_REBASES | TAINT_IN_SCRATCH | TAINT_INTACT);
}

/* Less an address, a pointer is only a distance, which may be added to any other. */
static taint_value difference(taint_value a, taint_value b)
{
    if (!b.origins && !(b.flags & TAINT_MAY_POINT))
        return sum(a, mangled(b));
    /* Where both have a base, the distance can only lead to one of their origins. */
    bool are_based = !((a.flags | b.flags) & TAINT_BASELESS);
    /* Within one array, it is an index. */
    if (are_based && a.origins == b.origins && a.origins != ORIGIN_SCRATCH &&
        !(a.origins & (a.origins - 1)) && !((a.flags | b.flags) & TAINT_CANCELS))
        return (taint_value){0, TAINT_BASELESS | ((a.flags | b.flags) & TAINT_FOREIGN)};
    taint_value distance = mangled(without(either(a, b), are_based ? TAINT_IN_SCRATCH : 0));
    bool is_from_number = !a.origins && a.flags & ~b.flags & TAINT_BASELESS;
    distance.flags |= b.flags & TAINT_MAY_POINT || is_from_number ? TAINT_REBASES : 0;
    return distance;
}

/* ---- Symbols ---- */

static origin_set new_origin(taint_flow *f)
{
    return (origin_set)2 << (f->origin_count++ % 63);
}

static size_t node_count(const ptx_symbol *symbol)
{
    return symbol->range && symbol->range <= MAX_RANGE ? symbol->range : 1;
}

static taint_value *node_of(taint_flow *f, const ptx_symbol *symbol, uint32_t index)
{
    size_t first = symbol ? f->symbols[symbol->id].first_node : 0;
    return first ? &f->nodes[first - 1 + (index < node_count(symbol) ? index : 0)] : NULL;
}

static void grow(taint_flow *f, taint_value *node, taint_value value)
{
    taint_value grown = either(*node, value);
    f->changed |= grown.origins != node->origins || grown.flags != node->flags;
    if (node != &f->scratch && !node->origins && !node->flags && (grown.origins || grown.flags))
        f->filled[f->filled_count++] = node;
    *node = grown;
}

static taint_value taint_of_special_register(taint_flow *f, const char *name)
{
    /* In a cooperative launch, these two hold the address of the grid's barrier. */
    if (strcmp(name, "%envreg1") != 0 && strcmp(name, "%envreg2") != 0)
        return number;
    f->finds_grid_barrier = true;
    return either(number, (taint_value){0, TAINT_GRID_BARRIER});
}

static taint_value taint_of_name(taint_flow *f, const ptx_operand *operand)
{
    const ptx_symbol *symbol = operand->symbol;
    if (!symbol)
        return taint_of_special_register(f, operand->name);
    taint_symbol *known = &f->symbols[symbol->id];
    const taint_value *node = node_of(f, symbol, operand->index);
    switch (symbol->kind) {
    case PTX_REG:
        return node ? *node : foreign;
    case PTX_PARAM:
        /* With its address taken, its value can be loaded like any scratch memory. */
        if (node)
            grow(f, &f->scratch, *node);
        return scratch_address;
    case PTX_LOCAL:
    case PTX_SHARED:
        return scratch_address;
    case PTX_GLOBAL:
    case PTX_CONST:
        if (!known->is_reached) {
            known->origin = new_origin(f);
            f->variables[f->variable_count++] = symbol;
        }
        known->is_reached = true;
        return (taint_value){known->origin, TAINT_INTACT};
    default:
        return number;
    }
}

/* The reader bounds how deep operands nest. NOLINTNEXTLINE(misc-no-recursion) */
taint_value taint_of(taint_flow *f, const ptx_operand *operand)
{
    if (!operand)
        return number;
    if (operand->kind == PTX_NAME)
        return operand->negated ? mangled(taint_of_name(f, operand)) : taint_of_name(f, operand);
    if (!operand->items)
        return number;
    taint_value value = taint_of(f, operand->items);
    bool adds = operand->kind == PTX_SUM || operand->kind == PTX_ADDRESS;
    for (const ptx_operand *item = operand->items->next; item; item = item->next)
        value = adds ? sum(value, taint_of(f, item)) : either(value, taint_of(f, item));
    return value;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void assign(taint_flow *f, const ptx_operand *target, taint_value value)
{
    taint_value *node = node_of(f, target->symbol, target->index);
    if (target->kind == PTX_NAME && node) {
        const char *type = target->symbol->type;
        /* A comparison tells something of an address, but does not carry it. */
        grow(f, node, type && strcmp(type, ".pred") == 0 ? number : value);
    }
    for (const ptx_operand *item = target->items; item; item = item->next)
        assign(f, item, value);
}

/* ---- Instructions ---- */

/* The parameter that `[name]` or `[name+8]` is in; else NULL. */
static taint_value *parameter_at(taint_flow *f, const char *opcode, const ptx_operand *address)
{
    if (!ptx_modifier(opcode, ".param"))
        return NULL;
    while (address && address->kind != PTX_NAME)
        address = address->items;
    if (!address || !address->symbol || address->symbol->kind != PTX_PARAM)
        return NULL;
    return node_of(f, address->symbol, 0);
}

static void follow_memory(taint_flow *f, const ptx_instruction *in, const ptx_operand *address)
{
    const ptx_operand *result = in->operands->kind == PTX_ADDRESS ? NULL : in->operands;
    taint_value *parameter = parameter_at(f, in->opcode, address), stored = {0};
    for (const ptx_operand *operand = in->operands->next; operand; operand = operand->next) {
        if (operand->kind != PTX_ADDRESS)
            stored = either(stored, taint_of(f, operand));
    }
    if (parameter) {
        taint_value value = result ? *parameter : stored;
        if (!is_64_bits_wide(in->opcode))
            value = mangled(value);
        if (result)
            assign(f, result, value);
        else
            grow(f, parameter, value);
        return;
    }
    taint_of(f, address);
    taint_value loaded = foreign;
    if (!ptx_modifier(in->opcode, ".global") && !ptx_modifier(in->opcode, ".const")) {
        grow(f, &f->scratch, without(stored, TAINT_GRID_BARRIER));
        loaded = either(loaded, f->scratch);
    }
    /* Piece by piece, an address can only be copied. */
    if (!is_64_bits_wide(in->opcode))
        loaded = mangled(without(loaded, TAINT_INTACT));
    if (result)
        assign(f, result, loaded);
}

static const ptx_symbol *definition_of(taint_flow *f, const ptx_symbol *function)
{
    taint_symbol *known = &f->symbols[function->id];
    if (!known->definition)
        known->definition = function->has_body ? function : ptx_find(f->module, function->name);
    return known->definition ? known->definition : function;
}

static void reach(taint_flow *f, const ptx_symbol *function)
{
    if (!function->has_body || f->symbols[function->id].is_reached)
        return;
    f->symbols[function->id].is_reached = f->changed = true;
    f->functions[f->function_count++] = function;
}

static taint_value passed(taint_flow *f, const ptx_operand *argument)
{
    const taint_value *node = node_of(f, argument->symbol, argument->index);
    return node ? *node : taint_of(f, argument);
}

static void follow_external_call(taint_flow *f, const char *name)
{
    if (strcmp(name, "vprintf") == 0)
        f->prints = true;
    else if (strcmp(name, "malloc") == 0 || strcmp(name, "free") == 0)
        f->may_write_anywhere = true;
    else if (strcmp(name, "__assertfail") != 0)
        f->has_unknown_call = true;
}

static bool accepts(const ptx_symbol *function, const ptx_operand *arguments)
{
    const ptx_symbol *p = function->params;
    for (; p && arguments; p = p->next)
        arguments = arguments->next;
    return !p && !arguments;
}

static void enter(taint_flow *f, const ptx_symbol *callee, const ptx_operand *arguments,
                  const ptx_operand *results)
{
    reach(f, callee);
    for (const ptx_symbol *p = callee->params; p && arguments; p = p->next) {
        taint_value *node = node_of(f, p, 0);
        if (node)
            grow(f, node, passed(f, arguments));
        arguments = arguments->next;
    }
    for (const ptx_symbol *r = callee->results; results; results = results->next) {
        const taint_value *node = node_of(f, r, 0);
        assign(f, results, node ? *node : foreign);
        r = r ? r->next : NULL;
    }
}

/* call (results), target, (arguments) */
static void follow_call(taint_flow *f, const ptx_operand *operand)
{
    const ptx_operand *results = NULL, *arguments = NULL;
    if (operand->kind == PTX_LIST && operand->next) {
        results = operand->items;
        operand = operand->next;
    }
    if (operand->next && operand->next->kind == PTX_LIST)
        arguments = operand->next->items;
    const ptx_symbol *callee = NULL;
    if (operand->symbol && operand->symbol->kind == PTX_FUNC)
        callee = definition_of(f, operand->symbol);
    if (callee && callee->has_body) {
        enter(f, callee, arguments, results);
        return;
    }
    for (const ptx_operand *result = results; result; result = result->next)
        assign(f, result, foreign);
    if (callee) {
        follow_external_call(f, callee->name);
        return;
    }
    /* A call through a pointer may run any function of the module that fits. */
    f->may_write_anywhere = true;
    for (const ptx_symbol *s = f->module->symbols; s; s = s->next) {
        if (s->kind == PTX_FUNC && s->has_body && accepts(s, arguments))
            enter(f, s, arguments, results);
    }
}

/* Clearing low bits aligns an address; any other mask destroys it. */
static bool is_alignment_mask(const ptx_operand *operand)
{
    return operand && operand->kind == PTX_INTEGER && ~operand->bits < 4096;
}

/* A remainder or a few low bits are too small to cancel an address. */
static bool gives_small_number(const char *opcode, const ptx_operand *second)
{
    return ptx_opcode_is(opcode, "rem") || (ptx_opcode_is(opcode, "and") && second &&
                                            second->kind == PTX_INTEGER && second->bits < 1 << 24);
}

static taint_value computed(taint_flow *f, const char *opcode, const ptx_operand *first)
{
    const ptx_operand *second = first ? first->next : NULL, *third = second ? second->next : NULL;
    taint_value a = taint_of(f, first), b = taint_of(f, second);
    if (first && first->kind != PTX_VECTOR &&
        (ptx_opcode_is(opcode, "mov") || ptx_opcode_is(opcode, "cvta")))
        return a;
    if (ptx_opcode_is(opcode, "selp"))
        return either(a, b);
    if (ptx_opcode_is(opcode, "add"))
        return sum(a, b);
    if (ptx_opcode_is(opcode, "sub"))
        return difference(a, b);
    if (ptx_opcode_is(opcode, "mad"))
        return sum(mangled(either(a, b)), taint_of(f, third));
    if (ptx_opcode_is(opcode, "and") && is_alignment_mask(second))
        return a;
    taint_value all = number;
    for (const ptx_operand *operand = first; operand; operand = operand->next)
        all = either(all, taint_of(f, operand));
    if (gives_small_number(opcode, second)) {
        bool is_alignment = second && second->kind == PTX_INTEGER && second->bits <= 128;
        return without(mangled(all), TAINT_CANCELS_SCRATCH | (is_alignment ? TAINT_ENCODED : 0));
    }
    /* Arithmetic on doubles encodes no address, though they may share scratch memory with one. */
    bool is_on_floats = ptx_modifier(opcode, ".f64") && !ptx_opcode_is(opcode, "cvt");
    return mangled(without(all, is_on_floats ? TAINT_INTACT : 0));
}

static void follow(taint_flow *f, const ptx_instruction *in)
{
    if (!in->opcode || !in->operands)
        return;
    if (ptx_opcode_is(in->opcode, "call")) {
        follow_call(f, in->operands);
        return;
    }
    for (const ptx_operand *operand = in->operands; operand; operand = operand->next) {
        if (operand->kind == PTX_ADDRESS) {
            follow_memory(f, in, operand);
            return;
        }
    }
    taint_value value = computed(f, in->opcode, in->operands->next);
    bool is_whole = in->operands->kind == PTX_NAME && is_64_bits_wide(in->opcode);
    /* Shared memory has 32-bit addresses; anything else that narrow is only part of one. */
    assign(f, in->operands, is_whole || value.origins == ORIGIN_SCRATCH ? value : mangled(value));
}

/* ---- Setting up ---- */

static void number_nodes(taint_flow *f, const ptx_symbol *list, size_t *count)
{
    for (; list; list = list->next) {
        if (list->kind == PTX_REG || list->kind == PTX_PARAM) {
            f->symbols[list->id].first_node = *count + 1;
            *count += node_count(list);
        }
    }
}

pk_status taint_open(taint_flow *f, const ptx_module *module)
{
    *f = (taint_flow){.module = module};
    size_t nodes = 0, listed = 1;
    if (!(f->symbols = calloc(module->symbol_count + 1, sizeof *f->symbols)))
        return error_no_memory();
    for (const ptx_symbol *s = module->symbols; s; s = s->next) {
        listed++;
        number_nodes(f, s->params, &nodes);
        number_nodes(f, s->results, &nodes);
        number_nodes(f, s->variables, &nodes);
    }
    f->nodes = calloc(nodes + 1, sizeof *f->nodes);
    f->filled = (taint_value **)calloc(nodes + 1, sizeof(taint_value *));
    f->functions = (const ptx_symbol **)calloc(listed, sizeof(const ptx_symbol *));
    f->variables =
        (const ptx_symbol **)calloc(module->symbol_count + 1, sizeof(const ptx_symbol *));
    return f->nodes && f->filled && f->functions && f->variables ? PK_OK : error_no_memory();
}

static void forget_symbol(taint_flow *f, const ptx_symbol *symbol)
{
    f->symbols[symbol->id].is_reached = false;
    f->symbols[symbol->id].origin = 0;
}

static void forget_last_kernel(taint_flow *f)
{
    for (size_t i = 0; i < f->filled_count; i++)
        *f->filled[i] = (taint_value){0};
    for (size_t i = 0; i < f->function_count; i++)
        forget_symbol(f, f->functions[i]);
    for (size_t i = 0; i < f->variable_count; i++)
        forget_symbol(f, f->variables[i]);
    *f = (taint_flow){f->module, f->symbols, f->nodes, f->filled, f->functions, f->variables};
}

void taint_solve(taint_flow *f, const ptx_symbol *entry, const bool *is_pointer)
{
    forget_last_kernel(f);
    for (const ptx_symbol *p = entry->params; p; p = p->next) {
        origin_set origin = *is_pointer++ ? new_origin(f) : 0;
        taint_value *node = node_of(f, p, 0);
        f->symbols[p->id].origin = origin;
        if (node)
            grow(f, node, origin ? (taint_value){origin, TAINT_INTACT} : foreign);
    }
    reach(f, entry);
    for (int pass = 0; f->changed && pass < MAX_PASSES; pass++) {
        f->changed = false;
        for (size_t i = 0; i < f->function_count; i++) {
            for (const ptx_instruction *in = f->functions[i]->body; in; in = in->next)
                follow(f, in);
        }
    }
    f->gave_up = f->changed;
}

void taint_free(taint_flow *f)
{
    free(f->symbols);
    free(f->nodes);
    free((void *)f->filled);
    free((void *)f->functions);
    free((void *)f->variables);
}
