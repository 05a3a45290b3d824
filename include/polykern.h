/* polykern.h: the embedding API.
 *
 * These rules hold for every function unless its comment says otherwise.
 *
 * Ownership  Arguments are borrowed for the call. A pk_value that a function
 *            stores through `out` belongs to the caller, who must pk_release() it.
 * Errors     On any status but PK_OK, *out is nil and pk_last_error() says why.
 * Threads    Any thread may call anything, finalizers included. Callbacks run
 *            only inside a call that the host made, on the thread that made it,
 *            with no polykern lock held, and never between before_wait and
 *            after_wait. A callback's failure ends that call with its status.
 * Lifetime   Values may outlive their context or be inherited through fork().
 *            They can then be released; using them gives PK_ERR_STATE. So does
 *            using an inherited context; pk_close() on one only drops the handle.
 * Growth     Enums may gain members. A struct that starts with `size` may gain
 *            fields: zero it, then set `size` to its sizeof. */
#ifndef POLYKERN_H
#define POLYKERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PK_VERSION_MAJOR 0
#define PK_VERSION_MINOR 2
#define PK_VERSION_PATCH 0

#define PK_API __attribute__((visibility("default")))

/* The version of the loaded library, as "major.minor.patch". */
PK_API const char *pk_version(void);

/* ---- Errors ---- */

typedef enum {
    PK_OK = 0,
    PK_ERR_SYNTAX = 1,       /* malformed source or signature */
    PK_ERR_NAME = 2,         /* no such variable, member or symbol */
    PK_ERR_TYPE = 3,         /* the wrong kind or number of values */
    PK_ERR_VALUE = 4,        /* the right kind, but out of range */
    PK_ERR_INDEX = 5,        /* an index outside its sequence */
    PK_ERR_MEMORY = 6,       /* host or device memory ran out */
    PK_ERR_COMPILE = 7,      /* a kernel did not build */
    PK_ERR_DRIVER = 8,       /* the driver or NVRTC is missing, or refused a call */
    PK_ERR_FAULT = 9,        /* a kernel failed while it ran */
    PK_ERR_STATE = 10,       /* freed, mapped, closed or inherited through fork() */
    PK_ERR_IO = 11,          /* a file could not be read or written */
    PK_ERR_UNSUPPORTED = 12, /* valid, but not available here */
    PK_ERR_INTERRUPTED = 13, /* pk_hooks.interrupted ended a wait */
    PK_ERR_HOST = 14         /* a host callback failed */
} pk_status;

/* The message of this thread's last failure, in UTF-8. It stays valid until the
 * thread's next polykern call other than pk_retain() and pk_release(). */
PK_API const char *pk_last_error(void);

/* Sets this thread's message and returns `status`. A callback calls this to fail. */
PK_API pk_status pk_fail(pk_status status, const char *message);

/* ---- Values ---- */

typedef enum {
    PK_NIL = 0,
    PK_BOOL = 1,
    PK_INT = 2,
    PK_UINT = 3, /* results use it only above INT64_MAX */
    PK_FLOAT = 4,
    PK_TENSOR = 5, /* made by pk_tensor_value(); only ever a launch's argument */
    /* Tags from here on are reference-counted handles. */
    PK_STRING = 16,
    PK_LIST = 17,
    PK_RECORD = 18,
    PK_ARRAY = 19,
    PK_HOST = 20,  /* made by pk_host() */
    PK_OBJECT = 21 /* anything else: kernels, functions, namespaces, ... */
} pk_tag;

typedef struct pk_object pk_object;

/* Sixteen bytes, passed by value. All zeros is nil. */
typedef struct {
    uint32_t tag; /* a pk_tag */
    uint32_t reserved;
    union {
        int64_t i; /* PK_INT; 0 or 1 for PK_BOOL */
        uint64_t u;
        double f;
        pk_object *object;
    } as;
} pk_value;

static inline pk_value pk_nil(void)
{
    pk_value value = {PK_NIL, 0, {0}};
    return value;
}

static inline pk_value pk_bool(bool truth)
{
    pk_value value = {PK_BOOL, 0, {truth ? 1 : 0}};
    return value;
}

static inline pk_value pk_int(int64_t number)
{
    pk_value value = {PK_INT, 0, {number}};
    return value;
}

static inline pk_value pk_uint(uint64_t number)
{
    pk_value value = {number > INT64_MAX ? PK_UINT : PK_INT, 0, {0}};
    value.as.u = number;
    return value;
}

static inline pk_value pk_float(double number)
{
    pk_value value = {PK_FLOAT, 0, {0}};
    value.as.f = number;
    return value;
}

