/* safetensors.h: .safetensors files, which hold arrays by name. */
#ifndef LANG_BUILTINS_SAFETENSORS_H
#define LANG_BUILTINS_SAFETENSORS_H

#include "lang/builtin.h"

/* Reads an open, regular file as a record. The arrays do not depend on the file afterwards. */
pk_status safetensors_read(lang *, int file, pk_value *out);

/* `arrays` is a record, or a host's mapping. */
pk_status safetensors_write(lang *, const char *path, pk_value arrays);

#endif
