/* show.h: the builtin show. */
#ifndef LANG_BUILTINS_SHOW_H
#define LANG_BUILTINS_SHOW_H

#include "lang/builtin.h"

builtin_function show_array;

#endif
