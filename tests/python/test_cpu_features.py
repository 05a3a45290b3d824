"""The features of CUDA C++ that take more than one instruction. A GPU must pass these too."""

import numpy as np
import pytest
from command import run_command
from test_cpu_kernels import run

import polykern as pk

RANDOM = np.random.default_rng(6)


def small(*shape, dtype=np.float32):
    """Numbers whose products and sums are exact in every format."""
    return RANDOM.integers(-3, 4, shape).astype(dtype)


@pytest.fixture
def cpu():
    with pk.Context(backend="cpu") as context:
        yield context


def test_wmma_multiplies_in_every_shape_type_and_layout(ctx):
    shapes = [(16, 16, 16), (32, 8, 16), (8, 32, 16)]
    types = [
        ("half", "half"),
        ("half", "float"),
        ("__nv_bfloat16", "float"),
        ("signed char", "int"),
    ]
    cases = [(*shape, a, a, c) for shape in shapes for a, c in types]
    cases += [(16, 16, 8, "precision::tf32", "float", "float"), (8, 8, 4, *["double"] * 3)]
    calls = "".join(
        f"product<{', '.join(map(str, case))}, {layouts}>(in, out + 1024 * n++, tiles);"
        for case in cases
        for layouts in ("row_major, col_major", "col_major, row_major")
    )
    source = """
    #include <cuda_bf16.h>
    #include <mma.h>
    #include <type_traits>
    using namespace nvcuda::wmma;
    template <int M, int N, int K, class F, class T, class S, class LA, class LB>
    __noinline__ __device__ void product(const float *in, float *out, double *tiles) {
        constexpr bool by_rows = std::is_same<LA, row_major>::value;
        T *a = (T *)tiles, *b = (T *)(tiles + 1024);
        S *c = (S *)(tiles + 2048);
        for (int i = threadIdx.x; i < 1024; i += 32) {
            int turned = i % 32 * 32 + i / 32;
            a[by_rows ? i : turned] = in[i], b[by_rows ? turned : i] = in[1024 + i];
            c[i] = in[2048 + i];
        }
        __syncwarp();
        fragment<matrix_a, M, N, K, F, LA> x;
        fragment<matrix_b, M, N, K, F, LB> y;
        fragment<accumulator, M, N, K, S> z;
        load_matrix_sync(x, a, 32), load_matrix_sync(y, b, 32);
        load_matrix_sync(z, c, 32, mem_row_major);
        mma_sync(z, x, y, z);
        for (int i = 0; i < z.num_elements; i++) z.x[i] += z.x[i];
        store_matrix_sync(c, z, 32, by_rows ? mem_row_major : mem_col_major);
        __syncwarp();
        for (int i = threadIdx.x; i < 1024; i += 32) out[i] = c[by_rows ? i : i % 32 * 32 + i / 32];
        __syncwarp();
    }
    __global__ void k(float *in, float *out) {
        __shared__ __align__(32) double tiles[3072];
        int n = 0;
        CALLS
    }""".replace("CALLS", calls)
    a, b, c = matrices = small(3, 32, 32)
    _, out = run(ctx, source, (1, 32), matrices, np.zeros((len(cases), 2, 32, 32), np.float32))
    for (m, n, k, *_), results in zip(cases, out, strict=True):
        expected = 2 * (a[:m, :k] @ b[:k, :n] + c[:m, :n])
        np.testing.assert_array_equal(results[:, :m, :n], [expected] * 2)


def test_copied_tiles_feed_mma_through_ldmatrix(ctx):
    source = r"""
    __global__ void k(short *a, short *b, float *c) {
        __shared__ __align__(16) short sa[16][16], sb[16][8];
        int lane = threadIdx.x;
        auto at = [](void *p) { return (unsigned)__cvta_generic_to_shared(p); };
        float d[4] = {};
        for (int k = 0; k < 64; k += 16) {
            short *row = &sa[lane % 16][lane / 16 * 8];
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                         :: "r"(at(row)), "l"(a + lane % 16 * 64 + k + lane / 16 * 8));
            if (lane < 16)  // Rows past the end of b are zeros, and are not read.
                asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;"
                             :: "r"(at(sb[lane])), "l"(b + (k + lane) * 8),
                                "r"(k + lane < 56 ? 16 : 0));
            asm volatile("cp.async.wait_all;" ::: "memory");
            __syncwarp();
            unsigned x[4], y[2];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(at(row)));
            asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                         : "=r"(y[0]), "=r"(y[1]) : "r"(at(sb[lane % 16])));
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3},"
                         "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                         : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                         : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
            __syncwarp();
        }
        for (int i = 0; i < 4; i++) c[(lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = d[i];
    }"""
    a, b = small(16, 64, dtype=np.float16), small(56, 8, dtype=np.float16)
    *_, c = run(ctx, source, (1, 32), a, b, np.zeros((16, 8), np.float32))
    np.testing.assert_array_equal(c, a[:, :56].astype(np.float32) @ b)


