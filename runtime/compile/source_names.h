/* source_names.h: finds the names of kernels and parameters, which only the source has.
 *
 * It does not preprocess, so it may miss what a macro generates. The names appear in messages and
 * in `parameters`, and never affect a launch. */
#ifndef COMPILE_SOURCE_NAMES_H
#define COMPILE_SOURCE_NAMES_H

#include "compile/c_token.h"
#include "core/text.h"

/* `kernel` is a C++ expression, such as "a::k<int>". Fills in `count` names, which point into the
 * source. An unknown name has length 0. */
void source_parameter_names(const char *source, const char *kernel, c_token *names, size_t count);

/* Appends the kernels' names, with commas between. */
void source_list_kernels(const char *source, text *out);

/* Compares two names and ignores blanks, so "k<int, 2>" equals "k<int,2>". */
bool source_names_equal(const char *, const char *);

#endif
