/* dependent_launch_test.c: which kernels get a wait, and which edges of a graph are programmatic.
 * The stand-in for the driver plays an sm_90, and NVRTC makes real machine code for it. */
#include "compile/dependent_launch.h"
#include "compile/image/image.h"
#include "core/value.h"
#include "schedule/replay/batch.h"
#include "support/fake_driver.h"
#include "support/fixture.h"
#include "support/law_program.h"

#include <stdio.h>
#include <stdlib.h>

static fake_driver *driver;

/* ---- Rewriting. In the texts, @ marks where a wait must go. ---- */

static void fill_marks(const char *marked, const char *wait, text *out)
{
    for (; *marked; marked++)
        text_append(out, *marked == '@' ? wait : marked, *marked == '@' ? strlen(wait) : 1);
}

static void assert_source_rewritten(const char *marked)
{
    text given = {0}, expected = {0}, found = {0};
    fill_marks(marked, "", &given);
    fill_marks(marked, "__pk_wait ", &expected);
    assert_int_equal(dependent_launch_rewrite_source(given.data, &found), !!strchr(marked, '@'));
    assert_string_equal(found.data, expected.data);
    text_free(&given);
    text_free(&expected);
    text_free(&found);
}

static void each_kernel_of_a_source_gets_a_wait(void **state)
{
    (void)state;
    static const char *const sources[] = {
        "__device__ void f() {} __global__ void a() {@} void __global__ b(int)\n{@ f(); }",
        "__global__ void declared(int); struct s { int x; };",
        "template <class T> __global__ void __launch_bounds__(64) k(T x = T{1}) /* { */ {@}",
        "#define K(name) __global__ void name() \\\n {@ }\nK(a) void f() {}",
        "#define KERNEL extern \"C\" __global__\n__device__ void f() {} KERNEL void k() {@}",
        "// __global__ void k() {}\nauto s = \"__global__ void k() {}\";",
        "auto s = R\"x(\n__global__ void k() {} )\" )x\"; __global__ void k() {@}",
        "__global__ void cut_short(int",
        "#define",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_source_rewritten(sources[i]);
}

static void assert_ptx_rewritten(const char *header, const char *expected_header)
{
    static const char code[] = "\n.func f() { ret; }\n.extern .entry other();\n"
                               ".entry k(.param .u64 x) .maxntid 32 // {\n{@ ret; }";
    text given = {0}, expected = {0}, found = {0};
    text_add(&given, header);
    fill_marks(code, "", &given);
    assert_int_equal(dependent_launch_rewrite_ptx(given.data, &found), expected_header != NULL);
    if (expected_header) {
        text_add(&expected, expected_header);
        fill_marks(code, " griddepcontrol.wait;", &expected);
        assert_string_equal(found.data, expected.data);
    }
    text_free(&given);
    text_free(&expected);
    text_free(&found);
}

static void ptx_gets_a_wait_and_a_target_that_has_it(void **state)
{
    (void)state;
    assert_ptx_rewritten(".version 6.4 .target sm_75, debug", ".version 7.8 .target sm_90, debug");
    assert_ptx_rewritten(".version 8.0 .target sm_90a", ".version 8.0 .target sm_90a");
    assert_ptx_rewritten(".version 10.0 .target sm_120", ".version 10.0 .target sm_120");
    assert_ptx_rewritten(".version 7.0 .target sm_52", NULL);
}

/* ---- Machine code ---- */

static unit compile(const char *source, int architecture)
{
    unit code;
    unit_request request = {source, .lists_all = true, .architecture = architecture,
                            .for_gpu = true};
    assert_ok(unit_compile(&request, &code));
    return code;
}

static bool waits_first(const unit *code, const char *symbol)
{
    return cubin_waits_first((image_bytes){code->cubin, code->cubin_size}, symbol);
}

/* The rewriter does not see through KERNEL, so those kernels have only their own waits. */
static void machine_code_shows_whether_the_wait_comes_first(void **state)
{
    (void)state;
    static const char source[] =
        "#define PASTE(a, b) a##b\n"
        "#define KERNEL extern \"C\" PASTE(__glo, bal__) void\n"
        "#define WAIT asm volatile(\"griddepcontrol.wait;\" ::: \"memory\")\n"
        "extern \"C\" __global__ void rewritten(int *y, const int *__restrict__ x, int n) {\n"
        "    int own[40] = {n};\n"
        "    own[n] = __ldg(x);\n"
        "    y[threadIdx.x] = own[x[threadIdx.x]];\n"
        "}\n"
        "KERNEL waits(int *y) { WAIT; ++*y; }\n"
        "KERNEL never_waits(int *y) { ++*y; }\n"
        "KERNEL loads_first(int *y, volatile int *x) { int v = *x; WAIT; *y = v; }\n"
        "KERNEL may_not_wait(int *y, int n) { if (n) WAIT; ++*y; }\n"
        "KERNEL may_leave(int *y) { if (threadIdx.x) return; WAIT; ++*y; }\n";
    static const int architectures[] = {90, 100, 120};
    static const char *const unsafe[] = {"never_waits", "loads_first", "may_not_wait", "may_leave",
                                         "absent"};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        unit code = compile(source, architectures[i]);
        bool has_cubin = code.cubin != NULL; /* An older NVRTC lacks the newer architectures. */
        assert_true(has_cubin || i > 0);
        assert_int_equal(waits_first(&code, "rewritten"), has_cubin);
        assert_int_equal(waits_first(&code, "waits"), has_cubin);
        for (size_t k = 0; k < COUNT_OF(unsafe); k++)
            assert_false(waits_first(&code, unsafe[k]));
        code.cubin_size /= 2;
        assert_false(waits_first(&code, "waits"));
        unit_free(&code);
    }
}

