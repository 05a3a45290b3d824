/* launch.h: kernel values, and the two calls that launch one. */
#ifndef KERNEL_LAUNCH_H
#define KERNEL_LAUNCH_H

#include "kernel/packer.h"
#include "kernel/programs.h"
#include "kernel/recipe.h"
#include "schedule/user_stream.h"

typedef struct argument_cache argument_cache;

/* Only the members from `launch_count` to `cluster_limit` change. It retains the context. */
typedef struct {
    pk_object base;
    kernel_context *kernels;
    program *program;
    program_function *function;
    unit_kernel code;    /* a copy of the unit's description, with the declared signature applied */
    pk_value *variables; /* an array for each of code.uses */
    uint32_t *offsets;   /* of the parameters */
    atomic_uint_least64_t launch_count;
    _Atomic(argument_cache *) arguments; /* NULL until it is needed: see arguments/cache.h */
    /* The largest cluster for the last block and shared memory. The context's lock guards both. */
    uint64_t cluster_key;
    uint32_t cluster_limit;
    recipe origin;
} kernel;

extern const object_class kernel_class;

/* The arguments of the first call, kernel(grid, block, ...). */
typedef struct {
    backend_launch shape;
    user_stream *stream;         /* optional */
    const array_tensor *tensors; /* one for each PK_TENSOR among the arguments */
    size_t tensor_count;
} launch_setting;

/* kernel(grid, block[, sharedBytes][, stream][, cluster=]): gives a configured kernel. */
pk_status launch_configure(pk_object *, const pk_value *args, size_t count, pk_value *out);

/* Packs an argument for each parameter, and queues the launch. */
pk_status launch_queue(kernel *, const launch_setting *, const pk_value *args);

/* The first and the last step of that. `code` says what the kernel does to its variables. */
void launch_add_variables(const kernel *, const unit_kernel *code, packer *);
pk_status launch_submit(const kernel *, const launch_setting *, packer *);

/* Like launch_queue(), but it also takes records, lists, indirect arguments and host buffers. Each
 * buffer is copied to the device, and copied back if the kernel may write it. *culprit is the index
 * of an argument that the message should name, or else the number of arguments. */
pk_status launch_gathered(kernel *, const launch_setting *, const pk_value *args, size_t *culprit);

static inline pk_tensor *tensor_of(pk_value value)
{
    return (pk_tensor *)value.as.object;
}

/* The same, but pointers may also be given tensors. */
pk_status launch_with_tensors(kernel *, const launch_setting *, const pk_value *args,
                              size_t *culprit);

#endif
