"""Which operations share a kernel, when it is compiled, and what is never stored.

test_fusion_property.py checks that none of this changes a result.
"""

import json
import signal
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polykern as pk

LARGE = 1 << 16  # float32 elements, from which a held temporary is left unstored


@pytest.fixture(scope="module")
def cu():
    with pk.Context(fusion="eager") as context:
        yield context


def data(*shape):
    return np.random.default_rng(0).random(shape, "float32")


def kernels_of(cu, work):
    """Gives the work's result, and the names of its kernels in order, without their prefix."""
    recording = cu.record()
    result = work()
    recording.stop()
    events = [
        e for e in json.loads(recording.timeline())["traceEvents"] if e.get("cat") == "kernel"
    ]
    events.sort(key=lambda event: event["ts"])
    return result, [event["name"].removeprefix("polykern_") for event in events]


def assert_kernels(cu, work, expected):
    """A pause of the host may split a window, so this tries several times."""
    for _ in range(20):
        result, names = kernels_of(cu, work)
        if sorted(names) == sorted(expected):
            return result
    pytest.fail(f"the kernels were {names}")


def wait_for_compiles(cu):
    while cu.stats()["compiling"]:
        time.sleep(0.01)


# ---- What shares a kernel ----


def softmax(xp, x):
    e = xp.exp(x - xp.max(x, axis=1, keepdims=True))
    return e / xp.sum(e, axis=1, keepdims=True)


def nearest(xp, x):
    gap = x.reshape(-1, 1, 4) - x[:3, :4]
    return xp.argmin(xp.sum(gap * gap, axis=2), axis=1)


def stencil(xp, x):
    u = x.copy()
    u[1:-1] = u[2:] + u[:-2]
    return u


def update(xp, x):
    u = x + 1
    u *= 2
    u -= x
    return (u * u).sum(keepdims=True)


@pytest.mark.parametrize(
    ("program", "kernels"),
    [
        (lambda xp, x: xp.exp(x.T * 2) + x[:, 0], ["multiply_exp_add"]),
        (lambda xp, x: x / x.sum(), ["sum_divide"]),
        (softmax, ["max_subtract_exp_sum_divide"]),
        (nearest, ["subtract_multiply_sum_argmin"]),
        (stencil, ["copy", "add", "copy"]),
        (update, ["add_multiply_subtract_multiply_sum"]),
    ],
)
def test_a_recording_names_the_operations_of_each_kernel(cu, program, kernels):
    a = data(6, 40)
    x = cu.array(a)
    assert_allclose(assert_kernels(cu, lambda: program(cu, x), kernels), program(np, a), rtol=1e-5)


def test_unrelated_updates_share_a_kernel_only_if_they_are_read_together(cu):
    m, v = cu.array(data(10)), cu.array(data(10))

    def apart():
        cu.add(m, 1, out=m)
        cu.multiply(v, 1.5, out=v)

    assert_kernels(cu, apart, ["add", "multiply"])
    assert_kernels(cu, lambda: (apart(), m / v), ["add_multiply_divide"])


def test_fuse_joins_its_neighbours(cu):
    x, f = cu.array(data(10)), cu.fuse("a * a + 1")
    y = assert_kernels(cu, lambda: f(x + 1) * 2, ["add_fused_multiply"])
    assert_allclose(y, ((data(10) + 1) ** 2 + 1) * 2, rtol=1e-6)


def test_rounds_whose_results_nothing_reads_each_run(cu):
    x = cu.array(data(10))

    def timing():
        for _ in range(30):
            x + x

    _, names = kernels_of(cu, timing)
    assert len(names) >= 20


def test_more_operands_than_a_kernel_takes(cu):
    rows = [cu.array(row) for row in data(60, 5)]
    assert_array_equal(sum(rows), sum(data(60, 5)))


@pytest.mark.parametrize("options", [{"fusion": "off"}, {"execution": "sync"}])
def test_each_operation_can_have_its_own_kernel(options):
    with pk.Context(**{"fusion": "eager", **options}) as cu:
        x = cu.array(data(10))
        assert kernels_of(cu, lambda: x * 2 + 1)[1] == ["multiply", "add"]


# ---- When kernels are compiled ----


def test_a_first_round_compiles_no_more_than_without_fusion(cache_dir):
    compiles = {}
    for fusion in ("off", "auto"):
        with pk.Context(fusion=fusion, cache="off") as cu:
            (cu.array(data(10)) * 2 + 1).tolist()
            compiles[fusion] = cu.stats()["compiles"], cu.stats()["compiling"]
    assert compiles == {"off": (2, 0), "auto": (2, 0)}


def test_a_first_round_needs_no_more_memory_than_without_fusion():
    with pk.Context(memory_limit="5M") as cu:
        u = cu.array(data(4 * LARGE))
        u[1:-1] = ((u[2:] + u[:-2]) * 2 + 1) * 3 * 4 * 5 * 6
        cu.synchronize()
        assert cu.stats()["bytes_evicted"] == 0


