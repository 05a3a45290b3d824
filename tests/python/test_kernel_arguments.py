"""Arguments arrive by value, or are refused before anything is queued."""

import ctypes
import struct

import numpy as np
import pytest

import polykern as pk

HALF = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n"
PRELUDE = """
enum class Small : unsigned char { a };
enum Plain { b = -1 };
struct S { char c; double d; };
template <class T> struct complex { T re, im; };
"""
S = np.dtype([("c", "i1"), ("d", "f8")], align=True)


@pytest.fixture(scope="module")
def shared():
    """One context for the module, so that each kernel is compiled once."""
    with pk.Context() as context:
        yield context


def echo(ctx, c_type, value):
    """The 64 bytes, zero-padded, that a kernel sees in a parameter of this type."""
    headers = HALF if "half" in c_type or "bfloat" in c_type else ""
    body = f"__global__ void k(char pad, {c_type} v, void *out) {{ *({c_type} *)out = v; }}"
    out = ctx.eval("uint8[64]")
    ctx.buildkernel(headers + PRELUDE + body, "k")(1, 1)(0, value, out)
    return np.asarray(out).tobytes()


@pytest.mark.parametrize(
    ("c_type", "value", "expected"),
    [
        ("bool", True, b"\1"),
        ("signed char", -128, b"\x80"),
        ("unsigned short", 65535, b"\xff\xff"),
        ("int", 88.0, struct.pack("i", 88)),
        ("int", np.int16(-3), struct.pack("i", -3)),
        ("int", np.array(7, dtype=">i8"), struct.pack("i", 7)),
        ("long long", -(2**63), struct.pack("q", -(2**63))),
        ("size_t", 2**64 - 1, b"\xff" * 8),
        ("float", 2, struct.pack("f", 2)),
        ("float", 0.1, struct.pack("f", 0.1)),
        ("double", 0.1, struct.pack("d", 0.1)),
        ("__half", 1.5, b"\x00\x3e"),
        ("__nv_bfloat16", 1.5, b"\xc0\x3f"),
        ("Small", 200, b"\xc8"),
        ("Plain", -1, b"\xff" * 4),
        ("float3", (1, 2.5, 3), struct.pack("3f", 1, 2.5, 3)),
        ("float3", np.arange(6.0)[::-2], struct.pack("3f", 5, 3, 1)),
        ("uchar4", [1, 2, 3, 255], b"\1\2\3\xff"),
        ("dim3", range(3), struct.pack("3I", 0, 1, 2)),
        ("double2", 1 - 2j, struct.pack("2d", 1, -2)),
        ("complex<float>", np.complex64(1 + 2j), struct.pack("2f", 1, 2)),
        ("complex<float>", 3, struct.pack("2f", 3, 0)),
    ],
)
def test_value_arrives(shared, c_type, value, expected):
    assert echo(shared, c_type, value) == expected.ljust(64, b"\0")


@pytest.mark.parametrize(
    ("c_type", "value", "error", "reason"),
    [
        ("int", 2**31, ValueError, "range"),
        ("int", 1.5, ValueError, "whole"),
        ("int", "1", TypeError, "string"),
        ("int", None, TypeError, "number"),
        ("size_t", -1, ValueError, "range"),
        ("long long", 2.0**53 + 2, ValueError, "exact"),
        ("bool", 2, ValueError, "0 to 1"),
        ("Small", 256, ValueError, "range"),
        ("float3", (1, 2), ValueError, "3 components, not 2"),
        ("float3", 1, TypeError, "sequence of 3"),
        ("float3", "abc", TypeError, "sequence of 3"),
        ("uchar4", [1, 2, 3, 256], ValueError, "component 3"),
        ("S", bytes(9), ValueError, "16 bytes, padding included, not 9"),
        ("S", np.zeros(1, [("c", "i1"), ("d", "f8")])[0], ValueError, "not 9"),
        ("S", np.zeros(32, "u1")[::2], ValueError, "contiguous"),
        ("S", 1, TypeError, "16 bytes"),
    ],
)
def test_value_is_refused_by_name(shared, c_type, value, error, reason):
    launches = shared.stats()["launches"]
    with pytest.raises(error, match=rf"kernel 'k', parameter 2 \(.* v\): .*{reason}"):
        echo(shared, c_type, value)
    assert shared.stats()["launches"] == launches


class CStruct(ctypes.Structure):
    _fields_ = [("c", ctypes.c_byte), ("d", ctypes.c_double)]


@pytest.mark.parametrize(
    "s", [struct.pack("bd", 7, 8.5), np.array((7, 8.5), S)[()], CStruct(7, 8.5)]
)
def test_mixed_alignments_keep_every_field(shared, s):
    body = """__global__ void k(char a, float3 b, double2 c, S s, double *out) {
        double all[] = {(double)a, b.x, b.y, b.z, c.x, c.y, (double)s.c, s.d};
        for (int i = 0; i < 8; i++) out[i] = all[i];
    }"""
    out = shared.eval("double[8]")
    shared.buildkernel(PRELUDE + body, "k")(1, 1)(1, (2, 3, 4), (5, 6), s, out)
    assert out.tolist() == [1, 2, 3, 4, 5, 6, 7, 8.5]


