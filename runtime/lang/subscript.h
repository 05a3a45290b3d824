/* subscript.h: reads and assigns x[i], x[a:b:c] and x[i, j]. */
#ifndef LANG_SUBSCRIPT_H
#define LANG_SUBSCRIPT_H

#include "polykern.h"

enum { SLICE_START, SLICE_STOP, SLICE_STEP, SLICE_PARTS };

typedef struct {
    bool is_slice;
    pk_value parts[SLICE_PARTS]; /* an omitted part is nil; a plain index is parts[0] */
} subscript;

/* `count` must be at least 1. */
pk_status subscript_get(pk_value target, const subscript *, size_t count, pk_value *out);
pk_status subscript_set(pk_value target, const subscript *, size_t count, pk_value item);

#endif
