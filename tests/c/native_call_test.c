/* native_call_test.c: host calls on arrays, with a device that pins memory and runs work late. */
#include "array/interop/native_call.h"
#include "array/memory/buffer.h"
#include "support/fixture.h"

enum { LONG_LENGTH = 5000000, MAX_PINS = 16 }; /* three granules of uint32 */

static backend_ops ops, unruly_ops;
static struct state {
    struct {
        const char *host;
        size_t bytes;
    } pins[MAX_PINS];
    size_t pin_calls, pin_limit, synchronisations, waits, waits_during_call;
} seen;

static pk_status pin(backend *device, void *host, size_t bytes)
{
    if (bytes > seen.pin_limit)
        return error_set(PK_ERR_MEMORY, "too much to pin");
    assert_in_range(seen.pin_calls, 0, MAX_PINS - 1);
    seen.pins[seen.pin_calls].host = host;
    seen.pins[seen.pin_calls++].bytes = bytes;
    return unruly_ops.pin(device, host, bytes);
}

static void unpin(backend *device, void *host)
{
    for (size_t i = 0; i < seen.pin_calls; i++) {
        if (seen.pins[i].host == host) {
            seen.pins[i].host = NULL;
            unruly_ops.unpin(device, host);
        }
    }
}

static bool is_pinned(backend *device, const void *host, size_t bytes)
{
    (void)device;
    for (size_t i = 0; i < seen.pin_calls; i++) {
        size_t offset = (uintptr_t)host - (uintptr_t)seen.pins[i].host;
        if (seen.pins[i].host && offset < seen.pins[i].bytes &&
            bytes <= seen.pins[i].bytes - offset)
            return true;
    }
    return false;
}

static pk_status synchronize(backend *device)
{
    (void)device;
    seen.synchronisations++;
    return PK_OK;
}

static void *before_wait(void *user)
{
    assert_int_equal(seen.waits++, 0);
    return user;
}

static void after_wait(void *user, void *token)
{
    (void)user, (void)token;
    seen.waits--;
}

static int set_up(void **state)
{
    seen = (struct state){.pin_limit = SIZE_MAX};
    pk_hooks hooks = {sizeof hooks, .before_wait = before_wait, .after_wait = after_wait};
    fixture *f = *state = fixture_open((unruly_settings){0}, NULL, &hooks);
    ops = unruly_ops = *f->device->ops;
    ops.pin = pin;
    ops.unpin = unpin;
    ops.is_pinned = is_pinned;
    ops.synchronize = synchronize;
    f->device->ops = &ops;
    return 0;
}

static void double_first(void *address)
{
    uint32_t *elements = *(uint32_t **)address;
    elements[0] *= 2;
    seen.waits_during_call = seen.waits;
}

static pk_status call_with(pk_value value, native_call request, bool on_device, uint64_t *address)
{
    native_pointer pointer = {(array *)value.as.object, address, true, on_device};
    request.pointers = &pointer;
    request.pointer_count = 1;
    request.run = double_first;
    request.user = address;
    size_t culprit;
    return native_call_run(pointer.array->buffer->arrays, &request, &culprit);
}

static void either_copy_is_passed_after_its_pending_work_alone(void **state)
{
    fixture *f = *state;
    uint64_t address;
    for (size_t on_device = 0; on_device < 2; on_device++) {
        pk_value x = fixture_array(f, 4), other = fixture_array(f, 4);
        size_t before = fixture_launches_run(f);
        fixture_launch(f, x, f->none, 6);
        fixture_launch(f, other, f->none, 2);
        assert_ok(call_with(x, (native_call){0}, on_device, &address));
        assert_int_equal(fixture_launches_run(f), before + 1);
        assert_int_equal(fixture_get(x, 0), 12);
        assert_ok(pk_synchronize(f->context));
    }
    assert_int_equal(seen.synchronisations, 0);
}

static void long_array_becomes_one_pinned_range_once(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, LONG_LENGTH), head = fixture_slice(f, x, 0, 4);
    uint64_t address;
    for (int round = 0; round < 2; round++) {
        fixture_launch(f, head, f->none, 6);
        assert_ok(call_with(head, (native_call){.uses_device = true}, false, &address));
        assert_int_equal(fixture_get(x, 0), 12);
        assert_int_equal(seen.pin_calls, 4);
    }
    assert_int_equal((uintptr_t)seen.pins[3].host, address);
    assert_true(seen.pins[3].bytes >= LONG_LENGTH * sizeof(uint32_t));
    assert_int_equal(seen.synchronisations, 2);
}

static void refused_pin_fails_the_call_and_loses_nothing(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, LONG_LENGTH), head = fixture_slice(f, x, 0, 4);
    uint64_t address;
    seen.pin_limit = 8 << 20;
    fixture_launch(f, head, f->none, 6);
    assert_fails(call_with(head, (native_call){.uses_device = true}, false, &address),
                 PK_ERR_MEMORY, "too much to pin");
    assert_int_equal(fixture_get(x, 0), 6);
    fixture_launch(f, head, f->none, 8);
    assert_int_equal(fixture_get(x, 0), 8);
}

static void call_is_a_wait_unless_it_calls_back(void **state)
{
    pk_value x = fixture_array(*state, 4);
    uint64_t address;
    assert_ok(call_with(x, (native_call){0}, false, &address));
    assert_int_equal(seen.waits_during_call, 1);
    assert_ok(call_with(x, (native_call){.calls_back = true}, false, &address));
    assert_int_equal(seen.waits_during_call, 0);
}

#define call_test(test) cmocka_unit_test_setup_teardown(test, set_up, fixture_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        call_test(either_copy_is_passed_after_its_pending_work_alone),
        call_test(long_array_becomes_one_pinned_range_once),
        call_test(refused_pin_fails_the_call_and_loses_nothing),
        call_test(call_is_a_wait_unless_it_calls_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
