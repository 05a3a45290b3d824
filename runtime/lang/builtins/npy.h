/* npy.h: the builtins load and save, for NumPy's .npy files. */
#ifndef LANG_BUILTINS_NPY_H
#define LANG_BUILTINS_NPY_H

#include "lang/builtin.h"

#define NPY_MAGIC "\x93NUMPY"

/* The magic, then two bytes of version; and the most that moves between two checks for Ctrl-C. */
enum { NPY_MAGIC_SIZE = 6, NPY_OPENING_SIZE = 8, NPY_CHUNK = 1 << 24 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "sizes and elements are used as stored");

builtin_function npy_load, npy_save;

#endif
