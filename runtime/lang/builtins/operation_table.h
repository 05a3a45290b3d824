/* operation_table.h: the builtins for array operations. */
#ifndef LANG_BUILTINS_OPERATION_TABLE_H
#define LANG_BUILTINS_OPERATION_TABLE_H

#include "array/view.h"
#include "lang/builtin.h"

/* Looks up an array's method or property, such as x.sum or x.T. `user` is the lang. */
view_member_finder operation_method;

#endif
