/* suite.c: runs the chosen rows, checks the result of every run, and gathers the report. */
#include "suite/executor.h"
#include "suite/path.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { REPORT_VERSION = 1, MAX_WARM_UPS = 2000, MAX_RUNS = 5000 };

/* A row goes on until it has had both its least number of runs and this much time. */
static const double WARM_UP_SECONDS = 0.02, MEASURING_SECONDS = 0.06;

const char *const size_names[] = {"small", "large", NULL};
const char *const memory_names[] = {"host", "pinned", NULL};
const char *const group_names[] = {"workloads", "micro",    "languages",
                                   "multi-gpu", "eviction", NULL};
const char *const contender_names[] = {"polykern",
                                       "polykern-sync",
                                       "driver-stream",
                                       "driver-streams",
                                       "driver-graph",
                                       "polykern-python",
                                       "cupy",
                                       "cuda-core",
                                       "numpy",
                                       "polykern-cc",
                                       "polykern-libtcc",
                                       "openmp",
                                       "pocl",
                                       "polykern-slices",
                                       "single-gpu",
                                       "round-robin",
                                       "stream-aware",
                                       "min-transfer-size",
                                       "minmin-transfer-time",
                                       "minmax-transfer-time",
                                       "c",
                                       "python",
                                       "javascript",
                                       "java",
                                       "ruby",
                                       "r",
                                       NULL};

static const struct {
    const executor *executor;
    bool needs_gpu, takes_pinned, needs_cpu;
} contenders[CONTENDER_COUNT] = {
    [POLYKERN] = {&polykern_executor, false, true},
    [POLYKERN_SYNC] = {&polykern_executor, false, true},
    [DRIVER_STREAM] = {&driver_executor, true, true},
    [DRIVER_STREAMS] = {&driver_executor, true, true},
    [DRIVER_GRAPH] = {&driver_executor, true, true},
    [POLYKERN_PYTHON] = {&python_executor, false, false},
    [CUPY] = {&python_executor, true, false},
    [CUDA_CORE] = {&python_executor, true, false},
    [POLYKERN_CC] = {&polykern_executor, .needs_cpu = true},
    [POLYKERN_LIBTCC] = {&polykern_executor, .needs_cpu = true},
    [OPENMP] = {&openmp_executor, .needs_cpu = true},
    [POCL] = {&pocl_executor, .needs_cpu = true},
    [NUMPY] = {&python_executor, false, false},
    [POLYKERN_SLICES] = {&polykern_executor, false, true},
    [SINGLE_GPU] = {&polykern_executor},
    [ROUND_ROBIN] = {&polykern_executor},
    [STREAM_AWARE] = {&polykern_executor},
    [MIN_TRANSFER_SIZE] = {&polykern_executor},
    [MINMIN_TRANSFER_TIME] = {&polykern_executor},
    [MINMAX_TRANSFER_TIME] = {&polykern_executor},
};

bool trial_fail(trial *t, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!t->problem[0])
        vsnprintf(t->problem, sizeof t->problem, format, args);
    va_end(args);
    return false;
}

/* ---- One row ---- */

static bool run_once(trial *t, plan *p, unsigned number, double *seconds)
{
    const buffer *end = p->buffers + p->buffer_count;
    if (p->vary)
        p->vary(p, number);
    const executor *runner = contenders[t->contender].executor;
    for (const buffer *b = p->buffers; b < end; b++)
        if (b->output && t->memory == HOST && runner != &python_executor)
            host_copy(b->output, NULL, b->bytes);
    bool ok = runner->run(t, seconds);
    for (const buffer *b = p->buffers; ok && b < end; b++)
        ok = !b->expected || plan_judge(b, t->results[b->index], t->problem, sizeof t->problem);
    return ok;
}

