"""Pickling and copying arrays and kernels."""

import copy
import io
import pickle
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from locations import COMMAND, ROOT

import polykern as pk

# Written by the first release, and never to be rewritten: a later format adds a file.
FIXTURE = ROOT / "tests" / "data" / "format1.pickle"

TYPES = [
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
]
VIEWS = [..., np.s_[1], np.s_[1:], np.s_[:, :, 1:3], np.s_[::-1], np.s_[0, ::2, 1], np.s_[:, 0:0]]
FILL = "template <class T> __global__ void fill(T *x, T v) { x[threadIdx.x] = v * FACTOR; }"
SCALE = '#include "factor.h"\n__global__ void scale(float *x) { *x *= FACTOR; }'


def out_of_band(value):
    buffers = []
    return pickle.dumps(value, 5, buffer_callback=buffers.append), buffers


def round_trip(value, protocol=5):
    return pickle.loads(pickle.dumps(value, protocol))


def after(kernel, values, *args, dtype="float32"):
    x = pk.array(values, dtype)
    kernel(1, len(values))(x, *args)
    return x.tolist()


# ---- Arrays ----


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("type_name", TYPES)
def test_arrays_and_views_survive_every_protocol(ctx, type_name, order):
    values = np.arange(24).reshape(2, 3, 4)
    whole = ctx.array(values % 3 == 0 if type_name == "bool" else values, type_name, order=order)
    for view in (whole[key] for key in VIEWS):
        head, buffers = out_of_band(view)
        copies = [round_trip(view, protocol) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
        for twin in [*copies, pickle.loads(head, buffers=buffers), copy.copy(view)]:
            assert (twin.dtype, twin.shape) == (view.dtype, view.shape)
            assert twin.tolist() == view.tolist()
    assert round_trip(whole).strides == copy.copy(whole).strides == whole.strides


@pytest.mark.parametrize("type_name", ["float16", "bfloat16"])
def test_every_bit_pattern_survives(ctx, type_name):
    bits = np.arange(1 << 16, dtype=np.uint16)
    head, _ = out_of_band(ctx.DeviceArray(type_name, bits.size))
    array = pickle.loads(head, buffers=[bits])
    assert bytes(out_of_band(array)[1][0]) == bits.tobytes()
    assert bytes(out_of_band(array[::-1])[1][0]) == bits[::-1].tobytes()


@pytest.mark.parametrize("order", "CF")
def test_the_buffer_is_the_host_copy_itself(ctx, order):
    array = ctx.DeviceArray("float32", 1024, 1024, order)
    ctx.buildkernel(FILL, "fill<float>", defines=["FACTOR=2"])(1, 3)(array, 4)
    pickle.dumps(pk.eval("int[1]"))  # imports
    tracemalloc.start()
    head, (buffer,) = out_of_band(array)
    twin = pickle.loads(head, buffers=[buffer])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(head) < 200 and peak < 100_000
    assert 0 < ctx.stats()["bytes_downloaded"] <= buffer.raw().nbytes == 4 << 20
    with array.mapped("r") as host:
        assert host.ctypes.data == np.frombuffer(buffer).ctypes.data
    assert np.asarray(twin).ravel(order)[:4].tolist() == [8, 8, 8, 0]


def test_buffers_outlive_their_array_and_do_not_lock_it():
    with pk.Context() as context:
        array = context.array(np.arange(5000))
        pickler = pickle.Pickler(io.BytesIO(), 5)
        pickler.dump(array)
        array[0] = 7
        head, buffers = out_of_band(array)
        array.free()
        context.array(np.zeros(5000, int))
    twin = pickle.loads(head, buffers=buffers)
    assert twin.tolist() == [7, *range(1, 5000)]
    twin[0] = 8
    assert pickle.loads(head, buffers=buffers)[0] == 7


def test_copies_are_independent_and_stay_in_their_context(ctx):
    array = ctx.array([1.0, 2.0], "float32")
    kernel = ctx.buildkernel(FILL, "fill<float>", defines=["FACTOR=1"])
    shallow, deep = copy.copy(array), copy.deepcopy({"a": array, "again": array, "k": kernel})
    kernel(1, 1)(shallow, 5)
    deep["k"](1, 2)(deep["a"], 6)
    assert (array.tolist(), shallow.tolist(), deep["a"].tolist()) == ([1, 2], [5, 2], [6, 6])
    assert deep["a"] is deep["again"] and deep["k"] is kernel


def test_sizeof_counts_the_elements(ctx):
    assert 8000 < sys.getsizeof(ctx.eval("double[10][100]")) < 9000


def test_a_freed_or_mapped_array_says_so(ctx):
    array = ctx.eval("int[4]")
    with array.mapped(), pytest.raises(pk.StateError, match="mapped"):
        pickle.dumps(array)
    array.free()
    for attempt in (pickle.dumps, copy.copy):
        with pytest.raises(pk.StateError, match="freed"):
            attempt(array)


def test_a_buffer_of_the_wrong_size_is_refused(ctx):
    head, _ = out_of_band(ctx.eval("int[4]"))
    with pytest.raises(ValueError, match="needs 16 bytes, and its buffer has 15"):
        pickle.loads(head, buffers=[bytes(15)])


# ---- Kernels ----


def test_a_kernel_keeps_its_options_and_signature_and_builds_once(ctx, cache_dir):
    signature = "out: out pointer float, value: float"
    kernel = ctx.buildkernel(FILL, "fill<float>", signature, defines={"FACTOR": 31})
    before = pk.stats()["compiles"]
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        twin = round_trip(kernel, protocol)
        assert repr(twin) == repr(kernel) and twin.parameters[0].name == "out"
        assert after(twin, [0, 0], 2) == [62, 62]
    assert pk.stats()["compiles"] - before <= 1  # the disk cache may have it


def test_a_configured_kernel_keeps_its_shape_unless_it_has_a_stream(ctx):
    kernel = ctx.buildkernel(FILL, "fill<float>", defines={"FACTOR": 31})
    configured = kernel((1, 2, 3), (2, 1, 4), 64)
    twin = round_trip(configured)
    assert repr(twin) == repr(configured)
    x = pk.array([0, 0, 0], "float32")
    round_trip(kernel(1, 2))(x, 2)
    assert x.tolist() == [62, 62, 0]
    with pytest.raises(pk.ArgumentTypeError, match="cannot pickle .*its stream"):
        pickle.dumps(kernel(1, 2, ctx.cudaStreamCreate()))


def test_a_kernel_from_a_script_and_one_with_no_parameters(ctx):
    kernel = ctx.eval('buildkernel("__global__ void nothing() {}", "nothing()")')
    assert round_trip(kernel).parameters == []


def test_a_modules_kernel_pickles_unless_it_uses_a_variable(ctx):
    source = (
        FILL
        + """
    __constant__ float table[4];
    __global__ void look_up(float *x) { *x = table[0]; }
    __global__ void wave(float *x) { *x = sinf(*x); if (*x > 1) printf("impossible"); }"""
    )
    module = ctx.buildmodule(source, kernels=["fill<int>"], options=["-DFACTOR=3"])
    assert after(round_trip(module.kernel("fill<int>")), [0], 2, dtype="int") == [6]
    assert after(round_trip(module.kernel("wave")), [0.5]) == pytest.approx([np.sin(0.5)])
    with pytest.raises(TypeError, match="cannot pickle kernel look_up.*variable 'table'"):
        pickle.dumps(module.kernel("look_up"))


@pytest.mark.parametrize("route", ["include_dirs", "option", "absolute path"])
def test_a_kernel_needs_none_of_its_headers(ctx, tmp_path, route):
    header = tmp_path / "factor.h"
    header.write_text("#define FACTOR 5\n")
    source, keywords = {
        "include_dirs": (SCALE, {"include_dirs": [tmp_path]}),
        "option": (SCALE, {"options": [f"-I{tmp_path}"]}),
        "absolute path": (SCALE.replace("factor.h", str(header)), {}),
    }[route]
    kernel = ctx.buildkernel(source, "scale", **keywords)
    header.unlink()
    twin = round_trip(round_trip(kernel))
    assert repr(twin) == repr(kernel) and after(twin, [2]) == [10]


def test_the_toolkits_headers_leave_a_kernel_as_source(ctx):
    source = "#include <stdint.h>\n#include <vector_types.h>\n__global__ void k(int32_t *) {}"
    assert source.encode() in pickle.dumps(ctx.buildkernel(source, "k"))


def test_a_bound_kernel_carries_its_whole_file(ctx, tmp_path):
    for name, factor in (("a.cu", 2), ("b.cu", 3)):
        (tmp_path / name).write_text(f"__global__ void k(float *x) {{ *x *= {factor}; }}")
    bundle = tmp_path / "kernels.pkb"
    subprocess.run([COMMAND, "compile", tmp_path, "-o", bundle], check=True, capture_output=True)
    contents = bundle.read_bytes()
    kernels = [ctx.bindkernel(bundle, "a.cu:k"), ctx.bindkernel(contents, "b.cu:k")]
    shutil.rmtree(tmp_path)
    assert [after(round_trip(kernel), [1]) for kernel in kernels] == [[2], [3]]
    assert contents in pickle.dumps(round_trip(kernels[0]))


def test_bound_ptx_keeps_the_signature_that_types_it(ctx):
    ptx = ctx.buildkernel('extern "C" __global__ void k(float *x, int n) { *x = n; }', "k").ptx
    kernel = ctx.bindkernel(ptx.encode(), "k(x: inout pointer float, n: sint32)")
    assert after(round_trip(kernel), [0], 9) == [9]


def test_a_fused_expression(ctx):
    twin = round_trip(ctx.fuse("a * b + 1"))
    assert twin(pk.array([1, 2]), b=3).tolist() == [4, 7]


def test_what_cannot_be_pickled_says_so(ctx):
    module = ctx.buildmodule("__global__ void k() {}")
    function = ctx.buildfunction("int f(void) { return 1; }", "f(): sint32")
    record = ctx.getoptions()
    for value in (ctx, module, function, record, ctx.eval("CU"), ctx.sum, ctx.Map.arg("x")):
        for protocol in (0, 5):
            with pytest.raises(pk.ArgumentTypeError, match="cannot pickle"):
                pickle.dumps(value, protocol)
    with pytest.raises(pk.ArgumentTypeError, match="cannot copy module"):
        copy.copy(module)


# ---- The stored format ----


def test_format_1_still_loads():
    stored = pickle.loads(FIXTURE.read_bytes())
    for type_name in TYPES:
        array = stored[type_name]
        assert str(array.dtype) == type_name and array.tolist() == [[1, 0, 1], [0, 0, 1]]
    assert (stored["F"].strides, stored["F"].tolist()) == ((4, 8), [[1, 2, 3], [4, 5, 6]])
    assert stored["empty"].shape == (2, 0)
    assert pickle.loads(stored["protocol 2"]).tolist() == [1.5, -2]
    assert after(stored["buildkernel"], [0], 2) == after(stored["buildmodule"], [0], 2) == [6]
    assert after(stored["with a header"], [2]) == [10]
    x = pk.array([1, 2], "float32")
    assert stored["fuse"](x, 3).tolist() == [4, 7]
    stored["configured"](x, 2)
    assert x.tolist() == [6, 6]


def test_a_newer_format_is_refused(ctx):
    load, (version, *state) = ctx.eval("int[1]").__reduce_ex__(2)
    with pytest.raises(pk.UnsupportedError, match="has format 2.*use a newer polykern"):
        load(version + 1, "a new kind", *state)
