"""Kernels that declare their block or their clusters, and launches that give clusters."""

import pickle
import random

import numpy as np
import pytest
from timing import repeat_until

PTX = """.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 x) {directive}
{{
    .reg .b64 a;
    ld.param.u64 a, [x];
    red.add.u32 [a], 1;
    ret;
}}
"""
# seen[0] counts launches, and seen[1] the blocks that ran with other attributes than their own.
COUNTER = """extern "C" __global__ void {attribute} {name}(int *seen) {{
    unsigned n;
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(n));
    {body}
    if (!threadIdx.x && !blockIdx.x) atomicAdd(seen, 1);
    if (n != {size}) atomicAdd(seen + 1, 1);
}}
"""
KINDS = {
    "plain": ("", 1, ""),
    "bounded": ("__launch_bounds__(32)", 1, ""),
    "two": ("__cluster_dims__(2, 1, 1)", 2, ""),
    "four": ("__cluster_dims__(4, 1, 1)", 4, ""),
    "local": ("", 1, "volatile unsigned stack[2000]; stack[n * 1999] = n; n = stack[1999];"),
    "shared": ("", 1, "volatile __shared__ unsigned s[12000]; s[11999] = n; n = s[11999];"),
    "heap": ("", 1, "void *volatile p = malloc(8); n += !p; free(p);"),
    "printing": ("", 1, 'if (!n) printf("never");'),
}


@pytest.mark.parametrize(
    "directive, good, bad, message",
    [
        (".reqntid 4, 2", (1, (4, 2)), (1, 8), r"block must be \(4, 2, 1\)"),
        (".maxntid 8", (1, 8), (1, 9), "from 1 to 8"),
        (".explicitcluster .reqnctapercluster 2", (2, 4), (3, 4), "multiple of the cluster's, 2"),
        (".reqnctapercluster 1, 2", ((1, 2), 4), (2, 4), "y size is 1"),
    ],
)
def test_a_launch_against_the_rules_is_refused_at_the_call(hopper, directive, good, bad, message):
    kernel = hopper.bindkernel(PTX.format(directive=directive).encode(), "k", "pointer")
    x = hopper.eval("int[1]")
    for _ in range(20):
        for _ in range(4):
            kernel(*good)(x)
        with pytest.raises(ValueError, match=message):
            kernel(*bad)(x)
        hopper.synchronize()
    assert x[0] == 80 * 8


@pytest.mark.parametrize("block", [1, 8])
def test_block_size_declares_the_block_and_makes_the_grid_count_clusters(hopper, block):
    directive = ".blocksareclusters .reqntid 8, 1, 1 .reqnctapercluster 2, 1, 1"
    ptx = PTX.format(directive=directive).replace("8.0", "9.0")
    x = hopper.eval("int[1]")
    hopper.bindkernel(ptx.encode(), "k", "pointer")(3, block)(x)
    assert x[0] == 3 * 2 * 8


@pytest.mark.gpu
@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("names", [["plain", "bounded", "two", "four"], list(KINDS)])
def test_no_attribute_passes_from_one_launch_to_another(hopper, names, repeats):
    module = hopper.buildmodule(
        "".join(
            COUNTER.format(name=f"k_{name}", attribute=attribute, size=size, body=body)
            for name, (attribute, size, body) in KINDS.items()
        )
    )
    launches = [module.kernel(f"k_{name}")(4, 1) for name in names]
    draw = random.Random(1)
    burst = draw.choices(launches, k=20) * 500 if repeats else draw.choices(launches, k=10000)
    seen = hopper.eval("int[2]")
    for launch in burst:
        launch(seen)
    assert seen.tolist() == [10000, 0]


# ---- cluster= ----

