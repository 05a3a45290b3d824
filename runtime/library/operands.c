/* operands.c: the arguments of BLAS and SPARSE.
 *
 * Invariant: no routine is queued until every argument has passed. */
#include "library/operands.h"

#include "array/view.h"
#include "core/element.h"
#include "kernel/argument.h"
#include "library/nvidia_api.h"

#include <inttypes.h>
#include <string.h>

operands operands_begin(const library_request *request, size_t letter_at)
{
    const char *letters = NUMBER_LETTERS;
    return (operands){request, (number_type)(strchr(letters, request->name[letter_at]) - letters)};
}

/* ---- Integers ---- */

int64_t operands_integer(operands *o, size_t index, const char *name, int64_t min, int64_t max)
{
    int64_t value = min;
    if (o->status == PK_OK)
        o->status = element_integer(o->request->args[index], name, min, max, &value);
    return o->status == PK_OK ? value : min;
}

int operands_size(operands *o, size_t index, const char *name)
{
    return (int)operands_integer(o, index, name, 0, INT32_MAX);
}

int operands_increment(operands *o, size_t index, const char *name)
{
    int increment = (int)operands_integer(o, index, name, -INT32_MAX, INT32_MAX);
    if (!increment)
        o->status = error_set(PK_ERR_VALUE, "%s must not be 0", name);
    return increment;
}

int operands_leading(operands *o, size_t index, const char *name, int rows)
{
    return (int)operands_integer(o, index, name, rows ? rows : 1, INT32_MAX);
}

unsigned operands_operation(operands *o, size_t index, const char *name)
{
    unsigned op = (unsigned)operands_integer(o, index, name, OP_NONE, OP_CONJUGATE);
    return op == OP_CONJUGATE && !number_is_complex(o->type) ? OP_TRANSPOSE : op;
}

/* ---- Arrays ---- */

static pk_type part_type(const operands *o)
{
    return number_is_double(o->type) ? PK_TYPE_FLOAT64 : PK_TYPE_FLOAT32;
}

static uint32_t parts(const operands *o)
{
    return number_is_complex(o->type) ? 2 : 1;
}

static pk_status view_of(const operands *o, pk_value value, pk_type type, uint32_t lanes,
                         uint64_t count, pk_value *view)
{
    parameter wanted = {.kind = PARAMETER_POINTER,
                        .element = type,
                        .lanes = lanes,
                        .array_types = TYPE_SET(type),
                        .alignment = lanes * (uint32_t)pk_type_size(type),
                        .is_reference = true};
    array *given = NULL;
    TRY(argument_array(&wanted, value, &given));
    if (element_is_complex(given->type))
        lanes = 1;
    if (given->element_count / lanes < count)
        return error_set(PK_ERR_VALUE, "needs %" PRIu64 " elements, and the array has %zu",
                         count * lanes, given->element_count);
    TRY(array_check_usable(o->request->libraries->arrays, given));
    return array_flat_view(given, count * lanes, view);
}

static pk_status new_vector(const operands *o, pk_type type, size_t count, pk_value *out)
{
    int64_t length = (int64_t)count;
    return array_new(o->request->libraries->arrays, type, &length, 1, PK_ORDER_C, out);
}

/* Takes over the view, if there is one. */
static void add_use(operands *o, pk_status status, const char *name, pk_value view, void *address)
{
    if (value_array(view))
        o->uses[o->use_count++] = (array_use){value_array(view), .address = address, .name = name};
    o->status = status == PK_OK ? PK_OK : error_prefix(status, "%s: ", name);
}

static void add_array(operands *o, size_t index, const char *name, pk_type type, uint32_t lanes,
                      uint64_t count, void *address)
{
    pk_value view = pk_nil();
    if (o->status != PK_OK)
        return;
    pk_status status = view_of(o, o->request->args[index], type, lanes, count, &view);
    add_use(o, status, name, view, address);
}

void operands_input(operands *o, size_t index, const char *name, uint64_t count, void *address)
{
    add_array(o, index, name, part_type(o), parts(o), count, address);
}

