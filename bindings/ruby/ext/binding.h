/* binding.h: what the files of the Ruby extension share. The GVL guards all of it. */
#ifndef POLYKERN_RUBY_BINDING_H
#define POLYKERN_RUBY_BINDING_H

#include <polykern.h>
#include <ruby.h>
#include <ruby/encoding.h>

/* The largest rank that an array can have. */
enum { MAX_RANK = 64 };

/* Ruby hands a function's own data through as a VALUE. */
#define DATA_OF(type, argument) ((type *)(argument))

/* ---- context.c ---- */

typedef struct context {
    pk_context *handle; /* NULL once ended */
    size_t references;  /* from the Context, its values and what it has borrowed */
    size_t suspended;   /* operations in the middle of which Ruby is running */
    bool closed;
    struct context *next;
} context;

void context_init(VALUE module);
context *context_retain(context *);
void context_release(context *);

/* Ends the contexts that are closed or unreachable, and that no operation is using. */
void context_sweep(void);

/* ---- operation.c ---- */

/* A call into polykern. `run` must not use Ruby, and gives the other fields their meaning. */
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

/* Raises only what Ruby raised meanwhile, and then there is no result to release. */
pk_status operation_try(operation *);

/* Gives the result as an object, or raises. */
VALUE operation_run(operation *);

/* How a callback reaches Ruby. `function` may raise: the operation then fails, and the exception
 * goes on once polykern has returned. */
pk_status operation_call_ruby(pk_status (*function)(void *), void *data);

/* Ends every later wait that no Ruby thread could interrupt. */
void operation_stop_waiting(void);

/* ---- errors.c ---- */

/* The exception for this thread's last failure. */
VALUE errors_last(pk_status);
void errors_check(pk_status);
NORETURN(void errors_raise(pk_status, const char *format, ...));

/* ---- convert.c ---- */

/* The caller owns the result. */
pk_value convert_in(context *, VALUE object);

/* Calls `use` with the objects as values, which it borrows. */
typedef VALUE convert_user(void *data, const pk_value *values, size_t count);
VALUE convert_all(context *, const VALUE *objects, size_t count, convert_user *use, void *data);

/* Keyword arguments, as a Value that holds a record. */
VALUE convert_keywords(context *, VALUE hash);

/* Takes over `value`. */
VALUE convert_out(context *, pk_value value);

/* A String or Symbol as a frozen String of UTF-8 with no NUL, for RSTRING_PTR(). */
VALUE convert_text(VALUE text, const char *what);

/* ---- value.c ---- */

typedef struct {
    pk_value value;
    context *owner;
    const int64_t *shape; /* this and the next only for an array */
    size_t rank;
} wrapper;

void value_init(VALUE module);

/* Takes over `value`. */
VALUE value_wrap(context *, pk_value value);

/* NULL unless `object` is a Value. */
const wrapper *value_unwrap(VALUE object);

/* The position that an Integer names, counting from the end if it is negative. */
int64_t value_position(VALUE index, int64_t length);

/* Value#[], for a name or a position. */
VALUE value_get(VALUE self, VALUE key);

/* Runs `op` with `item` as its item. */
void value_store(operation *op, VALUE item);

/* ---- array.c ---- */

VALUE array_init(VALUE module, VALUE sequence_class);

/* ---- host.c ---- */

void host_init(void);

/* The caller owns the result. */
pk_value host_lend(context *, VALUE object);

/* The object that `value` lends, or Qundef. */
VALUE host_object(pk_value value);

/* Unlocks the Strings and closes the memory views that polykern has let go of. */
void host_take_back(void);

/* ---- buffer.c ---- */

typedef struct {
    VALUE string;
    pk_type type;
    size_t rank;
    int64_t shape[MAX_RANK];
} buffer;

void buffer_init(VALUE module);

/* NULL unless `object` is a Buffer. */
const buffer *buffer_unwrap(VALUE object);

/* Describes the String's bytes as they are now, or raises if they no longer fit the shape. */
pk_memory buffer_memory(const buffer *);

/* ---- memory_view.c ---- */

/* Describes what `object` exports, until the result is closed; nil unless that is plain numbers. */
VALUE memory_view_open(VALUE object, pk_memory *out);
void memory_view_close(VALUE holder);

#endif
