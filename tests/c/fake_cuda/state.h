/* state.h: what the files of the stand-in share. One lock guards all of it. */
#ifndef FAKE_CUDA_STATE_H
#define FAKE_CUDA_STATE_H

#include "backend/cuda/driver.h"
#include "fake_cuda/fake_cuda.h"
#include "support/mix_kernel.h"

#pragma GCC visibility push(default)
#define X(field, symbol, params) CUresult symbol params;
DRIVER_SYMBOLS(X)
DRIVER_OPTIONAL_SYMBOLS(X)
#undef X
CUresult cuMemcpyPeerAsync(CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream);
extern fake_driver fake_cuda;
#pragma GCC visibility pop

/* The results that the back end has no name for. */
enum {
    INVALID_VALUE = DRIVER_INVALID_VALUE,
    NOT_INITIALIZED = 3,
    DEINITIALIZED = 4,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    PEER_ACCESS_UNSUPPORTED = 217,
    INVALID_HANDLE = 400,
    PEER_ACCESS_ALREADY_ENABLED = 704,
    PEER_ACCESS_NOT_ENABLED = 705,
    ALREADY_REGISTERED = 712,
    NOT_REGISTERED = 713,
    CAPTURE_UNSUPPORTED = 900
};

/* ---- Calls: calls.c ---- */

typedef enum {
    CALL_BOOKKEEPING, /* fails only if the driver is not running */
    CALL_QUESTION,    /* may be made to fail */
    CALL_WORK,        /* also needs a current context, and fails after a fault */
    CALL_RELEASE      /* needs a current context, and always gives its object back */
} call_kind;

CUresult call_enter(call_kind, const char *name);
void call_leave(const CUresult *);

/* Opens an entry point, and holds the lock until that returns. */
#define ENTER(kind)                                                                                \
    __attribute__((cleanup(call_leave))) const CUresult refusal = call_enter(kind, __func__);      \
    if (refusal)                                                                                   \
    return refusal

/* Reports that the running call broke a rule, and gives `result`. */
CUresult misuse(CUresult result, const char *what);

#define REQUIRE(condition, result, what)                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return misuse(result, what), (result);                                                 \
    } while (0)

/* The first kernel's fault, which every GPU of the process then gives. */
extern CUresult sticky_fault;

void *must_allocate(size_t);

/* ---- Contexts and handles: contexts.c ---- */

/* A GPU's primary context. */
struct CUctx_st {
    int ordinal, references;
    bool reaches[FAKE_MAX_GPUS]; /* the peers whose memory its kernels may use */
    CUstream legacy_stream;
};

CUcontext context_current(void);

typedef enum {
    DESTROYED,
    STREAM,
    EVENT,
    MODULE,
    FUNCTION,
    GRAPH,
    RUNNABLE_GRAPH,
    LINK,
    ARRAY,
    TEXTURE
} handle_kind;

/* The first member of all that a handle points to. None is ever freed, so a late use shows. */
typedef struct handle {
    struct handle *older;
    handle_kind kind;
    CUcontext owner;
} handle;

/* It is zeroed, and belongs to the current context. */
void *handle_new(handle_kind, size_t size);
void handle_destroy(void *);

static inline bool handle_is(const void *object, handle_kind kind)
{
    return object && ((const handle *)object)->kind == kind;
}

/* ---- Streams: streams.c ---- */

typedef struct {
    char *start;
    size_t size;
} span;

/* Reached once the stream has run this many steps. */
typedef struct {
    CUstream stream;
    uint64_t steps;
} mark;

enum { STEP_USES = 3 };

typedef struct step {
    struct step *next;
    /* Optional. A failure is a kernel's fault. */
    CUresult (*run)(const struct step *, CUcontext);
    mark awaits;
    span uses[STEP_USES]; /* what it writes, and then what it reads */
    union {
        unsigned char bytes[BACKEND_WRITE_MAX];
        mix_arguments mix;
        CUresult fault;
    } with;
} step;

struct CUstream_st {
    handle base;
    CUstream older; /* among those with steps to run */
    step *first, *last;
    uint64_t queued, run;
    CUgraph captured; /* while it is capturing */
};

/* Resolves NULL to the current context's legacy stream. Gives NULL for what is no stream. */
CUstream stream_find(CUstream);
void stream_push(CUstream, step);
void stream_finish(CUstream);
bool streams_use(span);

/* ---- Graphs: kernels.c and capture.c ---- */

struct CUgraph_st {
    handle base;
    size_t count;
    step *nodes;
    CUgraphNode captured; /* in place of `nodes`: such a graph can only be read */
    CUgraph origin;       /* of a runnable one */
};

bool capture_is_running(void);
void capture_launch(CUgraph, const driver_kernel_node *, driver_attribute_value cluster);
void capture_memset(CUgraph, driver_memset_node);
void replay_capture(void *stream);

/* ---- Memory: memory.c ---- */

static inline span span_at(CUdeviceptr address, size_t size)
{
    return (span){(char *)(uintptr_t)address, size}; /* NOLINT(performance-no-int-to-ptr) */
}

static inline bool spans_overlap(span a, span b)
{
    return (uintptr_t)a.start < (uintptr_t)b.start + b.size &&
           (uintptr_t)b.start < (uintptr_t)a.start + a.size;
}

/* On the current context's GPU; NULL if that is full. */
void *memory_allocate(size_t);
CUresult memory_free(const char *start);
CUresult memory_run_copy(const step *, CUcontext);

/* Whether a kernel of this context may use the bytes. */
bool memory_is_reachable(CUcontext, span);

#endif
