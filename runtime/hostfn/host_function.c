/* host_function.c: checks and converts the arguments of a host function, and calls it through
 * libffi.
 *
 * Invariant: all arguments are converted before any array's memory is handed to the function,
 * because a conversion may call the host. */
#include "hostfn/host_function.h"

#include "array/interop/native_call.h"
#include "array/layout.h"
#include "core/element.h"
#include "core/os/stack.h"
#include "core/outgoing.h"
#include "kernel/argument.h"
#include "kernel/programs.h"
#include "schedule/user_stream.h"

#include <ffi.h>
#include <stdlib.h>
#include <string.h>

/* libffi widens a small integer result, and it is read back from its first bytes. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "results are read as little-endian");

typedef struct {
    pk_object base;
    kernel_context *kernels;
    signature declared;
    native_code code;
    ffi_cif interface;
    ffi_type *types[];
} host_function;

/* An argument or a result. */
typedef union {
    unsigned char number[sizeof(pk_value)];
    uint64_t address;
    const char *string;
    pk_value value;
} slot;

typedef struct {
    host_function *function;
    slot *slots, result;
    void **values; /* to the slots */
    native_pointer *pointers;
    size_t pointer_count;
    pk_value returned;
    pk_status returned_status;
} host_call;

/* ---- Arguments ---- */

/* An integer pointer accepts arrays of either sign, because GrCUDA has no unsigned arrays. */
static type_set array_types(const signature_type *pointee)
{
    if (pointee->kind != SIGNATURE_NUMBER)
        return EVERY_TYPE;
    type_set types = TYPE_SET(pointee->element);
    for (pk_type type = 0; element_is_integer(pointee->element) && pk_type_name(type); type++)
        if (element_is_integer(type) && pk_type_size(type) == pk_type_size(pointee->element))
            types |= TYPE_SET(type);
    return types;
}

/* The host's own buffer, such as a NumPy array, is passed in place. */
static pk_status store_host_buffer(const signature_parameter *declared, pk_value value, slot *to)
{
    layout memory;
    TRY(layout_of_dense(value, &memory));
    if (declared->on_device)
        return error_set(PK_ERR_TYPE, "needs device memory, which this %s is not",
                         value_kind(value));
    if (!(array_types(declared->type) & TYPE_SET(memory.type)))
        return error_set(PK_ERR_TYPE, "needs elements of %s, not of %s",
                         pk_type_name(declared->type->element), pk_type_name(memory.type));
    if (memory.is_read_only && declared->passing != SIGNATURE_IN)
        return error_set(PK_ERR_VALUE, "may be written, and this %s is read-only",
                         value_kind(value));
    if (memory.is_swapped)
        return error_set(PK_ERR_VALUE, "needs contiguous memory, in this machine's byte order");
    TRY(layout_check_in_order(&memory));
    to->address = (uintptr_t)memory.data;
    return PK_OK;
}

static pk_status store_pointer(host_call *call, const signature_parameter *declared, pk_value value,
                               slot *to)
{
    native_pointer pointer = {.address = &to->address,
                              .writes = declared->passing != SIGNATURE_IN,
                              .on_device = declared->on_device};
    /* A stream passes as the default one, since the device is synchronised after the call. */
    if (value.tag == PK_NIL || user_stream_of(value))
        return PK_OK;
    if (value.tag == PK_ARRAY) {
        parameter wanted = {
            .kind = PARAMETER_POINTER, .array_types = array_types(declared->type), .alignment = 1};
        TRY(argument_array(&wanted, value, &pointer.array));
    } else if (value.tag == PK_INT || value.tag == PK_UINT) {
        TRY(element_store(PK_TYPE_UINT64, value, &to->address));
    } else if (value_has_memory(value)) {
        return store_host_buffer(declared, value, to);
    } else {
        return error_set(PK_ERR_TYPE,
                         "needs an array, a buffer, an address or null, not a value of type %s",
                         value_kind(value));
    }
    call->pointers[call->pointer_count++] = pointer;
    return PK_OK;
}

static pk_status store_argument(host_call *call, size_t index, pk_value value)
{
    const signature_parameter *declared = &call->function->declared.parameters[index];
    slot *to = call->values[index] = &call->slots[index];
    if (declared->passing != SIGNATURE_VALUE)
        return store_pointer(call, declared, value, to);
    if (declared->type->kind == SIGNATURE_STRING)
        return value.tag == PK_NIL ? PK_OK : value_read_string(value, "it", &to->string);
    if (declared->type->kind == SIGNATURE_HANDLE) {
        to->value = pk_retain(value);
        return outgoing_convert(&to->value);
    }
    parameter wanted = {.kind = PARAMETER_SCALAR, .element = declared->type->element, .lanes = 1};
    return argument_store(&wanted, value, to->number);
}

