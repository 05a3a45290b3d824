"""Textures and surfaces give the sequential result, and the CPU reads them as a GPU does."""

import ctypes
import gc
import inspect
import re
import shutil
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
import texture_answers
from timing import repeat_until

import polykern as pk

SOURCE = """
#define X int(blockIdx.x * blockDim.x + threadIdx.x)
#define Y int(blockIdx.y)
#define Z int(blockIdx.z)
#define I ((Z * gridDim.y + Y) * gridDim.x * blockDim.x + X)
typedef cudaTextureObject_t Tex;
typedef cudaSurfaceObject_t Surf;

__global__ void read1(Tex t, float *out) { out[I] = tex1D<float>(t, X + 0.5f); }
__global__ void fetch(Tex t, float *out) { out[I] = tex1Dfetch<float>(t, X); }
__global__ void read2(Tex t, float *out) { out[I] = tex2D<float>(t, X + 0.5f, Y + 0.5f); }
__global__ void read3(Tex t, float *out) { out[I] = tex3D<float>(t, X + .5f, Y + .5f, Z + .5f); }
__global__ void colours(Tex t, float4 *out) { out[I] = tex2D<float4>(t, X, Y); }
__global__ void bytes(Tex t, uchar4 *out) { out[I] = tex2D<uchar4>(t, X, Y); }
__global__ void doubles(Tex t, double *out) {
    int2 v = tex1Dfetch<int2>(t, X);
    out[I] = __hiloint2double(v.y, v.x);
}
__global__ void halfway(Tex t, float *out) { out[I] = tex2D<float>(t, X + 1.f, Y + 1.f); }
__global__ void outside(Tex t, float *out) { *out += tex2D<float>(t, -5, 0); }
__global__ void maybe(Tex t, bool reads, float *out) { if (reads) *out = tex2D<float>(t, 0, 0); }
__global__ void either(Tex t, bool samples, float *out) {
    out[I] = samples ? tex1D<float>(t, X + 0.5f) : tex1Dfetch<float>(t, X);
}
__device__ __noinline__ void put(Surf s, float v) { surf2Dwrite(v, s, 4 * X, Y); }
__global__ void put_by_call(Surf s, float v) { put(s, v); }

__global__ void add1(Surf s) { surf1Dwrite(surf1Dread<float>(s, 4 * X) + X, s, 4 * X); }
__global__ void add2(Surf s, float v) {
    surf2Dwrite(surf2Dread<float>(s, 4 * X, Y) + v, s, 4 * X, Y);
}
__global__ void add3(Surf s) {
    surf3Dwrite(surf3Dread<float>(s, 4 * X, Y, Z) + I, s, 4 * X, Y, Z);
}
__global__ void layers(Surf s) { surf2DLayeredwrite(float(I), s, 4 * X, Y, Z); }
__global__ void rows(Surf s) { surf1DLayeredwrite(float(I), s, 4 * X, Y); }
__global__ void paint(Surf s) { surf2Dwrite(make_uchar4(X, Y, 7, 255), s, 4 * X, Y); }
__global__ void paint_bytes(Surf s) { surf2Dwrite((unsigned char)I, s, X, Y); }
__global__ void load(Surf s, float *out) { out[I] = surf2Dread<float>(s, 4 * X, Y); }
__global__ void edges(Surf s, int x, int y, int *out) {
    out[0] = surf2Dread<int>(s, x, y, cudaBoundaryModeClamp);
    out[1] = surf2Dread<int>(s, x, y, cudaBoundaryModeZero);
    surf2Dwrite(-1, s, x, y, cudaBoundaryModeZero);
}
__global__ void sizes(Tex t, Surf s, int *out) {
    asm("txq.width.b32 %0, [%1];" : "=r"(out[0]) : "l"(t));
    asm("txq.height.b32 %0, [%1];" : "=r"(out[1]) : "l"(t));
    asm("suq.depth.b32 %0, [%1];" : "=r"(out[2]) : "l"(s));
}

// Each of these gives to[y, x] = from[y, x - 1] + 1, with the edge repeated.
#define STEP tex2D<float>(from, X - 0.5f, Y + 0.5f) + 1
__global__ void step(Tex from, float *to) { to[I] = STEP; }
__global__ void step_surface(Tex from, Surf to) { surf2Dwrite(STEP, to, 4 * X, Y); }
__global__ void step_plain(const float *from, float *to) { to[I] = from[I - (X > 0)] + 1; }
struct Pair { float scale; Tex from; Surf to; };
__global__ void step_pair(Pair p) {
    surf2Dwrite(p.scale * tex2D<float>(p.from, X, Y), p.to, 4 * X, Y);
}
__global__ void stack(const Tex *all, float *out) { out[I] = tex2D<float>(all[Z], X, Y); }
__global__ void twice(Surf s, float *also) { surf2Dwrite(also[I] = 1.f, s, 4 * X, Y); }
__global__ void beside(Surf s, const long long *address) {
    surf2Dwrite(1.f, s, 0, 0);
    ((float *)*address)[1] = 2;
}
__global__ void copy_from(const long long *address, Surf s, int y) {
    surf2Dwrite(**(const float **)address, s, 0, y);
}
__global__ void put_at(Surf s, int y, float v) { surf2Dwrite(v, s, 0, y); }
__global__ void peek(const long long *address, int at, float *out) {
    *out = (*(const float **)address)[at];
}
__global__ void mixed(const Tex *all, float *out) {
    *out = tex2D<float>(all[0], 0, 0) + tex2D<int>(all[1], 0, 0);
}
__global__ void fetch4(Tex t, float4 *out) { out[I] = tex1Dfetch<float4>(t, X); }
"""


