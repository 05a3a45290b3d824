"""Structs from records, lists of arrays, and arrays of records: what arrives, or is refused."""

import collections
import ctypes
import dataclasses
import gc
import pickle
import struct
import types
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from command import run_command

import polykern as pk

SOURCE = """#include <cuda_bf16.h>
enum Mode { OFF = -1, ON = 1 };
struct Span { const float *data; int length; };
struct Base { short id; };
struct All : Base {
    bool on; Mode mode; float3 at; Span spans[2]; double m[2][2]; char name[6];
    unsigned low : 3; int high : 5; union { int i; float f; }; __nv_bfloat16 half; Span one[1];
};
struct Axpy { int n; float a; const float *x; float *y; };
struct Wide { const float4 *in; const Mode *modes; };
struct Node { float *value; const Node *next; };
struct Ragged { const float *const *rows; int count; };
struct Particle { float3 at; int steps; double mass; };
struct Range { float low, limit; };
struct Clamp { Range range; float3 scale; };
struct Huge { float weights[2000]; float *rows[20]; };
__global__ void huge(Huge h) { *h.rows[threadIdx.x] = h.weights[100 * threadIdx.x]; }
__global__ void clamp(Clamp c) {}
__global__ void refer(const Span &s) {}
__global__ void both(Particle *a, Particle *b) { a->steps = 300; b->steps = 3; }
__global__ void echo(All s, All *out) { *out = s; }
__global__ void axpy(Axpy p) { if (threadIdx.x < p.n) p.y[threadIdx.x] += p.a * p.x[threadIdx.x]; }
__global__ void axpy_each(const Axpy *all) {
    Axpy p = all[blockIdx.x]; if (threadIdx.x < p.n) p.y[threadIdx.x] += p.a * p.x[threadIdx.x]; }
__global__ void wide(Wide p, float *out) { *out = p.in->w + *p.modes; }
__global__ void length(float3 v, float *out) { *out = v.x + 10 * v.y + 100 * v.z; }
__global__ void gather(const float *const *rows, float *out) {
    out[blockIdx.x] = *rows[blockIdx.x]; }
__global__ void bump(void **rows) { if (rows[blockIdx.x]) ++*(int *)rows[blockIdx.x]; }
__global__ void deep(float ***grid) { *grid[1][0] += *grid[0][1]; }
__global__ void ragged(Ragged r, float *out) {
    for (int i = 0; i < r.count; i++) *out += *r.rows[i]; }
__global__ void walk(const Node *n) {
    for (float sum = 0; n; n = n->next) *n->value = sum += *n->value; }
__global__ void set_row(float **rows, float *x) { rows[0] = x; }
__global__ void step(Particle *p) { p += threadIdx.x; p->at.x += p->mass; p->steps++; }
__global__ void follow(const Particle *a, Particle *b) {
    b[0].steps = 7; __syncthreads(); b[1].steps = *(volatile int *)&a->steps; }
__global__ void total(const Particle *p, int n, double *out) {
    while (n--) *out += p[n].mass * p[n].at.z; }
__global__ void negate(float3 *v) { v[threadIdx.x].y *= -1; }
__global__ void twice(__nv_bfloat16 *x) { x[threadIdx.x] = 2 * (float)x[threadIdx.x]; }
__global__ void conjugate(float2 *z) { z[threadIdx.x].y *= -1; }
"""
ALL = {
    "id": 3,
    "on": True,
    "mode": -1,
    "at": (1, 2, 3),
    "spans": [{"data": None, "length": 4}, (0, 5)],
    "m": np.array([[1, 2], [3, 4]]),
    "name": "hello",
    "low": 7,
    "high": -16,
    "f": 0.5,
    "half": 2,
    "one": [{"data": None, "length": 6}],
}
ALL_BYTES = struct.pack(
    "h?i3f4xQi4xQi4x4d6sB1xfH2xQi4x",
    *(3, True, -1, 1, 2, 3, 0, 4, 0, 5, 1, 2, 3, 4, b"hello", 0b10000111, 0.5, 0x4000, 0, 6),
)
PARTICLE = np.dtype([("at", "f4", 3), ("steps", "i4"), ("mass", "f8")])
XYZ = [("x", "f8"), ("y", "f8"), ("z", "f8")]
OTHER_PARTICLE = np.dtype([("mass", ">f4"), ("tag", "S3"), ("steps", "i1"), ("at", XYZ)])


