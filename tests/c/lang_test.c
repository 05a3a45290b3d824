/* lang_test.c: the language as an embedder sees it: hooks, threads and lifetimes. */
#include "core/text.h"
#include "support/check.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    pk_context *context;
    text printed;
    uint64_t seeds_given;
    bool print_fails, is_interrupted;
} fixture;

static pk_status capture(void *user, const char *bytes, size_t length)
{
    fixture *f = user;
    if (f->print_fails)
        return pk_fail(PK_ERR_HOST, "the console is gone");
    text_append(&f->printed, bytes, length);
    return PK_OK;
}

static bool interrupted(void *user)
{
    return ((fixture *)user)->is_interrupted;
}

static pk_status next_seed(void *user, uint64_t *out)
{
    fixture *f = user;
    *out = ++f->seeds_given;
    return f->seeds_given < 3 ? PK_OK : pk_fail(PK_ERR_HOST, "no seed is left");
}

static int set_up(void **state)
{
    fixture *f = *state = calloc(1, sizeof *f);
    pk_hooks hooks = {.size = sizeof hooks,
                      .user = f,
                      .print = capture,
                      .interrupted = interrupted,
                      .random_seed = next_seed};
    return !f || pk_open((const char *[]){"backend=cpu", NULL}, &hooks, &f->context) != PK_OK;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    pk_status status = pk_close(f->context);
    text_free(&f->printed);
    free(f);
    return status != PK_OK;
}

static pk_value eval(fixture *f, const char *source)
{
    pk_value value;
    assert_ok(pk_eval(f->context, source, &value));
    return value;
}

static void variables_last_and_survive_errors(void **state)
{
    fixture *f = *state;
    pk_value value;
    assert_int_equal(eval(f, "x = 1").tag, PK_NIL);
    assert_fails(pk_eval(f->context, "x = 2; [x]; x = [\"a\", 1 / 0]; x = 3", &value), PK_ERR_VALUE,
                 "1:25: division by zero");
    assert_int_equal(value.tag, PK_NIL);
    assert_fails(pk_eval(f->context, "x = 4; )", &value), PK_ERR_SYNTAX, "1:8:");
    assert_int_equal(eval(f, "x").as.i, 2);
}

static void print_goes_through_the_hook(void **state)
{
    fixture *f = *state;
    pk_value value;
    eval(f, "print(\"a\", 1.5, k=[nil]); print()");
    assert_string_equal(text_string(&f->printed), "a 1.5 {k: [nil]}\n\n");
    f->print_fails = true;
    assert_fails(pk_eval(f->context, "print(1)", &value), PK_ERR_HOST, "the console is gone");
}

static void an_interrupt_stops_before_the_next_statement(void **state)
{
    fixture *f = *state;
    pk_value value;
    f->is_interrupted = true;
    assert_fails(pk_eval(f->context, "x = 1\nx = 2", &value), PK_ERR_INTERRUPTED, "2:1:");
    assert_int_equal(eval(f, "x").as.i, 1);
}

static void the_root_lists_its_members_and_no_variables(void **state)
{
    pk_value root = eval(*state, "x = 1; CU::CU"), names, description;
    assert_ok(pk_members(root, &names));
    assert_ok(pk_describe(names, &description));
    const char *listed = pk_string_text(description, NULL);
    assert_non_null(strstr(listed, "\"CU\", \"DeviceArray\""));
    assert_null(strstr(listed, "\"x\""));
    pk_release(description);
    pk_release(names);
    pk_release(root);
}

static void assert_column_stride(fixture *f, const char *source, int64_t stride)
{
    pk_value matrix = eval(f, source);
    pk_memory layout = {.size = sizeof layout};
    assert_ok(pk_array_layout(matrix, &layout));
    assert_int_equal(layout.rank, 2);
    assert_int_equal(layout.shape[1], 3);
    assert_int_equal(layout.strides[1], stride);
    pk_release(matrix);
}

static void the_order_may_stand_anywhere_after_the_type(void **state)
{
    assert_column_stride(*state, "float\n[2]\n[3]", 4);
    assert_column_stride(*state, "DeviceArray(\"float\", 2, 3, \"c\")", 4);
    assert_column_stride(*state, "DeviceArray(\"float\", 2, \"F\", 3)", 8);
    assert_column_stride(*state, "DeviceArray(\"float\")(\"f\", 2, 3)", 8);
    assert_column_stride(*state, "DeviceArray(\"float\", 2, 3, order=\"F\")", 8);
}

/* `held` is [CU, DeviceArray("float")]. */
static bool all_uses_are_refused(pk_value held)
{
    pk_value root, constructor, out, size = pk_int(1);
    pk_get(held, 0, &root);
    pk_get(held, 1, &constructor);
    bool refused = pk_member(root, "len", &out) == PK_ERR_STATE &&
                   pk_members(root, &out) == PK_ERR_STATE &&
                   pk_call(constructor, &size, 1, &out) == PK_ERR_STATE;
    pk_release(root);
    pk_release(constructor);
    return refused;
}

