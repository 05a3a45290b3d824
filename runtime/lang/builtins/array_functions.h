/* array_functions.h: the array functions, as members of CU and as methods of arrays. */
#ifndef LANG_BUILTINS_ARRAY_FUNCTIONS_H
#define LANG_BUILTINS_ARRAY_FUNCTIONS_H

#include "array/view.h"
#include "lang/state.h"
#include "ops/functions/function.h"

/* Adds the functions, their namespaces and the constants to CU. */
pk_status array_functions_define(lang *);

/* Looks up an array's method or property, such as x.sum or x.T. `user` is the lang. */
view_member_finder array_functions_method;

/* Whether it is in CU, or in one of its namespaces. */
bool array_function_is_builtin(const function_def *);

/* Gives NULL if the value is not an array function. */
const function_def *array_function_of(pk_value);

/* Appends "sum(a, axis=nil): adds the elements", without the first `skipped` parameters. */
void array_function_describe(const function_def *, unsigned skipped, text *out);

#endif
