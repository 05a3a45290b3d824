/* source_limits.c: bounds the depth of a source's syntax tree, without parsing it.
 *
 * NVRTC and libtcc recurse without a limit, inside this process. The tree cannot be deeper than the
 * number of tokens in the statements that are open at one point. This file limits that number to
 * what the stack of thread_start_deep() can hold. */
#include "compile/source_limits.h"

#include "compile/c_token.h"
#include "parser/lexer.h"

#include <stdlib.h>

enum { MAX_BRACKETS = 4096, MAX_OPEN_TOKENS = 100000 };

static size_t line_of(const char *source, c_token t)
{
    size_t line = 1;
    for (; source < t.start; source++)
        line += *source == '\n';
    return line;
}

/* outer[d] is the number of open tokens up to and including the bracket that opened depth d. */
static pk_status check_depth(const char *source, uint32_t outer[MAX_BRACKETS + 1])
{
    uint32_t depth = 0, open_tokens = 0;
    for (c_token t = c_token_first(source); t.length; t = c_token_next(t)) {
        if (++open_tokens > MAX_OPEN_TOKENS)
            return error_set(PK_ERR_VALUE, "line %zu: a statement has more than %d tokens",
                             line_of(source, t), MAX_OPEN_TOKENS);
        if (c_token_is_punctuation(t, "([{")) {
            if (depth == MAX_BRACKETS)
                return error_set(PK_ERR_VALUE, "line %zu: brackets are nested more than %d deep",
                                 line_of(source, t), MAX_BRACKETS);
            outer[++depth] = open_tokens;
        } else if (depth && c_token_is_punctuation(t, ")]}")) {
            open_tokens = outer[depth--];
        }
        if (c_token_is_punctuation(t, ";,}#") && !c_token_is(c_token_next(t), "else"))
            open_tokens = outer[depth];
    }
    return PK_OK;
}

pk_status source_limits_check(const char *source)
{
    TRY(lexer_check_size(source));
    uint32_t *outer = calloc(MAX_BRACKETS + 1, sizeof *outer);
    pk_status status = outer ? check_depth(source, outer) : error_no_memory();
    free(outer);
    return status;
}
