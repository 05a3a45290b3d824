/* vector.c: emits the common instructions as calls to lane_code.h, which do a whole warp at once.
 *
 * Each emitter returns false for an instruction that is in any way unusual. That instruction is
 * then emitted lane by lane, which gives the same result and also reports any error in it. */
#include "backend/cpu/codegen/emit.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    const char *name, *opcodes;
    u32 count, bits[4]; /* of the operands, the result first */
} operation;

#define BITS(type) (u32)(8 * sizeof(type))
#define OPERANDS_1(D, A, C)                                                                        \
    2,                                                                                             \
    {                                                                                              \
        BITS(D), BITS(A)                                                                           \
    }
#define OPERANDS_2(D, A, C)                                                                        \
    3,                                                                                             \
    {                                                                                              \
        BITS(D), BITS(A), BITS(A)                                                                  \
    }
#define OPERANDS_3(D, A, C)                                                                        \
    4,                                                                                             \
    {                                                                                              \
        BITS(D), BITS(A), BITS(A), BITS(C)                                                         \
    }
#define OPERANDS_SHIFT(D, A, C)                                                                    \
    3,                                                                                             \
    {                                                                                              \
        BITS(D), BITS(A), BITS(C)                                                                  \
    }
#define X(inputs, name, opcodes, D, A, C, ...) {#name, " " opcodes " ", OPERANDS_##inputs(D, A, C)},
static const operation operations[] = {LANE_OPS(X)};
#undef X

/* ---- Operands ---- */

static bool is_predicate(const translator *t, const ptx_operand *o)
{
    return register_of(t, o) && register_is_predicate(o->symbol);
}

/* The width of a register that is no predicate; otherwise 0. */
static u32 bits_of(const translator *t, const ptx_operand *o)
{
    return register_of(t, o) && !is_predicate(t, o) && !o->negated ? register_bits(o->symbol) : 0;
}

static bool is_input(const translator *t, const ptx_operand *o, u32 bits)
{
    return operand_is_number(o) || bits_of(t, o) == bits;
}

static const char *input(translator *t, const ptx_operand *o, u32 bits)
{
    return operand_is_number(o) ? register_constant(t, translate_literal(o, bits), bits)
                                : register_whole(t, o, false);
}

static const char *predicate(translator *t, const ptx_operand *o)
{
    return operand_is_number(o) ? (o->bits ? "~0u" : "0u") : register_whole(t, o, false);
}

static bool has_operands(const translator *t, u32 count)
{
    return operand_at(t, count - 1) && !operand_at(t, count);
}

static bool is_form(const translator *t, const char *form)
{
    return strcmp(t->op.form, form) == 0;
}

static void emit_lane_call(translator *t, const char *name, const ptx_operand *to,
                           const char *inputs)
{
    emit(t, "lane_%s(%s, %s, %s);\n", name, register_whole(t, to, true), inputs,
         register_write_mask(t, to));
}

/* ---- Arithmetic ---- */

static bool listed_operation(translator *t)
{
    const char *word = phrase(t, " %s ", t->op.spelling);
    const operation *op = operations;
    while (op < operations + COUNT_OF(operations) && !strstr(op->opcodes, word))
        op++;
    if (op == operations + COUNT_OF(operations) || !has_operands(t, op->count) ||
        bits_of(t, operand_at(t, 0)) != op->bits[0])
        return false;
    for (u32 i = 1; i < op->count; i++)
        if (!is_input(t, operand_at(t, i), op->bits[i]))
            return false;
    emit_for_warp(t);
    const char *inputs = input(t, operand_at(t, 1), op->bits[1]);
    for (u32 i = 2; i < op->count; i++)
        inputs = phrase(t, "%s, %s", inputs, input(t, operand_at(t, i), op->bits[i]));
    emit_lane_call(t, op->name, operand_at(t, 0), inputs);
    return true;
}

