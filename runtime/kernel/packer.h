/* packer.h: lays out one launch's argument bytes, and lists the arrays that it uses.
 *
 * Users' kernels and array operations both launch through this. The caller begins, adds each
 * argument by its parameter's index, passes `request` to array_launch(), and ends. The functions
 * are inline because every launch runs them. */
#ifndef KERNEL_PACKER_H
#define KERNEL_PACKER_H

#include "array/launch.h"
#include "kernel/program.h"

#include <stdlib.h>
#include <string.h>

enum { PACKER_INLINE_BYTES = 4096, PACKER_INLINE_USES = 64 };

/* It points into itself, so it must not be copied. */
typedef struct {
    const parameter *parameters;
    backend_launch launch;
    array_launch_request request;
    unsigned char *bytes;
    array_use *uses;
    void *heap; /* NULL unless the two arrays below are too small */
    _Alignas(max_align_t) unsigned char inline_bytes[PACKER_INLINE_BYTES];
    array_use inline_uses[PACKER_INLINE_USES];
    void *foreign_streams[ARRAY_MAX_FOREIGN_STREAMS];
} packer;

/* `shape` gives the grid, the block and the shared memory. Every argument starts as zeros, which
 * is a null pointer. If this succeeds, call packer_end(). */
static inline pk_status packer_begin(packer *self, const unit_kernel *code,
                                     program_function *function, const backend_launch *shape)
{
    size_t count = code->parameters.count, max_uses = count + code->use_count;
    const parameter *parameters = self->parameters = code->parameters.items;
    uint32_t size = count ? parameters[count - 1].offset + parameters[count - 1].size : 0;
    self->bytes = self->inline_bytes;
    self->uses = self->inline_uses;
    self->heap = NULL;
    if (size > PACKER_INLINE_BYTES || max_uses > PACKER_INLINE_USES) {
        size_t padded = size - size % sizeof(max_align_t) + sizeof(max_align_t);
        if (!(self->bytes = self->heap = malloc(padded + max_uses * sizeof *self->uses)))
            return error_no_memory();
        self->uses = (array_use *)(self->bytes + padded);
    }
    memset(self->bytes, 0, size);
    self->launch = *shape;
    self->launch.function = function->function;
    self->launch.args = self->bytes;
    self->launch.args_size = size;
    self->request = (array_launch_request){&function->scheduled,
                                           &self->launch,
                                           self->uses,
                                           .stays_in_arguments = !code->leaves_arguments,
                                           .spares_unknown_memory = code->spares_unknown_memory,
                                           .hides_addresses = code->hides_addresses,
                                           .prints = code->prints};
    return PK_OK;
}

/* Where the argument for a parameter goes. */
static inline unsigned char *packer_argument(packer *self, size_t index)
{
    return self->bytes + self->parameters[index].offset;
}

static inline array_use *packer_add_use(packer *self, array_use use)
{
    array_use *added = &self->uses[self->request.use_count++];
    *added = use;
    return added;
}

/* Passes an array for a pointer parameter, with the access that was inferred for it. Returns its
 * use, in which the caller may set more flags. */
static inline array_use *packer_add_array(packer *self, size_t index, array *given)
{
    const parameter *p = &self->parameters[index];
    return packer_add_use(self, (array_use){given, p->writes, packer_argument(self, index),
                                            p->escapes, (uint16_t)(index + 1), p->name});
}

static inline void packer_end(packer *self)
{
    if (self->heap)
        free(self->heap);
}

#endif