class Kernels:
    def __init__(self, cu):
        self.module = cu.buildmodule(SOURCE)

    def __getattr__(self, name):
        return self.module.kernel(name)


@pytest.fixture(scope="module")
def k(cu):
    return Kernels(cu)


def over(kernel, shape):
    """One thread for each element, in blocks of one, so that blocks see each other's writes."""
    return kernel((*shape[::-1], 1, 1)[:3], 1)


def read(kernel, texture, shape, dtype="float32", channels=()):
    out = np.zeros(shape + channels, dtype)
    over(kernel, shape)(texture, out)
    return out


def numbers(*shape, dtype="float32"):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def stepped(a):
    return np.hstack([a[:, :1], a[:, :-1]]) + 1


def same(a, b):
    np.testing.assert_array_equal(np.asarray(a), b)


# ---- Filtering


def allowance(case):
    """The bounds of docs/reference/textures.md, for texels of at most 1 in magnitude."""
    if case.options.get("filter") != "linear" or case.read in ("fetch", "gather"):
        return 0
    if case.read.startswith("cube"):
        return 2.0**-7
    return {"float32": 2.0**-23, "float16": 2.0**-10, "int8": 2.0**-14}.get(case.dtype, 0)


def test_reads_are_within_the_stated_bounds_of_a_recorded_gpus(cu):
    module = cu.buildmodule(texture_answers.SOURCE)
    with np.load(Path(__file__).parents[1] / "data" / "texture-answers.npz") as recorded:
        errors = {
            case.name: abs(case.run(cu, module) - recorded[case.name]).max() - allowance(case)
            for case in texture_answers.cases()
        }
    assert {name: excess for name, excess in errors.items() if not excess <= 0} == {}


def test_a_linear_filter_averages_the_texels_around(cu, k):
    a = numbers(4, 6) ** 2
    expected = (a[1:, 1:] + a[1:, :-1] + a[:-1, 1:] + a[:-1, :-1]) / 4
    same(read(k.halfway, cu.Texture(cu.array(a), filter="linear"), (3, 5)), expected)


# ---- Shapes and types


@pytest.mark.parametrize(
    ("name", "shape"),
    [("read1", (13,)), ("fetch", (13,)), ("read2", (3, 13)), ("read3", (2, 3, 4))],
)
def test_a_texture_has_its_arrays_elements(cu, k, name, shape):
    a = numbers(*shape)
    same(read(getattr(k, name), cu.Texture(cu.array(a)), shape), a)
    same(read(getattr(k, name), cu.Texture(a), shape), a)


def test_one_texture_takes_the_geometry_of_each_kernel(cu, k):
    a = numbers(2, 3, 4)
    texture = cu.Texture(cu.array(a))
    same(read(k.colours, texture, (2, 3), channels=(4,)), a)
    same(read(k.read3, texture, (2, 3, 4)), a)
    wide = cu.Texture(cu.array(a.reshape(2, 12)), channels=4)
    same(read(k.colours, wide, (2, 3), channels=(4,)), a)


