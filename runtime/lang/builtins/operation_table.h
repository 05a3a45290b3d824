/* operation_table.h: the builtins for array operations. */
#ifndef LANG_BUILTINS_OPERATION_TABLE_H
#define LANG_BUILTINS_OPERATION_TABLE_H

#include "array/view.h"
#include "lang/builtin.h"

/* More members of CU. */
extern const builtin_def operation_table[];

/* x.sum, x.T and the like. Its `user` is the lang. */
view_member_finder operation_method;

#endif
