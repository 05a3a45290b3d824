/* utf8.c: normalizes, decodes and encodes UTF-8. Overlong forms are refused.
 *
 * libc's conversions are not used, because they depend on the host's locale. */
#include "parser/utf8.h"

#include <string.h>

const char *utf8_skip_bom(const char *at)
{
    string_take(&at, UTF8_BOM);
    return at;
}

pk_status utf8_normalize(text *t)
{
    if (t->failed || !t->length)
        return text_status(t);
    const char *from = t->data, *end = from + t->length;
    t->length = 0;
    for (size_t line = 1;; line++) {
        from = utf8_skip_bom(from);
        size_t length = strcspn(from, "\r\n");
        memmove(t->data + t->length, from, length);
        t->length += length;
        from += length;
        if (!*from) {
            t->data[t->length] = '\0';
            if (from == end)
                return PK_OK;
            return error_set(PK_ERR_SYNTAX,
                             "line %zu has a NUL byte, so this is not UTF-8 text; save it as UTF-8",
                             line);
        }
        from += from[0] == '\r' && from[1] == '\n' ? 2 : 1;
        t->data[t->length++] = '\n';
    }
}

/* For each length in bytes: the lowest character, and the high bits of the first byte. */
static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
static const unsigned char marks[] = {0, 0, 0xC0, 0xE0, 0xF0};

bool utf8_is_character(uint32_t code)
{
    return code < 0xD800 || (code > 0xDFFF && code <= 0x10FFFF);
}

size_t utf8_decode(const char *at, uint32_t *code)
{
    const unsigned char *bytes = (const unsigned char *)at;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0)
        return 0;
    size_t length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    uint32_t decoded = bytes[0] ^ marks[length];
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        decoded = decoded << 6 | (bytes[i] & 0x3F);
    }
    if (decoded < lowest[length] || !utf8_is_character(decoded))
        return 0;
    *code = decoded;
    return length;
}

void utf8_append(text *t, uint32_t code)
{
    size_t length = 4;
    while (code < lowest[length])
        length--;
    char bytes[4];
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3F));
    bytes[0] = (char)(marks[length] | code);
    text_append(t, bytes, length);
}
