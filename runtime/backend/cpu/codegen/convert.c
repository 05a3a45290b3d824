/* convert.c: moves, conversions and comparisons. */
#include "backend/cpu/codegen/emit.h"

#include <stdlib.h>
#include <string.h>

static bool is_pair(scalar_type type)
{
    return type.class == CLASS_HALF && type.bits == 32;
}

/* In a conversion, .ftz applies only to the f32 side. A conversion to halves ignores it. */
static const char *flushed(translator *t, const char *value, scalar_type type)
{
    bool is_exempt = type.class != CLASS_F32 || t->op.types[0].class == CLASS_HALF;
    if (!has_modifier(t, MOD_FTZ) || (is_exempt && t->op.operation == OP_CVT))
        return value;
    return phrase(t, "((%s)cpu_flush(%s, %u))", type.class == CLASS_F32 ? "f32" : "f64", value,
                  type.format);
}

const char *float_input(translator *t, const ptx_operand *o, scalar_type type, u32 element)
{
    const char *value = operand_read(t, o, type);
    if (type.class == CLASS_HALF)
        value = phrase(t, "cpu_widen(%s >> %u, %u)", value, 16 * element, type.format);
    return flushed(t, value, type);
}

const char *float_output(translator *t, const char *value, const char *twice, scalar_type type)
{
    if (twice && has_modifier(t, MOD_FTZ) && type.class == CLASS_F32)
        value = phrase(t, "cpu_flush_result(%s, %s)", value, twice);
    else
        value = flushed(t, value, type);
    if (has_modifier(t, MOD_SAT))
        value = phrase(t, "cpu_saturate(%s)", value);
    if (has_modifier(t, MOD_RELU))
        value = phrase(t, "cpu_relu(%s)", value);
    if (has_modifier(t, MOD_SATFINITE))
        value = phrase(t, "cpu_finite(%s, %u)", value, type.format);
    if (type.class == CLASS_HALF)
        value = phrase(t, "cpu_narrow(%s, %u, %u)", value, type.format, t->op.rounding);
    return value;
}

static const char *integer_to_float(translator *t, scalar_type to, scalar_type from)
{
    const char *value = operand_read(t, operand_at(t, 1), from);
    bool is_signed = from.class == CLASS_SIGNED;
    if (to.class != CLASS_HALF && t->op.rounding == ROUNDING_NEAREST &&
        (is_signed || from.bits < 64))
        return float_output(t, phrase(t, "(%s)(s64)%s", emit_c_type(to), value), NULL, to);
    return float_output(
        t,
        phrase(t, "cpu_from_integer(%s, %d, %u, %u)", value, is_signed, to.format, t->op.rounding),
        NULL, to);
}

static const char *float_to_integer(translator *t, scalar_type to, scalar_type from)
{
    /* NaN gives the top bit if either side has 64 bits, and otherwise 0. */
    return phrase(t, "cpu_to_integer(%s, %d, %u, %u, (u64)%d << %u)",
                  float_input(t, operand_at(t, 1), from, 0), to.class == CLASS_SIGNED, to.bits,
                  t->op.rounding, to.bits == 64 || from.bits == 64, to.bits - 1);
}

static const char *to_single(translator *t, const char *value)
{
    if (t->op.rounding == ROUNDING_NEAREST)
        return phrase(t, "(f32)%s", value);
    return phrase(t, "cpu_round_f32(%s, %u)", value, t->op.rounding);
}

static const char *float_to_float(translator *t, scalar_type to, scalar_type from, u32 operand)
{
    const char *value = float_input(t, operand_at(t, operand), from, 0);
    if (has_modifier(t, MOD_INTEGRAL))
        return float_output(t, phrase(t, "cpu_integral(%s, %u)", value, t->op.rounding), NULL, to);
    if (to.class != CLASS_F32 || from.class != CLASS_F64)
        return float_output(t, value, NULL, to);
    return float_output(t, to_single(t, value), to_single(t, phrase(t, "(%s * 2)", value)), to);
}

static const char *integer_to_integer(translator *t, scalar_type to, scalar_type from)
{
    const char *value = operand_read(t, operand_at(t, 1), from);
    if (!has_modifier(t, MOD_SAT))
        return value;
    return phrase(t, "cpu_clamp(%s, %d, %d, %u)", value, from.class == CLASS_SIGNED,
                  to.class == CLASS_SIGNED, to.bits);
}

/* cvt.pack: two saturated integers in the low bits, and above them what fits of the third input. */
static const char *packed(translator *t)
{
    const char *to = strstr(t->op.spelling, ".sat.");
    u32 bits = to && to[5] ? (u32)strtoul(to + 6, NULL, 10) : 0;
    if (bits < 2 || bits > 16) {
        emit_unsupported(t);
        return "0";
    }
    scalar_type from = {CLASS_SIGNED, 32};
    const char *value = bits < 16 ? operand_read(t, operand_at(t, 3), TYPE_UNSIGNED(32)) : "0u";
    for (u32 i = 1; i <= 2; i++)
        value =
            phrase(t, "(%s << %u | (cpu_clamp(%s, 1, %d, %u) & %u))", value, bits,
                   operand_read(t, operand_at(t, i), from), to[5] == 's', bits, (1U << bits) - 1);
    return value;
}

