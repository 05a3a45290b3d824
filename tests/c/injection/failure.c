/* failure.c: the count of calls, and the back end's and the driver's ways to fail. */
#include "injection/failure.h"

#include "backend/cuda/driver.h"
#include "core/error.h"

#include <stdatomic.h>

static failure_plan plan;
static atomic_bool is_armed, has_occurred;
static _Atomic uint64_t calls;

void failure_arm(failure_plan given)
{
    plan = given;
    is_armed = true;
}

void failure_disarm(void)
{
    is_armed = false;
}

bool failure_is_due(failure_source source)
{
    if (!is_armed || source != plan.source)
        return false;
    uint64_t number = ++calls;
    if (!plan.nth || number < plan.nth || (number > plan.nth && plan.mode == ONCE))
        return false;
    return has_occurred = true;
}

uint64_t failure_calls(void)
{
    return calls;
}

bool failure_has_occurred(void)
{
    return has_occurred;
}

/* Running out of memory has its own way to recover, so one mode tries another failure. */
static bool is_for_memory(void)
{
    return plan.mode != UNTIL_REPORTED;
}

unsigned failure_of_driver_call(void)
{
    enum { UNKNOWN_ERROR = 999 };
    if (!failure_is_due(DRIVER_CALL))
        return DRIVER_OK;
    if (plan.mode == STICKY)
        return DRIVER_ILLEGAL_ADDRESS;
    return is_for_memory() ? DRIVER_OUT_OF_MEMORY : UNKNOWN_ERROR;
}

/* ---- The CPU back end, with a failure ahead of each slot that can report one ---- */

// clang-format off
#define SLOTS(X)                                                                                   \
    X(alloc, (b, c, d), size_t c, backend_ptr *d)                                                  \
    X(module_load, (b, c, d), const backend_image *c, backend_module **d)                          \
    X(module_function, (b, c, d, e, f, g),                                                            \
      backend_module *c, const char *d, const char *e, backend_function **f, backend_function_info *g)            \
    X(module_variable, (b, c, d, e, f), backend_module *c, const char *d, backend_ptr *e, size_t *f)\
    X(resident_blocks, (b, c, d, e, f), backend_function *c, uint32_t d, uint32_t e, uint32_t *f)  \
    X(queue_create, (b, c), backend_queue **c)                                                     \
    X(upload, (b, c, d, e, f), backend_queue *c, backend_ptr d, const void *e, size_t f)           \
    X(download, (b, c, d, e, f), backend_queue *c, void *d, backend_ptr e, size_t f)               \
    X(copy, (b, c, d, e, f), backend_queue *c, backend_ptr d, backend_ptr e, size_t f)             \
    X(write, (b, c, d, e, f), backend_queue *c, backend_ptr d, const void *e, size_t f)            \
    X(zero, (b, c, d, e), backend_queue *c, backend_ptr d, size_t e)                               \
    X(launch, (b, c, d), backend_queue *c, const backend_launch *d)                                \
    X(call, (b, c, d), backend_queue *c, const backend_call *d)                                    \
    X(event_create, (b, c), backend_event **c)                                                     \
    X(event_record, (b, c, d), backend_event *c, backend_queue *d)                                 \
    X(queue_wait, (b, c, d), backend_queue *c, backend_event *d)                                   \
    X(event_wait, (b, c, d, e), backend_event *c, uint64_t d, bool *e)                             \
    X(stamp_create, (b, c), backend_stamp **c)                                                     \
    X(stamp_record, (b, c, d), backend_stamp *c, backend_queue *d)                                 \
    X(graph_create, (b, c, d), const backend_plan *c, backend_graph **d)                           \
    X(graph_patch, (b, c, d, e), backend_graph *c, size_t d, const backend_node *e)                \
    X(graph_launch, (b, c, d, e), backend_queue *c, backend_graph *d, bool e)
// clang-format on

static backend_ops real_ops, failing_ops;

#define X(slot, arguments, ...)                                                                    \
    static pk_status failing_##slot(backend *b, __VA_ARGS__)                                       \
    {                                                                                              \
        if (failure_is_due(BACKEND_CALL))                                                          \
            return is_for_memory() ? error_set(PK_ERR_MEMORY, "no memory for " #slot)              \
                                   : error_set(PK_ERR_DRIVER, "unknown error in " #slot);          \
        return real_ops.slot arguments;                                                            \
    }
SLOTS(X)
#undef X

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
pk_status __real_cpu_backend_open(const struct options *, backend **);
pk_status __wrap_cpu_backend_open(const struct options *, backend **);

pk_status __wrap_cpu_backend_open(const struct options *settings, backend **out)
{
    TRY(__real_cpu_backend_open(settings, out));
    failing_ops = real_ops = *(*out)->ops;
#define X(slot, ...) failing_ops.slot = real_ops.slot ? failing_##slot : NULL;
    SLOTS(X)
#undef X
    (*out)->ops = &failing_ops;
    return PK_OK;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