def test_bytes_are_normalized_where_the_kernel_reads_floats(cu, k):
    a = numbers(5, 3, 4, dtype="uint8") * 4
    texture = cu.Texture(cu.array(a))
    same(read(k.bytes, texture, (5, 3), "uint8", (4,)), a)
    same(read(k.colours, texture, (5, 3), channels=(4,)), (a / 255).astype("float32"))


def test_wide_elements_are_read_as_words_and_complex_ones_as_pairs(cu, k):
    a = numbers(9, dtype="float64") / 7
    same(read(k.doubles, cu.Texture(cu.array(a)), (9,), "float64"), a)
    z = (numbers(2, 3) * (1 - 2j)).astype("complex64")
    pairs = read(k.colours, cu.Texture(cu.array(z), channels=1), (2, 3), channels=(4,))
    same(pairs[..., 0] + 1j * pairs[..., 1], z)


def test_a_kernel_that_reads_more_channels_than_there_are_is_refused(cu, k):
    a = numbers(8)
    with pytest.raises(ValueError, match=r"reads 4 channels, and a texel of this array has 1"):
        read(k.fetch4, cu.Texture(a), (2,), channels=(4,))
    for texture in cu.Texture(a, channels=4), cu.Texture(a.reshape(2, 4)):
        same(read(k.fetch4, texture, (2,), channels=(4,)), a.reshape(2, 4))
    with pytest.raises(ValueError, match="reads 2 channels"):
        read(k.doubles, cu.Texture(numbers(8, dtype="int32")), (4,), "float64")


def test_read_settles_what_the_code_leaves_open(cu, k):
    a, out = cu.array([[255]], "uint8"), np.zeros(1, "float32")
    with pytest.raises(ValueError, match=r"all\[0\].*as integers or as floats, so pass read="):
        k.mixed(1, 1)([cu.Texture(a), cu.Texture(a)], out)
    k.mixed(1, 1)([cu.Texture(a, read="normalized"), cu.Texture(a, read="element")], out)
    assert out[0] == 256


def test_tex1dfetch_reaches_past_the_limit_of_tex1d(cu, k):
    a = numbers(200 * 1024)
    out = cu.zeros(len(a), "float32")
    k.fetch(800, 256)(cu.Texture(cu.array(a)), out)
    same(out, a)


@pytest.mark.parametrize(
    "part",
    [np.s_[1, 1:4, 2:7], np.s_[1, ::2, 1:], np.s_[:, 2, 3:], np.s_[0, 3:4], np.s_[2, :, 5:6]],
)
def test_a_view_with_a_pitch_is_read_and_written_in_place(cu, k, part):
    expected = numbers(3, 5, 9)
    a = cu.array(expected)
    shape = expected[part].shape
    same(read(k.read2, cu.Texture(a[part]), shape), expected[part])
    over(k.add2, shape)(cu.Surface(a[part]), 1000)
    expected[part] += 1000
    same(a, expected)


def test_a_part_of_a_volume_and_an_array_in_f_order(cu, k):
    a = numbers(4, 5, 9)
    for part in np.s_[1:, 1:4, 2:7], np.s_[::2, 2:3, 1:]:
        same(read(k.read3, cu.Texture(cu.array(a)[part]), a[part].shape), a[part])
    by_columns = cu.DeviceArray("float", 5, 9, "F")
    by_columns[...] = a[0]
    same(read(k.read2, cu.Texture(by_columns), (9, 5)), a[0].T)


def test_a_surface_writes_its_array_in_every_geometry(cu, k):
    for name, shape in ("add1", (7,)), ("add3", (2, 3, 5)), ("layers", (3, 2, 5)), ("rows", (3, 5)):
        a = cu.ones(shape, "float32")
        over(getattr(k, name), shape)(cu.Surface(a))
        same(a, numbers(*shape) + name.startswith("add"))
    image = cu.zeros((2, 3, 4), "uint8")
    over(k.paint, (2, 3))(cu.Surface(image))
    same(image, [[[x, y, 7, 255] for x in range(3)] for y in range(2)])
    odd = cu.zeros((5, 9), "uint8")
    over(k.paint_bytes, (4, 7))(cu.Surface(odd[1:, 2:]))
    same(odd, np.pad(numbers(4, 7), ((1, 0), (2, 0))))


