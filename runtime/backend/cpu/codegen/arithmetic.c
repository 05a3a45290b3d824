/* arithmetic.c: the instructions that are one C expression of their operands.
 *
 * A pair is computed an element at a time. Halves are computed in double, and rounded once. */
#include "backend/cpu/codegen/emit.h"

#include <string.h>

enum { MAX_INPUTS = 4, LOGICAL = CLASS_INTEGER | CLASS_PREDICATE };

/* `operands` has a letter for each operand, the result first: t is the instruction's type, b its
 * raw bits, w a type twice as wide, s its second type, u a u32, and p a predicate.
 *
 * In `expression`, $1 to $4 are the inputs. $B is the type's width, $W the wide type, $F the float
 * format, and $M a float's sign bits. $S and $T say whether the first and second types are
 * signed. */
typedef struct {
    const char *form;
    unsigned classes;
    const char *operands, *expression;
    int exact; /* EXACT(operation) if it takes a rounding mode */
} rule;

#define EXACT(operation) (1 + EXACT_##operation)
#define HIGH "cpu_multiply_high($1, $2, $S, $B)"
#define PRODUCT_24 "cpu_extract($1, 0, 24, $S, 32) * cpu_extract($2, 0, 24, $S, 32)"
#define CARRY_OUT(a, b, carry) "cpu_add_carry(" a ", " b ", " carry ", &CARRY, $B)"
/* Each mode of prmt has four sets of byte selectors. */
#define PERMUTE(sets) "cpu_permute($1, $2, (u64)" #sets " >> 16 * ($3 & 3))"
/* For a 32-bit type, only the low byte of a bit field's start or length counts. */
#define SPAN " & ($B == 32 ? 0xffu : ~0u)"
#define XOR_SIGN(choose, keep_nan)                                                                 \
    "cpu_xor_signs(" choose "(fabs($1), fabs($2), " #keep_nan "), $1, $2)"
#define FUNNEL "((u64)$2 << 32 | $1)"

