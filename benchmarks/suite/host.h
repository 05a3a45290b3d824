/* host.h: memory, threads, random numbers and the clock, for making and checking data. */
#ifndef BENCH_HOST_H
#define BENCH_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Zeroed, pageable memory, with the huge-page hint that NumPy gives. Release it with free().
 * Ends the process if there is none. */
__attribute__((returns_nonnull)) void *host_alloc(size_t count, size_t size);

/* reallocarray(), which also ends the process if there is no memory. */
__attribute__((returns_nonnull)) void *host_resize(void *memory, size_t count, size_t size);

int host_processors(void);
double host_seconds(void);

/* Splits [0, count) among threads, each of which gets at least `grain`. */
typedef void host_job(void *shared, size_t begin, size_t end);
void host_parallel(size_t count, size_t grain, host_job *, void *shared);

enum { HOST_GRAIN = 1 << 18 }; /* for jobs that do a few operations per element */

/* A memcpy on several threads. If `from` is NULL, it poisons `to` with bytes that no result has. */
void host_copy(void *to, const void *from, size_t bytes);

/* Element `index` of the SplitMix64 sequence for `seed`. */
static inline uint64_t random_bits(uint64_t seed, uint64_t index)
{
    uint64_t z = ((seed << 40) + index + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

/* In [0, 1). */
static inline float random_unit(uint64_t seed, uint64_t index)
{
    return (float)(random_bits(seed, index) >> 40) * 0x1p-24F;
}

/* The text of a file that benchmarks/CMakeLists.txt embeds. */
const char *host_embedded(const char *name);

#endif