def test_over_aligned_struct_arrives(shared):
    source = """struct alignas(64) A { int x[16]; };
        __global__ void k(char c, A a, int *out) { *out = c + a.x[0] + a.x[15]; }"""
    out = shared.eval("int[1]")
    shared.buildkernel(source, "k")(1, 1)(100, np.arange(1, 17, dtype="i4"), out)
    assert out[0] == 117


def test_many_pointers_arrive(shared):
    names = [f"p{i}" for i in range(200)]
    body = "".join(f"*{name} = {i};" for i, name in enumerate(names))
    source = f"__global__ void k({', '.join('int *' + name for name in names)}) {{ {body} }}"
    x = shared.eval("int[200]")
    shared.buildkernel(source, "k")(1, 1)(*(x[i : i + 1] for i in range(200)))
    assert x.tolist() == list(range(200))


@pytest.fixture
def mark(shared):
    source = "__global__ void mark(float *x, int *was_null) { if (x) *x = 1; else *was_null = 1; }"
    return shared.buildkernel(source, "mark")(1, 1)


def test_none_is_a_null_pointer(shared, mark):
    was_null = shared.eval("int[1]")
    mark(None, was_null)
    assert was_null[0] == 1


def test_contiguous_view_is_a_pointer_to_its_start(shared, mark):
    x = shared.eval("float[2][3]")
    mark(x[1], None)(x[0][2:], None)
    assert x.tolist() == [[0, 0, 1], [1, 0, 0]]


def test_wrong_pointer_is_refused_by_name(shared, mark):
    freed = shared.eval("float[4]")
    freed.free()
    with pk.Context() as other:
        for value, reason in [
            (shared.eval("double[4]"), "float32, not of float64"),
            (shared.eval("float[4]")[::2], "strided"),
            (4096, "needs a polykern array or null"),
            ([0.0] * 4, "needs a polykern array or null"),
            (np.zeros(4, "f8"), "float32, not of float64"),
            (freed, "freed"),
            (other.eval("float[4]"), "context"),
        ]:
            with pytest.raises(pk.Error, match=rf"'mark', parameter 1 \(float\* x\): .*{reason}"):
                mark(value, None)
    gone = shared.eval("int[1]")
    gone.free()
    with pytest.raises(pk.Error, match=r"parameter 2 \(int\* was_null\): .*freed"):
        mark(None, gone)


@pytest.mark.parametrize("arguments", [(None,), (None, None, None)])
def test_wrong_count_shows_the_parameters(mark, arguments):
    with pytest.raises(TypeError, match=r"takes 2 arguments \(float\* x, int\* was_null\), not"):
        mark(*arguments)


def test_vector_pointer_takes_aligned_elements(shared):
    run = shared.buildkernel("__global__ void k(float4 *v) { v->w = 1; }", "k")(1, 1)
    x = shared.eval("float[8]")
    run(x[4:])
    assert x[7] == 1
    with pytest.raises(ValueError, match="aligned to 16 bytes, and this view starts at byte 4"):
        run(x[1:])


def test_struct_pointer_takes_any_array(shared):
    run = shared.buildkernel(PRELUDE + "__global__ void k(S *s) { s->c = 5; }", "k")(1, 1)
    for array in shared.eval("char[16]"), shared.eval("long[2]"):
        run(array)
        assert array[0] == 5


def test_reference_is_never_null(shared):
    run = shared.buildkernel("__global__ void k(int &r) { r = 3; }", "k")(1, 1)
    x = shared.eval("int[1]")
    run(x)
    assert x[0] == 3
    with pytest.raises(TypeError, match="needs a polykern array, not"):
        run(None)


BYTES = {"int8", "uint8"}
CARRIERS = {
    "__nv_fp8_e4m3": BYTES | {"float8_e4m3fn"},
    "__nv_fp8_e5m2": BYTES | {"float8_e5m2"},
    "__nv_fp8x2_e4m3": BYTES | {"int16", "uint16", "float8_e4m3fn"},
    "__nv_fp8x4_e5m2": BYTES | {"int32", "uint32", "float8_e5m2"},
    "float2": {"float32", "complex64"},
    "__half_raw": BYTES | {"int16", "uint16", "float16"},
    "__nv_bfloat162_raw": BYTES | {"int16", "uint16", "bfloat16"},
    "__nv_bfloat162": {"bfloat16"},
    "unsigned __int128": BYTES | {"int64", "uint64"},
    "cuda::atomic<int, cuda::thread_scope_device>": {"int32"},
    "cuda::std::atomic<double>": {"float64"},
}


def test_number_that_is_a_struct_underneath_takes_only_what_carries_it(shared):
    source = "#include <cuda_fp8.h>\n#include <cuda/atomic>\n" + "".join(
        f"__global__ void k{i}(const {c_type} *x) {{}}" for i, c_type in enumerate(CARRIERS)
    )
    module = shared.buildmodule(source)
    types = set().union(*CARRIERS.values(), {"bool", "float32"})
    arrays = {name: shared.DeviceArray(name, 16) for name in types}
    for i, (c_type, carriers) in enumerate(CARRIERS.items()):
        for kernel in module.kernel(f"k{i}"), shared.bindkernel(module.ptx.encode(), f"k{i}"):
            for name in carriers:
                kernel(1, 1)(arrays[name])
            for name in types - carriers:
                with pytest.raises(TypeError, match=f"not of {name}"):
                    kernel(1, 1)(arrays[name])
                    pytest.fail(f"{c_type}* took {name}")
