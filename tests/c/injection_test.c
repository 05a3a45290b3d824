/* injection_test.c: fails the nth host allocation, back-end call or driver call of each scenario.
 *
 * INJECTION_RUNS is how many values of n each way of failing tries, evenly spread, or `all`.
 * An argument, in which * stands for any text, chooses scenarios by name. */
#include "core/value.h"
#include "injection/scenario.h"
#include "support/child.h"
#include "support/folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { USUAL_RUNS = 16, COST_OF_COMPILING = 8, MAX_SCENARIOS = 80, MAX_REPORTS = 20 };

static const char *const source_names[] = {"allocation", "back-end call", "driver call"};
static const char *const mode_names[] = {"once", "until reported", "permanently", "as a fault"};

static baseline *reference;
static uint64_t total_runs;

static uint64_t stride_for(const scenario *s, uint64_t calls)
{
    const char *given = getenv("INJECTION_RUNS");
    if (given && strcmp(given, "all") == 0)
        return 1;
    uint64_t runs = given ? strtoull(given, NULL, 10) : USUAL_RUNS;
    runs /= s->compiles ? COST_OF_COMPILING : 1;
    return runs ? (calls + runs - 1) / runs : calls;
}

static unsigned count_bad_runs(const scenario *s, failure_source source)
{
    scenario_job t = {s, {source}, reference};
    child_must_pass_silently(scenario_run, &t);
    uint64_t calls = reference->calls, stride = stride_for(s, calls);
    unsigned bad_runs = 0;
    print_message("%" PRIu64 " %ss\n", calls, source_names[source]);
    for (t.plan.mode = ONCE; t.plan.mode <= (source == DRIVER_CALL ? STICKY : PERMANENTLY);
         t.plan.mode++) {
        /* Each mode starts elsewhere, so that together they try more places. */
        for (t.plan.nth = 1 + stride * t.plan.mode / (STICKY + 1); t.plan.nth <= calls;
             t.plan.nth += stride, total_runs++) {
            child_result result = child_run(scenario_run, &t);
            if (result.status != 0 && bad_runs++ < MAX_REPORTS)
                fprintf(stderr, "%s, with %s %" PRIu64 " failing %s: status %d: %s\n", s->name,
                        source_names[source], t.plan.nth, mode_names[t.plan.mode], result.status,
                        result.errors);
        }
    }
    return bad_runs;
}

static void every_failure_is_survived(void **state)
{
    const scenario *s = *state;
    child_must_pass_silently(scenario_run,
                             &(scenario_job){s, .baseline = reference}); /* fills the cache */
    unsigned bad_runs = count_bad_runs(s, HOST_ALLOCATION);
    assert_true(reference->calls > 0);
    bad_runs += count_bad_runs(s, s->gpu_count ? DRIVER_CALL : BACKEND_CALL);
    assert_int_equal(bad_runs, 0);
}

int main(int argc, char **argv)
{
#ifdef __SANITIZE_THREAD__
    return EXIT_SKIPPED; /* The lock that lists the blocks would hide every race. */
#endif
    struct CMUnitTest tests[MAX_SCENARIOS];
    const scenario *const tables[] = {api_scenarios, script_scenarios};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const scenario *s = tables[i]; s->name && count < MAX_SCENARIOS; s++)
            tests[count++] =
                (struct CMUnitTest){s->name, every_failure_is_survived, .initial_state = (void *)s};
    }
    char folder[] = "/tmp/polykern-XXXXXX";
    reference =
        mmap(NULL, sizeof *reference, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (count == MAX_SCENARIOS || reference == MAP_FAILED || !mkdtemp(folder) || chdir(folder) != 0)
        return EXIT_FAILURE;
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failures = _cmocka_run_group_tests("injection", tests, count, NULL, NULL);
    print_message("%" PRIu64 " runs\n", total_runs);
    return folder_leave_and_remove(folder) != 0 || failures;
}
