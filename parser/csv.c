/* csv.c: see csv.h. */
#include "parser/csv.h"

#include <string.h>

enum { END = -1, NO_BREAK_SPACE = 0xA0, MINUS_SIGN = 0x2212, DOS_END_OF_FILE = 0x1A };

static bool skip_bytes(csv_reader *r, const char *bytes)
{
    size_t size = strlen(bytes);
    bool is_there = (size_t)(r->end - r->at) >= size && memcmp(r->at, bytes, size) == 0;
    r->at += is_there ? size : 0;
    return is_there;
}

static int take_unit(csv_reader *r)
{
    if ((size_t)(r->end - r->at) < r->unit)
        return END;
    if (r->unit == 1 && skip_bytes(r, "\xC2\xA0"))
        return NO_BREAK_SPACE;
    if (r->unit == 1 && skip_bytes(r, "\xE2\x88\x92"))
        return MINUS_SIGN;
    int code = r->at[r->low_byte] | (r->unit == 2 ? r->at[1 - r->low_byte] << 8 : 0);
    r->at += r->unit;
    return code;
}

/* Every line end is '\n'. */
static int take(csv_reader *r)
{
    int code = take_unit(r);
    if (code == '\r') {
        csv_reader ahead = *r;
        if (take_unit(&ahead) == '\n')
            *r = ahead;
        code = '\n';
    }
    r->line += code == '\n';
    return code == NO_BREAK_SPACE || code == DOS_END_OF_FILE ? ' '
           : code == MINUS_SIGN                              ? '-'
                                                             : code;
}

/* `word` is in lower case. */
static bool take_word(csv_reader *r, const char *word)
{
    csv_reader ahead = *r;
    for (; *word; word++) {
        int code = take(&ahead);
        if ((code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code) != *word)
            return false;
    }
    *r = ahead;
    return true;
}

static void find_encoding(csv_reader *r)
{
    if (skip_bytes(r, "\xEF\xBB\xBF") || r->end - r->at < 2)
        return;
    bool is_big = skip_bytes(r, "\xFE\xFF") || (!r->at[0] && r->at[1]);
    if (is_big || skip_bytes(r, "\xFF\xFE") || (r->at[0] && !r->at[1])) {
        r->unit = 2;
        r->low_byte = is_big;
    }
}

static void find_separator(csv_reader *r)
{
    if (take_word(r, "sep=") || take_word(r, "\"sep=")) {
        r->separator = take(r);
        while (r->line == 1 && take(r) != END) {
        }
        return;
    }
    /* The first one after some text, since a blank line may hold tabs. */
    csv_reader ahead = *r;
    bool is_quoted = false, has_text = false;
    for (int code; (code = take(&ahead)) != END;) {
        bool separates = code == ',' || code == ';' || code == '\t';
        if (separates && has_text && !is_quoted) {
            r->separator = code;
            return;
        }
        is_quoted ^= code == '"';
        has_text |= code > ' ' && !separates;
    }
}

pk_status csv_open(const char *bytes, size_t size, csv_reader *out)
{
    const unsigned char *start = (const unsigned char *)(size ? bytes : "");
    *out = (csv_reader){start, start + size, .unit = 1, .separator = ',', .line = 1};
    if (skip_bytes(out, "PK\3\4") || skip_bytes(out, "\xD0\xCF\x11\xE0"))
        return error_set(PK_ERR_SYNTAX, "this is a workbook: save it as CSV");
    find_encoding(out);
    csv_reader ahead = *out;
    for (int code; (code = take(&ahead)) != END;)
        if (!code)
            return error_set(PK_ERR_SYNTAX, "line %zu: a zero byte, so this is not CSV text",
                             ahead.line);
    if (ahead.at != ahead.end)
        return error_set(PK_ERR_SYNTAX, "line %zu: the UTF-16 text ends inside a character",
                         ahead.line);
    find_separator(out);
    return PK_OK;
}

/* *ending is the separator, '\n' or END. */
static pk_status read_cell(csv_reader *r, char cell[CSV_CELL_SIZE], int *ending)
{
    size_t length = 0, trimmed = 0, quoted_from = 0;
    for (;;) {
        int code = *ending = take(r);
        if (quoted_from && code == END)
            return error_set(PK_ERR_SYNTAX, "line %zu: a quote is never closed", quoted_from);
        if (!quoted_from && (code == r->separator || code == '\n' || code == END))
            break;
        if (code == '"' && (quoted_from ? !take_word(r, "\"") : !length)) {
            quoted_from = quoted_from ? 0 : r->line;
            continue;
        }
        bool is_blank = code == ' ' || code == '\t' || code == '\n';
        if (length < CSV_CELL_SIZE - 1)
            cell[length] = (char)(is_blank ? ' ' : code > ' ' && code <= '~' ? code : '?');
        length += length || !is_blank;
        trimmed = is_blank ? trimmed : length;
    }
    if (trimmed < CSV_CELL_SIZE)
        cell[trimmed] = '\0';
    else
        memcpy(cell + CSV_CELL_SIZE - sizeof "...", "...", sizeof "...");
    return PK_OK;
}

pk_status csv_next(csv_reader *r, csv_row *out)
{
    int ending = '\n';
    memset(out, 0, sizeof *out);
    while (!out->count && ending != END) {
        out->line = r->line;
        size_t column = 0;
        do {
            char spare[CSV_CELL_SIZE], *cell = column < CSV_COLUMNS ? out->cells[column] : spare;
            TRY(read_cell(r, cell, &ending));
            column++;
            out->count = *cell ? column : out->count;
        } while (ending != '\n' && ending != END);
    }
    return PK_OK;
}
