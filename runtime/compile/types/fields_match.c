/* fields_match.c: pairs each field that the kernel wants with one that the host gave, and converts
 * it.
 *
 * Invariant: two fields are never paired if the name of one belongs to a different field of the
 * other struct. */
#include "compile/types/fields_match.h"

#include "core/element.h"
#include "core/value.h"

#include <inttypes.h>
#include <string.h>

static uint32_t width_of(const struct_field *f)
{
    return (uint32_t)pk_type_size(f->element);
}

static uint32_t end_of(const struct_field *f)
{
    return f->offset + f->count * width_of(f);
}

/* ---- Names, whose parts are separated by dots ---- */

/* "real" and "imag" count as "re" and "im". */
static size_t significant_length(const char *part)
{
    size_t length = strcspn(part, ".");
    return length == 4 && (memcmp(part, "real", 4) == 0 || memcmp(part, "imag", 4) == 0) ? 2
                                                                                         : length;
}

static bool same_part(const char *a, const char *b)
{
    size_t length = significant_length(a);
    return length == significant_length(b) && memcmp(a, b, length) == 0;
}

static const char *next_part(const char *part)
{
    const char *dot = strchr(part, '.');
    return dot ? dot + 1 : NULL;
}

static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* `part` points into `name`. Returns whether some field has the same parts before it, and then the
 * part `other`. */
static bool has_sibling(const field_list *list, const char *name, const char *part,
                        const char *other)
{
    size_t parent = (size_t)(part - name);
    for (size_t i = 0; i < list->count; i++)
        if (strncmp(list->items[i].name, name, parent) == 0 &&
            same_part(list->items[i].name + parent, other))
            return true;
    return false;
}

static bool names_clash(const field_match *m, const char *given, const char *wanted)
{
    if (!*given || !*wanted || strcmp(given, wanted) == 0)
        return false;
    for (const char *g = given, *w = wanted; g && w; g = next_part(g), w = next_part(w))
        if (!same_part(g, w) &&
            (has_sibling(&m->wanted, wanted, w, g) || has_sibling(&m->given, given, g, w)))
            return true;
    /* One side may be nested where the other is flat. */
    const char *g = last_part(given), *w = last_part(wanted);
    return !same_part(g, w) && has_sibling(&m->wanted, wanted, w, g);
}

/* ---- In place ---- */

/* Whether `given` has the number that is wanted at this offset. */
static bool supplies(const field_match *m, const struct_field *given, const struct_field *wanted,
                     uint32_t offset)
{
    if (offset < given->offset || offset >= end_of(given))
        return false;
    uint32_t width = width_of(wanted);
    bool has_same_type =
        given->element == wanted->element ||
        (wanted->flags & FIELD_TAKES_BITS && element_is_integer_or_bool(given->element));
    bool has_same_place = width_of(given) == width &&
                          given->offset % width == wanted->offset % width &&
                          given->first_bit == wanted->first_bit &&
                          given->bit_count == wanted->bit_count && !(given->flags & FIELD_SWAPPED);
    return (given->flags & FIELD_RAW || (has_same_type && has_same_place)) &&
           !names_clash(m, given->name, wanted->name);
}

static bool is_supplied(const field_match *m, const struct_field *wanted)
{
    for (uint32_t offset = wanted->offset; offset < end_of(wanted);) {
        const struct_field *given = m->given.items, *end = given + m->given.count;
        while (given < end && !supplies(m, given, wanted, offset))
            given++;
        if (given == end)
            return false;
        offset = end_of(given);
    }
    return true;
}

static bool is_wanted(const field_match *m, const struct_field *given)
{
    for (const struct_field *w = m->wanted.items; w < m->wanted.items + m->wanted.count; w++) {
        uint32_t offset = w->offset > given->offset ? w->offset : given->offset;
        if (offset < end_of(w) && supplies(m, given, w, offset))
            return true;
    }
    return false;
}

/* A union's member may be omitted, if every given field that overlaps it supplies another
 * member. */
static bool may_be_left_out(const field_match *m, const struct_field *wanted)
{
    for (const struct_field *g = m->given.items; g < m->given.items + m->given.count; g++)
        if (g->offset < end_of(wanted) && wanted->offset < end_of(g) && !is_wanted(m, g))
            return false;
    return wanted->flags & FIELD_IN_UNION;
}