static const rule rules[] = {
    {"add", CLASS_INTEGER, "ttt", "$1 + $2"},
    {"sub", CLASS_INTEGER, "ttt", "$1 - $2"},
    {"mul.lo", CLASS_INTEGER, "ttt", "$1 * $2"},
    {"mul.hi", CLASS_INTEGER, "ttt", HIGH},
    {"mul.wide", CLASS_INTEGER, "wtt", "($W)$1 * ($W)$2"},
    {"mad.lo", CLASS_INTEGER, "tttt", "$1 * $2 + $3"},
    {"mad.hi", CLASS_INTEGER, "tttt", HIGH " + $3"},
    {"mad.wide", CLASS_INTEGER, "wttw", "($W)$1 * ($W)$2 + $3"},
    {"mul24.lo", CLASS_INTEGER, "ttt", PRODUCT_24},
    {"mul24.hi", CLASS_INTEGER, "ttt", PRODUCT_24 " >> 16"},
    {"mad24.lo", CLASS_INTEGER, "tttt", PRODUCT_24 " + $3"},
    {"mad24.hi", CLASS_INTEGER, "tttt", "(" PRODUCT_24 " >> 16) + $3"},
    {"div", CLASS_INTEGER, "ttt", "cpu_divide($1, $2, $S)"},
    {"rem", CLASS_INTEGER, "ttt", "cpu_remainder($1, $2, $S)"},
    {"neg", CLASS_INTEGER, "tt", "0 - $1"},
    {"abs", CLASS_INTEGER, "tt", "$1 < 0 ? 0 - $1 : $1"},
    {"min", CLASS_INTEGER, "ttt", "$1 < $2 ? $1 : $2"},
    {"max", CLASS_INTEGER, "ttt", "$1 > $2 ? $1 : $2"},
    {"sad", CLASS_INTEGER, "tttt", "($1 < $2 ? $2 - $1 : $1 - $2) + $3"},
    {"dp4a", CLASS_INTEGER, "uuuu", "cpu_dot($1, $2, $S, $T, 4) + $3"},
    {"dp2a.lo", CLASS_INTEGER, "uuuu", "cpu_dot($1, $2, $S, $T, 2) + $3"},
    {"dp2a.hi", CLASS_INTEGER, "uuuu", "cpu_dot($1, $2 >> 16, $S, $T, 2) + $3"},

    /* A subtraction adds the complement, so its carry means "no borrow". */
    {"add.cc", CLASS_INTEGER, "ttt", CARRY_OUT("$1", "$2", "0")},
    {"addc", CLASS_INTEGER, "ttt", "$1 + $2 + CARRY"},
    {"addc.cc", CLASS_INTEGER, "ttt", CARRY_OUT("$1", "$2", "CARRY")},
    {"sub.cc", CLASS_INTEGER, "ttt", CARRY_OUT("$1", "~$2", "1")},
    {"subc", CLASS_INTEGER, "ttt", "$1 + ~$2 + CARRY"},
    {"subc.cc", CLASS_INTEGER, "ttt", CARRY_OUT("$1", "~$2", "CARRY")},
    {"mad.lo.cc", CLASS_INTEGER, "tttt", CARRY_OUT("$1 * $2", "$3", "0")},
    {"mad.hi.cc", CLASS_INTEGER, "tttt", CARRY_OUT(HIGH, "$3", "0")},
    {"madc.lo", CLASS_INTEGER, "tttt", "$1 * $2 + $3 + CARRY"},
    {"madc.hi", CLASS_INTEGER, "tttt", HIGH " + $3 + CARRY"},
    {"madc.lo.cc", CLASS_INTEGER, "tttt", CARRY_OUT("$1 * $2", "$3", "CARRY")},
    {"madc.hi.cc", CLASS_INTEGER, "tttt", CARRY_OUT(HIGH, "$3", "CARRY")},

    {"and", LOGICAL, "ttt", "$1 & $2"},
    {"or", LOGICAL, "ttt", "$1 | $2"},
    {"xor", LOGICAL, "ttt", "$1 ^ $2"},
    {"not", CLASS_PREDICATE, "tt", "$1 ^ 1"},
    {"not", CLASS_INTEGER, "tt", "~$1"},
    {"cnot", CLASS_INTEGER, "tt", "$1 == 0"},
    {"lop3", CLASS_INTEGER, "uuuuu", "cpu_logic($1, $2, $3, $4)"},
    {"shl", CLASS_INTEGER, "bbu", "$2 < $B ? $1 << $2 : 0"},
    {"shr", CLASS_SIGNED, "ttu", "$2 < $B ? $1 >> $2 : $1 >> ($B - 1)"},
    {"shr", CLASS_INTEGER, "ttu", "$2 < $B ? $1 >> $2 : 0"},
    {"shf.l.wrap", CLASS_INTEGER, "uuuu", FUNNEL " << ($3 & 31) >> 32"},
    {"shf.r.wrap", CLASS_INTEGER, "uuuu", FUNNEL " >> ($3 & 31)"},
    {"shf.l.clamp", CLASS_INTEGER, "uuuu", "$3 < 32 ? " FUNNEL " << $3 >> 32 : (u64)$1"},
    {"shf.r.clamp", CLASS_INTEGER, "uuuu", "$3 < 32 ? " FUNNEL " >> $3 : (u64)$2"},
    {"popc", CLASS_INTEGER, "ub", "cpu_count_ones($1)"},
    {"clz", CLASS_INTEGER, "ub", "$B - 1 - cpu_find_top($1, 0)"},
    {"bfind", CLASS_INTEGER, "ut", "cpu_find_top($1, $S)"},
    {"bfind.shiftamt", CLASS_INTEGER, "ut",
     "(s32)cpu_find_top($1, $S) < 0 ? ~0u : $B - 1 - cpu_find_top($1, $S)"},
    {"fns", CLASS_INTEGER, "uuuu", "cpu_find_nth($1, $2, $3)"},
    {"brev", CLASS_INTEGER, "bb", "cpu_reverse($1, $B)"},
    {"bfe", CLASS_INTEGER, "ttuu", "cpu_extract($1, $2" SPAN ", $3" SPAN ", $S, $B)"},
    {"bfi", CLASS_INTEGER, "bbbuu", "cpu_insert($1, $2, $3" SPAN ", $4" SPAN ")"},
    {"bmsk.clamp", CLASS_INTEGER, "uuu", "$1 < 32 ? cpu_insert(~0u, 0, $1, $2 < 32 ? $2 : 32) : 0"},
    {"bmsk.wrap", CLASS_INTEGER, "uuu", "cpu_insert(~0u, 0, $1 & 31, $2 & 31)"},
    {"szext.clamp", CLASS_INTEGER, "ttu", "cpu_extract($1, 0, $2 < 32 ? $2 : 32, $S, 32)"},
    {"szext.wrap", CLASS_INTEGER, "ttu", "cpu_extract($1, 0, $2 & 31, $S, 32)"},
    {"prmt", CLASS_INTEGER, "uuuu", "cpu_permute($1, $2, $3)"},
    {"prmt.f4e", CLASS_INTEGER, "uuuu", PERMUTE(0x6543543243213210)},
    {"prmt.b4e", CLASS_INTEGER, "uuuu", PERMUTE(0x0123701267015670)},
    {"prmt.rc8", CLASS_INTEGER, "uuuu", PERMUTE(0x3333222211110000)},
    {"prmt.ecl", CLASS_INTEGER, "uuuu", PERMUTE(0x3333322232113210)},
    {"prmt.ecr", CLASS_INTEGER, "uuuu", PERMUTE(0x3210221011100000)},
    {"prmt.rc16", CLASS_INTEGER, "uuuu", PERMUTE(0x3232101032321010)},
    {"selp", CLASS_ANY, "bbbp", "$3 ? $1 : $2"},
    {"slct", CLASS_ANY, "bbbs", "$3 >= 0 ? $1 : $2"},

    {"add", CLASS_FLOAT, "ttt", "$1 + $2", EXACT(ADD)},
    {"sub", CLASS_FLOAT, "ttt", "$1 - $2", EXACT(SUB)},
    {"mul", CLASS_FLOAT, "ttt", "$1 * $2", EXACT(MUL)},
    {"div", CLASS_FLOAT, "ttt", "$1 / $2", EXACT(DIV)},
    {"rcp", CLASS_FLOAT, "tt", "1 / $1", EXACT(RECIPROCAL)},
    {"sqrt", CLASS_FLOAT, "tt", "sqrt($1)", EXACT(SQRT)},
    {"fma", CLASS_F32, "tttt", "fmaf($1, $2, $3)", EXACT(FMA)},
    {"fma", CLASS_F64, "tttt", "fma($1, $2, $3)", EXACT(FMA)},
    {"fma", CLASS_HALF, "tttt", "cpu_fma_odd($1, $2, $3)"},
    {"mad", CLASS_F32, "tttt", "fmaf($1, $2, $3)", EXACT(FMA)},
    {"mad", CLASS_F64, "tttt", "fma($1, $2, $3)", EXACT(FMA)},
    {"neg", CLASS_FLOAT, "bb", "$1 ^ $M"},
    {"abs", CLASS_FLOAT, "bb", "$1 & ~$M"},
    {"copysign", CLASS_FLOAT, "bbb", "($1 & $M) | ($2 & ~$M)"},
    {"min", CLASS_FLOAT, "ttt", "cpu_min($1, $2, 0)"},
    {"max", CLASS_FLOAT, "ttt", "cpu_max($1, $2, 0)"},
    {"min.NaN", CLASS_FLOAT, "ttt", "cpu_min($1, $2, 1)"},
    {"max.NaN", CLASS_FLOAT, "ttt", "cpu_max($1, $2, 1)"},
    {"min.xorsign.abs", CLASS_FLOAT, "ttt", XOR_SIGN("cpu_min", 0)},
    {"max.xorsign.abs", CLASS_FLOAT, "ttt", XOR_SIGN("cpu_max", 0)},
    {"min.NaN.xorsign.abs", CLASS_FLOAT, "ttt", XOR_SIGN("cpu_min", 1)},
    {"max.NaN.xorsign.abs", CLASS_FLOAT, "ttt", XOR_SIGN("cpu_max", 1)},
    {"rsqrt", CLASS_FLOAT, "tt", "1 / sqrt($1)"},
    {"ex2", CLASS_FLOAT, "tt", "exp2($1)"},
    {"lg2", CLASS_FLOAT, "tt", "log2($1)"},
    {"sin", CLASS_FLOAT, "tt", "sin($1)"},
    {"cos", CLASS_FLOAT, "tt", "cos($1)"},
    {"tanh", CLASS_FLOAT, "tt", "tanh($1)"},
    {"testp.finite", CLASS_FLOAT, "pt", "cpu_classify($1, $F) < 8"},
    {"testp.infinite", CLASS_FLOAT, "pt", "cpu_classify($1, $F) == 8"},
    {"testp.number", CLASS_FLOAT, "pt", "cpu_classify($1, $F) < 16"},
    {"testp.notanumber", CLASS_FLOAT, "pt", "cpu_classify($1, $F) == 16"},
    {"testp.normal", CLASS_FLOAT, "pt", "(cpu_classify($1, $F) & 5) != 0"},
    {"testp.subnormal", CLASS_FLOAT, "pt", "cpu_classify($1, $F) == 2"},
};

