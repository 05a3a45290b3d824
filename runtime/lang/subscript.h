/* subscript.h: reads and assigns x[i], x[a:b:c] and x[i, j], for any value. */
#ifndef LANG_SUBSCRIPT_H
#define LANG_SUBSCRIPT_H

#include "polykern.h"

/* `count` must be at least 1. */
pk_status subscript_get(pk_value target, const pk_subscript *, size_t count, pk_value *out);
pk_status subscript_set(pk_value target, const pk_subscript *, size_t count, pk_value item);

#endif