static const char *to_tf32(translator *t, cpu_rounding rounding)
{
    const char *bits = operand_read(t, operand_at(t, 1), TYPE_UNSIGNED(32));
    if (has_modifier(t, MOD_RELU)) /* from -0 to -infinity */
        bits = phrase(t, "(%s - 0x80000000u > 0x7f800000u) * %s", bits, bits);
    return phrase(t, "cpu_round_tf32(%s, %d, %d)", bits, rounding, has_modifier(t, MOD_SATFINITE));
}

/* Converts one of two 8-bit floats, which come from two f32 or an f16x2, or go to an f16x2. */
static const char *float8_element(translator *t, bool narrows, u32 fraction_bits, u32 element)
{
    scalar_type other = t->op.types[0];
    if (!narrows) {
        const char *bits = operand_read(t, operand_at(t, 1), TYPE_UNSIGNED(16));
        const char *value = phrase(t, "cpu_widen8(%s >> %u, %u)", bits, 8 * element, fraction_bits);
        return phrase(t, "%s << %u", float_output(t, value, NULL, other), 16 * element);
    }
    const char *value =
        float_input(t, operand_at(t, is_pair(other) ? 1 : 2 - element), other, element);
    return phrase(t, "cpu_narrow8(%s(%s), %u) << %u", has_modifier(t, MOD_RELU) ? "cpu_relu" : "",
                  value, fraction_bits, 8 * element);
}

/* The conversions with a type that the decoder leaves in the form: tf32, 8-bit floats and packed
 * integers. They give plain bits, `*width` of them. Any other gives NULL. */
static const char *to_bits(translator *t, u32 *width)
{
    const char *form = t->op.form;
    *width = 32;
    if (opcode_same_form(form, "cvt.rna.tf32"))
        return to_tf32(t, ROUND_TIES_AWAY);
    if (strcmp(form, "cvt.tf32") == 0)
        return to_tf32(t, (cpu_rounding)t->op.rounding);
    if (string_after(form, "cvt.pack"))
        return packed(t);
    u32 fraction_bits = !strcmp(form, "cvt.e4m3x2") ? 3 : !strcmp(form, "cvt.e5m2x2") ? 2 : 0;
    if (!fraction_bits || !(t->op.types[0].class & CLASS_FLOAT))
        return NULL;
    bool narrows = has_modifier(t, MOD_SATFINITE);
    *width = narrows ? 16 : 32;
    return phrase(t, "%s | %s", float8_element(t, narrows, fraction_bits, 0),
                  float8_element(t, narrows, fraction_bits, 1));
}

void emit_convert(translator *t)
{
    scalar_type to = t->op.types[0], from = t->op.types[1];
    u32 width;
    const char *value = to_bits(t, &width);
    if (value) {
        operand_write(t, operand_at(t, 0), TYPE_UNSIGNED(width), value);
        return;
    }
    if (strcmp(t->op.form, "cvt") != 0 || !from.class || is_pair(from)) {
        emit_unsupported(t);
        return;
    }
    if (is_pair(to))
        value = phrase(t, "%s << 16 | %s", float_to_float(t, to, from, 1),
                       float_to_float(t, to, from, 2));
    else if (to.class & CLASS_FLOAT)
        value = from.class & CLASS_FLOAT ? float_to_float(t, to, from, 1)
                                         : integer_to_float(t, to, from);
    else
        value = from.class & CLASS_FLOAT ? float_to_integer(t, to, from)
                                         : integer_to_integer(t, to, from);
    operand_write(t, operand_at(t, 0), to, value);
}

/* The type of each part, where a mov packs or unpacks a vector. */
static scalar_type part_type(translator *t, const ptx_operand *vector, u32 bits)
{
    u32 count = 0;
    for (const ptx_operand *o = vector->items; o; o = o->next)
        count++;
    if ((count == 1 || count == 2 || count == 4) && bits / count >= 8)
        return TYPE_UNSIGNED(bits / count);
    emit_malformed(t);
    return TYPE_UNSIGNED(8);
}

