/* show.h: the builtin show. */
#ifndef LANG_SHOW_H
#define LANG_SHOW_H

#include "lang/builtin.h"

builtin_function show_array;

#endif
