/* opcode.c: the tables of PTX's operations, types and modifiers. */
#include "ptx/opcode.h"

#include "core/value.h"

#include <string.h>

// clang-format off
static const struct {
    const char *capitals;
    opcode_result result;
} operations[OP_COUNT] = {
#define WRITES(name) [OP_##name] = {#name, RESULT_WRITTEN},
#define UPDATES(name) [OP_##name] = {#name, RESULT_UPDATED},
#define READS(name) [OP_##name] = {#name, RESULT_NONE},
    OPERATIONS_WITH_RESULT(WRITES) OPERATIONS_THAT_UPDATE(UPDATES) OPERATIONS_WITHOUT_RESULT(READS)
};
// clang-format on

typedef struct {
    const char *name;
    scalar_type type;
    state_space space;
    rounding_mode rounding;
    memory_ordering ordering;
    uint32_t vector;
    unsigned bit;
    bool stays_in_form;
} modifier;

/* A row with nothing but a name is a hint, which does not change what an instruction computes. */
static const modifier modifiers[] = {
    {"pred", {CLASS_PREDICATE, 32}},
    {"b8", {CLASS_BITS, 8}},
    {"b16", {CLASS_BITS, 16}},
    {"b32", {CLASS_BITS, 32}},
    {"b64", {CLASS_BITS, 64}},
    {"u8", {CLASS_UNSIGNED, 8}},
    {"u16", {CLASS_UNSIGNED, 16}},
    {"u32", {CLASS_UNSIGNED, 32}},
    {"u64", {CLASS_UNSIGNED, 64}},
    {"s8", {CLASS_SIGNED, 8}},
    {"s16", {CLASS_SIGNED, 16}},
    {"s32", {CLASS_SIGNED, 32}},
    {"s64", {CLASS_SIGNED, 64}},
    {"u16x2", {CLASS_UNSIGNED, 32}, .bit = MOD_PAIRED},
    {"s16x2", {CLASS_SIGNED, 32}, .bit = MOD_PAIRED},
    {"f16", {CLASS_HALF, 16, FLOAT_F16}},
    {"f16x2", {CLASS_HALF, 32, FLOAT_F16}},
    {"bf16", {CLASS_HALF, 16, FLOAT_BF16}},
    {"bf16x2", {CLASS_HALF, 32, FLOAT_BF16}},
    {"f32", {CLASS_F32, 32, FLOAT_F32}},
    {"f64", {CLASS_F64, 64, FLOAT_F64}},
    {"v2", .vector = 2},
    {"v4", .vector = 4},
    {"v8", .vector = 8},

    {"rn", .rounding = ROUNDING_NEAREST},
    {"rz", .rounding = ROUNDING_ZERO},
    {"rm", .rounding = ROUNDING_DOWN},
    {"rp", .rounding = ROUNDING_UP},
    {"rni", .rounding = ROUNDING_NEAREST, .bit = MOD_INTEGRAL},
    {"rzi", .rounding = ROUNDING_ZERO, .bit = MOD_INTEGRAL},
    {"rmi", .rounding = ROUNDING_DOWN, .bit = MOD_INTEGRAL},
    {"rpi", .rounding = ROUNDING_UP, .bit = MOD_INTEGRAL},
    {"ftz", .bit = MOD_FTZ},
    {"sat", .bit = MOD_SAT},
    {"relu", .bit = MOD_RELU},
    {"satfinite", .bit = MOD_SATFINITE},

    {"global", .space = SPACE_GLOBAL},
    {"shared", .space = SPACE_SHARED},
    {"shared::cta", .space = SPACE_SHARED},
    {"shared::cluster", .space = SPACE_SHARED, .bit = MOD_CLUSTER},
    {"local", .space = SPACE_LOCAL},
    {"const", .space = SPACE_CONST},
    {"param", .space = SPACE_PARAM},
    {"param::entry", .space = SPACE_PARAM},
    {"param::func", .space = SPACE_PARAM},

    {"volatile", .ordering = ORDER_RELAXED},
    {"relaxed", .ordering = ORDER_RELAXED},
    {"cv", .ordering = ORDER_RELAXED},
    {"acquire", .ordering = ORDER_FENCED},
    {"release", .ordering = ORDER_FENCED, .bit = MOD_RELEASE},
    {"acq_rel", .ordering = ORDER_FENCED},
    {"sc", .ordering = ORDER_FENCED},
    {"gpu", .bit = MOD_GPU},
    {"cluster", .bit = MOD_CLUSTER},

    {"wide", .bit = MOD_WIDE, .stays_in_form = true},
    {"b128", .bit = MOD_B128, .stays_in_form = true},
    {"to", .bit = MOD_TO, .stays_in_form = true},
    {"cas", .bit = MOD_CAS, .stays_in_form = true},
    {"exch", .bit = MOD_EXCH, .stays_in_form = true},
    {"red", .bit = MOD_RED, .stays_in_form = true},
    {"load", .bit = MOD_LOAD, .stays_in_form = true},
    {"mbarrier", .bit = MOD_MBARRIER, .stays_in_form = true},
    {"cp_fenceproxy", .bit = MOD_CP_FENCEPROXY, .stays_in_form = true},

    {"approx"},
    {"full"},
    {"noftz"},
    {"uni"},
    {"aligned"},
    {"weak"},
    {"mmio"},
    {"cta"},
    {"gl"},
    {"sys"},
    {"ca"},
    {"cg"},
    {"cs"},
    {"lu"},
    {"nc"},
    {"wb"},
    {"wt"},
};

