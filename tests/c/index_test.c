/* Subscripts through the C API. tests/python/test_indexing.py holds their meaning to NumPy. */
#include "support/fixture.h"

#include <string.h>

typedef struct {
    pk_context *context;
    pk_value matrix; /* 3 by 4, counting from 0 */
} indexed;

static int open_matrix(void **state)
{
    static indexed t;
    *state = &t;
    return pk_open((const char *const[]){"backend=cpu", NULL}, NULL, &t.context) != PK_OK ||
           pk_eval(t.context, "arange(12).reshape(3, 4)", &t.matrix) != PK_OK;
}

static int close_matrix(void **state)
{
    indexed *t = *state;
    pk_release(t->matrix);
    return pk_close(t->context) != PK_OK;
}

static pk_subscript value(pk_value v)
{
    return (pk_subscript){PK_SUBSCRIPT_VALUE, v};
}

static void a_list_and_a_slice_read_and_assign(void **state)
{
    const indexed *t = *state;
    pk_value rows, picked;
    assert_int_equal(pk_list((pk_value[]){pk_int(-1), pk_float(0)}, 2, &rows), PK_OK);
    pk_subscript key[] = {value(rows), {PK_SUBSCRIPT_SLICE, pk_float(3), pk_nil(), pk_int(-2)}};
    assert_int_equal(pk_index_get(t->matrix, key, 2, &picked), PK_OK);
    assert_int_equal(pk_index_set(t->matrix, key, 2, pk_int(50)), PK_OK);

    int64_t elements[4];
    pk_memory memory = {sizeof memory, elements, PK_TYPE_INT64, 0, 2, (int64_t[]){2, 2}};
    assert_int_equal(pk_array_read(picked, &memory), PK_OK);
    assert_memory_equal(elements, ((int64_t[]){11, 9, 3, 1}), sizeof elements);
    pk_release(picked);
    pk_release(rows);
    assert_int_equal(pk_array_get(t->matrix, (int64_t[]){2, 1}, 2, &picked), PK_OK);
    assert_int_equal(picked.as.i, 50);
}

static void a_host_that_takes_no_rank_0_gets_the_number(void **state)
{
    const indexed *t = *state;
    pk_subscript key[] = {value(pk_int(1)), {PK_SUBSCRIPT_ELLIPSIS}, value(pk_int(-1))};
    pk_value element;
    assert_int_equal(pk_index_get(t->matrix, key, 3, &element), PK_OK);
    assert_int_equal(element.tag, PK_INT);
    assert_int_equal(element.as.i, 7);
}

static void bad_subscripts_are_refused(void **state)
{
    const indexed *t = *state;
    pk_subscript key[200] = {{(pk_subscript_kind)9}};
    pk_value out = pk_int(1);
    assert_int_equal(pk_index_get(t->matrix, key, 1, &out), PK_ERR_VALUE);
    assert_int_equal(out.tag, PK_NIL);
    assert_int_equal(pk_index_get(t->matrix, key + 1, 199, &out), PK_ERR_INDEX);
    assert_int_equal(pk_index_set(pk_int(3), key + 1, 1, pk_int(0)), PK_ERR_TYPE);
    assert_non_null(strstr(pk_last_error(), "indexing needs an array"));
    key[0] = (pk_subscript){PK_SUBSCRIPT_SLICE, .step = pk_int(INT64_MIN)};
    assert_int_equal(pk_index_get(t->matrix, key, 1, &out), PK_ERR_VALUE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_and_a_slice_read_and_assign),
        cmocka_unit_test(a_host_that_takes_no_rank_0_gets_the_number),
        cmocka_unit_test(bad_subscripts_are_refused),
    };
    return cmocka_run_group_tests(tests, open_matrix, close_matrix);
}
