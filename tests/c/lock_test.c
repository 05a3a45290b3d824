/* lock_test.c: the loop that repeats steps, and the assertions about the lock. */
#include "array/memory/buffer.h"
#include "support/child.h"
#include "support/fixture.h"

#include <signal.h>
#include <string.h>

typedef struct {
    scheduler *sched;
    int unlocks_left, calls;
    step_status after_unlocking, at_end;
    pk_context *to_close; /* while the lock is free */
} scripted_step;

static step_status take_step(scripted_step *step)
{
    step->calls++;
    if (!step->unlocks_left--)
        return step->at_end;
    sched_unlock(step->sched);
    pk_close(step->to_close);
    sched_lock(step->sched);
    return step->after_unlocking;
}

static pk_status repeat(scripted_step *step)
{
    TRY_WITH_RETRY(step->sched, take_step(step));
    return PK_OK;
}

static pk_status run(fixture *f, scripted_step *step)
{
    step->sched = value_array(f->none)->buffer->arrays->sched;
    assert_ok(sched_lock_if_open(step->sched));
    pk_status status = repeat(step);
    sched_unlock(step->sched);
    return status;
}

static void a_step_is_repeated_until_it_keeps_the_lock(void **state)
{
    scripted_step step = {.unlocks_left = 3, .after_unlocking = STEP_RETRY};
    assert_ok(run(*state, &step));
    assert_int_equal(step.calls, 4);

    step = (scripted_step){.unlocks_left = 1, .after_unlocking = STEP_RETRY, .at_end = PK_ERR_IO};
    assert_int_equal(run(*state, &step), PK_ERR_IO);
    assert_int_equal(step.calls, 2);
}

static void closing_ends_the_repetition(void **state)
{
    fixture *f = *state;
    scripted_step step = {.unlocks_left = 3, .after_unlocking = STEP_RETRY, .to_close = f->context};
    f->context = NULL;
    assert_fails(run(f, &step), PK_ERR_STATE, "the context is closed");
    assert_int_equal(step.calls, 1);
}

static void hide_an_unlock(fixture *f, buffer *b)
{
    (void)b;
    run(f, &(scripted_step){.unlocks_left = 1, .after_unlocking = PK_OK});
}

static void use_a_buffer_unlocked(fixture *f, buffer *b)
{
    (void)f;
    buffer_begin_use(b, buffer_whole(b), USE_READ);
}

static void lock_twice(fixture *f, buffer *b)
{
    sched_lock(b->arrays->sched);
    fixture_array(f, 1);
}

typedef struct {
    void (*make)(fixture *, buffer *);
    const char *assertion;
} mistake;

static void make_mistake(void *data)
{
    signal(SIGABRT, SIG_DFL);
    fixture *f = fixture_open((unruly_settings){0}, NULL, NULL);
    ((mistake *)data)->make(f, value_array(fixture_array(f, 8))->buffer);
}

static void a_debug_build_stops_at_a_mistake_with_the_lock(void **state)
{
    (void)state;
#ifdef NDEBUG
    skip();
#endif
    mistake mistakes[] = {{hide_an_unlock, "lock.unlocks"},
                          {use_a_buffer_unlocked, "buffer_begin_settled_use"},
                          {lock_twice, "lock.holder"}};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        child_result child = child_run(make_mistake, &mistakes[i]);
        assert_int_equal(child.status, 128 + SIGABRT);
        assert_non_null(strstr(child.errors, mistakes[i].assertion));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_step_is_repeated_until_it_keeps_the_lock),
        fixture_test(closing_ends_the_repetition),
        cmocka_unit_test(a_debug_build_stops_at_a_mistake_with_the_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