bool opcode_word_is(const char *words, const char *name)
{
    size_t length = strlen(name);
    return strncmp(words, name, length) == 0 && (words[length] == '.' || !words[length]);
}

static bool has_modifiers_of(const char *form, const char *other)
{
    for (; (other = strchr(other, '.')); other++) {
        size_t length = 1 + strcspn(other + 1, ".");
        const char *at = strchr(form, '.');
        while (at && (strncmp(at, other, length) != 0 || (at[length] && at[length] != '.')))
            at = strchr(at + 1, '.');
        if (!at)
            return false;
    }
    return true;
}

bool opcode_same_form(const char *a, const char *b)
{
    return *a == *b && strncmp(a, b, strcspn(a, ".") + 1) == 0 && has_modifiers_of(a, b) &&
           has_modifiers_of(b, a);
}

static opcode_operation find_operation(const char *spelling)
{
    if (opcode_word_is(spelling, ".branchtargets") || opcode_word_is(spelling, ".calltargets") ||
        opcode_word_is(spelling, ".callprototype"))
        return OP_DIRECTIVE;
    for (int i = OP_DIRECTIVE + 1; i < OP_COUNT; i++) {
        const char *name = operations[i].capitals, *p = spelling;
        /* Setting this bit makes a capital small, and leaves a digit as it is. */
        while (*name && *p == (*name | 0x20))
            name++, p++;
        if (!*name && (*p == '.' || !*p))
            return (opcode_operation)i;
    }
    return OP_UNKNOWN;
}

/* Decodes the first of `words` into `op`. Returns whether that word stays in the form. */
static bool add_modifier(opcode *op, const char *words)
{
    const modifier *m = modifiers, *end = modifiers + COUNT_OF(modifiers);
    while (m < end && (*words != *m->name || !opcode_word_is(words, m->name)))
        m++;
    if (m == end) /* Cache hints, such as L2::128B, are too many to list. */
        return strncmp(words, "L1", 2) != 0 && strncmp(words, "L2", 2) != 0;
    if (m->type.class && op->type_count == MAX_TYPES)
        return true;
    if (m->type.class)
        op->types[op->type_count++] = m->type;
    op->first_space = op->first_space ? op->first_space : m->space;
    op->space = m->space ? m->space : op->space;
    op->rounding = m->rounding ? m->rounding : op->rounding;
    op->ordering = m->ordering ? m->ordering : op->ordering;
    op->vector = m->vector ? m->vector : op->vector;
    op->modifiers |= m->bit;
    return m->stays_in_form;
}

opcode opcode_decode(const char *spelling, char *form)
{
    opcode op = {spelling, form, find_operation(spelling), .vector = 1};
    for (const char *p = spelling; *p;) {
        size_t length = 1 + strcspn(p + 1, ".");
        if (p == spelling || add_modifier(&op, p + 1))
            form = mempcpy(form, p, length);
        p += length;
    }
    *form = '\0';
    bool is_barrier = op.operation == OP_BAR || op.operation == OP_BARRIER;
    op.result =
        is_barrier && op.modifiers & MOD_RED ? RESULT_WRITTEN : operations[op.operation].result;
    return op;
}
