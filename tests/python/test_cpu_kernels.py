"""CUDA C++ that leans on each part of the CPU back end. A GPU must pass these too."""

import math

import numpy as np
import pytest


def run(ctx, source, shape, *arrays):
    """Runs the kernel `k`, whose parameters are all pointers, and returns their contents."""
    on_device = [ctx.array(array) for array in arrays]
    ctx.buildkernel(source, "k", ", ".join(["pointer"] * len(arrays)))(*shape)(*on_device)
    return [np.asarray(array) for array in on_device]


# Each function of a positive x, and its reference.
MATHS = {
    "exp(-x / 99)": lambda x: np.exp(-x / 99),
    "log(x)": np.log,
    "log1p(x)": np.log1p,
    "sqrt(x)": np.sqrt,
    "rsqrt(x)": lambda x: 1 / np.sqrt(x),
    "cbrt(x)": np.cbrt,
    "pow(x, T(-1.75))": lambda x: x**-1.75,
    "sin(x * 1048576)": lambda x: np.sin(x * 1048576),
    "cos(x * 1048576 * 1048576)": lambda x: np.cos(x * 2**40),
    "tan(x)": np.tan,
    "atan2(x, T(-3))": lambda x: np.arctan2(x, -3),
    "tanh(x)": np.tanh,
    "asinh(x)": np.arcsinh,
    "erf(x)": np.vectorize(math.erf),
    "lgamma(x + 4)": lambda x: np.vectorize(math.lgamma)(x + 4),
    "fmod(x, T(0.375))": lambda x: np.fmod(x, 0.375),
    "hypot(x, T(2))": lambda x: np.hypot(x, 2),
    "round(x)": lambda x: np.floor(x + 0.5),
}


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_the_maths_library_is_accurate(ctx, name, dtype):
    x = np.geomspace(1e-3, 300, 200).astype(dtype)
    body = "".join(f"out[{i} * 200 + threadIdx.x] = {call};\n" for i, call in enumerate(MATHS))
    source = (
        f"typedef {name} T; __global__ void k(T *in, T *out) {{ T x = in[threadIdx.x]; {body} }}"
    )
    _, out = run(ctx, source, (1, 200), x, np.zeros((len(MATHS), 200), dtype))
    for row, (call, reference) in zip(out, MATHS.items(), strict=True):
        expected = reference(x.astype(np.float64))
        np.testing.assert_allclose(row, expected, rtol=8 * np.finfo(dtype).eps, err_msg=call)


def test_half_and_bfloat16_pairs_compute(ctx):
    source = """
    #include <cuda_fp16.h>
    #include <cuda_bf16.h>
    __global__ void k(float2 *in, float2 *out) {
        int t = threadIdx.x;
        __half2 h = __float22half2_rn(in[t]);
        __nv_bfloat162 b = __float22bfloat162_rn(in[t]);
        out[t] = __half22float2(__hfma2(h, __lowhigh2highlow(h), __hneg2(h)));
        out[32 + t] = __bfloat1622float2(__hmul2(__hadd2(b, b), __lowhigh2highlow(b)));
        out[64 + t] = __half22float2(__hlt2(h, __lowhigh2highlow(h)));
        out[96 + t] = make_float2(h.x / __half(4), b.x < b.y ? b.x - b.y : __habs(b.y));
    }"""
    x = np.random.default_rng(1).integers(-9, 9, (32, 2)).astype(np.float32)
    _, out = run(ctx, source, (1, 32), x, np.zeros((4, 32, 2), np.float32))
    a, b = x.T
    last = np.stack([a / 4, np.where(a < b, a - b, abs(b))], 1)
    np.testing.assert_array_equal(
        out, [x * x[:, ::-1] - x, 2 * x * x[:, ::-1], x < x[:, ::-1], last]
    )


def test_every_kind_of_memory_is_reached_through_one_pointer(ctx):
    source = """
    __constant__ short table[4] = {-5, 6, -7, 8};
    __device__ int counts[3] = {10, 20};
    __device__ int *second = &counts[1];
    __device__ __noinline__ int fetch(const int *p, int i) { return p[i] + 1000 * __isShared(p); }
    __global__ void k(int4 *out) {
        __shared__ int fixed[33];
        extern __shared__ int4 sized[];
        int t = threadIdx.x, mine[8];
        for (int i = 0; i < 8; i++) mine[i] = t * i;
        fixed[t] = -t;
        sized[t] = make_int4(t, 2 * t, 3 * t, table[t % 4]);
        __syncthreads();
        out[t] = sized[32 - t];
        out[33 + t] = make_int4(fetch(mine, t % 8), fetch(fixed, 32 - t), fetch(counts, t % 3),
                                fetch(second, 0));
    }"""
    (out,) = run(ctx, source, (1, 33, 33 * 16), np.zeros((2, 33, 4), np.int32))
    assert out[0, ::-1].tolist() == [[t, 2 * t, 3 * t, [-5, 6, -7, 8][t % 4]] for t in range(33)]
    assert out[1].tolist() == [[t * (t % 8), 968 + t, [10, 20, 0][t % 3], 20] for t in range(33)]