@pytest.mark.parametrize(("x", "y", "nearest"), [(-8, 1, 4), (40, 0, 3), (4, 2, 5), (4, -1, 2)])
def test_outside_a_surface_a_kernel_clamps_or_gets_zero(cu, k, x, y, nearest):
    a, out = cu.array(numbers(2, 3, dtype="int32") + 1), np.zeros(2, "int32")
    k.edges(1, 1)(cu.Surface(a), x, y, out)
    same(out, [nearest, 0])
    same(a, numbers(2, 3) + 1)


def test_a_kernel_can_ask_for_the_sizes(cu, k):
    out = np.zeros(3, "int32")
    k.sizes(1, 1)(cu.Texture(numbers(3, 4)), cu.Surface(cu.zeros((5, 3, 2), "float32")), out)
    same(out, [4, 3, 5])


def test_geometry_settles_what_the_code_leaves_open(cu, k):
    a, out = cu.array(numbers(5)), np.zeros(5, "float32")
    with pytest.raises(ValueError, match=r"parameter 1.*'1d' or as 'fetch', so pass geometry="):
        k.either(5, 1)(cu.Texture(a), True, out)
    for geometry in "1d", "fetch":
        out[:] = 0
        k.either(5, 1)(cu.Texture(a, geometry=geometry), geometry == "1d", out)
        same(out, numbers(5))


def test_a_struct_or_a_list_may_hold_them(cu, k):
    a, b = cu.array(numbers(2, 3)), cu.zeros((2, 3), "float32")
    for scale in 2, 3:
        over(k.step_pair, (2, 3))({"scale": scale, "from": cu.Texture(a), "to": cu.Surface(b)})
        expected = [numbers(2, 3), scale * numbers(2, 3)]
        same(read(k.stack, [cu.Texture(a), cu.Texture(b)], (2, 2, 3)), expected)


@pytest.mark.parametrize("options", [["-G"], ["--use_fast_math"]], ids=str)
def test_options_of_the_compiler_change_nothing(cu, options):
    source = "\n".join(
        line for line in SOURCE.splitlines() if re.match("#def|typedef|.*step_s", line)
    )
    a, b = cu.array(numbers(2, 3)), cu.zeros((2, 3), "float32")
    step = cu.buildkernel(source, "step_surface", options=options)
    over(step, (2, 3))(cu.Texture(a), cu.Surface(b))
    same(b, stepped(numbers(2, 3)))


# ---- Order


def test_a_texture_sees_every_kind_of_write(cu, k):
    a, shape = cu.zeros((3, 5), "float32"), (3, 5)
    texture, expected = cu.Texture(a), np.zeros(shape, "float32")
    for write in (
        lambda x: x.__setitem__((1, 2), 5),
        lambda x: x.__setitem__((1, 3), 6),
        lambda x: x.__setitem__(..., numbers(3, 5)),
        lambda x: x.__imul__(2),
        lambda x: x[2].__iadd__(x[0]),
    ):
        write(a), write(expected)
        same(read(k.read2, texture, shape), expected)
    over(k.put_by_call, shape)(cu.Surface(a), 9)
    same(read(k.read2, texture, shape), 9)
    assert a.pointer  # Now it may change unseen.
    over(k.step_plain, shape)(cu.array(expected), a)
    same(read(k.read2, texture, shape), stepped(expected))


def test_a_launch_that_writes_the_array_reads_it_as_it_was(cu, k):
    a = cu.array(numbers(3, 40))
    over(k.step, (3, 40))(cu.Texture(a), a)
    over(k.step_surface, (3, 40))(cu.Texture(a), cu.Surface(a))
    same(a, stepped(stepped(numbers(3, 40))))


def test_a_surface_never_undoes_a_write_through_a_stored_address(cu, k):
    a, other = cu.zeros((1, 2), "float32"), cu.zeros((1, 2), "float32")
    address = cu.array([int(a.pointer)], "int64")
    with pytest.raises(ValueError, match=r"parameter 1.*address, which was taken"):
        k.beside(1, 1)(cu.Surface(a), address)
    k.beside(1, 1)(cu.Surface(other), address)
    over(k.add2, (1, 2))(cu.Surface(a), 10)
    assert (a.tolist(), other.tolist()) == ([[10, 12]], [[1, 0]])


