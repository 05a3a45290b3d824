/* csv.c: finds a CSV file's separator, and splits its rows into cells. */
#include "parser/csv.h"

#include "parser/utf8.h"

#include <string.h>

enum { END = 0, NO_BREAK_SPACE = 0xA0, MINUS_SIGN = 0x2212, DOS_END_OF_FILE = 0x1A };

/* Returns the next character, or the ASCII one that a spreadsheet means by it. */
static int take(csv_reader *r)
{
    uint32_t code;
    size_t length = utf8_decode(r->at, &code);
    r->at += code == END ? 0 : length ? length : 1;
    r->line += code == '\n';
    if (code == NO_BREAK_SPACE || code == DOS_END_OF_FILE)
        return ' ';
    return code == MINUS_SIGN ? '-' : (int)code;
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

static void find_separator(csv_reader *r)
{
    if (take_word(r, "sep=") || take_word(r, "\"sep=")) {
        r->separator = take(r);
        while (r->line == 1 && take(r) != END) {
        }
        return;
    }
    /* Take the first separator that follows some text, because a blank line may hold tabs. */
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

csv_reader csv_open(const char *source)
{
    csv_reader r = {source, .separator = ',', .line = 1};
    find_separator(&r);
    return r;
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