/* The next instruction, if it is an addition, and the only use of this one's result. */
static const ir_instruction *sum_of_result(const translator *t, const ptx_operand **other)
{
    const register_info *result = register_of(t, operand_at(t, 0));
    const ir_instruction *in = t->instruction->next;
    if (!in || strcmp(in->op->spelling, "add.s64") != 0 || in->guard || t->instruction->guard ||
        result->occurrences != 2 || !in->operands || bits_of(t, in->operands) != 64)
        return NULL;
    const ptx_operand *a = in->operands->next, *b = a ? a->next : NULL;
    if (!b || !is_input(t, a, 64) || !is_input(t, b, 64) || b->next)
        return NULL;
    *other = register_of(t, a) == result ? b : register_of(t, b) == result ? a : NULL;
    return *other ? in : NULL;
}

/* Fuses the scaling and the addition that make an element's address into one pass over the
 * lanes. */
static bool element_address(translator *t)
{
    const char *word = t->op.spelling;
    const char *name = strcmp(word, "shl.b64") == 0        ? "shl_add64"
                       : strcmp(word, "mul.wide.s32") == 0 ? "mad_wide_s"
                       : strcmp(word, "mul.wide.u32") == 0 ? "mad_wide_u"
                                                           : NULL;
    u32 bits = t->op.operation == OP_SHL ? 64 : 32;
    const ptx_operand *index = operand_at(t, 1), *scale = operand_at(t, 2), *base = NULL;
    if (!name || !has_operands(t, 3) || bits_of(t, operand_at(t, 0)) != 64 ||
        !is_input(t, index, bits) || scale->kind != PTX_INTEGER ||
        (bits == 64 && scale->bits >= 64))
        return false;
    const ir_instruction *sum = sum_of_result(t, &base);
    if (!sum)
        return false;
    emit_for_warp(t);
    emit_lane_call(
        t, name, sum->operands,
        phrase(t, "%s, %s, %s", input(t, index, bits), input(t, scale, bits), input(t, base, 64)));
    t->absorbed = sum;
    return true;
}

static bool is_two_halves(const translator *t, const ptx_operand *o, bool may_be_numbers)
{
    u32 count = 0;
    for (const ptx_operand *half = o->kind == PTX_VECTOR ? o->items : NULL; half;
         half = half->next, count++)
        if (bits_of(t, half) ? half->symbol->size != 4
                             : !may_be_numbers || !operand_is_number(half))
            return false;
    return count == 2;
}

static bool move_halves(translator *t, const ptx_operand *to, const ptx_operand *from)
{
    if (is_two_halves(t, to, false) && bits_of(t, from) == 64) {
        emit_for_warp(t);
        emit_lane_call(t, "low_half", to->items, input(t, from, 64));
        emit_lane_call(t, "high_half", to->items->next, input(t, from, 64));
        return true;
    }
    if (!is_two_halves(t, from, true) || bits_of(t, to) != 64)
        return false;
    emit_for_warp(t);
    emit_lane_call(t, "join_halves", to,
                   phrase(t, "%s, %s", input(t, from->items, 32), input(t, from->items->next, 32)));
    return true;
}

static bool starts_with(const char *name, const char *start)
{
    return strncmp(name, start, strlen(start)) == 0;
}

static bool is_shared_by_lanes(const ptx_symbol *symbol)
{
    return symbol->kind == PTX_SHARED || symbol->kind == PTX_GLOBAL || symbol->kind == PTX_CONST;
}

/* Moves a special register, or a variable's address. */
static bool move_name(translator *t, const ptx_operand *to, const ptx_operand *from, u32 bits)
{
    const char *name = from->name;
    if (from->kind != PTX_NAME || from->negated || !bits || bits_of(t, to) != bits)
        return false;
    bool is_tid = !from->symbol && bits == 32 && starts_with(name, "%tid.") && name[5] &&
                  strchr("xyz", name[5]) && !name[6];
    bool is_lane = !from->symbol && strcmp(name, "%laneid") == 0;
    bool is_uniform = from->symbol ? is_shared_by_lanes(from->symbol)
                                   : starts_with(name, "%ntid.") || starts_with(name, "%ctaid.") ||
                                         starts_with(name, "%nctaid.") || !strcmp(name, "WARP_SZ");
    if (!is_tid && !is_lane && !is_uniform)
        return false;
    emit_for_warp(t);
    if (is_tid)
        emit_lane_call(t, "mov32", to,
                       phrase(t, "R(%d)", REGISTER_TID + (name[5] - 'x') * TID_SIZE));
    else
        emit_lane_call(t, phrase(t, "line%u", bits), to,
                       is_lane ? "0, 1"
                               : phrase(t, "%s, 0", operand_read(t, from, TYPE_UNSIGNED(bits))));
    return true;
}

