/* What inference reports beyond in and inout, and for code that only newer GPUs run.
 * tests/python/test_access.py holds it to what kernels really do. */
#include "compile/job.h"
#include "ptx/access.h"
#include "support/check.h"

#include "core/text.h"

#include <stdlib.h>
#include <string.h>

static void describe_use(unsigned use, text *out)
{
    text_add(out, use & ACCESS_WRITES ? "w" : "r");
    text_add(out, use & ACCESS_ESCAPES ? "! " : " ");
}

/* "r w! table=r leaves": each of the first `pointers` parameters, each variable, each flag. */
static void expect_of_entry(const char *ptx, const char *name, int pointers, const char *expected)
{
    ptx_error error;
    ptx_module *module = ptx_read(ptx, &error);
    assert_non_null(module);
    const ptx_symbol *entry = ptx_find(module, name);
    bool is_pointer[80] = {false};
    memset(is_pointer, true, (size_t)pointers);
    ir_module ir;
    access_analysis *analysis;
    const access_report *inferred;
    assert_ok(ir_open(&ir, module, IR_LAST_PASS));
    assert_ok(access_open(&ir, &analysis));
    /* What it found before, for other parameters, must leave no trace. */
    assert_ok(access_infer(analysis, entry, (bool[sizeof is_pointer]){false}, &inferred));
    assert_ok(access_infer(analysis, entry, is_pointer, &inferred));
    access_report report = *inferred;
    text found = {0};
    for (const ptx_symbol *p = entry->params; p && pointers-- > 0; p = p->next)
        describe_use(report.uses[p->id], &found);
    for (const ptx_symbol *s = module->symbols; s; s = s->next) {
        if (report.uses[s->id] && s->name[0] != '$' && s->name[0] != '_') {
            text_format(&found, "%s=", s->name);
            describe_use(report.uses[s->id], &found);
        }
    }
    text_format(&found, "%s%s%s", report.leaves_arguments ? "leaves " : "",
                report.prints ? "prints " : "", report.syncs_grid ? "syncs " : "");
    found.data[found.length - 1] = '\0';
    assert_string_equal(found.data, expected);
    text_free(&found);
    access_close(analysis);
    ir_close(&ir);
    ptx_free(module);
}

static void expect_of_ptx(const char *ptx, int pointers, const char *expected)
{
    expect_of_entry(ptx, "k", pointers, expected);
}

/* `option` may be NULL. */
static compile_output compile(const char *option, const char *source)
{
    compile_job request = {
        {source, .options = &option, .option_count = option != NULL, .architecture = 90},
        .prelude = "#define NAMED(name) extern \"C\" __global__ void name\n"
                   "#define KERNEL NAMED(k)\n"};
    compile_output compiled;
    assert_ok(job_run(&request, &compiled));
    return compiled;
}

static void expect_with(const char *option, const char *source, int pointers, const char *expected)
{
    compile_output compiled = compile(option, source);
    expect_of_ptx(compiled.ptx, pointers, expected);
    job_output_free(&compiled);
}

static void expect(const char *source, int pointers, const char *expected)
{
    expect_with(NULL, source, pointers, expected);
}

static void loaded_indices_and_scratch_memory_stay_inside(void **state)
{
    (void)state;
    expect("KERNEL(float *o, float *x, long *at) { o[at[threadIdx.x]] = x[at[0]]; }", 3, "w r r");
    expect("KERNEL(float *o, float *x, int n) { __shared__ float s[64]; float l[64];"
           " for (int i = 0; i < n; i++) s[i] = l[i] = x[i];"
           " __syncthreads(); *o = s[n / 2] + l[n / 3]; }",
           2, "w r");
    expect("KERNEL(float *o, float *x, float *end) { for (; x != end; x++) *o += *x; }", 3,
           "w r r");
}

static void stored_address_escapes(void **state)
{
    (void)state;
    expect("KERNEL(float **table, float *x, float *y) { *table = x + (int)*y; }", 3, "w r! r");
    expect("KERNEL(unsigned *halves, float *x) { halves[0] = (size_t)x >> 32; }", 2, "w r!");
    expect("KERNEL(float **table, float *x) { __shared__ float *s[32];"
           " s[threadIdx.x] = x; __syncthreads(); *table = s[0]; }",
           2, "w r!");
    expect("KERNEL(unsigned long long *t, float *x) { atomicExch(t, (size_t)x); }", 2, "w r!");
}