/* Both accept any value. pk_retain() returns its argument. Releasing an array
 * that queued kernels still use is safe, and does not wait for them. */
PK_API pk_value pk_retain(pk_value value);
PK_API void pk_release(pk_value value);

/* Copies `length` bytes of UTF-8. */
PK_API pk_status pk_string(const char *text, size_t length, pk_value *out);

/* The NUL-terminated text, which lives as long as the value; NULL if `value` is
 * not a string. `length` may be NULL. */
PK_API const char *pk_string_text(pk_value value, size_t *length);

/* Whether it is a string that a function such as result_type gave as an element type. A binding
 * may turn that into its language's own object for the type. */
PK_API bool pk_is_type_name(pk_value value);

/* A complex number is a PK_OBJECT, and so must be released. It is not a sequence. */
PK_API pk_status pk_complex(double real, double imaginary, pk_value *out);

/* The real and the imaginary part, which live as long as the value; NULL if `value` is not a
 * complex number. */
PK_API const double *pk_complex_parts(pk_value value);

/* Lists and records are immutable, and retain what they are given. */
PK_API pk_status pk_list(const pk_value *items, size_t count, pk_value *out);
PK_API pk_status pk_record(const char *const *names, const pk_value *values, size_t count,
                           pk_value *out);

/* A function with several results gives them as a list that is marked as a tuple. For such a list
 * this returns the names of its items, separated by spaces, or "" if they have none. pk_member()
 * finds an item by its name. For any other value it returns NULL. The text is static. */
PK_API const char *pk_tuple_fields(pk_value value);

/* ---- The protocol: all that a binding needs to reach every builtin ---- */

/* Keyword arguments travel as a trailing record. A callee that has no keywords
 * sees an ordinary last argument. */
PK_API pk_status pk_call(pk_value callee, const pk_value *args, size_t count, pk_value *out);

/* A method comes back bound to `value`, ready for pk_call(). */
PK_API pk_status pk_member(pk_value value, const char *name, pk_value *out);

/* A list of the member names. */
PK_API pk_status pk_members(pk_value value, pk_value *out);

/* Indices start at 0 and are never negative. On an array of several dimensions
 * these work on the first, and pk_get() gives a view. An argument spec of Map has no
 * length and is not a PK_SEQUENCE, but pk_get() works on it. */
PK_API pk_status pk_length(pk_value sequence, int64_t *out);
PK_API pk_status pk_get(pk_value sequence, int64_t index, pk_value *out);
PK_API pk_status pk_set(pk_value sequence, int64_t index, pk_value item);

/* `count` indices from `start`, `step` apart. A step of 0 picks the one index
 * `start` and drops the dimension. */
typedef struct {
    int64_t start, count, step;
} pk_range;

/* A view that aliases an array, with one range for each leading dimension; the
 * element itself if no dimension is left. */
PK_API pk_status pk_slice(pk_value array, const pk_range *ranges, size_t count, pk_value *out);

/* Stores `source` in every element of an array or view: a number, or an array,
 * buffer or nested sequence whose shape broadcasts to the array's, as in NumPy.
 * The two may overlap. If an element is refused, nothing is written. */
PK_API pk_status pk_assign(pk_value array, pk_value source);

typedef enum {
    PK_SUBSCRIPT_VALUE = 0,
    PK_SUBSCRIPT_SLICE = 1,
    PK_SUBSCRIPT_ELLIPSIS = 2
} pk_subscript_kind;

/* A value is an integer, nil for a new axis, a boolean, or an array, buffer or nested sequence of
 * integers or booleans. A slice is Python's value:stop:step, with nil for a part that is left out.
 * Negative positions count from the end. */
typedef struct {
    pk_subscript_kind kind;
    pk_value value, stop, step;
} pk_subscript;

/* NumPy's array[subscripts]. An integer for every dimension gives the element. Any index array or
 * mask gives a copy, and other subscripts give a view. */
PK_API pk_status pk_index_get(pk_value array, const pk_subscript *subscripts, size_t count,
                              pk_value *out);

/* NumPy's array[subscripts] = source, by the rules of pk_assign(). */
PK_API pk_status pk_index_set(pk_value array, const pk_subscript *subscripts, size_t count,
                              pk_value source);

/* A short string for people to read. Its wording may change. */
PK_API pk_status pk_describe(pk_value value, pk_value *out);

enum { PK_CALLABLE = 1, PK_SEQUENCE = 2 };

/* Which of PK_CALLABLE and PK_SEQUENCE hold for `value`. */
PK_API unsigned pk_traits(pk_value value);

/* ---- Contexts ---- */

typedef struct pk_context pk_context;

