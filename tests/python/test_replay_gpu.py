"""What only a GPU's graphs have: programmatic edges, and the captured kernels of libraries."""

import sys
import threading

import numpy as np
import pytest
from command import run_command
from timing import repeat_until

import polykern as pk

pytestmark = pytest.mark.gpu

# Each producer writes long after it has started, and long after most of its blocks have ended. With
# `early`, it also lets its dependents start at once. The read before the write puts the old value
# in the cache of every multiprocessor.
SLEEPERS = r"""
extern "C" __global__ void produce(int *x, int value, int cycles, int early) {
#if __CUDA_ARCH__ >= 900
    if (early) asm volatile("griddepcontrol.launch_dependents;");
#endif
    if (__ldg(x) == -1 || blockIdx.x) return;
    for (long long start = clock64(); clock64() - start < cycles;) {}
    *x = value;
}
extern "C" __global__ void pass_on(int *x) {}
extern "C" __global__ void check(int *__restrict__ wrong, const int *__restrict__ a,
                                 const int *__restrict__ b, int value) {
    if (*a != value || __ldg(b) != value) atomicAdd(wrong, 1);
}
static __global__ void hidden(int *x) { ++*x; }
"""
SIGNATURES = {
    "produce": "x: inout pointer sint32, value: sint32, cycles: sint32, early: sint32",
    "pass_on": "x: inout pointer sint32",
    "check": "wrong: inout pointer sint32, a: in pointer sint32, b: in pointer sint32, v: sint32",
}


@pytest.fixture
def no_other_gpu_library(monkeypatch):
    """With those and a second thread, as under xdist, library calls are not replayed."""
    for name in ("torch", "cupy", "jax", "numba", "cuda"):
        monkeypatch.delitem(sys.modules, name, raising=False)


def load_sleepers(ctx, form, folder):
    if form == "source":
        return [ctx.buildkernel(SLEEPERS, name) for name in SIGNATURES]
    path = folder / f"sleepers.{form}"
    if form == "ptx":
        with pk.Context(backend="cpu") as cpu:
            path.write_text(cpu.buildkernel(SLEEPERS, "check").ptx)
    else:
        (folder / "sleepers.cu").write_text(SLEEPERS)
        assert run_command("compile", folder / "sleepers.cu", "-o", path).returncode == 0
    return [ctx.bindkernel(str(path), f"{name}({types})") for name, types in SIGNATURES.items()]


@pytest.mark.parametrize("form", ["source", "ptx", "pkb"])
def test_a_replayed_kernel_sees_what_a_sleeping_producer_wrote(ctx, form, tmp_path):
    produce, pass_on, check = load_sleepers(ctx, form, tmp_path)
    a, b, copy, wrong = (ctx.DeviceArray("int", 1) for _ in range(4))

    def loop():
        for value in range(1, 1000):
            early = value % 2
            produce(200, 1)(a, value, 20000, early)
            produce(200, 1)(b, value, 10000 + value % 3 * 10000, early)
            check(200, 32)(wrong, a, b, value)  # It has two parents.
            produce(200, 1)(a, -value - 1, 20000, early)
            pass_on(1, 1)(a)
            copy.copyFrom(a)
            check(200, 32)(wrong, copy, a, -value - 1)
            produce(200, 1)(a, 0, 20000, early)
            a[0] = b[0] = 7  # These must land after the producer's write.
            check(200, 32)(wrong, a, b, 7)
        assert wrong[0] == 0
        return ctx.stats()["replayed"] > 10000

    repeat_until(loop)


def test_a_replayed_kernel_sees_a_constant_that_was_just_written(ctx):
    module = ctx.buildmodule("""__constant__ int step[1];
        __global__ void add(long long *sums) { sums[blockIdx.x] += step[0]; }""")
    add, step = module.kernel("add")(200, 1), module.variable("step")

    def loop():
        sums = ctx.DeviceArray("int64", 200)
        for value in range(3000):
            step[0] = value
            add(sums)
        assert sums.tolist() == [sum(range(3000))] * 200
        return ctx.stats()["replayed"] > 3000

    repeat_until(loop)


def assert_replayed_with_the_same_bits(program, least, matmul="library"):
    """`program` gives a list of arrays. A run of it must replay `least` kernels."""
    with pk.Context(replay="off", matmul=matmul) as plain:
        expected = [np.asarray(a).tobytes() for a in program(plain)]
    with pk.Context(matmul=matmul) as context:

        def run():
            before = context.stats()["replayed"]
            assert [np.asarray(a).tobytes() for a in program(context)] == expected
            return context.stats()["replayed"] - before >= least

        repeat_until(run)


