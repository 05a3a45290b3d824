/* help.h: the builtin help. */
#ifndef LANG_HELP_H
#define LANG_HELP_H

#include "lang/builtin.h"

builtin_function help_print;

#endif
