/* host.c: exposes R's vectors, lists, environments and functions to the runtime, without copying.
 *
 * Invariant: neither side changes a wrapped object. R counts it as referenced, so it copies before
 * any change, and the runtime gets it read-only. The one exception is the target of copyTo, which R
 * has unshared. */
#include "binding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    SEXP object, context;
    SEXP cell; /* its cell in `preserved` */
    vector_elements elements;
    pk_memory memory;
    int64_t dimensions[]; /* the shape, then the strides */
} host;

/* The arguments and the result of one callback. */
typedef struct {
    const host *self;
    int64_t index;
    const char *name;
    const pk_value *args;
    size_t count;
    bool is_missing;
    pk_value result;
} request;

/* A doubly linked list that protects wrapped objects from the garbage collector. A cell's CAR and
 * CDR are its neighbours. So removal takes constant time and allocates nothing, which
 * R_ReleaseObject() does not guarantee. */
static SEXP preserved;

void host_init(void)
{
    preserved = Rf_cons(R_NilValue, Rf_cons(R_NilValue, R_NilValue));
    R_PreserveObject(preserved);
}

static void host_release(void *data)
{
    host *self = data;
    SEXP before = CAR(self->cell), after = CDR(self->cell);
    SETCDR(before, after);
    SETCAR(after, before);
    /* R lowers an object's reference count only when a slot is overwritten. */
    for (SEXP kept = TAG(self->cell); kept != R_NilValue; kept = CDR(kept))
        SETCAR(kept, R_NilValue);
    free(self);
}

/* ---- Slots ---- */

static pk_status run_callback(SEXP (*body)(void *), request *req, pk_value *out)
{
    pk_status status = scope_guard(body, req);
    *out = req->result;
    return status;
}

static SEXP set_result(request *req, SEXP object)
{
    req->result = pk_retain(convert_in(req->self->context, PROTECT(object)));
    UNPROTECT(1);
    return R_NilValue;
}

static pk_status host_length(void *data, int64_t *out)
{
    *out = ((const host *)data)->dimensions[0];
    return PK_OK;
}

static SEXP get_in_r(void *data)
{
    request *req = data;
    SEXP object = req->self->object;
    if (req->self->memory.rank > 1)
        return set_result(req,
                          package_call("row_of", object, Rf_ScalarReal((double)req->index + 1)));
    if (TYPEOF(object) == STRSXP)
        return set_result(req, Rf_ScalarString(STRING_ELT(object, req->index)));
    return set_result(req, VECTOR_ELT(object, req->index));
}

static pk_status host_get(void *data, int64_t index, pk_value *out)
{
    const host *self = data;
    *out = pk_nil();
    if (index < 0 || index >= self->dimensions[0])
        return pk_fail(PK_ERR_INDEX, "the index is past the end of this R vector");
    if (self->memory.rank != 1)
        return run_callback(get_in_r, &(request){.self = self, .index = index}, out);
    *out = vector_element(self->elements, index);
    return PK_OK;
}

static SEXP member_in_r(void *data)
{
    request *req = data;
    SEXP name = Rf_ScalarString(text_out(req->name, strlen(req->name)));
    SEXP found = PROTECT(package_call("find_member", req->self->object, name));
    req->is_missing = found == R_NilValue;
    if (!req->is_missing)
        set_result(req, VECTOR_ELT(found, 0));
    UNPROTECT(1);
    return R_NilValue;
}

static pk_status host_member(void *data, const char *name, pk_value *out)
{
    request req = {.self = data, .name = name};
    pk_status status = run_callback(member_in_r, &req, out);
    if (!req.is_missing)
        return status;
    char message[256];
    snprintf(message, sizeof message, "this R %s has no member '%.200s'",
             Rf_isEnvironment(req.self->object) ? "environment" : "list", name);
    return pk_fail(PK_ERR_NAME, message);
}

static SEXP members_in_r(void *data)
{
    request *req = data;
    SEXP names = PROTECT(package_call("member_names", req->self->object, NULL));
    size_t count = (size_t)XLENGTH(names);
    pk_value *items = (pk_value *)R_alloc(count, sizeof *items), list;
    for (size_t i = 0; i < count; i++)
        items[i] = convert_in(req->self->context, VECTOR_ELT(names, (R_xlen_t)i));
    req->result = pk_retain(scope_result(pk_list(items, count, &list), &list));
    UNPROTECT(1);
    return R_NilValue;
}

static pk_status host_members(void *data, pk_value *out)
{
    return run_callback(members_in_r, &(request){.self = data}, out);
}

