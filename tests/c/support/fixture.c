#include "support/fixture.h"

#include "api/context.h"
#include "support/stand_in.h"

#include <stdlib.h>

fixture *fixture_on(backend *device, const char *const *settings, const pk_hooks *hooks)
{
    fixture *f = calloc(1, sizeof *f);
    if (!f)
        abort();
    f->device = device;
    assert_ok(context_open_on(device, settings, hooks, &f->context));
    stand_in_adapt(f->context);
    f->mix = fixture_keep(f, mix_build(f->context, "mix"));
    f->none = fixture_array(f, 0);
    return f;
}

fixture *fixture_open(unruly_settings settings, const char *option, const pk_hooks *hooks)
{
    return fixture_on(unruly_open(settings), (const char *[]){option, NULL}, hooks);
}

fixture *fixture_open_real(const char *option)
{
    return fixture_open_with((const char *[]){option, NULL});
}

fixture *fixture_open_with(const char *const *settings)
{
    return fixture_on(NULL, settings, NULL);
}

void fixture_close(fixture *f)
{
    while (f->kept_count)
        pk_release(f->kept[--f->kept_count]);
    assert_ok(pk_close(f->context));
    free(f);
}

int fixture_set_up(void **state)
{
    *state = fixture_open((unruly_settings){0}, NULL, NULL);
    return 0;
}

int fixture_tear_down(void **state)
{
    fixture_close(*state);
    return 0;
}

pk_value fixture_keep(fixture *f, pk_value value)
{
    assert_true(f->kept_count < sizeof f->kept / sizeof *f->kept);
    f->kept[f->kept_count++] = value;
    return value;
}

pk_value fixture_array(fixture *f, int64_t length)
{
    pk_value array;
    assert_ok(pk_array_new(f->context, PK_TYPE_UINT32, &length, 1, PK_ORDER_C, &array));
    return fixture_keep(f, array);
}

pk_value fixture_slice(fixture *f, pk_value array, int64_t start, int64_t count)
{
    pk_value view;
    assert_ok(pk_slice(array, &(pk_range){start, count, 1}, 1, &view));
    return fixture_keep(f, view);
}

void fixture_launch(fixture *f, pk_value out, pk_value in, unsigned salt)
{
    assert_ok(mix_launch(f->mix, out, in, f->none, salt, 0));
}

int64_t fixture_get(pk_value array, int64_t index)
{
    pk_value element;
    assert_ok(pk_get(array, index, &element));
    return element.as.i;
}

int64_t context_stat(pk_context *context, const char *name)
{
    pk_value stats, counter;
    assert_ok(pk_stats(context, &stats));
    assert_ok(pk_member(stats, name, &counter));
    pk_release(stats);
    return counter.as.i;
}

int64_t fixture_stat(fixture *f, const char *name)
{
    return context_stat(f->context, name);
}

size_t fixture_launches_run(fixture *f)
{
    return unruly_count(f->device).launches_run;
}
