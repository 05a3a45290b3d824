/* conformance_test.c: runs the cases that every host language shares, through polykern.h alone.
 * tests/conformance/README.md has the format. The expressions nest, so much here recurses.
 * NOLINTBEGIN(misc-no-recursion) */
#include "core/error.h" /* for TRY */
#include "support/check.h"

#include <glob.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPERANDS = 16, MAX_KEPT = 4096, MAX_CASES = 1024 };

/* By pk_status. */
static const char *const kinds[] = {"",      "syntax", "name",        "type",        "value",
                                    "index", "memory", "compile",     "driver",      "fault",
                                    "state", "io",     "unsupported", "interrupted", "host"};

static pk_context *context;
static json_t *variables; /* from a name to its place in `kept` */
static pk_value kept[MAX_KEPT];
static size_t kept_count;

static pk_status evaluate(const json_t *expression, pk_value *out);

/* The case owns every value until it ends. */
static pk_status keep(pk_status status, const pk_value *value)
{
    assert_true(kept_count < MAX_KEPT);
    if (value->tag >= PK_STRING)
        kept[kept_count++] = *value;
    return status;
}

static void let(const char *name, pk_value value)
{
    assert_true(kept_count < MAX_KEPT);
    json_object_set_new(variables, name, json_integer((json_int_t)kept_count));
    kept[kept_count++] = pk_retain(value);
}

static const char *word(const json_t *array, size_t index)
{
    const char *text = json_string_value(json_array_get(array, index));
    return text ? text : "";
}

static const char *text_of(pk_value value)
{
    const char *text = pk_string_text(value, NULL);
    return text ? text : "";
}

static int64_t length_of(pk_value sequence)
{
    int64_t length;
    assert_ok(pk_length(sequence, &length));
    return length;
}

static long double number_of(pk_value value)
{
    assert_in_range(value.tag, PK_INT, PK_FLOAT);
    if (value.tag == PK_FLOAT)
        return value.as.f;
    return value.tag == PK_UINT ? (long double)value.as.u : (long double)value.as.i;
}

static void check_same(pk_value actual, pk_value expected)
{
    if (expected.tag == PK_LIST) {
        assert_int_equal(length_of(actual), length_of(expected));
        for (int64_t i = 0; i < length_of(expected); i++) {
            pk_value left, right;
            assert_ok(keep(pk_get(actual, i, &left), &left));
            assert_ok(keep(pk_get(expected, i, &right), &right));
            check_same(left, right);
        }
    } else if (pk_complex_parts(expected)) {
        const double *left = pk_complex_parts(actual), *right = pk_complex_parts(expected);
        assert_true(left && left[0] == right[0] && left[1] == right[1]);
    } else if (expected.tag >= PK_INT && expected.tag <= PK_FLOAT) {
        long double left = number_of(actual), right = number_of(expected);
        if (left != right && !(isnan(left) && isnan(right)))
            fail_msg("got %.21Lg, not %.21Lg", left, right);
    } else {
        assert_int_equal(actual.tag, expected.tag);
        assert_string_equal(text_of(actual), text_of(expected));
        assert_true(expected.tag != PK_BOOL || actual.as.i == expected.as.i);
    }
}

static pk_status call_function(void *self, const pk_value *args, size_t count, pk_value *out)
{
    const json_t *names = json_array_get(self, 1);
    assert_int_equal(count, json_array_size(names));
    for (size_t i = 0; i < count; i++)
        let(word(names, i), args[i]);
    pk_value result;
    TRY(evaluate(json_array_get(self, 2), &result));
    *out = pk_retain(result);
    return PK_OK;
}

