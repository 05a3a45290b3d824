/* argument.c: checks and converts one argument. Numbers follow core/element.h. */
#include "kernel/argument.h"

#include "array/layout.h"
#include "array/view.h"
#include "core/element.h"

#include <inttypes.h>
#include <string.h>

/* ---- Pointers ---- */

/* Stored kernels may be older than the complex and 8-bit types, so `array_types` never lists those.
 * cuComplex is float2, so any pair of floats can be a complex number. */
static bool takes_array(const parameter *p, pk_type type)
{
    if (p->array_types & TYPE_SET(type))
        return true;
    if (element_is_complex(type))
        return p->lanes == 2 && p->element == element_real_type(type);
    const char *format = type == PK_TYPE_FLOAT8_E4M3FN ? "_e4m3" : "_e5m2";
    return element_is_float(type) && pk_type_size(type) == 1 && p->type &&
           strstr(p->type, "__nv_fp8") && strstr(p->type, format);
}

static pk_status refuse_element_type(const parameter *p, const array *given)
{
    text wanted = {0};
    for (pk_type type = 0; pk_type_name(type); type++)
        if (takes_array(p, type))
            text_format(&wanted, "%s%s", wanted.length ? " or " : "", pk_type_name(type));
    error_format("needs an array of %s, not of %s", text_string(&wanted),
                 pk_type_name(given->type));
    text_free(&wanted);
    return PK_ERR_TYPE;
}

/* Not inlined, so that a launch needs no stack for the layout. */
__attribute__((noinline)) static pk_status refuse_layout(const array *given)
{
    layout elements;
    layout_of_array(given, &elements);
    return layout_check_in_order(&elements);
}

pk_status argument_array(const parameter *p, pk_value value, array **out)
{
    array *given = *out = value_array(value);
    if (!given) {
        if (value.tag == PK_NIL && !p->is_reference)
            return PK_OK;
        return error_set(PK_ERR_TYPE, "needs a polykern array%s, not a value of type %s",
                         p->is_reference ? "" : " or null", value_kind(value));
    }
    if (!takes_array(p, given->type))
        return refuse_element_type(p, given);
    if (!given->is_in_order)
        return refuse_layout(given);
    /* A misaligned access is a fault, after which the process could not use the GPU. */
    if (!given->element_count || view_is_aligned(given, p->alignment))
        return PK_OK;
    if (given->offset & (p->alignment - 1))
        return error_set(PK_ERR_VALUE,
                         "needs memory aligned to %u bytes, and this view starts at byte %zu",
                         p->alignment, given->offset);
    return error_set(PK_ERR_VALUE,
                     "needs memory aligned to %u bytes: declare the variable with __align__(%u)",
                     p->alignment, p->alignment);
}

/* ---- Numbers ---- */

/* Releases `item`. */
static pk_status store_lane(const parameter *p, uint32_t lane, pk_value item, unsigned char *to)
{
    pk_status status = element_store(p->element, item, to + lane * pk_type_size(p->element));
    pk_release(item);
    return status == PK_OK ? PK_OK : error_prefix(status, "component %u: ", lane);
}

static pk_status check_lanes(const parameter *p, int64_t length)
{
    if (length == p->lanes)
        return PK_OK;
    return error_set(PK_ERR_VALUE, "needs %u components, not %" PRId64, p->lanes, length);
}

static pk_status store_sequence(const parameter *p, pk_value value, unsigned char *to)
{
    int64_t length;
    TRY(pk_length(value, &length));
    TRY(check_lanes(p, length));
    for (uint32_t lane = 0; lane < p->lanes; lane++) {
        pk_value item;
        TRY(pk_get(value, lane, &item));
        TRY(store_lane(p, lane, item, to));
    }
    return PK_OK;
}

static pk_status store_elements(const parameter *p, const pk_memory *memory, unsigned char *to)
{
    TRY(check_lanes(p, memory->shape[0]));
    int64_t stride = memory->strides ? memory->strides[0] : (int64_t)pk_type_size(memory->type);
    for (uint32_t lane = 0; lane < p->lanes; lane++)
        TRY(store_lane(p, lane, element_load_from(memory, lane * stride), to));
    return PK_OK;
}

static bool takes_complex(const parameter *p)
{
    return p->kind == PARAMETER_COMPLEX || (p->lanes == 2 && element_is_float(p->element));
}

static pk_status store_lanes(const parameter *p, pk_value value, unsigned char *to)
{
    const double *parts = pk_complex_parts(value);
    if (parts && takes_complex(p)) {
        TRY(store_lane(p, 0, pk_float(parts[0]), to));
        return store_lane(p, 1, pk_float(parts[1]), to);
    }
    if (value.tag == PK_HOST && value_has_memory(value)) {
        pk_memory memory = {.size = sizeof memory};
        TRY(value_memory(value, &memory));
        if (memory.flags & PK_MEMORY_RECORD)
            return struct_store(p, value, to);
        if (memory.rank == 1)
            return store_elements(p, &memory, to);
    }
    if (pk_traits(value) & PK_SEQUENCE)
        return store_sequence(p, value, to);
    if (value_is_number(value) && (p->kind == PARAMETER_COMPLEX || p->lanes == 1))
        return element_store(p->element, value, to);
    return error_set(PK_ERR_TYPE, "needs %sa sequence of %u numbers, not a value of type %s",
                     p->kind == PARAMETER_COMPLEX ? "a complex number or " : "", p->lanes,
                     value_kind(value));
}

pk_status argument_store(const parameter *p, pk_value value, unsigned char *to)
{
    /* The compiler shows cudaTextureObject_t as the integer that it is. */
    if (value.tag == PK_ARRAY && p->kind == PARAMETER_SCALAR && p->element == PK_TYPE_UINT64 &&
        value_array(value)->rank)
        return error_set(PK_ERR_TYPE, "needs a number, or else Texture(array) or Surface(array), "
                                      "and not the array itself");
    if (p->kind == PARAMETER_SCALAR)
        return element_store(p->element, value, to);
    if (p->kind == PARAMETER_STRUCT)
        return struct_store(p, value, to);
    TRY(element_number(value, &value));
    pk_status status = store_lanes(p, value, to);
    pk_release(value);
    return status;
}