@pytest.fixture(scope="module")
def module(cu):
    return cu.buildmodule(SOURCE)


@pytest.fixture
def run(module):
    return lambda name, *args, grid=1, block=1: module.kernel(name)(grid, block)(*args)


def floats(cu, *values):
    return cu.array(np.array(values, "f4"))


def without(record, name):
    return {key: value for key, value in record.items() if key != name}


# ---- Fields ----


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"at": {"z": 3, "y": 2, "x": 1}, "m": [1, 2, 3, 4], "name": b"hello\0"},
        {"at": np.array((1, 2, 3), XYZ)[()], "one": {"length": 6, "data": 0}},
        {"spans": np.array([(4, 0), (5, 0)], [("length", "i2"), ("data", "u8")]), "mode": -1.0},
        {"at": struct.pack("3f", 1, 2, 3), "half": ml_dtypes.bfloat16(2), "id": np.array(3)},
    ],
)
def test_every_kind_of_field_arrives(run, change):
    out = np.zeros(len(ALL_BYTES), "u1")
    run("echo", {**ALL, **change}, out)
    given = np.frombuffer(ALL_BYTES, "u1")
    assert out[given != 0].tolist() == given[given != 0].tolist()  # The kernel may fill padding.


@dataclasses.dataclass
class AxpyData:
    y: object
    x: object
    a: float
    n: int

    @property
    def unrelated(self):
        return 1


class AxpyObject:
    def __init__(self, **fields):
        vars(self).update(fields)

    def method(self):
        pass


@pytest.mark.parametrize(
    "record",
    [
        dict,
        AxpyData,
        AxpyObject,
        types.SimpleNamespace,
        collections.namedtuple("Axpy", "y x a n"),
        lambda n, a, x, y: [n, a, x, y],
    ],
)
def test_pythons_records_give_their_fields(cu, run, record):
    y = floats(cu, 1, 2, 3)
    run("axpy", record(n=2, a=10, x=floats(cu, 0, 4, 5)[1:], y=y), block=4)
    assert y.tolist() == [41, 52, 3]


def test_a_struct_may_be_larger_than_4_kib(cu, run):
    out = cu.eval("float[20][1]")
    run("huge", {"weights": np.arange(2000), "rows": out}, block=20)
    assert out[:, 0].tolist() == list(range(0, 2000, 100))


@pytest.mark.parametrize(
    "vector",
    [
        {"z": 3, "x": 1, "y": 2},
        collections.namedtuple("Backwards", "z y x")(3, 2, 1),
        collections.namedtuple("Colour", "r g b")(1, 2, 3),
    ],
)
def test_a_vector_takes_a_record(cu, run, vector):
    out = floats(cu, 0)
    run("length", vector, out)
    assert out[0] == 321


