/* csv.h: reads rows of short cells, as spreadsheets save them.
 *
 * The separator is a comma, a semicolon or a tab, unless a first line `sep=` names another. */
#ifndef PARSER_CSV_H
#define PARSER_CSV_H

#include "core/error.h"

enum { CSV_COLUMNS = 32, CSV_CELL_SIZE = 48 };

typedef struct {
    const char *at;
    int separator;
    size_t line;
} csv_reader;

/* Cells are unquoted, trimmed and printable ASCII: '?' stands for other characters, and "..."
 * for the rest of a long cell. */
typedef struct {
    size_t line;
    size_t count; /* up to the last cell that is not empty, even past CSV_COLUMNS */
    char cells[CSV_COLUMNS][CSV_CELL_SIZE];
} csv_row;

/* Borrows `source`, which has been through utf8_normalize(). */
csv_reader csv_open(const char *source);

/* Skips empty rows. At the end, the count is 0. */
pk_status csv_next(csv_reader *, csv_row *out);

#endif
