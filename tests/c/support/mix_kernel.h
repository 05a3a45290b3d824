/* mix_kernel.h: the kernel of the scheduler's tests, written once for host and device.
 *
 * It runs on one thread, so its result is defined even when its arguments overlap.
 * It folds samples of `a` and `b` into samples of `out`: any stale input, and any
 * change of order, shows. */
#ifndef SUPPORT_MIX_KERNEL_H
#define SUPPORT_MIX_KERNEL_H

#include "polykern.h"

/* As the kernel's parameters are packed. */
typedef struct {
    unsigned *out;
    const unsigned *a, *b;
    int out_count, a_count, b_count;
    unsigned salt;
    unsigned delay_ns; /* before it touches memory; only a real device waits */
} mix_arguments;

#define MIX_SIGNATURE                                                                              \
    "pointer, const pointer, const pointer, sint32, sint32, sint32, uint32, uint32"

void mix_on_host(const mix_arguments *);

/* Turns the arguments of `mix_in_tables` into those of `mix`. False if they lead outside the
 * device's memory, as a table does that was not uploaded in time. */
bool mix_follow_tables(mix_arguments *, bool (*is_memory)(void *data, const void *, size_t),
                       void *data);

/* Where a parameter lies in mix_arguments. False past the last. */
bool mix_parameter(size_t index, size_t *offset, size_t *size);

/* Whether `mix` reads one of the elements that are marked, in an argument of this length. */
bool mix_reads_any(const unsigned char *marks, int count);

/* As `delay_ns`, it makes the unruly back end refuse the launch. */
#define MIX_REFUSED UINT32_MAX

/* Builds `mix`; `mix_in_pairs`, which does the same on a cluster of two blocks where there are
 * clusters; or a kernel with the same parameters that faults: `crash` traps, `stray` writes to
 * an illegal address, and `insist` fails an assert. */
pk_value mix_build(pk_context *, const char *name);

/* The arrays or tensors are uint32, of one dimension. */
pk_status mix_launch(pk_value kernel, pk_value out, pk_value a, pk_value b, unsigned salt,
                     unsigned delay_ns);

pk_status mix_launch_blocks(pk_value kernel, uint32_t blocks, pk_value out, pk_value a, pk_value b,
                            unsigned salt, unsigned delay_ns);

/* For `mix_in_tables`, which finds its arrays in a record and a list. */
pk_status mix_launch_in_tables(pk_value kernel, pk_value out, pk_value a, pk_value b, unsigned salt,
                               unsigned delay_ns);

#endif
