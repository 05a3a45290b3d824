/* library_abi_test.c: polykern's declarations of cuBLAS and cuSPARSE match NVIDIA's headers. */
#include "support/check.h"

#if __has_include(<cublas_v2.h>) && __has_include(<cusparse.h>)

#define DISABLE_CUSPARSE_DEPRECATED
#include <cublas_v2.h>
#include <cusparse.h>

#include "library/nvidia_api.h"

static void constants_have_nvidias_values(void **state)
{
    (void)state;
#define X(ours, theirs, value) assert_int_equal(ours, theirs);
    NVIDIA_CONSTANTS(X)
#undef X
    assert_int_equal(OP_NONE, CUSPARSE_OPERATION_NON_TRANSPOSE);
    assert_int_equal(OP_TRANSPOSE, CUSPARSE_OPERATION_TRANSPOSE);
    assert_int_equal(OP_CONJUGATE, CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE);
    assert_int_equal(0, CUSPARSE_INDEX_BASE_ZERO);
    assert_int_equal(1, CUSPARSE_INDEX_BASE_ONE);
}

static void functions_have_nvidias_types(void **state)
{
    (void)state;
#define X(result, field, symbol, params)                                                           \
    if (!__builtin_types_compatible_p(__typeof__(&symbol), result(*) params))                      \
        fail_msg("%s is declared wrongly", #symbol);
#define EACH_TYPE(LIST)                                                                            \
    LIST(X, S, float) LIST(X, D, double) LIST(X, C, cuComplex) LIST(X, Z, cuDoubleComplex)
    CUBLAS_SYMBOLS(X)
    CUSPARSE_SYMBOLS(X)
    EACH_TYPE(CUBLAS_TYPED_SYMBOLS)
    EACH_TYPE(CUSPARSE_TYPED_SYMBOLS)
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_have_nvidias_values),
        cmocka_unit_test(functions_have_nvidias_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    return EXIT_SKIPPED;
}

#endif