static bool move(translator *t)
{
    const ptx_operand *to = operand_at(t, 0), *from = operand_at(t, 1);
    u32 bits = t->op.types[0].bits;
    return has_operands(t, 2) && t->op.vector == 1 &&
           ((bits == 64 && move_halves(t, to, from)) || move_name(t, to, from, bits));
}

static bool selection(translator *t)
{
    u32 bits = t->op.types[0].bits == 16 ? 32 : t->op.types[0].bits;
    const ptx_operand *a = operand_at(t, 1), *b = operand_at(t, 2);
    if (!has_operands(t, 4) || bits < 32 || bits_of(t, operand_at(t, 0)) != bits ||
        !is_input(t, a, bits) || !is_input(t, b, bits) || !is_predicate(t, operand_at(t, 3)))
        return false;
    emit_for_warp(t);
    emit_lane_call(t, phrase(t, "select%u", bits), operand_at(t, 0),
                   phrase(t, "%s, %s, %s, lanes", input(t, a, bits), input(t, b, bits),
                          predicate(t, operand_at(t, 3))));
    return true;
}

/* ---- Predicates ---- */

static bool logic(translator *t)
{
    static const struct {
        const char *form, *sign;
        u32 count;
    } rules[] = {{"and", "&", 3}, {"or", "|", 3}, {"xor", "^", 3}, {"not", "~", 2}, {"mov", "", 2}};
    size_t i = 0;
    while (i < COUNT_OF(rules) && !is_form(t, rules[i].form))
        i++;
    if (i == COUNT_OF(rules) || !has_operands(t, rules[i].count) ||
        operand_is_number(operand_at(t, 0)))
        return false;
    for (const ptx_operand *o = operand_at(t, 0); o; o = o->next)
        if (!is_predicate(t, o) && !operand_is_number(o))
            return false;
    emit_for_warp(t);
    const char *left = rules[i].count == 3 ? predicate(t, operand_at(t, 1)) : "";
    const char *right = predicate(t, operand_at(t, rules[i].count - 1));
    register_set_mask(t, operand_at(t, 0), phrase(t, "%s %s %s", left, rules[i].sign, right));
    return true;
}

static bool comparison(translator *t)
{
    static const struct {
        const char *form, *test;
        bool swapped, inverted;
    } rules[] = {
        {"setp.eq", "equal"},
        {"setp.lt", "less"},
        {"setp.le", "at_most"},
        {"setp.gt", "less", true},
        {"setp.ge", "at_most", true},
        {"setp.neu", "equal", false, true},
        {"setp.geu", "less", false, true},
        {"setp.gtu", "at_most", false, true},
        {"setp.leu", "less", true, true},
        {"setp.ltu", "at_most", true, true},
    };
    scalar_type type = t->op.types[0];
    const char *form =
        type.class & CLASS_INTEGER && is_form(t, "setp.ne") ? "setp.neu" : t->op.form;
    size_t i = 0;
    while (i < COUNT_OF(rules) && strcmp(form, rules[i].form) != 0)
        i++;
    if (i == COUNT_OF(rules) || !has_operands(t, 3) || has_modifier(t, MOD_FTZ) || type.bits < 32 ||
        !(type.class & (CLASS_INTEGER | CLASS_F32 | CLASS_F64)) ||
        !is_predicate(t, operand_at(t, 0)) || !is_input(t, operand_at(t, 1), type.bits) ||
        !is_input(t, operand_at(t, 2), type.bits))
        return false;
    emit_for_warp(t);
    const char *a = input(t, operand_at(t, 1 + rules[i].swapped), type.bits);
    const char *b = input(t, operand_at(t, 2 - rules[i].swapped), type.bits);
    register_set_mask(t, operand_at(t, 0),
                      phrase(t, "%slane_%s_%s(%s, %s)", rules[i].inverted ? "~" : "", rules[i].test,
                             emit_c_type(type), a, b));
    return true;
}

