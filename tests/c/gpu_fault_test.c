/* gpu_fault_test.c: kernels that fault, and memory that runs out, on the CUDA back end.
 *
 * A fault ends a process's use of CUDA, so each case has a child of its own. Each runs on the
 * stand-in for the driver, and again on a real GPU if there is one. */
#include "core/value.h"
#include "support/child.h"
#include "support/fake_driver.h"
#include "support/fixture.h"
#include "support/gpu.h"

#include <stdlib.h>
#include <string.h>

enum { LENGTH = 40, LAST = LENGTH - 1, SLOW_NS = 200 * 1000 * 1000 };

typedef struct {
    void (*run)(const char *kernel, const char *symptom);
    const char *kernel, *symptom;
    bool is_real;
} fault_case;

static void assert_mentions(const char *message, const char *fragment, bool is_expected)
{
    if ((strstr(message, fragment) != NULL) != is_expected)
        fail_msg("\"%s\" %s \"%s\"", message, is_expected ? "lacks" : "has", fragment);
}

/* Element i is `salt` + i, on the device. */
static pk_value computed(fixture *f, unsigned salt)
{
    pk_value x = fixture_array(f, LENGTH);
    fixture_launch(f, x, f->none, salt);
    return x;
}

static void assert_lost(pk_value x, const char *report)
{
    unsigned all[LENGTH];
    pk_memory to = {sizeof to, all, PK_TYPE_UINT32, .rank = 1, .shape = (int64_t[]){LENGTH}};
    pk_value element;
    assert_fails(pk_get(x, LAST, &element), PK_ERR_FAULT, report);
    assert_fails(pk_array_read(x, &to), PK_ERR_FAULT, report);
}

static void fault_among_good_launches(const char *kernel, const char *symptom)
{
    fixture *f = fixture_open_real("backend=cuda");
    pk_value bad = fixture_keep(f, mix_build(f->context, kernel)), element;
    pk_value on_host = fixture_array(f, LENGTH), untouched = fixture_array(f, LENGTH);
    pk_value on_both = computed(f, 10), on_device = computed(f, 20), written = computed(f, 30);
    assert_ok(pk_set(on_host, LAST, pk_int(7)));
    assert_int_equal(fixture_get(on_both, LAST), 10 + LAST);
    assert_int_equal(fixture_get(written, LAST), 30 + LAST);
    assert_ok(pk_synchronize(f->context));

    /* The slow launch holds the fault back until all three are queued. */
    assert_ok(mix_launch(f->mix, written, on_both, f->none, 1, SLOW_NS));
    pk_status status = mix_launch(bad, written, on_both, f->none, 1, 0);
    if (status == PK_OK)
        status = mix_launch(f->mix, written, on_both, f->none, 1, 0);
    if (status == PK_OK)
        status = pk_get(written, LAST, &element);
    assert_fails(status, PK_ERR_FAULT, symptom);
    char *report = strdup(pk_last_error());
    assert_mentions(report, kernel, true);
    assert_mentions(report, "mix", true);
    assert_mentions(report, "execution=sync", true);
    assert_mentions(report, "earlier fault", false);

    assert_fails(mix_launch(f->mix, on_host, f->none, f->none, 0, 0), PK_ERR_FAULT, report);
    assert_fails(pk_synchronize(f->context), PK_ERR_FAULT, "earlier fault");
    assert_lost(written, report);
    assert_lost(on_device, report);
    assert_int_equal(fixture_get(on_host, LAST), 7);
    assert_int_equal(fixture_get(on_both, LAST), 10 + LAST);
    assert_int_equal(fixture_get(untouched, LAST), 0);
    free(report);
    fixture_close(f); /* which has nothing new to report */
}

