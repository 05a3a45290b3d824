/* mapped.h: the function that Map makes. */
#ifndef LANG_MAP_MAPPED_H
#define LANG_MAP_MAPPED_H

#include "core/value.h"

/* The caller has checked `specs`. `result` is a spec or nil, and `description` a string or nil. */
pk_status mapped_new(pk_value function, const pk_value *specs, size_t count, pk_value result,
                     pk_value description, pk_value *out);

#endif
