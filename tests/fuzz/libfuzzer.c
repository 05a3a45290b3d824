/* libfuzzer.c: lets mutate.c make half of the mutations, because few of libFuzzer's own leave an
 * input that still parses. */
#include "mutate.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

/* libFuzzer refers to this weakly. */
__attribute__((visibility("default"))) size_t
LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    random_source random = random_seeded(seed);
    if (random_below(&random, 2))
        return LLVMFuzzerMutate(data, size, capacity);
    fuzz_input input = {data, size, capacity};
    fuzz_mutate(&input, &input, &random);
    return input.size;
}
