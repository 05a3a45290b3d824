/* cache.h: keeps compiled units on disk, for later processes. None of these needs a lock. */
#ifndef COMPILE_CACHE_CACHE_H
#define COMPILE_CACHE_CACHE_H

#include "compile/cache/dependencies.h"
#include "core/options.h"

/* Like unit_compile(), but looks in the cache first. *compiled says whether new code was generated.
 * A problem with the cache is never an error. */
pk_status cache_compile(const options *, const unit_request *, unit *out, bool *compiled);

/* Also tells what the unit depends on, even if the cache is off. */
pk_status cache_compile_tracked(const options *, const unit_request *, unit *out, bool *compiled,
                                dependency_list *dependencies);

/* Gives a record of `folder`, `entries`, `bytes`, `limit` and `problem`, which is nil or says why
 * the cache is not used. With `clears`, it removes the entries and reports what it removed. */
pk_status cache_report(const options *, bool clears, pk_value *out);

/* Reads the body of an entry. Safe on any bytes. If they are damaged, it returns false with both
 * outputs empty. */
bool cache_entry_read(const char *body, size_t size, dependency_list *, unit *);

#endif
