/* suite.c: runs the chosen rows, checks the result of every run, and gathers the report. */
#include "suite/executor.h"
#include "suite/program.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { REPORT_VERSION = 1, MAX_WARM_UPS = 2000, MAX_RUNS = 5000 };

/* Each phase lasts until it has had its minimum number of runs and has taken this long. */
static const double WARM_UP_SECONDS = 0.02, MEASURING_SECONDS = 0.06;

const char *const size_names[] = {"small", "large", NULL};
const char *const memory_names[] = {"host", "pinned", NULL};
const char *const group_names[] = {"workloads", "micro",  "languages", "multi-gpu",
                                   "arrays",    "models", "eviction",  NULL};
#define X(id, name, ...) name,
const char *const contender_names[] = {
    CONTENDERS(X) "c", "python", "javascript", "java", "ruby", "r", NULL};
#undef X

/* The host languages' entries are zeros. */
static const struct {
    const executor *executor;
    enum { EITHER, GPU, CPU } backend;
    bool takes_pinned;
} contenders[LENGTH(contender_names) - 1] = {
#define X(id, name, executor, backend, takes_pinned) {&executor##_executor, backend, takes_pinned},
    CONTENDERS(X)
#undef X
};

bool measurement_fail(measurement *m, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!m->problem[0])
        vsnprintf(m->problem, sizeof m->problem, format, args);
    va_end(args);
    return false;
}

/* ---- One row ---- */

