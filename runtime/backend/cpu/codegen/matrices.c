/* matrices.c: the instructions of the tensor cores: wmma and mma, and those that move matrices.
 *
 * Each lane stores its registers in the warp's `fragments`, and then reads its result there. */
#include "backend/cpu/codegen/emit.h"

#include "backend/cpu/device/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { ROW_BYTES = 16, RESULT_WORD = ROLE_D * FRAGMENT_WORDS };

typedef struct {
    tensor_plan plan;
    tensor_element types[ROLE_COUNT]; /* in the order of the opcode */
    u32 type_count, layout_count;
} modifiers;

static bool read_type(modifiers *m, const char *word)
{
    static const char *const names[] = {"f16", "bf16", "tf32", "f32", "f64",  "s32", "s8",
                                        "u8",  "s4",   "u4",   "b1",  "e4m3", "e5m2"};
    for (u32 i = 0; i < COUNT_OF(names) && m->type_count < ROLE_COUNT; i++)
        if (opcode_word_is(word, names[i])) {
            m->types[m->type_count++] = i;
            return true;
        }
    return false;
}

static bool read_shape(tensor_plan *plan, const char *word)
{
    static const u32 depths[] = {4, 8, 16, 32, 64, 128, 256};
    static const u32 faces[][2] = {{8, 8}, {16, 8}, {16, 16}, {32, 8}, {8, 32}};
    for (size_t i = 0; word[0] == 'm' && i < COUNT_OF(depths) * COUNT_OF(faces); i++) {
        const u32 *face = faces[i % COUNT_OF(faces)], depth = depths[i / COUNT_OF(faces)];
        char name[32];
        snprintf(name, sizeof name, "m%un%uk%u", face[0], face[1], depth);
        if (opcode_word_is(word, name)) {
            plan->m = face[0];
            plan->n = face[1];
            plan->k = depth;
            return true;
        }
    }
    return false;
}

static bool read_word(modifiers *m, const char *word)
{
    static const char *const said_elsewhere[] = {
        "mma", "load", "store", "a",  "b",  "c",         "d",      "sync",   "aligned",    "popc",
        "and", "rn",   "rz",    "rm", "rp", "satfinite", "global", "shared", "shared::cta"};
    for (size_t i = 0; i < COUNT_OF(said_elsewhere); i++)
        if (opcode_word_is(word, said_elsewhere[i]))
            return true;
    if (opcode_word_is(word, "row") || opcode_word_is(word, "col"))
        m->plan.column_major |= (u32)(word[0] == 'c') << (m->layout_count++ & 1);
    else if (opcode_word_is(word, "sp") || opcode_word_is(word, "sp::ordered_metadata"))
        m->plan.is_sparse = true;
    else if (opcode_word_is(word, "xor"))
        m->plan.is_xor = true;
    else
        return read_type(m, word) || read_shape(&m->plan, word);
    return true;
}

static bool read_modifiers(const translator *t, modifiers *m)
{
    *m = (modifiers){0};
    m->plan.is_wmma = t->op.operation == OP_WMMA;
    m->plan.rounding = (cpu_rounding)t->op.rounding;
    m->plan.saturates = has_modifier(t, MOD_SATFINITE);
    for (const char *dot = t->op.spelling; (dot = strchr(dot + 1, '.'));)
        if (!read_word(m, dot + 1))
            return false;
    return m->plan.m && m->type_count;
}

/* Whether the role's fragment is whole words, and fits. Single bits are handled as words. */
static bool set_element(tensor_plan *plan, tensor_role role, tensor_element element)
{
    plan->elements |= (u32)element << 4 * role;
    u32 bits = tensor_fragment_length(*plan, role) * tensor_element_bits(*plan, role);
    return tensor_has_layout(*plan, role) && bits && bits % 32 == 0 &&
           bits <= 32 * FRAGMENT_WORDS &&
           (role < ROLE_C || tensor_element_bits(*plan, role) >= 16) &&
           tensor_fragment_length(*plan, role) <= WARP_SIZE;
}

static u32 word_count(tensor_plan plan, tensor_role role)
{
    return tensor_fragment_length(plan, role) * tensor_element_bits(plan, role) / 32;
}

static const char *word_at(translator *t, u32 word)
{
    return phrase(t, "w->fragments[%u][lane]", word);
}

static const ptx_operand *first_register(const ptx_operand *o)
{
    return o && o->kind == PTX_VECTOR ? o->items : o;
}