/* neg.ftz and abs.ftz must flush their input, so they work on numbers and not on bits. */
static const rule flushing_rules[] = {
    {"neg", CLASS_FLOAT, "tt", "-1.0 * $1"},
    {"abs", CLASS_FLOAT, "tt", "fabs($1)"},
};
/* These compute in 64 bits, and then clamp. */
static const rule saturating_rules[] = {
    {"add", CLASS_SIGNED, "ttt", "cpu_clamp((s64)$1 + $2, 1, 1, $B)"},
    {"sub", CLASS_SIGNED, "ttt", "cpu_clamp((s64)$1 - $2, 1, 1, $B)"},
    {"mad.hi", CLASS_SIGNED, "tttt", "cpu_clamp((s64)(s32)" HIGH " + $3, 1, 1, 32)"},
    {"mad24.hi", CLASS_SIGNED, "tttt",
     "cpu_clamp((s64)(s32)(" PRODUCT_24 " >> 16) + $3, 1, 1, 32)"},
};

static const rule *match(const opcode *op, const rule *table, size_t count)
{
    for (const rule *r = table; r < table + count; r++)
        if (r->classes & op->types[0].class && opcode_same_form(r->form, op->form))
            return r;
    return NULL;
}

static const rule *find_rule(const opcode *op)
{
    bool takes_pairs =
        op->operation == OP_ADD || op->operation == OP_MIN || op->operation == OP_MAX;
    if (op->modifiers & MOD_PAIRED && (!takes_pairs || op->modifiers & MOD_SAT))
        return NULL;
    if (op->types[0].class & CLASS_INTEGER && op->modifiers & MOD_SAT)
        return match(op, saturating_rules, COUNT_OF(saturating_rules));
    const rule *r =
        op->modifiers & MOD_FTZ ? match(op, flushing_rules, COUNT_OF(flushing_rules)) : NULL;
    return r ? r : match(op, rules, COUNT_OF(rules));
}

