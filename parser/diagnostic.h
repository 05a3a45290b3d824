/* diagnostic.h: errors that point into source text.
 *
 *     1:10: expected ']', found ')'
 *       float[100)
 *                ^
 *
 * A position is a pointer into the NUL-terminated source. Lines and columns count
 * from 1, and a column is a character, not a byte. */
#ifndef PARSER_DIAGNOSTIC_H
#define PARSER_DIAGNOSTIC_H

#include "core/error.h"

/* Adds the position and an excerpt to this thread's error message. */
void diagnostic_locate(const char *source, const char *at);

/* Sets a formatted message with its position, and gives PK_ERR_SYNTAX. */
#define diagnostic_syntax(source, at, ...)                                                         \
    (error_format(__VA_ARGS__), diagnostic_locate((source), (at)), PK_ERR_SYNTAX)

#endif
