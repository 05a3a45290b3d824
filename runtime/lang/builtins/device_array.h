/* device_array.h: the builtin DeviceArray. The syntax T[n] shares its code for reading sizes. */
#ifndef LANG_BUILTINS_DEVICE_ARRAY_H
#define LANG_BUILTINS_DEVICE_ARRAY_H

#include "lang/builtin.h"

builtin_function device_array_new;
extern const builtin_def device_array_members[];

typedef struct {
    int64_t sizes[ARRAY_MAX_RANK];
    size_t rank;
} device_array_shape;

pk_status device_array_add_size(device_array_shape *, pk_value size);

#endif
