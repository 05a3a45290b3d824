/* mix_library.h: a library for the scheduler's tests, whose routines launch `mix`. */
#ifndef SUPPORT_MIX_LIBRARY_H
#define SUPPORT_MIX_LIBRARY_H

#include "support/mix_kernel.h"

/* The last two first put a number in a workspace, and mix that in with a second kernel. */
typedef enum {
    ROUTINE_ONE_KERNEL,
    ROUTINE_WITH_ZEROING,
    ROUTINE_WITH_WRITE, /* which no back end can capture */
    ROUTINE_COUNT
} mix_routine;

/* What the routine computes. */
void mix_routine_on_host(mix_routine, const mix_arguments *);

/* `mix` is from mix_build(), and outlives the call's work. The arrays are as for mix_launch(). */
pk_status mix_routine_call(mix_routine, pk_value mix, pk_value out, pk_value a, pk_value b,
                           unsigned salt);

#endif