def test_pipelines_and_barriers_hand_data_over(ctx):
    source = """
    #include <cooperative_groups.h>
    #include <cooperative_groups/memcpy_async.h>
    #include <cuda/barrier>
    #include <cuda/pipeline>
    namespace cg = cooperative_groups;
    #pragma nv_diag_suppress static_var_with_dynamic_init
    __global__ void k(int *in, int *out) {
        __shared__ __align__(16) int stage[2][64];
        __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
        __shared__ cuda::barrier<cuda::thread_scope_block> bar;
        auto block = cg::this_thread_block();
        int t = threadIdx.x, sum = 0;
        if (t == 0) init(&bar, 64);
        auto pipe = cuda::make_pipeline(block, &state);
        for (int i = 0, fetched = 0; i < 5; i++) {
            for (; fetched < min(i + 2, 5); fetched++) {
                pipe.producer_acquire();
                cuda::memcpy_async(block, stage[fetched % 2], in + 64 * fetched, 256, pipe);
                pipe.producer_commit();
            }
            pipe.consumer_wait();
            sum += stage[i % 2][63 - t];
            pipe.consumer_release();
        }
        out[t] = sum;
        block.sync();
        cuda::memcpy_async(block, stage[0], in, cuda::aligned_size_t<16>(256), bar);
        bar.arrive_and_wait();
        out[64 + t] = stage[0][t ^ 37];
        if (t % 2) {  // Lanes of one warp wait for each other from different branches.
            bar.arrive_and_wait();
            out[128 + t] = stage[1][t - 1];
        } else {
            out[128 + t] = stage[1][t] = in[t];
            bar.wait(bar.arrive());
        }
        block.sync();
        cg::memcpy_async(block, stage[0], in + 64, 256);
        cg::wait(block);
        out[192 + t] = stage[0][63 - t];
    }"""
    x = RANDOM.integers(0, 1000, (5, 64), np.int32)
    _, out = run(ctx, source, (1, 64), x, np.zeros((4, 64), np.int32))
    expected = [x.sum(0)[::-1], x[0, np.arange(64) ^ 37], x[0, ::2].repeat(2), x[1, ::-1]]
    np.testing.assert_array_equal(out, expected)


def test_groups_reduce_scan_and_sync_their_grid(ctx):
    source = """
    #include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    #include <cooperative_groups/scan.h>
    namespace cg = cooperative_groups;
    __global__ void k(int *in, int *out) {
        auto grid = cg::this_grid();
        auto block = cg::this_thread_block();
        int t = grid.thread_rank(), n = grid.size(), x = in[t];
        out[t] = cg::reduce(cg::tiled_partition<8>(block), x, cg::plus<int>());
        out[n + t] = cg::inclusive_scan(cg::tiled_partition<64>(block), x);
        auto same = cg::labeled_partition(cg::tiled_partition<32>(block), t % 3);
        out[2 * n + t] = cg::reduce(same, (float)x, cg::greater<float>());
        for (int round = 0; round < 3; round++) {
            x = in[(t + 200) % n];
            grid.sync();
            in[t] = x;
            grid.sync();
        }
    }"""
    x = RANDOM.integers(0, 1000, 768, np.int32)
    moved, out = run(ctx, source, (6, 128), x, np.zeros((3, 768), np.int32))
    label = np.arange(768) // 32 * 3 + np.arange(768) % 3
    np.testing.assert_array_equal(out[0], x.reshape(-1, 8).sum(1).repeat(8))
    np.testing.assert_array_equal(out[1], x.reshape(-1, 64).cumsum(1).ravel())
    np.testing.assert_array_equal(out[2], [x[label == own].max() for own in label])
    np.testing.assert_array_equal(moved, np.roll(x, -600))