/* Copies `count` numbers in, or out if `numbers` is NULL. */
static pk_status copy_dense(pk_value array, const char *type, const pk_value *numbers,
                            int64_t count, pk_value *out)
{
    union {
        int32_t ints[MAX_OPERANDS];
        float floats[MAX_OPERANDS];
        double doubles[MAX_OPERANDS];
    } dense;
    pk_memory memory = {sizeof memory, &dense, PK_TYPE_INT32, 0, 1, &count};
    if (strcmp(type, "int32") != 0)
        memory.type = strcmp(type, "float32") == 0 ? PK_TYPE_FLOAT32 : PK_TYPE_FLOAT64;
    assert_true(count <= MAX_OPERANDS);
    if (!numbers)
        TRY(pk_array_read(array, &memory));
    pk_value items[MAX_OPERANDS];
    for (int64_t i = 0; i < count; i++) {
        if (memory.type == PK_TYPE_INT32)
            items[i] = pk_int(numbers ? dense.ints[i] = (int32_t)numbers[i].as.i : dense.ints[i]);
        else if (memory.type == PK_TYPE_FLOAT32)
            items[i] = pk_float(numbers ? dense.floats[i] = (float)number_of(numbers[i])
                                        : dense.floats[i]);
        else
            items[i] = pk_float(numbers ? dense.doubles[i] = (double)number_of(numbers[i])
                                        : dense.doubles[i]);
    }
    return numbers ? pk_array_write(array, &memory) : pk_list(items, (size_t)count, out);
}

static pk_status join_lines(const pk_value *lines, size_t count, pk_value *out)
{
    char text[4096] = "";
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%s", i ? "\n" : "",
                                   text_of(lines[i]));
        assert_true(length < sizeof text);
    }
    return pk_string(text, length, out);
}

static pk_status list_items(pk_value sequence, pk_value *out)
{
    pk_value items[MAX_OPERANDS];
    int64_t count = length_of(sequence);
    assert_true(count <= MAX_OPERANDS);
    for (int64_t i = 0; i < count; i++)
        TRY(keep(pk_get(sequence, i, &items[i]), &items[i]));
    return pk_list(items, (size_t)count, out);
}

#define IS(name) (strcmp(operation, name) == 0)

/* `get` and `set`, with `count` indices after the sequence. */
static pk_status subscript(const char *operation, const pk_value *v, size_t count, pk_value *out)
{
    int64_t indices[MAX_OPERANDS];
    pk_range ranges[MAX_OPERANDS];
    for (size_t i = 0; i < count; i++)
        ranges[i] = (pk_range){indices[i] = v[i + 1].as.i, 1, 0};
    if (IS("set"))
        return count == 1 ? pk_set(v[0], indices[0], v[2])
                          : pk_array_set(v[0], indices, count, v[count + 1]);
    return count == 1 ? pk_get(v[0], indices[0], out) : pk_slice(v[0], ranges, count, out);
}

/* `select` and `store`, in which nil stands for a whole dimension. */
static pk_status select_or_store(bool stores, const pk_value *v, size_t count, pk_value *out)
{
    pk_subscript subscripts[MAX_OPERANDS];
    const pk_value *given = v + 1 + stores;
    count -= 1 + stores;
    for (size_t i = 0; i < count; i++)
        subscripts[i] = (pk_subscript){
            given[i].tag == PK_NIL ? PK_SUBSCRIPT_SLICE : PK_SUBSCRIPT_VALUE, given[i]};
    return stores ? pk_index_set(v[0], subscripts, count, v[1])
                  : pk_index_get(v[0], subscripts, count, out);
}