/* A wmma fragment of halves has more registers than it needs. Only the first `count` are read. */
static void store_words(translator *t, const ptx_operand *from, u32 first, u32 count, bool wide)
{
    const ptx_operand *o = first_register(from);
    for (u32 i = 0; i < count; i += 1 + wide, o = o ? o->next : NULL) {
        const char *value = operand_read(t, o, TYPE_UNSIGNED(32U << wide));
        emit(t, "%s = %s;\n", word_at(t, first + i), value);
        if (wide)
            emit(t, "%s = %s >> 32;\n", word_at(t, first + i + 1), value);
    }
}

/* If the result has more registers than `count`, the words repeat. */
static void load_words(translator *t, u32 count, bool wide)
{
    const ptx_operand *to = operand_at(t, 0), *o = first_register(to);
    u32 i = 0;
    do {
        const char *value = word_at(t, RESULT_WORD + i % count);
        if (wide)
            value = phrase(t, "%s | (u64)%s << 32", value, word_at(t, RESULT_WORD + i % count + 1));
        operand_write(t, o, TYPE_UNSIGNED(32U << wide), value);
        i += 1 + wide;
    } while (o && o != to && (o = o->next));
    if (i < count)
        emit_malformed(t);
}

/* Waits for the whole warp. The last lanes to arrive make the call, and all take its result. */
static void with_whole_warp(translator *t, const char *call, u32 count, bool wide)
{
    emit_for_warp(t);
    emit(t, "if (cpu_gather(w, lanes)) %s;\nif (~lanes) ", call);
    emit_wait(t);
    emit_for_lanes(t, ACCESS_NONE);
    if (count)
        load_words(t, count, wide);
}

static bool plan_product(translator *t, tensor_plan *plan)
{
    modifiers m;
    if (!read_modifiers(t, &m) || m.type_count != (m.plan.is_wmma && m.type_count == 2 ? 2 : 4))
        return false;
    bool halves = m.type_count == 2;
    *plan = m.plan;
    if (m.types[1] == ELEMENT_B1)
        plan->k /= 32;
    if (plan->is_sparse)
        plan->selector = operand_at(t, 5) ? operand_at(t, 5)->bits & 3 : 0;
    return set_element(plan, ROLE_A, halves ? ELEMENT_F16 : m.types[1]) &&
           set_element(plan, ROLE_B, halves ? ELEMENT_F16 : m.types[2]) &&
           set_element(plan, ROLE_C, m.types[m.type_count - 1]) &&
           set_element(plan, ROLE_D, m.types[0]);
}

static void multiply(translator *t)
{
    tensor_plan plan;
    if (!plan_product(t, &plan)) {
        emit_unsupported(t);
        return;
    }
    bool wide = tensor_element_bits(plan, ROLE_D) == 64;
    emit_for_lanes(t, ACCESS_NONE);
    for (tensor_role role = ROLE_A; role <= ROLE_C; role++)
        store_words(t, operand_at(t, 1 + role), role * FRAGMENT_WORDS, word_count(plan, role),
                    wide);
    if (plan.is_sparse)
        store_words(t, operand_at(t, 4), METADATA_WORD, 1, false);
    with_whole_warp(t, phrase(t, "cpu_multiply_matrices(w, 0x%" PRIx64 "u)", plan.bits),
                    word_count(plan, ROLE_D), wide);
}

/* A tile in memory: its lines are rows or columns, `stride` elements apart. */
typedef struct {
    tensor_plan plan;
    tensor_role role;
    bool by_columns;
    const char *stride;
} tile;

/* Where an element lies in memory: `row` is its line, and `column` its index in that line. */
static tensor_place in_memory(const tile *x, u32 lane, u32 index)
{
    tensor_place place = tensor_place_of(x->plan, x->role, lane, index);
    return x->by_columns ? (tensor_place){place.column, place.row} : place;
}

/* The bytes from the tile's start to one of the lane's elements. */
static const char *offset_of(translator *t, const tile *x, u32 index)
{
    tensor_place own = in_memory(x, 0, index), near = in_memory(x, 1, 0), far = in_memory(x, 4, 0);
    return phrase(t,
                  "((%u + lane %% 4 * %u + lane / 4 * %u) * (u64)%s + "
                  "(%u + lane %% 4 * %u + lane / 4 * %u)) * %u / 8",
                  own.row, near.row, far.row, x->stride, own.column, near.column, far.column,
                  tensor_element_bits(x->plan, x->role));
}