static pk_status prefix_parameter(const host_function *self, size_t index, pk_status status)
{
    text declared = {0};
    signature_describe_parameter(&self->declared.parameters[index], &declared);
    error_prepend("%s, parameter %zu (%s): ", self->declared.name, index + 1,
                  text_string(&declared));
    text_free(&declared);
    return status;
}

/* ---- The call ---- */

static pk_status load_result(const signature_parameter *declared, const slot *result, pk_value *out)
{
    signature_kind kind = declared->type->kind;
    if (kind == SIGNATURE_NUMBER)
        *out = element_load(declared->type->element, result->number);
    else if (kind == SIGNATURE_HANDLE)
        *out = result->value;
    else if (kind == SIGNATURE_STRING && result->string)
        return value_string(result->string, out);
    else if (declared->passing != SIGNATURE_VALUE && result->address)
        *out = pk_uint(result->address);
    return PK_OK;
}

/* Reads the result at once: a returned string may point into an array, whose memory is valid only
 * during the call. */
static void run(void *user)
{
    host_call *call = user;
    host_function *self = call->function;
    ffi_call(&self->interface, self->code.address, &call->result, call->values);
    call->returned_status = load_result(&self->declared.result, &call->result, &call->returned);
}

static pk_status convert_and_run(host_call *call, const pk_value *args)
{
    const host_function *self = call->function;
    for (size_t i = 0; i < self->declared.count; i++) {
        pk_status status = store_argument(call, i, args[i]);
        if (status != PK_OK)
            return prefix_parameter(self, i, status);
    }
    native_call request = {.pointers = call->pointers,
                           .pointer_count = call->pointer_count,
                           .run = run,
                           .user = call,
                           .uses_device = !self->code.compiled,
                           .calls_back = self->code.calls_back};
    size_t failed;
    pk_status status = native_call_run(self->kernels->arrays, &request, &failed);
    if (status == PK_OK)
        return call->returned_status;
    if (failed < call->pointer_count)
        return prefix_parameter(
            self, (size_t)((slot *)call->pointers[failed].address - call->slots), status);
    return error_prefix(status, "%s: ", self->declared.name);
}

static pk_status function_call(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    host_function *self = (host_function *)object;
    TRY(kernel_context_check_open(self->kernels));
    TRY(value_check_arity(self->declared.name, count, self->declared.count, self->declared.count));
    TRY(stack_check(count * sizeof(slot))); /* libffi puts the arguments there */
    host_call call = {.function = self,
                      .slots = calloc(count + 1, sizeof *call.slots),
                      .values = (void **)calloc(count + 1, sizeof *call.values),
                      .pointers = calloc(count + 1, sizeof *call.pointers)};
    bool was_native = outgoing_set_native(true);
    pk_status status = call.slots && call.values && call.pointers ? convert_and_run(&call, args)
                                                                  : error_no_memory();
    outgoing_set_native(was_native);
    for (size_t i = 0; call.slots && i < count; i++) {
        const signature_parameter *declared = &self->declared.parameters[i];
        if (declared->passing == SIGNATURE_VALUE && declared->type->kind == SIGNATURE_HANDLE)
            pk_release(call.slots[i].value);
    }
    free(call.slots);
    free((void *)call.values);
    free(call.pointers);
    *out = call.returned;
    return value_keep_if(status, out);
}

/* ---- The value ---- */

void host_describe_signature(const signature *declared, text *out)
{
    text_format(out, "%s(", declared->name);
    signature_describe_list(declared, out);
    text_add(out, "): ");
    signature_describe_parameter(&declared->result, out);
}

static pk_status function_describe(pk_object *object, text *out)
{
    text_add(out, "<function ");
    host_describe_signature(&((host_function *)object)->declared, out);
    text_add(out, ">");
    return PK_OK;
}

static pk_status function_name(pk_object *object, pk_value *out)
{
    host_function *self = (host_function *)object;
    TRY(kernel_context_check_open(self->kernels));
    return value_string(self->declared.name, out);
}

