/* npy.h: the builtins load and save, for NumPy's .npy files. */
#ifndef LANG_BUILTINS_NPY_H
#define LANG_BUILTINS_NPY_H

#include "lang/builtin.h"

#define NPY_MAGIC "\x93NUMPY"

/* A file opens with the magic and two bytes of version. NPY_CHUNK is the most that is read between
 * two checks for Ctrl-C. */
enum { NPY_MAGIC_SIZE = 6, NPY_OPENING_SIZE = 8, NPY_CHUNK = 1 << 24 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "sizes and elements are used as stored");

builtin_function npy_load, npy_save;

#endif
