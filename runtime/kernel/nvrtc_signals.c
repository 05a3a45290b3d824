/* nvrtc_signals.c: NVRTC takes three signals while it compiles, and gives them back with signal(),
 * which loses their flags. Without SA_RESETHAND, Node.js answers Ctrl-C by spinning for ever. */
#include "kernel/nvrtc_signals.h"

#include "core/thread.h"
#include "core/value.h"

#include <pthread.h>
#include <signal.h>

static const int taken[] = {SIGINT, SIGTERM, SIGXFSZ};

/* Compiles may overlap, so the first saves and the last restores. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned compiles;
static bool has_compiled;
static struct sigaction saved[COUNT_OF(taken)];

static void save(void)
{
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        sigaction(taken[i], NULL, &saved[i]);
}

/* A handler that the host has installed meanwhile stays. */
static void restore(void)
{
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        struct sigaction now;
        if (sigaction(taken[i], NULL, &now) == 0 && now.sa_handler == saved[i].sa_handler)
            sigaction(taken[i], &saved[i], NULL);
    }
}

typedef struct {
    const nvrtc_api *api;
    nvrtcProgram program;
    int count;
    const char *const *options;
    nvrtcResult result;
} compilation;

static void *compile(void *data)
{
    compilation *c = data;
    c->result = c->api->compile(c->program, c->count, c->options);
    return NULL;
}

/* Deep templates overflow a stack of 1 MB, which is all that a Java thread has. */
static void compile_on_large_stack(compilation *c)
{
    pthread_t thread;
    if (thread_start(&thread, compile, c) == 0)
        pthread_join(thread, NULL);
    else
        compile(c);
}

/* In a process's first compile, NVRTC answers Ctrl-C with exit(4), unless it finds it ignored.
 * So a compile that fails at its first line goes first, and for that moment it is. */
static bool get_first_compile_over(const nvrtc_api *api, int count, const char *const *options)
{
    nvrtcProgram program;
    if (api->create(&program, "#include </dev/null/missing>\n", NULL, 0, NULL, NULL) != NVRTC_OK)
        return false;
    struct sigaction before, after;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    nvrtcResult result = api->compile(program, count, options);
    sigaction(SIGINT, &before, &after);
    if (after.sa_handler != SIG_IGN)
        sigaction(SIGINT, &after, NULL); /* the host has installed it meanwhile */
    api->destroy(&program);
    return result == NVRTC_BAD_SOURCE;
}

nvrtcResult nvrtc_signals_compile(const nvrtc_api *api, nvrtcProgram program, int count,
                                  const char *const *options)
{
    pthread_mutex_lock(&lock);
    if (compiles++ == 0)
        save();
    if (!has_compiled)
        has_compiled = get_first_compile_over(api, count, options);
    pthread_mutex_unlock(&lock);
    compilation c = {api, program, count, options};
    compile_on_large_stack(&c);
    pthread_mutex_lock(&lock);
    if (--compiles == 0)
        restore();
    pthread_mutex_unlock(&lock);
    return c.result;
}
