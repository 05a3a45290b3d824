/* host.c: lends R's vectors, lists, environments and functions to the runtime.
 *
 * Invariant: R counts a lent object as referenced, so it copies before any change of its own;
 * and the runtime gets it read-only. The one exception is copyTo's target, which R has unshared. */
#include "binding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    SEXP object, context;
    SEXP cell; /* in `lent` */
    vector_elements elements;
    pk_memory memory;
    int64_t dimensions[]; /* the shape, then the strides */
} host;

/* What a slot was asked, and its answer. */
typedef struct {
    const host *self;
    int64_t index;
    const char *name;
    const pk_value *args;
    size_t count;
    bool is_missing;
    pk_value result;
} request;

/* Keeps lent objects from the collector. A cell's CAR and CDR are its neighbours, so one leaves in
 * constant time and with no allocation, which R_ReleaseObject() does not promise. */
static SEXP lent;

void host_init(void)
{
    lent = Rf_cons(R_NilValue, Rf_cons(R_NilValue, R_NilValue));
    R_PreserveObject(lent);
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

static pk_status ask(SEXP (*body)(void *), request *asked, pk_value *out)
{
    pk_status status = scope_guard(body, asked);
    *out = asked->result;
    return status;
}

static SEXP answer(request *asked, SEXP object)
{
    asked->result = pk_retain(convert_in(asked->self->context, PROTECT(object)));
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
    request *asked = data;
    SEXP object = asked->self->object;
    if (asked->self->memory.rank > 1)
        return answer(asked,
                      package_call("row_of", object, Rf_ScalarReal((double)asked->index + 1)));
    if (TYPEOF(object) == STRSXP)
        return answer(asked, Rf_ScalarString(STRING_ELT(object, asked->index)));
    return answer(asked, VECTOR_ELT(object, asked->index));
}

static pk_status host_get(void *data, int64_t index, pk_value *out)
{
    const host *self = data;
    *out = pk_nil();
    if (index < 0 || index >= self->dimensions[0])
        return pk_fail(PK_ERR_INDEX, "the index is past the end of this R vector");
    if (self->memory.rank != 1)
        return ask(get_in_r, &(request){.self = self, .index = index}, out);
    *out = vector_element(self->elements, index);
    return PK_OK;
}

static SEXP member_in_r(void *data)
{
    request *asked = data;
    SEXP name = Rf_ScalarString(text_out(asked->name, strlen(asked->name)));
    SEXP found = PROTECT(package_call("find_member", asked->self->object, name));
    asked->is_missing = found == R_NilValue;
    if (!asked->is_missing)
        answer(asked, VECTOR_ELT(found, 0));
    UNPROTECT(1);
    return R_NilValue;
}

static pk_status host_member(void *data, const char *name, pk_value *out)
{
    request asked = {.self = data, .name = name};
    pk_status status = ask(member_in_r, &asked, out);
    if (!asked.is_missing)
        return status;
    char message[256];
    snprintf(message, sizeof message, "this R %s has no member '%.200s'",
             Rf_isEnvironment(asked.self->object) ? "environment" : "list", name);
    return pk_fail(PK_ERR_NAME, message);
}

static SEXP members_in_r(void *data)
{
    request *asked = data;
    SEXP names = PROTECT(package_call("member_names", asked->self->object, NULL));
    size_t count = (size_t)XLENGTH(names);
    pk_value *items = (pk_value *)R_alloc(count, sizeof *items), list;
    for (size_t i = 0; i < count; i++)
        items[i] = convert_in(asked->self->context, VECTOR_ELT(names, (R_xlen_t)i));
    asked->result = pk_retain(scope_result(pk_list(items, count, &list), &list));
    UNPROTECT(1);
    return R_NilValue;
}

static pk_status host_members(void *data, pk_value *out)
{
    return ask(members_in_r, &(request){.self = data}, out);
}

static SEXP call_in_r(void *data)
{
    request *asked = data;
    SEXP call = PROTECT(Rf_lcons(asked->self->object, R_NilValue)), last = call;
    for (size_t i = 0; i < asked->count; i++)
        last = SETCDR(last, Rf_cons(convert_out(asked->self->context, asked->args[i]), R_NilValue));
    answer(asked, Rf_eval(call, R_GlobalEnv));
    UNPROTECT(1);
    return R_NilValue;
}

static pk_status host_call(void *data, const pk_value *args, size_t count, pk_value *out)
{
    return ask(call_in_r, &(request){.self = data, .args = args, .count = count}, out);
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

/* ---- Lending ---- */

typedef enum { NUMBERS, STRINGS, LIST, NAMED_LIST, ENVIRONMENT, FUNCTION, KINDS } host_kind;

#define OPS(name) .size = sizeof(pk_host_ops), .kind = name, .release = host_release
#define SEQUENCE .length = host_length, .get = host_get
#define RECORD .member = host_member, .members = host_members

static const pk_host_ops all_ops[KINDS] = {
    [NUMBERS] = {OPS("R vector"), SEQUENCE, .memory = host_memory},
    [STRINGS] = {OPS("R character vector"), SEQUENCE},
    [LIST] = {OPS("R list"), SEQUENCE},
    [NAMED_LIST] = {OPS("R list"), SEQUENCE, RECORD},
    [ENVIRONMENT] = {OPS("R environment"), RECORD},
    [FUNCTION] = {OPS("R function"), .call = host_call},
};

/* The caller fills in the rest of *self, which the result owns. */
static pk_value lend(host_kind kind, SEXP context, SEXP object, SEXP storage, size_t rank,
                     host **self)
{
    SEXP kept = PROTECT(Rf_list3(object, storage, context));
    SEXP cell = Rf_cons(lent, CDR(lent));
    SET_TAG(cell, kept);
    UNPROTECT(1);
    *self = calloc(1, sizeof **self + 2 * rank * sizeof(int64_t));
    if (!*self)
        scope_raise(PK_ERR_MEMORY, "out of host memory");
    **self = (host){.object = object, .context = context, .cell = cell};
    SETCAR(CDR(lent), cell);
    SETCDR(lent, cell);
    pk_value result;
    pk_status status = pk_host(&all_ops[kind], *self, &result);
    if (status == PK_OK)
        return scope_own(result);
    host_release(*self);
    scope_raise(status, "%s", pk_last_error());
}

pk_value host_lend(SEXP context, SEXP object)
{
    host_kind kind = Rf_isFunction(object) ? FUNCTION : ENVIRONMENT;
    if (TYPEOF(object) == VECSXP)
        kind = Rf_getAttrib(object, R_NamesSymbol) == R_NilValue ? LIST : NAMED_LIST;
    else if (TYPEOF(object) == STRSXP)
        kind = STRINGS;
    host *self = NULL;
    pk_value result = lend(kind, context, object, R_NilValue, 1, &self);
    self->dimensions[0] = Rf_isVector(object) ? XLENGTH(object) : 0;
    return result;
}

pk_value host_lend_elements(SEXP context, SEXP vector, vector_elements elements, bool is_writable)
{
    PROTECT(elements.storage);
    SEXP dim = Rf_getAttrib(vector, R_DimSymbol);
    size_t rank = dim == R_NilValue ? 1 : (size_t)XLENGTH(dim);
    host *self = NULL;
    pk_value result = lend(NUMBERS, context, vector, elements.storage, rank, &self);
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
