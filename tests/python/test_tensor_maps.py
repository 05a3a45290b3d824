"""Tensor maps move the right boxes, on the CPU and on a Hopper GPU, and are ordered like arrays."""

import importlib.util
import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import polykern as pk

SOURCE = r"""
#include <cuda.h>
#include <stdint.h>
#define MAP const __grid_constant__ CUtensorMap
#define SHARED(p) (uint32_t) __cvta_generic_to_shared(p)
#define LOAD(rank, extra, coordinates) "cp.async.bulk.tensor." rank ".shared::cluster.global" \
    ".mbarrier::complete_tx::bytes" extra " [%0], [%1, {" coordinates "}], [%2]"
enum { TILE_BYTES = 2048 };
struct alignas(1024) Tile {
    unsigned char bytes[TILE_BYTES];
    uint64_t barrier;
    __device__ void expect(int count) {
        for (int i = 0; i < TILE_BYTES; i++)
            bytes[i] = 0xee;
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(SHARED(&barrier)) : "memory");
        asm volatile("fence.proxy.async;" ::: "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(SHARED(&barrier)),
                     "r"(count) : "memory");
    }
    __device__ void wait() {
        for (int done = 0, tries = 0; !done; tries++) {
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0;"
                         "selp.b32 %0, 1, 0, p; }" : "=r"(done) : "r"(SHARED(&barrier)) : "memory");
            if (tries > 1000000)
                __trap();
        }
    }
    __device__ void load(const CUtensorMap *map, int x, int y, int count) {
        expect(count);
        asm volatile(LOAD("2d", "", "%3, %4") ";" ::"r"(SHARED(bytes)), "l"(map),
                     "r"(SHARED(&barrier)), "r"(x), "r"(y) : "memory");
        wait();
    }
    __device__ void dump(unsigned char *out) {
        for (int i = 0; i < TILE_BYTES; i++)
            out[i] = bytes[i];
    }
};
#define STORE(instruction, map, x, y) \
    asm volatile(instruction ".bulk_group [%0, {%2, %3}], [%1]; cp.async.bulk.commit_group;" \
                 "cp.async.bulk.wait_group 0;" ::"l"(map), "r"(SHARED(tile.bytes)), "r"(x), "r"(y) \
                 : "memory")

__global__ void load(MAP map, int x, int y, int count, unsigned char *out) {
    __shared__ Tile tile;
    tile.load(&map, x, y, count);
    tile.dump(out);
}
__global__ void load5(MAP map, int count, unsigned char *out) {
    __shared__ Tile tile;
    tile.expect(count);
    asm volatile(LOAD("5d", "", "0, 1, 0, 2, 1") ";" ::"r"(SHARED(tile.bytes)), "l"(&map),
                 "r"(SHARED(&tile.barrier)) : "memory");
    tile.wait();
    tile.dump(out);
}
__global__ void __cluster_dims__(2) multicast(MAP map, int count, unsigned char *out) {
    __shared__ Tile tile;
    tile.expect(count);
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    if (blockIdx.x == 1)
        asm volatile(LOAD("2d", ".multicast::cluster", "0, 1") ", %3;" ::"r"(SHARED(tile.bytes)),
                     "l"(&map), "r"(SHARED(&tile.barrier)), "h"((unsigned short)3) : "memory");
    tile.wait();
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    tile.dump(out + blockIdx.x * TILE_BYTES);
}
__global__ void move(MAP from, MAP to, int x, int y, int count) {
    __shared__ Tile tile;
    tile.load(&from, 0, 0, count);
    STORE("cp.async.bulk.tensor.2d.global.shared::cta", &to, x, y);
}
struct Pair { int count; CUtensorMap from, to; };
__global__ void add_pair(const __grid_constant__ Pair p) {
    __shared__ Tile tile;
    tile.load(&p.from, 0, 0, p.count);
    STORE("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add", &p.to, 0, 0);
}
__global__ void load_by_pointer(const CUtensorMap *map, int count, unsigned char *out) {
    __shared__ Tile tile;
    tile.load(map, 0, 0, count);
    tile.dump(out);
}
__global__ void add(MAP from, MAP to, int count) {
    __shared__ Tile tile;
    tile.load(&from, 0, 0, count);
    STORE("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add", &to, 0, 0);
}
"""


def build(cu):
    if cu.backend == "cuda" and cu.getdevice(0).properties.computeCapabilityMajor < 9:
        pytest.skip("needs a GPU with tensor maps")
    return cu.buildmodule(SOURCE, options=["-arch=sm_90"]).kernel


@pytest.fixture(scope="module")
def kernel(cu):
    return build(cu)


def numbers(*shape, dtype="float32"):
    return (np.arange(np.prod(shape)).reshape(shape) % 251 + 1).astype(dtype)


def same(a, b):
    np.testing.assert_array_equal(np.asarray(a), b)


def load(kernel, tensor_map, x, y, expected):
    """Gives all of the kernel's tile, as elements like those of the expected box."""
    out = np.zeros(2048, "uint8")
    kernel("load")(1, 1)(tensor_map, x, y, expected.nbytes, out)
    return out.view(expected.dtype)


