/* ptx_test.c: the PTX reader. */
#include "parser/ptx.h"
#include "support/check.h"

#include <string.h>

static const char source[] =
    ".version 8.0\n.target sm_80\n"
    ".entry k(.param .u8 a, .param .u64 .ptr.global.align 1 b, .param .align 16 .b8 c[32])\n"
    "{ .reg .b32 %r<4>; { .reg .b32 %r1; mov.b32 %r1, %r2; } bra end; end: ret; }";

static void lays_out_parameters_and_resolves_scopes(void **state)
{
    (void)state;
    ptx_error error;
    ptx_module *m = ptx_read(source, &error);
    assert_non_null(m);
    const ptx_symbol *k = ptx_find(m, "k");
    assert_int_equal(k->params->next->offset, 8);
    assert_int_equal(k->params->next->next->offset, 16);
    assert_int_equal(k->params->next->next->size, 32);
    assert_ptr_equal(k->body->operands->symbol, k->variables->next);
    assert_int_equal(k->body->operands->next->index, 2);
    assert_ptr_equal(k->body->next->operands->symbol, k->body->next->next->label);
    ptx_free(m);
}

static void a_cut_off_body_fails_with_its_line(void **state)
{
    (void)state;
    for (size_t n = (size_t)(strchr(source, '{') - source); n < strlen(source); n++) {
        char cut[sizeof source] = {0};
        memcpy(cut, source, n);
        ptx_error error;
        assert_null(ptx_read(cut, &error));
        assert_int_equal(error.line, 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lays_out_parameters_and_resolves_scopes),
        cmocka_unit_test(a_cut_off_body_fails_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