static SEXP call_in_r(void *data)
{
    request *req = data;
    SEXP call = PROTECT(Rf_lcons(req->self->object, R_NilValue)), last = call;
    for (size_t i = 0; i < req->count; i++)
        last = SETCDR(last, Rf_cons(convert_out(req->self->context, req->args[i]), R_NilValue));
    set_result(req, Rf_eval(call, R_GlobalEnv));
    UNPROTECT(1);
    return R_NilValue;
}

static pk_status host_call(void *data, const pk_value *args, size_t count, pk_value *out)
{
    return run_callback(call_in_r, &(request){.self = data, .args = args, .count = count}, out);
}

static pk_status host_memory(void *data, pk_memory *out)
{
    const pk_memory *memory = &((const host *)data)->memory;
    out->data = memory->data;
    out->type = memory->type;
    out->flags = memory->flags;
    out->rank = memory->rank;
    out->shape = memory->shape;
    out->strides = memory->strides;
    return PK_OK;
}

/* ---- Wrapping ---- */

typedef enum {
    NUMBERS,
    NAMED_NUMBERS,
    STRINGS,
    LIST,
    NAMED_LIST,
    ENVIRONMENT,
    FUNCTION,
    KINDS
} host_kind;

#define OPS(name) .size = sizeof(pk_host_ops), .kind = name, .release = host_release
#define SEQUENCE .length = host_length, .get = host_get
#define RECORD .member = host_member, .members = host_members

static const pk_host_ops all_ops[KINDS] = {
    [NUMBERS] = {OPS("R vector"), SEQUENCE, .memory = host_memory},
    [NAMED_NUMBERS] = {OPS("R vector"), SEQUENCE, RECORD, .memory = host_memory},
    [STRINGS] = {OPS("R character vector"), SEQUENCE},
    [LIST] = {OPS("R list"), SEQUENCE},
    [NAMED_LIST] = {OPS("R list"), SEQUENCE, RECORD},
    [ENVIRONMENT] = {OPS("R environment"), RECORD},
    [FUNCTION] = {OPS("R function"), .call = host_call},
};

/* Makes a host value that owns *self. The caller fills in the remaining fields. */
static pk_value new_host(host_kind kind, SEXP context, SEXP object, SEXP storage, size_t rank,
                         host **self)
{
    SEXP kept = PROTECT(Rf_list3(object, storage, context));
    SEXP cell = Rf_cons(preserved, CDR(preserved));
    SET_TAG(cell, kept);
    UNPROTECT(1);
    *self = calloc(1, sizeof **self + 2 * rank * sizeof(int64_t));
    if (!*self)
        scope_raise(PK_ERR_MEMORY, "out of host memory");
    **self = (host){.object = object, .context = context, .cell = cell};
    SETCAR(CDR(preserved), cell);
    SETCDR(preserved, cell);
    pk_value result;
    pk_status status = pk_host(&all_ops[kind], *self, &result);
    if (status == PK_OK)
        return scope_own(result);
    host_release(*self);
    scope_raise(status, "%s", pk_last_error());
}

pk_value host_wrap(SEXP context, SEXP object)
{
    host_kind kind = Rf_isFunction(object) ? FUNCTION : ENVIRONMENT;
    if (TYPEOF(object) == VECSXP)
        kind = Rf_getAttrib(object, R_NamesSymbol) == R_NilValue ? LIST : NAMED_LIST;
    else if (TYPEOF(object) == STRSXP)
        kind = STRINGS;
    host *self = NULL;
    pk_value result = new_host(kind, context, object, R_NilValue, 1, &self);
    self->dimensions[0] = Rf_isVector(object) ? XLENGTH(object) : 0;
    return result;
}

pk_value host_wrap_elements(SEXP context, SEXP vector, vector_elements elements, bool is_writable)
{
    PROTECT(elements.storage);
    SEXP dim = Rf_getAttrib(vector, R_DimSymbol);
    size_t rank = dim == R_NilValue ? 1 : (size_t)XLENGTH(dim);
    host *self = NULL;
    host_kind kind = Rf_getAttrib(vector, R_NamesSymbol) == R_NilValue ? NUMBERS : NAMED_NUMBERS;
    pk_value result = new_host(kind, context, vector, elements.storage, rank, &self);
    for (size_t d = 0; d < rank; d++)
        self->dimensions[d] = dim == R_NilValue ? XLENGTH(vector) : INTEGER_ELT(dim, (R_xlen_t)d);
    self->elements = elements;
    self->memory = vector_memory(elements, rank, self->dimensions, self->dimensions + rank);
    self->memory.flags |= is_writable ? 0 : PK_MEMORY_READ_ONLY;
    UNPROTECT(1);
    return result;
}

SEXP host_object(pk_value value)
{
    for (size_t kind = 0; value.tag == PK_HOST && kind < KINDS; kind++) {
        const host *self = pk_host_self(value, &all_ops[kind]);
        if (self)
            return self->object;
    }
    return NULL;
}
