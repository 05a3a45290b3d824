/* slots.c: gives slots their origins, and finds those that a load may read. */
#include "ptx/slots.h"

enum { WORD = sizeof(uint64_t), MOST_BITS = 52 /* which leaves some for other origins */ };

/* ---- Maps ---- */

static bool holds(const slot_container *c, const ptx_slot *slot)
{
    return slot->parameter == c->parameter && slot->parent == c->pointer;
}

const slot_container *slots_in_parameter(const slot_map *map, const ptx_symbol *parameter)
{
    for (const slot_container *c = map->containers; c < map->containers + map->container_count; c++)
        if (c->symbol == parameter && c->pointer == SLOT_IN_PARAMETER)
            return c;
    return NULL;
}

static origin_set add_container(slot_map *map, slot_container added)
{
    added.origin = ORIGIN_SCRATCH << ++map->bit_count;
    map->containers[map->container_count++] = added;
    map->all_containers |= added.origin;
    return added.origin;
}

void slots_map(slot_map *map, const ptx_symbol *entry, ptx_slot_list list)
{
    map->list = list;
    for (size_t i = 0; i < list.count; i++) {
        ptx_slot slot = list.items[i];
        const ptx_symbol *p = entry->params;
        for (uint32_t skipped = 0; skipped < slot.parameter; skipped++)
            p = p->next;
        if (!slots_in_parameter(map, p))
            add_container(
                map, (slot_container){0, p, slot.parameter, SLOT_IN_PARAMETER, (uint32_t)p->size});
        slot_container table = {0, p, slot.parameter, (int32_t)i, slot.stride};
        map->origins[i] = slot.repeats  ? map->origins[slot.repeats - 1]
                          : slot.stride ? add_container(map, table)
                                        : 0;
    }
    /* If slots are many, most are the elements of an array, which an index mixes anyway. So it is
     * neighbours that share a bit. */
    size_t room = MOST_BITS - map->bit_count, sharers = (list.count + room - 1) / room, count = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (!map->origins[i]) {
            map->bit_count += count++ % sharers == 0;
            map->origins[i] = ORIGIN_SCRATCH << map->bit_count;
            map->shared_bits |= sharers > 1 ? map->origins[i] : 0;
        }
        map->all_slots |= map->origins[i];
    }
}

/* ---- Copies of parameters ---- */

const slot_container *slots_guess_copy(slot_map *map, const ptx_symbol *entry)
{
    for (slot_container *c = map->containers; c < map->containers + map->container_count; c++) {
        for (const ptx_symbol *v = entry->variables; v; v = v->next) {
            if (v->kind == PTX_LOCAL && c->pointer == SLOT_IN_PARAMETER && v->size == c->size) {
                c->copy = v;
                return c;
            }
        }
    }
    return NULL;
}

/* An address as a sum: a variable's or a phi's, an optional index, and a constant. */
typedef struct {
    const ptx_symbol *symbol;
    const ir_value *phi, *index;
    uint64_t constant;
} address_sum;

/* NULL unless the instruction alone decides the value. */
static const ir_instruction *definition_of(const ir_value *value)
{
    const ir_instruction *in = value && !value->previous ? value->definition : NULL;
    return in && in->operands->next && !in->operands->next->negated ? in : NULL;
}

static bool is_move(const ir_instruction *in)
{
    return (in->op->operation == OP_MOV || in->op->operation == OP_CVTA) && !in->operands->items;
}

static address_sum sum_of_value(const ir_value *value, address_sum sum)
{
    for (const ir_instruction *in; (in = definition_of(value));) {
        const ptx_operand *base = in->operands->next, *term = base->next;
        bool adds = in->op->operation == OP_ADD && term && !term->negated;
        if (in->op->types[0].bits != 64 || base->kind != PTX_NAME)
            return sum;
        if (adds && term->kind == PTX_INTEGER)
            sum.constant += term->bits;
        else if (adds && !sum.index && term->value && term->value->kind != IR_VARIABLE)
            sum.index = term->value;
        else if (!is_move(in))
            return sum;
        sum.symbol = base->value ? NULL : base->symbol;
        value = base->value;
    }
    sum.phi = value && value->kind == IR_PHI ? value : NULL;
    return sum;
}

/* [name] or [name+8] */
static address_sum sum_of(const ptx_operand *address)
{
    const ptx_operand *o = address->kind == PTX_ADDRESS ? address->items : NULL;
    address_sum sum = {0};
    if (o && o->kind == PTX_SUM && o->items->next->kind == PTX_INTEGER) {
        sum.constant = o->items->next->bits;
        o = o->items;
    }
    sum.symbol = o && !o->value ? o->symbol : NULL;
    return sum_of_value(o ? o->value : NULL, sum);
}

/* Whether both lie equally far from their starts: the parameter and its copy, or these two phis. */
static bool are_level(const slot_container *c, address_sum from, address_sum to,
                      const ir_value *from_phi, const ir_value *to_phi)
{
    return from.constant == to.constant && from.index == to.index &&
           ((from.symbol == c->symbol && to.symbol == c->copy) ||
            (from_phi && to_phi && from.phi == from_phi && to.phi == to_phi));
}