static void values_fail_cleanly_after_close(void **state)
{
    fixture *f = *state;
    pk_value held = eval(f, "kept = [CU, DeviceArray(\"float\")]; kept");
    assert_ok(pk_close(f->context));
    f->context = NULL;
    assert_true(all_uses_are_refused(held));
    pk_release(held);
}

static void values_fail_cleanly_after_fork(void **state)
{
    fixture *f = *state;
    pk_value held = eval(f, "[CU, DeviceArray(\"float\")]"), out;
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        bool refused = all_uses_are_refused(held) && pk_eval(f->context, "1", &out) == PK_ERR_STATE;
        pk_release(held);
        pk_close(f->context);
        _exit(!refused);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    pk_release(held);
}

/* Returns NULL if every result was right. */
static void *churn_variables(void *context)
{
    for (int i = 0; i < 500; i++) {
        char source[96];
        snprintf(source, sizeof source, "v%d = \"s\"; shared = [int[1], v%d]; len(shared)", i, i);
        pk_value length;
        if (pk_eval(context, source, &length) != PK_OK || length.as.i != 2)
            return context;
    }
    return NULL;
}

static void threads_share_variables(void **state)
{
    enum { THREADS = 4 };
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_false(
            pthread_create(&threads[i], NULL, churn_variables, ((fixture *)*state)->context));
    int failures = 0;
    for (int i = 0; i < THREADS; i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        failures += failure != NULL;
    }
    assert_int_equal(failures, 0);
}

static void only_an_unseeded_draw_asks_the_hook(void **state)
{
    fixture *f = *state;
    pk_value value;
    assert_true(eval(f, "all(random(3) == random(3, seed=1))").as.i);
    assert_true(eval(f, "all(random(3) == random(3, seed=2))").as.i);
    assert_fails(pk_eval(f->context, "random(3)", &value), PK_ERR_HOST, "no seed is left");
}

static pk_status keep_item(void *self, int64_t index, pk_value item)
{
    ((pk_value *)self)[index] = item;
    return PK_OK;
}

static pk_status give_item(void *self, int64_t index, pk_value *out)
{
    *out = ((pk_value *)self)[index];
    return PK_OK;
}

static pk_status one_item(void *self, int64_t *out)
{
    (void)self;
    *out = 1;
    return PK_OK;
}

static void assign(fixture *f, const char *name, pk_value value)
{
    pk_value setter = eval(f, "TOOLS::assign"), args[] = {pk_nil(), value}, result;
    assert_ok(pk_string(name, strlen(name), &args[0]));
    assert_ok(pk_call(setter, args, 2, &result));
    pk_release(setter);
    pk_release(args[0]);
    pk_release(value);
}

static void a_typed_number_goes_in_and_a_plain_one_comes_out(void **state)
{
    static const pk_host_ops ops = {sizeof ops, .length = one_item, give_item, keep_item};
    fixture *f = *state;
    pk_value items[] = {pk_typed_number(PK_TYPE_INT16, &(int16_t){300})}, list;
    assert_ok(pk_host(&ops, items, &list));
    assign(f, "host", list);
    eval(f, "host[0] = max(uint8[2] + host[0])");
    assert_memory_equal(items, (pk_value[]){pk_int(300)}, sizeof items);
    assert_int_equal(pk_typed_number((pk_type)99, items).tag, PK_NIL);
}

static pk_status describe_memory(void *self, pk_memory *out)
{
    *out = *(pk_memory *)self;
    return PK_OK;
}

static void memory_that_is_declared_by_columns_is_seen_so(void **state)
{
    static const pk_host_ops ops = {sizeof ops, .memory = describe_memory};
    fixture *f = *state;
    int32_t elements[] = {0, 1, 2, 3, 4, 5};
    pk_memory matrix = {sizeof matrix,     elements,         PK_TYPE_INT32, PK_MEMORY_BY_COLUMNS, 2,
                        (int64_t[]){2, 3}, (int64_t[]){4, 8}};
    pk_value value;
    assert_ok(pk_host(&ops, &matrix, &value));
    assign(f, "m", value);
    eval(f, "k = buildkernel(\"__global__ void k(int *m) { m[0] = m[1]; }\", \"k\")(1, 1)");
    assert_int_equal(eval(f, "r = add(m, 10); k(r); k(m); r[0, 0]").as.i, 11);
    assert_int_equal(elements[0], 1);
    matrix.flags = 0;
    assert_fails(pk_eval(f->context, "k(m)", &value), PK_ERR_VALUE, "in Fortran order");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(variables_last_and_survive_errors),
        TEST(print_goes_through_the_hook),
        TEST(an_interrupt_stops_before_the_next_statement),
        TEST(the_root_lists_its_members_and_no_variables),
        TEST(the_order_may_stand_anywhere_after_the_type),
        TEST(values_fail_cleanly_after_close),
        TEST(values_fail_cleanly_after_fork),
        TEST(threads_share_variables),
        TEST(only_an_unseeded_draw_asks_the_hook),
        TEST(a_typed_number_goes_in_and_a_plain_one_comes_out),
        TEST(memory_that_is_declared_by_columns_is_seen_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
