/* nvrtc_thread.c: compiles on a separate thread, and protects the host's signal handlers.
 *
 * The thread has a large stack: deep templates overflow 1 MB, which is all that a Java thread has.
 *
 * While it compiles, NVRTC installs handlers for SIGINT and SIGTERM that end the process. No option
 * stops that. So its imports of signal() and sigaction() are replaced by functions that do nothing
 * on the compiling thread. */
#include "compile/nvrtc/nvrtc_thread.h"

#include "compile/nvrtc/nvrtc_exit.h"
#include "core/hooks.h"
#include "core/os/clock.h"
#include "core/os/imports.h"
#include "core/os/thread.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define POLL_INTERVAL (50 * MILLISECONDS)

static _Thread_local bool is_compiling;

static sighandler_t replacement_signal(int number, sighandler_t handler)
{
    return is_compiling ? SIG_DFL : signal(number, handler);
}

static int replacement_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return sigaction(number, is_compiling ? NULL : action, old);
}

void nvrtc_thread_prepare(void *library)
{
    imports_redirect(library, "signal", (any_function)replacement_signal);
    imports_redirect(library, "sigaction", (any_function)replacement_sigaction);
}

typedef enum { RUNNING, FINISHED, ABANDONED } progress;

/* If the compile is abandoned, both threads change `state`, and the second one frees this
 * struct. */
typedef struct {
    const nvrtc_api *api;
    nvrtcProgram program;
    nvrtcResult result;
    _Atomic progress state;
    int count;
    const char *options[]; /* followed by their text */
} compilation;

static void discard(compilation *c)
{
    c->api->destroy(&c->program);
    free(c);
}

static int is_cancelled(void *data, void *reserved)
{
    (void)reserved;
    return ((compilation *)data)->state == ABANDONED || nvrtc_exit_has_begun();
}

static void compile(compilation *c)
{
    /* NVRTC calls this only between its passes, which can be many seconds apart. */
    if (c->api->set_flow_callback)
        c->api->set_flow_callback(c->program, is_cancelled, c);
    is_compiling = true;
    c->result = c->api->compile(c->program, c->count, c->options);
    is_compiling = false;
}

/* This thread calls nvrtc_use_end() in place of the caller, which is then free to call the host's
 * hook for Ctrl-C. */
static void *compile_on_thread(void *data)
{
    compilation *c = data;
    compile(c);
    if (atomic_exchange(&c->state, FINISHED) == ABANDONED)
        discard(c);
    nvrtc_use_end();
    return NULL;
}

static compilation *copy_request(const nvrtc_api *api, nvrtcProgram program, int count,
                                 const char *const *options)
{
    size_t size = sizeof(compilation);
    for (int i = 0; i < count; i++)
        size += sizeof *options + strlen(options[i]) + 1;
    compilation *c = malloc(size);
    if (!c)
        return NULL;
    *c = (compilation){api, program, .count = count};
    char *text = (char *)(c->options + count);
    for (int i = 0; i < count; i++) {
        c->options[i] = text;
        text = stpcpy(text, options[i]) + 1;
    }
    return c;
}

static bool join_or_time_out(pthread_t thread)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timespec until =
        clock_timespec((uint64_t)now.tv_sec * SECONDS + (uint64_t)now.tv_nsec + POLL_INTERVAL);
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

static pk_status abandon(compilation *c, pthread_t thread)
{
    pthread_detach(thread);
    if (atomic_exchange(&c->state, ABANDONED) == FINISHED && nvrtc_use_begin() == PK_OK) {
        discard(c);
        nvrtc_use_end();
    }
    return error_set(PK_ERR_INTERRUPTED, "interrupted");
}

pk_status nvrtc_thread_compile(const nvrtc_api *api, nvrtcProgram program, int count,
                               const char *const *options, nvrtcResult *result)
{
    compilation *c = copy_request(api, program, count, options);
    *result = NVRTC_NO_MEMORY;
    if (!c)
        return PK_OK;
    pthread_t thread;
    bool has_thread = thread_start_deep(&thread, compile_on_thread, c) == 0;
    if (!has_thread) {
        compile(c);
        nvrtc_use_end();
    }
    while (has_thread && !join_or_time_out(thread))
        if (hooks_watch_poll())
            return abandon(c, thread);
    *result = c->result;
    free(c);
    return nvrtc_use_begin();
}
