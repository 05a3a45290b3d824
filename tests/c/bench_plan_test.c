/* bench_plan_test.c: the benchmarks' hand-placed streams are free of races, wrong results are
 * caught, and the report's ratios are correct. */
#include "suite/suite.h"
#include "support/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* For each stream, the number of the last step that is known to be done there. */
typedef struct {
    size_t done[MAX_STREAMS];
} vector_clock;

static void merge(vector_clock *to, const vector_clock *from)
{
    for (int s = 0; s < MAX_STREAMS; s++)
        if (from->done[s] > to->done[s])
            to->done[s] = from->done[s];
}

typedef struct {
    const buffer *buffers;
    vector_clock streams[MAX_STREAMS], host, writes[MAX_BUFFERS], uses[MAX_BUFFERS];
} tracker;

/* A slice counts as its whole. */
static bool is_ordered(tracker *t, const step *at, size_t number, int array, bool writes)
{
    if (t->buffers[array].whole)
        array = t->buffers[array].whole->index;
    const vector_clock *needed = writes ? &t->uses[array] : &t->writes[array];
    for (int s = 0; s < MAX_STREAMS; s++)
        if (needed->done[s] > t->streams[at->stream].done[s])
            return false;
    t->uses[array].done[at->stream] = number;
    if (writes)
        t->writes[array].done[at->stream] = number;
    return true;
}

/* The number, from 1, of the first step that races with an earlier one; 0 if none does. */
static size_t first_race(const plan *p)
{
    tracker t = {p->buffers};
    vector_clock *after = host_alloc(p->step_count, sizeof *after);
    size_t number = 0;
    bool ok = true;
    while (ok && number < p->step_count) {
        const step *at = &p->steps[number++];
        vector_clock *own = &t.streams[at->stream];
        merge(own, at->kind == STEP_WAIT ? &after[at->mark] : &t.host);
        own->done[at->stream] = number;
        after[number - 1] = *own;
        for (const argument *a = at->arguments; a < at->arguments + at->argument_count; a++)
            if (a->kind == ARG_IN || a->kind == ARG_OUT)
                ok = ok && is_ordered(&t, at, number, a->index, a->kind == ARG_OUT);
        if (at->kind == STEP_UPLOAD || at->kind == STEP_ZERO)
            ok = is_ordered(&t, at, number, at->buffer, true);
        if (at->kind == STEP_DOWNLOAD || at->kind == STEP_READ)
            ok = is_ordered(&t, at, number, at->buffer, false);
        if (at->kind == STEP_READ)
            merge(&t.host, own);
    }
    free(after);
    return ok ? 0 : number;
}

static void every_plan_is_free_of_races_and_needs_each_of_its_waits(void **state)
{
    (void)state;
    for (const benchmark *b = benchmarks; b->name; b++) {
        for (size_id size = SMALL; size < SIZE_COUNT; size++) {
            if (!b->build || !(b->sizes & BIT(size)))
                continue;
            plan p = {.is_large = size == LARGE, .is_for_cpu = true};
            b->build(&p);
            if (first_race(&p))
                fail_msg("%s races at step %zu", b->name, first_race(&p));
            for (size_t i = 0; i < p.step_count; i++) {
                if (p.steps[i].kind != STEP_WAIT)
                    continue;
                p.steps[i].kind = STEP_MARK;
                if (!first_race(&p))
                    fail_msg("%s waits for nothing at step %zu", b->name, i + 1);
                p.steps[i].kind = STEP_WAIT;
            }
            plan_free(&p);
        }
    }
}

static void the_first_wrong_element_is_named(void **state)
{
    (void)state;
    enum { COUNT = 4 * HOST_GRAIN };
    plan p = {0};
    buffer *b = plan_floats(&p, "y", COUNT);
    plan_expect(b, 0.5, 0);
    float *result = b->output;
    char problem[100] = "";
    result[3] = 0.5F;
    assert_true(plan_check(b, result, problem, sizeof problem));
    result[COUNT - 1] = NAN;
    assert_false(plan_check(b, result, problem, sizeof problem));
    result[7] = -0.75F;
    assert_false(plan_check(b, result, problem, sizeof problem));
    assert_string_equal(problem, "wrong result: y[7] is -0.75, not 0");
    plan_free(&p);
}

static void add_row(json_t *rows, contender_id contender, double median)
{
    json_array_append_new(rows, json_pack("{sssssssssf}", "benchmark", "b1", "size", "large",
                                          "memory", "pinned", "contender",
                                          contender_names[contender], "median", median));
}

static void a_ratio_is_against_the_best_of_all_its_rivals(void **state)
{
    (void)state;
    json_t *rows = json_array();
    add_row(rows, POLYKERN, 4);
    add_row(rows, DRIVER_STREAM, 8);
    json_t *ratios = ratios_of(rows);
    assert_int_equal(json_array_size(ratios), 0);
    json_decref(ratios);

    add_row(rows, DRIVER_STREAMS, 3);
    add_row(rows, DRIVER_GRAPH, 5);
    ratios = ratios_of(rows);
    assert_int_equal(json_array_size(ratios), 2);
    assert_true(number_at(json_array_get(ratios, 1), "ratio") == 1.25);
    const json_t *ratio = json_array_get(ratios, 0);
    assert_string_equal(text_at(ratio, "name"),
                        "b1, large, pinned: polykern against driver-streams");
    assert_true(number_at(ratio, "ratio") == 0.75);
    json_decref(ratios);
    json_decref(rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_plan_is_free_of_races_and_needs_each_of_its_waits),
        cmocka_unit_test(the_first_wrong_element_is_named),
        cmocka_unit_test(a_ratio_is_against_the_best_of_all_its_rivals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
