/* map.h: the builtin Map. */
#ifndef LANG_MAP_MAP_H
#define LANG_MAP_MAP_H

#include "lang/builtin.h"

builtin_function map_function;
extern const builtin_def map_members[];

#endif
