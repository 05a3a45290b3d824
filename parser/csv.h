/* csv.h: rows of short cells, as spreadsheets save them.
 *
 * The text is UTF-8, UTF-16 or any 8-bit code, with any line ends. Cells are parted by commas,
 * semicolons or tabs, or by what a first line `sep=` names. */
#ifndef PARSER_CSV_H
#define PARSER_CSV_H

#include "core/error.h"

enum { CSV_COLUMNS = 32, CSV_CELL_SIZE = 48 };

typedef struct {
    const unsigned char *at, *end;
    size_t unit, low_byte; /* the bytes of a code unit, and which is the least */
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

/* Borrows the bytes. */
pk_status csv_open(const char *bytes, size_t size, csv_reader *out);

/* Skips empty rows. At the end, the count is 0. */
pk_status csv_next(csv_reader *, csv_row *out);

#endif
