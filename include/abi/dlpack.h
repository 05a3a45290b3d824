/* dlpack.h: the part of DLPack's ABI, version 1, that the runtime and the bindings use.
 *
 * It is not installed. A program that exchanges tensors includes DLPack's own header. */
#ifndef ABI_DLPACK_H
#define ABI_DLPACK_H

#include <stdint.h>

enum { DLPACK_MAJOR = 1 };
enum { DLPACK_CPU = 1, DLPACK_CUDA = 2, DLPACK_CUDA_HOST = 3, DLPACK_CUDA_MANAGED = 13 };
enum { DLPACK_INT = 0, DLPACK_UINT = 1, DLPACK_FLOAT = 2, DLPACK_BFLOAT = 4, DLPACK_BOOL = 6 };
enum { DLPACK_COMPLEX = 5, DLPACK_FLOAT8_E4M3FN = 10, DLPACK_FLOAT8_E5M2 = 12 };
enum { DLPACK_READ_ONLY = 1, DLPACK_IS_COPIED = 2 };

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} dlpack_type;

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    dlpack_type type;
    int64_t *shape;
    int64_t *strides; /* in elements; NULL means C order */
    uint64_t byte_offset;
} dlpack_tensor;

typedef struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct DLManagedTensorVersioned *);
    uint64_t flags;
    dlpack_tensor tensor;
} dlpack_managed;

/* A Python library's table of C functions, which its tensor type has as a capsule. Each gives 0, or
 * else sets a Python exception. */
typedef struct {
    uint32_t major, minor;
    void *older_table;
    void (*allocate)(void);
    int (*from_object)(void *object, dlpack_managed **out);
    void (*to_object)(void);
    void (*borrow_object)(void);
    int (*current_stream)(int32_t device_type, int32_t device_id, void **out);
} dlpack_exchange_table;

/* From before version 1. */
typedef struct DLManagedTensor {
    dlpack_tensor tensor;
    void *manager;
    void (*deleter)(struct DLManagedTensor *);
} dlpack_legacy;

#endif
