"""bindkernel on what nvcc makes: PTX, cubins and fatbins."""

import json
import os
import random
import subprocess

import numpy as np
import pytest
from locations import COMMAND, NVCC

import polykern as pk

pytestmark = pytest.mark.skipif(not NVCC, reason="needs nvcc")

SOURCE = """
struct Big { char bytes[5000]; };
__device__ int calls;
extern "C" __global__ void plain(const float *x, float *y, int n) {
    __shared__ float kept[64];
    kept[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = n * kept[blockDim.x - 1 - threadIdx.x];
}
namespace a {
__global__ void add(const float *x, float *y, bool on) { y[threadIdx.x] += on * x[threadIdx.x]; }
__global__ void add(const int *x, int *y, bool on) { y[threadIdx.x] += on * x[threadIdx.x]; }
}
template <class T> __global__ void fill(T *x, T value) { x[threadIdx.x] = value; }
template __global__ void fill<double>(double *, double);
__global__ void count(int *out) { *out = ++calls; }
__global__ void big(Big b, int *out) { *out = b.bytes[4999]; }
__global__ void nothing() {}
"""
PLAIN = "x: in pointer float, y: out pointer float, n: sint32"
ADD = "cxx a::add(x: in pointer float, y: inout pointer float, on: bool)"
FLAGS = {
    "ptx": ["-ptx", "-arch=compute_75"],
    "cubin": ["-cubin", "-arch=native"],
    "other_cubin": ["-cubin", "-arch=sm_75"],
    "fatbin": ["-fatbin", "-arch=native"],
    "sm_75_fatbin": ["-fatbin", "-arch=sm_75"],  # with PTX, which -arch=native leaves out
    "ptx_fatbin": ["-fatbin", "-arch=compute_75"],
    "lz4_fatbin": ["-fatbin", "-arch=native", "--compress-mode=speed", "-Xfatbin=-compress-all"],
    "raw_fatbin": ["-fatbin", "-arch=native", "--no-compress"],
}


def nvcc(folder, *arguments):
    plain = {**os.environ, "LD_PRELOAD": ""}  # nvcc fails under a sanitizer's runtime
    subprocess.run([NVCC, *arguments], cwd=folder, env=plain, check=True, capture_output=True)


