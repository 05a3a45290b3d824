/* opcode.c: the types and common modifiers of PTX. */
#include "backend/cpu/codegen/opcode.h"

#include "core/value.h"

#include <string.h>

static const struct {
    const char *name;
    scalar_type type;
} types[] = {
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
    {"f16", {CLASS_HALF, 16, FORMAT_F16}},
    {"f16x2", {CLASS_HALF, 32, FORMAT_F16}},
    {"bf16", {CLASS_HALF, 16, FORMAT_BF16}},
    {"bf16x2", {CLASS_HALF, 32, FORMAT_BF16}},
    {"f32", {CLASS_F32, 32, FORMAT_F32}},
    {"f64", {CLASS_F64, 64, FORMAT_F64}},
};

typedef enum {
    HINT,
    ROUNDING,
    INTEGRAL,
    FLUSH,
    SATURATE,
    RELU,
    FINITE,
    SPACE,
    ORDERING,
    VECTOR
} field;

static const struct {
    const char *name;
    field field;
    u32 value;
} modifiers[] = {
    {"rn", ROUNDING, ROUND_NEAREST},
    {"rz", ROUNDING, ROUND_ZERO},
    {"rm", ROUNDING, ROUND_DOWN},
    {"rp", ROUNDING, ROUND_UP},
    {"rni", INTEGRAL, ROUND_NEAREST},
    {"rzi", INTEGRAL, ROUND_ZERO},
    {"rmi", INTEGRAL, ROUND_DOWN},
    {"rpi", INTEGRAL, ROUND_UP},
    {"ftz", FLUSH},
    {"sat", SATURATE},
    {"relu", RELU},
    {"satfinite", FINITE},
    {"global", SPACE, SPACE_GLOBAL},
    {"shared", SPACE, SPACE_SHARED},
    {"shared::cta", SPACE, SPACE_SHARED},
    {"local", SPACE, SPACE_LOCAL},
    {"const", SPACE, SPACE_CONST},
    {"param", SPACE, SPACE_PARAM},
    {"param::entry", SPACE, SPACE_PARAM},
    {"param::func", SPACE, SPACE_PARAM},
    {"volatile", ORDERING, ORDER_RELAXED},
    {"relaxed", ORDERING, ORDER_RELAXED},
    {"cv", ORDERING, ORDER_RELAXED},
    {"acquire", ORDERING, ORDER_FENCED},
    {"release", ORDERING, ORDER_FENCED},
    {"acq_rel", ORDERING, ORDER_FENCED},
    {"sc", ORDERING, ORDER_FENCED},
    {"v2", VECTOR, 2},
    {"v4", VECTOR, 4},
    {"approx"},
    {"full"},
    {"noftz"},
    {"uni"},
    {"aligned"},
    {"weak"},
    {"mmio"},
    {"cta"},
    {"gl"},
    {"gpu"},
    {"sys"},
    {"ca"},
    {"cg"},
    {"cs"},
    {"lu"},
    {"nc"},
    {"wb"},
    {"wt"},
};

static bool spells(const char *word, size_t length, const char *name)
{
    return strncmp(word, name, length) == 0 && !name[length];
}

static void set_field(opcode *op, field which, u32 value)
{
    op->flush |= which == FLUSH;
    op->saturate |= which == SATURATE;
    op->relu |= which == RELU;
    op->stays_finite |= which == FINITE;
    op->integral |= which == INTEGRAL;
    if (which == ROUNDING || which == INTEGRAL)
        op->rounding = value;
    else if (which == SPACE)
        op->space = value;
    else if (which == ORDERING)
        op->ordering = value;
    else if (which == VECTOR)
        op->vector = value;
}

static bool absorb(opcode *op, const char *word, size_t length, size_t *type_count)
{
    for (size_t i = 0; i < COUNT_OF(types) && *type_count < MAX_TYPES; i++)
        if (spells(word, length, types[i].name)) {
            op->types[(*type_count)++] = types[i].type;
            return true;
        }
    for (size_t i = 0; i < COUNT_OF(modifiers); i++)
        if (spells(word, length, modifiers[i].name)) {
            set_field(op, modifiers[i].field, modifiers[i].value);
            return true;
        }
    bool is_cache_hint = strncmp(word, "L1", 2) == 0 || strncmp(word, "L2", 2) == 0;
    return is_cache_hint;
}

opcode opcode_decode(const char *spelling)
{
    opcode op = {.vector = 1};
    size_t used = 0, type_count = 0;
    for (const char *p = spelling; *p;) {
        size_t length = 1 + strcspn(p + 1, ".");
        if (p == spelling || !absorb(&op, p + 1, length - 1, &type_count)) {
            if (used + length >= MAX_FORM)
                return (opcode){.vector = 1};
            memcpy(op.form + used, p, length);
            used += length;
        }
        p += length;
    }
    return op;
}

bool opcode_is(const char *spelling, const char *name)
{
    return spelling && spells(spelling, strcspn(spelling, "."), name);
}

const char *opcode_c_type(scalar_type type)
{
    bool is_signed = type.class == CLASS_SIGNED;
    if (type.class & (CLASS_F32 | CLASS_F64))
        return type.bits == 32 ? "f32" : "f64";
    switch (type.bits) {
    case 8:
        return is_signed ? "s8" : "u8";
    case 16:
        return is_signed ? "s16" : "u16";
    case 32:
        return is_signed ? "s32" : "u32";
    default:
        return is_signed ? "s64" : "u64";
    }
}
