/* bench_abi_test.c: checks the baselines' Driver API declarations against NVIDIA's header. */
#include "support/check.h"

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

#if CUDA_VERSION >= 13000
#include "suite/cuda_api.h"

#define SAME_TYPE(a, b) assert_true(__builtin_types_compatible_p(a, b));

static void declarations_are_nvidias(void **state)
{
    (void)state;
#define X(symbol, parameters) SAME_TYPE(__typeof__(&symbol), CUresult(*) parameters)
    BASELINE_SYMBOLS(X)
#undef X
    SAME_TYPE(CUstreamCaptureMode, unsigned)
    SAME_TYPE(CUstreamCaptureStatus, unsigned)
    SAME_TYPE(cuuint64_t, unsigned long)
    assert_int_equal(STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
    assert_int_equal(EVENT_DISABLE_TIMING, CU_EVENT_DISABLE_TIMING);
    assert_int_equal(CAPTURE_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

/* A name that the header renames would be looked up as its older entry point. */
static void no_symbol_is_a_macro(void **state)
{
    (void)state;
#define QUOTE(symbol) #symbol
#define X(symbol, parameters) assert_string_equal(#symbol, QUOTE(symbol));
    BASELINE_SYMBOLS(X)
#undef X
}

static void a_kernel_node_has_nvidias_layout(void **state)
{
    (void)state;
#define SAME_PLACE(field)                                                                          \
    assert_int_equal(offsetof(kernel_node, field), offsetof(CUDA_KERNEL_NODE_PARAMS, field))
    SAME_PLACE(gridDimX);
    SAME_PLACE(blockDimX);
    SAME_PLACE(sharedMemBytes);
    SAME_PLACE(kernelParams);
    SAME_PLACE(extra);
    SAME_PLACE(ctx);
    assert_int_equal(sizeof(kernel_node), sizeof(CUDA_KERNEL_NODE_PARAMS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(declarations_are_nvidias),
        cmocka_unit_test(no_symbol_is_a_macro),
        cmocka_unit_test(a_kernel_node_has_nvidias_layout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    return EXIT_SKIPPED;
}

#endif