def assert_loads(kernel, tensor_map, x, y, expected):
    same(load(kernel, tensor_map, x, y, expected)[: expected.size], expected.ravel())


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "float32", "float64", "complex64"])
def test_a_box_is_filled_with_zeros_outside_the_array(cu, kernel, dtype):
    a = numbers(6, 48, dtype=dtype)
    tensor_map, padded = cu.TensorMap(cu.array(a)[:, :37], (4, 32)), np.pad(a[:, :37], 32)
    for x, y in (0, 0), (16, 4), (-16, -1):
        assert_loads(kernel, tensor_map, x, y, padded[32 + y : 36 + y, 32 + x : 64 + x])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_or_with_nan(cu, kernel, dtype):
    tensor_map = cu.TensorMap(cu.ones((1, 8), dtype), (2, 8), fill="nan", l2_promotion=128)
    assert_loads(kernel, tensor_map, 0, 0, np.array([[1] * 8, [np.nan] * 8], dtype))


def test_views_and_orders_keep_their_strides(cu, kernel):
    a = numbers(12, 16)
    on_device, by_columns = cu.array(a), cu.DeviceArray("float", 16, 12, "F")
    by_columns[...] = a.T
    assert_loads(kernel, cu.TensorMap(on_device[1::3, 4:], (3, 8)), 4, 1, a[4::3, 8:])
    assert_loads(kernel, cu.TensorMap(on_device.T, (8, 2)), 4, 1, a[1:3, 4:12])
    assert_loads(kernel, cu.TensorMap(by_columns, (8, 2)), 4, 1, a[1:3, 4:12])
    assert_loads(
        kernel, cu.TensorMap(on_device, (5, 4), element_strides=(2, 1)), 0, 1, a[1:6:2, :4]
    )
    repeated = cu.broadcast_to(on_device[2], (5, 16))
    assert_loads(kernel, cu.TensorMap(repeated, (2, 4)), 0, 3, a[[2, 2], :4])


def test_five_dimensions(cu, kernel):
    a, out = numbers(3, 4, 1, 3, 8), np.zeros(2048, "uint8")
    box = a[1:3, 2:4, :, 1:3, :4]
    kernel("load5")(1, 1)(cu.TensorMap(cu.array(a), box.shape), box.nbytes, out)
    same(out.view("float32")[: box.size], box.ravel())