/* Callbacks through which polykern cooperates with the host language's runtime. Any slot may be
 * NULL. */
typedef struct {
    size_t size;
    void *user;
    /* Bracket every wait, compile and long copy, so that the host can drop its
     * lock. They never nest; `token` is what before_wait returned. */
    void *(*before_wait)(void *user);
    void (*after_wait)(void *user, void *token);
    /* Called about every 50 ms during a wait, and between a script's statements. Returning true
     * ends the call with PK_ERR_INTERRUPTED, and queued work continues. The CPU back end limits
     * that work: once one of those launches has run for 3 s in all, it stops them all and reports a
     * fault. */
    bool (*interrupted)(void *user);
    /* Called when memory runs out, or when arrays have grown a lot since the last call. It should
     * release the values that are no longer reachable before it returns. */
    void (*collect)(void *user);
    /* Receives what scripts print, in place of standard output. */
    pk_status (*print)(void *user, const char *text, size_t length);
    /* Gives the seed whenever random numbers are drawn without one. If this is NULL, seeds come
     * from the system. */
    pk_status (*random_seed)(void *user, uint64_t *out);
    /* If true, a result with no dimensions, such as a sum, reaches the host as an array of rank 0,
     * with no wait. If false, it is read first and arrives as a number. This applies to results of
     * pk_eval() and pk_call(), to a callback's arguments, and to lists and records in those. */
    bool takes_rank_0;
    /* Called before a launch that may follow an address into another library's GPU memory. It
     * stores the current CUstream of each such library. The launch runs after their work so far,
     * and before their later work. On entry, *count is the capacity of `streams`. */
    pk_status (*current_streams)(void *user, void **streams, size_t *count);
    /* Called before a call of cuBLAS or cuSPARSE. Return true if another thread may synchronise the
     * whole device through another library. CUDA would refuse that while polykern captures the call
     * for replay, so the call is then not replayed. */
    bool (*others_may_synchronize)(void *user);
} pk_hooks;

/* `options` is a NULL-terminated list of "name=value" strings, which outrank
 * POLYKERN_NAME in the environment. `hooks` is copied. Either may be NULL. */
PK_API pk_status pk_open(const char *const *options, const pk_hooks *hooks, pk_context **out);

/* Finishes queued work, frees the context's memory and invalidates the handle, even if it fails.
 * It fails if there is a fault that no earlier call reported, or if it is interrupted. After an
 * interrupt, the memory of work that is still running is not freed. Other threads may go on using
 * values meanwhile, but must not start a call with the handle. Accepts NULL. */
PK_API pk_status pk_close(pk_context *context);

/* Waits for queued work, and leaves the context open. Use it where no caller could handle an error:
 * at exit, or before closing a context that the host has dropped. It fails if it is interrupted, or
 * if there is a fault that no call has reported. Such a fault is printed to stderr, and the process
 * will exit with 1 in place of 0. An inherited context gives PK_OK. */
PK_API pk_status pk_finish(pk_context *context);

/* Runs `source` and gives the value of its last statement. Variables last as
 * long as the context. "CU" gives the namespace of all builtins. */
PK_API pk_status pk_eval(pk_context *context, const char *source, pk_value *out);

/* Waits for all queued work, and reports a fault that no earlier call has reported. On the CPU back
 * end a thread sees only the faults of its own launches, but the process's main thread sees all.
 * Then frees the pooled memory that is unlikely to be needed again. */
PK_API pk_status pk_synchronize(pk_context *context);

/* A record of integer counters. It may gain members. */
PK_API pk_status pk_stats(pk_context *context, pk_value *out);

/* A list with a record for each option: the strings `name`, `value`, `help` and
 * `grcuda` (GrCUDA's name, or nil), and the list `choices`. The values are those
 * in force, or the defaults if `context` is NULL. */
PK_API pk_status pk_options(pk_context *context, pk_value *out);

/* A record of the builtins in CU, made without opening a context. Each field's name is a builtin's
 * path, such as "sum" or "random.normal", and its value is what pk_describe() says of it. */
PK_API pk_status pk_builtins(pk_value *out);

/* ---- Arrays ---- */

typedef enum {
    PK_TYPE_BOOL = 0,
    PK_TYPE_INT8 = 1,
    PK_TYPE_UINT8 = 2,
    PK_TYPE_INT16 = 3,
    PK_TYPE_UINT16 = 4,
    PK_TYPE_INT32 = 5,
    PK_TYPE_UINT32 = 6,
    PK_TYPE_INT64 = 7,
    PK_TYPE_UINT64 = 8,
    PK_TYPE_FLOAT16 = 9,
    PK_TYPE_BFLOAT16 = 10,
    PK_TYPE_FLOAT32 = 11,
    PK_TYPE_FLOAT64 = 12,
    PK_TYPE_COMPLEX64 = 13, /* two float32: the real part, then the imaginary part */
    PK_TYPE_COMPLEX128 = 14,
    PK_TYPE_FLOAT8_E4M3FN = 15,
    PK_TYPE_FLOAT8_E5M2 = 16
} pk_type;