def test_only_a_complex_struct_takes_a_number(run):
    with pytest.raises(TypeError, match=r"c\.range: needs a record or a sequence"):
        run("clamp", {"range": 1, "scale": (1, 1, 1)})


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (without(ALL, "mode"), r"\(All s\): needs the field 'mode'\n.* are: id, on, mode, at, sp"),
        (without(ALL, "f"), "needs the field 'i'"),
        ({**without(ALL, "mode"), "mood": 1}, "there is no field 'mood'"),
        ({**ALL, "extra": 1}, "there is no field 'extra'"),
        ({**ALL, "i": 1}, "'i' and 'f' share a union"),
        ({**ALL, "low": 8}, r"s\.low: .* range 0 to 7"),
        ({**ALL, "id": 1.5}, r"s\.id: 1\.5 is not a whole number"),
        ({**ALL, "at": (1, 2)}, r"s\.at: needs 3 items, one for each field, not 2"),
        ({**ALL, "at": 1}, r"s\.at: needs a record or a sequence"),
        ({**ALL, "m": [[1, 2], [3]]}, r"s\.m: needs 4 elements, not 3"),
        ({**ALL, "m": [[1, 2], [3, "4"]]}, r"s\.m\[1\]\[1\]: .*string"),
        ({**ALL, "name": "hello!"}, "room for 5 bytes and a NUL"),
        ({**ALL, "spans": [(None, 1)]}, r"s\.spans: needs 2 items, one for each element, not 1"),
        ({**ALL, "spans": [(None, 1), ("x", 1)]}, r"s\.spans\[1\]\.data: needs a polykern array"),
        (tuple(range(13)), "needs a record or a sequence|not in the range|bool"),
    ],
)
def test_a_wrong_field_is_named(run, value, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run("echo", value, np.zeros(len(ALL_BYTES), "u1"))


def test_a_pointer_field_is_checked_like_a_parameter(cu, run):
    x, modes, out = floats(cu, *range(9)), cu.array(np.array([-1], "i4")), floats(cu, 0)
    run("wide", {"in": x[4:], "modes": modes}, out)
    assert out[0] == 6
    freed = floats(cu, 1, 2, 3, 4)
    freed.free()
    for fields, message in [
        ((x[1:], modes), r"p\.in: needs memory aligned to 16 bytes"),
        ((x[::2], modes), r"p\.in: .*contiguous"),
        ((modes, modes), r"p\.in: needs an array of float32, not of int32"),
        ((x, np.zeros(1)), r"p\.modes: needs an array of int32 or uint32, not of float64"),
        ((freed, modes), r"parameter 1 \(Wide p\): p\.in: .*freed"),
    ]:
        with pytest.raises(pk.Error, match=message):
            run("wide", fields, out)


def test_a_number_that_is_no_address_is_refused(cu, run):
    x = floats(cu, 1, 2)
    with pytest.raises(TypeError, match=r"p\.x: needs an array, null or an address, not .* 2"):
        run("axpy", (1, 1, 2, x))
    with pytest.raises(TypeError, match=r"rows\[0\]: needs an array, null or an address"):
        run("gather", [1.0, 2.0], x)
    with pytest.raises(ValueError, match=r"p\.x: needs an address aligned to 4 bytes"):
        run("axpy", (1, 1, x.pointer + 2, x))
    run("bump", [None, 7])  # A void * may carry a number.
    x.free()


def test_host_buffers_in_fields_alias_and_come_back(run):
    x = np.arange(4, dtype="f4")
    x.flags.writeable = False
    y = np.ones(8, "f4")
    run("axpy", {"n": 4, "a": 2, "x": x, "y": y[::2]}, block=4)
    assert y.tolist() == [1, 1, 3, 1, 5, 1, 7, 1]
    run("deep", [[None, y[2:]], [y]])
    assert y[0] == 4
    with pytest.raises(ValueError, match=r"p\.y: the kernel may write here"):
        run("axpy", {"n": 4, "a": 2, "x": x, "y": x}, block=4)


@pytest.mark.gpu
def test_another_librarys_tensors_are_fields_and_items(cu, run):
    torch = pytest.importorskip("torch")
    if cu.backend != "cuda":
        pytest.skip("the tensors are on the GPU")
    x, y = torch.arange(4.0).cuda(), torch.ones(4).cuda()
    for _ in range(20):
        run("axpy", {"n": 4, "a": 1, "x": x, "y": y}, block=4)
        run("gather", [y[3:], y[2:]], x, grid=2)
        x[:2] = 0
    assert y.tolist() == [1, 2, 41, 61]


# ---- Lists, and pointers to records ----


def test_a_list_of_arrays_stands_for_a_pointer_to_pointers(cu, run):
    out, matrix = cu.eval("float[300]"), cu.array(np.arange(600, dtype="f4").reshape(300, 2))
    run("gather", list(matrix), out, grid=300)
    assert out.tolist() == list(range(0, 600, 2))
    counts = [cu.eval("int[1]"), None, np.zeros(1, "i4")]
    run("bump", [*counts, counts[0]], grid=3)
    assert counts[0][0] == counts[2][0] == 1
    run("ragged", {"rows": (matrix[1], matrix[2]), "count": 2}, out)
    run("ragged", {"rows": [], "count": 0}, out)
    assert out[0] == 6
    with pytest.raises(TypeError, match=r"rows\[1\]: needs an array of float32, not of int32"):
        run("gather", [out, counts[0]], out)


def test_a_pointer_takes_a_record_or_a_list_of_them(cu, run):
    x, y, z = floats(cu, 1, 2), floats(cu, 0, 0), floats(cu, 0, 0)
    run("axpy_each", {"n": 2, "a": 3, "x": x, "y": y}, block=2)
    run("axpy_each", [(2, 1, x, y), AxpyData(z, x, 5, 1)], grid=2, block=2)
    assert (y.tolist(), z.tolist()) == ([4, 8], [5, 0])
    run("walk", {"value": x, "next": {"value": y, "next": {"value": z, "next": None}}})
    assert (x[0], y[0], z[0]) == (1, 5, 10)


def test_what_could_not_be_right_is_refused(cu, run):
    x = floats(cu, 1)
    cycle = {"value": x}
    cycle["next"] = cycle
    with pytest.raises(ValueError, match="does it contain itself"):
        run("walk", cycle)
    with pytest.raises(ValueError, match="is a reference, and an empty list would be null"):
        run("refer", [])
    with pytest.raises(TypeError, match="the kernel writes here, and a list or a record cannot"):
        run("set_row", [None], x)
    with pytest.raises(TypeError, match="needs a polykern array or null"):
        run("length", (1, 2, 3), [1.0])


def test_arrays_inside_live_until_the_kernel_has_run(cu, run):
    out = cu.eval("float[8]")
    for turn in range(50):
        run("gather", [cu.full(4096, turn + i, "float32") for i in range(8)], out, grid=8)
        cu.full(4096, -1, "float32")
    gc.collect()
    assert out.tolist() == list(range(49, 57))


def test_threads_share_a_kernel_and_its_tables(cu, module):
    each, x = module.kernel("axpy_each")(1, 1), floats(cu, 1)

    def count(step):
        y = floats(cu, 0)
        for _ in range(200):
            each({"n": 1, "a": step, "x": x, "y": y})
        return y[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, [1, 1, 2, 3])) == [200, 200, 400, 600]


