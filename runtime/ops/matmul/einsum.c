/* einsum.c: einsum and tensordot, which contract their operands two at a time.
 *
 * Each axis has a label, a number below 64. The result's axes have the lowest labels, in order, so
 * a product whose axes are in the order of their labels needs no transposing. */
#include "ops/arguments.h"
#include "ops/expression.h"
#include "ops/matmul/products.h"

#include <string.h>

enum { MAX_LABELS = 64, MAX_OPERANDS = 64 };

typedef struct {
    size_t count;
    uint8_t at[ARRAY_MAX_RANK];
} label_list;

/* An array with one axis for each bit of `labels`, in rising order. No axis has the size 1. */
typedef struct {
    pk_value value;
    uint64_t labels;
} factor;

typedef struct {
    op_call *c;
    pk_type type;
    int64_t sizes[MAX_LABELS]; /* of the labels that some factor has */
    factor factors[MAX_OPERANDS];
    size_t count;
} contraction;

static uint64_t bit(size_t label)
{
    return (uint64_t)1 << label;
}

static size_t axis_of(uint64_t labels, size_t label)
{
    return (size_t)__builtin_popcountll(labels & (bit(label) - 1));
}

/* Lists three disjoint sets, one after another. */
static label_list list_labels(uint64_t first, uint64_t second, uint64_t third)
{
    label_list list = {0};
    const uint64_t sets[] = {first, second, third};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        for (uint64_t rest = sets[i]; rest; rest &= rest - 1)
            list.at[list.count++] = (uint8_t)__builtin_ctzll(rest);
    }
    return list;
}

static double size_of(const contraction *t, uint64_t labels)
{
    double size = 1;
    for (; labels; labels &= labels - 1)
        size *= (double)t->sizes[__builtin_ctzll(labels)];
    return size;
}

/* ---- Views ---- */

/* A repeated label takes a diagonal. An axis of size 1 is dropped, and so broadcasts. */
static factor make_factor(const contraction *t, pk_value value, label_list axes)
{
    const array *a = call_array(t->c, value);
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK] = {0};
    uint64_t labels = 0;
    if (!call_ok(t->c))
        return (factor){pk_nil()};
    for (size_t d = 0; d < a->rank; d++)
        labels |= a->shape[d] == 1 ? 0 : bit(axes.at[d]);
    for (size_t d = 0; d < a->rank; d++) {
        if (a->shape[d] != 1) {
            shape[axis_of(labels, axes.at[d])] = a->shape[d];
            strides[axis_of(labels, axes.at[d])] += a->strides[d];
        }
    }
    size_t rank = (size_t)__builtin_popcountll(labels);
    return (factor){call_view(t->c, a, 0, shape, strides, rank), labels};
}

/* A view with these axes. Those that the factor lacks have the size 1. */
static pk_value arrange(const contraction *t, factor f, label_list axes)
{
    const array *a = call_array(t->c, f.value);
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    for (size_t d = 0; d < axes.count; d++) {
        bool has_it = f.labels & bit(axes.at[d]);
        shape[d] = has_it ? a->shape[axis_of(f.labels, axes.at[d])] : 1;
        strides[d] = has_it ? a->strides[axis_of(f.labels, axes.at[d])] : 0;
    }
    return call_view(t->c, a, 0, shape, strides, axes.count);
}

static extents shape_of(const contraction *t, label_list axes)
{
    extents shape = {axes.count};
    for (size_t d = 0; d < axes.count; d++)
        shape.sizes[d] = t->sizes[axes.at[d]];
    return shape;
}

/* Copies only if the strides allow no view. */
static pk_value as_matrices(const contraction *t, factor f, uint64_t rows, uint64_t columns)
{
    uint64_t stack = f.labels & ~(rows | columns);
    int64_t shape[ARRAY_MAX_RANK + 2];
    size_t rank = 0;
    for (uint64_t rest = stack; rest; rest &= rest - 1)
        shape[rank++] = t->sizes[__builtin_ctzll(rest)];
    shape[rank++] = (int64_t)size_of(t, rows);
    shape[rank++] = (int64_t)size_of(t, columns);
    if (rank > ARRAY_MAX_RANK)
        return call_fail(t->c, PK_ERR_VALUE, "the operands have too many dimensions");
    return call_reshape(t->c, arrange(t, f, list_labels(stack, rows, columns)), shape, rank);
}

/* The positions of some of a factor's labels, as an `axis` argument. */
static pk_value axes_of(const contraction *t, uint64_t labels, uint64_t some)
{
    label_list list = list_labels(some, 0, 0);
    int64_t axes[ARRAY_MAX_RANK];
    for (size_t i = 0; i < list.count; i++)
        axes[i] = (int64_t)axis_of(labels, list.at[i]);
    return call_integers(t->c, axes, list.count);
}