def nvcc_ptx(folder, source, *flags):
    if not NVCC:
        pytest.skip("needs nvcc")
    (folder / "k.cu").write_text(source)
    nvcc(folder, "-ptx", *flags, "k.cu", "-o", "k.ptx")
    return (folder / "k.ptx").read_bytes()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Builds on first use. No name has an extension, since content tells the forms apart."""
    folder = tmp_path_factory.mktemp("my kérnels")
    (folder / "k.cu").write_text(SOURCE)

    def build(form):
        if not (folder / form).exists():
            nvcc(folder, *FLAGS[form], "k.cu", "-o", form)
        return folder / form

    return build


@pytest.fixture(
    params=[
        *("ptx", "fatbin", "ptx_fatbin", "lz4_fatbin", "raw_fatbin"),
        pytest.param("cubin", marks=pytest.mark.gpu),
    ]
)
def file(request, built):
    return built(request.param)


def floats(ctx, *values):
    return ctx.array(values, np.float32)


def inspect(path):
    done = subprocess.run([COMMAND, "inspect", path, "--json"], capture_output=True, check=True)
    return {k["name"]: k for k in json.loads(done.stdout)["units"][0]["kernels"]}


@pytest.mark.parametrize(
    "arguments", [("plain", PLAIN), (f"plain({PLAIN})",), ("plain", "pointer, pointer, sint32")]
)
def test_a_c_kernel_binds_with_a_signature(ctx, file, arguments):
    y = floats(ctx, 0, 0)
    ctx.bindkernel(file, *arguments)(1, 2)(floats(ctx, 1, 2), y, 3)
    assert list(y) == [6, 3]


@pytest.mark.parametrize(
    "arguments", [(ADD,), ("_ZN1a3addEPKfPfb",), ("_ZN1a3addEPKfPfb", "pointer, pointer, bool")]
)
def test_an_overload_binds_by_signature_or_symbol(ctx, file, arguments):
    y = floats(ctx, 1, 1)
    ctx.bindkernel(file, *arguments)(1, 2)(floats(ctx, 1, 2), y, True)
    assert list(y) == [2, 3]


def test_mangling_keeps_pointer_types_directions_and_bools(ctx, file):
    add = ctx.bindkernel(file, ADD)
    assert add.parameters[0].access == "in"
    with pytest.raises(pk.ArgumentTypeError, match="float32"):
        add(1, 1)(ctx.array([1], np.int32), floats(ctx, 0), True)
    with pytest.raises(pk.Error, match="bool"):
        add(1, 1)(floats(ctx, 0), floats(ctx, 0), 2)


def test_a_mangled_name_needs_no_signature(ctx, file):
    x = ctx.array([0.0, 0.0])
    ctx.bindkernel(file, "fill<double>")(1, 2)(x, 0.1)
    assert list(x) == [0.1, 0.1]
    ctx.bindkernel(file, "cxx nothing()")(1, 1)()


def test_kernels_of_one_file_share_its_variables(ctx, file):
    first, second = ctx.array([0], np.int32), ctx.array([0], np.int32)
    ctx.bindkernel(file, "count")(1, 1)(first)
    ctx.bindkernel(file.read_bytes(), "count")(1, 1)(second)
    assert (first[0], second[0]) == (1, 2)


@pytest.mark.parametrize(
    "parameters", ["pointer, pointer", "pointer, pointer, pointer", "pointer, pointer, double"]
)
def test_a_signature_that_does_not_fit_is_refused(ctx, file, parameters):
    with pytest.raises(pk.ArgumentTypeError, match="plain"):
        ctx.bindkernel(file, "plain", parameters)


def test_ptx_refuses_a_number_in_place_of_a_pointer(ctx, built):
    with pytest.raises(pk.ArgumentTypeError, match="parameter 2 is declared 'sint64'"):
        ctx.bindkernel(built("ptx"), "plain", "pointer, sint64, sint32")


def test_a_c_kernel_needs_a_signature(ctx, file):
    with pytest.raises(pk.Error, match="signature"):
        ctx.bindkernel(file, "plain")


def test_a_missing_kernel_is_answered_with_those_there_are(ctx, file):
    with pytest.raises(pk.UndefinedError, match=r"(?s)no kernel 'plan'.*a::add \(_ZN1a3addEPKfPfb"):
        ctx.bindkernel(file, "plan")


def test_ptx_outranks_the_declared_direction(ctx, built):
    kernel = ctx.bindkernel(built("ptx"), "plain", "pointer, const pointer, sint32")
    assert [p.access for p in kernel.parameters] == ["in", "inout", None]


def test_ptx_may_come_from_any_editor(ctx, built):
    ptx = "\ufeff// été\n" + built("ptx").read_text().rstrip().replace("\n", "\r\n")
    y = floats(ctx, 0)
    ctx.bindkernel(ptx.encode(), "plain", PLAIN)(1, 1)(floats(ctx, 2), y, 3)
    assert y[0] == 6


def test_a_cubin_on_the_cpu_is_refused(built):
    with pk.Context(backend="cpu") as ctx, pytest.raises(pk.UnsupportedError, match="sm_75.*PTX"):
        ctx.bindkernel(built("other_cubin"), "count")


@pytest.mark.gpu
def test_a_cubin_for_another_gpu_is_refused(ctx, built):
    if built("cubin").read_bytes()[48:52] == built("other_cubin").read_bytes()[48:52]:
        pytest.skip("needs a GPU other than sm_75")
    with pytest.raises(pk.UnsupportedError, match="sm_75, none of which runs"):
        ctx.bindkernel(built("other_cubin"), "count")


SPAN = """
extern "C" __global__ void span(double *times, const int *ns) {
    long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start) :: "memory");
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) :: "memory");
    while (now - start < *ns);
    times[0] = start;
    times[1] = now;
}
"""
HEAP = "__global__ void take(void **out) { *out = malloc(8); }"


@pytest.mark.gpu
@pytest.mark.parametrize("obstacle", [None, "heap", "escaped array", "written input"])
def test_cubin_launches_overlap_unless_they_may_share_memory(ctx, tmp_path, obstacle):
    (tmp_path / "k.cu").write_text(SPAN + (HEAP if obstacle == "heap" else ""))
    nvcc(tmp_path, *FLAGS["cubin"], "k.cu", "-o", "k.cubin")
    declared = "pointer, pointer" if obstacle == "written input" else "pointer, const pointer"
    span = ctx.bindkernel(tmp_path / "k.cubin", "span", declared)(1, 1)
    first, second, other = (ctx.array([0, 0], np.float64) for _ in range(3))
    ns = ctx.array([50_000_000], np.int32)
    if obstacle == "escaped array":
        assert other.pointer
    for _ in range(2):  # the first round also allocates
        span(first, ns)
        span(second, ns)
        ctx.synchronize()
    assert (second[0] < first[1]) == (obstacle is None)


OPAQUE = """
extern "C" __global__ void bump(const float *x) { ++*(float *)x; }
extern "C" __global__ void keep(float **table, float *x) { *table = x; }
extern "C" __global__ void follow(float **table) { ++**table; }
"""


@pytest.mark.gpu
def test_a_cubin_leaves_no_stale_copy(ctx, tmp_path):
    (tmp_path / "k.cu").write_text(OPAQUE)
    nvcc(tmp_path, *FLAGS["cubin"], "k.cu", "-o", "k.cubin")
    signatures = {"bump": "const pointer", "keep": "pointer, const pointer", "follow": "pointer"}
    bump, keep, follow = (
        ctx.bindkernel(tmp_path / "k.cubin", *s)(1, 1) for s in signatures.items()
    )
    x, table = floats(ctx, 1), ctx.eval("long[1]")
    for expected in (2, 3):
        bump(x)
        assert x[0] == expected
    keep(table, x)
    for expected in (3, 4, 5):
        assert x[0] == expected
        follow(table)


def test_a_cubin_tells_sizes_and_resources(built):
    kernels = inspect(built("other_cubin"))
    assert [p["size"] for p in kernels["plain"]["parameters"]] == [8, 8, 4]
    assert [p["size"] for p in kernels["big"]["parameters"]] == [5000, 8]
    assert [p["type"] for p in kernels["fill<double>"]["parameters"]] == ["double*", "double"]
    assert kernels["plain"]["shared_bytes"] == 256
    assert kernels["plain"]["registers"] > 0
    assert kernels["plain"]["spill_store_bytes"] is None


def test_a_fatbin_joins_its_ptx_and_its_cubin(built):
    plain = inspect(built("sm_75_fatbin"))["plain"]
    assert plain["registers"] > 0
    assert plain["shared_bytes"] == 256
    assert [p["access"] for p in plain["parameters"]] == ["in", "inout", None]


@pytest.mark.parametrize("form", ["cubin", "fatbin", "lz4_fatbin"])
def test_a_file_that_is_cut_short_is_refused(ctx, built, form):
    whole = built(form).read_bytes()
    for length in [*range(4, len(whole), 97), len(whole) - 1]:
        with pytest.raises(pk.ArgumentValueError, match="cut short"):
            ctx.bindkernel(whole[:length], "count")


@pytest.mark.parametrize("form", ["other_cubin", "raw_fatbin", "lz4_fatbin", "ptx"])
def test_damage_gives_an_error_or_a_report(built, form, tmp_path):
    whole, chance, refused = built(form).read_bytes(), random.Random(1), 0
    with pk.Context(backend="cpu") as ctx:
        tool = ctx.eval("TOOLS::inspect")
        for _ in range(300):
            damaged = bytearray(whole)
            for _ in range(8):
                damaged[chance.randrange(len(whole))] = chance.choice([0, 1, 57, 127, 255])
            (tmp_path / "damaged").write_bytes(damaged)
            try:
                tool(path=tmp_path / "damaged")
            except pk.Error:
                refused += 1
    assert refused > 0


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (b"", "empty"),
        (SOURCE.encode(), "buildkernel"),
        (".version 8.0".encode("utf-16"), "UTF-8"),
        (COMMAND, "no 64-bit cubin"),
        ("/no/such/file", "No such file"),
        (7, "a path or bytes"),
    ],
)
def test_other_files_are_told_what_they_are(ctx, contents, complaint):
    with pytest.raises(pk.Error, match=complaint):
        ctx.bindkernel(contents, "count")