/* The operations whose `count` operands have all been evaluated. *out is not kept yet. */
static pk_status apply(const char *operation, pk_value *v, size_t count, pk_value *out)
{
    pk_value held;
    if (IS("text"))
        return join_lines(v, count, out);
    if (IS("list") || IS("positions"))
        return pk_list(v, count, out);
    if (IS("position")) {
        *out = v[0];
        return PK_OK;
    }
    if (IS("complex"))
        return pk_complex((double)number_of(v[0]), (double)number_of(v[1]), out);
    if (IS("select") || IS("store"))
        return select_or_store(IS("store"), v, count, out);
    if (IS("eval"))
        return pk_eval(context, text_of(v[0]), out);
    if (IS("call"))
        return pk_call(v[0], v + 1, count - 1, out);
    if (IS("keywords")) {
        v[count] = v[1];
        return pk_call(v[0], v + 2, count - 1, out);
    }
    if (IS("member"))
        return pk_member(v[0], text_of(v[1]), out);
    if (IS("invoke")) {
        TRY(keep(pk_member(v[0], text_of(v[1]), &held), &held));
        return pk_call(held, v + 2, count - 2, out);
    }
    if (IS("length")) {
        *out = pk_int(0);
        return pk_length(v[0], &out->as.i);
    }
    if (IS("get") || IS("set"))
        return subscript(operation, v, count - (IS("set") ? 2 : 1), out);
    if (IS("assign"))
        return pk_assign(v[0], v[1]);
    if (IS("items"))
        return list_items(v[0], out);
    if (IS("write"))
        return copy_dense(v[0], text_of(v[1]), v + 2, (int64_t)count - 2, out);
    if (IS("read")) {
        int64_t length;
        TRY(pk_length(v[0], &length));
        return copy_dense(v[0], text_of(v[1]), NULL, length, out);
    }
    if (IS("throw"))
        return pk_fail(PK_ERR_HOST, text_of(v[0]));
    if (IS("synchronize"))
        return pk_synchronize(context);
    if (IS("stat")) {
        TRY(keep(pk_stats(context, &held), &held));
        return pk_member(held, text_of(v[0]), out);
    }
    if (IS("close")) {
        pk_context *closing = context;
        context = NULL;
        return pk_close(closing);
    }
    assert_string_equal(operation, "same");
    check_same(v[0], v[1]);
    return PK_OK;
}

static pk_status slice(const json_t *e, pk_value *out)
{
    pk_value array;
    pk_range ranges[MAX_OPERANDS];
    size_t count = json_array_size(e) - 2;
    TRY(evaluate(json_array_get(e, 1), &array));
    for (size_t i = 0; i < count; i++) {
        json_int_t start = 0, length = 0, step = 0;
        assert_false(json_unpack(json_array_get(e, i + 2), "[III]", &start, &length, &step));
        ranges[i] = (pk_range){start, length, step};
    }
    return keep(pk_slice(array, ranges, count, out), out);
}

static pk_status repeat(const json_t *e)
{
    pk_value ignored;
    for (json_int_t turn = 0; turn < json_integer_value(json_array_get(e, 2)); turn++) {
        let(word(e, 1), pk_int(turn));
        for (size_t i = 3; i < json_array_size(e); i++)
            TRY(evaluate(json_array_get(e, i), &ignored));
    }
    return PK_OK;
}

static void check_fails(const json_t *e)
{
    size_t kind = 1;
    while (kind < sizeof kinds / sizeof *kinds && strcmp(kinds[kind], word(e, 1)) != 0)
        kind++;
    pk_value ignored;
    assert_fails(evaluate(json_array_get(e, 3), &ignored), (pk_status)kind, word(e, 2));
}

static pk_status operate(const json_t *e, pk_value *out)
{
    static const pk_host_ops function_ops = {sizeof function_ops, "C function",
                                             .call = call_function};
    const char *operation = word(e, 0), *text = word(e, 1);
    size_t count = json_array_size(e) - 1;
    pk_value v[MAX_OPERANDS + 1] = {0};
    assert_true(count <= MAX_OPERANDS);
    if (IS("function"))
        return keep(pk_host(&function_ops, (void *)e, out), out);
    if (IS("slice"))
        return slice(e, out);
    if (IS("repeat"))
        return repeat(e);
    if (IS("int")) {
        *out = *text == '-' ? pk_int(strtoll(text, NULL, 10)) : pk_uint(strtoull(text, NULL, 10));
    } else if (IS("float")) {
        *out = pk_float(strtod(text, NULL));
    } else if (IS("let")) {
        TRY(evaluate(json_array_get(e, 2), v));
        let(text, v[0]);
    } else if (IS("fails")) {
        check_fails(e);
    } else {
        for (size_t i = 0; i < count; i++)
            TRY(evaluate(json_array_get(e, i + 1), &v[i]));
        return keep(apply(operation, v, count, out), out);
    }
    return PK_OK;
}