/* ---- Contracting ---- */

static factor sum_all_but(const contraction *t, factor f, uint64_t kept)
{
    if (!(f.labels & ~kept))
        return f;
    return (factor){CALL(t->c, sum, f.value, axes_of(t, f.labels, f.labels & ~kept),
                         NAMED(dtype, call_type_name(t->c, t->type))),
                    f.labels & kept};
}

static factor contract_pair(const contraction *t, factor a, factor b, uint64_t kept)
{
    op_call *c = t->c;
    a = sum_all_but(t, a, kept | b.labels);
    b = sum_all_but(t, b, kept | a.labels);
    uint64_t all = a.labels | b.labels, inner = all & ~kept;
    uint64_t rows = a.labels & ~b.labels, columns = b.labels & ~a.labels;
    if (!inner) {
        label_list axes = list_labels(all, 0, 0);
        return (factor){CALL(c, multiply, arrange(t, a, axes), arrange(t, b, axes)), all};
    }
    if (!rows && !columns)
        return (factor){CALL(c, dot, a.value, b.value, axes_of(t, all, inner)), all & kept};
    pk_value product =
        CALL(c, matmul, as_matrices(t, a, rows, inner), as_matrices(t, b, inner, columns));
    label_list axes = list_labels(a.labels & b.labels & kept, rows, columns);
    extents shape = shape_of(t, axes);
    return make_factor(t, call_reshape(c, product, shape.sizes, shape.rank), axes);
}

/* Replaces the pair that costs least with its product. Pairs that share no label come last. */
static void contract_cheapest_pair(contraction *t, uint64_t result)
{
    uint64_t once = result, twice = 0, thrice = 0;
    for (size_t i = 0; i < t->count; i++) {
        thrice |= twice & t->factors[i].labels;
        twice |= once & t->factors[i].labels;
        once |= t->factors[i].labels;
    }
    struct {
        size_t first, second;
        uint64_t kept;
        bool is_outer;
        double cost;
    } best = {0};
    for (size_t j = 1; j < t->count; j++) {
        for (size_t i = 0; i < j; i++) {
            uint64_t a = t->factors[i].labels, b = t->factors[j].labels;
            uint64_t kept = ((a ^ b) & twice) | (a & b & thrice);
            double cost = product_cost(size_of(t, a | b), size_of(t, kept));
            bool is_outer = a && b && !(a & b);
            if (j > 1 && (is_outer == best.is_outer ? cost >= best.cost : is_outer))
                continue;
            best.first = i, best.second = j, best.kept = kept;
            best.is_outer = is_outer, best.cost = cost;
        }
    }
    factor *f = t->factors;
    f[best.first] = contract_pair(t, f[best.first], f[best.second], best.kept);
    f[best.second] = f[--t->count];
}

static void check_sizes(contraction *t, const array *a, const label_list *axes, size_t number)
{
    for (size_t d = 0; d < a->rank; d++) {
        int64_t *known = &t->sizes[axes->at[d]], size = a->shape[d];
        int64_t other = a->shape[(const uint8_t *)memchr(axes->at, axes->at[d], d + 1) - axes->at];
        if (other == size && size != 1 && *known != 1)
            other = *known;
        if (other != size)
            call_fail(
                t->c, PK_ERR_VALUE,
                "axis %zu of operand %zu has the size %lld, but its subscript stands for %lld", d,
                number, (long long)size, (long long)other);
        *known = size == 1 ? *known : size;
    }
}

/* The result has the labels below `rank`. */
static pk_value contract(op_call *c, const array *const *operands, const label_list *axes,
                         size_t count, size_t rank, pk_type type)
{
    contraction t = {c, type, .count = count};
    for (size_t label = 0; label < MAX_LABELS; label++)
        t.sizes[label] = 1;
    for (size_t i = 0; i < count; i++) {
        check_sizes(&t, operands[i], &axes[i], i);
        t.factors[i] = make_factor(&t, call_cast(c, array_value(operands[i]), type), axes[i]);
    }
    uint64_t labels = rank == MAX_LABELS ? UINT64_MAX : bit(rank) - 1;
    while (t.count > 1)
        contract_cheapest_pair(&t, labels);
    pk_value result = arrange(&t, sum_all_but(&t, t.factors[0], labels), list_labels(labels, 0, 0));
    if (count > 1)
        return call_packed(c, result, type);
    /* A sum of one term was left out, but must not give a view. */
    for (size_t d = 0; d < axes->count; d++) {
        if (axes->at[d] >= rank && !(t.factors[0].labels & ~labels))
            return CALL(c, copy, result);
    }
    return result;
}