def test_threads_and_blocks_are_numbered_in_three_dimensions(ctx):
    source = """__global__ void k(int *out) {
        int b = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        int t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, lane;
        asm("mov.u32 %0, %%laneid;" : "=r"(lane));
        out[b * 105 + t] += 100 * b + lane;
    }"""
    (out,) = run(ctx, source, ((2, 3, 4), (3, 5, 7)), np.zeros((24, 105), np.int32))
    np.testing.assert_array_equal(out, 100 * np.arange(24)[:, None] + np.arange(105) % 32)


def test_lanes_shuffle_vote_match_and_reduce(ctx):
    odd = range(1, 32, 2)
    cases = {
        "__shfl_sync(~0u, t, 11, 8)": lambda t: t // 8 * 8 + 3,
        "__shfl_up_sync(~0u, t, 3, 16)": lambda t: t - 3 if t % 16 >= 3 else t,
        "__shfl_down_sync(~0u, t, 5, 8)": lambda t: t + 5 if t % 8 < 3 else t,
        "__shfl_xor_sync(~0u, t * 0.5, 9) * 2": lambda t: t ^ 9,
        "__ballot_sync(~0u, t % 2)": lambda _: sum(1 << t for t in odd),
        "__all_sync(0xffu << t / 8 * 8, t < 12)": lambda t: t < 8,
        "__any_sync(0xffu << t / 8 * 8, t < 12)": lambda t: t < 16,
        "__uni_sync(0xffu << t / 8 * 8, t < 12)": lambda t: t // 8 != 1,
        "__match_any_sync(~0u, t / 4)": lambda t: 15 << t // 4 * 4,
        "t % 2 ? __reduce_add_sync(0xaaaaaaaa, t) : 0": lambda t: t % 2 * sum(odd),
        "__reduce_min_sync(~0u, 7 - t)": lambda _: -24,
        "__syncthreads_and(t < 31) + 2 * __syncthreads_or(t == 4)": lambda _: 2,
    }
    body = "".join(f"out[{i} * 32 + t] = {call};\n" for i, call in enumerate(cases))
    source = f"__global__ void k(long long *out) {{ int t = threadIdx.x; {body} }}"
    (out,) = run(ctx, source, (1, 32), np.zeros((len(cases), 32), np.int64))
    for row, (call, model) in zip(out, cases.items(), strict=True):
        assert row.tolist() == [model(t) for t in range(32)], call


def test_atomics_lose_nothing_across_blocks(ctx):
    source = """__global__ void k(int *ints, double *sum, float *floats) {
        __shared__ unsigned count;
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (threadIdx.x == 0) count = 0;
        __syncthreads();
        if (atomicInc(&count, 999) == blockDim.x - 1) atomicAdd(ints, 1);
        atomicMin(ints + 1, 5 - i);
        atomicMax((unsigned *)ints + 2, i);
        atomicXor(ints + 3, i * 77);
        atomicAdd(sum, i);
        atomicAdd(floats, 0.5f);
        int *bits = (int *)floats + 1, seen = *bits, old;
        do old = seen;
        while ((seen = atomicCAS(bits, old, __float_as_int(__int_as_float(old) + 1))) != old);
    }"""
    n = 100 * 50
    ints, total, floats = run(
        ctx, source, (100, 50), np.zeros(4, np.int32), np.zeros(1), np.zeros(2, np.float32)
    )
    assert ints.tolist() == [100, 6 - n, n - 1, np.bitwise_xor.reduce(np.arange(n) * 77)]
    assert total[0] == n * (n - 1) / 2
    assert floats.tolist() == [n / 2, n]


def test_named_barriers_pair_a_producer_with_a_consumer(ctx):
    source = """__global__ void k(int *out) {
        __shared__ int slot[32];
        int lane = threadIdx.x % 32;
        for (int round = 1; round <= 50; round++)
            if (threadIdx.x >= 32) {
                slot[lane] = round * lane;
                asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
            } else {
                asm volatile("bar.sync 1, 64;" ::: "memory");
                out[lane] += slot[31 - lane];
                asm volatile("bar.arrive 2, 64;" ::: "memory");
            }
    }"""
    (out,) = run(ctx, source, (1, 64), np.zeros(32, np.int32))
    assert out.tolist() == [1275 * (31 - lane) for lane in range(32)]


