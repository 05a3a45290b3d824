/* cache_entry.h: the bytes that the disk cache keeps for one compile. */
#ifndef COMPILE_CACHE_CACHE_ENTRY_H
#define COMPILE_CACHE_CACHE_ENTRY_H

#include "compile/cache/dependencies.h"
#include "core/digest.h"

#define CACHE_ENTRY_MAGIC "pkcache"

/* `out` starts empty. */
pk_status cache_entry_write(fingerprint key, const dependency_list *, const unit *, text *out);

/* Safe on any bytes. Returns false, with both outputs empty, unless they are an intact entry for
 * `key`. */
bool cache_entry_read(const char *bytes, size_t size, fingerprint key, dependency_list *, unit *);

#endif
