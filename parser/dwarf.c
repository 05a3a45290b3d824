/* dwarf.c: assembles two of PTX's debug sections, and decodes their entries. */
#include "parser/dwarf.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

enum { MAX_ABBREVIATIONS = 4096, OP_PLUS_UCONST = 0x23 };

enum {
    AT_NAME = 0x03,
    AT_BYTE_SIZE = 0x0b,
    AT_BIT_OFFSET = 0x0c,
    AT_BIT_SIZE = 0x0d,
    AT_UPPER_BOUND = 0x2f,
    AT_COUNT = 0x37,
    AT_MEMBER_LOCATION = 0x38,
    AT_ENCODING = 0x3e,
    AT_TYPE = 0x49,
    AT_LINKAGE_NAME = 0x2007,
};

/* The forms that NVIDIA's compilers use. */
enum {
    FORM_ADDRESS = 0x01,
    FORM_BLOCK2 = 0x03,
    FORM_DATA2 = 0x05,
    FORM_DATA4 = 0x06,
    FORM_DATA8 = 0x07,
    FORM_STRING = 0x08,
    FORM_BLOCK = 0x09,
    FORM_BLOCK1 = 0x0a,
    FORM_DATA1 = 0x0b,
    FORM_FLAG = 0x0c,
    FORM_SDATA = 0x0d,
    FORM_UDATA = 0x0f,
    FORM_REF4 = 0x13,
};

/* ---- Sections ---- */

/* What follows the brace in `.section NAME {`; or NULL. */
static const char *find_section(const char *ptx, const char *name)
{
    for (const char *at = ptx; (at = strstr(at, ".section"));) {
        at += strlen(".section");
        at += strspn(at, BLANKS);
        if (strncmp(at, name, strlen(name)) != 0)
            continue;
        at += strlen(name);
        at += strspn(at, BLANKS);
        if (*at == '{')
            return at + 1;
    }
    return NULL;
}

/* section := ('.b' BITS value (',' value)* | label ':')* '}'. A value that is a symbol gives 0. */
static void assemble(const char *at, text *out)
{
    size_t width = 0;
    while (at && *(at += strspn(at, BLANKS ",")) && *at != '}') {
        bool is_comment = at[0] == '/' && at[1] == '/';
        size_t length = strcspn(at, is_comment ? "\n" : BLANKS ",}");
        if (at[0] == '.' && at[1] == 'b') {
            width = strtoul(at + 2, NULL, 10) / 8;
        } else if (!is_comment && at[length - 1] != ':' && width <= sizeof(uint64_t)) {
            uint64_t value = isdigit((unsigned char)*at) || *at == '-' ? strtoull(at, NULL, 0) : 0;
            text_append(out, (const char *)&value, width);
        }
        at += length;
    }
}

/* ---- Bytes ---- */

/* Past the end every read gives 0, and sets `failed`. */
typedef struct {
    const char *at;
    size_t left;
    bool failed;
} reader;

static reader take(reader *r, uint64_t size)
{
    r->failed |= size > r->left;
    reader part = {r->at, r->failed ? 0 : size};
    r->at += part.left;
    r->left -= part.left;
    return part;
}

static uint64_t get_fixed(reader *r, size_t size)
{
    reader bytes = take(r, size);
    uint64_t value = 0;
    memcpy(&value, bytes.at, bytes.left);
    return value;
}

