/* law_program.h: random programs, run beside a plain sequential model. */
#ifndef SUPPORT_LAW_PROGRAM_H
#define SUPPORT_LAW_PROGRAM_H

#include "polykern.h"

/* Runs the program that `seed` names, with `mix` from mix_kernel.h. False if any
 * value that it read differed from the model's. With `delays`, some launches are slow. */
bool law_program_holds(pk_context *, pk_value mix, uint32_t seed, bool delays);

#endif
