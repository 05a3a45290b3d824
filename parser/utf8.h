/* utf8.h: reads and writes single characters of UTF-8. */
#ifndef PARSER_UTF8_H
#define PARSER_UTF8_H

#include "core/text.h"

/* The length of the character at `at`, in NUL-terminated text; 0 if the bytes
 * there are not UTF-8. */
size_t utf8_decode(const char *at, uint32_t *code);

/* False for surrogates, and past the last plane. */
bool utf8_is_character(uint32_t code);

void utf8_append(text *, uint32_t code);

#endif