void operands_indices(operands *o, size_t index, const char *name, pk_type type, uint64_t count,
                      void *address)
{
    add_array(o, index, name, type, 1, count, address);
}

/* Whether the routine can read this array where it is, with no wait. */
static bool is_usable_in_place(const operands *o, const array *a)
{
    return a->type == (parts(o) == 1 ? part_type(o) : element_complex_type(part_type(o))) &&
           array_belongs_to(a, o->request->libraries->arrays);
}

static pk_status scalar_to_array(const operands *o, pk_value given, pk_value *out)
{
    if (!value_is_number(given) && parts(o) == 1)
        return error_set(PK_ERR_TYPE, "this routine is real, and takes no complex number");
    TRY(new_vector(o, part_type(o), parts(o), out));
    const double *complex_parts = pk_complex_parts(given);
    if (!complex_parts)
        return given.tag == PK_LIST ? pk_assign(*out, given) : pk_set(*out, 0, given);
    return pk_array_write(*out, &(pk_memory){sizeof(pk_memory), (void *)complex_parts,
                                             PK_TYPE_FLOAT64, .rank = 1, &(int64_t){2}});
}

void operands_scalar(operands *o, size_t index, const char *name, void *address)
{
    pk_value given = o->request->args[index], holder = pk_nil();
    if (o->status == PK_OK && !(value_array(given) && is_usable_in_place(o, value_array(given))))
        o->status = element_number(given, &given);
    else
        pk_retain(given);
    /* A list of two numbers stands for a complex one. */
    int64_t length = 0;
    bool is_pair = given.tag == PK_LIST && pk_length(given, &length) == PK_OK && length == 2;
    if (o->status != PK_OK || !(is_pair || pk_complex_parts(given) || value_is_number(given))) {
        operands_input(o, index, name, 1, address);
    } else {
        pk_status status = scalar_to_array(o, given, &holder);
        add_use(o, status, name, holder, address);
    }
    pk_release(given);
}

static pk_status replace_with_copy(const operands *o, array_use *use)
{
    pk_value original = value_of(PK_ARRAY, use->array), copy;
    TRY(new_vector(o, use->array->type, use->array->element_count, &copy));
    pk_status status = array_copy_from(value_array(copy), original);
    use->array = value_array(copy);
    pk_release(original);
    return status;
}

void operands_output(operands *o, size_t index, const char *name, uint64_t count, void *address)
{
    operands_input(o, index, name, count, address);
    if (o->status != PK_OK)
        return;
    array_use *output = &o->uses[o->use_count - 1];
    output->writes = true;
    for (array_use *input = o->uses; input < output && o->status == PK_OK; input++) {
        if (view_may_overlap(input->array, output->array))
            o->status = replace_with_copy(o, input);
    }
}

void operands_note_beta(operands *o, size_t index)
{
    pk_value beta = o->request->args[index];
    if (o->status == PK_OK)
        o->uses[o->use_count - 1].overwrites =
            (beta.tag == PK_INT && beta.as.i == 0) || (beta.tag == PK_FLOAT && beta.as.f == 0);
}

/* ---- Queueing ---- */

static pk_status submit(operands *o, backend_call call, size_t workspace_size, void *workspace)
{
    library_context *libraries = o->request->libraries;
    if (!call.body || !o->uses[o->use_count - 1].array->element_count)
        return PK_OK;
    array_call_request request = {call,         o->uses,
                                  o->use_count, workspace_size,
                                  workspace,    library_routine(libraries, o->request->name)};
    size_t culprit = 0;
    pk_status status = array_call(libraries->arrays, &request, &culprit);
    if (status != PK_OK && culprit < o->use_count)
        return error_prefix(status, "%s: ", o->uses[culprit].name);
    return status;
}

pk_status operands_finish(operands *o, backend_call call, size_t workspace_size, void *workspace)
{
    pk_status status = o->status == PK_OK ? submit(o, call, workspace_size, workspace) : o->status;
    for (size_t i = 0; i < o->use_count; i++)
        object_release(&o->uses[i].array->base);
    if (status == PK_OK)
        *o->request->out = pk_int(0);
    return status;
}