static void an_error_quotes_the_line_as_it_was_written(void **state)
{
    (void)state;
    unit code;
    unit_request request = {"__global__ void k() { oops; }", .architecture = 90, .for_gpu = true};
    assert_fails(unit_compile(&request, &code), PK_ERR_COMPILE, "void k() { oops; }");
}

/* ---- Edges ---- */

/* Launches the kernel five times in each round, until a graph has run. */
static size_t count_programmatic_edges(const char *builtin, const char *code)
{
    static const pk_launch_config shape = {sizeof shape, {1, 1, 1}, {1, 1, 1}};
    fixture *f = fixture_open_real("backend=cuda");
    pk_value function, args[2], kernel, x = fixture_array(f, 1);
    assert_ok(pk_eval(f->context, builtin, &function));
    assert_ok(pk_string(code, strlen(code), &args[0]));
    assert_ok(
        pk_string("k(x: inout pointer uint32)", strlen("k(x: inout pointer uint32)"), &args[1]));
    assert_ok(pk_call(fixture_keep(f, function), args, COUNT_OF(args), &kernel));
    fixture_keep(f, args[0]);
    fixture_keep(f, args[1]);
    fixture_keep(f, kernel);
    driver->programmatic_edges = 0;
    for (int round = 0; round < 100000 && fixture_stat(f, "replayed") == 0; round++) {
        for (int i = 0; i < 5; i++)
            assert_ok(pk_launch(kernel, &shape, &x, 1));
        assert_ok(pk_synchronize(f->context));
    }
    assert_true(fixture_stat(f, "replayed") > 0);
    fixture_close(f);
    fake_driver_assert_clean();
    return driver->programmatic_edges;
}

#define PLAIN "extern \"C\" __global__ void k(unsigned *x) { ++*x; }"

static void only_kernels_that_wait_first_get_programmatic_edges(void **state)
{
    (void)state;
    assert_int_not_equal(count_programmatic_edges("buildkernel", PLAIN), 0);
    assert_int_equal(
        count_programmatic_edges(
            "buildkernel", "extern \"C\" __attribute__((global)) void k(unsigned *x) { ++*x; }"),
        0);
    assert_int_equal(
        count_programmatic_edges("buildkernel",
                                 "__constant__ unsigned step;\n"
                                 "extern \"C\" __global__ void k(unsigned *x) { *x += step; }"),
        0);
}

/* Three kernels in a row: the first writes `written`, and the last reads `weights` early. */
static bool last_starts_early(byte_range written, byte_range weights)
{
    static batch b = {.has_dependent_launch = true};
    sched_resource link = {0}, memory = {0};
    sched_kernel kernel = {.waits_first = true};
    backend_launch launch = {.args = ""};
    sched_access accesses[][2] = {{{&link, {0, 4}, true}, {&memory, written, true}},
                                  {{&link, {0, 4}, true}, {&link, {4, 8}}},
                                  {{&link, {0, 4}}, {&memory, weights, .is_early = true}}};
    for (size_t i = 0; i < COUNT_OF(accesses); i++) {
        sched_task task = {TASK_LAUNCH, .accesses = accesses[i], .access_count = 2,
                           .kernel = &kernel, .launch = &launch};
        assert_true(batch_add(&b, &task, false));
    }
    assert_int_equal(b.edge_count, 2);
    bool is_programmatic = b.edges[1].is_programmatic;
    batch_clear(&b);
    return is_programmatic;
}