static void unknown_origin_leaves_the_arguments(void **state)
{
    (void)state;
    expect("KERNEL(float *o, float **table) { *o = **table; }", 2, "w r leaves");
    expect("KERNEL(float *x, float **table) { **table = *x; }", 2, "w w leaves");
    expect("KERNEL(float *x, size_t address) { *(float *)address = *x; }", 1, "w leaves");
    expect("struct S { float *p; }; KERNEL(float *x, S s) { *s.p = *x; }", 1, "w leaves");
    expect("KERNEL(float *o, float *x, float **t, int c) { *o = *(c ? x : *t); }", 3,
           "w r r leaves");
    expect("KERNEL(float *x, float **t) { *t = (float *)malloc(4); }", 2, "w w leaves");
}

static void rebasing_on_an_argument_does_not_hide_the_origin(void **state)
{
    (void)state;
    expect_of_ptx(".version 8.0\n.target sm_80\n.address_size 64\n"
                  ".entry k(.param .u64 x, .param .u64 n) { .reg .b64 %r<4>;\n"
                  "ld.param.u64 %r0, [x]; ld.param.u64 %r1, [n];\n"
                  "sub.s64 %r2, %r1, %r0; add.s64 %r3, %r0, %r2; ld.u64 %r1, [%r3]; ret; }",
                  1, "r leaves");
    expect("KERNEL(float *x, float **t) { t[1][x - t[0]] = 1; }", 2, "w w leaves");
    expect("KERNEL(char *x, char **t) { *(t[1] - t[0] + x) = 1; }", 2, "w w leaves");
    expect("KERNEL(float *o, float *x, long w) { float *p = x + threadIdx.x; *o = *(p - w); }", 2,
           "w r");
}

/* Runs ACCESS on `to`, which is `p` in the array `s`, moved by the distance D. */
#define MOVED(SPACE, D, ACCESS)                                                                    \
    "typedef unsigned long long u64; KERNEL(int *x, u64 out, int n) {" SPACE " int s[64];"         \
    " s[n] = *x; u64 d = " D "; for (int *p = s; p < s + n; p++) {"                                \
    " int *to = (int *)((u64)p + d);" ACCESS "; } *x = s[n / 2]; }"

static void rebasing_on_scratch_memory_does_not_hide_the_origin(void **state)
{
    (void)state;
    static const char *const sources[] = {
        MOVED("__shared__", "out - (u64)s", "*to = *p"),
        MOVED("__shared__", "out - (u64)s", "*p = *to"),
        MOVED("__shared__", "out - (u64)s", "atomicAdd(to, *p)"),
        MOVED("", "out - (u64)s", "*to = *p"),
        MOVED("__shared__", "((int *)out - s) * 4 * n", "*to = *p"),
        MOVED("__shared__", "out + ~(u64)s + 1", "*to = *p"),
        MOVED("__shared__", "0x7f0000000000 - (u64)s", "*to = *p"),
        MOVED("__shared__", "out", "__stcg(to, *p)"),
    };
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        expect(sources[i], 1, "w leaves");
        expect_with("-G", sources[i], 1, "w leaves");
    }
}

static void arithmetic_within_scratch_memory_stays_inside(void **state)
{
    (void)state;
    const char *source =
        "KERNEL(float *o, float *x, int n) { __shared__ float s[64], t[64];"
        " float *p = s + threadIdx.x, *q = (float *)((char *)t + (16 - (size_t)t % 16) % 16);"
        " *p = x[n]; q[p - s + n] = *p; __syncthreads(); o[p - s + n] = q[1] + x[q - t]; }";
    expect(source, 2, "w r");
    expect_with("-G", source, 2, "w r");
}

