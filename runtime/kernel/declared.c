/* declared.c: compares a declared signature with the kernel.
 *
 * Invariant: a declaration never changes a parameter's layout, nor the type that a
 * number is converted to. Where a difference is allowed, the kernel's own type is used. */
#include "kernel/declared.h"

#include "core/element.h"
#include "core/value.h"

#include <stdlib.h>
#include <string.h>

static bool same_kind_of_number(pk_type a, pk_type b)
{
    return a == b || (element_is_integer_or_bool(a) && element_is_integer_or_bool(b));
}

static bool is_number(const signature_parameter *declared)
{
    return declared->passing == SIGNATURE_VALUE && declared->type->kind == SIGNATURE_NUMBER;
}

/* Finds the type of the declared kind that has `size` bytes. False if there is none. */
static bool resize(pk_type declared, uint32_t size, pk_type *out)
{
    *out = declared;
    if (element_is_integer(declared))
        return element_integer_type(size, element_is_signed_integer(declared), out);
    return pk_type_size(*out) == size;
}

static bool fits_untyped(const signature_parameter *declared, const parameter *real)
{
    if (!is_number(declared))
        return real->size == sizeof(uint64_t);
    pk_type element;
    bool is_known_integral = real->type[0] == '.'; /* a PTX type such as ".u32" */
    return resize(declared->type->element, real->size, &element) &&
           (element_is_integer_or_bool(element) || !is_known_integral);
}

static pk_status give_type(const signature_parameter *declared, parameter *real)
{
    const signature_type *type = declared->type;
    bool is_known = type->kind == SIGNATURE_NUMBER;
    real->kind = is_number(declared) ? PARAMETER_SCALAR : PARAMETER_POINTER;
    real->element = is_known ? type->element : PK_TYPE_UINT8;
    real->lanes = 1;
    if (real->kind == PARAMETER_SCALAR) {
        resize(type->element, real->size, &real->element);
    } else {
        real->array_types = EVERY_TYPE;
        real->alignment = (uint32_t)pk_type_size(real->element);
        real->reads = real->writes = true;
    }
    text spelling = {0};
    text_format(&spelling, "%s%s", is_known ? pk_type_name(real->element) : "void",
                real->kind == PARAMETER_POINTER ? "*" : "");
    TRY(text_status(&spelling));
    free(real->type);
    real->type = spelling.data;
    return PK_OK;
}

static bool agrees(const signature_parameter *declared, const parameter *real)
{
    const signature_type *type = declared->type;
    if (real->kind == PARAMETER_UNTYPED)
        return fits_untyped(declared, real);
    if (is_number(declared))
        return real->kind == PARAMETER_SCALAR && same_kind_of_number(type->element, real->element);
    return real->kind == PARAMETER_POINTER &&
           (type->kind != SIGNATURE_NUMBER || real->array_types & TYPE_SET(type->element) ||
            same_kind_of_number(type->element, real->element));
}

static bool is_read_only(const signature_parameter *declared)
{
    return declared->passing == SIGNATURE_IN;
}

static void apply_pointee(const signature_type *type, parameter *real)
{
    if (type->kind == SIGNATURE_VOID)
        real->array_types = EVERY_TYPE;
    else if (type->kind == SIGNATURE_STRING)
        return;
    else if (real->array_types == EVERY_TYPE)
        real->array_types = TYPE_SET(type->element);
    /* GrCUDA has no unsigned arrays, so its programs declare sint32 for `unsigned *`. */
    else if (pk_type_size(type->element) == pk_type_size(real->element))
        real->array_types |= TYPE_SET(type->element);
}

static pk_status apply(const signature_parameter *declared, bool trusts_direction, parameter *real)
{
    if (real->kind == PARAMETER_UNTYPED)
        TRY(give_type(declared, real));
    if (real->kind == PARAMETER_POINTER) {
        apply_pointee(declared->type, real);
        if (trusts_direction)
            real->writes = !is_read_only(declared);
    }
    if (!declared->name)
        return PK_OK;
    free(real->name);
    real->name = strdup(declared->name);
    return real->name ? PK_OK : error_no_memory();
}

/* If the counts are equal, `differs` is the index of the first parameter that differs. */
static pk_status refuse(const signature *declared, const char *kernel, const parameter_list *real,
                        size_t differs)
{
    text message = {0};
    text_format(&message, "the signature does not match kernel '%s': ", kernel);
    if (declared->count != real->count) {
        text_format(&message, "it has %zu parameter%s, and the kernel has %zu", declared->count,
                    declared->count == 1 ? "" : "s", real->count);
    } else {
        text_format(&message, "parameter %zu is declared '", differs + 1);
        signature_describe_parameter(&declared->parameters[differs], &message);
        text_format(&message, "', and is %s", real->items[differs].type);
    }
    text_add(&message, "\n  declared: (");
    signature_describe_list(declared, &message);
    text_add(&message, ")\n  kernel:   (");
    parameters_describe(real, &message);
    error_format("%s)", text_string(&message));
    text_free(&message);
    return PK_ERR_TYPE;
}

bool declared_fits(const signature *declared, const parameter_list *real, bool exactly)
{
    bool fits = declared->count == real->count;
    for (size_t i = 0; fits && i < real->count; i++) {
        const signature_type *type = declared->parameters[i].type;
        fits =
            agrees(&declared->parameters[i], &real->items[i]) &&
            (!exactly || type->kind != SIGNATURE_NUMBER || type->element == real->items[i].element);
    }
    return fits;
}

pk_status declared_apply(const signature *declared, const char *kernel, bool trusts_directions,
                         parameter_list *real)
{
    if (declared->count != real->count)
        return refuse(declared, kernel, real, 0);
    for (size_t i = 0; i < real->count; i++)
        if (!agrees(&declared->parameters[i], &real->items[i]))
            return refuse(declared, kernel, real, i);
    for (size_t i = 0; i < real->count; i++)
        TRY(apply(&declared->parameters[i], trusts_directions, &real->items[i]));
    return PK_OK;
}
