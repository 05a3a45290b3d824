/* video.c: the video instructions, which work on one part of a word, or on all its halves or bytes.
 *
 * The translator packs an instruction's modifiers into a number, which cpu_video interprets. The
 * scalar instructions saturate and extend as a GPU does, which is not always as the PTX manual
 * says. */
#include "backend/cpu/codegen/emit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum { ADD, SUB, AVERAGE, DISTANCE, MIN, MAX, LEFT, RIGHT, COMPARE, MAD, NONE } operation;
enum { IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4 };
enum { SIGNED_D = 1, SIGNED_A = 2, SIGNED_B = 4 };
/* A scalar instruction's parts are the bytes 0 to 3, the halves, and the word. */
enum { FIRST_HALF = 4, WHOLE_WORD = 6 };

typedef union {
    u64 bits;
    struct {
        /* In a SIMD instruction, each octal digit of a and b selects an element of the two inputs,
         * and d is a mask of the elements to write. */
        u32 a : 12, b : 12, d : 4, first : 4;
        u32 then : 4, elements : 3, signs : 3, outcomes : 3, scale : 4;
        u32 saturates : 1, wraps : 1, plus_one : 1, negates_product : 1, negates_c : 1;
    };
} video_plan;

static s64 field(u64 word, u32 index, u32 bits, bool is_signed)
{
    return (s64)cpu_extract(word, index * bits, bits, is_signed, 64);
}

static u32 part_bits(u32 part)
{
    return part < FIRST_HALF ? 8 : part < WHOLE_WORD ? 16 : 32;
}

static u32 part_index(u32 part)
{
    return part < FIRST_HALF ? part : part % 2;
}

static s64 apply(video_plan plan, operation which, s64 a, s64 b)
{
    u32 shift = plan.wraps ? b & 31 : b > 32 ? 32 : (u32)b;
    switch (which) {
    case ADD:
        return a + b;
    case SUB:
        return a - b;
    case AVERAGE:
        return (a + b + (a + b >= 0)) >> 1;
    case DISTANCE:
        return llabs(a - b);
    case MIN:
        return a < b ? a : b;
    case MAX:
        return a > b ? a : b;
    case LEFT:
        return field((u64)a << shift, 0, 34, true);
    case RIGHT:
        return a >> shift;
    case COMPARE:
        return (plan.outcomes & (a < b ? IF_LESS : a == b ? IF_EQUAL : IF_GREATER)) != 0;
    default:
        return a;
    }
}

static u32 multiply_add(video_plan plan, s32 a, s32 b, s32 c)
{
    bool is_signed = plan.signs & (SIGNED_A | SIGNED_B) || plan.negates_product || plan.negates_c;
    s64 product = (s64)a * b;
    s64 sum = (plan.negates_product ? -product : product) + plan.plus_one;
    sum = plan.negates_c ? sum - c : sum + c;
    sum = is_signed ? sum >> plan.scale : (s64)((u64)sum >> plan.scale);
    return (u32)(plan.saturates ? cpu_clamp((u64)sum, true, is_signed, 32) : (u64)sum);
}

static u32 on_one_part(video_plan plan, u32 a, u32 b, u32 c)
{
    s64 x = field(a, part_index(plan.a), part_bits(plan.a), plan.signs & SIGNED_A);
    s64 y = field(b, part_index(plan.b), part_bits(plan.b), plan.signs & SIGNED_B);
    if (plan.first == MAD)
        return multiply_add(plan, (s32)x, (s32)y, (s32)c);
    u32 bits = part_bits(plan.d);
    bool is_signed = plan.signs & (plan.first == COMPARE ? SIGNED_A : SIGNED_D);
    s64 value = apply(plan, plan.first, x, y);
    bool overflows = bits == 32 && !is_signed && value > 0 && plan.first < LEFT;
    if (plan.saturates && !overflows)
        value = (s64)cpu_clamp((u64)value, bits == 32, is_signed, bits);
    if (!is_signed && plan.then != ADD) /* a negative value then compares as a huge one */
        value &= INT64_MAX;
    value = apply(plan, plan.then, value, field(c, 0, 32, is_signed));
    return (u32)cpu_insert((u64)value, c, part_index(plan.d) * bits, bits);
}

u32 cpu_video(u64 packed, u32 a, u32 b, u32 c)
{
    video_plan plan = {packed};
    if (plan.elements == 1)
        return on_one_part(plan, a, b, c);
    u64 both = (u64)b << 32 | a;
    for (u32 i = 0, bits = 32 / plan.elements; i < plan.elements; i++) {
        if (!(plan.d >> i & 1))
            continue;
        s64 value =
            apply(plan, plan.first, field(both, plan.a >> 3 * i & 7, bits, plan.signs & SIGNED_A),
                  field(both, plan.b >> 3 * i & 7, bits, plan.signs & SIGNED_B));
        if (plan.saturates)
            value = (s64)cpu_clamp((u64)value, true, plan.signs & SIGNED_D, bits);
        c = plan.then == ADD ? c + (u32)value : (u32)cpu_insert((u64)value, c, i * bits, bits);
    }
    return c;
}

