"""Typed memory reaches a struct with its values, or is refused. Raw bytes pass unchecked."""

import ctypes as c
import pickle
import struct

import numpy as np
import pytest
from command import run_command
from locations import ROOT

import polykern as pk

TYPES = """#include <cuda_fp8.h>
struct Pair { float a, b; };
struct Padded { char c; double d; };
struct Nested { float x; float2 v; Pair pairs[2]; short grid[2][3]; };
enum class Mode : unsigned char { on = 200 };
struct Kinds { int *p; bool flag; Mode mode; __half h; char name[3]; __nv_fp8_e4m3 small; };
struct Tagged { int tag; union { int i; float f; }; };
struct Bits { unsigned low : 3; int : 2; int high : 5; };
struct Derived : Pair { unsigned n; };
template <class T> struct complex { T re, im; };
typedef complex<float> Complex;
typedef __nv_fp8x4_e4m3 Packed;
typedef __int128 Wide;
"""
ECHO = "__global__ void echo_{0}({0} v, char *out) {{ memcpy(out, &v, sizeof v); }}\n"
SUM = """struct Pair { float a, b; };
__global__ void sum(Pair p, float *out) { *out = p.a + 10 * p.b; }"""


def record(values, fields, **options):
    return np.array(values, np.dtype(fields, **options))[()]


def structure(values, fields, base=c.Structure, **attributes):
    return type("S", (base,), {**attributes, "_fields_": fields})(*values)


@pytest.fixture(scope="module")
def echo():
    with pk.Context() as context:
        source = TYPES + "".join(map(ECHO.format, sorted({case[0] for case in ACCEPTED})))

        def run(name, value):
            out = np.zeros(64, "i1")
            context.buildkernel(source, f"echo_{name}")(1, 1)(value, out)
            return out.tobytes()

        yield run


FLOATS = [("a", c.c_float), ("b", c.c_float)]
PACKED = [("a", c.c_uint8), ("b", c.c_int), ("_", c.c_char * 3)]
BITS = [("low", c.c_uint, 4), ("high", c.c_int, 9)]
CPair = type(structure((), FLOATS))
NESTED = (1, (2, 3), [(4, 5), (6, 7)], np.arange(8, 14).reshape(2, 3))
KINDS = [("p", "i8"), ("flag", "u1"), ("mode", "u1"), ("h", "f2"), ("name", "S3"), ("small", "u1")]
EACH_KIND = 64, 1, 200, 1.5, b"abc", 0x40
Either = type(structure((), [("i", c.c_int), ("f", c.c_float)], c.Union))


def nested(kind):
    pairs = [("a", kind), ("b", kind)]
    return [("x", kind), ("_", "V4"), ("v", kind, 2), ("pairs", pairs, 2), ("grid", "i2", (2, 3))]


def without_padding(fields):
    """NumPy has no float2 to align, so the offsets are given."""
    dtype = np.dtype(fields)
    names = [name for name in dtype.names if name != "_"]
    formats, offsets = zip(*(dtype.fields[name] for name in names), strict=True)
    return {"names": names, "formats": formats, "offsets": offsets, "itemsize": 48}


ACCEPTED = [
    ("Pair", record((1, 2), [("a", "f4"), ("b", "f4")]), "2f", (1, 2)),
    ("Pair", record((1, 2), [("a", "i4"), ("b", "i4")]), "2f", (1, 2)),
    ("Pair", record((1, 2), [("a", ">f4"), ("b", ">f4")]), "2f", (1, 2)),
    ("Pair", record((2, 1), [("b", "f4"), ("a", "f4")]), "2f", (1, 2)),
    ("Pair", record((1, 2), "u4,>i4"), "2f", (1, 2)),
    ("Pair", np.array((1, 2), "i4,i4"), "2f", (1, 2)),
    ("Pair", memoryview(structure((1, 2), [("a", c.c_int), ("b", c.c_int)])), "2f", (1, 2)),
    ("Pair", structure((1, 2), FLOATS, c.BigEndianStructure), "2f", (1, 2)),
    ("Pair", structure((1, 2), PACKED, _pack_=1), "2f", (1, 2)),
    ("Pair", np.array([1, 2], "f4"), "2f", (1, 2)),
    ("Pair", struct.pack("2i", 1, 2), "2i", (1, 2)),
    ("Pair", np.void(struct.pack("2i", 1, 2)), "2i", (1, 2)),
    ("Padded", record((2.5, -7), [("d", "f8"), ("c", "i8")]), "bd", (-7, 2.5)),
    ("Padded", record((7, b"", 2.5), "i1,V7,f8"), "bd", (7, 2.5)),
    ("Nested", record(NESTED, without_padding(nested("f4"))), "f4x6f6h", range(1, 14)),
    ("Nested", record(NESTED, without_padding(nested(">i4"))), "f4x6f6h", range(1, 14)),
    ("Kinds", record(EACH_KIND, KINDS), "Q?Be3sB", EACH_KIND),
    ("Tagged", structure((1, Either(f=2.5)), [("tag", c.c_int), ("u", Either)]), "if", (1, 2.5)),
    ("Tagged", record((1, 2.5), [("tag", "i4"), ("f", "f4")]), "if", (1, 2.5)),
    ("Bits", record((5, -3), "i2,i2"), "H", (5 | 29 << 5,)),
    ("Bits", structure((5, -3), BITS), "H", (5 | 29 << 5,)),
    ("Bits", structure((5, -3), BITS, c.BigEndianStructure), "H", (5 | 29 << 5,)),
    ("Derived", structure((1, 2, 3), [("n", c.c_float)], CPair), "2fI", (1, 2, 3)),
    ("Derived", structure((CPair(1, 2), 3), [("base", CPair), ("n", c.c_int)]), "2fI", (1, 2, 3)),
    ("float2", record((1, 2), "i4,>f4"), "2f", (1, 2)),
    ("float2", record((2, 1), [("y", "f4"), ("x", "f4")]), "2f", (1, 2)),
    ("Complex", record((1, 2), [("real", "i4"), ("imag", "i4")]), "2f", (1, 2)),
    ("Packed", np.array([1, 2, 3, 4], "u1"), "4B", (1, 2, 3, 4)),
    ("Wide", np.array([5, -1], "i8"), "2q", (5, -1)),
]

