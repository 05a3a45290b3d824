"""Memory shows no other array's data, and comes back once it is not needed."""

import os

import numpy as np
import pytest

import polykern as pk

SOURCE = """
#define I (threadIdx.x + 256 * blockIdx.x)
__global__ void total(const float *x, float *out) { atomicAdd(out, x[I]); }
__global__ void set(float *x, float value) { x[I] = value; }
__global__ void through(float **table, float *out) { atomicAdd(out, table[0][I]); }
struct P { const float *p; };
__global__ void first(P s, float *out) { *out = *s.p; }
"""


@pytest.fixture(scope="module")
def context():
    with pk.Context() as context:
        yield context


@pytest.fixture(scope="module")
def module(context):
    return context.buildmodule(SOURCE)


# ---- Slack ----

LEAVE = {
    "a longer array": lambda c, k: c.eval("float[1024]").fill(1000),
    "an overrun": lambda c, k: k("set")(4, 256)(c.eval("float[1000]"), 1000),
}
MAKE = {
    "upload": lambda c: c.array(np.ones(1000, "f")),
    "operation": lambda c: c.eval("float[1000]").fill(1),
    "host buffer": lambda c: np.ones(1000, "f"),
}


@pytest.mark.parametrize("make", MAKE)
@pytest.mark.parametrize("leave", LEAVE)
def test_slack_holds_zeros(context, module, leave, make):
    for _ in range(3):
        LEAVE[leave](context, module.kernel)
        context.synchronize()
        out = context.eval("float[1]")
        module.kernel("total")(4, 256)(MAKE[make](context), out)
        assert out[0] == 1000


def test_slack_holds_zeros_after_a_new_array_and_by_address(context, module):
    out = context.eval("float[1]")
    for reach in "total", "through":
        context.eval("float[1024]").fill(1000)
        context.synchronize()
        x = context.eval("float[1000]")
        argument = x if reach == "total" else context.array(np.array([x.pointer]))
        module.kernel(reach)(4, 256)(argument, out)
        assert out[0] == 0
        x.free()


def test_the_warning_does_not_call_an_overrun_harmless(capfd):
    with pk.Context(backend="cpu") as cpu:
        cpu.buildmodule(SOURCE).kernel("total")(4, 256)(
            cpu.eval("float[1000]"), cpu.eval("float[1]")
        )
    warning = capfd.readouterr().err
    assert "may be wrong" in warning and "harmless" not in warning


# ---- Mappings ----


def leave_dead_data(context, count):
    context.array(np.full(count, 424242, "i4"))[0]


def test_a_mapping_for_writing_keeps_what_is_not_written(context):
    mine = context.eval("int[1000]").fill(7)
    leave_dead_data(context, 1000)
    with pytest.raises(ValueError, match="broadcast"), mine.mapped("w") as view:
        view[:] = np.arange(999)
    assert np.asarray(mine).tolist() == [7] * 1000
    leave_dead_data(context, 1000)
    fresh = context.eval("int[1000]")
    with fresh.mapped("w") as view:
        assert not view.any()
        view[:2] = 1
    assert int(fresh.sum()) == 2


def assert_all(a, value):
    assert a[0] == value and (np.asarray(a) == value).all() and float(a.mean()) == value


@pytest.mark.parametrize("count", [1000, 1 << 20])
def test_a_view_is_read_only_after_its_block(context, count):
    a = context.array(np.ones(count, "f"))
    with a.mapped() as view:
        view *= 2
    with pytest.raises(ValueError, match="read-only"):
        view[:] = 5
    assert_all(a, 2)


@pytest.mark.parametrize("count", [1000, 1 << 20])
@pytest.mark.parametrize("alias", [lambda v: v[:], lambda v: v.reshape(2, -1)[0], memoryview])
def test_an_alias_of_a_view_cannot_change_the_array_later(context, count, alias):
    a = context.array(np.ones(count, "f"))
    with a.mapped() as view:
        kept = alias(view)
        view *= 2
    float(a.sum())
    kept[0] = 5
    assert_all(a, 2)
    a += 1
    assert_all(a, 3)
    assert kept[0] == 5


def test_parts_are_mapped_together_and_left_behind_in_any_order(context):
    m, kept = context.eval("float[4][300]"), []
    for round_ in 1, 2:
        with m[0].mapped() as first, m[2].mapped("r") as third:
            with m[1].mapped("w") as second:
                second[:] = round_
                kept += first[:], second[:]
            first += 10
            assert not third.any()
        for alias in kept:
            alias[:] = -1
        assert np.asarray(m).mean(axis=1).tolist() == [10 * round_, round_, 0, 0]


