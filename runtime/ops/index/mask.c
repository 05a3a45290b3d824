/* mask.c: packs the elements that a mask picks. One kernel counts them, and a second moves them. */
#include "array/view.h"
#include "ops/index/kernels.h"

pk_value mask_compress(op_call *c, pk_value given, pk_value values)
{
    const array *mask = call_array(c, call_packed(c, given, PK_TYPE_BOOL));
    const array *source = values.tag == PK_NIL ? NULL : call_array(c, values);
    pk_type type = source ? source->type : PK_TYPE_INT64;
    int64_t count = 0;
    if (!call_ok(c) || !mask->element_count)
        return call_new_array(c, type, &count, 1);

    int64_t blocks = kernels_survey_blocks((int64_t)mask->element_count);
    pk_value counts = call_new_array(c, PK_TYPE_UINT32, &(int64_t){blocks * (INDEX_WARPS + 1)}, 1);
    pk_value total = call_new_array(c, PK_TYPE_INT64, NULL, 0);
    uint64_t stamp = bounds_stamp(c, mask);
    kernels_survey(c, COUNT, mask, mask,
                   (template_argument[4]){{value_array(counts), .overwrites = true},
                                          {value_array(total), .overwrites = blocks == 1},
                                          {.bytes = &(bool){view_is_aligned(mask, 16)}}});
    if (source)
        source = call_array(c, call_packed(c, values, type));
    count = bounds_count(c, mask, stamp, total);

    pk_value result = call_new_array(c, type, &count, 1);
    if (count)
        kernels_survey(c, source ? COMPRESS : LOCATE, mask, value_array(result),
                       (template_argument[4]){{value_array(counts)},
                                              {value_array(result), .overwrites = true},
                                              {.bytes = &count},
                                              {source}});
    return result;
}
