/* bandwidth.c: see bandwidth.h. */
#include "parser/bandwidth.h"

#include "parser/csv.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FROM, TO, RATE, FIELDS };
static const char *const field_names[FIELDS] = {"From", "To", "Bandwidth"};

enum { PLACES = 1 + BANDWIDTH_DEVICES }; /* the host, and then the devices */

typedef struct {
    locale_t plain;
    size_t columns[FIELDS], width, row_count;
    double rates[PLACES][PLACES];
} reading;

/* With a decimal point or a decimal comma. */
static bool read_number(const reading *r, const char *cell, double *out)
{
    char digits[CSV_CELL_SIZE], *end;
    memcpy(digits, cell, sizeof digits);
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    *out = strtod_l(digits, &end, r->plain);
    return end != digits && !*end && !digits[strspn(digits, "0123456789+-.eE")] && isfinite(*out);
}

/* More may follow the name, as in "Bandwidth (GB/s)". */
static bool is_heading(const reading *r, const char *cell, const char *name)
{
    size_t length = strlen(name);
    return strncasecmp_l(cell, name, length, r->plain) == 0 && strchr(" ([_", cell[length]);
}

/* Three columns under other names are in GrCUDA's order, since GrCUDA ignores the header. */
static pk_status read_header(reading *r, const csv_row *row)
{
    const char *missing = NULL;
    size_t found = 0;
    for (size_t field = 0; field < FIELDS; field++) {
        size_t i = 0;
        while (i < CSV_COLUMNS && !is_heading(r, row->cells[i], field_names[field]))
            i++;
        if (i < CSV_COLUMNS) {
            r->columns[field] = i;
            found++;
        } else if (!missing) {
            missing = field_names[field];
        }
    }
    r->width = row->count;
    bool is_in_order = r->columns[FROM] == FROM && r->columns[TO] == TO && r->columns[RATE] == RATE;
    if (found < FIELDS && !(is_in_order && row->count == FIELDS))
        return error_set(PK_ERR_SYNTAX, "no column is named %s: expected From,To,Bandwidth",
                         missing);
    return PK_OK;
}

static pk_status read_field(const reading *r, const csv_row *row, size_t field, double *out)
{
    const char *cell = row->cells[r->columns[field]], *name = field_names[field];
    if (!*cell)
        return error_set(PK_ERR_SYNTAX, "%s is empty", name);
    bool is_number = read_number(r, cell, out);
    if (field == RATE && !(is_number && *out >= 0))
        return error_set(PK_ERR_SYNTAX, "%s must be a number of GB/s, not '%s'", name, cell);
    if (field != RATE && !(is_number && *out >= -1 && *out == floor(*out)))
        return error_set(PK_ERR_SYNTAX,
                         "%s must be a device's number, or -1 for the host, not '%s'", name, cell);
    return PK_OK;
}

static pk_status read_link(reading *r, const csv_row *row)
{
    double values[FIELDS];
    if (row->count > r->width)
        return error_set(PK_ERR_SYNTAX, "expected %zu cells, found %zu", r->width, row->count);
    for (size_t field = 0; field < FIELDS; field++)
        TRY(read_field(r, row, field, &values[field]));
    if (values[FROM] < BANDWIDTH_DEVICES && values[TO] < BANDWIDTH_DEVICES)
        r->rates[1 + (int)values[FROM]][1 + (int)values[TO]] = values[RATE];
    r->row_count++;
    return PK_OK;
}

static pk_status read_rows(reading *r, csv_reader *file)
{
    for (bool is_first = true;; is_first = false) {
        csv_row row;
        double number;
        TRY(csv_next(file, &row));
        if (!row.count)
            break;
        bool is_header = is_first && !read_number(r, row.cells[0], &number);
        pk_status status = is_header ? read_header(r, &row) : read_link(r, &row);
        if (status != PK_OK)
            return error_prefix(status, "line %zu: ", row.line);
    }
    if (!r->row_count)
        return error_set(PK_ERR_SYNTAX, "it has no rates: expected From,To,Bandwidth, and then "
                                        "rows such as -1,0,11.2");
    return PK_OK;
}

static double link_rate(const reading *r, size_t a, size_t b)
{
    double there = r->rates[a][b], back = r->rates[b][a];
    return there > 0 && back > 0 ? there / 2 + back / 2 : there + back;
}

pk_status bandwidth_parse(const char *bytes, size_t size, bandwidth_table *out)
{
    *out = (bandwidth_table){0};
    csv_reader file;
    TRY(csv_open(bytes, size, &file));
    reading r = {newlocale(LC_ALL_MASK, "C", (locale_t)0), {FROM, TO, RATE}, FIELDS};
    if (!r.plain)
        return error_no_memory();
    pk_status status = read_rows(&r, &file);
    freelocale(r.plain);
    for (size_t a = 0; status == PK_OK && a < BANDWIDTH_DEVICES; a++) {
        out->host[a] = link_rate(&r, 0, 1 + a);
        for (size_t b = 0; b < BANDWIDTH_DEVICES; b++)
            out->peer[a][b] = link_rate(&r, 1 + a, 1 + b);
    }
    return status;
}