void emit_move(translator *t)
{
    const ptx_operand *to = operand_at(t, 0), *from = operand_at(t, 1);
    scalar_type type = t->op.types[0];
    if (strcmp(t->op.form, "mov") != 0 || !type.class || t->op.vector > 1) {
        emit_unsupported(t);
        return;
    }
    if (type.class != CLASS_PREDICATE)
        type = TYPE_UNSIGNED(type.bits);
    u32 shift = 0;
    if (to && to->kind == PTX_VECTOR) {
        scalar_type part = part_type(t, to, type.bits);
        emit(t, "held = %s;\n", operand_read(t, from, type));
        for (const ptx_operand *o = to->items; o && !t->status; o = o->next, shift += part.bits)
            operand_write(t, o, part, phrase(t, "held >> %u", shift));
    } else if (from && from->kind == PTX_VECTOR) {
        scalar_type part = part_type(t, from, type.bits);
        const char *value = "0";
        for (const ptx_operand *o = from->items; o && !t->status; o = o->next, shift += part.bits)
            value = phrase(t, "%s | (u64)%s << %u", value, operand_read(t, o, part), shift);
        operand_write(t, to, type, value);
    } else {
        operand_write(t, to, type, operand_read(t, from, type));
    }
}

/* The CPU ignores cache policies, so any value will do. */
void emit_cache_policy(translator *t)
{
    operand_write(t, operand_at(t, 0), TYPE_UNSIGNED(64), "0");
}

/* `test` is a C operator, or "<>" for "less or greater", or "<=>" for "neither is NaN". */
static const struct {
    const char *name, *test;
    bool inverted;
} comparisons[] = {
    {"eq", "=="},        {"ne", "<>"},         {"lt", "<"},         {"le", "<="},
    {"gt", ">"},         {"ge", ">="},         {"lo", "<"},         {"ls", "<="},
    {"hi", ">"},         {"hs", ">="},         {"equ", "<>", true}, {"neu", "==", true},
    {"ltu", ">=", true}, {"leu", ">", true},   {"gtu", "<=", true}, {"geu", "<", true},
    {"num", "<=>"},      {"nan", "<=>", true},
};

static const char *test_element(translator *t, const char *test, scalar_type type, u32 element)
{
    bool is_float = type.class & CLASS_FLOAT;
    const ptx_operand *left = operand_at(t, 1), *right = operand_at(t, 2);
    const char *a = is_float ? float_input(t, left, type, element) : operand_read(t, left, type);
    const char *b = is_float ? float_input(t, right, type, element) : operand_read(t, right, type);
    if (strcmp(test, "<>") == 0 && !is_float)
        test = "!=";
    if (strcmp(test, "<>") == 0 || strcmp(test, "<=>") == 0)
        return phrase(t, "((%s %s %s) | (%s > %s))", a, test[1] == '=' ? "<=" : "<", b, a, b);
    return phrase(t, "(%s %s %s)", a, test, b);
}

/* NULL unless `modifiers` starts with a comparison's name. */
static const char *compare(translator *t, const char *modifiers, scalar_type type, u32 element)
{
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (opcode_word_is(modifiers, comparisons[i].name)) {
            const char *test = test_element(t, comparisons[i].test, type, element);
            return comparisons[i].inverted ? phrase(t, "(%s ^ 1)", test) : test;
        }
    return NULL;
}

/* What set writes for "true", in one element. */
static u32 value_of_true(scalar_type to, bool paired)
{
    if (to.class == CLASS_HALF)
        return cpu_narrow(1, (cpu_format)to.format, ROUND_NEAREST);
    if (to.class == CLASS_F32)
        return 0x3f800000;
    return paired ? UINT16_MAX : UINT32_MAX;
}

/* set and setp, as in "setp.lt" or "setp.lt.and". */
void emit_compare(translator *t)
{
    bool to_predicate = t->op.operation == OP_SETP;
    scalar_type type = t->op.types[!to_predicate];
    const char *dot = strchr(t->op.form, '.'), *joint = dot ? strchr(dot + 1, '.') : NULL;
    const char *join = !joint                       ? ""
                       : strcmp(joint, ".and") == 0 ? " & "
                       : strcmp(joint, ".or") == 0  ? " | "
                       : strcmp(joint, ".xor") == 0 ? " ^ "
                                                    : NULL;
    const char *first = dot ? compare(t, dot + 1, type, 0) : NULL;
    if (!first || !join) {
        emit_unsupported(t);
        return;
    }
    const char *second =
        is_pair(type) ? compare(t, dot + 1, type, 1) : phrase(t, "(%s ^ 1)", first);
    const char *with = joint ? operand_read(t, operand_at(t, 3), TYPE_PREDICATE) : "";
    first = phrase(t, "(%s%s%s)", first, join, with);
    second = phrase(t, "(%s%s%s)", second, join, with);

    const ptx_operand *to = operand_at(t, 0);
    if (to_predicate) {
        if (to && to->kind == PTX_PAIR)
            emit(t, "held = %s;\n", second);
        operand_write_pair(t, to, TYPE_PREDICATE, first, "held");
        return;
    }
    u32 one = value_of_true(t->op.types[0], is_pair(type));
    const char *value = phrase(t, "%s * %uu", first, one);
    if (is_pair(type))
        value = phrase(t, "%s | %s * %uu << 16", value, second, one);
    operand_write(t, to, TYPE_UNSIGNED(t->op.types[0].bits), value);
}
