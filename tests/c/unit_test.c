/* unit_test.c: units from source, from PTX alone, and as bytes. */
#include "compile/unit.h"
#include "kernel/declared.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

static const char source[] =
    "struct S { char c; double d; }; enum E { e };\n"
    "__constant__ float table[4][2]; namespace n { __device__ int total; }\n"
    "extern \"C\" __global__ void plain(const float *x, float *y, size_t i, float a)\n"
    "{ __shared__ volatile float s[8]; s[i] = a; y[i] = x[i] * table[i][0] + s[0]; }\n"
    "namespace n { template <class T, int N> __global__ void k(const T *x, T *y, S s, E, float4 "
    "*)\n"
    "{ total += *y = *x; }\n"
    "template __global__ void k<short, 3>(const short *, short *, S, E, float4 *); }\n";

static unit compiled;

static int set_up(void **state)
{
    (void)state;
    unit_request request = {source, .wants_all = true, .architecture = 80, .for_gpu = true};
    return unit_compile(&request, &compiled) == PK_OK ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    unit_free(&compiled);
    return 0;
}

static unit_kernel *named(const unit *code, const char *name)
{
    size_t i = 0;
    while (i < code->kernel_count && strcmp(code->kernels[i].name, name) != 0)
        i++;
    assert_true(i < code->kernel_count);
    return &code->kernels[i];
}

static void assert_described(const unit_kernel *kernel, const char *expected)
{
    text described = {0};
    parameters_describe(&kernel->parameters, &described);
    assert_string_equal(text_string(&described), expected);
    text_free(&described);
}

static pk_status declare(const unit *code, unit_kernel *kernel, const char *list)
{
    signature declared;
    assert_ok(signature_parse_list(list, &declared));
    pk_status status = declared_apply(&declared, kernel->name, !code->ptx, &kernel->parameters);
    signature_free(&declared);
    return status;
}

static void compile_finds_every_kernel_with_its_accesses_and_resources(void **state)
{
    (void)state;
    const unit_kernel *plain = named(&compiled, "plain"), *k = named(&compiled, "n::k<short, 3>");
    assert_described(plain, "const float* x, float* y, unsigned long i, float a");
    assert_false(plain->parameters.items[0].writes);
    assert_true(plain->parameters.items[1].writes);
    assert_int_equal(plain->resources.shared_bytes, 32);
    assert_true(plain->resources.registers > 0);
    assert_int_equal(plain->use_count, 1);
    assert_false(plain->uses[0].writes);
    assert_int_equal(k->use_count, 1);
    assert_true(k->uses[0].writes);
    assert_string_equal(compiled.variables[k->uses[0].variable].name, "n::total");
}

static void mangled_name_types_a_kernel_of_bare_ptx(void **state)
{
    (void)state;
    unit code;
    assert_ok(unit_from_ptx(compiled.ptx, &code));
    assert_int_equal(code.architecture, 80);
    const unit_kernel *k = named(&code, "n::k<short, 3>");
    assert_described(k, "const short* param1, short* param2, S param3, E param4, float4* param5");
    assert_int_equal(k->parameters.items[0].array_types, TYPE_SET(PK_TYPE_INT16));
    assert_false(k->parameters.items[0].writes);
    assert_int_equal(k->parameters.items[2].kind, PARAMETER_STRUCT);
    assert_int_equal(k->parameters.items[3].kind, PARAMETER_SCALAR);
    assert_int_equal(k->parameters.items[4].alignment, 16);
    unit_free(&code);
    assert_fails(unit_from_ptx(".entry {", &code), PK_ERR_COMPILE, "line 1");
}

static void signature_types_an_unmangled_kernel(void **state)
{
    (void)state;
    unit code;
    assert_ok(unit_from_ptx(compiled.ptx, &code));
    unit_kernel *plain = named(&code, "plain");
    assert_int_equal(plain->parameters.items[0].kind, PARAMETER_UNTYPED);
    assert_fails(declare(&code, plain, "pointer, pointer, double, float"), PK_ERR_TYPE,
                 "parameter 3");
    assert_ok(declare(&code, plain, "pointer, y: in pointer float, sint32, float"));
    assert_ok(unit_infer_again(&code, plain));
    assert_described(plain, "void* param1, float32* y, int64 param3, float param4");
    assert_false(plain->parameters.items[0].writes);
    assert_true(plain->parameters.items[1].writes);
    unit_free(&code);
}