def test_a_list_that_repeats_is_uploaded_once(cu, module):
    gather, out = module.kernel("gather")(2, 1), cu.eval("float[2]")
    rows = [floats(cu, 1), floats(cu, 2)]
    gather(rows, out)
    before = cu.stats()["bytes_uploaded"]
    for _ in range(100):
        gather(rows, out)
    assert cu.stats()["bytes_uploaded"] == before
    gather(rows[::-1], out)
    assert out.tolist() == [2, 1]


# ---- Arrays of records ----


class CParticle(ctypes.Structure):
    _fields_ = (("at", ctypes.c_float * 3), ("steps", ctypes.c_int), ("mass", ctypes.c_double))


def test_records_with_the_structs_layout_are_passed_as_they_are(run):
    particles = np.zeros(6, PARTICLE)
    particles["mass"] = range(6)
    run("step", particles[::2], block=3)
    assert particles["at"][:, 0].tolist() == [0, 0, 2, 0, 4, 0]
    assert particles["steps"].tolist() == [1, 0] * 3
    several, one = (CParticle * 2)(), CParticle(mass=3)
    run("step", several, block=2)
    run("step", one)
    assert (several[1].steps, one.at[0]) == (1, 3)


def test_other_records_are_converted_there_and_back(run):
    particles = np.zeros((2, 2), OTHER_PARTICLE)
    particles["mass"], particles["tag"], particles["at"]["z"] = [[1, 2], [3, 4]], b"abc", 0.1
    run("step", particles, block=4)
    assert particles["at"]["x"].tolist() == [[1, 2], [3, 4]]
    assert (particles["steps"] == 1).all()
    assert (particles["tag"] == b"abc").all()
    assert (particles["at"]["z"] == 0.1).all()  # not rounded to a float, since it did not change
    run("follow", particles, particles)
    assert particles["steps"].tolist() == [[7, 7], [1, 1]]
    vectors = np.ones(2, XYZ)
    run("negate", vectors, block=2)
    assert vectors.tolist() == [(1, -1, 1)] * 2


def test_records_that_do_not_fit_are_refused_and_unchanged(run):
    particles = np.zeros(2, OTHER_PARTICLE)
    particles["steps"], particles["mass"] = [0, 127], 1
    with pytest.raises(ValueError, match=r"cannot copy .* back: field 'steps': in element 1"):
        run("step", particles, block=2)
    assert particles["at"]["x"].tolist() == [0, 0]
    with pytest.raises(TypeError, match=r"needs fields with the struct's names.*raw bytes"):
        run("step", np.zeros(2, XYZ))
    with pytest.raises(TypeError, match="field 'at' is of a type that no kernel has"):
        run("step", np.zeros(2, [("at", "O")]))
    with pytest.raises(TypeError, match="needs an array of float32, and the records have other"):
        run("length", (1, 2, 3), np.zeros(2, XYZ))
    particles.flags.writeable = False
    run("total", particles, 2, np.zeros(1))
    with pytest.raises(ValueError, match="read-only"):
        run("step", particles)


