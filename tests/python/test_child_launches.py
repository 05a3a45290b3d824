"""Launches from kernels, which CUDA calls dynamic parallelism."""

import json
import subprocess

import numpy as np
import pytest
from command import run_command
from locations import NVCC

import polykern as pk

SOURCE = """
__device__ int rounds;
__global__ void add(int *to, const int *from, int delay) {
    for (long long start = clock64(); clock64() - start < delay;) {}
    to[threadIdx.x] += from[threadIdx.x];
}
__global__ void count() { rounds++; }
__global__ void parent(int *y, int *x, int n, int delay) {
    cudaStream_t own;
    cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    add<<<1, n, 0, own>>>(y, x, delay);
    cudaStreamDestroy(own);
    count<<<1, 1, 0, cudaStreamTailLaunch>>>();
}
__global__ void twice(int *to, const int *from) { to[threadIdx.x] = 2 * from[threadIdx.x] % 1001; }
"""

TREE = """
__global__ void tree(int *leaves, const int *weights, int depth, int index) {
    if (depth == 0) leaves[index] = weights[index] + 1;
    for (int i = 0; i < 2 && depth; i++) tree<<<1, 1>>>(leaves, weights, depth - 1, 2 * index + i);
}
"""

HARDER = """
struct Pair { int *to; const int *from; };
__global__ void by_struct(Pair p) { *p.to = *p.from; }
__global__ void first(int *a, const int *b) { *a = *b; }
__global__ void second(const int *a, int *b) { *b = *a; }
__global__ void packs(int *a, int *b, int *unused) { by_struct<<<1, 1>>>(Pair{a, b}); }
__global__ void chooses(int *a, int *b, int *flag) {
    if (*flag) first<<<1, 1>>>(a, b); else second<<<1, 1>>>(a, b);
}
__device__ void (*volatile chosen)(int *, const int *) = first;
__global__ void points(int *a, int *b) { chosen<<<1, 1>>>(a, b); }
__global__ void copies(int *a, int *b) { cudaMemcpyAsync(a, b, 4, cudaMemcpyDeviceToDevice, 0); }
"""


def test_a_childs_accesses_count_as_its_parents(tmp_path):
    (tmp_path / "k.cu").write_text(SOURCE + TREE + HARDER)
    done = run_command("inspect", tmp_path / "k.cu", "--arch=90", "--json")
    (unit,) = json.loads(done.stdout)["units"]
    written = {
        k["name"]: {p["name"] for p in k["parameters"] if p["access"] == "inout"}
        for k in unit["kernels"]
    }
    assert unit["has_cubin"]
    assert (written["parent"], written["tree"]) == ({"y"}, {"leaves"})
    assert "a" in written["packs"] and "unused" not in written["packs"]
    assert all({"a", "b"} <= written[name] for name in ("chooses", "points", "copies"))


def test_the_cpu_refuses_only_the_kernel_that_launches():
    with pk.Context(backend="cpu") as cu:
        module = cu.buildmodule(SOURCE)
        y = cu.array([1, 2], np.int32)
        module.kernel("add")(1, 2)(y, y, 0)
        assert np.asarray(y).tolist() == [2, 4]
        with pytest.raises(pk.UnsupportedError, match="'parent' launches kernels.*only a GPU"):
            module.kernel("parent")
        with pytest.raises(pk.UnsupportedError, match="'tree' launches kernels"):
            cu.buildkernel(TREE, "tree")


def check_tree(ctx, tree):
    leaves, weights = ctx.zeros(16, "int32"), np.arange(16, dtype=np.int32)
    tree(1, 1)(leaves, ctx.array(weights), 4, 0)
    assert np.array_equal(leaves, weights + 1)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "options",
    [[], ["-rdc=true"], ["-dlto"], ["-G"], ["-arch=sm_75"], ["--compiler=nvcc"]],
    ids=" ".join,
)
def test_a_kernel_launches_itself(ctx, options):
    if "--compiler=nvcc" in options and not NVCC:
        pytest.skip("needs nvcc")
    check_tree(ctx, ctx.buildkernel(TREE, "tree", options=options))


