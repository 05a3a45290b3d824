/* Calls every array function with odd arguments, and with launches that fail. Under the sanitizers,
 * that finds stray accesses, overflows and leaks. No kernel is compiled, so results stay zeros. */
#include "support/fixture.h"
#include "support/random.h"

#include "array/view.h"
#include "ops/codegen/template.h"
#include "ops/functions/call.h"
#include "ops/run.h"

/* The first three arrays, and the 1 after them, are also the usual arguments. */
static const char values_script[] =
    "freed = zeros(3); freed.free()\n"
    "tallest = zeros(2); for i in 1..64 { tallest = tallest[nil] }\n"
    "[zeros(3), zeros([3, 3], \"int64\"), zeros([0, 3], \"complex64\"), 1, 0, -1, 64, true, nil,\n"
    " 4611686018427387904, -9223372036854775807 - 1, 18446744073709551615, 0.5, nan, 1j, \"\",\n"
    " \"F\", [], [[]], [nil], [1, [2]], [0, 0], [-1, -1], [0, 4611686018427387904], len, freed,\n"
    " [1099511627776, 1099511627776], [freed, freed], zeros([]), zeros([2, 1, 3], \"bool\"),\n"
    " zeros([2, 3], \"float8_e5m2\", \"F\")[::-1], zeros([0, 1099511627776]),\n"
    " tallest, [tallest], tallest.shape, tallest[..., :0], broadcast_to(0.0, [3, 3])]";
enum { USUAL_ARRAYS = 3, USUAL_CHOICES = 2 * USUAL_ARRAYS, ONE = 3 };

static pk_context *context, *other;
static pk_value items[64];
static size_t item_count;
static op_call owner;
static random_source chance;
static int launches_left; /* negative if none is to fail */

static pk_status launch(void)
{
    return launches_left-- ? PK_OK : error_no_memory();
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(run_alone) __wrap_run_alone;
__typeof__(template_run) __wrap_template_run;

pk_status __wrap_run_alone(ops *o, draft *d, const op_node *n, run_progress *progress)
{
    (void)o, (void)d, (void)n;
    TRY(launch());
    progress->has_stored = progress->has_reduced = true;
    return PK_OK;
}

pk_status __wrap_template_run(ops *o, const template_launch *t, const template_argument *args,
                              size_t count)
{
    (void)t;
    for (size_t i = 0; i < count; i++) {
        if (args[i].array)
            TRY(array_check_usable(o->arrays, args[i].array));
    }
    return launch();
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int open_values(void **state)
{
    (void)state;
    static const char *const settings[] = {"backend=cpu", "fusion=off", "memory_limit=16M", NULL};
    pk_value list, foreign;
    launches_left = -1;
    chance = random_seeded(1);
    assert_int_equal(pk_open(settings, NULL, &context), PK_OK);
    assert_int_equal(pk_open(settings, NULL, &other), PK_OK);
    assert_int_equal(pk_eval(context, values_script, &list), PK_OK);
    assert_int_equal(pk_eval(other, "zeros(3, \"int64\")", &foreign), PK_OK);
    call_begin(&owner, NULL);
    const pk_value *own = call_items(&owner, call_keep(&owner, list), &item_count);
    memcpy(items, own, item_count * sizeof *own);
    items[item_count++] = call_keep(&owner, foreign);
    items[item_count++] = call_list(&owner, &foreign, 1);
    owner.ops = view_assigner_user(value_array(items[0]));
    return owner.status;
}

static int close_values(void **state)
{
    (void)state;
    return call_end(&owner, pk_nil(), items) || pk_close(context) || pk_close(other);
}

/* Gives `odd` to the nth parameter, if there is one, and then sometimes odd values to others too.
 * `usual` chooses what the rest get. */
static pk_status call_with(const function_def *f, size_t usual, unsigned nth, pk_value odd)
{
    pk_value args[FUNCTION_MAX_PARAMETERS + 2], result;
    size_t count = 0;
    for (; count < f->positional; count++) {
        bool is_array = !count || f->arrays >> count & 1 || usual >= USUAL_ARRAYS;
        args[count] = count == nth                  ? odd
                      : !(f->required >> count & 1) ? f->defaults[count]
                                                    : items[is_array ? usual % USUAL_ARRAYS : ONE];
        if (nth != NO_PARAMETER && count != nth && !random_below(&chance, 4))
            args[count] = items[random_below(&chance, (int64_t)item_count)];
    }
    text name = {0};
    if (nth >= count && nth != f->rest && nth < f->count) {
        function_describe_parameter(f, nth, &name);
        args[count++] = value_of(CALL_KEYWORD_TAG, (char *)text_string(&name));
    }
    if (nth >= f->positional && nth < f->count)
        args[count++] = odd;
    size_t mark = owner.kept_count;
    if (function_name_within(f, "ufunc"))
        args[0] = call_string(&owner, usual % 2 ? "add" : "fmin");
    pk_status status = function_call(owner.ops, f, args, count, &result);
    assert_true(status == PK_OK || (result.tag == PK_NIL && *pk_last_error()));
    pk_release(result);
    call_release_since(&owner, mark, pk_nil());
    text_free(&name);
    return status;
}

/* Each row once, though it may have several names. */
static bool is_swept(const function_def *f)
{
    size_t length = strcspn(f->row->names, "|");
    return f->row->signature && strncmp(f->name, f->row->names, length) == 0 && !f->name[length];
}

static void an_odd_argument_gives_a_result_or_an_error(void **state)
{
    (void)state;
    size_t count, results = 0;
    const function_def *all = function_list(&count);
    for (const function_def *f = all; f < all + count; f++) {
        for (size_t usual = 0; is_swept(f) && usual < USUAL_CHOICES; usual++) {
            for (unsigned nth = 0; nth < f->count; nth++) {
                for (size_t i = 0; i < item_count; i++) {
                    launches_left = -1;
                    results += call_with(f, usual, nth, items[i]) == PK_OK;
                }
            }
        }
    }
    assert_true(results > count);
}

static void a_failed_launch_fails_the_function(void **state)
{
    (void)state;
    size_t count, failures = 0;
    const function_def *all = function_list(&count);
    for (const function_def *f = all; f < all + count; f++) {
        for (size_t usual = 0; is_swept(f) && usual < USUAL_CHOICES; usual++) {
            for (int allowed = 0; allowed < 100; allowed++, failures++) {
                launches_left = allowed;
                pk_status status = call_with(f, usual, NO_PARAMETER, pk_nil());
                if (launches_left >= 0)
                    break;
                if (status != PK_ERR_MEMORY)
                    fail_msg("%s hides the failure of launch %d: %s", f->name, allowed,
                             pk_last_error());
            }
        }
    }
    assert_true(failures > count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_odd_argument_gives_a_result_or_an_error),
        cmocka_unit_test(a_failed_launch_fails_the_function),
    };
    return cmocka_run_group_tests(tests, open_values, close_values);
}
