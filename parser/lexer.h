/* lexer.h: the tokens of scripts, signatures and NIDL files.
 *
 * Blanks, line ends of any convention, byte-order marks and C's two kinds of
 * comment lie between tokens. A lexer owns nothing: copy it to look ahead. */
#ifndef PARSER_LEXER_H
#define PARSER_LEXER_H

#include "core/text.h"
#include "parser/diagnostic.h"

typedef enum {
    TOKEN_END,
    TOKEN_NAME,    /* [A-Za-z_$][A-Za-z0-9_$]* */
    TOKEN_INTEGER, /* decimal or 0x, with no sign */
    TOKEN_FLOAT,
    TOKEN_IMAGINARY, /* a decimal number and a j */
    TOKEN_STRING,    /* with its quotes */
    TOKEN_SYMBOL     /* one of :: .. == != <= >=, or any one other ASCII punctuation mark */
} token_kind;

typedef struct {
    token_kind kind;
    const char *start; /* in the source; for TOKEN_END, just past the last token */
    size_t length;
    bool starts_line; /* a line ended since the previous token */
} token;

typedef struct {
    const char *source;
    token token;  /* the current one */
    bool ran_out; /* it met the end of the text, perhaps inside a comment or raw string */
} lexer;

/* Fails if the source is too long. Scripts, C and CUDA have the same limit. */
pk_status lexer_check_size(const char *source);

/* Reads the first token. `source` is NUL-terminated, and outlives the lexer. */
pk_status lexer_start(lexer *, const char *source);

/* Moves to the next token. At the end it stays there. */
pk_status lexer_next(lexer *);

/* Whether the current token is this name or symbol. */
bool lexer_at(const lexer *, const char *spelling);

/* Moves past this name or symbol, or fails with "expected ']' CONTEXT, found ...".
 * `context` may be NULL. */
pk_status lexer_expect(lexer *, const char *spelling, const char *context);

/* Fails at the current token with "expected WHAT, found ...". */
#define lexer_expected(lx, what) (lexer_report_expected((lx), (what)), PK_ERR_SYNTAX)
void lexer_report_expected(const lexer *, const char *what);

/* Fails with a formatted message and a caret under `at`, a pointer into the source. */
#define lexer_fail(lx, at, ...) diagnostic_syntax((lx)->source, (at), __VA_ARGS__)

/* The value of the current token, which must be of that kind. */
pk_status lexer_integer(const lexer *, uint64_t *out);
pk_status lexer_float(const lexer *, double *out);
pk_status lexer_string(const lexer *, text *out); /* appends */

#endif
