/* program_test.c: what a build learns about a kernel. */
#include "kernel/program.h"
#include "support/check.h"

#include <string.h>

static pk_status refuse_load(backend *self, const backend_image *image, backend_module **out)
{
    (void)self, (void)image, (void)out;
    return pk_fail(PK_ERR_DRIVER, "the driver, for CUDA 12.0, cannot load the cubin");
}

static unit compiled;
static unit_kernel built;

static pk_status build(const char *source, const char *name)
{
    unit_free(&compiled);
    TRY(unit_compile(
        &(unit_request){source, .kernels = &name, .kernel_count = 1, .architecture = 80},
        &compiled));
    built = compiled.kernels[0];
    return PK_OK;
}

static void assert_parameters(const char *source, const char *name, const char *expected)
{
    assert_ok(build(source, name));
    text described = {0};
    parameters_describe(&built.parameters, &described);
    assert_string_equal(text_string(&described), expected);
    text_free(&described);
}

static void assert_holds(size_t index, parameter_kind kind, pk_type element, uint32_t lanes)
{
    const parameter *p = &built.parameters.items[index];
    assert_int_equal(p->kind, kind);
    assert_int_equal(p->element, element);
    assert_int_equal(p->lanes, lanes);
}

static void assert_points_to(size_t index, type_set types, uint32_t alignment)
{
    const parameter *p = &built.parameters.items[index];
    assert_int_equal(p->kind, PARAMETER_POINTER);
    assert_int_equal(p->array_types, types);
    assert_int_equal(p->alignment, alignment);
}

static void every_way_to_name_a_kernel_gives_its_types(void **state)
{
    (void)state;
    const char *source = "extern \"C\" __global__ void c(int n, const float *x) {}\n"
                         "static __global__ void none(void) {}\n"
                         "namespace a { namespace b {\n"
                         "template <class T, int N> __global__ void k(T *y, T by) {} } }\n"
                         "__global__ void twice(int *i) {} __global__ void twice(float *i) {}";
    assert_parameters(source, "c", "int n, const float* x");
    assert_parameters(source, "&c", "int n, const float* x");
    assert_parameters(source, "none", "");
    assert_parameters(source, "a::b::k<double, (3 > 2)>", "double* y, double by");
    assert_parameters(source, "(void (*)(float *))twice", "float* i");
}

static void scalars_and_enums_have_their_own_types(void **state)
{
    (void)state;
    assert_ok(build("enum class Small : short { a }; enum Plain { b = -1 };\n"
                    "__global__ void k(bool, signed char, unsigned char, unsigned short, size_t,\n"
                    "  long long, char32_t, float, const double, Small, Plain) {}",
                    "k"));
    const pk_type expected[] = {PK_TYPE_BOOL,    PK_TYPE_INT8,  PK_TYPE_UINT8,  PK_TYPE_UINT16,
                                PK_TYPE_UINT64,  PK_TYPE_INT64, PK_TYPE_UINT32, PK_TYPE_FLOAT32,
                                PK_TYPE_FLOAT64, PK_TYPE_INT16, PK_TYPE_INT32};
    assert_int_equal(built.parameters.count, 11);
    for (size_t i = 0; i < 11; i++)
        assert_holds(i, PARAMETER_SCALAR, expected[i], 1);
    assert_string_equal(built.parameters.items[10].name, "param11");
}

static void cuda_types_are_known_by_name(void **state)
{
    (void)state;
    assert_ok(build("#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n"
                    "template <class T> struct complex { T re, im; };\n"
                    "namespace my { struct float2 { int a, b; }; }\n"
                    "__global__ void k(half, __nv_bfloat16, half2, __nv_bfloat162, uchar3,\n"
                    "  longlong2, dim3, complex<double>, my::float2, const half2 *) {}",
                    "k"));
    assert_holds(0, PARAMETER_SCALAR, PK_TYPE_FLOAT16, 1);
    assert_holds(1, PARAMETER_SCALAR, PK_TYPE_BFLOAT16, 1);
    assert_holds(2, PARAMETER_VECTOR, PK_TYPE_FLOAT16, 2);
    assert_holds(3, PARAMETER_VECTOR, PK_TYPE_BFLOAT16, 2);
    assert_holds(4, PARAMETER_VECTOR, PK_TYPE_UINT8, 3);
    assert_holds(5, PARAMETER_VECTOR, PK_TYPE_INT64, 2);
    assert_holds(6, PARAMETER_VECTOR, PK_TYPE_UINT32, 3);
    assert_holds(7, PARAMETER_COMPLEX, PK_TYPE_FLOAT64, 2);
    assert_int_equal(built.parameters.items[8].kind, PARAMETER_STRUCT);
    assert_points_to(9, TYPE_SET(PK_TYPE_FLOAT16), 4);
}

static void pointers_know_what_they_point_to(void **state)
{
    (void)state;
    assert_parameters("struct Hidden; struct S { char c; double d; };\n"
                      "__global__ void k(const float4 *__restrict__ v, void *any, Hidden *h, S *s,"
                      " const int rows[][4], float *const *table, volatile char *c, int &r,"
                      " int (*f)(int), const void *cv) {}",
                      "k",
                      "const float4* v, void* any, Hidden* h, S* s, const int(*)[4] rows, "
                      "float* const* table, volatile char* c, int& r, int(*)(int) f, "
                      "const void* cv");
    assert_points_to(0, TYPE_SET(PK_TYPE_FLOAT32), 16);
    assert_points_to(1, EVERY_TYPE, 1);
    assert_points_to(2, EVERY_TYPE, 1);
    assert_points_to(3, EVERY_TYPE, 8);
    assert_points_to(4, TYPE_SET(PK_TYPE_INT32), 4);
    assert_points_to(5, TYPE_SET(PK_TYPE_INT64) | TYPE_SET(PK_TYPE_UINT64), 8);
    assert_points_to(6, TYPE_SET(PK_TYPE_INT8) | TYPE_SET(PK_TYPE_UINT8), 1);
    assert_true(built.parameters.items[7].is_reference);
}

