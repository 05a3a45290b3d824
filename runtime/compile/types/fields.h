/* fields.h: the layout of a struct, for a kernel's parameter or for a host's record.
 *
 * A layout is kept as text, with a line for each field: docs/internals/formats.md has the format.
 * Nested structs are flattened. So a record that is declared like its parameter has the same
 * text. */
#ifndef COMPILE_TYPES_FIELDS_H
#define COMPILE_TYPES_FIELDS_H

#include "core/text.h"

/* Bundles store these values, so they must not change. */
enum {
    FIELD_SWAPPED = 1,
    FIELD_TAKES_BITS = 2, /* any integer supplies its bits: an enum, a pointer, an fp8 */
    FIELD_IN_UNION = 4,
    FIELD_RAW = 8,         /* raw bytes of a record, which match any field unchecked */
    FIELD_IS_ENCODED = 16, /* its bits are those of a float that has no pk_type here, as an fp8's */
    FIELD_TARGET = 256,    /* a pointer adds this times its target's number: see targets.h */
};

/* `count` numbers in a row. */
typedef struct {
    uint32_t offset;
    pk_type element;
    uint32_t count;
    uint32_t first_bit, bit_count; /* of a bit-field, from the element's lowest bit; else 0 */
    uint32_t flags;
    const char *name; /* "points.0.x"; empty if it has none */
} struct_field;

/* Appends the field's line. */
void fields_add(text *layout, const struct_field *);

typedef struct {
    struct_field *items;
    size_t count;
} field_list;

bool fields_have_union(const field_list *);

/* Safe on any text: it fails unless every field lies within `size` bytes. The caller frees
 * out->items even on failure. */
pk_status fields_read(const char *layout, uint32_t size, field_list *out);

#endif
