"""Launch shapes, shared memory, and what kernels print."""

import re

import numpy as np
import pytest

SHAPE = """__global__ void shape(unsigned *out) {
    unsigned all[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
    for (int i = 0; i < 6; i++) out[i] = all[i];
}"""
SHARED = """__global__ void k(int last, int *out) {
    __shared__ volatile int fixed[4];
    extern __shared__ volatile char dynamic[];
    fixed[last & 3] = 40;
    dynamic[last] = 2;
    *out = fixed[last & 3] + dynamic[last];
}"""


@pytest.mark.parametrize(
    ("grid", "block", "expected"),
    [
        (3, 88.0, [3, 1, 1, 88, 1, 1]),
        ([2], (4.0, 5), [2, 1, 1, 4, 5, 1]),
        (np.array([2, 3, 4]), range(5, 8), [2, 3, 4, 5, 6, 7]),
        (0, 32, [0] * 6),
        ((2, 0), 32, [0] * 6),
    ],
)
def test_shape_reaches_the_kernel(ctx, grid, block, expected):
    out = ctx.eval("uint32[6]")
    ctx.buildkernel(SHAPE, "shape")(grid, block)(out)
    assert out.tolist() == expected


def test_bad_shape_states_the_limit(ctx):
    kernel = ctx.buildkernel(SHAPE, "shape")
    for shape, error, reason in [
        ((1, 0), ValueError, "0 threads, and this kernel takes from 1 to 1024"),
        ((1, (32, 33)), ValueError, "1056 threads, and this kernel takes from 1 to 1024"),
        ((1, (1, 1, 65)), ValueError, "block's z size is 65, and the limit is 64"),
        ((2**32 + 1, 1), ValueError, "grid's x size is 4294967297, and the limit is 2147483647"),
        (((1, 65536), 1), ValueError, "grid's y size is 65536, and the limit is 65535"),
        ((-1, 1), ValueError, "grid: -1"),
        ((1, 1.5), ValueError, "block: 1.5"),
        (((), 1), ValueError, "1 to 3 dimensions, not 0"),
        (((1, 1, 1, 1), 1), ValueError, "1 to 3 dimensions, not 4"),
        (("1", 1), TypeError, "string"),
        ((1, 1, -1), ValueError, "shared memory: -1"),
        ((1,), TypeError, r"kernel\(grid, block"),
    ]:
        with pytest.raises(error, match=f"kernel 'shape': .*{reason}"):
            kernel(*shape)


def test_launch_bounds_limit_the_block(ctx):
    kernel = ctx.buildkernel("__global__ void __launch_bounds__(64) k() {}", "k")
    kernel(1, 64)()
    with pytest.raises(ValueError, match="from 1 to 64"):
        kernel(1, 65)


def test_empty_grid_still_checks_its_arguments(ctx):
    with pytest.raises(TypeError, match="uint32"):
        ctx.buildkernel(SHAPE, "shape")(0, 1)(ctx.eval("float[6]"))


def test_shared_memory_goes_up_to_the_devices_limit(ctx):
    kernel = ctx.buildkernel(SHARED, "k")
    with pytest.raises(ValueError, match="16 of static") as caught:
        kernel(1, 1, 2**32)
    most = int(re.search(r"limit of (\d+)", str(caught.value))[1]) - 16
    for size in 49152, most:
        out = ctx.eval("int[1]")
        kernel(1, 1, size)(size - 1, out)
        assert out[0] == 42
    with pytest.raises(ValueError, match="over the limit"):
        kernel(1, 1, most + 1)


def test_configured_kernel_is_reusable_and_counts_every_call(ctx):
    kernel = ctx.buildkernel("__global__ void add(int *x) { ++*x; }", "add")
    x, run = ctx.eval("int[1]"), kernel(1, 1)
    run(x)(x)
    run(x)
    with pytest.raises(TypeError):
        run()
    assert (x[0], kernel.launchCount) == (3, 4)


def test_printf_reaches_a_pipe_with_no_wait_before_exit(run_python):
    source = '__global__ void k(int n) { printf("got %d\\n", n); }'
    result = run_python("-c", f"import polykern as pk; pk.buildkernel({source!r}, 'k')(1, 1)(7)")
    assert (result.returncode, result.stdout, result.stderr) == (0, "got 7\n", "")


def test_printf_is_out_once_synchronize_returns(ctx, capfd):
    ctx.buildkernel('__global__ void k() { printf("here"); }', "k")(1, 1)()
    ctx.synchronize()
    assert capfd.readouterr().out == "here"
