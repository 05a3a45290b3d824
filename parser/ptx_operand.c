/* ptx_operand.c: reads operands, and folds the constant expressions that inline
 * assembly may hold. No tree is deeper than the reader's limit on nesting. */
#include "parser/ptx_reader.h"

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* The application's locale may have another decimal point. */
static uint64_t decimal_bits(reader *r)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *end = NULL;
    double value = 0;
    if (plain) {
        value = strtod_l(r->token, &end, plain);
        freelocale(plain);
    }
    if (end != r->token + r->length)
        ptx_expected(r, "a number");
    ptx_advance(r);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void number(reader *r, ptx_operand *o)
{
    int form = r->token[0] == '0' ? tolower((unsigned char)r->token[1]) : 0;
    o->kind = PTX_INTEGER;
    if (form == 'f' || form == 'd') {
        o->kind = form == 'f' ? PTX_FLOAT32 : PTX_FLOAT64;
        o->bits = ptx_integer(r, 2, 16, form == 'f' ? UINT32_MAX : UINT64_MAX);
    } else if (form == 'b') {
        o->bits = ptx_integer(r, 2, 2, UINT64_MAX);
    } else if (form == 'x' || strspn(r->token, "0123456789U") >= r->length) {
        o->bits = ptx_integer(r, 0, 0, UINT64_MAX);
    } else {
        o->kind = PTX_FLOAT64;
        o->bits = decimal_bits(r);
    }
}

ptx_operand *ptx_operands_until(reader *r, const char *closer)
{
    if (ptx_take(r, closer))
        return NULL;
    ptx_operand *first = ptx_expression(r);
    for (ptx_operand *last = first; ptx_take(r, ","); last = last->next)
        last->next = ptx_expression(r);
    ptx_require(r, closer);
    return first;
}

static bool is_number(const ptx_operand *o)
{
    return o->kind == PTX_INTEGER || o->kind == PTX_FLOAT32 || o->kind == PTX_FLOAT64;
}

static void negate(reader *r, ptx_operand *o, char sign)
{
    if (o->kind == PTX_INTEGER)
        o->bits = 0 - o->bits;
    else if (is_number(o))
        o->bits ^= UINT64_C(1) << (o->kind == PTX_FLOAT32 ? 31 : 63);
    else if (o->kind == PTX_NAME)
        o->negated = (char)(o->negated ? 0 : sign);
    else
        ptx_expected(r, "a name or a number after a sign");
}

static ptx_operand *join(reader *r, ptx_operand_kind kind, ptx_operand *left, ptx_operand *right)
{
    ptx_operand *o = ptx_allocate(r, sizeof *o);
    o->kind = kind;
    o->items = left;
    left->next = right;
    return o;
}

static ptx_operand *group(reader *r, ptx_operand_kind kind, const char *closer)
{
    ptx_operand *o = ptx_allocate(r, sizeof *o);
    o->kind = kind;
    o->items = ptx_operands_until(r, closer);
    return o;
}

static ptx_operand *unary(reader *r)
{
    char sign = *r->token;
    ptx_advance(r);
    ptx_descend(r);
    ptx_operand *o = ptx_primary(r);
    r->depth--;
    if (sign == '~' && o->kind != PTX_INTEGER)
        ptx_expected(r, "an integer after '~'");
    if (sign == '~')
        o->bits = ~o->bits;
    else if (sign == '!' && o->kind == PTX_INTEGER)
        o->bits = !o->bits;
    else if (sign != '+')
        negate(r, o, sign);
    return o;
}