/* Elements that are neighbours both in a register and in memory move as one word. */
static void move_tile(translator *t, const tile *x, const ptx_operand *address, bool stores)
{
    u32 bits = tensor_element_bits(x->plan, x->role);
    u32 step = bits < 32 && in_memory(x, 0, 1).row == 0 ? 32 / bits : 1, moved = step * bits;
    for (u32 i = 0; i < tensor_fragment_length(x->plan, x->role); i += step) {
        memory_locate(t, address, t->op.space, offset_of(t, x, i), moved / 8, stores);
        u32 shift = i * bits % 32;
        for (u32 part = 0; part < (moved + 31) / 32; part++) {
            const char *word = word_at(t, RESULT_WORD + i * bits / 32 + part);
            const char *cell = phrase(t, "((u%u *)at)[%u]", moved < 32 ? moved : 32, part);
            if (stores)
                emit(t, "%s = %s >> %u;\n", cell, word, shift);
            else
                emit(t, "%s %s= (u32)%s << %u;\n", word, shift ? "|" : "", cell, shift);
        }
    }
}

static bool plan_tile(translator *t, tile *x)
{
    modifiers m;
    const char *role = strchr(strchr(t->op.form, '.') + 1, '.');
    if (!role || role[1] < 'a' || role[1] > 'd' || !read_modifiers(t, &m))
        return false;
    *x = (tile){m.plan, (tensor_role)(role[1] - 'a'), m.plan.column_major};
    bool is_bits = m.types[0] == ELEMENT_B1;
    x->plan.k /= is_bits ? 32 : 1;
    tensor_place size = tensor_size(x->plan, x->role);
    x->stride = operand_at(t, 2)
                    ? phrase(t, "(%s / %u)", operand_read(t, operand_at(t, 2), TYPE_UNSIGNED(32)),
                             is_bits ? 32 : 1)
                    : phrase(t, "%u", x->by_columns ? size.row : size.column);
    return set_element(&x->plan, x->role, m.types[0]);
}

static void transfer_tile(translator *t, bool stores)
{
    tile x;
    emit_for_lanes(t, stores ? ACCESS_WRITE : ACCESS_READ);
    if (!plan_tile(t, &x)) {
        emit_unsupported(t);
        return;
    }
    bool wide = tensor_element_bits(x.plan, x.role) == 64;
    if (stores)
        store_words(t, operand_at(t, 1), RESULT_WORD, word_count(x.plan, x.role), wide);
    move_tile(t, &x, operand_at(t, !stores), stores);
    if (!stores)
        load_words(t, word_count(x.plan, x.role), wide);
}

/* mma and wmma. */
void emit_matrix(translator *t)
{
    bool stores = strncmp(t->op.form, "wmma.store", strlen("wmma.store")) == 0;
    if (stores || strncmp(t->op.form, "wmma.load", strlen("wmma.load")) == 0)
        transfer_tile(t, stores);
    else
        multiply(t);
}

/* How many matrices ldmatrix or stmatrix moves. If that is 0, the translation has failed. */
static u32 matrix_count(translator *t)
{
    const char *number = strstr(t->op.form, ".x");
    u32 count = number ? (u32)(number[2] - '0') : 0;
    if (count && count <= 4 && strstr(t->op.form, ".m8n8") && t->op.types[0].bits == 16)
        return count;
    emit_unsupported(t);
    return 0;
}

/* Each of the first lanes gives the address of one row. */
void emit_matrix_load(translator *t)
{
    u32 count = matrix_count(t);
    if (!count)
        return;
    emit_for_lanes(t, ACCESS_READ);
    emit(t, "if (lane < %u) {\n", 8 * count);
    memory_locate(t, operand_at(t, 1), t->op.space, NULL, ROW_BYTES, false);
    for (u32 i = 0; i < ROW_BYTES / 4; i++)
        emit(t, "%s = ((u32 *)at)[%u];\n", word_at(t, i), i);
    emit(t, "}\n");
    bool transposes = strstr(t->op.form, ".trans") != NULL;
    with_whole_warp(t, phrase(t, "cpu_spread_rows(w, %u, %d)", count, transposes), count, false);
}

void emit_matrix_store(translator *t)
{
    u32 count = matrix_count(t);
    emit_for_lanes(t, ACCESS_NONE);
    store_words(t, operand_at(t, 1), 0, count, false);
    bool transposes = strstr(t->op.form, ".trans") != NULL;
    with_whole_warp(t, phrase(t, "cpu_gather_rows(w, %u, %d)", count, transposes), 0, false);
    emit_for_lanes(t, ACCESS_WRITE);
    emit(t, "if (lane < %u) {\n", 8 * count);
    memory_locate(t, operand_at(t, 0), t->op.space, NULL, ROW_BYTES, true);
    for (u32 i = 0; i < ROW_BYTES / 4; i++)
        emit(t, "((u32 *)at)[%u] = %s;\n", i, word_at(t, RESULT_WORD + i));
    emit(t, "}\n");
}

void emit_matrix_move(translator *t)
{
    emit_for_lanes(t, ACCESS_NONE);
    store_words(t, operand_at(t, 1), 0, 1, false);
    with_whole_warp(t, "cpu_transpose_matrix(w)", 1, false);
}
