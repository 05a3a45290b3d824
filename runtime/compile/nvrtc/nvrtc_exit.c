/* nvrtc_exit.c: keeps NVRTC's static destructors from running during a compile.
 *
 * Invariant: stop_compiles() runs before all of NVRTC's exit handlers. Once it returns, no thread
 * of polykern's runs in NVRTC again. */
#include "compile/nvrtc/nvrtc_exit.h"

#include "core/os/clock.h"
#include "core/os/imports.h"
#include "core/os/process_lock.h"

#include <stdlib.h>
#include <unistd.h>

/* NVRTC notices a cancellation only between its passes, which can be minutes apart. */
#define EXIT_TIMEOUT (1 * SECONDS)

static process_activity in_use = {"compiling a kernel"};
static atomic_bool has_begun, main_is_exiting;
static _Atomic(void *) nvrtc_library;
static _Thread_local bool is_exiting_thread;

/* ---- Replacements for NVRTC's imports, which park a compile that outlasts EXIT_TIMEOUT ---- */

static void stop_unless_exiting(void)
{
    while (!is_exiting_thread)
        pause();
}

static void *replacement_malloc(size_t size)
{
    stop_unless_exiting();
    return malloc(size);
}

/* Frees nothing, because the compile may read this memory before it is parked. */
static void replacement_free(void *memory)
{
    (void)memory;
    stop_unless_exiting();
}

/* Locks nothing, because the compile may have been parked while it held the lock. */
static int replacement_lock(pthread_mutex_t *mutex)
{
    (void)mutex;
    stop_unless_exiting();
    return 0;
}

/* ---- Exit ---- */

static void await_load(void)
{
    while (!nvrtc_library && process_activity_is_under_way(&in_use))
        usleep(1000);
}

static void stop_compiles(void)
{
    is_exiting_thread = true;
    has_begun = true;
    await_load();
    uint64_t deadline = clock_now_ns() + EXIT_TIMEOUT;
    while (process_activity_is_under_way(&in_use) && clock_now_ns() < deadline)
        usleep(1000);
    if (!nvrtc_library || !process_activity_is_under_way(&in_use))
        return;
    imports_redirect(nvrtc_library, "malloc", (any_function)replacement_malloc);
    imports_redirect(nvrtc_library, "free", (any_function)replacement_free);
    imports_redirect(nvrtc_library, "pthread_mutex_lock", (any_function)replacement_lock);
}

static void stop_loads(void *unused)
{
    (void)unused;
    is_exiting_thread = true;
    main_is_exiting = true;
    await_load();
}

/* NOLINTBEGIN(bugprone-reserved-identifier): this is how C++ registers a thread_local. */
extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *) __attribute__((weak));
extern void *__dso_handle;
/* NOLINTEND(bugprone-reserved-identifier) */

/* NVRTC registers destructors while it loads, and they would run before any exit handler that we
 * registered earlier. But exit() first runs its own thread's thread_local destructors. So one of
 * those waits for a load in progress. */
__attribute__((constructor)) static void watch_main_thread(void)
{
    if (__cxa_thread_atexit_impl && gettid() == getpid())
        __cxa_thread_atexit_impl(stop_loads, NULL, (void *)&__dso_handle);
}

/* Drops the destructors that a compile registers, because they would run before stop_compiles(). */
static int replacement_atexit(void (*destructor)(void *), void *object, void *library)
{
    (void)destructor, (void)object, (void)library;
    return 0;
}

static void add_handler(void)
{
    atexit(stop_compiles);
}

void nvrtc_exit_prepare(void *library)
{
    imports_redirect(library, "__cxa_atexit", (any_function)replacement_atexit);
    add_handler();
    nvrtc_library = library;
}

bool nvrtc_exit_has_begun(void)
{
    return has_begun;
}

pk_status nvrtc_use_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_handler); /* for an exit while NVRTC is being loaded */
    TRY(process_activity_begin(&in_use));
    if (!has_begun && (!main_is_exiting || is_exiting_thread || nvrtc_library))
        return PK_OK;
    process_activity_end(&in_use);
    return error_set(PK_ERR_STATE, "nothing can be compiled: the process is exiting");
}

void nvrtc_use_end(void)
{
    process_activity_end(&in_use);
}