/* primary: sign primary | [operands] | {operands} | (operands) | number | name */
ptx_operand *ptx_primary(reader *r)
{
    if (r->length == 1 && strchr("+-!~", *r->token))
        return unary(r);
    if (ptx_take(r, "["))
        return group(r, PTX_ADDRESS, "]");
    if (ptx_take(r, "{"))
        return group(r, PTX_VECTOR, "}");
    if (ptx_take(r, "(")) {
        ptx_operand *list = group(r, PTX_LIST, ")");
        return !r->in_call && list->items && !list->items->next ? list->items : list;
    }
    ptx_operand *o = ptx_allocate(r, sizeof *o);
    if (is_digit(*r->token)) {
        number(r, o);
        return o;
    }
    o->name = ptx_name(r);
    use *u = ptx_allocate(r, sizeof *u);
    *u = (use){r->uses, r->scope, o};
    r->uses = u;
    return o;
}

/* As in C; 0 if the token is no binary operator. */
static int precedence(const reader *r)
{
    static const char *const levels[][4] = {
        {"||"},
        {"&&"},
        {"|"},
        {"^"},
        {"&"},
        {"==", "!="},
        {"<", ">", "<=", ">="},
        {"<<", ">>"},
        {"+", "-"},
        {"*", "/", "%"},
    };
    if (!r->length || strchr(",;]})", *r->token))
        return 0;
    for (size_t level = 0; level < sizeof levels / sizeof *levels; level++)
        for (size_t i = 0; i < 4 && levels[level][i]; i++)
            if (ptx_at(r, levels[level][i]))
                return (int)level + 1;
    return 0;
}

static uint64_t fold(reader *r, const char *symbol, uint64_t a, uint64_t b)
{
    bool doubled = symbol[1] == symbol[0], or_equal = symbol[1] == '=';
    if (!b && (*symbol == '/' || *symbol == '%'))
        ptx_expected(r, "a divisor other than 0");
    switch (*symbol) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return b == UINT64_MAX ? 0 - a : (uint64_t)((int64_t)a / (int64_t)b);
    case '%':
        return a % b;
    case '^':
        return a ^ b;
    case '&':
        return doubled ? a && b : a & b;
    case '|':
        return doubled ? a || b : a | b;
    case '<':
        return doubled ? a << (b & 63) : (int64_t)a < (int64_t)b || (or_equal && a == b);
    case '>':
        return doubled ? (uint64_t)((int64_t)a >> (b & 63))
                       : (int64_t)a > (int64_t)b || (or_equal && a == b);
    default:
        return (a == b) == (*symbol == '=');
    }
}

static ptx_operand *combine(reader *r, const char *symbol, ptx_operand *left, ptx_operand *right)
{
    bool additive = *symbol == '+' || *symbol == '-';
    ptx_operand *constant = additive && left->kind == PTX_SUM ? left->items->next : left;
    if (constant->kind == PTX_INTEGER && right->kind == PTX_INTEGER) {
        constant->bits = fold(r, symbol, constant->bits, right->bits);
        return left;
    }
    if ((!additive && *symbol != '|') || left->kind == PTX_SUM || left->kind == PTX_PAIR)
        ptx_expected(r, "integers around an operator");
    if (*symbol == '-')
        negate(r, right, '-');
    return join(r, additive ? PTX_SUM : PTX_PAIR, left, right);
}

/* binary: primary [(operands)] {operator binary} */
static ptx_operand *binary(reader *r, int lowest)
{
    ptx_operand *left = ptx_primary(r);
    if (ptx_take(r, "("))
        left = join(r, PTX_APPLY, left, group(r, PTX_LIST, ")"));
    for (int level; (level = precedence(r)) >= lowest;) {
        char symbol[3] = {0};
        memcpy(symbol, r->token, r->length);
        ptx_advance(r);
        left = combine(r, symbol, left, binary(r, level + 1));
    }
    return left;
}

/* expression: binary [? expression : expression] */
ptx_operand *ptx_expression(reader *r)
{
    ptx_descend(r);
    ptx_operand *o = binary(r, 1);
    if (o->kind == PTX_INTEGER && ptx_take(r, "?")) {
        ptx_operand *if_true = ptx_expression(r);
        ptx_require(r, ":");
        ptx_operand *if_false = ptx_expression(r);
        o = o->bits ? if_true : if_false;
    }
    r->depth--;
    return o;
}