static void an_early_read_waits_for_a_writer_that_is_no_direct_parent(void **state)
{
    (void)state;
    assert_true(last_starts_early((byte_range){0, 64}, (byte_range){64, 128}));
    assert_false(last_starts_early((byte_range){0, 65}, (byte_range){64, 128}));
}

static void older_gpus_get_neither_waits_nor_programmatic_edges(void **state)
{
    (void)state;
    unit code = compile(PLAIN, 80);
    assert_null(strstr(code.ptx, "griddepcontrol"));
    unit_free(&code);
    driver->machine.architectures[0] = 80;
    assert_int_equal(count_programmatic_edges("buildkernel", PLAIN), 0);
    driver->machine.architectures[0] = 90;
}

static void older_gpus_refuse_clusters_of_several_blocks(void **state)
{
    (void)state;
    driver->machine.architectures[0] = 80;
    fixture *f = fixture_open_real("backend=cuda");
    pk_value args[8] = {{0}, {0}, {0}, pk_int(0), pk_int(0), pk_int(0), pk_int(0), pk_int(0)};
    pk_launch_config shape = {sizeof shape, {0, 1, 1}, {1, 1, 1}, .cluster = {2, 1, 1}};
    assert_fails(pk_launch(f->mix, &shape, args, COUNT_OF(args)), PK_ERR_UNSUPPORTED,
                 "clusters need a GPU of sm_90 or later, and this one is sm_80");
    shape.cluster[0] = 1;
    assert_ok(pk_launch(f->mix, &shape, args, COUNT_OF(args)));
    fixture_close(f);
    driver->machine.architectures[0] = 90;
}

static void ptx_is_assembled_with_waits_or_else_loaded_as_it_is(void **state)
{
    (void)state;
    unit old = compile(PLAIN, 80), waiting = compile(PLAIN, 90);
    char path[] = "/tmp/polykern-XXXXXX.ptx";
    FILE *file = fdopen(mkstemps(path, strlen(".ptx")), "w");
    assert_non_null(file);
    fputs(old.ptx, file);
    fclose(file);
    assert_int_equal(count_programmatic_edges("bindkernel", path), 0);
    driver->machine.linked = waiting.cubin;
    driver->machine.linked_size = waiting.cubin_size;
    assert_int_not_equal(count_programmatic_edges("bindkernel", path), 0);
    driver->machine.linked = NULL;
    assert_int_equal(remove(path), 0);
    unit_free(&old);
    unit_free(&waiting);
}

static void law_holds_with_programmatic_edges_and_captured_calls(void **state)
{
    (void)state;
    fixture *f = fixture_open_real("backend=cuda");
    driver->programmatic_edges = 0;
    for (uint32_t seed = 0; seed < 20 || (!driver->programmatic_edges && seed < 2000); seed++)
        assert_true(law_program_holds(f->context, f->mix, seed, 0));
    assert_true(driver->programmatic_edges > 0);
    fixture_close(f);
    fake_driver_assert_clean();
}

int main(void)
{
    driver = fake_driver_install((fake_machine){1, .architectures = {90}, .eagerness = 100});
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kernel_of_a_source_gets_a_wait),
        cmocka_unit_test(ptx_gets_a_wait_and_a_target_that_has_it),
        cmocka_unit_test(machine_code_shows_whether_the_wait_comes_first),
        cmocka_unit_test(an_error_quotes_the_line_as_it_was_written),
        cmocka_unit_test(only_kernels_that_wait_first_get_programmatic_edges),
        cmocka_unit_test(an_early_read_waits_for_a_writer_that_is_no_direct_parent),
        cmocka_unit_test(older_gpus_get_neither_waits_nor_programmatic_edges),
        cmocka_unit_test(older_gpus_refuse_clusters_of_several_blocks),
        cmocka_unit_test(ptx_is_assembled_with_waits_or_else_loaded_as_it_is),
        cmocka_unit_test(law_holds_with_programmatic_edges_and_captured_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