def test_a_surface_is_stored_before_a_launch_that_reaches_it_among_many_escaped_arrays(backend):
    with pk.Context(backend=backend) as cu:
        k, n, out = Kernels(cu), 2048, cu.zeros(1, "float32")
        copy_from, peek = k.copy_from(1, 1), k.peek(1, 1)
        for value in range(1, 4):
            a = cu.zeros((n, n), "float32")
            arrays = [a, *(cu.full(1, value, "float32") for _ in range(20))]
            addresses = cu.array([int(x.pointer) for x in arrays], "int64")
            copy_from(addresses[1:], cu.Surface(a), n - 1)
            peek(addresses, (n - 1) * n, out)
            assert out[0] == value


def test_an_explicit_stream_waits_for_the_store_of_a_surface():
    with pk.Context(backend="cpu") as cu:
        k, n, stream = Kernels(cu), 2048, cu.cudaStreamCreate()
        a = cu.zeros((n, n), "float32")
        last = ctypes.c_float.from_address(int(a.pointer) + 4 * (n - 1) * n)
        for value in range(1, 4):
            k.put_at(1, 1, stream)(cu.Surface(a), n - 1, value)
            cu.cudaStreamSynchronize(stream)
            assert last.value == value


def test_an_array_is_copied_only_when_it_has_changed(cu, k):
    a, b, out = (cu.array(numbers(3, 5)) for _ in range(3))
    recording = cu.record()
    for _ in range(3):
        over(k.load, (3, 5))(cu.Surface(a), out)
        over(k.step_surface, (3, 5))(cu.Texture(a), cu.Surface(b))
        over(k.read2, (3, 5))(cu.Texture(b), out)
    tasks = re.findall("fill texture|store surface", recording.stop().dag())
    assert (tasks.count("fill texture"), tasks.count("store surface")) == (2, 3)


def test_only_a_handle_of_unknown_origin_may_reach_escaped_arrays(cu, k):
    escaped, out = cu.zeros(2, "float32"), cu.zeros(1, "float32")
    assert escaped.pointer
    for handle, may_reach in (cu.Texture(numbers(2, 2)), False), (12345, True):
        same(escaped, 0)
        before = cu.stats()["bytes_downloaded"]
        k.maybe(1, 1)(handle, not may_reach, out)
        same(escaped, 0)
        assert (cu.stats()["bytes_downloaded"] > before) == may_reach


def run_random_program(cu, k, seed):
    """Loops of random steps over slices of four arrays, beside NumPy."""
    random, shape = np.random.default_rng(seed), (16, 32)
    model = [numbers(2, *shape) + i for i in range(4)]
    arrays = [cu.array(a) for a in model]
    grid = (1, shape[0]), shape[1]
    for _ in range(4):
        body = random.integers(0, (9, 4, 2, 4, 2), (random.integers(2, 6), 5))
        for action, i, p, j, q in np.tile(body, (random.integers(1, 12), 1)).tolist():
            source, target = arrays[i][p], arrays[j][q]
            if action < 2:
                k.step(*grid)(cu.Texture(source), target)
            elif action < 4:
                k.step_surface(*grid)(cu.Texture(source), cu.Surface(target))
            elif action == 4:
                k.step(*grid)(cu.Texture(source + 0), target)
            elif action == 5:
                k.add2(*grid)(cu.Surface(target), 2)
            elif action == 6:
                target += 2
            elif action == 7:
                target[3, 4] = model[j][q, 3, 4] = source[5, 6] - 1
                assert source[5, 6] == model[i][p, 5, 6]
            else:
                fresh = arrays[j].copy()
                arrays[j].free()
                arrays[j] = fresh
            if action < 7:
                model[j][q] = stepped(model[i][p]) if action < 5 else model[j][q] + 2
    for a, expected in zip(arrays, model, strict=True):
        same(a, expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"memory_limit": "14K"},
        {"devices": 3, "device_policy": "round-robin"},
        {"devices": 2, "memory_limit": "20K", "new_stream_policy": "always-new"},
    ],
    ids=str,
)
def test_random_programs_give_the_sequential_result(backend, options):
    with pk.Context(backend=backend, **options) as cu:
        k = Kernels(cu)
        for seed in range(12):
            run_random_program(cu, k, seed)
        assert bool(cu.stats()["bytes_evicted"]) == ("memory_limit" in options)


