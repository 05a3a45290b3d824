/* trace_files.c: writes a whole run's recording when its context closes, or the process exits. */
#include "schedule/trace/trace_files.h"

#include "core/os/clock.h"
#include "core/os/file.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* How long an exit waits for a lock, and for unfinished tasks. */
enum { EXIT_WAIT_SECONDS = 2 };

typedef struct whole_run {
    struct whole_run *next;
    scheduler *sched;
    recording *recording;
    trace_view *view; /* for the option `trace` */
} whole_run;

static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t runs_lock = PTHREAD_MUTEX_INITIALIZER;
static whole_run *runs;

pk_status trace_view_for(const char *path, trace_view **out)
{
    static const struct {
        const char *extension;
        trace_view *view;
    } others[] = {
        {".dot", view_dag}, {".gv", view_dag}, {".svg", view_svg}, {".txt", view_summary}};
    *out = view_timeline;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (strcasecmp(file_extension(path), others[i].extension) == 0)
            *out = others[i].view;
    }
    return file_check_extension(path, "a recording", ".json, .svg, .txt, .dot or .gv");
}

pk_status trace_render(scheduler *s, recording *r, trace_view *view, text *out)
{
    if (view != view_dag || sched_is_inherited(s))
        TRY(trace_catch_up(s, r, false));
    sched_lock(s);
    view(r, out);
    sched_unlock(s);
    return text_status(out);
}

static pk_status write_view(recording *r, trace_view *view, const char *path)
{
    if (!*path)
        return PK_OK;
    text contents = {0};
    view(r, &contents);
    pk_status status = file_replace(path, &contents);
    text_free(&contents);
    return status;
}

static pk_status write_files(const whole_run *run)
{
    const options *settings = run->sched->options;
    pk_status first = write_view(run->recording, run->view, settings->trace);
    pk_status second = write_view(run->recording, view_dag, settings->export_dag);
    return second == PK_OK ? first : second;
}

/* The host may be gone by now, so this calls none of its hooks. */
static void write_at_exit(const whole_run *run)
{
    scheduler *s = run->sched;
    if (!sched_try_lock(s, EXIT_WAIT_SECONDS)) {
        error_warn("the trace was not written, since its context was in use at exit");
        return;
    }
    uint64_t deadline = clock_now_ns() + EXIT_WAIT_SECONDS * SECONDS;
    struct timespec nap = clock_timespec(MILLISECONDS);
    while (s->tracer && !trace_read_times(s) && !s->faulted && !s->closed &&
           clock_now_ns() < deadline)
        nanosleep(&nap, NULL);
    if (write_files(run) != PK_OK)
        error_warn("%s", pk_last_error());
    sched_unlock(s);
}

static void write_all_at_exit(void)
{
    pthread_mutex_lock(&runs_lock);
    for (const whole_run *run = runs; run; run = run->next)
        write_at_exit(run);
    pthread_mutex_unlock(&runs_lock);
}

static void forget_parents_runs(void)
{
    pthread_mutex_init(&runs_lock, NULL);
    runs = NULL;
}

static void add_handlers(void)
{
    if (pthread_atfork(NULL, NULL, forget_parents_runs) == 0)
        atexit(write_all_at_exit);
}

pk_status trace_files_open(scheduler *s)
{
    const char *paths[] = {s->options->trace, s->options->export_dag};
    if (!*paths[0] && !*paths[1])
        return PK_OK;
    /* Refuse a bad path now, and not after the whole run. */
    trace_view *view;
    TRY(trace_view_for(paths[0], &view));
    TRY(file_check_extension(paths[1], "the DAG", ".dot or .gv"));
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        TRY(*paths[i] ? file_check_writable(paths[i]) : PK_OK);
    whole_run *run = calloc(1, sizeof *run);
    pk_status status = run ? trace_start(s, &run->recording) : error_no_memory();
    if (status != PK_OK) {
        free(run);
        return status;
    }
    pthread_once(&handlers_once, add_handlers);
    pthread_mutex_lock(&runs_lock);
    run->sched = s;
    run->view = view;
    run->next = runs;
    runs = run;
    pthread_mutex_unlock(&runs_lock);
    return PK_OK;
}

pk_status trace_files_close(scheduler *s)
{
    pthread_mutex_lock(&runs_lock);
    whole_run **link = &runs;
    while (*link && (*link)->sched != s)
        link = &(*link)->next;
    whole_run *run = *link;
    if (run)
        *link = run->next;
    pthread_mutex_unlock(&runs_lock);
    if (!run)
        return PK_OK;
    pk_status status = write_files(run);
    recording_free(run->recording);
    free(run);
    return status;
}