def test_one_array_that_cannot_take_its_results_costs_no_other_its_own(run):
    a, b = np.zeros(1, OTHER_PARTICLE), np.zeros(1, OTHER_PARTICLE)
    with pytest.raises(ValueError, match=r"parameter 1 .*cannot copy the records back"):
        run("both", a, b)
    assert (a["steps"][0], b["steps"][0]) == (0, 3)


def test_complex_and_bfloat16_buffers(run):
    z, x = np.array([1 + 2j, 3 - 4j], "c8"), np.arange(4).astype(ml_dtypes.bfloat16)
    run("conjugate", z, block=2)
    run("twice", x[::-1], block=2)
    assert (z.tolist(), x.tolist()) == ([1 - 2j, 3 + 4j], [0, 1, 4, 6])
    with pytest.raises(TypeError, match="needs an array of float32, not of bfloat16"):
        run("length", (1, 2, 3), x)


# ---- Where the fields come from ----

SMALL = "struct P { int *to; int v; }; __global__ void put(const P *p) { *p->to = p->v; }"


def test_a_pointers_fields_are_read_only_when_needed(ctx, cache_dir):
    put, out = ctx.buildkernel(SMALL, "put")(1, 1), ctx.eval("int[1]")
    put(np.array([out.pointer, 0]))
    ctx.synchronize()
    entries = len(list(cache_dir.rglob("*.pkunit")))
    put({"to": out, "v": 1})
    assert out[0] == 1
    assert len(list(cache_dir.rglob("*.pkunit"))) > entries


def test_fields_are_not_read_from_a_header_that_has_changed(ctx, tmp_path):
    (tmp_path / "p.h").write_text(SMALL)
    put = ctx.buildkernel('#include "p.h"', "put", include_dirs=[tmp_path])(1, 1)
    (tmp_path / "p.h").write_text(SMALL.replace("int *to; int v;", "int v;  int *to;"))
    with pytest.raises(pk.Error, match="a header has changed"):
        put({"to": ctx.eval("int[1]"), "v": 1})


def test_a_pickle_has_the_fields_of_a_header_that_stays_behind(ctx, tmp_path):
    (tmp_path / "p.h").write_text(SMALL + "// pickled")
    pickled = pickle.dumps(ctx.buildkernel('#include "p.h"', "put", include_dirs=[tmp_path]))
    (tmp_path / "p.h").unlink()
    out = np.zeros(1, "i4")
    pickle.loads(pickled)(1, 1)({"to": out, "v": 4})
    assert out[0] == 4


TEMPLATE = """template <class T> struct P { T *to; T v; };
template <class T> __global__ void put(const P<T> *p) { *p->to = p->v; }"""


@pytest.mark.parametrize(
    "build",
    [
        lambda ctx: ctx.buildkernel(TEMPLATE, "put<int>"),
        lambda ctx: ctx.buildmodule(TEMPLATE, kernels=["put<int>"]).kernel("put<int>"),
        lambda ctx: ctx.buildmodule("__device__ int state;" + SMALL).kernel("put"),
        lambda ctx: ctx.buildmodule(["__device__ int other() { return 1; }", SMALL]).kernel("put"),
        lambda ctx: ctx.buildkernel(SMALL.replace("__global__", 'extern "C" __global__'), "put"),
        lambda ctx: ctx.buildkernel(SMALL, "put", options=["-G"]),
    ],
)
def test_fields_are_found_however_the_kernel_was_built(cu, build):
    for value in 1, 2:
        out = cu.eval("int[1]")
        build(cu)(1, 1)({"to": out, "v": value})
        assert out[0] == value


def test_a_bundle_has_the_fields_and_plain_ptx_does_not(ctx, tmp_path):
    (tmp_path / "k.cu").write_text(SMALL)
    run_command("compile", tmp_path / "k.cu", "-o", tmp_path / "k.pkb", "--arch", "80")
    put, out = ctx.bindkernel(tmp_path / "k.pkb", "put"), ctx.eval("int[1]")
    put(1, 1)({"to": out, "v": 5})
    assert out[0] == 5
    (tmp_path / "k.ptx").write_text(put.ptx + "// other code\n")
    for value in {"to": out, "v": 5}, np.zeros(1, "u8,i8"):
        with pytest.raises(TypeError, match="does not show the struct's fields"):
            ctx.bindkernel(tmp_path / "k.ptx", "put")(1, 1)(value)
