/* nvrtc_test.c: compiling with the NVRTC of this machine. */
#include "compile/compile_log.h"
#include "compile/job.h"
#include "support/check.h"

#include <string.h>

static const char fill[] = "template <class T> __global__ void fill(T *x) { *x = 1; }\n"
                           "extern \"C\" __global__ void plain() {}";

static pk_status compile(const char *source)
{
    compile_output out;
    pk_status status = job_run(&(compile_job){{source, .architecture = 80}}, &out);
    job_output_free(&out);
    return status;
}

static void gives_ptx_a_cubin_and_symbols(void **state)
{
    (void)state;
    const char *names[] = {"fill<int>", "plain"};
    compile_job request = {
        {fill, .architecture = 90, .for_gpu = true}, .names = names, .name_count = 2};
    compile_output out;
    assert_ok(job_run(&request, &out));
    assert_string_equal(out.symbols[0], "_Z4fillIiEvPT_");
    assert_string_equal(out.symbols[1], "plain");
    assert_non_null(strstr(out.ptx, ".target sm_90"));
    assert_memory_equal(out.cubin, "\177ELF", 4);
    job_output_free(&out);
}

static void gpu_newer_than_nvrtc_gets_ptx(void **state)
{
    (void)state;
    compile_output out;
    assert_ok(job_run(&(compile_job){{fill, .architecture = 990, .for_gpu = true}}, &out));
    assert_non_null(strstr(out.ptx, ".entry plain"));
    assert_null(out.cubin);
    job_output_free(&out);
}

static void gpu_older_than_nvrtc_is_refused(void **state)
{
    (void)state;
    compile_output out;
    assert_fails(job_run(&(compile_job){{fill, .architecture = 20, .for_gpu = true}}, &out),
                 PK_ERR_DRIVER, "this GPU is sm_20");
}

static void log_has_the_lines_of_the_source(void **state)
{
    (void)state;
    compile_job request = {{"\n\n__global__ void k() { oops; }", .architecture = 80},
                           .prelude = "\n\n\n\n"};
    compile_output out;
    assert_fails(job_run(&request, &out), PK_ERR_COMPILE, "kernel.cu(3): error");
    assert_non_null(strstr(pk_last_error(), "k() { oops; }"));
}

static void cxx14_and_cxx17_both_compile(void **state)
{
    (void)state;
    assert_ok(compile("__global__ void k(int *x) { register int a = 1; *x = a; }"));
    assert_ok(compile("__global__ void k(bool *x) { (*x)++; }"));
    assert_ok(compile("__device__ void f() throw(int) {}"));
    assert_ok(compile("namespace a::b { __global__ void k() { if constexpr (true) {} } }"));
    assert_fails(compile("__global__ void k() { register int a = oops; }"), PK_ERR_COMPILE, "oops");
}

static void chosen_dialect_is_kept(void **state)
{
    (void)state;
    compile_job request = {{.source = "__global__ void k(int *x) { register int a = 1; *x = a; }",
                            .options = (const char *[]){"-std=c++17", "--compiler=nvrtc"},
                            .option_count = 2,
                            .architecture = 80}};
    compile_output out;
    assert_fails(job_run(&request, &out), PK_ERR_COMPILE, "register");
    assert_null(strstr(pk_last_error(), "c++14"));
}

static void byte_order_mark_and_crlf_are_harmless(void **state)
{
    (void)state;
    const char *source = "\xEF\xBB\xBF__global__ void k(int n)\r\n{\r\n} // caf\xC3\xA9\n"
                         "\xEF\xBB\xBF__global__ void joined(int m) {} // caf\xE9";
    unit code;
    assert_ok(unit_compile(&(unit_request){source, .lists_all = true, .architecture = 80}, &code));
    assert_int_equal(code.kernel_count, 2);
    assert_string_equal(code.kernels[0].parameters.items[0].name, "n");
    assert_string_equal(code.kernels[1].parameters.items[0].name, "m");
    unit_free(&code);
}

static void toolkit_headers_need_no_flags(void **state)
{
    (void)state;
    assert_ok(compile("#include <cuda_fp16.h>\n#include <cuda/std/cstdint>\n"
                      "__global__ void k(half *x, cuda::std::int8_t n) { *x = n; }"));
}

/* Otherwise the bad name would be found by halving the list, at a compile for each step. */
static void log_blames_a_private_member(void **state)
{
    (void)state;
    const char *names[] = {"k<sizeof S::hidden>", "k<1>"};
    compile_job job = {{"class S { static const int hidden = 1; };\n"
                        "template <int> __global__ void k() {}",
                        .architecture = 80},
                       .names = names,
                       .name_count = 2};
    compile_output out;
    assert_fails(job_run(&job, &out), PK_ERR_COMPILE, "inaccessible");
    assert_true(compile_log_blames(pk_last_error(), names[0]));
    assert_false(compile_log_blames(pk_last_error(), names[1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_ptx_a_cubin_and_symbols),
        cmocka_unit_test(gpu_newer_than_nvrtc_gets_ptx),
        cmocka_unit_test(gpu_older_than_nvrtc_is_refused),
        cmocka_unit_test(log_has_the_lines_of_the_source),
        cmocka_unit_test(cxx14_and_cxx17_both_compile),
        cmocka_unit_test(chosen_dialect_is_kept),
        cmocka_unit_test(byte_order_mark_and_crlf_are_harmless),
        cmocka_unit_test(log_blames_a_private_member),
        cmocka_unit_test(toolkit_headers_need_no_flags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