static void templates_and_repeats_are_spelled_out(void **state)
{
    (void)state;
    assert_parameters("namespace n { template <class T, int N> struct V { T v; };\n"
                      "template <class...> struct P {}; template <bool> struct B { struct I {}; };"
                      "namespace { struct Z {}; } }\n"
                      "__global__ void k(n::V<float, -3> a, n::V<n::V<float, -3>, 1> *b, n::P<> c,"
                      " n::P<int *, int *> d, n::B<true>::I e, n::Z z, n::Z *y, int *i = 0) {}",
                      "k",
                      "n::V<float, -3> a, n::V<n::V<float, -3>, 1>* b, n::P<> c, "
                      "n::P<int*, int*> d, n::B<true>::I e, n::(anonymous)::Z z, "
                      "n::(anonymous)::Z* y, int* i");
}

static void type_with_an_expression_keeps_the_checks(void **state)
{
    (void)state;
    assert_parameters("__device__ void f() {} template <void (*)()> struct Odd { int i; };\n"
                      "__global__ void k(int n, Odd<f> odd, double *x) {}",
                      "k", "int n, Odd<&f> odd, double* x");
    assert_int_equal(built.parameters.items[1].size, 4);
    assert_points_to(2, TYPE_SET(PK_TYPE_FLOAT64), 8);
}

static void layout_follows_each_alignment(void **state)
{
    (void)state;
    assert_ok(build("struct S { char c; double d; };\n"
                    "__global__ void k(char, float3, double2, S, short) {}",
                    "k"));
    const uint32_t offsets[] = {0, 4, 16, 32, 48};
    for (size_t i = 0; i < 5; i++)
        assert_int_equal(built.parameters.items[i].offset, offsets[i]);
    assert_int_equal(built.parameters.items[4].size, 2);
}

static void names_survive_comments_attributes_and_macros(void **state)
{
    (void)state;
    const char *source = "#define T 1\n#define MAKE(f) __global__ void f(int hidden) {}\n"
                         "// __global__ void k(int no, int never) {}\n"
                         "__global__ void k(unsigned, float *);\n"
                         "__global__ void __launch_bounds__(64, 2)\n"
                         "k(unsigned int n /* , int m */, float out[]) { register int i; }\n"
                         "MAKE(made)";
    assert_parameters(source, "k", "unsigned int n, float* out");
    assert_parameters(source, "made", "int param1");
}

static void wrong_name_lists_the_kernels(void **state)
{
    (void)state;
    const char *source = "__global__ void a() {} __device__ void d() {} __global__ void later();\n"
                         "template <class T> __global__ void t(T) {}";
    assert_fails(build(source, "b"), PK_ERR_NAME, "\"b\" is undefined\n  its kernels are: a, t");
    assert_fails(build(source, "d"), PK_ERR_NAME, "non-__global__");
    assert_fails(build(source, "t"), PK_ERR_NAME, "'t' names no single");
    assert_null(strstr(pk_last_error(), "__pk_"));
    assert_fails(build("__device__ int v;", "&v"), PK_ERR_NAME, "it is no function");
    assert_fails(build(source, "later"), PK_ERR_NAME, "not defined");
    assert_fails(build("__global__ void a() { int error; }", "b"), PK_ERR_NAME, "kernels are: a");
}

static void compile_error_shows_only_the_users_lines(void **state)
{
    (void)state;
    assert_fails(build("\n\n__global__ void k(Oops x) {}", "k"), PK_ERR_COMPILE,
                 "kernel 'k':\nkernel.cu(3): error: identifier \"Oops\" is undefined");
    assert_null(strstr(pk_last_error(), "__pk_"));
    assert_fails(build("__global__ void k() {", "k"), PK_ERR_COMPILE, "expected a \"}\"");
    assert_fails(build("template <class T> __global__ void k(T x) {\n x.y(); }", "k<int>"),
                 PK_ERR_COMPILE, "kernel.cu(2): error");
}

static void refused_load_names_both_versions(void **state)
{
    (void)state;
    backend old = {&(backend_ops){.module_load = refuse_load}};
    scheduler s = {.backend = &old, .devices = {&old}, .device_count = 1};
    program loaded;
    assert_ok(build("__global__ void k() {}", "k"));
    assert_fails(program_load(&s, &compiled, &loaded), PK_ERR_DRIVER, "compiled by NVRTC 1");
    assert_non_null(strstr(pk_last_error(), "for CUDA 12.0"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_to_name_a_kernel_gives_its_types),
        cmocka_unit_test(scalars_and_enums_have_their_own_types),
        cmocka_unit_test(cuda_types_are_known_by_name),
        cmocka_unit_test(pointers_know_what_they_point_to),
        cmocka_unit_test(templates_and_repeats_are_spelled_out),
        cmocka_unit_test(type_with_an_expression_keeps_the_checks),
        cmocka_unit_test(layout_follows_each_alignment),
        cmocka_unit_test(names_survive_comments_attributes_and_macros),
        cmocka_unit_test(wrong_name_lists_the_kernels),
        cmocka_unit_test(compile_error_shows_only_the_users_lines),
        cmocka_unit_test(refused_load_names_both_versions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
