/* binding.h: what the files of the Node.js addon share.
 *
 * The addon is private to ../lib, which gives its functions their JavaScript shape. A runtime
 * value is seen there as a token: an external, whose collection releases the value.
 *
 * Every function gives a pk_status. After PK_ERR_HOST a JavaScript exception may be pending, and
 * is then the one that the caller sees. */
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

/* What one token stands for: a value, or else a context. */
typedef struct {
    napi_ref token; /* weak; NULL in a free slot */
    pk_value value;
    pk_context *context; /* NULL once closed */
    size_t next_free;
} slot;

typedef struct host host;
typedef struct reader reader;

/* The state of one JavaScript thread. Other threads use `thread` and `reader` alone. */
typedef struct {
    napi_env env;
    pthread_t thread;
    napi_ref helpers[HELPER_COUNT];
    slot *slots;
    size_t slot_count, first_free;
    napi_value owner; /* the token of the context of the call under way */
    unsigned depth;   /* of calls from JavaScript */
    host *exposed;    /* typed arrays whose address the calls under way have been given */
    reader *reader;
    bool is_ending; /* JavaScript can no longer run */
} binding;

/* The body of a function of the addon. JavaScript passes the token of a context first, which
 * becomes b->owner, and then `args`. */
typedef pk_status operation(binding *b, const napi_value *args, size_t count, napi_value *out);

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

/* ---- token.c ---- */

/* Takes over `value` or `context`, even if it fails. */
pk_status token_new(binding *, pk_value value, pk_context *context, napi_value *out);

/* The slot moves when a token is made. NULL if `token` is none. */
slot *token_slot(binding *, napi_value token);

/* Borrowed, for as long as `token` is. */
pk_status token_value(binding *, napi_value token, pk_value *out);

void token_collect(binding *);
void token_release_all(binding *);

/* ---- convert.c ---- */

pk_status convert_in(binding *, napi_value value, pk_value *out);

/* Takes over `value`, even if it fails. */
pk_status convert_out(binding *, pk_value value, napi_value *out);

/* The caller frees *out. `what` is the message for anything but a string with no NUL. */
pk_status convert_text(binding *, napi_value string, const char *what, char **out);

/* Several values. Whether or not convert_all() fails, values_release() must follow. */
typedef struct {
    pk_value *items;
    size_t count;
    pk_value few[16];
} values;

pk_status convert_all(binding *, const napi_value *args, size_t count, values *out);
void values_release(values *);

/* ---- host.c ---- */

pk_status host_wrap(binding *, napi_value object, napi_valuetype type, pk_value *out);

/* The object that this thread lent as `value`, or else NULL. */
pk_status host_object(binding *, pk_value value, napi_value *out);

/* Describes a typed array. *length becomes its shape. */
pk_status host_describe(binding *, napi_value array, pk_memory *out, int64_t *length);

/* After the program's own code has run: fails if it took away memory that a call is using. */
pk_status host_check_exposed(binding *);
void host_forget_exposed(binding *);

/* ---- context.c ---- */

operation context_open, context_close, context_eval, context_synchronize, context_stats,
    context_options, context_finish_all;

pk_status context_of_owner(binding *, pk_context **out);

/* For when no caller is left to take a failure. */
void context_close_unasked(binding *, pk_context *);

/* ---- value.c ---- */

operation value_call, value_invoke, value_member, value_members, value_length, value_get, value_set,
    value_slice, value_assign, value_describe, value_read, value_list, value_record;

/* From a token and a typed array: the array, borrowed, and the memory in the array's shape. */
pk_status value_pair(binding *, const napi_value *args, pk_value *array, pk_memory *to);

/* ---- reader.c ---- */

operation reader_snapshot, reader_read;

pk_status reader_open(binding *);

/* Waits for the reads of a context, or for all if it is NULL. */
void reader_drain(reader *, const pk_context *);
void reader_free(reader *);

#endif