@pytest.mark.parametrize(("swizzle", "row"), [(32, 32), (64, 64), (128, 128), (128, 32), (64, 48)])
def test_a_swizzle_permutes_units_of_16_bytes(cu, kernel, swizzle, row):
    a = numbers(16, row, dtype="uint8")
    expected = np.full((128, 16), 0xEE, "uint8")
    for y, x in itertools.product(range(16), range(0, row, 16)):
        unit = (y * swizzle + x) // 16
        expected[unit ^ unit // 8 % (swizzle // 16)] = a[y, x : x + 16]
    tensor_map = cu.TensorMap(cu.array(a), a.shape, swizzle=swizzle)
    same(load(kernel, tensor_map, 0, 0, a), expected.ravel())


def test_a_multicast_reaches_every_block_of_its_mask(cu, kernel):
    a, out = numbers(4, 8), np.zeros((2, 2048), "uint8")
    kernel("multicast")(2, 1)(cu.TensorMap(cu.array(a), (2, 8)), 64, out)
    same(out.view("float32")[:, :16], [a[1:3].ravel()] * 2)


def test_a_store_is_cut_off_at_the_arrays_edges_or_refused(cu, kernel):
    a, whole, expected = numbers(4, 8), cu.zeros((8, 20), "float32"), np.zeros((8, 20))
    source, even, odd = (
        cu.TensorMap(x, a.shape, swizzle=32) for x in (cu.array(a), whole[:5, :12], whole[:5, :13])
    )
    kernel("move")(1, 1)(source, even, 8, 3, a.nbytes)
    with pytest.raises(ValueError, match=r"parameter 2.*past its rows of 52 bytes"):
        kernel("move")(1, 1)(source, odd, 8, 3, a.nbytes)
    expected[3:5, 8:12] = a[:2, :4]
    same(whole, expected)


@pytest.mark.parametrize("dtype", ["int32", "uint64", "float16", "bfloat16", "float32"])
def test_a_reduction_adds_by_the_arrays_type(cu, kernel, dtype):
    a, total = cu.array(numbers(2, 8)).astype(dtype), cu.ones((2, 8), dtype)
    kernel("add")(1, 1)(cu.TensorMap(a, (2, 8)), cu.TensorMap(total, (2, 8)), a.nbytes)
    same(total.astype("float32"), numbers(2, 8) + 1)


def test_a_launch_writes_only_the_arrays_that_it_stores_to(cu, kernel):
    source, target, escaped = (cu.ones((2, 8), "float32") for _ in range(3))
    assert escaped.pointer
    for _ in range(2):
        kernel("add")(1, 1)(cu.TensorMap(source, (2, 8)), cu.TensorMap(target, (2, 8)), 64)
        before = cu.stats()["bytes_downloaded"]
        same(source, 1), same(escaped, 1)
    assert cu.stats()["bytes_downloaded"] == before
    same(target, 3)


def test_a_struct_may_hold_maps_and_a_pointer_may_lead_to_one(cu, kernel):
    a, b, out = cu.array(numbers(2, 8)), cu.ones((2, 8), "float32"), np.zeros(2048, "uint8")
    source, target = cu.TensorMap(a, (2, 8)), cu.TensorMap(b, (2, 8))
    kernel("add_pair")(1, 1)({"count": 64, "from": source, "to": target})
    kernel("load_by_pointer")(1, 1)(target, 64, out)
    same(out.view("float32")[:16], numbers(16) + 1)


@pytest.mark.parametrize(
    "options", [{}, {"memory_limit": "5K"}, {"devices": 3, "device_policy": "round-robin"}], ids=str
)
def test_maps_follow_their_arrays_through_replay_eviction_and_devices(backend, options):
    with pk.Context(backend=backend, **options) as cu:
        add, model = build(cu)("add")(1, 1), [numbers(16, 32, dtype="uint32") for _ in range(5)]
        arrays = [cu.array(a) for a in model]
        maps = [cu.TensorMap(a, a.shape) for a in arrays]
        body = np.random.default_rng(0).integers(0, 5, (7, 2)).tolist()
        for turn in range(60):
            for i, j in body:
                add(maps[i], maps[j], 2048)
                model[j] += model[i]
            arrays[turn % 5] *= 3
            model[turn % 5] *= 3
            if turn % 4 == 0:
                same(arrays[0], model[0])
        for a, expected in zip(arrays, model, strict=True):
            same(a, expected)
        assert cu.stats()["bytes_evicted" if "memory_limit" in options else "launches"] > 0


@pytest.mark.parametrize(
    ("part", "box", "options", "message"),
    [
        (np.s_[...], 4, {}, "box needs a number for each of the array's 2 axes, not 1"),
        (np.s_[...], (0, 4), {}, "box"),
        (np.s_[...], (257, 4), {}, "at most 256, not 257"),
        (np.s_[...], (4, 3), {}, "has 12 bytes, and needs a multiple of 16"),
        (np.s_[...], (4, 16), {"swizzle": 32}, "more than the swizzle's 32"),
        (np.s_[...], (4, 4), {"swizzle": 16}, "swizzle is 0, 32, 64 or 128 bytes, not 16"),
        (np.s_[...], (4, 4), {"element_strides": (1, 2)}, "1 along the innermost axis"),
        (np.s_[...], (4, 4), {"fill": "nan"}, "needs floats of 16 bits or more, not int32"),
        (np.s_[:, 1:], (4, 4), {}, "aligned to 16 bytes"),
        (np.s_[:, ::2], (4, 4), {}, "must be adjacent"),
        (np.s_[::-1], (4, 4), {}, "the stride of axis 0 is -64 bytes"),
        (np.s_[:0], (4, 4), {}, "the array is empty"),
    ],
)
def test_a_map_that_the_driver_would_refuse_names_the_rule(cu, part, box, options, message):
    with pytest.raises((TypeError, ValueError), match=f"TensorMap: .*{re.escape(message)}"):
        cu.TensorMap(cu.zeros((8, 16), "int32")[part], box, **options)


def test_a_store_to_a_broadcast_is_refused(cu, kernel):
    repeated = cu.TensorMap(cu.broadcast_to(cu.ones(8, "float32"), (2, 8)), (2, 8))
    with pytest.raises(ValueError, match="parameter 2"):
        kernel("add")(1, 1)(repeated, repeated, 64)


def test_the_cpu_reports_what_would_be_a_fault_on_a_gpu():
    with pk.Context(backend="cpu") as cu:
        kernel, out = build(cu), cu.zeros(2048, "uint8")
        small, large = (cu.TensorMap(cu.ones((8, 8), "float32"), (n, 8)) for n in (2, 256))
        for name, arguments, message in (
            ("load", (small, 1, 0, 64, out), "first coordinate must be a multiple of 16 bytes"),
            ("load5", (small, 64, out), "another number of dimensions"),
            ("move", (small, small, 0, -1, 64), "negative coordinate"),
            ("load", (bytes(range(128)), 0, 0, 64, out), "no TensorMap that this launch was given"),
            ("load", (large, 0, 0, 64, out), "wrote out of bounds.*shared memory"),
        ):
            kernel(name)(1, 1)(*arguments)
            with pytest.raises(pk.FaultError, match=message):
                cu.synchronize()
            out[...] = small.array[...] = 0


@pytest.mark.gpu
def test_the_cutlass_example_matches_its_reference(ctx, run_python):
    if ctx.getdevice(0).properties.computeCapabilityMajor != 9:
        pytest.skip("needs a Hopper GPU")
    if not importlib.util.find_spec("cutlass_library"):
        pytest.skip("needs the package nvidia-cutlass")
    done = run_python(Path(__file__).parents[2] / "examples" / "cutlass_gemm.py", timeout=300)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"largest error: (\S+)", done.stdout)[1]) < 1e-3