static void without_ptx_the_declared_direction_stands(void **state)
{
    (void)state;
    unit code = {0};
    assert_ok(unit_add_variable(&code, "v", 4, false));
    assert_ok(unit_add_kernel(&code, "_Z1kPfS_", (unit_slot[]){{0, 8}, {8, 8}}, 2));
    unit_kernel *k = named(&code, "k");
    assert_ok(declare(&code, k, "const pointer, pointer"));
    assert_false(k->parameters.items[0].writes);
    assert_true(k->parameters.items[1].writes && k->leaves_arguments && k->uses[0].writes);
    unit_free(&code);
}

static void bytes_read_back_as_the_same_unit(void **state)
{
    (void)state;
    text first = {0}, second = {0};
    unit code;
    assert_ok(unit_write(&compiled, &first));
    assert_ok(unit_read(first.data, first.length, &code));
    assert_ok(unit_write(&code, &second));
    assert_int_equal(first.length, second.length);
    assert_memory_equal(first.data, second.data, first.length);
    assert_string_equal(code.ptx, compiled.ptx);
    assert_memory_equal(code.cubin, compiled.cubin, compiled.cubin_size);
    assert_described(named(&code, "plain"), "const float* x, float* y, unsigned long i, float a");
    unit_free(&code);
    text_free(&first);
    text_free(&second);
}

/* Written by hand from the manual: this must stay readable for ever. */
#define U32(n) n, 0, 0, 0
#define U64(n) n, 0, 0, 0, 0, 0, 0, 0
static void first_version_is_read_and_may_grow(void **state)
{
    (void)state;
    // clang-format off
    unsigned char bytes[] = {
        'P', 'K', 'U', 'N', 'I', 'T', '\r', '\n', U32(1),
        U32(99), U64(1), 0xee,
        U32(1), U64(13), U32(90), U32(13), U32(0), 0xee,
        U32(3), U64(2), 'o', 'k',
        U32(5), U64(93), U32(1), 'k', U32(1), 's', U32(4), U32(24), U32(0), U32(0), U32(0), U32(0),
            U32(1), U64(43), U32(1), 'x', U32(1), 't', U32(4), U32(0), U32(8), U32(1), U32(1),
                U32(4), U32(2), U32(3), 0xee,
            U32(0),
        U32(0), U64(0),
    };
    // clang-format on
    unit code;
    assert_ok(unit_read(bytes, sizeof bytes, &code));
    assert_int_equal(code.architecture, 90);
    assert_int_equal(code.cubin_size, 2);
    const unit_kernel *k = named(&code, "k");
    assert_true(k->syncs_grid && k->resources.registers == 24);
    assert_true(k->parameters.items[0].kind == PARAMETER_POINTER && k->parameters.items[0].writes);
    unit_free(&code);
    bytes[15] = 0x80;
    assert_fails(unit_read(bytes, sizeof bytes, &code), PK_ERR_UNSUPPORTED, "newer polykern");
    bytes[15] = 0;
    bytes[8] = 2;
    assert_fails(unit_read(bytes, sizeof bytes, &code), PK_ERR_UNSUPPORTED, "newer polykern");
}

static void damaged_bytes_are_refused_or_harmless(void **state)
{
    (void)state;
    unit small = compiled, code;
    small.ptx = (char[]){"ptx"};
    small.cubin_size = 4;
    text bytes = {0};
    assert_ok(unit_write(&small, &bytes));
    for (size_t at = 0; at < bytes.length; at++) {
        assert_int_equal(unit_read(bytes.data, at, &code), PK_ERR_VALUE);
        for (unsigned bit = 0; bit < 8; bit++) {
            ((unsigned char *)bytes.data)[at] ^= 1U << bit;
            assert_int_not_equal(unit_read(bytes.data, bytes.length, &code), PK_ERR_MEMORY);
            for (size_t i = 0; i < code.kernel_count; i++)
                for (size_t j = 0; j < code.kernels[i].use_count; j++)
                    assert_true(code.kernels[i].uses[j].variable < code.variable_count);
            unit_free(&code);
            ((unsigned char *)bytes.data)[at] ^= 1U << bit;
        }
    }
    text_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compile_finds_every_kernel_with_its_accesses_and_resources),
        cmocka_unit_test(mangled_name_types_a_kernel_of_bare_ptx),
        cmocka_unit_test(signature_types_an_unmangled_kernel),
        cmocka_unit_test(without_ptx_the_declared_direction_stands),
        cmocka_unit_test(bytes_read_back_as_the_same_unit),
        cmocka_unit_test(first_version_is_read_and_may_grow),
        cmocka_unit_test(damaged_bytes_are_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