static void printf_and_assert_are_known(void **state)
{
    (void)state;
    expect("KERNEL(float *x) { printf(\"%f %p\\n\", *x, x); }", 1, "r prints");
    expect("KERNEL(char **t) { printf(\"%s\", *t); }", 1, "r leaves prints");
    expect("KERNEL(float *x) { assert(*x > 0); }", 1, "r");
}

static void variables_count_as_buffers(void **state)
{
    (void)state;
    expect("__device__ int hits, unused; __constant__ float scale[4];"
           "KERNEL(float *x) { if (*x > scale[threadIdx.x]) atomicAdd(&hits, 1); }",
           1, "r hits=w scale=r");
    expect("__device__ int target; __device__ int *link = &target; KERNEL(int *x) { *x = *link; }",
           1, "w target=r! link=r leaves");
}

static void only_a_grid_sync_is_taken_for_one(void **state)
{
    (void)state;
    const char *source =
        "#include <cooperative_groups.h>\n#include <cuda/atomic>\n"
        "using namespace cooperative_groups;"
        "__device__ __noinline__ void wait(grid_group &g) { g.sync(); }"
        "NAMED(syncs)(int *x) { sync(this_grid()); }"
        "NAMED(calls)(int *x) { grid_group g = this_grid(); wait(g); }"
        "NAMED(arrives)(int *x) { this_grid().barrier_arrive(); }"
        "NAMED(by_hand)(int *x) { unsigned high, low;"
        " asm(\"mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;\" : \"=r\"(high), \"=r\"(low));"
        " atomicAdd((int *)((size_t)high << 32 | low) + 1, 1); }"
        "NAMED(ranks)(int *x) { this_thread_block().sync();"
        " atomicAdd(x + this_grid().thread_rank(), this_grid().is_valid()); }"
        "NAMED(releases)(unsigned *x) { cuda::atomic_ref<unsigned, cuda::thread_scope_device>(*x)"
        ".fetch_add(this_grid().is_valid(), cuda::memory_order_release); }";
    compile_output optimized = compile(NULL, source), debug = compile("-G", source);
    static const char *const syncing[] = {"syncs", "calls", "arrives", "by_hand"};
    for (size_t i = 0; i < sizeof syncing / sizeof *syncing; i++) {
        expect_of_entry(optimized.ptx, syncing[i], 1, "w leaves syncs");
        expect_of_entry(debug.ptx, syncing[i], 1, "w leaves syncs");
    }
    expect_of_entry(optimized.ptx, "ranks", 1, "w");
    expect_of_entry(optimized.ptx, "releases", 1, "w");
    expect_of_entry(debug.ptx, "ranks", 1, "w leaves");
    job_output_free(&optimized);
    job_output_free(&debug);
}

#define SHARED_ADDRESS "__shared__ alignas(16) int s[4]; unsigned at = __cvta_generic_to_shared(s);"

static void asynchronous_copies_write_only_their_destination(void **state)
{
    (void)state;
    expect("KERNEL(int *o, int *x) {" SHARED_ADDRESS
           "asm(\"cp.async.ca.shared.global [%0], [%1], 16;\" :: \"r\"(at), \"l\"(x)); *o = *s; }",
           2, "w r");
    expect("KERNEL(int *o, int *x) {" SHARED_ADDRESS "*s = *x;"
           "asm(\"cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;\""
           " :: \"l\"(o), \"r\"(at)); }",
           2, "w r");
}

static void address_in_a_tensor_map_escapes_with_the_map(void **state)
{
    (void)state;
    expect_of_ptx(".version 8.3\n.target sm_90a\n.address_size 64\n"
                  ".entry k(.param .u64 map, .param .u64 x) {\n"
                  ".reg .b64 %r<2>; .shared .align 128 .b8 s[128];\n"
                  "ld.param.u64 %r0, [map]; ld.param.u64 %r1, [x];\n"
                  "tensormap.replace.tile.global_address.shared::cta.b1024.b64 [s], %r1;\n"
                  "tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [s], 0, 64;\n"
                  "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
                  ".sync.aligned [%r0], [s], 128; ret; }",
                  2, "w r!");
}