def test_a_large_view_is_the_host_copy_itself(context):
    a, addresses = context.eval("float[1048576]"), set()
    for _ in range(3):
        with a.mapped("w") as view:
            addresses.add(view.ctypes.data)
    assert len(addresses) == 1


# ---- Exports ----


def test_an_array_is_ordinary_again_once_its_last_tensor_has_gone():
    with pk.Context(memory_limit="8M") as context:
        arrays = [context.eval("float[262144]") for _ in range(20)]
        for i, a in enumerate(arrays):
            a.fill(i).__dlpack__()
        assert [a[0] for a in arrays] == list(range(20))


def test_mapping_an_array_that_was_exported_blocks_no_launch(context, module):
    a, b, out = (
        context.array(np.ones(8, "f")),
        context.array(np.ones(8, "f")),
        context.eval("float[1]"),
    )
    a.__dlpack__()
    with a.mapped("r"):
        module.kernel("first")(1, 1)(np.uint64(b.pointer).tobytes(), out)
    assert out[0] == 1
    b.free()


@pytest.mark.gpu
def test_asking_for_the_cuda_array_interface_shares_nothing():
    cupy = pytest.importorskip("cupy")
    with pk.Context(memory_limit="8M") as context:
        taken = context.eval("float[262144]").fill(3)
        theirs = cupy.asarray(taken)
        taken.free()
        arrays = [context.eval("float[262144]") for _ in range(40)]
        for i, a in enumerate(arrays):
            assert hasattr(a.fill(i), "__cuda_array_interface__")
            if i % 2:
                a.free()
        assert [a[0] for a in arrays[::2]] == list(range(0, 40, 2))
        assert theirs.get().mean() == 3


# ---- Pools ----

RESIDENT = """
import os, time, numpy as np, polykern as pk
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20
def grow():
    for i in range(30):
        a = pk.eval(f"float[{4_000_000 + i * 200_000}]")
        with a.mapped("w") as view:
            view[:] = 1
        (a + 1)[0]
(pk.eval("float[4000000]") + 1)[0]
before = resident()
"""
# A sanitizer keeps freed memory, and its shadow of it.
sanitized = pytest.mark.skipif("san" in os.environ.get("LD_PRELOAD", ""), reason="sanitized")


@sanitized
@pytest.mark.parametrize(
    "step, most",
    [
        ("pk.synchronize()", 160),
        ("pk.cudaDeviceSynchronize()", 160),
        ("pk.cudaDeviceReset()", 40),
        ("for _ in range(100): resident() - before < 160 or time.sleep(0.1)", 160),
    ],
)
def test_idle_pools_shrink(run_python, step, most):
    result = run_python("-c", f"{RESIDENT}grow()\n{step}\nprint(resident() - before)")
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) < most


# ---- Kernels and modules ----

ADD = 'extern "C" __global__ void k(float *x) { *x += 1; }'
COUNT = "__device__ int n; __global__ void k(float *x) { *x = ++n; }"
CHURN = f"""
import os, polykern as pk
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 10
x, ptx = pk.eval("float[1]"), pk.buildkernel({ADD!r}, "k").ptx
def kernel(i):
    code = ptx.replace("0f3F800000", "0f%08X" % (0x3F800000 + i))
    return pk.bindkernel(code.encode(), "k", "pointer")
def module(i):
    return pk.buildmodule({COUNT!r}).kernel("k")
def storing(i):
    source = "__device__ float v; __global__ void k(float **t) {{ v = 1; *t = &v; }}"
    return lambda *_: lambda _: pk.buildmodule(source).kernel("k")(1, 1)(pk.eval("long[1]"))
"""


@sanitized
@pytest.mark.parametrize("build", ["kernel", "module", "storing"])
def test_dropped_code_is_unloaded(run_python, build):
    loop = f"""
for i in range(400):
    {build}(i)(1, 1)(x)
    pk.synchronize()
    if i == 200:
        before = resident()
print(resident() - before)"""
    result = run_python("-c", CHURN + loop)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) < 200 * 20


def test_unloading_spares_what_can_still_be_seen():
    with pk.Context() as context:
        x, y = context.eval("float[1]"), context.eval("float[1]")
        context.buildkernel(COUNT, "k")(1, 1)(x)
        module = context.buildmodule(COUNT + " ")
        module.kernel("k")(1, 1)(x)
        variable, held = module.variable("n"), context.buildkernel(ADD, "k")(1, 1)
        del module
        for _ in range(150):
            context.buildmodule(COUNT + "  ").kernel("k")(1, 1)(y)
            held(x)
        assert (x[0], y[0], variable[0]) == (151, 1, 1)
        context.buildkernel(COUNT, "k")(1, 1)(x)
        assert x[0] == 2