def test_cub_sorts_scans_and_counts(ctx):
    source = """
    #include <cub/cub.cuh>
    struct Less { __device__ bool operator()(int a, int b) { return a < b; } };
    #define USE(name, ...) __shared__ __VA_ARGS__::TempStorage name##_s; __VA_ARGS__ name(name##_s)
    __global__ void k(int *in, int *out) {
        USE(load, cub::BlockLoad<int, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>);
        USE(radix, cub::BlockRadixSort<int, 128, 4>);
        USE(merge, cub::BlockMergeSort<int, 128, 4>);
        USE(scan, cub::BlockScan<int, 128>);
        USE(reduce, cub::BlockReduce<double, 128>);
        USE(histogram, cub::BlockHistogram<int, 128, 4, 512>);
        __shared__ cub::WarpScan<long long, 16>::TempStorage warps[8];
        __shared__ int counts[512];
        int t = threadIdx.x, x[4], y[4];
        auto fresh = [&] { for (int i = 0; i < 4; i++) y[i] = x[i]; };
        auto keep = [&](int row) { cub::StoreDirectBlocked(t, out + 512 * row, y); };
        load.Load(in, x);
        fresh(), radix.SortDescending(y), keep(0);
        fresh(), merge.Sort(y, Less()), keep(1);
        scan.ExclusiveSum(x, y), keep(2);
        fresh(), histogram.Histogram(y, counts), __syncthreads();
        cub::LoadDirectBlocked(t, counts, y), keep(3);
        long long before;
        cub::WarpScan<long long, 16>(warps[t / 16]).InclusiveSum(x[0], before);
        out[2048 + t] = before;
        double total = reduce.Sum((double)x[1]);
        if (t == 0) out[2048 + 128] = total;
    }"""
    x = RANDOM.integers(0, 512, 512, np.int32)
    _, out = run(ctx, source, (1, 128), x, np.zeros((5, 512), np.int32))
    expected = [np.sort(x)[::-1], np.sort(x), x.cumsum() - x, np.bincount(x, minlength=512)]
    np.testing.assert_array_equal(out[:4], expected)
    np.testing.assert_array_equal(out[4, :128], x[::4].reshape(8, 16).cumsum(1).ravel())
    assert out[4, 128] == x[1::4].sum()


def test_lanes_call_through_different_pointers(ctx):
    source = """
    struct Pair { int low; double high; };
    __device__ Pair twice(int x), down(int x);
    __device__ Pair (*table[])(int) = {twice, down, down};
    __device__ Pair twice(int x) { return {2 * x, 0.5}; }
    __device__ Pair down(int x) {
        Pair rest = x ? table[x % 5 ? 1 : 0](x - 1) : Pair{};
        return {rest.low + x, rest.high + 1};
    }
    __global__ void k(int *out) {
        Pair result = table[threadIdx.x % 3](threadIdx.x);
        out[threadIdx.x] = result.low * 100 + 2 * result.high;
    }"""

    def down(x):
        return 2 if x == 0 else 100 * x + 2 + (down if x % 5 else twice)(x - 1)

    def twice(x):
        return 200 * x + 1

    (out,) = run(ctx, source, (1, 40), np.zeros(40, np.int32))
    assert out.tolist() == [(down if t % 3 else twice)(t) for t in range(40)]


def test_objects_with_virtual_functions_outlive_their_kernel(ctx):
    module = ctx.buildmodule("""
    struct Shape { virtual int area() const = 0; virtual ~Shape() {} };
    struct Square : Shape {
        int side;
        Square(int side) : side(side) {}
        int area() const override { return side * side; }
    };
    struct Stack : Shape {
        Shape *top, *bottom;
        Stack(int n) : top(new Square(n)), bottom(new Square(2)) {}
        ~Stack() { delete top; delete bottom; }
        int area() const override { return top->area() + bottom->area(); }
    };
    __device__ Shape *shapes[200];
    __global__ void make() {
        int t = blockIdx.x * 50 + threadIdx.x;
        shapes[t] = t % 3 ? (Shape *)new Square(t) : new Stack(t);
    }
    __global__ void use(int *out) {
        out[threadIdx.x] = shapes[threadIdx.x]->area();
        delete shapes[threadIdx.x];
    }
    """)
    out = ctx.array(np.zeros(200, np.int32))
    module.kernel("make")(4, 50)()
    module.kernel("use")(1, 200)(out)
    assert out.tolist() == [t * t + 4 * (t % 3 == 0) for t in range(200)]


def test_the_heap_runs_out_and_is_reused(ctx):
    source = """__global__ void k(int *out) {
        for (int i = 0; i < 40; i++) {
            volatile char *bytes = (char *)malloc(1 << 20);
            out[0] += bytes && (size_t)bytes % 16 == 0 && (bytes[(1 << 20) - 1] = 1);
            free((void *)bytes);
        }
        out[1] = !malloc(1ull << 40);
        free(nullptr);
        void *odd = malloc(1), *aligned = __nv_aligned_device_malloc(8, 512);
        out[2] = odd && aligned && (size_t)aligned % 512 == 0;
        free(odd), free(aligned);
    }"""
    assert run(ctx, source, (1, 1), np.zeros(3, np.int32))[0].tolist() == [40, 1, 1]