/* A large parameter is copied by a loop, which steps through both together. */
static bool are_in_step(const slot_container *c, address_sum from, address_sum to)
{
    const ir_value *a = from.phi, *b = to.phi;
    if (!are_level(c, from, to, a, b) || (a && (!b || a->block != b->block)))
        return false;
    for (uint32_t i = 0; a && i < a->block->predecessor_count; i++)
        if (!are_level(c, sum_of_value(a->inputs[i], (address_sum){0}),
                       sum_of_value(b->inputs[i], (address_sum){0}), a, b))
            return false;
    return true;
}

/* Where the register's `bits` were loaded from. */
static address_sum source_of(const ptx_operand *o, uint32_t bits)
{
    const ir_value *value = o->negated ? NULL : o->value;
    const ir_instruction *in;
    while ((in = definition_of(value)) && in->op->types[0].bits == bits && is_move(in))
        value = in->operands->next->value;
    if (!in || in->op->types[0].bits != bits || in->op->operation != OP_LD)
        return (address_sum){0};
    address_sum sum = sum_of(in->operands->next);
    for (const ptx_operand *to = in->operands->items; to && to->value != value; to = to->next)
        sum.constant += bits / 8;
    return sum;
}

bool slots_fill_copy(const slot_container *c, const ir_instruction *in)
{
    const ptx_operand *stored = in->operands->next;
    if (in->op->operation != OP_ST || in->op->space != SPACE_LOCAL || !stored || stored->next)
        return false;
    uint32_t bits = in->op->types[0].bits;
    address_sum to = sum_of(in->operands);
    for (stored = stored->items ? stored->items : stored; stored; stored = stored->next) {
        if (!are_in_step(c, source_of(stored, bits), to))
            return false;
        to.constant += bits / 8;
    }
    return true;
}

/* ---- Loads ---- */

/* A modulus of 0 leaves the number as it is. */
static int64_t modulo(int64_t number, int64_t modulus)
{
    return modulus ? (number % modulus + modulus) % modulus : number;
}

static provenance load_from(const slot_map *map, const slot_container *c, congruence at,
                            uint32_t width, origin_set *pieces)
{
    uint32_t stride = c->pointer == SLOT_IN_PARAMETER ? 0 : c->size;
    int64_t step = congruence_add(at, (congruence){0, stride}).step;
    provenance whole = {0};
    origin_set touched = 0;
    size_t whole_count = 0;
    bool starts_at_slot = false;
    for (size_t i = 0; i < map->list.count; i++) {
        const ptx_slot *slot = &map->list.items[i];
        int64_t ahead = modulo((int64_t)slot->offset - at.constant, step);
        if (!holds(c, slot) || (ahead >= width ? !step || ahead + WORD <= step : ahead <= -WORD))
            continue;
        touched |= map->origins[i];
        if (ahead || width != WORD)
            continue;
        whole_count++;
        starts_at_slot |= slot->offset == modulo(at.constant, stride);
        whole = provenance_join(whole, (provenance){map->origins[i], MAY_POINT_TO_ORIGIN});
        whole = slot->is_foreign ? provenance_join(whole, PROVENANCE_FOREIGN) : whole;
    }
    size_t place_count = step ? (c->size + WORD - 1) / (size_t)(step > WORD ? step : WORD) : 1;
    if (whole_count && whole_count >= place_count)
        return whole;
    /* An index may lead to any field. Either answer below is safe, so the one is given that suits
     * the field at which the index starts. */
    if (starts_at_slot) {
        whole.offset = CONGRUENCE_UNKNOWN;
        return provenance_with(whole, MAY_BE_NUMBER);
    }
    *pieces |= touched;
    return provenance_with(PROVENANCE_FOREIGN, touched ? MAY_BE_PIECE : 0);
}

provenance slots_load(const slot_map *map, provenance address, uint32_t width, origin_set *pieces)
{
    provenance found = {0};
    congruence at = slots_contain(map, address) ? address.offset : CONGRUENCE_UNKNOWN;
    for (const slot_container *c = map->containers; c < map->containers + map->container_count; c++)
        if (address.origins & c->origin)
            found = provenance_join(found, load_from(map, c, at, width, pieces));
    return found;
}

bool slots_contain(const slot_map *map, provenance address)
{
    return provenance_is_known(address) && !(address.origins & ~map->all_containers);
}

origin_set slots_reachable(const slot_map *map, origin_set origins)
{
    for (origin_set seen = 0; origins & map->all_containers & ~seen;) {
        seen = origins;
        for (size_t i = 0; i < map->list.count; i++)
            for (size_t c = 0; c < map->container_count; c++)
                if (origins & map->containers[c].origin &&
                    holds(&map->containers[c], &map->list.items[i]))
                    origins |= map->origins[i];
    }
    return origins;
}
