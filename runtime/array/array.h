/* array.h: arrays, as the layers above use them.
 *
 * An array is an immutable view (type, shape, strides, offset) of a buffer. Its order is declared,
 * and never inferred from its strides, so that equal arrays look the same to a kernel. These
 * functions take the context's lock themselves, unless they say otherwise. */
#ifndef ARRAY_H
#define ARRAY_H

#include "core/value.h"
#include "schedule/trace/trace.h"

enum { ARRAY_MAX_RANK = 64 };

typedef struct array_context array_context; /* one context's buffers and pools */
typedef struct buffer buffer;

typedef struct {
    pk_object base;
    buffer *buffer;
    pk_type type;
    pk_order order; /* of its elements when it is flattened, as for a kernel */
    bool is_view;
    bool is_contiguous; /* `range` holds just its elements, in C or F order */
    bool is_in_order;   /* it is contiguous in `order` */
    size_t element_size;
    size_t element_count;
    size_t offset;    /* of the element whose indices are all 0 */
    byte_range range; /* from its lowest byte to its highest */
    size_t rank;
    int64_t *shape;
    int64_t *strides; /* in bytes */
} array;

static inline array *value_array(pk_value value)
{
    return value.tag == PK_ARRAY ? (array *)value.as.object : NULL;
}

/* array_context_close() follows sched_close(), and frees every array's memory.
 * array_context_destroy() follows when no value is left. Both accept NULL. */
pk_status array_context_open(scheduler *, array_context **out);
void array_context_close(array_context *);
void array_context_destroy(array_context *);

/* Whether other libraries still hold device memory after array_context_close(). If so, the back end
 * must stay open until array_context_destroy(). Accepts NULL. */
bool array_context_has_exports(array_context *);

/* The first gives back idle memory that no loop seems to need, and the second all idle memory. Both
 * need the lock, and may unlock. */
void array_context_trim(array_context *);
void array_context_empty_pools(array_context *);

/* Whether some array may hold the address of another. */
bool array_context_has_holders(array_context *);

/* Whether a kernel could use the number as an address. */
bool array_context_may_be_address(array_context *, uint64_t number);

/* Whether the number is an address in another library's GPU memory. */
bool array_context_is_foreign(array_context *, uint64_t address);

/* Reads "C" or "F", in upper or lower case. */
pk_status array_read_order(pk_value, pk_order *out);

/* A new array of zeros: see pk_array_new(). */
pk_status array_new(array_context *, pk_type, const int64_t *shape, size_t rank, pk_order,
                    pk_value *out);

/* The same, but `rank` may be 0. */
pk_status array_new_result(array_context *, pk_type, const int64_t *shape, size_t rank, pk_order,
                           pk_value *out);

/* As array_new(), with Fortran's strides but the order C, as a transposed view has. */
pk_status array_new_stored_by_columns(array_context *, pk_type, const int64_t *shape, size_t rank,
                                      pk_value *out);

/* See pk_array_from_dlpack(). */
pk_status array_from_dlpack(array_context *, struct DLManagedTensorVersioned *, void *stream,
                            pk_value *out);

/* The same for a launch's argument. Release the array with array_end_tensor() after the launch. */
pk_status array_from_tensor(array_context *, pk_tensor *, pk_value *out);
void array_end_tensor(pk_value);

/* Names the array's buffer in one recording. If that is NULL, it names the buffer in each running
 * recording where it has no name yet, unless the array is a view. */
void array_give_name(const array *, const char *name, recording *only);

scheduler *array_scheduler(const array *);
bool array_belongs_to(const array *, const array_context *);

/* array.copyFrom(source), for the whole array. */
pk_status array_copy_from(array *, pk_value source);

/* Both fail if the array belongs to another context, and the second also if it was freed. */
pk_status array_check_context(const array_context *, const array *);
pk_status array_check_usable(const array_context *, const array *);

/* A one-dimensional view of the first `count` elements of a contiguous array, in storage order. */
pk_status array_flat_view(const array *, size_t count, pk_value *out);

/* Copies raw bytes. Each side is a contiguous array or host buffer, or an address. */
pk_status array_copy_bytes(array_context *, pk_value to, pk_value from, int64_t size);

/* Fills part of a new, packed array from host memory. Whatever their size, the bytes go straight to
 * the device and get no host copy, unless the device is full or there are several. */
pk_status array_upload(const array *, size_t offset, const void *bytes, size_t size);

/* Starts moving the array's first `size` bytes to the device, or to device 0 if the context has no
 * such device. */
pk_status array_prefetch(array *, size_t size, unsigned device);

/* A C-order array over a module's variable. It is valid on the device from the start, and its
 * memory is never freed. The caller passes it to array_end_variable() before the context closes. */
pk_status array_over_device(array_context *, backend_ptr, pk_type, const int64_t *shape,
                            size_t rank, pk_value *out);

/* Whether no task uses such an array, and only its creator refers to it. Needs the lock. */
bool array_variable_is_idle(const array *);

/* Releases such an array, before its module is unloaded. Accepts nil. */
void array_end_variable(pk_value);

#endif
