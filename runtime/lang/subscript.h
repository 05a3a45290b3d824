/* subscript.h: what x[i], x[a:b:c] and x[i, j] mean. */
#ifndef LANG_SUBSCRIPT_H
#define LANG_SUBSCRIPT_H

#include "polykern.h"

enum { SLICE_START, SLICE_STOP, SLICE_STEP, SLICE_PARTS };

typedef struct {
    bool is_slice;
    pk_value parts[SLICE_PARTS]; /* nil where left out; an index is parts[0] */
} subscript;

/* There is at least one subscript. */
pk_status subscript_get(pk_value target, const subscript *, size_t count, pk_value *out);
pk_status subscript_set(pk_value target, const subscript *, size_t count, pk_value item);

#endif