static uint64_t get_leb128(reader *r)
{
    uint64_t value = 0;
    for (uint64_t shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = get_fixed(r, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
    }
    return value;
}

/* ---- Entries ---- */

typedef struct {
    uint64_t number;
    const char *string;
    reader block;
} attribute;

static attribute get_attribute(reader *r, uint64_t form)
{
    static const size_t widths[] = {
        [FORM_ADDRESS] = 8, [FORM_BLOCK2] = 2, [FORM_DATA2] = 2, [FORM_DATA4] = 4, [FORM_DATA8] = 8,
        [FORM_BLOCK1] = 1,  [FORM_DATA1] = 1,  [FORM_FLAG] = 1,  [FORM_REF4] = 4,
    };
    attribute found = {.string = ""};
    if (form == FORM_STRING)
        found.string = take(r, strnlen(r->at, r->left) + 1).at;
    else if (form == FORM_BLOCK || form == FORM_SDATA || form == FORM_UDATA)
        found.number = get_leb128(r);
    else if (form <= FORM_REF4 && widths[form])
        found.number = get_fixed(r, widths[form]);
    else
        r->failed = true;
    if (form == FORM_BLOCK || form == FORM_BLOCK1 || form == FORM_BLOCK2)
        found.block = take(r, found.number);
    return found;
}

static void note_attribute(uint64_t name, attribute value, dwarf_entry *entry)
{
    if (name == AT_NAME) {
        entry->name = value.string;
    } else if (name == AT_LINKAGE_NAME) {
        entry->symbol = value.string;
    } else if (name == AT_TYPE) {
        entry->type = value.number;
    } else if (name == AT_BYTE_SIZE) {
        entry->size = value.number;
    } else if (name == AT_ENCODING) {
        entry->encoding = value.number;
    } else if (name == AT_COUNT || name == AT_UPPER_BOUND) {
        entry->count = value.number + (name == AT_UPPER_BOUND);
    } else if (name == AT_BIT_SIZE) {
        entry->bit_count = value.number;
    } else if (name == AT_BIT_OFFSET) {
        entry->bit_offset = value.number;
    } else if (name == AT_MEMBER_LOCATION) {
        entry->has_offset = true;
        if (!value.block.at)
            entry->offset = value.number;
        else if (get_fixed(&value.block, 1) == OP_PLUS_UCONST)
            entry->offset = get_leb128(&value.block);
        else
            entry->offset = UINT32_MAX; /* computed at run time, so outside any struct */
    }
}

/* abbreviation := code tag has-children (attribute form)* 0 0 */
static void index_abbreviations(reader r, reader table[MAX_ABBREVIATIONS])
{
    for (uint64_t code; (code = get_leb128(&r)) && code < MAX_ABBREVIATIONS;) {
        table[code] = r;
        get_leb128(&r);
        get_fixed(&r, 1);
        while (get_leb128(&r))
            get_leb128(&r);
        get_leb128(&r);
    }
}

/* Returns whether it has children. */
static bool get_entry(reader *r, reader abbreviation, dwarf_entry *out)
{
    out->name = out->symbol = "";
    out->tag = get_leb128(&abbreviation);
    bool has_children = get_fixed(&abbreviation, 1);
    for (uint64_t name; !r->failed && (name = get_leb128(&abbreviation));)
        note_attribute(name, get_attribute(r, get_leb128(&abbreviation)), out);
    return has_children;
}

/* A compile makes only one DWARF unit.
 *
 * unit := length version abbreviations address-size (entry | 0)* */
static pk_status get_entries(const reader table[MAX_ABBREVIATIONS], dwarf *out)
{
    reader whole = {out->section.data, out->section.length};
    reader r = take(&whole, get_fixed(&whole, 4));
    take(&r, 2 + 4 + 1);
    for (size_t depth = 0, capacity = 0; r.left && !r.failed;) {
        dwarf_entry entry = {(uint64_t)(r.at - out->section.data), .depth = depth};
        uint64_t code = get_leb128(&r);
        if (!code) {
            depth -= depth > 0;
            continue;
        }
        if ((r.failed |= code >= MAX_ABBREVIATIONS || !table[code].at))
            break;
        depth += get_entry(&r, table[code], &entry);
        if (out->count == capacity) {
            dwarf_entry *more =
                reallocarray(out->entries, capacity = 2 * capacity + 64, sizeof entry);
            if (!more)
                return error_no_memory();
            out->entries = more;
        }
        out->entries[out->count++] = entry;
    }
    if (r.failed)
        out->count = 0;
    return PK_OK;
}

pk_status dwarf_read(const char *ptx, dwarf *out)
{
    *out = (dwarf){0};
    assemble(find_section(ptx, ".debug_info"), &out->section);
    if (!out->section.length || out->section.failed)
        return text_status(&out->section);
    text abbreviations = {0};
    assemble(find_section(ptx, ".debug_abbrev"), &abbreviations);
    reader *table = abbreviations.failed ? NULL : calloc(MAX_ABBREVIATIONS, sizeof *table);
    if (table)
        index_abbreviations((reader){text_string(&abbreviations), abbreviations.length}, table);
    pk_status status = table ? get_entries(table, out) : error_no_memory();
    free(table);
    text_free(&abbreviations);
    return status;
}

void dwarf_free(dwarf *self)
{
    text_free(&self->section);
    free(self->entries);
    *self = (dwarf){0};
}

static int by_position(const void *key, const void *entry)
{
    uint64_t a = *(const uint64_t *)key, b = ((const dwarf_entry *)entry)->position;
    return (a > b) - (a < b);
}

const dwarf_entry *dwarf_type(const dwarf *self, const dwarf_entry *entry)
{
    return bsearch(&entry->type, self->entries, self->count, sizeof *entry, by_position);
}

const dwarf_entry *dwarf_child(const dwarf *self, const dwarf_entry *parent,
                               const dwarf_entry *previous)
{
    const dwarf_entry *end = self->entries + self->count, *at = (previous ? previous : parent) + 1;
    while (at < end && at->depth > parent->depth + 1)
        at++;
    return at < end && at->depth > parent->depth ? at : NULL;
}