@pytest.mark.gpu
def test_a_child_may_be_in_another_source(ctx):
    start = """__global__ void tree(int *, const int *, int, int);
    __global__ void start(int *l, const int *w, int d, int i) { tree<<<1, 1>>>(l, w, d, i); }"""
    check_tree(ctx, ctx.buildmodule([start, TREE]).kernel("start"))


@pytest.mark.gpu
@pytest.mark.parametrize("arguments", [[], ["--arch=75"]], ids=["cubin", "ptx"])
def test_a_bundle_keeps_a_launch(ctx, tmp_path, arguments):
    (tmp_path / "k.cu").write_text(TREE)
    assert run_command("compile", tmp_path, "-o", tmp_path / "k.pkb", *arguments).returncode == 0
    check_tree(ctx, ctx.bindkernel(str(tmp_path / "k.pkb"), "tree"))


@pytest.mark.gpu
@pytest.mark.skipif(not NVCC, reason="needs nvcc")
@pytest.mark.parametrize("flags", [["-ptx"], ["-cubin", "-dlink", "-arch=native"]], ids=" ".join)
def test_a_launch_in_nvccs_file_binds(ctx, tmp_path, flags):
    (tmp_path / "k.cu").write_text(TREE)
    subprocess.run([NVCC, "-rdc=true", *flags, "k.cu", "-o", "k.out"], cwd=tmp_path, check=True)
    check_tree(ctx, ctx.bindkernel(str(tmp_path / "k.out"), "tree"))


@pytest.mark.gpu
def test_less_plain_launches_run(ctx):
    module = ctx.buildmodule(HARDER)
    for name, extra in [("packs", [None]), ("chooses", [ctx.array([1], np.int32)]),
                        ("points", []), ("copies", [])]:  # fmt: skip
        a, b = ctx.array([0], np.int32), ctx.array([5], np.int32)
        module.kernel(name)(1, 1)(a, b, *extra)
        assert a[0] == 5, name


@pytest.mark.gpu
@pytest.mark.parametrize(("delay", "others"), [(200_000, 1), (0, 30)])
def test_later_work_waits_for_the_children_in_a_replayed_loop(ctx, delay, others):
    module = ctx.buildmodule(SOURCE)
    parent, twice = module.kernel("parent")(1, 1), module.kernel("twice")(1, 8)
    x, y = np.arange(8, dtype=np.int32), np.zeros(8, np.int32)
    on_x, on_y = ctx.array(x), ctx.array(y)
    for _ in range(200):
        parent(on_y, on_x, 8, delay)
        y += x
        for _ in range(others):
            twice(on_x, on_y)
            twice(on_y, on_x)
            x = 2 * y % 1001
            y = 2 * x % 1001
    assert np.array_equal(on_y, y) and np.array_equal(on_x, x)
    assert module.variable("rounds")[0] == 200


@pytest.mark.gpu
def test_a_slow_child_is_ordered_with_each_kind_of_neighbour(ctx):
    module = ctx.buildmodule(SOURCE)
    parent, twice = module.kernel("parent")(1, 1), module.kernel("twice")(1, 8)
    x, y, seen, ones = (ctx.array([n] * 8, np.int32) for n in (5, 0, 0, 1))
    twice(seen, ones)  # so that no later call has to load or upload anything
    parent(y, x, 8, 20_000_000)
    twice(x, ones)  # overwrites what the child reads
    twice(seen, y)  # reads what the child writes
    assert module.variable("rounds")[0] == 1  # which only the other child writes
    assert (x[0], y[0], seen[0]) == (2, 5, 10)


@pytest.mark.gpu
def test_a_kernel_may_give_itself_a_changed_record(ctx):
    source = """struct Pair { int *to; const int *from; };
    __global__ void k(Pair p, int swaps) {
        if (swaps) k<<<1, 1>>>(Pair{(int *)p.from, p.to}, 0); else *p.to = *p.from;
    }"""
    a, b = ctx.array([1], np.int32), ctx.array([2], np.int32)
    ctx.buildkernel(source, "k")(1, 1)({"to": a, "from": b}, 1)
    assert (a[0], b[0]) == (1, 1)