def test_a_switch_sends_each_lane_its_own_way(ctx):
    arms = "".join(
        f"case {i}: out[t] = out[t] * {i + 2} + out[{40 + i}]; break;" for i in range(20)
    )
    source = f"__global__ void k(int *out) {{ int t = threadIdx.x; switch (t % 23) {{ {arms} }} }}"
    (out,) = run(ctx, source, (1, 40), np.arange(60, dtype=np.int32))
    assert out[:40].tolist() == [
        t * (t % 23 + 2) + 40 + t % 23 if t % 23 < 20 else t for t in range(40)
    ]


def test_printf_formats_its_arguments(run_python):
    source = r"""__global__ void k(int n) {
        printf("%d|%5.2f|%-4s|%lld|%c|%#x|%u%%\n", -n, n / 4.0f, "ab", 1ll << 40, 'z', 255, n);
    }"""
    script = f"import polykern as pk; pk.buildkernel({source!r}, 'k', 'sint32')(1, 2)(7)"
    result = run_python("-c", script + "; pk.synchronize()")
    assert result.stdout == "-7| 1.75|ab  |1099511627776|z|0xff|7%\n" * 2, result.stderr


def test_printf_takes_widths_and_precisions_from_its_arguments(run_python):
    source = r"""__global__ void k(int n) { printf("%*d|%.*f|%.*s\n", n, 7, n, 0.5, n, "abcd"); }"""
    script = f"""import polykern as pk
with pk.Context(backend="cpu") as ctx:
    for n in (3, -3):
        ctx.buildkernel({source!r}, "k")(1, 1)(n)
        ctx.synchronize()"""
    result = run_python("-c", script)
    assert result.stdout == "  7|0.500|abc\n7  |0.500000|abcd\n", result.stderr


def test_a_copy_keeps_its_value_when_its_source_moves_on(ctx):
    source = r"""
    __global__ void k(int *out) {
        int before, last, swapped;
        asm volatile(R"({
            .reg .s32 a, b, spare, n, square, previous, kept, seven;
            .reg .pred more, first;
            mov.s32 a, %3; mov.s32 b, 100; mov.s32 n, 0; mov.s32 %0, -1;
        again:
            mul.lo.s32 square, n, n;
            setp.eq.s32 first, n, 0;
            @!first mov.s32 %0, previous;
            mov.s32 previous, square;
            mov.s32 spare, a; mov.s32 a, b; mov.s32 b, spare;
            mov.s32 kept, n;
            add.s32 n, n, 1;
            mov.s32 seven, 7;
            setp.le.s32 more, n, %3;
            @more bra again;
            popc.b32 %1, seven;
            mad.lo.s32 %1, kept, seven, %1;
            mov.s32 %2, a;
        })" : "=r"(before), "=r"(last), "=r"(swapped) : "r"(threadIdx.x));
        out[threadIdx.x] = before, out[40 + threadIdx.x] = last, out[80 + threadIdx.x] = swapped;
    }"""
    (out,) = run(ctx, source, (1, 40), np.zeros((3, 40), np.int32))
    t = np.arange(40)
    expected = [np.where(t, (t - 1) ** 2, -1), 7 * t + 3, np.where(t % 2, t, 100)]
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("int", np.int32), ("unsigned", np.uint32), ("long long", np.int64), ("size_t", np.uint64)],
)
def test_rising_and_falling_indices_cross_a_limit_at_the_right_lane(ctx, name, dtype):
    source = f"""typedef {name} T;
    __global__ void k(T *starts, T *limits, int *out) {{
        T start = starts[blockIdx.x], limit = limits[blockIdx.y];
        T up = start + threadIdx.x, down = start - threadIdx.x;
        out[(blockIdx.y * gridDim.x + blockIdx.x) * 32 + threadIdx.x] =
            (up < limit) + 2 * (up <= limit) + 4 * (up == limit) +
            8 * (down < limit) + 16 * (down <= limit) + 32 * (down == limit);
    }}"""
    near = np.array([-33, -32, -31, -5, -1, 0, 1, 9, 30, 31, 32]).astype(dtype)
    edges = np.concatenate([near, near + dtype(64), near + dtype(np.iinfo(dtype).max)])
    count = len(edges)
    out = np.zeros((count, count, 32), np.int32)
    *_, out = run(ctx, source, ((count, count), 32), edges, edges, out)
    lanes, limit = np.arange(32, dtype=dtype), edges[:, None, None]
    up, down = (
        (index < limit) + 2 * (index <= limit) + 4 * (index == limit)
        for index in (edges[:, None] + lanes, edges[:, None] - lanes)
    )
    np.testing.assert_array_equal(out, up + 8 * down)
