/* binding.h: declarations shared by the files of the Node.js addon.
 *
 * The addon is private to ../lib, which builds the public API on it. JavaScript refers to a runtime
 * value through a handle: a Node-API external that releases the value when it is collected.
 *
 * Every function returns a pk_status. After PK_ERR_HOST a JavaScript exception may be pending. If
 * so, the caller gets that exception. */
#ifndef BINDING_H
#define BINDING_H

#define NAPI_VERSION 8
#include <node_api.h>
#include <polykern.h>
#include <pthread.h>
#include <stdlib.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        pk_status status_ = (call);                                                                \
        if (status_ != PK_OK)                                                                      \
            return status_;                                                                        \
    } while (0)

#define TRY_JS(call)                                                                               \
    do {                                                                                           \
        if ((call) != napi_ok)                                                                     \
            return errors_from_node(#call " failed");                                              \
    } while (0)

/* The functions that lib/helpers.js hands to the addon. */
#define HELPERS(X)                                                                                 \
    X(HELPER_ERROR, "error")                                                                       \
    X(HELPER_WRAP_ARRAY, "wrapArray")                                                              \
    X(HELPER_WRAP_OBJECT, "wrapObject")                                                            \
    X(HELPER_RECORD, "record")                                                                     \
    X(HELPER_COMPLEX, "complex")                                                                   \
    X(HELPER_NAME_ITEMS, "nameItems")                                                              \
    X(HELPER_GET, "get")                                                                           \
    X(HELPER_SET, "set")                                                                           \
    X(HELPER_HAS, "has")                                                                           \
    X(HELPER_KEYS, "keys")                                                                         \
    X(HELPER_CALL, "call")                                                                         \
    X(HELPER_PRINT, "print")                                                                       \
    X(HELPER_NOTHING, "nothing")

typedef enum {
#define X(id, name) id,
    HELPERS(X)
#undef X
        HELPER_COUNT
} helper;

/* An entry of the handle table. It holds either a value or a context. */
typedef struct {
    napi_ref handle; /* weak; NULL in a free slot */
    pk_value value;
    pk_context *context; /* NULL once closed */
    size_t next_free;
} slot;

typedef struct host host;
typedef struct reader reader;

/* The state of one JavaScript thread. Other threads use only `thread` and `reader`. */
typedef struct {
    napi_env env;
    pthread_t thread;
    napi_ref helpers[HELPER_COUNT];
    slot *slots;
    size_t slot_count, first_free;
    napi_value owner; /* the handle of the current call's context */
    unsigned depth;   /* how many calls from JavaScript are in progress */
    host *exposed;    /* typed arrays whose addresses those calls are using */
    reader *reader;
    bool is_ending; /* JavaScript can no longer run */
} binding;

/* One call from JavaScript. Its first argument is a context's handle, which becomes b->owner. The
 * table in module.c says which functions get `context`, and which take a value's handle next. */
typedef struct {
    binding *b;
    pk_context *context;
    pk_value self;          /* borrowed from that handle */
    const napi_value *args; /* the other arguments */
    size_t count;
    napi_value *out;
} call;

typedef pk_status operation(const call *);

/* ---- errors.c ---- */

static inline pk_status errors_fail(pk_status status, const char *message)
{
    pk_fail(status, message);
    return status;
}

static inline pk_status errors_from_node(const char *message)
{
    return errors_fail(PK_ERR_HOST, message);
}

static inline pk_status errors_no_memory(void)
{
    return errors_fail(PK_ERR_MEMORY, "out of host memory");
}

pk_status errors_create(binding *, pk_status status, const char *message, napi_value *out);
void errors_throw(binding *, pk_status status);

/* ---- module.c ---- */

pk_status helper_call(binding *, helper which, const napi_value *args, size_t count,
                      napi_value *out);

/* ---- handle.c ---- */

/* Takes ownership of `value` or `context`, even if it fails. */
pk_status handle_new(binding *, pk_value value, pk_context *context, napi_value *out);

/* Returns NULL if `handle` is not one. handle_new() may move the slot. */
slot *handle_slot(binding *, napi_value handle);

void handle_collect(binding *);
void handle_release_all(binding *);

/* ---- convert.c ---- */

pk_status convert_in(binding *, napi_value value, pk_value *out);

/* Takes ownership of `value`, even if it fails. */
pk_status convert_out(binding *, pk_value value, napi_value *out);

/* Makes the value that a runtime call stored in *value the call's result, unless it failed. */
static inline pk_status convert_result(const call *c, pk_status status, const pk_value *value)
{
    return status == PK_OK ? convert_out(c->b, *value, c->out) : status;
}

/* The caller frees *out. `what` is the error message if `string` is no string, or contains NUL. */
pk_status convert_text(binding *, napi_value string, const char *what, char **out);

/* An argument list. Always call values_release() after convert_all(), even if that failed. */
typedef struct {
    pk_value *items;
    size_t count;
    pk_value few[16];
} values;

pk_status convert_all(binding *, const napi_value *args, size_t count, values *out);
void values_release(values *);

/* ---- host.c ---- */

pk_status host_wrap(binding *, napi_value object, napi_valuetype type, pk_value *out);

/* Sets *out to the JavaScript object that `value` wraps, or to NULL if it wraps none. */
pk_status host_object(binding *, pk_value value, napi_value *out);

/* Describes a typed array's memory. out->shape will point at *length. */
pk_status host_describe(binding *, napi_value array, pk_memory *out, int64_t *length);

/* Call this after user code has run. It fails if that code detached or shrank an exposed array. */
pk_status host_check_exposed(binding *);
void host_forget_exposed(binding *);

/* ---- context.c ---- */

operation context_open, context_close, context_eval, context_synchronize, context_stats,
    context_options, context_finish_all;

/* Closes a context and prints any error. For use when there is no caller to throw to. */
void context_finalize(binding *, pk_context *);

/* ---- value.c ---- */

operation value_call, value_invoke, value_member, value_members, value_length, value_get, value_set,
    value_index, value_describe, value_read, value_complex, value_list, value_record;

/* Describes the memory of the typed array args[0], with the shape of the array `self`. A complex
 * element takes two numbers. */
pk_status value_destination(const call *, pk_memory *to);

/* ---- reader.c ---- */

operation reader_snapshot, reader_read;

pk_status reader_open(binding *);

/* Waits for the reads of a context, or for all if it is NULL. */
void reader_drain(reader *, const pk_context *);
void reader_free(reader *);

#endif