static pk_status make_record(json_t *object, pk_value *out)
{
    const char *names[MAX_OPERANDS];
    pk_value values[MAX_OPERANDS];
    size_t count = 0;
    assert_true(json_object_size(object) <= MAX_OPERANDS);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        names[count] = json_object_iter_key(at);
        TRY(evaluate(json_object_iter_value(at), &values[count++]));
    }
    return keep(pk_record(names, values, count, out), out);
}

/* *out is borrowed from the case. */
static pk_status evaluate(const json_t *e, pk_value *out)
{
    const char *text = json_string_value(e);
    *out = pk_nil();
    if (json_is_array(e))
        return operate(e, out);
    if (json_is_object(e))
        return make_record((json_t *)e, out);
    if (text && *text != '$')
        return keep(pk_string(text, strlen(text), out), out);
    if (text) {
        assert_non_null(json_object_get(variables, text + 1));
        *out = kept[json_integer_value(json_object_get(variables, text + 1))];
    } else if (json_is_number(e)) {
        *out = json_is_real(e) ? pk_float(json_real_value(e)) : pk_int(json_integer_value(e));
    } else if (json_is_boolean(e)) {
        *out = pk_bool(json_is_true(e));
    }
    return PK_OK;
}

static void open_context(json_t *options)
{
    char settings[MAX_OPERANDS][128];
    const char *list[MAX_OPERANDS + 1] = {NULL};
    size_t count = 0;
    assert_true(json_object_size(options) <= MAX_OPERANDS);
    for (void *at = json_object_iter(options); at; at = json_object_iter_next(options, at)) {
        snprintf(settings[count], sizeof *settings, "%s=%s", json_object_iter_key(at),
                 json_string_value(json_object_iter_value(at)));
        list[count] = settings[count];
        count++;
    }
    assert_ok(pk_open(list, NULL, &context));
}

static const json_t *step_under_way;

static void run_case(void **state)
{
    const json_t *steps = json_object_get(*state, "steps");
    pk_value value;
    variables = json_object();
    open_context(json_object_get(*state, "options"));
    assert_ok(keep(pk_eval(context, "CU", &value), &value));
    let("CU", value);
    assert_true(json_array_size(steps));
    for (size_t i = 0; (step_under_way = json_array_get(steps, i)); i++)
        assert_ok(evaluate(step_under_way, &value));
}

static int end_case(void **state)
{
    (void)state;
    if (step_under_way)
        json_dumpf(step_under_way, stderr, 0);
    while (kept_count)
        pk_release(kept[--kept_count]);
    json_decref(variables);
    pk_status status = pk_close(context);
    context = NULL;
    return status;
}

/* NULL if there are no files, or one is unreadable. */
static json_t *load_cases(void)
{
    glob_t found = {0};
    json_t *cases = glob("tests/conformance/cases/*.json", 0, NULL, &found) ? NULL : json_array();
    for (size_t i = 0; cases && i < found.gl_pathc; i++) {
        json_t *suite = json_load_file(found.gl_pathv[i], 0, NULL);
        if (json_integer_value(json_object_get(suite, "version")) != 1 ||
            json_array_extend(cases, json_object_get(suite, "cases")) != 0) {
            fprintf(stderr, "%s is not a suite of version 1\n", found.gl_pathv[i]);
            json_decref(cases);
            cases = NULL;
        }
        json_decref(suite);
    }
    globfree(&found);
    return cases;
}

int main(void)
{
    static struct CMUnitTest tests[MAX_CASES];
    json_t *cases = load_cases();
    size_t count = json_array_size(cases);
    if (count == 0 || count > MAX_CASES) {
        fprintf(stderr, "found %zu cases in tests/conformance/cases\n", count);
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < count; i++) {
        json_t *each = json_array_get(cases, i);
        tests[i] = (struct CMUnitTest){json_string_value(json_object_get(each, "name")), run_case,
                                       NULL, end_case, each};
    }
    int failures = _cmocka_run_group_tests("conformance", tests, count, NULL, NULL);
    json_decref(cases);
    return failures != 0;
}
/* NOLINTEND(misc-no-recursion) */