/* In the order of NumPy's "same_kind" rule: a result may be stored in its own kind or a later one.
 */
typedef enum {
    PK_KIND_NONE = 0,
    PK_KIND_BOOL = 1,
    PK_KIND_UNSIGNED = 2,
    PK_KIND_SIGNED = 3,
    PK_KIND_FLOAT = 4,
    PK_KIND_COMPLEX = 5
} pk_kind;

/* The name that scripts use ("float32"), the size in bytes, and the kind. For a number that is not
 * a pk_type they give NULL, 0 and PK_KIND_NONE. */
PK_API const char *pk_type_name(pk_type type);
PK_API size_t pk_type_size(pk_type type);
PK_API pk_kind pk_type_kind(pk_type type);

/* Reads one element as a number that remembers its type, as a NumPy scalar does. The type matters
 * only in array operations. The caller owns the result, which is a handle if it is complex. Gives
 * nil if `type` is not a pk_type, or if memory runs out. */
PK_API pk_value pk_typed_number(pk_type type, const void *element);

typedef enum { PK_ORDER_C = 0, PK_ORDER_F = 1 } pk_order;

enum {
    PK_MEMORY_READ_ONLY = 1,
    PK_MEMORY_SWAPPED = 2, /* elements are in the other byte order */
    PK_MEMORY_RECORD = 4,  /* the bytes of one struct, as uint8, and not an array */
    /* Kernels see the memory in PK_ORDER_F, as suits a language that stores matrices by columns.
     * Without this flag they see it in PK_ORDER_C, and refuse memory that is packed by columns. */
    PK_MEMORY_BY_COLUMNS = 8
};

/* Elements in host memory. */
typedef struct {
    size_t size;
    void *data; /* the element whose indices are all 0 */
    pk_type type;
    uint32_t flags;
    size_t rank; /* 0 is a single element */
    const int64_t *shape;
    const int64_t *strides; /* in bytes, of any sign or 0; NULL means C order */
} pk_memory;

/* A new array of zeros. It takes no memory until it is used. Kernels see it in `order`. */
PK_API pk_status pk_array_new(pk_context *context, pk_type type, const int64_t *shape, size_t rank,
                              pk_order order, pk_value *out);

/* Fills in all but `data`, which is NULL. The shape and strides are never NULL, here
 * or in a mapping, and live as long as the array. The caller sets out->size. */
PK_API pk_status pk_array_layout(pk_value array, pk_memory *out);

/* One element, with an index for every dimension. A read waits for the last
 * writer of that element alone; a write is ordered after earlier launches
 * without waiting for them. Numbers convert by value or are refused. */
PK_API pk_status pk_array_get(pk_value array, const int64_t *indices, size_t count, pk_value *out);
PK_API pk_status pk_array_set(pk_value array, const int64_t *indices, size_t count, pk_value item);

/* Bulk copies between equal shapes, converting by value where the types differ.
 * The host memory is free for other use on return. If an element is refused,
 * nothing is written. */
PK_API pk_status pk_array_write(pk_value array, const pk_memory *from);
PK_API pk_status pk_array_read(pk_value array, const pk_memory *to);

typedef enum { PK_READ = 1, PK_WRITE = 2, PK_READ_WRITE = 3 } pk_access;

/* Exposes the array's host copy. Until it is unmapped, any other use of those
 * bytes gives PK_ERR_STATE, unless both only read. Elements that are not written keep
 * their values, whatever the access. Bytes that a fault left with no valid result can be mapped
 * only with PK_WRITE.
 *
 * The caller sets memory->size, and owns *mapping. The memory stays addressable
 * until *mapping is released, and never shows another array's bytes. Releasing unmaps
 * too, and unmapping twice is harmless. */
PK_API pk_status pk_array_map(pk_value array, pk_access access, pk_memory *memory,
                              pk_value *mapping);

/* After pk_array_unmap(), writes to the memory do not change the array. To ensure that, it copies a
 * writable mapping. pk_array_unmap_in_place() copies nothing, so the host must write no more. */
PK_API pk_status pk_array_unmap(pk_value mapping);
PK_API pk_status pk_array_unmap_in_place(pk_value mapping);

/* ---- Sharing memory with other libraries ---- */