static void fault_under_sync(const char *kernel, const char *symptom)
{
    setenv("POLYKERN_EXECUTION", "sync", 1);
    fixture *f = fixture_open_real("backend=cuda"), *other = fixture_open_real("backend=cuda");
    pk_value bad = fixture_keep(f, mix_build(f->context, kernel));
    pk_value x = computed(f, 10), elsewhere = computed(other, 20), element;
    assert_fails(mix_launch(bad, x, f->none, f->none, 1, 0), PK_ERR_FAULT, symptom);
    assert_mentions(pk_last_error(), "The unfinished kernel was", true);
    assert_mentions(pk_last_error(), kernel, true);
    assert_mentions(pk_last_error(), "mix", false);
    assert_lost(x, kernel);
    /* The fault is the whole process's. */
    assert_fails(pk_get(elsewhere, LAST, &element), PK_ERR_FAULT, symptom);
    fixture_close(other);
    fixture_close(f);
}

/* The arrays are never touched on the host, so they take no memory there. */
static void run_out_of_memory(const char *kernel, const char *symptom)
{
    static const pk_launch_config one_thread = {sizeof one_thread, {1, 1, 1}, {1, 1, 1}};
    fixture *f = fixture_open_real("backend=cuda");
    pk_value k = fixture_keep(f, mix_build(f->context, kernel)), bytes, kept = computed(f, 10);
    assert_ok(pk_eval(f->context, "getdevice(0).properties.totalDeviceMemory", &bytes));
    int64_t card = bytes.as.i / (int64_t)sizeof(unsigned);
    pk_value too_large = fixture_array(f, card + card / 8);
    pk_value most = fixture_array(f, card / 16 * 9), rest = fixture_array(f, card / 16 * 9);
    const pk_value inputs[][2] = {{too_large, f->none}, {most, rest}};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        pk_value args[] = {kept,      inputs[i][0], inputs[i][1], pk_int(LENGTH),
                           pk_int(0), pk_int(0),    pk_int(50),   pk_int(0)};
        assert_fails(pk_launch(k, &one_thread, args, COUNT_OF(args)), PK_ERR_MEMORY, symptom);
        assert_int_equal(fixture_get(kept, LAST), 10 + LAST);
        assert_int_equal(fixture_get(computed(f, 20), LAST), 20 + LAST);
    }
    assert_ok(pk_synchronize(f->context));
    fixture_close(f);
}

static void run_case(void *data)
{
    const fault_case *t = data;
    if (!t->is_real)
        fake_driver_install((fake_machine){.gpu_count = 1, .memory_bytes = 64 << 20});
    else if (!has_gpu())
        exit(EXIT_SKIPPED);
    t->run(t->kernel, t->symptom);
    if (!t->is_real)
        fake_driver_assert_clean();
}

/* Only the driver may write on stderr, and only about a failed assert. */
static void in_a_child(void **state)
{
    const fault_case *t = *state;
    child_result result = child_must_pass(run_case, *state);
    if (t->is_real && strcmp(t->kernel, "insist") == 0)
        print_message("the driver wrote: %s\n", result.errors);
    else
        assert_string_equal(result.errors, "");
}

// clang-format off
#define ON_BOTH(name, ...)                                                                         \
    {name ", on the stand-in", in_a_child, .initial_state = &(fault_case){__VA_ARGS__, false}},         \
    {name ", on the GPU", in_a_child, .initial_state = &(fault_case){__VA_ARGS__, true}}
// clang-format on

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH("an illegal address loses only what it must", fault_among_good_launches, "stray",
                "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ON_BOTH("a failed assert loses only what it must", fault_among_good_launches, "insist",
                "CUDA_ERROR_ASSERT"),
        ON_BOTH("sync names the kernel with the illegal address", fault_under_sync, "stray",
                "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ON_BOTH("sync names the kernel with the failed assert", fault_under_sync, "insist",
                "CUDA_ERROR_ASSERT"),
        ON_BOTH("arguments that exceed the card lose nothing", run_out_of_memory, "mix",
                "out of device memory"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
