/* diagnostic.c: finds a position's line and column, and draws a caret under it.
 *
 * Invariant: the excerpt is short, printable UTF-8, whatever the source holds. */
#include "parser/diagnostic.h"

#include "parser/utf8.h"

#include <locale.h>
#include <string.h>
#include <wchar.h>

/* How many characters of the line are shown on each side of the caret. */
enum { SHOWN_BEFORE = 72, SHOWN_AFTER = 40 };

static const char *next_character(const char *at)
{
    uint32_t code;
    size_t length = utf8_decode(at, &code);
    return at + (length ? length : 1);
}

static bool ends_line(char c)
{
    return c == '\0' || c == '\n' || c == '\r';
}

/* Returns a character's width in a terminal: 2 for an ideograph, 0 for a combining accent. It uses
 * C.UTF-8, because the host's locale may know only ASCII. */
static int cells_of(uint32_t code)
{
    locale_t unicode = code < 0x80 ? (locale_t)0 : newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!unicode)
        return 1;
    locale_t previous = uselocale(unicode);
    int cells = wcwidth((wchar_t)code);
    uselocale(previous);
    freelocale(unicode);
    return cells < 0 ? 1 : cells;
}

/* Appends the character at `at`, or '?' if it is not printable. Returns what it appended. */
static uint32_t show(text *line, const char *at)
{
    uint32_t code;
    bool valid = utf8_decode(at, &code) > 0;
    if (!valid || (code < ' ' && code != '\t') || (code >= 0x7F && code < 0xA0))
        code = '?';
    utf8_append(line, code);
    return code;
}

static void draw(text *line, text *margin, const char *line_start, size_t column, const char *at)
{
    const char *cursor = line_start;
    for (size_t before = column - 1; before > SHOWN_BEFORE; before--)
        cursor = next_character(cursor);
    if (cursor != line_start) {
        text_add(line, "...");
        text_add(margin, "   ");
    }
    for (; cursor < at; cursor = next_character(cursor)) {
        uint32_t code = show(line, cursor);
        if (code == '\t')
            text_add(margin, "\t");
        else
            text_format(margin, "%*s", cells_of(code), "");
    }
    for (int after = 0; after < SHOWN_AFTER && !ends_line(*cursor); after++) {
        show(line, cursor);
        cursor = next_character(cursor);
    }
    if (!ends_line(*cursor))
        text_add(line, "...");
}

void diagnostic_locate(const char *source, const char *at)
{
    const char *line_start = utf8_skip_bom(source);
    size_t line_number = 1, column = 1;
    for (const char *cursor = line_start; cursor < at; cursor = next_character(cursor)) {
        column++;
        if (*cursor == '\n' || (*cursor == '\r' && cursor[1] != '\n')) {
            line_number++;
            column = 1;
            line_start = cursor + 1;
        }
    }

    text line = {0}, margin = {0};
    draw(&line, &margin, line_start, column, at);
    const char *message = pk_last_error();
    size_t length = strlen(message);
    const char *newline = length && message[length - 1] == '\n' ? "" : "\n";
    error_format("%zu:%zu: %s%s  %s\n  %s^", line_number, column, message, newline,
                 text_string(&line), text_string(&margin));
    text_free(&line);
    text_free(&margin);
}