struct DLManagedTensorVersioned; /* from DLPack's dlpack.h, version 1 */

/* Neither function copies. `stream` is the CUstream on which the other library uses the
 * memory, or NULL for the legacy default stream, and must exist for as long as the memory
 * is shared. Until then every use of it here runs after the work so far on that stream,
 * and before its later work. While that stream captures a CUDA graph, a launch on imported
 * arrays alone is captured, and any other use gives PK_ERR_STATE. On the CPU back end
 * tensors are in host memory, `stream` is ignored, and each use has ended when its call
 * returns. */

/* The memory is shared, and stays valid past free() and pk_close(), until the tensor's
 * deleter is called. Any thread may call that; it calls no hook. */
PK_API pk_status pk_array_to_dlpack(pk_value array, void *stream,
                                    struct DLManagedTensorVersioned **out);

/* Owns `tensor` if the call succeeds. Its deleter is a callback, which runs once the
 * array is released and no queued work uses it: in that release, or in a later exchange,
 * pk_synchronize() or pk_close(). A tensor of rank 0 gives an array of one element. */
PK_API pk_status pk_array_from_dlpack(pk_context *context, struct DLManagedTensorVersioned *tensor,
                                      void *stream, pk_value *out);

/* A tensor that is shared for one launch, which is quicker than making an array of it. It is read
 * only during that call, and its deleter is ignored. `stream` must exist until the call returns.
 *
 * `owner` is a reference that keeps the memory alive. A call that takes it sets `is_kept`, even if
 * it then fails, and polykern later calls release(owner) as it would a deleter. Otherwise the
 * caller still has the reference, and may drop it. If `release` is NULL, the caller must keep the
 * memory until the launch has ended. */
typedef struct {
    size_t size;
    const struct DLManagedTensorVersioned *tensor;
    void *stream;
    void (*release)(void *owner);
    void *owner;
    bool is_kept; /* set it to false before each call */
} pk_tensor;

static inline pk_value pk_tensor_value(pk_tensor *tensor)
{
    pk_value value = {PK_TENSOR, 0, {0}};
    value.as.object = (pk_object *)tensor;
    return value;
}

/* Whether pk_call() on `callee` is a launch. Only that and pk_launch() take such values. */
PK_API bool pk_takes_tensors(pk_value callee);

/* ---- Launches ---- */

/* All six dimensions count: set the unused ones to 1. A grid whose x or y is 0 runs nothing.
 * A grid whose z is 0 is refused, because that usually means it was left unset. */
typedef struct {
    size_t size;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes; /* dynamic shared memory for each block */
    uint32_t reserved;     /* never read, since it was once padding */
    uint32_t cluster[3];   /* in blocks; all 0 for none, or for what the kernel declares */
} pk_launch_config;

/* The same as kernel(grid, block, shared_bytes)(args...): checks every argument,
 * queues the launch and returns. A pointer parameter also takes a host value that
 * has `memory`, which is copied to the device. If the kernel may write it, the call
 * waits, and copies it back. */
PK_API pk_status pk_launch(pk_value kernel, const pk_launch_config *config, const pk_value *args,
                           size_t count);

/* ---- Host values ---- */

/* How polykern uses a host's own sequence, record, callable or buffer. Any slot
 * may be NULL. The slots follow the rules above, and fail through pk_fail(). */
typedef struct {
    size_t size;
    const char *kind; /* for messages: "Python list" */
    void (*release)(void *self);
    pk_status (*length)(void *self, int64_t *out);
    pk_status (*get)(void *self, int64_t index, pk_value *out);
    pk_status (*set)(void *self, int64_t index, pk_value item);
    /* PK_ERR_NAME if there is no such member. */
    pk_status (*member)(void *self, const char *name, pk_value *out);
    pk_status (*members)(void *self, pk_value *out); /* a list of names */
    pk_status (*call)(void *self, const pk_value *args, size_t count, pk_value *out);
    /* Fills in all but out->size. What it describes must last until `release`. */
    pk_status (*memory)(void *self, pk_memory *out);
} pk_host_ops;

/* Wraps `self`. `ops` must outlive the value. On failure `release` is not called. */
PK_API pk_status pk_host(const pk_host_ops *ops, void *self, pk_value *out);

/* The same for a sequence that is a tuple. As an index, it has a subscript for each axis. */
PK_API pk_status pk_host_tuple(const pk_host_ops *ops, void *self, pk_value *out);

/* The `self` of a value that pk_host() made with these very `ops`; else NULL. */
PK_API void *pk_host_self(pk_value value, const pk_host_ops *ops);

#ifdef __cplusplus
}
#endif

#endif
