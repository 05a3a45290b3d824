/* digest.c: xxHash's XXH3. */
#include "core/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

fingerprint fingerprint_bytes(const void *bytes, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(size ? bytes : "", size);
    return (fingerprint){{hash.low64, hash.high64}};
}
