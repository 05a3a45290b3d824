/* bindall.h: the builtin bindall(namespace, file, nidl_file). */
#ifndef LANG_BUILTINS_BINDALL_H
#define LANG_BUILTINS_BINDALL_H

#include "lang/builtin.h"

builtin_function bindall;

#endif
