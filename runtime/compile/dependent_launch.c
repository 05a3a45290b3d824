/* dependent_launch.c: finds the opening brace of each kernel, in CUDA C++ and in PTX.
 *
 * A source is rewritten before NVRTC sees it, because assembling its PTX a second time would make a
 * build about 40% slower. So a kernel in an included header gets no wait. */
#include "compile/dependent_launch.h"

#include "compile/c_token.h"

#include <stdlib.h>

#define WAIT_MACRO "__pk_wait"

/* The first PTX with `griddepcontrol` is 7.8. Code for a target before sm_70 may rely on a warp's
 * lanes running in step, so its target is never raised. */
enum { FIRST_PTX_VERSION = 78, FIRST_TARGET_TO_RAISE = 70 };

const char dependent_launch_prelude[] =
    "#if __CUDA_ARCH__ >= 900\n"
    "#define " WAIT_MACRO " asm volatile(\"griddepcontrol.wait;\" ::: \"memory\");\n"
    "#else\n"
    "#define " WAIT_MACRO "\n"
    "#endif\n";

/* Copies the code from *copied up to `at`, and then puts `added` in place of `length` bytes. */
static void splice(text *out, const char **copied, const char *at, size_t length, const char *added)
{
    text_append(out, *copied, (size_t)(at - *copied));
    text_add(out, added);
    *copied = at + length;
}

/* The brace that opens the body of the function at `t`. NULL if it has none before `limit`. */
static const char *find_body(c_token t, const char *limit)
{
    for (bool has_parameters = false; t.length && t.start < limit;) {
        if (c_token_is_punctuation(t, "{;"))
            return *t.start == '{' && has_parameters ? t.start : NULL;
        has_parameters |= c_token_is(t, "(");
        t = c_token_is(t, "(") ? c_token_skip(t) : c_token_next(t);
    }
    return NULL;
}

/* ---- CUDA C++ ---- */

/* Also steps over a raw string, R"x(...)x", whose contents would look like tokens. */
static c_token next_token(c_token t)
{
    const char *quote = t.start + t.length;
    if (*quote != '"' || !c_token_is_one_of(t, "R u8R uR UR LR"))
        return c_token_next(t);
    size_t length = strcspn(quote + 1, "(");
    for (const char *at = quote; (at = strchr(at + 1, ')'));) {
        if (strncmp(at + 1, quote + 1, length) == 0 && at[length + 1] == '"')
            return c_token_first(at + length + 2);
    }
    return c_token_next(t);
}

bool dependent_launch_rewrite_source(const char *source, text *out)
{
    const char *copied = source, *end = source + strlen(source), *macro_end = source;
    c_token macro = {0}, alias = {0}; /* as in `#define KERNEL extern "C" __global__` */
    for (c_token t = c_token_first(source); t.length; t = next_token(t)) {
        if (c_token_is(t, "#") && c_token_is(c_token_next(t), "define")) {
            macro_end = c_token_directive_end(t);
            t = macro = c_token_next(c_token_next(t));
        } else if (t.start >= copied && (c_token_is(t, "__global__") || c_token_equals(t, alias))) {
            const char *body = find_body(t, t.start < macro_end ? macro_end : end);
            if (body)
                splice(out, &copied, body + 1, 0, WAIT_MACRO " ");
            else if (t.start < macro_end)
                alias = macro;
        }
    }
    text_add(out, copied);
    return copied != source;
}

/* ---- PTX ---- */

/* Where the operand of the directive that starts at `dot` begins; NULL if it is another. */
static const char *operand_of(c_token dot, const char *directive)
{
    c_token name = c_token_at(dot.start + dot.length);
    return c_token_is(dot, ".") && c_token_is(name, directive) ? c_token_next(name).start : NULL;
}

bool dependent_launch_rewrite_ptx(const char *ptx, text *out)
{
    const char *copied = ptx, *end = ptx + strlen(ptx), *at;
    bool has_wait = false;
    for (c_token t = c_token_first(ptx); t.length; t = c_token_next(t)) {
        char *rest;
        if (t.start < copied)
            continue;
        if ((at = operand_of(t, "version"))) {
            unsigned long version = 10 * strtoul(at, &rest, 10);
            if (*rest == '.' && version + strtoul(rest + 1, &rest, 10) < FIRST_PTX_VERSION)
                splice(out, &copied, at, (size_t)(rest - at), "7.8");
        } else if ((at = operand_of(t, "target")) && string_take(&at, "sm_")) {
            unsigned long target = strtoul(at, &rest, 10);
            if (target < FIRST_TARGET_TO_RAISE)
                return false;
            if (target < DEPENDENT_LAUNCH_ARCHITECTURE)
                splice(out, &copied, at, (size_t)(rest - at), "90");
        } else if (operand_of(t, "entry") && (at = find_body(t, end))) {
            splice(out, &copied, at + 1, 0, " griddepcontrol.wait;");
            has_wait = true;
        }
    }
    text_add(out, copied);
    return has_wait;
}
