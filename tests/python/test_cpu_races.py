"""check=race finds races in shared memory and reads of what was never written."""

import numpy as np
import pytest

import polykern as pk

# Each kernel is on one line, but for the first. `s` is filled, and all threads have seen that.
BUGS = {
    "read_after_write": "s[t] = t + 1;\n x[t] = s[(t + 32) % 64];",
    "write_after_read": "x[t] = s[63 - t]; if (t == 63) s[63] = 5;",
    "write_after_write": "if (t % 32 == 0) s[0] = t + 1;",
    "between_lanes": "s[t] = t + 1; x[t] = s[t ^ 1];",
    "lanes_store_differently": "if (t < 8) s[0] = t / 4 + 1;",
    "syncwarp_is_no_barrier": "s[t] = t + 1; __syncwarp(); x[t] = s[63 - t];",
    "mask_leaves_out_the_writer": "s[t] = t + 1; __syncwarp(t & 16 ? ~0xffff : 0xffff);"
    " x[t] = s[t ^ 16];",
    "atomic_and_plain": "atomicAdd(s, 1); if (t == 63) x[0] = s[0];",
    "cleared_too_late": "if (t == 0) s[0] = 9; __syncwarp(); atomicAdd(s, 1);",
    "volatile_and_plain_between_warps": "s[t] = t + 1; x[t] = v[63 - t];",
    "flag_with_no_fence": "if (t == 0) { s[1] = 5; v[0] = 1; }"
    " if (t == 32) { while (!v[0]) {} x[0] = s[x[1] + 1]; }",
    "barrier_of_one_warp": 's[t] = t + 1; asm volatile("bar.sync %0, 32;" :: "r"(t / 32 + 1)'
    ' : "memory"); x[t] = s[63 - t];',
    "bytes_and_words": "if (t == 0) ((char *)s)[6] = 1; if (t == 32) x[0] = s[1];",
    "generic_pointer": "int *p = x[64] ? x : s; p[t] = t + 1; x[t] = p[63 - t];",
    "second_round": "for (int i = 1; i < x[64] + 3; i++) { s[t] = i; __syncthreads();"
    " x[t] += s[63 - t]; }",
}
SOUND = {
    "barrier": "s[t] = t + 1; __syncthreads(); x[t] = s[63 - t];",
    "syncwarp": "s[t] = t + 1; __syncwarp(); x[t] = s[t ^ 1];",
    "shuffle": "s[t] = t + 1; int u = __shfl_xor_sync(~0u, t, 1); x[t] = s[u];",
    "chain_of_meetings": "if (t == 0) s[0] = 1; if (t < 2) __syncwarp(3);"
    " if (t == 1 || t == 2) __syncwarp(6); if (t == 2) x[0] = s[0];",
    "volatile_warp": "s[t] = 1; if (t < 16) for (int d = 16; d; d /= 2) v[t] += v[t + d];",
    "same_value": "s[0] = 7; x[t] = s[x[64]];",
    "neighbouring_bytes": "((char *)s)[t] = t + 1;",
    "writer_has_exited": "s[t] = t + 1; if (t >= 32) return; __syncthreads(); x[t] = s[t + 32];",
    "fenced_flag": "if (t == 0) { s[1] = 5; __threadfence_block(); v[0] = 1; }"
    " if (t == 32) { while (!v[0]) {} __threadfence_block(); x[0] = s[1]; }",
    "lock_in_global_memory": "int *lock = x + 65 + blockIdx.x; while (atomicCAS(lock, 0, 1)) {}"
    " __threadfence(); s[0]++; __threadfence(); atomicExch(lock, 0);",
}
UNWRITTEN = {
    "read_unwritten": "x[t] = s[t + 1];",
    "add_to_unwritten": "atomicAdd(s + 64, 1);",
    "left_by_another_block": "if (blockIdx.x == 0) s[64] = 1; __syncthreads(); x[t] = s[64];",
}
SOURCE = "".join(
    f'extern "C" __global__ void {name}(int *x) {{ __shared__ int s[65]; volatile int *v = s;'
    f" int t = threadIdx.x; s[t] = 0; __syncthreads(); {body} __syncthreads(); x[t] += s[t]; }}\n"
    for name, body in {**BUGS, **SOUND, **UNWRITTEN}.items()
)


@pytest.fixture(scope="module")
def watched(request):
    compiler = getattr(request, "param", "libtcc")
    with pk.Context(backend="cpu", check="race", cpu_compiler=compiler) as context:
        yield context, context.buildmodule(SOURCE)


def run(context, module, name, blocks=1):
    module.kernel(name)(blocks, 64)(context.array(np.zeros(70, np.int32)))
    context.synchronize()


@pytest.mark.parametrize("watched", ["libtcc", "system"], indirect=True)
def test_a_report_names_both_lines_both_threads_and_the_offset(watched):
    with pytest.raises(pk.FaultError) as caught:
        run(*watched, "read_after_write")
    assert str(caught.value) in [  # either warp may go first
        f"kernel 'read_after_write' has a race in block (0, 0, 0), thread ({t}, 0, 0): "
        f"kernel.cu:1: it writes offset {4 * t} of shared memory, which thread ({32 - t}, 0, 0) "
        "read at kernel.cu:2, with no barrier between them"
        for t in (0, 32)
    ]
    run(*watched, "barrier")


@pytest.mark.parametrize("name", BUGS)
def test_a_race_is_found(watched, name):
    with pytest.raises(pk.FaultError, match="has a race"):
        run(*watched, name)


@pytest.mark.parametrize("name", SOUND)
def test_sound_code_passes(watched, name):
    run(*watched, name, blocks=3)


@pytest.mark.parametrize("name", UNWRITTEN)
def test_a_read_of_what_the_block_never_wrote_is_found(watched, name):
    message = r"read uninitialised memory .*kernel.cu:\d+: it reads offset 256 of shared memory"
    with pytest.raises(pk.FaultError, match=message):
        run(*watched, name, blocks=2)


def test_races_are_not_looked_for_by_default():
    with pk.Context(backend="cpu") as context:
        run(context, context.buildmodule(SOURCE), "read_after_write")