static int compare_times(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static double quantile(const double *sorted, int count, double fraction)
{
    double place = fraction * (count - 1);
    int below = (int)place, above = below + 1 < count ? below + 1 : below;
    return sorted[below] + (place - below) * (sorted[above] - sorted[below]);
}

json_t *trial_summary(double *times, int count, int warm_ups)
{
    qsort(times, (size_t)count, sizeof *times, compare_times);
    return json_pack("{sisisfsfsfsfsf}", "warm_ups", warm_ups, "runs", count, "median",
                     quantile(times, count, 0.5), "lower_quartile", quantile(times, count, 0.25),
                     "upper_quartile", quantile(times, count, 0.75), "min", times[0], "max",
                     times[count - 1]);
}

/* NULL unless the row reports its traffic. */
static json_t *count_so_far(const trial *t)
{
    const executor *runner = contenders[t->contender].executor;
    bool is_wanted = t->benchmark->group == MULTI_GPU || t->benchmark->group == EVICTION;
    return is_wanted && runner->count ? runner->count(t) : NULL;
}

/* NULL if a run failed. */
static json_t *measure(trial *t, plan *p)
{
    int asked = t->selection->runs, warm_ups = 0, count = 0;
    bool is_long = p->is_large || p->is_for_cpu;
    int least_warm_ups = is_long ? 1 : 3;
    int least = asked ? asked : !is_long ? 7 : t->memory == PINNED ? 5 : 3;
    int most = asked ? asked : MAX_RUNS;
    double *times = host_alloc((size_t)most, sizeof *times);
    bool ok = run_once(t, p, (unsigned)warm_ups++, &times[0]);
    json_t *after_first = count_so_far(t);

    /* The first run allocates, so its time does not count as warming up. */
    double until = host_seconds() + (is_long ? 0 : WARM_UP_SECONDS);
    while (ok && warm_ups < MAX_WARM_UPS && (warm_ups < least_warm_ups || host_seconds() < until))
        ok = run_once(t, p, (unsigned)warm_ups++, &times[0]);
    json_t *when_warm = count_so_far(t);
    until = host_seconds() + MEASURING_SECONDS;
    for (; ok && count < most && (count < least || host_seconds() < until); count++)
        ok = run_once(t, p, (unsigned)(MAX_WARM_UPS + count), &times[count]);
    json_t *summary = ok ? trial_summary(times, count, warm_ups) : NULL;
    json_t *at_end = count_so_far(t);
    if (summary && at_end) {
        json_object_set_new(summary, "traffic", traffic_between(when_warm, at_end, count));
        json_object_set_new(summary, "first_traffic", traffic_between(NULL, after_first, 1));
    }
    json_decref(after_first);
    json_decref(when_warm);
    json_decref(at_end);
    free(times);
    return summary;
}

/* A message that was cut short may end inside a character. */
static json_t *message_of(const char *text)
{
    json_t *message = NULL;
    for (size_t length = strlen(text); !(message = json_stringn(text, length)) && length;
         length--) {
    }
    return message;
}

json_t *trial_row(const trial *t, json_t *summary)
{
    const plan *p = t->plan;
    const char *status = !t->problem[0] ? "ok" : t->is_unavailable ? "not run" : "failed";
    json_t *row = json_pack("{sssssssssIss}", "benchmark", t->benchmark->name, "size",
                            size_names[p->is_large], "memory", memory_names[t->memory], "contender",
                            contender_names[t->contender], "n", (json_int_t)p->n, "status", status);
    json_object_set_new(row, "group", json_string(group_names[t->benchmark->group]));
    if (p->memory_limit && contenders[t->contender].executor == &polykern_executor)
        json_object_set_new(row, "memory_limit", json_integer((json_int_t)p->memory_limit));
    if (t->benchmark->unit) {
        json_object_set_new(row, "unit", json_string(t->benchmark->unit));
        json_object_set_new(row, "units", json_integer((json_int_t)p->units));
    }
    if (t->problem[0])
        json_object_set_new(row, "problem", message_of(t->problem));
    else
        json_object_update(row, summary);
    if (t->counters)
        json_object_set_new(row, "counters", t->counters);
    json_decref(summary);
    return row;
}

static json_t *run_trial(trial *t, plan *p)
{
    const executor *runner = contenders[t->contender].executor;
    json_t *summary = NULL;
    if (contenders[t->contender].needs_gpu && p->is_for_cpu) {
        t->is_unavailable = true;
        trial_fail(t, "needs a GPU");
    } else if (contenders[t->contender].needs_cpu && !p->is_for_cpu) {
        t->is_unavailable = true;
        trial_fail(t, "needs --backend cpu");
    } else {
        if (runner->open(t))
            summary = measure(t, p);
        runner->close(t);
    }
    return trial_row(t, summary);
}

/* ---- The suite ---- */

static bool is_chosen(const trial *t, size_id size, bool is_for_cpu)
{
    const selection *s = t->selection;
    const benchmark *b = t->benchmark;
    return selection_allows(s->benchmarks, (size_t)(b - benchmarks)) &&
           selection_allows(b->sizes, size) && selection_allows(s->sizes, size) &&
           selection_allows(s->memories, t->memory) &&
           selection_allows(b->contenders, t->contender) &&
           selection_allows(s->contenders, t->contender) &&
           (b->group == WORKLOADS || (t->memory == PINNED) == (b->group == EVICTION)) &&
           (t->memory == HOST || contenders[t->contender].takes_pinned) &&
           (s->contenders || !is_for_cpu || !contenders[t->contender].needs_gpu) &&
           (s->contenders || !contenders[t->contender].needs_cpu || (is_for_cpu && size == LARGE));
}

/* Counts the chosen rows, and if `rows` is given also runs them. */
static size_t visit_rows(trial common, json_t *rows, size_t total)
{
    bool is_for_cpu = strcmp(text_at(common.options, "backend"), "cpu") == 0;
    size_t count = 0;
    for (common.benchmark = benchmarks; common.benchmark->name; common.benchmark++) {
        for (size_id size = SMALL; size < SIZE_COUNT; size++) {
            plan p = {.is_large = size == LARGE, .is_for_cpu = is_for_cpu};
            for (unsigned k = 0; k < MEMORY_COUNT * CONTENDER_COUNT; k++) {
                trial t = common;
                t.plan = &p;
                t.memory = k / CONTENDER_COUNT;
                t.contender = k % CONTENDER_COUNT;
                if (!is_chosen(&t, size, is_for_cpu))
                    continue;
                count++;
                if (!rows)
                    continue;
                fprintf(stderr, "[%3zu/%zu] ", count, total);
                if (!p.source)
                    t.benchmark->build(&p);
                json_t *row = run_trial(&t, &p);
                report_print_row(row, stderr);
                json_array_append_new(rows, row);
            }
            plan_free(&p);
        }
    }
    return count;
}

static pk_status read_options(const char *const *settings, json_t *options)
{
    pk_context *context = NULL;
    pk_value list = pk_nil(), option, name, value;
    pk_status status = pk_open(settings, NULL, &context);
    if (status == PK_OK)
        status = pk_options(context, &list);
    if (status != PK_OK) {
        if (context)
            pk_close(context);
        return status;
    }
    for (int64_t i = 0; pk_get(list, i, &option) == PK_OK; i++) {
        pk_member(option, "name", &name);
        pk_member(option, "value", &value);
        const char *text = pk_string_text(value, NULL);
        if (text && *text)
            json_object_set_new(options, pk_string_text(name, NULL), json_string(text));
        pk_release(value);
        pk_release(name);
        pk_release(option);
    }
    pk_release(list);
    return pk_close(context);
}

/* Every GPU, or logical devices where there is at most one. The user's settings outrank it. */
static const char *choose_several_devices(const trial *t)
{
    const char *given = getenv("POLYKERN_DEVICES");
    if (given && *given)
        return NULL;
    pk_context *context = NULL;
    pk_value count = pk_int(0);
    if (pk_open(t->selection->settings, NULL, &context) == PK_OK)
        pk_eval(context, "cudaGetDeviceCount()", &count);
    pk_close(context);
    return count.as.i > 1 ? "devices=all" : "devices=4";
}

/* A path says nothing about a measurement, and reports get published. */
static void drop_paths(json_t *options)
{
    static const char *const names[] = {"bandwidth_matrix", "cache_dir", "cc", "export_dag",
                                        "trace"};
    for (size_t i = 0; i < LENGTH(names); i++)
        json_object_del(options, names[i]);
}

pk_status suite_run(const selection *chosen, json_t **report)
{
    path_drop_relative_folders();
    double start = host_seconds();
    trial common = {.selection = chosen, .options = json_object()};
    pk_status status = read_options(chosen->settings, common.options);
    if (status != PK_OK) {
        json_decref(common.options);
        *report = NULL;
        return status;
    }
    common.versions =
        json_pack("{sssi}", "polykern", pk_version(), "processors", host_processors());
    common.several_devices = choose_several_devices(&common);
    json_t *rows = json_array();
    visit_rows(common, rows, visit_rows(common, NULL, 0));
    for (size_t i = 0; i < CONTENDER_COUNT; i++)
        if (contenders[i].executor->finish)
            contenders[i].executor->finish();
    languages_run(common, rows);
    drop_paths(common.options);
    *report = json_pack("{sisososfsoso}", "version", REPORT_VERSION, "system", common.versions,
                        "options", common.options, "seconds", host_seconds() - start, "rows", rows,
                        "targets", targets_judge(rows));
    return PK_OK;
}