def test_threads_share_a_full_device(backend):
    with pk.Context(backend=backend, memory_limit="40K") as cu:
        k, done = Kernels(cu), []
        threads = [
            threading.Thread(target=lambda s=s: done.append(run_random_program(cu, k, s)))
            for s in range(4)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert len(done) == len(threads)


def test_launches_on_unchanged_textures_are_replayed(cu, k):
    textures = [cu.Texture(numbers(1, 1), address="border", border=i) for i in range(3)]
    total, before = cu.zeros(1, "float32"), cu.stats()["replayed"]
    launch = k.outside(1, 1)

    def is_replayed():
        total[0] = 0
        for _ in range(100):
            for i in range(6):
                launch(textures[i % 3], total)
            cu.synchronize()
        assert total[0] == 600
        return cu.stats()["replayed"] > before

    repeat_until(is_replayed)


def test_ever_new_samplers_do_not_run_out(cu, k):
    a, total = cu.ones((1, 1), "float32"), cu.zeros(1, "float32")
    for i in range(600):
        k.outside(1, 1)(cu.Texture(a, address="border", border=i), total)
    assert total[0] == sum(range(600))


# ---- Memory and lifetime


def test_a_texture_that_does_not_fit_is_refused_and_a_part_fits(backend):
    with pk.Context(backend=backend, memory_limit="64K") as cu:
        k, a = Kernels(cu), cu.array(numbers(120, 128))
        over(k.step_plain, (1, 1))(a, a)
        with pytest.raises(MemoryError, match="a texture needs 61440 bytes more"):
            over(k.add2, (1, 1))(cu.Surface(a), 1)
        over(k.add2, (30, 128))(cu.Surface(a[30:60]), 1)
        expected = numbers(120, 128)
        expected[30:60] += 1
        expected[0, 0] += 1
        same(a, expected)


def test_a_texture_keeps_its_array_until_free_or_close(backend):
    with pk.Context(backend=backend) as cu, pk.Context(backend=backend) as other:
        k, texture = Kernels(cu), cu.Texture(cu.array(numbers(2, 3)))
        gc.collect()
        assert repr(texture).count("Texture of float32[2][3]") == 1
        with pytest.raises(pk.StateError, match=r"parameter 1.*another context"):
            read(k.read2, other.Texture(numbers(2, 3)), (2, 3))
        out = cu.zeros((2, 3), "float32")
        over(k.read2, (2, 3))(texture, out)
        texture.array.free()
        same(out, numbers(2, 3))
        with pytest.raises(pk.StateError, match=r"parameter 1.*freed"):
            over(k.read2, (2, 3))(texture, out)
        surface = cu.Surface(out)
        over(k.add2, (2, 3))(surface, 1)
    with pytest.raises(pk.StateError, match="closed"):
        surface.array[0, 0]


@pytest.mark.gpu
def test_another_librarys_tensor_is_read_anew_and_written(ctx):
    torch = pytest.importorskip("torch")
    k, tensor = Kernels(ctx), torch.zeros(3, 5, device="cuda")
    shared = ctx.from_dlpack(tensor)
    texture = ctx.Texture(shared)
    for i in range(3):
        tensor += 1
        same(read(k.read2, texture, (3, 5)), 11 * i + 1)
        over(k.add2, (3, 5))(ctx.Surface(shared), 10)
    with pytest.raises(ValueError, match=r"parameter 1.*same elements through another argument"):
        k.twice(1, 1)(ctx.Surface(shared[:2]), tensor[1])
    same(tensor.cpu(), 33)
    k.twice(1, 1)(ctx.Surface(shared[:2]), tensor[2])
    same(tensor.cpu()[:, 0], [1, 33, 1])


@pytest.mark.gpu
def test_a_kernel_with_no_ptx_goes_by_the_arrays_shape_and_the_keywords(ctx, tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    (tmp_path / "k.cu").write_text(SOURCE)
    subprocess.run(["nvcc", "-arch=native", "-cubin", "k.cu"], cwd=tmp_path, check=True)
    step, fetch = (ctx.bindkernel(str(tmp_path / "k.cubin"), n) for n in ("step_surface", "fetch"))
    a = ctx.array(numbers(3, 5))
    over(step, (3, 5))(ctx.Texture(a), ctx.Surface(a))
    same(a, stepped(numbers(3, 5)))
    with pytest.raises(ValueError, match="pass geometry="):
        read(fetch, ctx.Texture(numbers(5)), (5,))
    with pytest.raises(ValueError, match="pass read="):
        read(fetch, ctx.Texture(numbers(5, dtype="uint8"), geometry="fetch"), (5,))
    texture = ctx.Texture(numbers(5, dtype="uint8"), geometry="fetch", read="normalized")
    same(read(fetch, texture, (5,)), numbers(5) / np.float32(255))


# ---- Mistakes


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "message"),
    [
        ((4, 4), "float32", {"filter": "cubic"}, "'point', 'nearest' or 'linear', not 'cubic'"),
        ((4, 4), "float32", {"address": "wrap"}, "pass normalized=true"),
        ((4, 4), "float32", {"address": ["clamp"] * 4}, "address has 1 to 3 items"),
        ((4, 4), "float32", {"border": 1}, "needs address='border'"),
        ((4, 4), "float32", {"normalised": True}, "no argument 'normalised'"),
        ((4, 4), "float32", {"read": "normalized"}, "8 or 16 bits, not float32"),
        ((4, 4), "int32", {"filter": "linear"}, "this array has int32"),
        ((4, 0), "float32", {}, "the array is empty"),
        ((4, 5, 3), "float32", {}, r"float32\[4\]\[5\]\[3\] cannot be a '2d' texture.*pad the 3"),
        ((4, 5), "float32", {"channels": 2}, "does not match `channels`"),
        ((9,), "float32", {}, "cannot be a '2d' texture: it needs an axis for each dimension"),
        ((1 << 17, 1), "uint8", {}, "larger than a GPU allows"),
        ((4, 4), "float32", {"geometry": "1d"}, "uses it as '2d', which is not its geometry"),
        ((4, 4), "float64", {}, "reads floats, which a texture of float64 cannot give"),
        ((4, 4), "uint8", {"address": "border", "border": 255}, "runs from 0 to 1"),
        ((4, 4), "float32", {"address": "border", "border": (1, 2)}, "border has 2 channels"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(cu, k, shape, dtype, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read(k.read2, cu.Texture(cu.zeros(shape, dtype), **options), (1, 1))


def test_help_gives_the_keywords_and_their_defaults(cu):
    a = cu.zeros((4, 4), "float32")
    for make, needed in (cu.Texture, [a]), (cu.Surface, [a]), (cu.TensorMap, [a, (4, 4)]):
        call = inspect.signature(make).bind(*needed)
        call.apply_defaults()
        assert len(call.arguments) > len(needed)
        assert make(**call.arguments).array.shape == (4, 4)


def test_an_argument_of_the_wrong_kind_is_refused(cu, k):
    a = cu.ones((4, 6), "float32")
    for call, message in (
        (lambda: k.add2(1, 1)(cu.Texture(a), 1), "needs a Surface there, not a Texture"),
        (lambda: k.read2(1, 1)(cu.Surface(a), a), "needs a Texture there, not a Surface"),
        (lambda: k.read2(1, 1)(a, a), r"or else Texture\(array\) or Surface\(array\)"),
        (lambda: k.step_plain(1, 1)(cu.Texture(a), a), "cannot take a Texture"),
        (lambda: k.bytes(1, 1)(cu.Texture(a), cu.zeros(4, "uint8")), "kernel reads integers"),
        (lambda: k.twice(1, 1)(cu.Surface(a), a), "same elements through another argument"),
        (lambda: cu.Surface(np.ones(3)), "Surface: needs a polykern array"),
        (lambda: cu.Texture(a[:, ::2]), "pass a copy of this view"),
        (lambda: cu.Texture(a[::-1]), "pass a copy of this view"),
        (lambda: cu.Texture(a.T), "pass a copy of this view"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    same(a, 1)


def test_on_the_cpu_a_fault_spoils_a_surface_and_what_reads_it_as_a_texture():
    with pk.Context(backend="cpu") as cu:
        k = Kernels(cu)
        a, out = cu.zeros((2, 3), "float32"), cu.zeros((2, 3), "float32")
        over(k.add2, (2, 4))(cu.Surface(a), 1)
        over(k.read2, (2, 3))(cu.Texture(a), out)
        for spoiled in out, a:
            with pytest.raises(pk.FaultError, match=r"outside a surface.*4 bytes at \(12, \d, 0\)"):
                spoiled[0, 0]
        a[...] = 4
        same(read(k.read2, cu.Texture(a), (2, 3)), 4)
        k.edges(1, 1)(cu.Surface(a), 2, 0, cu.zeros(2, "int32"))
        with pytest.raises(pk.FaultError, match="misaligned x"):
            cu.synchronize()
        k.read2(1, 1)(12345, out)
        with pytest.raises(pk.FaultError, match="0x3039 is no Texture that this launch was given"):
            cu.synchronize()
