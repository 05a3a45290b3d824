/* generator.h: where each draw of random numbers gets its seed.
 *
 * A generator is one counter. Each draw takes the next value as its Philox key, so what it gives
 * does not depend on the sizes of earlier draws. */
#ifndef OPS_RANDOM_GENERATOR_H
#define OPS_RANDOM_GENERATOR_H

#include "ops/functions/call.h"

/* `given`, or its next seed if it is a generator. For nil, the next seed of the generator whose
 * method is running, or of the context if it was seeded, or one from the host. */
uint64_t generator_seed(op_call *, pk_value given);

/* philox() of random.cuh, with its words in pairs. */
void generator_philox(uint64_t seed, uint64_t block, uint32_t attempt, uint64_t out[2]);

#endif