static scalar_type type_for(const opcode *op, char letter)
{
    scalar_type type = op->types[0];
    switch (letter) {
    case 'b':
        return TYPE_UNSIGNED(type.bits);
    case 'w':
        return (scalar_type){type.class, type.bits < 64 ? 2 * type.bits : 64};
    case 's':
        return op->types[1];
    case 'u':
        return TYPE_UNSIGNED(32);
    case 'p':
        return TYPE_PREDICATE;
    default:
        return type;
    }
}

static const char *placeholder(translator *t, char letter, const char *const *inputs)
{
    scalar_type type = t->op.types[0];
    switch (letter) {
    case 'B':
        return phrase(t, "%u", type.bits);
    case 'S':
    case 'T':
        return t->op.types[letter == 'T'].class == CLASS_SIGNED ? "1" : "0";
    case 'W':
        return emit_c_type(type_for(&t->op, 'w'));
    case 'F':
        return phrase(t, "%u", type.format);
    case 'M':
        return type.class == CLASS_HALF ? "0x80008000u"
               : type.bits == 32        ? "0x80000000u"
                                        : "0x8000000000000000u";
    default:
        return inputs[letter - '1'];
    }
}

static const char *expand(translator *t, const rule *r, const char *const *inputs)
{
    if (t->op.rounding != ROUNDING_NEAREST)
        return phrase(t, "cpu_exact_%s(%d, %u, %s, %s, %s)", emit_c_type(t->op.types[0]),
                      r->exact - 1, t->op.rounding, inputs[0], inputs[1], inputs[2]);
    const char *value = "", *rest = r->expression;
    for (const char *mark; (mark = strchr(rest, '$')); rest = mark + 2)
        value =
            phrase(t, "%s%.*s%s", value, (int)(mark - rest), rest, placeholder(t, mark[1], inputs));
    return phrase(t, "%s%s", value, rest);
}

