/* help.h: the builtin help. */
#ifndef LANG_BUILTINS_HELP_H
#define LANG_BUILTINS_HELP_H

#include "lang/builtin.h"

builtin_function help_print;

#endif
