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

void mix_on_host(const mix_arguments *);

/* Builds `mix`, or a kernel with the same parameters that faults: `crash` traps, `stray` writes to
 * an illegal address, and `insist` fails an assert. */
pk_value mix_build(pk_context *, const char *name);

/* The arrays are uint32, of one dimension. */
pk_status mix_launch(pk_value kernel, pk_value out, pk_value a, pk_value b, unsigned salt,
                     unsigned delay_ns);

#endif
