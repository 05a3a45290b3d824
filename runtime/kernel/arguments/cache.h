/* cache.h: what a kernel remembers of launches whose arguments hold arrays.
 * Any thread may call these. They take no lock of their own. */
#ifndef KERNEL_ARGUMENTS_CACHE_H
#define KERNEL_ARGUMENTS_CACHE_H

#include "compile/types/targets.h"
#include "kernel/launch.h"
#include "ptx/slots.h"

/* A parameter's layout and targets, read from their text. */
typedef struct {
    field_list fields; /* empty for a pointer */
    target_list targets;
} argument_type;

/* It lives as long as the kernel. The first call for a pointer to a struct may compile. */
pk_status cache_type(kernel *, size_t index, const argument_type **out);

/* Compiles to find a pointer parameter's targets. *out is borrowed, and NULL if they stay unknown.
 */
pk_status cache_find_targets(kernel *, size_t index, const char **out);

/* What the kernel does in launches that fill certain slots. */
typedef struct {
    const unit_kernel *code;
    /* The ACCESS_ and DESCRIPTOR_ bits of each slot; NULL if it may do anything. */
    const uint32_t *slot_uses;
} slot_accesses;

/* The first call with these slots reads the kernel's PTX. */
pk_status cache_accesses(kernel *, ptx_slot_list, slot_accesses *out);

/* A loop passes the same list again and again, and need not upload it each time. So the arrays that
 * were tables are kept, under a hash of what they held. The first function gives one of those, or
 * a new one. The second takes over the reference. */
pk_status cache_take_table(kernel *, uint64_t key, size_t size, pk_value *out);
void cache_keep_table(kernel *, uint64_t key, pk_value table);

void cache_free(kernel *);

#endif