/* `_pointers` is for a host without scalars, such as R. It must know whether to pass a vector of
 * length 1 as a number or as a buffer. */
static pk_status unlisted_member(pk_object *object, const char *name, pk_value *out)
{
    const signature *declared = &((host_function *)object)->declared;
    if (strcmp(name, "_pointers") != 0)
        return value_no_member(object, name);
    pk_value *items; /* whether each parameter is a pointer, and then the result */
    TRY(value_new_list(declared->count + 1, &items, out));
    for (size_t i = 0; i < declared->count; i++)
        items[i] = pk_bool(declared->parameters[i].passing != SIGNATURE_VALUE);
    items[declared->count] = pk_bool(declared->result.passing != SIGNATURE_VALUE);
    return PK_OK;
}

static void function_destroy(pk_object *object)
{
    host_function *self = (host_function *)object;
    jit_free(self->code.compiled);
    signature_free(&self->declared);
    free(self);
}

static const member_def function_members[] = {{"name", function_name}, {NULL}};

static const object_class function_class = {
    .name = "function",
    .destroy = function_destroy,
    .members = function_members,
    .member = unlisted_member,
    .call = function_call,
    .describe = function_describe,
};

static ffi_type *handle_fields[] = {&ffi_type_uint32, &ffi_type_uint32, &ffi_type_uint64, NULL};
/* libffi never writes to this type, because its size is already set. */
static ffi_type handle_type = {sizeof(pk_value), _Alignof(pk_value), FFI_TYPE_STRUCT,
                               handle_fields};

/* A switch with no default, so that the compiler reports a new type. */
static ffi_type *number_for_ffi(pk_type type)
{
    switch (type) {
    case PK_TYPE_INT8:
        return &ffi_type_sint8;
    case PK_TYPE_INT16:
        return &ffi_type_sint16;
    case PK_TYPE_INT32:
        return &ffi_type_sint32;
    case PK_TYPE_INT64:
        return &ffi_type_sint64;
    case PK_TYPE_BOOL:
    case PK_TYPE_UINT8:
    case PK_TYPE_FLOAT8_E4M3FN:
    case PK_TYPE_FLOAT8_E5M2:
        return &ffi_type_uint8;
    case PK_TYPE_UINT16:
    case PK_TYPE_FLOAT16: /* CUDA's 16-bit floats are structs around their bits */
    case PK_TYPE_BFLOAT16:
        return &ffi_type_uint16;
    case PK_TYPE_UINT32:
        return &ffi_type_uint32;
    case PK_TYPE_UINT64:
        return &ffi_type_uint64;
    case PK_TYPE_FLOAT32:
        return &ffi_type_float;
    case PK_TYPE_FLOAT64:
        return &ffi_type_double;
    case PK_TYPE_COMPLEX64: /* No signature names these. */
    case PK_TYPE_COMPLEX128:
        break;
    }
    return &ffi_type_void;
}

static ffi_type *type_for_ffi(const signature_parameter *declared)
{
    signature_kind kind = declared->type->kind;
    if (declared->passing != SIGNATURE_VALUE || kind == SIGNATURE_STRING)
        return &ffi_type_pointer;
    if (kind == SIGNATURE_NUMBER)
        return number_for_ffi(declared->type->element);
    return kind == SIGNATURE_HANDLE ? &handle_type : &ffi_type_void;
}

pk_status host_function_new(kernel_context *kernels, signature *declared, native_code code,
                            pk_value *out)
{
    host_function *self =
        object_new_owned(&function_class, sizeof *self + declared->count * sizeof(ffi_type *),
                         kernels->scheduler->owner);
    if (!self) {
        jit_free(code.compiled);
        return PK_ERR_MEMORY;
    }
    self->kernels = kernels;
    self->code = code;
    *out = value_of(PK_OBJECT, self);

    ffi_type *result = type_for_ffi(&declared->result);
    self->code.calls_back |= result == &handle_type;
    for (size_t i = 0; i < declared->count; i++) {
        self->types[i] = type_for_ffi(&declared->parameters[i]);
        self->code.calls_back |= self->types[i] == &handle_type;
    }
    if (ffi_prep_cif(&self->interface, FFI_DEFAULT_ABI, (unsigned)declared->count, result,
                     self->types) != FFI_OK)
        return value_keep_if(error_set(PK_ERR_UNSUPPORTED, "libffi cannot call %s", declared->name),
                             out);
    self->declared = *declared;
    *declared = (signature){0};
    return PK_OK;
}