/* `body` has x in %x and y in %y. */
static void expect_of_body(const char *body, const char *expected)
{
    text ptx = {0};
    text_format(&ptx,
                ".version 8.0\n.target sm_80\n.address_size 64\n"
                ".func (.reg .b64 to) same(.reg .b64 from) { mov.b64 to, from; ret; }\n"
                ".entry k(.param .u64 x, .param .u64 y) { .reg .b64 %%x, %%y, %%a, %%b;\n"
                ".reg .v2 .b64 %%v; .reg .pred %%p; ld.param.u64 %%x, [x]; ld.param.u64 %%y, [y];\n"
                "setp.eq.u32 %%p, %%tid.x, 0; %s }",
                body);
    expect_of_ptx(text_string(&ptx), 2, expected);
    text_free(&ptx);
}

static void a_register_holds_only_the_writes_that_reach_it(void **state)
{
    (void)state;
    expect_of_body("mov.b64 %a, %x; ld.u64 %b, [%a]; mov.b64 %a, %y; st.u32 [%a], 1;", "r w");
    expect_of_body("mov.b64 %a, %x; @%p mov.b64 %a, %y; st.u32 [%a], 1;", "w w");
    expect_of_body("mov.b64 %a, %x; @%p bra L; mov.b64 %a, %y; L: st.u32 [%a], 1;", "w w");
    expect_of_body("mov.b64 %a, %x; L: st.u32 [%a], 1; mov.b64 %a, %y; @%p bra L;", "w w");
    expect_of_body("mov.b64 %v.x, %x; mov.b64 %v.y, %y; mov.b64 %a, %v.x; st.u32 [%a], 1;", "w w");
    expect_of_body("nanosleep.u32 %x; st.u32 [%x], 1; ret; st.u32 [%y], 1;", "w r");
    expect_of_body("call (%a), same, (%y); st.u32 [%a], 1;", "r w");
}

static void unknown_code_may_do_anything(void **state)
{
    (void)state;
    expect_of_body("novel.b64 %a, [%x];", "w! w! leaves");
    expect_of_body("novel.shared %a;", "w! w! leaves");
    expect_of_body("bra nowhere;", "w! w! leaves");
}

/* The first parameter and the 64th share a bit, but their distance is no index. */
static void origins_that_share_a_bit_stay_distinct_arrays(void **state)
{
    (void)state;
    text ptx = {0}, expected = {0};
    text_add(&ptx, ".version 8.0\n.target sm_80\n.entry k(.param .u64 p0");
    for (int i = 1; i < 64; i++) {
        text_format(&ptx, ", .param .u64 p%d", i);
        text_add(&expected, i <= 2 ? "w " : "r ");
    }
    text_add(&ptx, ") { .reg .b64 %a, %b, %c; ld.param.u64 %a, [p0]; ld.param.u64 %b, [p63];"
                   "ld.param.u64 %c, [p1]; sub.s64 %b, %b, %a; add.s64 %c, %c, %b;"
                   "st.u32 [%c], 1; }");
    text_add(&expected, "w");
    expect_of_ptx(text_string(&ptx), 64, text_string(&expected));
    text_free(&ptx);
    text_free(&expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loaded_indices_and_scratch_memory_stay_inside),
        cmocka_unit_test(stored_address_escapes),
        cmocka_unit_test(unknown_origin_leaves_the_arguments),
        cmocka_unit_test(rebasing_on_an_argument_does_not_hide_the_origin),
        cmocka_unit_test(printf_and_assert_are_known),
        cmocka_unit_test(variables_count_as_buffers),
        cmocka_unit_test(rebasing_on_scratch_memory_does_not_hide_the_origin),
        cmocka_unit_test(arithmetic_within_scratch_memory_stays_inside),
        cmocka_unit_test(only_a_grid_sync_is_taken_for_one),
        cmocka_unit_test(address_in_a_tensor_map_escapes_with_the_map),
        cmocka_unit_test(asynchronous_copies_write_only_their_destination),
        cmocka_unit_test(a_register_holds_only_the_writes_that_reach_it),
        cmocka_unit_test(unknown_code_may_do_anything),
        cmocka_unit_test(origins_that_share_a_bit_stay_distinct_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
