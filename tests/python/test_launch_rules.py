"""Kernels that declare their block or their clusters."""

import random

import pytest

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
