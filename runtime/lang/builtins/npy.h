/* npy.h: NumPy's .npy files, and .npz files, which are zip archives of them. */
#ifndef LANG_BUILTINS_NPY_H
#define LANG_BUILTINS_NPY_H

#include "lang/builtin.h"

#include <stdio.h>

#define NPY_MAGIC "\x93NUMPY"

/* A file opens with the magic and two bytes of version. NPY_CHUNK is the most that is read between
 * two checks for Ctrl-C. */
enum { NPY_MAGIC_SIZE = 6, NPY_OPENING_SIZE = 8, NPY_CHUNK = 1 << 24 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "sizes and elements are used as stored");

builtin_function npz_save, npz_save_compressed;

/* Reads the bytes of a .npy file. `size` is their number, or UINT64_MAX if that is unknown. */
pk_status npy_read(lang *, FILE *, uint64_t size, pk_value *out);

/* Takes any operand. */
pk_status npy_write(lang *, const char *path, pk_value);

/* Reads a zip archive as a record. */
pk_status npz_read(lang *, const char *path, pk_value *out);

/* The bytes of a .npy file: its head, and its data. */
typedef struct {
    text parts[2];
    pk_value source, mapping;
    void *packed;
} npy_bytes;

/* Takes any operand. Call npy_bytes_free() whatever this returns. */
pk_status npy_encode(lang *, pk_value, npy_bytes *out);
void npy_bytes_free(npy_bytes *);

#endif