/* Twice the result of a product or a quotient, or NULL. */
static const char *doubled(translator *t, const rule *r, const char *const *inputs)
{
    bool inverts = r->exact == EXACT(RECIPROCAL);
    if (!inverts && r->exact != EXACT(MUL) && r->exact != EXACT(FMA) && r->exact != EXACT(DIV))
        return NULL;
    const char *scaled[MAX_INPUTS] = {phrase(t, "(%s * %s)", inputs[0], inverts ? "0.5f" : "2"),
                                      inputs[1], phrase(t, "(%s * 2)", inputs[2]), inputs[3]};
    return expand(t, r, scaled);
}

static const char *integer_input(translator *t, const ptx_operand *o, scalar_type type, u32 element)
{
    if (!has_modifier(t, MOD_PAIRED))
        return operand_read(t, o, type);
    return phrase(t, "((%s)(%s >> %u))", type.class == CLASS_SIGNED ? "s16" : "u16",
                  operand_read(t, o, type), 16 * element);
}

/* The result for one element of the operands. */
static const char *compute(translator *t, const rule *r, u32 element)
{
    const opcode *op = &t->op;
    const char *inputs[MAX_INPUTS] = {"0", "0", "0", "0"};
    for (u32 i = 1; r->operands[i]; i++) {
        scalar_type type = type_for(op, r->operands[i]);
        inputs[i - 1] = type.class & CLASS_FLOAT
                            ? float_input(t, operand_at(t, i), type, element)
                            : integer_input(t, operand_at(t, i), type, element);
    }
    const char *value = expand(t, r, inputs);
    scalar_type result = type_for(op, r->operands[0]);
    if (result.class == CLASS_SIGNED && op->modifiers & MOD_RELU)
        value = phrase(t, "(%s) < 0 ? 0 : (%s)", value, value);
    if (!(result.class & CLASS_FLOAT))
        return op->modifiers & MOD_PAIRED ? phrase(t, "(u32)(u16)(%s)", value) : value;
    return float_output(t, value, op->modifiers & MOD_FTZ ? doubled(t, r, inputs) : NULL, result);
}

void emit_arithmetic(translator *t)
{
    const opcode *op = &t->op;
    if (op->form[0] == 'v') {
        emit_video(t);
        return;
    }
    const rule *r = find_rule(op);
    if (!r || (op->rounding && (!r->exact || op->types[0].class == CLASS_HALF))) {
        emit_unsupported(t);
        return;
    }
    if (operand_at(t, (u32)strlen(r->operands)))
        emit_malformed(t);
    scalar_type result = type_for(op, r->operands[0]);
    const char *value = compute(t, r, 0);
    if ((result.class == CLASS_HALF && result.bits == 32) || op->modifiers & MOD_PAIRED)
        value = phrase(t, "%s | %s << 16", value, compute(t, r, 1));
    operand_write(t, operand_at(t, 0), result, value);
}

/* lop3 may also combine "the result is not 0" with a predicate. */
void emit_logic(translator *t)
{
    const char *form = t->op.form;
    const char *join = strcmp(form, "lop3.and") == 0  ? "&"
                       : strcmp(form, "lop3.or") == 0 ? "|"
                                                      : NULL;
    if (!join) {
        emit_arithmetic(t);
        return;
    }
    opcode plain = {.form = "lop3", .types = {TYPE_UNSIGNED(32)}};
    emit(t, "held = %s;\n", compute(t, find_rule(&plain), 0));
    const char *with = operand_read(t, operand_at(t, 5), TYPE_PREDICATE);
    operand_write_pair(t, operand_at(t, 0), TYPE_UNSIGNED(32), "held",
                       phrase(t, "(held != 0) %s %s", join, with));
}