const struct_field *fields_match_in_place(const field_match *m)
{
    for (const struct_field *w = m->wanted.items; w < m->wanted.items + m->wanted.count; w++)
        if (!is_supplied(m, w) && !may_be_left_out(m, w))
            return w;
    return NULL;
}

/* ---- One number ---- */

/* What a field's type implies, worked out once for a whole array of structs. */
typedef struct {
    pk_type element;
    uint32_t width, first_bit;
    uint64_t mask;
    bool is_swapped, is_signed, is_float;
} number_format;

static number_format format_of(const struct_field *f)
{
    uint32_t bits = f->bit_count ? f->bit_count : 8 * width_of(f);
    return (number_format){f->element,
                           width_of(f),
                           f->first_bit,
                           UINT64_MAX >> (64 - bits),
                           f->flags & FIELD_SWAPPED,
                           element_is_signed_integer(f->element),
                           !element_is_integer_or_bool(f->element)};
}

static uint64_t in_order(const number_format *f, uint64_t word)
{
    return f->is_swapped ? __builtin_bswap64(word) >> (64 - 8 * f->width) : word;
}

/* `at` is the element, and not the struct. */
static uint64_t load_bits(const number_format *f, const unsigned char *at)
{
    uint64_t word = 0;
    element_move(&word, at, f->width);
    return in_order(f, word) >> f->first_bit & f->mask;
}

static void store_bits(const number_format *f, uint64_t bits, unsigned char *at)
{
    uint64_t word = 0;
    element_move(&word, at, f->width);
    word = in_order(f, word) & ~(f->mask << f->first_bit);
    word = in_order(f, word | (bits & f->mask) << f->first_bit);
    element_move(at, &word, f->width);
}

static pk_value load(const number_format *f, const unsigned char *at)
{
    uint64_t bits = load_bits(f, at);
    if (f->is_signed && bits > f->mask / 2)
        bits |= ~f->mask;
    return element_load(f->element, &bits);
}

static pk_status to_bits(const number_format *f, bool takes_bits, pk_value value, uint64_t *out)
{
    uint64_t max = f->element == PK_TYPE_BOOL ? 1 : f->mask >> (f->is_signed && !takes_bits);
    int64_t min = f->is_signed || takes_bits ? -(int64_t)(f->mask / 2) - 1 : 0;
    if (value.tag == PK_FLOAT) {
        int64_t whole;
        TRY(element_integer(value, "as an integer", INT64_MIN, INT64_MAX, &whole));
        value = pk_int(whole);
    }
    *out = value.as.u;
    if (value.tag == PK_INT && value.as.i < 0 ? value.as.i >= min : value.as.u <= max)
        return PK_OK;
    return error_set(PK_ERR_VALUE, "the value is not in the range %" PRId64 " to %" PRIu64, min,
                     max);
}

static pk_status store(const number_format *f, bool takes_bits, pk_value value, unsigned char *at)
{
    uint64_t bits = 0;
    TRY(f->is_float && (value.tag == PK_FLOAT || !takes_bits)
            ? element_store(f->element, value, &bits)
            : to_bits(f, takes_bits, value, &bits));
    store_bits(f, bits, at);
    return PK_OK;
}

pk_status field_store(const struct_field *f, uint32_t index, pk_value number, unsigned char *to)
{
    to += f->offset + (size_t)index * width_of(f);
    if (!(f->flags & FIELD_TAKES_BITS) && !f->bit_count)
        return element_store(f->element, number, to);
    TRY(element_unwrap(&number));
    if (number.tag != PK_BOOL && !value_is_number(number))
        return error_set(PK_ERR_TYPE, "needs an integer, not a value of type %s",
                         value_kind(number));
    if (number.tag == PK_FLOAT && f->flags & FIELD_IS_ENCODED)
        return error_set(PK_ERR_TYPE, "needs its bits, as an integer, and not a float");
    number_format format = format_of(f);
    return store(&format, f->flags & FIELD_TAKES_BITS, number, to);
}

