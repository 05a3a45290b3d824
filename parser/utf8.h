/* utf8.h: UTF-8, the one encoding of all text that polykern reads. */
#ifndef PARSER_UTF8_H
#define PARSER_UTF8_H

#include "core/text.h"

/* The byte-order mark, which some editors write at the start of a file. */
#define UTF8_BOM "\xEF\xBB\xBF"

/* Returns `at`, moved past a byte-order mark if there is one. */
const char *utf8_skip_bom(const char *at);

/* Undoes the differences between editors, in place: every line ends in "\n", and none starts with a
 * byte-order mark. A mark can start any line, because programs join files.
 *
 * A NUL byte is a PK_ERR_SYNTAX that names its line. Other bytes that are not UTF-8 are left to the
 * parser, so they do no harm in a comment. Also fails if the text ran out of memory. */
pk_status utf8_normalize(text *);

/* Returns the length of the character at `at`, in NUL-terminated text. If the bytes there are not
 * UTF-8, it returns 0 and *code is the first of them. */
size_t utf8_decode(const char *at, uint32_t *code);

/* False for surrogates, and for codes above U+10FFFF. */
bool utf8_is_character(uint32_t code);

void utf8_append(text *, uint32_t code);

#endif
