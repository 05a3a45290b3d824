/* binding.h: declarations shared by the files of the Ruby extension. The GVL guards all state. */
#ifndef POLYKERN_RUBY_BINDING_H
#define POLYKERN_RUBY_BINDING_H

#include <polykern.h>
#include <ruby.h>
#include <ruby/encoding.h>

/* The largest rank that an array can have. */
enum { MAX_RANK = 64 };

/* Casts back a pointer that was passed through Ruby's API as a VALUE. */
#define DATA_OF(type, argument) ((type *)(argument))

/* ---- context.c ---- */

typedef struct context {
    pk_context *handle; /* NULL after pk_close() */
    size_t references;  /* from the Context object, its Values and its wrapped objects */
    size_t suspended;   /* operations that are suspended while Ruby runs */
    bool closed;
    struct context *next;
} context;

void context_init(VALUE module);
context *context_retain(context *);
void context_release(context *);

/* Calls pk_close() on each context that is closed or unreachable, unless an operation is using
 * it. */
void context_sweep(void);

/* ---- operation.c ---- */

/* One call into polykern. `run` must not call Ruby. What the other fields mean depends on `run`. */
typedef struct operation {
    pk_status (*run)(struct operation *);
    context *owner;
    pk_value subject;
    const void *data;
    size_t count;
    pk_value item;
    pk_value result;
} operation;

extern const pk_hooks operation_hooks;

/* Runs `op` and returns its status. It raises only an exception that Ruby raised during the call,
 * and then releases the result itself. */
pk_status operation_try(operation *);

/* Runs `op` and returns its result as a Ruby object. Raises if it fails. */
VALUE operation_run(operation *);

/* Runs `function` on Ruby's stack, from a callback. If it raises, the operation fails, and the
 * exception propagates once polykern has returned. */
pk_status operation_call_ruby(pk_status (*function)(void *), void *data);

/* Makes every later wait outside an operation end at once, since Ruby could not interrupt it. */
void operation_stop_waiting(void);

/* ---- errors.c ---- */

/* Returns the exception for this thread's last failure. */
VALUE errors_last(pk_status);
void errors_check(pk_status);
NORETURN(void errors_raise(pk_status, const char *format, ...));

/* ---- convert.c ---- */

/* The caller owns the result. */
pk_value convert_in(context *, VALUE object);

/* Converts the objects and passes the values to `use`, which borrows them. */
typedef VALUE convert_user(void *data, const pk_value *values, size_t count);
VALUE convert_all(context *, const VALUE *objects, size_t count, convert_user *use, void *data);

/* Converts keyword arguments to a Value that holds a record. */
VALUE convert_keywords(context *, VALUE hash);

/* Takes ownership of `value`. */
VALUE convert_out(context *, pk_value value);

/* Converts a String or Symbol to a frozen UTF-8 String, for RSTRING_PTR(). Raises on a NUL. */
VALUE convert_text(VALUE text, const char *what);

/* ---- value.c ---- */

typedef struct {
    pk_value value;
    context *owner;
    const int64_t *shape; /* `shape` and `rank` are set only for an array */
    size_t rank;
} wrapper;

void value_init(VALUE module);

/* Takes ownership of `value`. */
VALUE value_wrap(context *, pk_value value);

/* Returns NULL unless `object` is a Value. */
const wrapper *value_unwrap(VALUE object);

/* Converts an Integer to a position. A negative one counts from the end. */
int64_t value_position(VALUE index, int64_t length);

/* Value#[], for a name or a position. */
VALUE value_get(VALUE self, VALUE key);

/* Converts `item`, stores it in op->item, and runs `op`. */
void value_store(operation *op, VALUE item);

/* ---- array.c ---- */

VALUE array_init(VALUE module, VALUE sequence_class);

/* ---- host.c ---- */

void host_init(void);

/* Wraps `object` as a host value, which the caller owns. */
pk_value host_wrap(context *, VALUE object);

/* Returns the Ruby object that `value` wraps, or Qundef. */
VALUE host_object(pk_value value);

/* Unlocks the Strings and closes the memory views of the host values that have been released. */
void host_clean_up(void);

/* ---- buffer.c ---- */

typedef struct {
    VALUE string;
    pk_type type;
    size_t rank;
    int64_t shape[MAX_RANK];
} buffer;

void buffer_init(VALUE module);

/* Returns NULL unless `object` is a Buffer. */
const buffer *buffer_unwrap(VALUE object);

/* Describes the String's current bytes, or raises if its length does not match the shape. */
pk_memory buffer_memory(const buffer *);

/* ---- memory_view.c ---- */

/* Describes the memory that `object` exports. *out is valid until the result is closed. Returns nil
 * unless the object exports plain numbers. */
VALUE memory_view_open(VALUE object, pk_memory *out);
void memory_view_close(VALUE holder);

#endif