static pk_status check_convertible(const struct_field *f, const struct_field *given)
{
    bool is_float = !element_is_integer_or_bool(f->element);
    bool gives_float = !element_is_integer_or_bool(given->element);
    bool takes_bits = f->flags & FIELD_TAKES_BITS || given->flags & FIELD_RAW;
    /* A host without 16-bit floats keeps their bits in integers. So an integer given for such a
     * float could be a value or bits. */
    bool is_ambiguous =
        is_float ? width_of(f) == 2 && !gives_float && !takes_bits : takes_bits && gives_float;
    if (!is_ambiguous && !(given->flags & FIELD_RAW && width_of(f) > 1))
        return PK_OK;
    return error_set(PK_ERR_TYPE, "needs %s, not %s",
                     is_float || !gives_float ? pk_type_name(f->element) : "an integer",
                     given->flags & FIELD_RAW ? "bytes" : pk_type_name(given->element));
}

/* ---- Whole structs ---- */

static const struct_field *find_by_name(const field_list *list, const struct_field *f)
{
    for (const struct_field *other = list->items; other < list->items + list->count; other++)
        if (other->count == f->count && strcmp(other->name, f->name) == 0)
            return other;
    return NULL;
}

/* A base class may have a field of the same name as the derived one. */
static bool all_are_named(const field_match *m)
{
    for (const struct_field *w = m->wanted.items; w < m->wanted.items + m->wanted.count; w++)
        if (!find_by_name(&m->given, w) || find_by_name(&m->wanted, w) != w)
            return false;
    return true;
}

static uint64_t count_numbers(const field_list *list)
{
    uint64_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += list->items[i].count;
    return count;
}

/* One number of each layout. */
typedef struct {
    const struct_field *given, *wanted;
    size_t given_offset, wanted_offset;
} number_pair;

/* Converts that number in every struct: back, if there is a `before`. The loop is hot. */
__attribute__((flatten)) static pk_status convert_pair(number_pair pair, struct_arrays all,
                                                       const unsigned char *before)
{
    TRY(check_convertible(pair.wanted, pair.given));
    bool takes_bits = pair.wanted->flags & FIELD_TAKES_BITS || pair.given->flags & FIELD_RAW;
    number_format formats[] = {format_of(pair.given), format_of(pair.wanted)};
    const number_format *g = &formats[0], *w = &formats[1];
    bool is_same = g->element == w->element && g->mask == w->mask;
    for (size_t i = 0; i < all.count; i++) {
        size_t at = i * all.wanted_size + pair.wanted_offset;
        unsigned char *given = all.given + i * all.given_size + pair.given_offset;
        pk_status status = PK_OK;
        if (!before && is_same)
            store_bits(w, load_bits(g, given), all.wanted + at);
        else if (!before)
            status = store(w, takes_bits, load(g, given), all.wanted + at);
        else if (load_bits(w, all.wanted + at) != load_bits(w, before + at))
            status = store(g, takes_bits, load(w, all.wanted + at), given);
        if (status != PK_OK)
            return all.count > 1 ? error_prefix(status, "in element %zu, ", i) : status;
    }
    return PK_OK;
}

static pk_status convert(const field_match *m, struct_arrays all, const unsigned char *before)
{
    bool by_name = all_are_named(m);
    uint64_t given_count = count_numbers(&m->given), wanted_count = count_numbers(&m->wanted);
    if (!by_name && given_count != wanted_count)
        return error_set(PK_ERR_TYPE,
                         "needs fields with the struct's names, or its %" PRIu64
                         " numbers in order, not %" PRIu64,
                         wanted_count, given_count);
    const struct_field *given = m->given.items;
    uint32_t index = 0;
    for (const struct_field *w = m->wanted.items; w < m->wanted.items + m->wanted.count; w++) {
        if (by_name)
            given = find_by_name(&m->given, w);
        for (uint32_t i = 0; i < w->count; i++) {
            if ((!i || !index) && names_clash(m, given->name, w->name))
                return error_set(PK_ERR_TYPE, "the field '%s' is given in the place of '%s'",
                                 given->name, w->name);
            number_pair pair = {given, w, given->offset + (size_t)index * width_of(given),
                                w->offset + (size_t)i * width_of(w)};
            pk_status status = convert_pair(pair, all, before);
            if (status != PK_OK)
                return *w->name ? error_prefix(status, "field '%s': ", w->name) : status;
            index = (index + 1) % given->count;
            given += index == 0;
        }
    }
    return PK_OK;
}

pk_status fields_convert(const field_match *m, struct_arrays all)
{
    return convert(m, all, NULL);
}

pk_status fields_convert_back(const field_match *m, struct_arrays all, const unsigned char *before)
{
    return convert(m, all, before);
}
