/* On a machine with NVRTC alone, a source for nvcc fails with the way to get it. */
#include "compile/nvrtc/nvrtc.h"
#include "support/check.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
bool __real_toolkit_find_program(const toolkit_search *, const char *, char *, text *);
bool __wrap_toolkit_find_program(const toolkit_search *, const char *, char *, text *);

bool __wrap_toolkit_find_program(const toolkit_search *search, const char *name, char *out,
                                 text *tried)
{
    (void)name;
    return __real_toolkit_find_program(search, "no-such-nvcc", out, tried);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static pk_status compile(const char *source, const char *option)
{
    unit code;
    unit_request request = {source, .options = &option, .option_count = option != NULL,
                            .lists_all = true, .architecture = 80};
    pk_status status = unit_compile(&request, &code);
    unit_free(&code);
    return status;
}

static void a_program_gets_its_first_error_and_the_way_to_install_nvcc(void **state)
{
    (void)state;
    static const char source[] = "__global__ void k() {}\n"
                                 "void one() { k<<<1, 1>>>(); }\n"
                                 "void two() { k<<<1, 2>>>(); }";
    assert_fails(compile(source, NULL), PK_ERR_COMPILE, "kernel.cu(2): error");
    assert_null(strstr(pk_last_error(), "kernel.cu(3)"));
    assert_non_null(strstr(pk_last_error(), "cannot find nvcc. Tried:"));
    assert_non_null(strstr(pk_last_error(), "Install g++ and"));
}

static void only_a_doubtful_error_mentions_nvcc(void **state)
{
    (void)state;
    assert_fails(compile("__global__ void k(int *x) { *x = ({ 1; }); }", NULL), PK_ERR_COMPILE,
                 "Install g++ and");
    assert_fails(compile("__global__ void k() { typo(); }", NULL), PK_ERR_COMPILE, "typo");
    assert_null(strstr(pk_last_error(), "nvcc"));
}

static void asking_for_nvcc_fails_without_trying_nvrtc(void **state)
{
    (void)state;
    assert_fails(compile("__global__ void k() {}", "--compiler=nvcc"), PK_ERR_DRIVER,
                 "cannot find nvcc");
    assert_ok(compile("__global__ void k() {}", "-O3"));
}

int main(void)
{
    const toolkit *kit;
    if (nvrtc_toolkit(true, &kit) != PK_OK)
        return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_gets_its_first_error_and_the_way_to_install_nvcc),
        cmocka_unit_test(only_a_doubtful_error_mentions_nvcc),
        cmocka_unit_test(asking_for_nvcc_fails_without_trying_nvrtc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