REFUSED = [
    ("Pair", np.array([1, 2], "i4"), "field 'a' needs float32 at byte 0"),
    ("Pair", np.array([1.0], "f8"), "field 'a' needs float32 at byte 0"),
    ("Pair", record((2, 1), [("b", "f4"), ("z", "f4")]), "'b' is given in the place of 'a'"),
    ("Pair", record((1,), [("both", "f8")]), "2 numbers in order, not 1"),
    ("Pair", structure((1,), [("a", c.c_double), ("b", c.c_long)], c.Union), "union"),
    ("Derived", record((1, 2, -3), "f4,f4,i4"), "field 'n': .*range 0 to 4294967295"),
    ("Derived", record((1, 2, 3.5), "f4,f4,f4"), "field 'n': .*whole"),
    ("Kinds", record((0, 2, 0, 0, b"", 0), KINDS), "field 'flag': .*range 0 to 1"),
    ("Kinds", np.zeros((), [*KINDS[:3], ("h", "u2"), *KINDS[4:]]), "field 'h': needs float16"),
    ("Kinds", np.zeros((), [("p", "f8"), *KINDS[1:]]), "field 'p': needs an integer"),
    ("Tagged", record((1, 2), [("tag", "i4"), ("f", "i4")]), "union"),
    ("Tagged", record((1, 2), [("tag", "i4"), ("f", ">f4")]), "union"),
    ("Bits", record((8, 0), "i2,i2"), "field 'low': .*range 0 to 7"),
    ("Complex", record((2, 1), [("imag", "f4"), ("real", "f4")]), "in the place of 're'"),
    ("Packed", np.array([2], "f4"), "it needs uint32"),
    ("Wide", np.array([1, 2], "f8"), "it needs uint64"),
]


@pytest.mark.parametrize(("name", "value", "layout", "expected"), ACCEPTED)
def test_fields_arrive_by_value(echo, name, value, layout, expected):
    assert struct.unpack_from(layout, echo(name, value)) == tuple(expected)


@pytest.mark.parametrize(("name", "value", "reason"), REFUSED)
def test_fields_that_do_not_fit_are_refused(echo, name, value, reason):
    with pytest.raises(pk.Error, match=rf"parameter 1 \(.* v\): .*{reason}"):
        echo(name, value)


def sum_of(kernel, value):
    out = np.zeros(1, "f4")
    kernel(1, 1)(value, out)
    return out[0]


def test_layouts_travel_with_compiled_code(ctx, cache_dir, tmp_path):
    (tmp_path / "sum.cu").write_text(SUM)
    assert run_command("compile", "sum.cu", "-o", "sum.pkb", cwd=tmp_path).returncode == 0
    source = "__global__ void first() {}\n" + SUM
    ctx.buildkernel(source, "first", include_dirs=[str(tmp_path)])
    with pk.Context(backend=ctx.backend) as later:
        for kernel in [
            ctx.bindkernel(tmp_path / "sum.pkb", "sum"),
            pickle.loads(
                pickle.dumps(ctx.buildkernel(source, "sum", include_dirs=[str(tmp_path)]))
            ),
            later.buildkernel(source, "sum", include_dirs=[str(tmp_path)]),
            ctx.bindkernel(ctx.buildkernel(SUM, "sum", options=["-G"]).ptx.encode(), "sum"),
        ]:
            assert sum_of(kernel, record((2, 1), [("b", "i4"), ("a", ">f4")])) == 21
        assert later.stats()["compiles"] == 0


def test_code_with_no_layout_takes_only_what_its_loads_confirm(ctx):
    ptx = ctx.buildkernel(SUM, "sum").ptx
    for file in ptx.encode(), ROOT / "tests" / "data" / "revision0.pkb":
        kernel = ctx.bindkernel(file, "sum")
        if "ld.param.f32" in kernel.ptx:  # For the newest GPUs, loads have no types.
            assert sum_of(kernel, CPair(1, 2)) == 21
        assert sum_of(kernel, struct.pack("2f", 1, 2)) == 21
        for wrong in record((1, 2), "i4,i4"), record((1, 2), ">f4,>f4"), np.array([1, 2], "i4"):
            with pytest.raises(TypeError, match="raw bytes are passed unchecked"):
                sum_of(kernel, wrong)