def random(context, dtype, *shape):
    values = np.random.default_rng(1).standard_normal(shape) / np.sqrt(shape[-1])
    return context.array(values.astype(dtype))


@pytest.mark.parametrize("written", ["input", "gain", "weight", "residual"])
def test_a_replayed_linear_layer_sees_what_a_sleeping_producer_wrote(written):
    """It starts before the kernels ahead of it end, and loads its parameters at once."""

    def program(context):
        produce, pass_on, _ = load_sleepers(context, "source", None)
        shapes = {"input": (1, 256), "gain": (256,), "weight": (512, 256), "residual": (1, 512)}
        arrays = {name: random(context, "float32", *shape) for name, shape in shapes.items()}
        x, gain, weight, residual = arrays.values()
        target, input_bits = (a.reshape(-1).view("int32") for a in (arrays[written], x))
        for i in range(1000):
            produce(200, 1)(target, int(np.float32(i).view("int32")), 20000, 1)
            pass_on(1, 1)(input_bits)
            residual += context.nn.linear(context.nn.rms_norm(x, 256, gain), weight)
        return [residual]

    assert_replayed_with_the_same_bits(program, least=1000, matmul="kernel")


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("m", "n"), [(64, 64), (48, 768), (256, 256), (100, 301), (2000, 40)])
@pytest.mark.usefixtures("no_other_gpu_library")
def test_products_are_replayed(dtype, m, n):
    def program(context):
        h, weights = random(context, dtype, m, n), random(context, dtype, 5, n, n)
        for i in range(300):
            h = context.tanh(h @ weights[i % 5]) + h * 0.5
        return [h, h.T @ h]

    assert_replayed_with_the_same_bits(program, least=200)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.usefixtures("no_other_gpu_library")
def test_products_are_replayed_while_their_addresses_and_sizes_drift(dtype):
    def program(context):
        rows, w = random(context, dtype, 1000, 4096), random(context, dtype, 4096, 72)
        results = []
        for i in range(600):
            skipped = i // 200  # It changes the alignment, and with that the library's kernel.
            results.append(rows[i : i + 64 + i % 3, skipped:] @ w[skipped:])
        return results

    assert_replayed_with_the_same_bits(program, least=100)


@pytest.mark.usefixtures("no_other_gpu_library")
def test_blas_and_sparse_are_replayed():
    n, csr, int32 = 100, 1, 2

    def program(context):
        blas, a = context.BLAS, random(context, "float32", n, 30 * n)
        x, y, c = (random(context, "float32", size) for size in (n, n, n * n))
        offsets = context.array(np.arange(n + 1, dtype=np.int32))
        for i in range(300):
            blas.cublasSgemm(0, 0, n, n, 30 * n, 1, a, n, a, 30 * n, 0.5, c, n)
            blas.cublasSgemv(0, n, n, 0.1, c, n, x, 1, 0, y, 1)
            blas.cublasSaxpy(n, 1 / (1 + i), y, 1, x, 1)
            context.SPARSE.cusparseSpMV(
                0, 0.1, n, n, n, offsets, offsets, c, int32, 0, 0, y, 0, 0.9, x, 3, csr
            )
        return [x, y, c]

    assert_replayed_with_the_same_bits(program, least=600)


@pytest.mark.parametrize("library", ["polykern", "torch"])
def test_another_thread_may_synchronise_the_device_during_library_calls(library, request):
    torch = pytest.importorskip("torch") if library == "torch" else None
    if not torch:
        request.getfixturevalue("no_other_gpu_library")
    ctx = pk.Context(matmul="library")
    rows, w = random(ctx, "float32", 3000, 64), random(ctx, "float32", 64, 64)
    out, done, errors = ctx.DeviceArray("float", 64, 64), threading.Event(), []

    def synchronise():
        try:
            with pk.Context() as other:
                while not done.wait(0.0002):
                    (torch.cuda.synchronize if torch else other.cudaDeviceSynchronize)()
        except (pk.Error, RuntimeError) as error:
            errors.append(error)

    thread = threading.Thread(target=synchronise)
    thread.start()
    for i in range(20000):
        ctx.matmul(rows[i % 2900 : i % 2900 + 64], w, out=out)
    done.set()
    thread.join()
    assert not errors
    np.testing.assert_array_equal(out, rows[19999 % 2900 :][:64] @ w)
    ctx.close()
