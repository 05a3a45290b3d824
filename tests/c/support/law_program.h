/* law_program.h: random programs, run beside a plain sequential model. */
#ifndef SUPPORT_LAW_PROGRAM_H
#define SUPPORT_LAW_PROGRAM_H

#include "polykern.h"

typedef enum {
    LAW_DELAYS = 1, /* some launches are slow */
    /* Most arrays have LAW_LONGEST_BYTES, and only tiny ones give out their addresses. */
    LAW_LARGE_ARRAYS = 2,
    LAW_SHORT_ARGUMENTS = 4, /* no launch takes over an eighth of LAW_LONGEST_BYTES in one slice */
    LAW_FAULTS = 8,          /* some kernels trap, which needs the CPU back end */
    LAW_REFUSALS = 16,       /* some launches are refused, which needs the unruly one */
    LAW_NEW_KERNELS = 32,    /* `mix` is loaded again and again, and the old ones are dropped */
} law_trait;

enum { LAW_LONGEST_BYTES = 160000 };

/* Runs the program that `seed` names, with `mix` from mix_kernel.h. False if any
 * value that it read differed from the model's, or if it could read what a failed launch had
 * spoiled, or could not read anything else. */
bool law_program_holds(pk_context *, pk_value mix, uint32_t seed, unsigned traits);

/* How many reads have met a failed launch's output, in all programs so far. */
uint64_t law_spoiled_reads(void);

/* How many programs a configuration should run: LAW_PROGRAMS, or else 60. */
uint32_t law_program_count(void);

#endif
