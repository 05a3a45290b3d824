/* libfuzzer.c: gives half of libFuzzer's mutations to mutate.c, since few of its own still parse.
 */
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
