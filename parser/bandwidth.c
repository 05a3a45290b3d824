/* bandwidth.c: finds the header of a table of transfer rates, and reads its rows. */
#include "parser/bandwidth.h"

#include "parser/csv.h"
#include "parser/utf8.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FROM, TO, RATE, FIELDS };
static const char *const field_names[FIELDS] = {"From", "To", "Bandwidth"};

enum { ENDPOINTS = 1 + BANDWIDTH_DEVICES }; /* the host, and then the devices */

typedef struct {
    locale_t c_locale;
    size_t columns[FIELDS], width, row_count;
    char decimal_mark; /* 0 until a number has one */
    double rates[ENDPOINTS][ENDPOINTS];
} table_reader;

/* Accepts a decimal point or a decimal comma. */
static bool read_number(const table_reader *r, const char *cell, double *out)
{
    char digits[CSV_CELL_SIZE], *end;
    memcpy(digits, cell, sizeof digits);
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    *out = strtod_l(digits, &end, r->c_locale);
    return end != digits && !*end && !digits[strspn(digits, "0123456789+-.eE")] && isfinite(*out);
}

/* Returns CSV_COLUMNS if no column has the name. A unit may follow it, as in "Bandwidth (GB/s)". */
static size_t column_of(const table_reader *r, const csv_row *header, size_t field)
{
    size_t length = strlen(field_names[field]), i = 0;
    while (i < CSV_COLUMNS &&
           (strncasecmp_l(header->cells[i], field_names[field], length, r->c_locale) != 0 ||
            !strchr(" ([_", header->cells[i][length])))
        i++;
    return i;
}

static bool names_every_field(const table_reader *r, const csv_row *row)
{
    return column_of(r, row, FROM) < CSV_COLUMNS && column_of(r, row, TO) < CSV_COLUMNS &&
           column_of(r, row, RATE) < CSV_COLUMNS;
}

/* GrCUDA ignores the header. So three columns with unknown names are taken in GrCUDA's order. */
static pk_status read_header(table_reader *r, const csv_row *row)
{
    const char *missing = NULL;
    bool is_in_order = row->count == FIELDS;
    for (size_t field = 0; field < FIELDS; field++) {
        size_t column = column_of(r, row, field);
        if (column < CSV_COLUMNS)
            r->columns[field] = column;
        else if (!missing)
            missing = field_names[field];
        is_in_order &= r->columns[field] == field;
    }
    r->width = row->count;
    if (missing && !is_in_order)
        return error_set(PK_ERR_SYNTAX, "no column is named %s: expected From,To,Bandwidth",
                         missing);
    return PK_OK;
}

static pk_status read_field(table_reader *r, const csv_row *row, size_t field, double *out)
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
    /* If a file has both '.' and ',', one of them groups thousands, and we cannot tell which. */
    const char *mark = strpbrk(cell, ".,");
    if (mark && r->decimal_mark && *mark != r->decimal_mark)
        return error_set(PK_ERR_SYNTAX,
                         "'%s' has '%c', and earlier numbers have '%c': use one decimal mark, and "
                         "no other separator",
                         cell, *mark, r->decimal_mark);
    if (mark)
        r->decimal_mark = *mark;
    return PK_OK;
}

static pk_status read_link(table_reader *r, const csv_row *row)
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

static bool looks_like_a_link(const table_reader *r, const csv_row *row)
{
    size_t first = 0;
    while (first + 1 < CSV_COLUMNS && !row->cells[first][0])
        first++;
    double number;
    return read_number(r, row->cells[first], &number) || read_number(r, row->cells[RATE], &number);
}

/* Leaves `row` at the first row of data. The header is optional, and titles may precede it. */
static pk_status find_header(table_reader *r, csv_reader *file, csv_row *row)
{
    csv_row last = {0};
    TRY(csv_next(file, row));
    while (row->count && !looks_like_a_link(r, row) && !names_every_field(r, &last)) {
        last = *row;
        TRY(csv_next(file, row));
    }
    pk_status status = last.count ? read_header(r, &last) : PK_OK;
    return status == PK_OK ? PK_OK : error_prefix(status, "line %zu: ", last.line);
}

static pk_status read_rows(table_reader *r, text *source)
{
    TRY(utf8_normalize(source));
    csv_reader file = csv_open(text_string(source));
    csv_row row;
    TRY(find_header(r, &file, &row));
    while (row.count) {
        pk_status status = read_link(r, &row);
        if (status != PK_OK)
            return error_prefix(status, "line %zu: ", row.line);
        TRY(csv_next(&file, &row));
    }
    if (!r->row_count)
        return error_set(PK_ERR_SYNTAX, "it has no rates: expected From,To,Bandwidth, and then "
                                        "rows such as -1,0,11.2");
    return PK_OK;
}

static double link_rate(const table_reader *r, size_t a, size_t b)
{
    double there = r->rates[a][b], back = r->rates[b][a];
    return there > 0 && back > 0 ? there / 2 + back / 2 : there + back;
}

pk_status bandwidth_parse(const char *bytes, size_t size, bandwidth_table *out)
{
    *out = (bandwidth_table){0};
    table_reader r = {newlocale(LC_ALL_MASK, "C", (locale_t)0), {FROM, TO, RATE}, FIELDS};
    if (!r.c_locale)
        return error_no_memory();
    text source = {0};
    text_append(&source, bytes, size);
    pk_status status = read_rows(&r, &source);
    text_free(&source);
    freelocale(r.c_locale);
    for (size_t a = 0; status == PK_OK && a < BANDWIDTH_DEVICES; a++) {
        out->host[a] = link_rate(&r, 0, 1 + a);
        for (size_t b = 0; b < BANDWIDTH_DEVICES; b++)
            out->peer[a][b] = link_rate(&r, 1 + a, 1 + b);
    }
    return status;
}
