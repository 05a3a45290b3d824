/* dwarf.h: the debug information in PTX that was compiled with -G, as far as types need it. */
#ifndef PARSER_DWARF_H
#define PARSER_DWARF_H

#include "core/text.h"

enum {
    DWARF_ARRAY = 0x01,
    DWARF_CLASS = 0x02,
    DWARF_ENUM = 0x04,
    DWARF_PARAMETER = 0x05,
    DWARF_MEMBER = 0x0d,
    DWARF_POINTER = 0x0f,
    DWARF_REFERENCE = 0x10,
    DWARF_STRUCT = 0x13,
    DWARF_TYPEDEF = 0x16,
    DWARF_UNION = 0x17,
    DWARF_INHERITANCE = 0x1c,
    DWARF_DIMENSION = 0x21,
    DWARF_BASE_TYPE = 0x24,
    DWARF_CONST = 0x26,
    DWARF_FUNCTION = 0x2e,
    DWARF_VOLATILE = 0x35,
    DWARF_RESTRICT = 0x37,
};

/* The encodings of base types. */
enum { DWARF_BOOL = 2, DWARF_FLOAT = 4, DWARF_SIGNED = 5, DWARF_SIGNED_CHAR = 6 };

/* A field that the entry does not give is 0 or "". */
typedef struct {
    uint64_t position; /* in the section */
    uint64_t tag, depth;
    const char *name, *symbol;
    uint64_t type; /* the position of its type's entry */
    uint64_t size, encoding;
    uint64_t count; /* of a dimension */
    bool has_offset;
    uint64_t offset;                /* of a member */
    uint64_t bit_count, bit_offset; /* the offset counts from the top of `size` bytes */
} dwarf_entry;

typedef struct {
    text section;         /* which the strings point into */
    dwarf_entry *entries; /* each is followed by its descendants */
    size_t count;
} dwarf;

/* Safe on any text. *out has no entries if there is no debug information that can be read.
 * Free it whatever this returns. */
pk_status dwarf_read(const char *ptx, dwarf *out);
void dwarf_free(dwarf *);

/* The entry that `type` refers to; or NULL. */
const dwarf_entry *dwarf_type(const dwarf *, const dwarf_entry *);

/* The child of `parent` that follows `previous`, or the first if that is NULL; or NULL. */
const dwarf_entry *dwarf_child(const dwarf *, const dwarf_entry *parent,
                               const dwarf_entry *previous);

#endif