def test_a_loop_with_changing_numbers_and_sizes_compiles_few_kernels(cache_dir):
    a = data(3000)
    with pk.Context() as cu:
        x = cu.array(a)

        def round_(i):
            part = x[: 100 + 7 * i]
            total = float((part * (i / 3) + i).sum())
            assert total == pytest.approx((a[: 100 + 7 * i] * (i / 3) + i).sum(), rel=1e-5)

        for i in range(200):
            round_(i)
        wait_for_compiles(cu)
        before = cu.stats()
        for i in range(200, 400):
            round_(i)
        assert cu.stats()["launches"] - before["launches"] < 300
        assert cu.stats()["compiles"] <= 6  # 3 alone, 1 fused, and 2 parts if a pause splits it


def test_a_loop_that_branches_at_random_still_fuses(ctx):
    x = y = ctx.array(data(10))
    choices = np.random.default_rng(0)

    def fuses():
        nonlocal y
        before = ctx.stats()["launches"]
        for is_first in choices.random(2000) < 0.5:
            y = (y * 0.5 + x) * 0.5 + x if is_first else (y - x) * x * x - x
        wait_for_compiles(ctx)
        return ctx.stats()["launches"] - before < 2 * 2000

    assert any(fuses() for _ in range(4))


def test_work_starts_although_nothing_waits_for_it(cache_dir):
    with pk.Context(cache_dir=str(cache_dir)) as cu:
        y = cu.array(data(10)) * 2
        deadline = time.monotonic() + 30
        while not any(path.is_file() for path in cache_dir.rglob("*")):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert_array_equal(y, data(10) * 2)


def test_a_process_can_end_while_it_compiles(run_python, cache_dir):
    source = """if True:
        import polykern as pk
        x = pk.arange(10)
        (x * 2 + 1).tolist()
        compiles = pk.stats()["compiles"]
        while not (stats := pk.stats())["compiling"] and stats["compiles"] == compiles:
            (x * 2 + 1).tolist()
        y = pk.sin(x) + 1
    """
    ended = run_python("-c", source)
    assert (ended.returncode, ended.stderr) == (0, "")


# ---- Errors ----


def test_errors_come_from_the_call_and_lose_nothing(cu):
    x, gone = cu.array(data(4)), cu.array(data(4))
    y = x + gone
    gone.free()
    assert gone.isMemoryFreed
    with pytest.raises(pk.StateError, match="freed"):
        y + gone
    with pytest.raises(pk.StateError, match="freed"):
        gone[0]
    with pytest.raises(pk.ArgumentValueError, match="broadcast"):
        y + x[:3]
    with x.mapped("w"), pytest.raises(pk.StateError, match="mapped"):
        y + x
    with pk.Context() as other, pytest.raises(pk.StateError, match="another context"):
        y + other.array(data(4))
    assert_array_equal(y, data(4) * 2)


def test_a_result_that_cannot_fit_is_refused_at_the_call():
    with pk.Context(memory_limit="1M") as cu:
        x = cu.array(data(1000))
        with pytest.raises(pk.OutOfMemoryError):
            x.reshape(-1, 1) + x
        assert_array_equal(x + 1, data(1000) + 1)


def test_a_result_that_escaped_arrays_leave_no_room_for_is_refused_at_the_call():
    with pk.Context(memory_limit="4M") as cu:
        assert cu.array(data(10 * LARGE)).pointer
        x = cu.array(data(4 * LARGE))
        with pytest.raises(pk.OutOfMemoryError):
            x + 1
        assert_array_equal(x[:9] + 1, data(9) + 1)


def test_a_batch_that_runs_out_of_memory_blocks_nothing_else():
    with pk.Context(memory_limit="4M") as cu:
        fixed, x, small = cu.array(data(10 * LARGE)), cu.array(data(4 * LARGE)), cu.array(data(9))
        export = fixed.__dlpack__()
        results = []
        with pytest.raises(pk.OutOfMemoryError):
            results.append(x + 1)
            results[0] *= 2
            results[0][0]
        for _ in range(200):
            small += 1
        assert_allclose(small, data(9) + 200, rtol=1e-5)
        results.clear()
        cu.synchronize()
        del export
        assert_array_equal(x + 1, data(4 * LARGE) + 1)


def test_an_empty_array_may_have_an_axis_too_long_for_32_bits(cu):
    assert cu.array(np.zeros((0, 1 << 32), "int8")).sum(axis=1).shape == (0,)


def test_ctrl_c_reaches_the_caller_of_stats(cache_dir):
    with pk.Context(cache="off") as cu:
        x = cu.array(data(10))
        previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.01)
                while True:
                    x = cu.tanh(cu.sin(x) ** x)
                    cu.stats()
        finally:
            signal.signal(signal.SIGALRM, previous)


def test_a_signal_handler_can_read_arrays_while_the_host_is_ahead(cu):
    x, seen = cu.array(np.zeros(4 * LARGE, "float32")), []

    def step():
        cu.add(x[1:], 1, out=x[1:])
        cu.add(x[:-1], 1, out=x[:-1])

    for _ in range(10):
        step()
    cu.synchronize()
    previous = signal.signal(signal.SIGALRM, lambda *_: seen.append(x[1]))
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        while not seen:
            step()
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert seen[0] >= 20