static const char *const names[] = {"vadd", "vsub", "vavrg", "vabsdiff", "vmin",
                                    "vmax", "vshl", "vshr",  "vset",     "vmad"};

static bool read_name(video_plan *plan, const char *form)
{
    size_t length = strcspn(form, ".24");
    plan->elements = form[length] == '2' ? 2 : form[length] == '4' ? 4 : 1;
    for (u32 i = 0; i < COUNT_OF(names); i++)
        if (strncmp(form, names[i], length) == 0 && !names[i][length]) {
            plan->first = i;
            return true;
        }
    return false;
}

static bool read_modifier(video_plan *plan, const char *word)
{
    static const char *const orders[] = {"lt", "eq", "le", "gt", "ne", "ge"};
    for (u32 i = 0; i < COUNT_OF(orders); i++)
        if (opcode_word_is(word, orders[i])) {
            plan->outcomes = i + 1;
            return true;
        }
    if (opcode_word_is(word, "add") || opcode_word_is(word, "min") || opcode_word_is(word, "max"))
        plan->then = word[0] == 'a' ? ADD : word[1] == 'i' ? MIN : MAX;
    else if (opcode_word_is(word, "shr7") || opcode_word_is(word, "shr15"))
        plan->scale = word[3] == '7' ? 7 : 15;
    else if (opcode_word_is(word, "wrap"))
        plan->wraps = true;
    else if (opcode_word_is(word, "po"))
        plan->plus_one = true;
    else
        return opcode_word_is(word, "clamp");
    return true;
}

static bool read_opcode(video_plan *plan, const opcode *op)
{
    bool known = read_name(plan, op->form);
    for (const char *dot = op->form; (dot = strchr(dot + 1, '.'));)
        known &= read_modifier(plan, dot + 1);
    /* A comparison names no type for its result. */
    for (u32 i = 0, first = plan->first == COMPARE; first + i < MAX_TYPES; i++)
        plan->signs |= (u32)(op->types[i].class == CLASS_SIGNED) << (first + i);
    plan->saturates = (op->modifiers & MOD_SAT) != 0;
    return known;
}

/* Takes a selector, such as ".b1" or ".h10", off a copy of an operand. */
static u32 take_selector(translator *t, u32 index, u32 elements, ptx_operand *bare)
{
    static const u32 defaults[][3] = {
        [1] = {WHOLE_WORD, WHOLE_WORD, WHOLE_WORD}, [2] = {3, 010, 032}, [4] = {15, 03210, 07654}};
    *bare = *operand_at(t, index);
    bare->negated = false;
    const char *dot = bare->symbol ? strchr(bare->name, '.') : NULL;
    if (!dot)
        return defaults[elements][index];
    bare->name = bare->symbol->name;
    if (!dot[1] || !dot[2])
        emit_malformed(t);
    u32 selector = 0;
    for (const char *digit = dot + 2; !t->status && *digit; digit++) {
        u32 number = *digit & 7U;
        selector = index == 0 && elements > 1 ? selector | 1U << number : selector << 3 | number;
    }
    return elements > 1 ? selector : dot[1] == 'h' ? FIRST_HALF + selector % 2 : selector % 4;
}

void emit_video(translator *t)
{
    video_plan plan = {0};
    plan.then = NONE;
    if (!read_opcode(&plan, &t->op)) {
        emit_unsupported(t);
        return;
    }
    if (!operand_at(t, 2)) {
        emit_malformed(t);
        return;
    }
    ptx_operand d, a, b, c = operand_at(t, 3) ? *operand_at(t, 3) : (ptx_operand){0, PTX_INTEGER};
    plan.d = take_selector(t, 0, plan.elements, &d);
    plan.a = take_selector(t, 1, plan.elements, &a);
    plan.b = take_selector(t, 2, plan.elements, &b);
    plan.negates_product = !operand_at(t, 1)->negated != !operand_at(t, 2)->negated;
    plan.negates_c = c.negated != 0;
    c.negated = 0;
    scalar_type word = TYPE_UNSIGNED(32);
    operand_write(t, &d, word,
                  phrase(t, "cpu_video(0x%" PRIx64 "u, %s, %s, %s)", plan.bits,
                         operand_read(t, &a, word), operand_read(t, &b, word),
                         operand_read(t, &c, word)));
}