def test_locks_pass_between_lanes_warps_and_blocks(ctx):
    source = """__global__ void k(int *lock, volatile int *total) {
        __shared__ volatile int turn;
        if (threadIdx.x == 0) turn = 69;
        if (threadIdx.x >= 70) return;
        __syncthreads();
        while (turn != threadIdx.x) {}
        turn = threadIdx.x - 1;
        while (atomicCAS(lock, 0, 1)) {}
        __threadfence();
        *total += threadIdx.x;
        __threadfence();
        atomicExch(lock, 0);
    }"""
    _, total = run(ctx, source, (5, 96), np.zeros(1, np.int32), np.zeros(1, np.int32))
    assert total[0] == 5 * sum(range(70))


@pytest.mark.parametrize(
    "wait",
    [
        "if (threadIdx.x == 0) while (*arrived < gridDim.x) {}",
        "while (*arrived < gridDim.x) __nanosleep(100);",
        "while (__syncthreads_or(*arrived < gridDim.x)) {}",
        "while (__syncthreads_or(*arrived < gridDim.x)) __syncthreads();",
    ],
)
def test_blocks_wait_for_later_blocks(ctx, wait):
    source = """__global__ void k(volatile int *arrived, int *seen) {
        if (threadIdx.x == 0) atomicAdd((int *)arrived, 1);
        WAIT
        __syncthreads();
        seen[blockIdx.x] = *arrived;
    }"""
    _, seen = run(
        ctx, source.replace("WAIT", wait), (40, 64), np.zeros(1, np.int32), np.zeros(40, np.int32)
    )
    assert seen.tolist() == [40] * 40


def test_an_address_knows_its_space(ctx):
    source = """
    __constant__ int fixed[2];
    __device__ int variable;
    __noinline__ __device__ int space(const void *p) {
        return __isConstant(p) ? 1 : __isGridConstant(p) ? 2 : __isGlobal(p) ? 3 : 0;
    }
    __global__ void k(int *const __grid_constant__ out) {
        out[0] = space(fixed + out[0]), out[1] = space(&out), out[2] = space(&variable);
    }"""
    spaces = run(ctx, source, (1, 1), np.ones(3, np.int32))[0].tolist()
    # In such a function, a GPU calls the parameter global in some runs and not in others.
    assert spaces == [1, 2, 3] or (ctx.backend == "cuda" and spaces == [1, 3, 3])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("int *p = new int[3]; out[0] = (long)p; p[out[1] + 3] = 1;", "offset 12 of an allocation"),
        ("void *p = malloc(8); free(p); free(p);", "freed what malloc did not give"),
        ("out[0] = ((long (*)(long))out[1])(3);", "called through a pointer to no function"),
    ],
)
def test_a_misused_pointer_is_a_fault(cpu, body, message):
    with pytest.raises(pk.FaultError, match=message):
        run(cpu, f"__global__ void k(long *out) {{ {body} }}", (1, 1), np.zeros(2, np.int64))


def test_a_bundle_for_sm_90_runs_with_its_waits_for_dependent_launch(cpu, tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void k(int *x) { x[threadIdx.x] += 2; }")
    run_command("compile", tmp_path / "k.cu", "-o", tmp_path / "k.pkb", "--arch", "90")
    kernel, x = cpu.bindkernel(str(tmp_path / "k.pkb"), "k"), cpu.DeviceArray("int", 2)
    kernel(1, 2)(x)
    assert "griddepcontrol.wait" in kernel.ptx
    assert x.tolist() == [2, 2]


def test_variadic_functions_kernel_addresses_and_grid_numbers(ctx):
    module = ctx.buildmodule("""
    __device__ __noinline__ double sum(int n, ...) {
        va_list more;
        va_start(more, n);
        double total = 0;
        while (n--) total += va_arg(more, int) * va_arg(more, double);
        va_end(more);
        return total;
    }
    __global__ void other() {}
    __device__ void (*pointer)() = other;
    __global__ void k(double *out) {
        unsigned long long grid;
        asm volatile("mov.u64 %0, %%gridid;" : "=l"(grid));
        out[0] = sum(2, 3, 0.5, 4, 2.0) + sum(0), out[1] = pointer && pointer == other;
        out[2] = grid;
    }""")
    first, second = np.zeros((2, 3))
    for out in (first, second):
        module.kernel("k")(1, 1)(out)
    # On a GPU a kernel's address is null, unless the code is relocatable.
    assert first[:2].tolist() == [9.5, ctx.backend == "cpu"]
    assert first[2] != second[2]