static bool run_once(measurement *m, plan *p, unsigned number, double *seconds)
{
    const buffer *end = p->buffers + p->buffer_count;
    if (p->vary)
        p->vary(p, number);
    const executor *runner = contenders[m->contender].executor;
    /* Poisoned, so that the last run's results cannot pass. worker.py poisons its own. */
    for (const buffer *b = p->buffers; b < end; b++)
        if (b->output && m->memory == HOST && runner != &python_executor)
            host_copy(b->output, NULL, b->bytes);
    bool ok = runner->run(m, seconds);
    for (const buffer *b = p->buffers; ok && b < end; b++)
        ok = !b->expected || plan_check(b, m->results[b->index], m->problem, sizeof m->problem);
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

json_t *summarize_times(double *times, int count, int warm_ups)
{
    qsort(times, (size_t)count, sizeof *times, compare_times);
    return json_pack("{sisisfsfsfsfsf}", "warm_ups", warm_ups, "runs", count, "median",
                     quantile(times, count, 0.5), "lower_quartile", quantile(times, count, 0.25),
                     "upper_quartile", quantile(times, count, 0.75), "min", times[0], "max",
                     times[count - 1]);
}

/* polykern's counters so far; NULL unless the row reports its traffic. */
static json_t *traffic_counters(const measurement *m)
{
    const executor *runner = contenders[m->contender].executor;
    bool is_wanted = m->benchmark->group == MULTI_GPU || m->benchmark->group == EVICTION;
    return is_wanted && runner->count ? runner->count(m) : NULL;
}

/* Warms up, then times the runs. Returns their summary, or NULL if one failed. */
static json_t *measure(measurement *m, plan *p)
{
    int asked = m->selection->runs, warm_ups = 0, count = 0;
    bool is_long = p->is_large || p->is_for_cpu;
    int min_warm_ups = is_long ? 1 : 3;
    int min_runs = asked ? asked : !is_long ? 7 : m->memory == PINNED ? 5 : 3;
    int max_runs = asked ? asked : MAX_RUNS;
    double *times = host_alloc((size_t)max_runs, sizeof *times);
    bool ok = run_once(m, p, (unsigned)warm_ups++, &times[0]);
    json_t *after_first = traffic_counters(m);

    /* The first run allocates, so its time does not count as warming up. */
    double until = host_seconds() + (is_long ? 0 : WARM_UP_SECONDS);
    while (ok && warm_ups < MAX_WARM_UPS && (warm_ups < min_warm_ups || host_seconds() < until))
        ok = run_once(m, p, (unsigned)warm_ups++, &times[0]);
    json_t *when_warm = traffic_counters(m);
    until = host_seconds() + MEASURING_SECONDS;
    for (; ok && count < max_runs && (count < min_runs || host_seconds() < until); count++)
        ok = run_once(m, p, (unsigned)(MAX_WARM_UPS + count), &times[count]);
    json_t *summary = ok ? summarize_times(times, count, warm_ups) : NULL;
    json_t *at_end = traffic_counters(m);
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

/* Jansson refuses invalid UTF-8, and a truncated message may end inside a character. */
static json_t *message_of(const char *text)
{
    json_t *message = NULL;
    for (size_t length = strlen(text); !(message = json_stringn(text, length)) && length;
         length--) {
    }
    return message;
}

json_t *measurement_row(const measurement *m, json_t *summary)
{
    const plan *p = m->plan;
    const char *status = !m->problem[0] ? "ok" : m->is_unavailable ? "not run" : "failed";
    json_t *row = json_pack("{sssssssssIssss}", "benchmark", m->benchmark->name, "size",
                            size_names[p->is_large], "memory", memory_names[m->memory], "contender",
                            contender_names[m->contender], "n", (json_int_t)p->n, "status", status,
                            "group", group_names[m->benchmark->group]);
    if (p->memory_limit && contenders[m->contender].executor == &polykern_executor)
        json_object_set_new(row, "memory_limit", json_integer((json_int_t)p->memory_limit));
    if (m->benchmark->unit) {
        json_object_set_new(row, "unit", json_string(m->benchmark->unit));
        json_object_set_new(row, "units", json_integer((json_int_t)p->units));
    }
    if (m->problem[0])
        json_object_set_new(row, "problem", message_of(m->problem));
    else
        json_object_update(row, summary);
    if (m->counters)
        json_object_set_new(row, "counters", m->counters);
    json_decref(summary);
    return row;
}

static bool has_its_backend(const measurement *m)
{
    return (int)contenders[m->contender].backend != (m->plan->is_for_cpu ? GPU : CPU);
}

static json_t *upcoming_in_group(json_t *upcoming, const measurement *m)
{
    return json_object_get(upcoming, group_names[m->benchmark->group]);
}

static json_t *run_row(measurement *m, plan *p, json_t *upcoming)
{
    const executor *runner = contenders[m->contender].executor;
    json_t *summary = NULL;
    if (!has_its_backend(m)) {
        m->is_unavailable = true;
        measurement_fail(m, p->is_for_cpu ? "needs a GPU" : "needs --backend cpu");
    } else if (!m->benchmark->build) {
        summary = arrays_measure(m, upcoming_in_group(upcoming, m));
    } else {
        if (runner->open(m))
            summary = measure(m, p);
        runner->close(m);
    }
    return measurement_row(m, summary);
}

/* ---- The suite ---- */

/* Whether the benchmark has such a row at all. */
static bool row_exists(const measurement *m, size_id size)
{
    const benchmark *b = m->benchmark;
    memory_id usual = b->group == EVICTION ? PINNED : HOST;
    return (b->sizes & BIT(size)) && (b->contenders & BIT(m->contender)) &&
           (b->group == WORKLOADS || m->memory == usual) &&
           (m->memory == HOST || contenders[m->contender].takes_pinned);
}

static bool is_chosen(const measurement *m, size_id size, bool is_for_cpu)
{
    const selection *s = m->selection;
    int needed = contenders[m->contender].backend;
    /* Unless they are named, other back ends' contenders and the CPU's small rows are left out. */
    bool is_default =
        needed == EITHER || (is_for_cpu ? needed == CPU && size == LARGE : needed == GPU);
    /* Python's programs have the same sizes on both back ends, and the large suit only a GPU. The
     * small models serve to try the rows without one. */
    bool suits_backend = is_for_cpu ? m->benchmark->build || size == SMALL
                                    : m->benchmark->group != MODELS || size == LARGE;
    return row_exists(m, size) && (suits_backend || s->sizes) &&
           selection_allows(s->benchmarks, (size_t)(m->benchmark - benchmarks)) &&
           selection_allows(s->sizes, size) && selection_allows(s->memories, m->memory) &&
           (s->contenders ? s->contenders & BIT(m->contender) : is_default);
}

/* Counts the chosen rows. If `rows` is given it runs them, and otherwise it lists those that
 * arrays_measure() will get in `upcoming`, by group. */
static size_t visit_rows(measurement common, json_t *upcoming, json_t *rows, size_t total)
{
    bool is_for_cpu = has_text(common.options, "backend", "cpu");
    size_t count = 0;
    for (common.benchmark = benchmarks; common.benchmark->name; common.benchmark++) {
        for (size_id size = SMALL; size < SIZE_COUNT; size++) {
            plan p = {.is_large = size == LARGE, .is_for_cpu = is_for_cpu};
            for (unsigned k = 0; k < MEMORY_COUNT * LENGTH(contenders); k++) {
                measurement m = common;
                m.plan = &p;
                m.memory = k / LENGTH(contenders);
                m.contender = k % LENGTH(contenders);
                if (!is_chosen(&m, size, is_for_cpu))
                    continue;
                count++;
                if (!rows && !m.benchmark->build && has_its_backend(&m))
                    json_array_append_new(upcoming_in_group(upcoming, &m),
                                          json_pack("[sss]", m.benchmark->name, size_names[size],
                                                    contender_names[m.contender]));
                if (!rows)
                    continue;
                fprintf(stderr, "[%3zu/%zu] ", count, total);
                if (!p.source && m.benchmark->build)
                    m.benchmark->build(&p);
                json_t *row = run_row(&m, &p, upcoming);
                report_print_row(row, stderr);
                json_array_append_new(rows, row);
            }
            plan_free(&p);
        }
    }
    return count;
}

/* Fills in common->options and common->several_devices. */
static pk_status read_options(measurement *common)
{
    pk_context *context = NULL;
    pk_value list = pk_nil(), gpus = pk_nil(), option, name, value;
    pk_status status = pk_open(common->selection->settings, NULL, &context);
    if (status == PK_OK)
        status = pk_options(context, &list);
    if (status != PK_OK) {
        pk_close(context);
        return status;
    }
    /* The default for multi-GPU rows: every GPU, or 4 logical devices if there is at most one. */
    const char *given = getenv("POLYKERN_DEVICES");
    if (!given || !*given) {
        pk_eval(context, "cudaGetDeviceCount()", &gpus);
        common->several_devices = gpus.as.i > 1 ? "devices=all" : "devices=4";
    }
    for (int64_t i = 0; pk_get(list, i, &option) == PK_OK; i++) {
        pk_member(option, "name", &name);
        pk_member(option, "value", &value);
        const char *text = pk_string_text(value, NULL);
        if (text && *text)
            json_object_set_new(common->options, pk_string_text(name, NULL), json_string(text));
        pk_release(value);
        pk_release(name);
        pk_release(option);
    }
    pk_release(list);
    return pk_close(context);
}

/* Reports get published, so they must not reveal the user's paths. */
static void drop_paths(json_t *options)
{
    static const char *const names[] = {"bandwidth_matrix", "cache_dir", "cc", "export_dag",
                                        "trace"};
    for (size_t i = 0; i < LENGTH(names); i++)
        json_object_del(options, names[i]);
}

pk_status suite_run(const selection *chosen, json_t **report)
{
    program_drop_relative_folders();
    double start = host_seconds();
    measurement common = {.selection = chosen, .options = json_object()};
    pk_status status = read_options(&common);
    if (status != PK_OK) {
        json_decref(common.options);
        *report = NULL;
        return status;
    }
    common.versions =
        json_pack("{sssi}", "polykern", pk_version(), "processors", host_processors());
    json_t *rows = json_array(),
           *upcoming = json_pack("{s[]s[]}", group_names[ARRAYS], group_names[MODELS]);
    visit_rows(common, upcoming, rows, visit_rows(common, upcoming, NULL, 0));
    json_decref(upcoming);
    for (size_t i = 0; i < CONTENDER_COUNT; i++)
        if (contenders[i].executor->finish)
            contenders[i].executor->finish();
    languages_run(common, rows);
    drop_paths(common.options);
    *report = json_pack("{sisososfsoso}", "version", REPORT_VERSION, "system", common.versions,
                        "options", common.options, "seconds", host_seconds() - start, "rows", rows,
                        "ratios", ratios_of(rows));
    return PK_OK;
}
