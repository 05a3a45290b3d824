/* ptx_test.c: the PTX reader. */
#include "core/text.h"
#include "parser/ptx.h"
#include "support/check.h"

#include <string.h>
#include <time.h>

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

static ptx_module *read_body(const char *body, ptx_error *error)
{
    text whole = {0};
    text_format(&whole, ".version 8.0\n.target sm_90a\n.entry k() {\n%s\n}\n.file 2 \"a.cu\"",
                body);
    ptx_module *m = ptx_read(text_string(&whole), error);
    text_free(&whole);
    return m;
}

static void constant_expressions_fold_as_in_c(void **state)
{
    (void)state;
    ptx_error error;
    ptx_module *m = read_body("ld .shared .u32 a|b, [x + 4*8 - 2], (0xF0 & 0xCC) | 0xAA, -7 / 2,"
                              "1 << 2 + 1, 3 >= 4 ? 5 : ~0, 9 % 4;",
                              &error);
    assert_non_null(m);
    const ptx_instruction *in = ptx_find(m, "k")->body;
    assert_string_equal(in->opcode, "ld.shared.u32");
    assert_int_equal(in->operands->kind, PTX_PAIR);
    const ptx_operand *o = in->operands->next;
    assert_int_equal(o->items->items->next->bits, 30);
    static const int64_t expected[] = {0xEA, -3, 8, -1, 1};
    for (size_t i = 0; (o = o->next); i++)
        assert_int_equal(o->bits, expected[i]);
    ptx_free(m);
    assert_null(read_body("mov.u32 a, 1 / 0;", &error));
    assert_non_null(strstr(error.message, "divisor"));
}

static void instructions_know_their_source_line(void **state)
{
    (void)state;
    ptx_error error;
    ptx_module *m = read_body("a;\n.loc 2 17 3, function_name f, inlined_at 1 2 3\nb;", &error);
    assert_non_null(m);
    const ptx_instruction *first = ptx_find(m, "k")->body;
    assert_int_equal(first->source.line, 0);
    assert_int_equal(first->next->source.line, 17);
    assert_string_equal(ptx_file_name(m, first->next->source.file), "a.cu");
    assert_null(ptx_file_name(m, 1));
    ptx_free(m);
}

static void endless_nesting_is_refused(void **state)
{
    (void)state;
    static const char *const pieces[] = {"{", "a (", "-", "[", "1?", "a+", "a|"};
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) {
        text body = {0};
        text_add(&body, i ? "mov " : "");
        for (int n = 0; n < 100000; n++)
            text_add(&body, pieces[i]);
        text_add(&body, "a;");
        ptx_error error;
        assert_null(read_body(text_string(&body), &error));
        text_free(&body);
    }
}

static void many_scopes_and_labels_are_read_in_linear_time(void **state)
{
    (void)state;
    text body = {0};
    for (int n = 0; n < 100000; n++)
        text_format(&body, "L%d: { .reg .b32 t; mov.b32 t, t; bra L%d; }\n", n, n / 2);
    ptx_error error;
    clock_t start = clock();
    ptx_module *m = read_body(text_string(&body), &error);
    assert_true(clock() - start < 20 * CLOCKS_PER_SEC); /* a quadratic reader takes minutes */
    assert_non_null(m);
    ptx_free(m);
    text_free(&body);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lays_out_parameters_and_resolves_scopes),
        cmocka_unit_test(a_cut_off_body_fails_with_its_line),
        cmocka_unit_test(constant_expressions_fold_as_in_c),
        cmocka_unit_test(instructions_know_their_source_line),
        cmocka_unit_test(endless_nesting_is_refused),
        cmocka_unit_test(many_scopes_and_labels_are_read_in_linear_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
