/* string_tools.h: the builtins that join and parse strings. */
#ifndef LANG_BUILTINS_STRING_TOOLS_H
#define LANG_BUILTINS_STRING_TOOLS_H

#include "lang/builtin.h"

/* Appends values as print shows them. On a failure it frees `out`. */
pk_status strings_append(const pk_value *, size_t count, const char *separator, text *out);

builtin_function strings_join, strings_number, strings_fail;

#endif