void vector_take_if(translator *t, const ptx_operand *condition, bool inverted)
{
    if (t->recursive || !is_predicate(t, condition)) {
        emit_for_lanes(t, ACCESS_NONE);
        emit(t, "TAKE_IF((%s ^ %d));\n", operand_read(t, condition, TYPE_PREDICATE), inverted);
        emit_for_warp(t);
    } else {
        emit_for_warp(t);
        emit(t, "taken = lanes & %s%s;\n", inverted ? "~" : "", predicate(t, condition));
    }
}

/* ---- Memory ---- */

typedef struct {
    const ptx_operand *address, *base, *data;
    u64 offset;
    u32 size; /* of one element */
    bool is_shared, is_parameter;
} transfer;

static bool read_address(const translator *t, transfer *m)
{
    if (m->address->kind != PTX_ADDRESS || !m->address->items || m->address->items->next)
        return false;
    m->base = m->address->items;
    if (m->base->kind == PTX_SUM) {
        if (m->base->items->next->kind != PTX_INTEGER)
            return false;
        m->offset = m->base->items->next->bits;
        m->base = m->base->items;
    }
    const ptx_symbol *symbol = m->base->symbol;
    if (!symbol || t->op.space == SPACE_LOCAL)
        return false;
    m->is_shared = t->op.space == SPACE_SHARED || symbol->kind == PTX_SHARED;
    m->is_parameter = t->symbols[symbol->id].home == HOME_ARGS;
    if (m->is_parameter)
        return m->offset < symbol->size && m->offset + m->size * t->op.vector <= symbol->size;
    return t->op.space != SPACE_PARAM &&
           (is_shared_by_lanes(symbol) || bits_of(t, m->base) >= (m->is_shared ? 32 : 64));
}

static bool read_data(const translator *t, transfer *m, bool stores)
{
    if (m->data->kind != PTX_VECTOR)
        return t->op.vector == 1 &&
               (bits_of(t, m->data) >= 8 * m->size || (stores && operand_is_number(m->data)));
    u32 count = 0;
    m->data = m->data->items;
    for (const ptx_operand *o = m->data; o; o = o->next, count++)
        if ((bits_of(t, o) < 8 * m->size && !(stores && operand_is_number(o))) ||
            (register_of(t, o) && register_of(t, o) == register_of(t, m->base)))
            return false;
    return count == t->op.vector;
}

/* The check of the first element covers the whole vector. */
static void transfer_element(translator *t, const transfer *m, const ptx_operand *data, u32 index,
                             bool stores)
{
    bool is_signed = !stores && t->op.types[0].class == CLASS_SIGNED;
    const char *type = phrase(t, "%c%u", is_signed ? 's' : 'u', 8 * m->size);
    u32 bits = operand_is_number(data) ? (m->size == 8 ? 64 : 32) : bits_of(t, data);
    u32 address_bits = m->is_shared && bits_of(t, m->base) != 64 ? 32 : 64,
        size = index ? m->size : m->size * t->op.vector;
    bool is_named = !register_of(t, m->base);
    const char *offset = phrase(t, "%s + 0x%" PRIx64 "u",
                                is_named ? operand_symbol_address(t, m->base->symbol) : "(u64)0",
                                m->offset + (u64)index * m->size);
    if (m->is_shared && address_bits == 64)
        offset = phrase(t, "shared + %s", offset);
    if (m->is_parameter) {
        emit_lane_call(t, phrase(t, "line%u", bits), data,
                       phrase(t, "*(%s *)(%s), 0", type, offset));
        return;
    }
    u32 site = memory_site(t, m->address, m->is_shared ? SPACE_SHARED : t->op.space, size, stores);
    const char *base =
        is_named ? register_constant(t, 0, address_bits) : register_whole(t, m->base, false);
    const char *rest =
        stores ? input(t, data, bits)
               : phrase(t, "%s, %s", register_whole(t, data, true), register_write_mask(t, data));
    emit(t, "if (!lane_%s_%s_%u_%u(w, %u, %u, %s, %s, %s, %s)) return;\n",
         stores ? "store" : "load", type, bits, address_bits, site, size, base, offset,
         register_running(t), rest);
}

