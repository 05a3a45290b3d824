/* bindall.h: the builtin bindall(namespace, file, nidl_file). */
#ifndef LANG_BINDALL_H
#define LANG_BINDALL_H

#include "lang/builtin.h"

builtin_function bindall;

#endif
