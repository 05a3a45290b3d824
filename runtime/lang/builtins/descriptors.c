/* descriptors.c: reads the arguments of Texture, Surface and TensorMap. */
#include "core/element.h"
#include "kernel/descriptor/tensor_map.h"
#include "kernel/descriptor/texture.h"
#include "lang/builtin.h"
#include "ops/arguments.h"

/* `choices` ends with NULL. Leaves *out as it is for nil. */
static pk_status read_choice(pk_value value, const char *name, const char *const *choices,
                             unsigned *out)
{
    if (value.tag == PK_NIL)
        return PK_OK;
    const char *given;
    TRY(value_read_string(value, name, &given));
    for (*out = 0; choices[*out]; ++*out)
        if (strcmp(choices[*out], given) == 0)
            return PK_OK;
    text known = {0};
    for (size_t i = 0; choices[i]; i++)
        text_format(&known, "%s'%s'", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    error_format("%s is %s, not '%s'", name, text_string(&known), given);
    text_free(&known);
    return PK_ERR_VALUE;
}

typedef pk_status item_reader(pk_value item, size_t index, texture_options *);

/* Reads one item or a sequence of them. */
static pk_status read_items(pk_value value, const char *name, int64_t most, item_reader *read,
                            texture_options *out)
{
    if (value.tag == PK_NIL)
        return PK_OK;
    if (value.tag == PK_STRING || !(pk_traits(value) & PK_SEQUENCE))
        return read(value, 0, out);
    int64_t length;
    TRY(pk_length(value, &length));
    if (length < 1 || length > most)
        return error_set(PK_ERR_VALUE, "%s has 1 to %d items", name, (int)most);
    for (int64_t i = 0; i < length; i++) {
        pk_value item;
        TRY(pk_get(value, i, &item));
        pk_status status = read(item, (size_t)i, out);
        pk_release(item);
        TRY(status);
    }
    return PK_OK;
}

/* The last mode also stands for the axes after it. */
static pk_status read_address(pk_value item, size_t index, texture_options *out)
{
    static const char *const modes[] = {"wrap", "clamp", "mirror", "border", NULL};
    unsigned mode = TEXELS_CLAMP;
    TRY(read_choice(item, "address", modes, &mode));
    memset(out->sampler.address + index, (int)mode, sizeof out->sampler.address - index);
    return PK_OK;
}

static pk_status read_border(pk_value item, size_t index, texture_options *out)
{
    out->border_count++;
    pk_status status = element_store(PK_TYPE_FLOAT64, item, &out->border[index]);
    return status == PK_OK ? PK_OK : error_prefix(status, "border: ");
}

static pk_status read_texels(pk_value channels, pk_value geometry, texture_options *out)
{
    int64_t count = 0;
    if (channels.tag != PK_NIL)
        TRY(element_integer(channels, "channels", 1, 4, &count));
    out->channels = (uint32_t)count;
    out->geometry = GEOMETRY_COUNT;
    return read_choice(geometry, "geometry", geometry_names, &out->geometry);
}

/* A copy of the host's data would keep what a kernel writes from the host. */
static pk_status read_own_array(const lang *l, pk_value value, array **out)
{
    if (!(*out = value_array(value)))
        return error_set(PK_ERR_TYPE, "needs a polykern array, not a value of type %s",
                         value_kind(value));
    return array_check_usable(l->arrays, *out);
}

static pk_status make_texture(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    static const char *const names[] = {"array", "filter",   "address",  "normalized", "border",
                                        "read",  "channels", "geometry", NULL};
    static const char *const filters[] = {"point", "nearest", "linear", NULL};
    static const char *const readings[] = {"element", "normalized", NULL};
    enum { ARRAY, FILTER, ADDRESS, NORMALIZED, BORDER, READ, CHANNELS, GEOMETRY, COUNT };
    pk_value given[COUNT], source;
    TRY(arguments_bind(args, count, names, 1, given));
    texture_options asked = {.sampler.address = {TEXELS_CLAMP, TEXELS_CLAMP, TEXELS_CLAMP},
                             .reading = READ_AS_KERNEL_DOES};
    unsigned filter = 0;
    TRY(read_choice(given[FILTER], "filter", filters, &filter));
    asked.sampler.is_linear = strcmp(filters[filter], "linear") == 0;
    TRY(read_items(given[ADDRESS], "address", 3, read_address, &asked));
    TRY(arguments_flag(given[NORMALIZED], "normalized", &asked.sampler.scales_coordinates));
    TRY(read_items(given[BORDER], "border", 4, read_border, &asked));
    TRY(read_choice(given[READ], "read", readings, &asked.reading));
    TRY(read_texels(given[CHANNELS], given[GEOMETRY], &asked));
    TRY(arguments_array(l->arrays, given[ARRAY], &source));
    array *a = NULL;
    pk_status status = read_own_array(l, source, &a);
    if (status == PK_OK)
        status = texture_new(a, &asked, out);
    pk_release(source);
    return status;
}

static pk_status make_surface(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    static const char *const names[] = {"array", "channels", "geometry", NULL};
    pk_value given[COUNT_OF(names)];
    TRY(arguments_bind(args, count, names, 1, given));
    texture_options asked = {.sampler.is_surface = true};
    array *a = NULL;
    TRY(read_own_array(l, given[0], &a));
    TRY(read_texels(given[1], given[2], &asked));
    return texture_new(a, &asked, out);
}

static pk_status read_sides(pk_value value, const char *name, const array *a, extents *out)
{
    TRY(arguments_sizes(value, name, 1, out));
    if (out->rank != a->rank)
        return error_set(PK_ERR_VALUE,
                         "%s needs a number for each of the array's %zu axes, not %zu", name,
                         a->rank, out->rank);
    return PK_OK;
}

static pk_status make_tensor_map(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    static const char *const names[] = {"array",           "box",          "swizzle", "fill",
                                        "element_strides", "l2_promotion", NULL};
    static const char *const fills[] = {"zero", "nan", NULL};
    enum { ARRAY, BOX, SWIZZLE, FILL, ELEMENT_STRIDES, L2_PROMOTION, COUNT };
    pk_value given[COUNT];
    TRY(arguments_bind(args, count, names, 2, given));
    array *a = NULL;
    TRY(read_own_array(l, given[ARRAY], &a));
    extents box, steps;
    tensor_map_options asked = {box.sizes};
    TRY(read_sides(given[BOX], "box", a, &box));
    if (given[ELEMENT_STRIDES].tag != PK_NIL) {
        TRY(read_sides(given[ELEMENT_STRIDES], "element_strides", a, &steps));
        asked.element_strides = steps.sizes;
    }
    if (given[SWIZZLE].tag != PK_NIL)
        TRY(element_integer(given[SWIZZLE], "swizzle", 0, INT32_MAX, &asked.swizzle));
    if (given[L2_PROMOTION].tag != PK_NIL)
        TRY(element_integer(given[L2_PROMOTION], "l2_promotion", 0, INT32_MAX,
                            &asked.l2_promotion));
    unsigned fill = 0;
    TRY(read_choice(given[FILL], "fill", fills, &fill));
    asked.fills_with_nan = fill;
    return tensor_map_new(a, &asked, out);
}

static pk_status name_failure(const char *builtin, pk_status status)
{
    return status == PK_OK ? PK_OK : error_prefix(status, "%s: ", builtin);
}

pk_status builtin_texture(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    return name_failure("Texture", make_texture(l, args, count, out));
}

pk_status builtin_surface(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    return name_failure("Surface", make_surface(l, args, count, out));
}

pk_status builtin_tensor_map(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    return name_failure("TensorMap", make_tensor_map(l, args, count, out));
}
