/* mutate.h: seeded changes to an input, most of which keep its words and lines whole. */
#ifndef FUZZ_MUTATE_H
#define FUZZ_MUTATE_H

#include "support/random.h"

typedef struct {
    uint8_t *data;
    size_t size, capacity;
} fuzz_input;

/* Makes one change, which may copy bytes from `donor`. The donor may be the input itself. */
void fuzz_mutate(fuzz_input *, const fuzz_input *donor, random_source *);

#endif