CLUSTERS = """#include <cooperative_groups.h>
namespace cg = cooperative_groups;
__global__ void rotate(int *out) {
    __shared__ int own;
    cg::cluster_group cluster = cg::this_cluster();
    own = blockIdx.y * gridDim.x + blockIdx.x;
    cluster.sync();
    out[own] = *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
    cluster.sync();
}
__global__ void tally(int *seen, int size) {
    if (!blockIdx.x) atomicAdd(seen, 1);
    if (__clusterSizeInBlocks() != size) atomicAdd(seen + 1, 1);
}
__global__ void together(int *out) {
    atomicAdd(out, __clusterSizeInBlocks());
    cg::this_grid().sync();
    out[1 + blockIdx.x] = *(volatile int *)out;
}
"""


@pytest.fixture
def clusters(hopper):
    return hopper.buildmodule(CLUSTERS)


@pytest.mark.parametrize("size", [1, 2, 8, 16])
def test_a_launch_gives_the_size_of_its_clusters(clusters, size):
    out = np.zeros(32, "i4")
    clusters.kernel("rotate")(32, 1, cluster=size)(out)
    assert out.tolist() == np.roll(np.arange(32).reshape(-1, size), -1, 1).ravel().tolist()


def test_clusters_have_dimensions_and_go_with_streams_and_grid_syncs(hopper, clusters):
    out, stream = np.zeros(8, "i4"), hopper.cudaStreamCreate()
    rotate = clusters.kernel("rotate")((4, 2), 1, 0, stream, cluster=(2, 2))
    rotate(out)
    assert out.tolist() == [1, 4, 3, 6, 5, 0, 7, 2]
    assert "in clusters of (2, 2, 1)" in repr(rotate)
    out[:] = 0
    clusters.kernel("together")(4, 1, cluster=2)(out)
    assert out.tolist() == [8] * 5 + [0] * 3


@pytest.mark.parametrize("repeats", [False, True])
def test_each_launch_of_a_loop_keeps_its_own_cluster(hopper, clusters, repeats):
    tally, seen = clusters.kernel("tally"), hopper.eval("int[2]")
    launches = [(tally(4, 1, cluster=size), size or 1) for size in (None, 1, 2, 4)]
    draw = random.Random(1)
    burst = draw.choices(launches, k=20) * 100 if repeats else draw.choices(launches, k=2000)
    before = hopper.stats()["replayed"]

    def run():
        seen[:] = 0
        for launch, size in burst:
            launch(seen, size)
        assert seen.tolist() == [2000, 0]
        return not repeats or hopper.stats()["replayed"] > before

    repeat_until(run)


@pytest.mark.parametrize(
    "directive, grid, keywords, message",
    [
        ("", 6, {"cluster": 4}, "x size is 6, and must be a multiple of the cluster's, 4"),
        ("", 64, {"cluster": 32}, "the cluster has 32 blocks, and the limit is (8|16)"),
        ("", 512, {"cluster": 256}, "the cluster's x size is 256"),
        ("", 4, {"cluster": (2, 0)}, "the cluster's y size is 0"),
        ("", 4, {"cluster": "2"}, "the cluster is a number or a sequence"),
        ("", 4, {"clusters": 2}, "no keyword 'clusters'"),
        (".reqnctapercluster 2", 4, {"cluster": 4}, r"must be \(2, 1, 1\), as the kernel declares"),
        (".maxclusterrank 4", 8, {"cluster": 8}, "the cluster has 8 blocks, and the limit is 4"),
        (".explicitcluster", 4, {}, "launch it with cluster="),
    ],
)
def test_a_wrong_cluster_is_refused(hopper, directive, grid, keywords, message):
    kernel = hopper.bindkernel(PTX.format(directive=directive).encode(), "k", "pointer")
    with pytest.raises((ValueError, TypeError), match=message):
        kernel(grid, 1, **keywords)
    x = hopper.eval("int[1]")
    kernel(4, 1, cluster=2)(x)
    assert x[0] == 4


def test_a_pickle_keeps_the_cluster(hopper):
    kernel = hopper.bindkernel(PTX.format(directive="").encode(), "k", "pointer")
    assert "clusters of (2, 1, 1)" in repr(pickle.loads(pickle.dumps(kernel(4, 1, cluster=2))))
