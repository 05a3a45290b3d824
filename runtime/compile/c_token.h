/* c_token.h: splits C and C++ into tokens, without preprocessing it. */
#ifndef COMPILE_C_TOKEN_H
#define COMPILE_C_TOKEN_H

#include <stdbool.h>
#include <stddef.h>

/* An identifier, a number, a quoted literal or one other character. */
typedef struct {
    const char *start; /* in the source */
    size_t length;     /* 0 at the end of the source */
} c_token;

/* The token that starts exactly here, even if that is a blank. */
c_token c_token_at(const char *start);

/* These skip blanks and comments. */
c_token c_token_first(const char *source);
c_token c_token_next(c_token);

/* The next token or, if this one is an opening bracket, the token after the closing one. */
c_token c_token_skip(c_token);

/* The end of the directive that the token is in. Its lines may be continued. */
const char *c_token_directive_end(c_token);

bool c_token_equals(c_token, c_token);
bool c_token_is(c_token, const char *spelling);
bool c_token_is_punctuation(c_token, const char *characters);
bool c_token_is_identifier(c_token);

/* Spaces separate the `spellings`. */
bool c_token_is_one_of(c_token, const char *spellings);

#endif
