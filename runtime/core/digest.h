/* digest.h: a 128-bit hash, for cache keys and checksums. */
#ifndef CORE_DIGEST_H
#define CORE_DIGEST_H

#include "polykern.h"

typedef struct {
    uint64_t words[2];
} fingerprint;

fingerprint fingerprint_bytes(const void *bytes, size_t size);

static inline bool fingerprint_equals(fingerprint a, fingerprint b)
{
    return a.words[0] == b.words[0] && a.words[1] == b.words[1];
}

#endif