/* ---- einsum ---- */

/* Until they are numbered, letters stand for themselves, and the axes of an ellipsis have the
 * codes 0, 1, ... from the right. */
enum { CODES = 128 };

static bool is_letter(char letter)
{
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

/* Reads the subscripts at *rest, with `dots` axes for an ellipsis. False if there is none. */
static bool read_subscripts(op_call *c, const char **rest, size_t dots, label_list *out)
{
    bool has_dots = false;
    out->count = 0;
    for (const char *at = *rest; *at && *at != ',' && strncmp(at, "->", 2) != 0; *rest = ++at) {
        bool is_dots = !has_dots && strncmp(at, "...", 3) == 0;
        size_t added = is_dots ? dots : is_letter(*at);
        if (!is_dots && !added && *at != ' ')
            call_fail(c, PK_ERR_VALUE, "expected a letter or one '...', but found '%s'", at);
        if (out->count + added > ARRAY_MAX_RANK)
            call_fail(c, PK_ERR_VALUE, "an array has at most %d dimensions", ARRAY_MAX_RANK);
        while (added-- && call_ok(c))
            out->at[out->count++] = is_dots ? (uint8_t)added : (uint8_t)*at;
        has_dots |= is_dots;
        at += is_dots ? 2 : 0;
    }
    return has_dots;
}

static void read_operand(op_call *c, const char **rest, size_t rank, size_t number, label_list *out)
{
    const char *start = *rest;
    if (read_subscripts(c, rest, 0, out) && out->count < rank)
        read_subscripts(c, &start, rank - out->count, out);
    if (out->count != rank)
        call_fail(c, PK_ERR_VALUE, "operand %zu has %zu dimensions, but %zu subscripts", number,
                  rank, out->count);
}

/* With no "->", the result has the ellipsis, and then the letters that occur once, sorted. */
static void read_result(op_call *c, const char *rest, const size_t *uses, label_list *out)
{
    char implied[CODES] = "...";
    size_t dots = 0, length = strlen(implied);
    while (dots < ARRAY_MAX_RANK && uses[dots])
        dots++;
    for (int code = 'A'; code < CODES; code++) {
        if (uses[code] == 1)
            implied[length++] = (char)code;
    }
    rest = *rest ? rest + strlen("->") : implied;
    read_subscripts(c, &rest, dots, out);
    if (*rest)
        call_fail(c, PK_ERR_VALUE, "expected a letter or one '...', but found '%s'", rest);
    for (size_t d = 0; d < out->count; d++) {
        if (!uses[out->at[d]] || memchr(out->at, out->at[d], d))
            call_fail(c, PK_ERR_VALUE, "the result's subscript '%c' %s", out->at[d],
                      uses[out->at[d]] ? "is repeated" : "is in no operand");
    }
}

/* Replaces codes with labels, in the order of their first appearance. */
static void number_labels(op_call *c, label_list *lists, size_t count)
{
    size_t numbers[CODES] = {0}, used = 0;
    for (label_list *list = lists; list < lists + count; list++) {
        for (uint8_t *code = list->at; code < list->at + list->count; code++) {
            if (!numbers[*code])
                numbers[*code] = ++used;
            *code = (uint8_t)(numbers[*code] - 1);
        }
    }
    if (used > MAX_LABELS)
        call_fail(c, PK_ERR_VALUE, "the operands have too many dimensions");
}

/* As in NumPy, a wider `out` widens the sums too. */
static pk_type choose_type(op_call *c, const array *const *operands, size_t count, pk_value dtype,
                           const array *out, bool is_unsafe)
{
    pk_type own = PK_TYPE_BOOL;
    for (size_t i = 0; i < count; i++)
        own = element_promote(own, operands[i]->type);
    pk_type type = call_type(c, dtype, out ? element_promote(own, out->type) : own);
    if (!is_unsafe)
        (void)ATTEMPT(c, type_check_store(own, type));
    return type;
}

static pk_value einsum(op_call *c, const pk_value *args)
{
    enum { SUBSCRIPTS, OPERANDS, OUT, DTYPE, ORDER, CASTING };
    size_t count, terms = 1, uses[CODES] = {0};
    const pk_value *given = call_items(c, args[OPERANDS], &count);
    const char *rest = pk_string_text(args[SUBSCRIPTS], NULL);
    if (!rest)
        return call_fail(c, PK_ERR_TYPE, "the subscripts must be a string, such as \"ij,jk->ik\"");
    for (const char *at = rest; *at && strncmp(at, "->", 2) != 0; at++)
        terms += *at == ',';
    if (terms != count)
        return call_fail(c, PK_ERR_VALUE, "the subscripts are for %zu operands, not %zu", terms,
                         count);
    if (count > MAX_OPERANDS)
        return call_fail(c, PK_ERR_VALUE, "there may be at most %d operands", MAX_OPERANDS);
    const array *operands[MAX_OPERANDS];
    label_list lists[1 + MAX_OPERANDS], *axes = lists + 1;
    for (size_t i = 0; i < count; i++, rest += *rest == ',') {
        operands[i] = call_array(c, given[i]);
        read_operand(c, &rest, operands[i]->rank, i, &axes[i]);
        for (size_t d = 0; d < axes[i].count; d++)
            uses[axes[i].at[d]]++;
    }
    read_result(c, rest, uses, lists);
    number_labels(c, lists, 1 + count);
    bool is_unsafe = call_choice(c, args[CASTING], "casting", "same_kind|safe|unsafe") == 2;
    bool has_order = call_choice(c, args[ORDER], "order", "K|A|C|F") >= 2;
    pk_type type = choose_type(c, operands, count, args[DTYPE], value_array(args[OUT]), is_unsafe);
    pk_value result =
        call_ok(c) ? contract(c, operands, axes, count, lists->count, type) : pk_nil();
    if (is_unsafe && c->out.tag != PK_NIL)
        result = call_cast(c, result, call_array(c, c->out)->type);
    return has_order ? CALL(c, asarray, result, NAMED(order, args[ORDER])) : result;
}

/* ---- tensordot ---- */

static void read_summed_axes(op_call *c, pk_value axes, const array *const *operands,
                             extents summed[2])
{
    int64_t length = 0;
    error_pause();
    bool is_pair = pk_length(axes, &length) == PK_OK;
    error_resume();
    if (is_pair) {
        size_t count;
        const pk_value *pair = call_items(c, axes, &count);
        uint64_t set;
        if (count != 2)
            call_fail(c, PK_ERR_VALUE, "'axes' must be a number, or the axes of both operands");
        for (size_t i = 0; i < 2; i++)
            (void)ATTEMPT(c, arguments_axes(pair[i], operands[i]->rank, &set, &summed[i]));
        return;
    }
    size_t most = operands[0]->rank < operands[1]->rank ? operands[0]->rank : operands[1]->rank;
    size_t count = summed[0].rank = summed[1].rank =
        (size_t)call_integer(c, axes, "'axes'", 0, (int64_t)most);
    for (size_t d = 0; d < count; d++) {
        summed[0].sizes[d] = (int64_t)(operands[0]->rank - count + d);
        summed[1].sizes[d] = (int64_t)d;
    }
}

static pk_value tensordot(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]), *b = value_array(args[1]), *operands[] = {a, b};
    extents summed[2] = {0};
    read_summed_axes(c, args[2], operands, summed);
    size_t count = summed[0].rank, rank = 0;
    bool fits = call_ok(c) && count == summed[1].rank;
    for (size_t d = 0; d < count && fits; d++)
        fits = a->shape[summed[0].sizes[d]] == b->shape[summed[1].sizes[d]];
    if (!fits)
        return call_refuse_shapes(c, "shapes %s and %s differ along the axes to sum", a, b);
    if (!call_ok(c) || a->rank + b->rank - count > MAX_LABELS)
        return call_fail(c, PK_ERR_VALUE, "the operands have too many dimensions");
    label_list axes[] = {{a->rank}, {b->rank}};
    for (size_t i = 0; i < 2; i++) {
        memset(axes[i].at, MAX_LABELS, sizeof axes[i].at);
        for (size_t d = 0; d < count; d++)
            axes[i].at[summed[i].sizes[d]] = (uint8_t)(a->rank + b->rank - 2 * count + d);
        for (size_t d = 0; d < axes[i].count; d++)
            axes[i].at[d] = axes[i].at[d] == MAX_LABELS ? (uint8_t)rank++ : axes[i].at[d];
    }
    return contract(c, operands, axes, 2, rank, element_promote(a->type, b->type));
}

const function_row einsum_functions[] = {
    {"einsum",
     "subscripts, *operands, out=nil, dtype=nil, order='K', casting='same_kind', optimize=false",
     "sums products over the axes that subscripts name", einsum},
    {"tensordot|linalg.tensordot", "@x1|a, @x2|b, axes=2", "sums products over pairs of axes",
     tensordot},
    {NULL},
};