def test_ctrl_c_during_a_batch_loses_and_repeats_nothing(cache_dir):
    with pk.Context() as cu:
        x = cu.array(data(10))
        previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            x += 1
            x *= 3
            x -= cu.floor(x)
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.06)
                while True:
                    x.tolist()
        finally:
            signal.signal(signal.SIGALRM, previous)
        assert_array_equal(x, (data(10) + 1) * 3 % 1)


# ---- Temporaries that look alive, as they do under a tracing collector ----


def test_a_held_temporary_is_computed_only_if_it_is_read(cu):
    x = cu.array(data(LARGE))

    def work():
        t = x * 2
        return t, t + 1

    for _ in range(20):
        (t, y), names = kernels_of(cu, work)
        if names == ["multiply_add"]:
            break
    assert kernels_of(cu, lambda: np.array(y))[1] == []
    assert kernels_of(cu, lambda: assert_array_equal(t, data(LARGE) * 2))[1] == ["multiply"]
    # The next rounds have learned that it is needed.
    for _ in range(12):
        t, y = work()
        cu.synchronize()
        names = kernels_of(cu, lambda t=t: np.array(t))[1]
    assert names == []


def test_held_temporaries_keep_their_values_when_their_input_changes(cu):
    def rounds(u, held):
        for _ in range(30):
            held.append(u[2:] + u[:-2])
            held.append(held[-1] + u[1:-1])
            held.append(held[-1] * 0.25)
            held.append(held[-1] + 0.125)
            u[1:-1] = held[-1]
        return held

    x = cu.array(data(LARGE + 2))
    held, names = kernels_of(cu, lambda: rounds(x, []))
    assert len(names) < 4 * 30
    x[5] = -1
    x.free()
    for ours, theirs in zip(held, rounds(data(LARGE + 2), []), strict=True):
        assert_array_equal(ours, theirs)


def test_freeing_a_temporary_does_not_store_it(cu):
    x = cu.array(data(10))

    def work():
        t = x * 2
        y = t + 1
        t.free()
        return y * 3

    assert_array_equal(assert_kernels(cu, work, ["multiply_add_multiply"]), (data(10) * 2 + 1) * 3)


def test_a_write_needs_no_room_for_a_copy_of_a_large_input():
    with pk.Context(fusion="eager", memory_limit="2560K") as cu:
        x, held = cu.array(np.ones(6 * LARGE, "float32")), []
        for i in range(8):
            held.append((x[:LARGE] if i % 2 else x[-LARGE:]) + 1)
            assert (held[-1] * 2)[0] == 4
        x[0] = 5
        assert [t[0] for t in held] == [2] * 8


@pytest.mark.parametrize("mask_of", [lambda x: x > 0.5, lambda x: x * 2 > 1])
def test_dropped_inputs_are_not_kept_alive(mask_of):
    with pk.Context(fusion="eager", memory_limit="16M") as cu:
        masks, total = [], cu.array(np.zeros(4 * LARGE, "float32"))
        for _ in range(30):
            x = cu.array(data(4 * LARGE))
            masks.append(mask_of(x))
            total += masks[-1]
        assert_array_equal(total, 30 * (data(4 * LARGE) > 0.5))
        assert cu.stats()["bytes_evicted"] == 0
        assert_array_equal(masks[0], data(4 * LARGE) > 0.5)


# ---- Threads ----


def test_threads_share_one_window(cu):
    shared, results = cu.array(np.zeros(LARGE, "float32")), {}

    def work(number):
        own = cu.array(np.full(LARGE, number, "float32"))
        for i in range(12):
            doubled = own * 2
            own = doubled - own + 1
            cu.add(shared, 1, out=shared)
            if i % 7 == number:
                assert doubled[0] == 2 * (number + i)
        results[number] = own

    threads = [threading.Thread(target=work, args=(number,)) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_array_equal(shared, 36)
    assert [np.unique(results[number]).tolist() for number in range(3)] == [[12], [13], [14]]


def test_a_read_does_not_wait_for_a_thread_that_keeps_writing(cu):
    x, rounds, lateness = cu.array(np.zeros(20_000, "float32")), [0], []
    done = threading.Event()

    def write():
        while not done.is_set():
            cu.add(x[1:], 1, out=x[1:])
            cu.add(x[:-1], 1, out=x[:-1])
            rounds[0] += 1

    thread = threading.Thread(target=write)
    thread.start()
    try:
        for _ in range(9):
            far_ahead = rounds[0] + 400
            while rounds[0] < far_ahead and thread.is_alive():
                time.sleep(0.001)
            lateness.append(-2 * rounds[0] + x[1])
    finally:
        done.set()
        thread.join()
    # The writer may get a turn just before a read, which at most fills the window.
    assert 0 <= min(lateness) <= sorted(lateness)[4] <= 100