static bool load_or_store(translator *t, bool stores)
{
    scalar_type type = t->op.types[0];
    transfer m = {operand_at(t, !stores), .data = operand_at(t, stores), .size = type.bits / 8};
    if (!has_operands(t, 2) || t->op.ordering || has_modifier(t, MOD_CLUSTER) ||
        !(type.class & (CLASS_INTEGER | CLASS_FLOAT)) || !read_address(t, &m) ||
        !read_data(t, &m, stores) || (stores && m.is_parameter))
        return false;
    const ptx_operand *data = m.data;
    for (u32 i = 0; i < t->op.vector; i++, data = data->next)
        if (m.size < 4 && bits_of(t, data) == 64)
            return false;
    emit_for_warp(t);
    data = m.data;
    for (u32 i = 0; i < t->op.vector; i++, data = data->next)
        transfer_element(t, &m, data, i, stores);
    return true;
}

bool vector_emit(translator *t)
{
    const ptx_operand *guard = t->instruction->guard;
    if (t->recursive || (guard && !is_predicate(t, guard)))
        return false;
    if (is_form(t, "ld") || is_form(t, "ldu") || is_form(t, "st"))
        return (!t->layout->watches_races || t->op.space == SPACE_GLOBAL ||
                t->op.space == SPACE_PARAM) &&
               load_or_store(t, is_form(t, "st"));
    if (t->op.types[0].class == CLASS_PREDICATE)
        return logic(t);
    if (t->op.operation == OP_SETP)
        return comparison(t);
    if (is_form(t, "selp"))
        return selection(t);
    return element_address(t) || listed_operation(t) || (is_form(t, "mov") && move(t));
}

/* ---- Meetings ---- */

static bool is_shuffle(const translator *t)
{
    const ptx_operand *to = operand_at(t, 0);
    if (!has_operands(t, 5) || t->op.types[0].bits != 32)
        return false;
    for (const ptx_operand *o = to->next; o; o = o->next)
        if (!is_input(t, o, 32))
            return false;
    return to->kind == PTX_PAIR ? bits_of(t, to->items) == 32 && is_predicate(t, to->items->next)
                                : bits_of(t, to) == 32;
}

bool vector_meet_at_once(translator *t, int meeting)
{
    bool shuffles = meeting >= MEET_UP && meeting <= MEET_INDEX;
    const ptx_operand *to = operand_at(t, 0), *members = operand_at(t, shuffles ? 4 : 0);
    if (t->recursive || t->layout->watches_races || t->instruction->guard ||
        !(shuffles ? is_shuffle(t) : meeting == MEET_SYNC && is_input(t, members, 32)))
        return false;
    emit_for_warp(t);
    emit(t, "if (ALL_MET((%s))) {\n", input(t, members, 32));
    if (shuffles) {
        bool is_pair = to->kind == PTX_PAIR;
        emit(t, "taken = lane_shuffle(%s, %s, %s, %s, %d, lanes);\n",
             register_whole(t, is_pair ? to->items : to, true), input(t, operand_at(t, 1), 32),
             input(t, operand_at(t, 2), 32), input(t, operand_at(t, 3), 32), meeting);
        if (is_pair)
            register_set_mask(t, to->items->next, "taken");
    }
    emit(t, "} else {\n");
    return true;
}
