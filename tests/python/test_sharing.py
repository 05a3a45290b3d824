"""DLPack on the CPU back end, with NumPy as the other library. See also test_sharing_gpu.py."""

import ctypes
import gc
import sys
import threading
import types
import weakref

import numpy as np
import pytest

import polykern as pk
from polykern import _sharing

pytestmark = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.2.5", reason="needs a NumPy that speaks DLPack 1.0"
)

SOURCE = """
__global__ void step(int *x, int n) {
    for (volatile int delay = 0; delay < 20000; delay = delay + 1) {}
    for (int i = 0; i < n; i++) x[i] = 2 * x[i] + 1;
}
__global__ void sum(int *total, const int *x, int n) {
    for (volatile int delay = 0; delay < 20000; delay = delay + 1) {}
    for (int i = 0; i < n; i++) *total += x[i];
}
__global__ void wide(int4 *v) { v->w = 1; }
"""


class Tensor:
    """Has DLPack and no buffer, as torch's tensors do."""

    def __init__(self, source):
        self.__dlpack__, self.__dlpack_device__ = source.__dlpack__, source.__dlpack_device__


class OldTensor(Tensor):
    def __init__(self, source):
        super().__init__(source)
        self.__dlpack__ = lambda stream=None: source.__dlpack__()


@pytest.fixture(scope="module")
def cpu():
    with pk.Context(backend="cpu") as context:
        yield context


@pytest.fixture(scope="module")
def run(cpu):
    module = cpu.buildmodule(SOURCE)
    return lambda name, *args: module.kernel(name)(1, 1)(*args)


@pytest.fixture(params=["exported", "imported"])
def pair(request, cpu):
    """An array and a NumPy array over the same four zeros."""
    if request.param == "exported":
        array = cpu.DeviceArray("int", 4)
        return array, np.from_dlpack(array)
    view = np.zeros(4, "i4")
    return cpu.from_dlpack(view), view


def test_both_sides_go_on_using_the_memory(pair, run):
    array, view = pair
    expected = 0
    for _ in range(12):
        run("step", array, 4)
        view += 3
        expected = 2 * expected + 4
    assert array.tolist() == view.tolist() == [expected] * 4


def test_kernel_has_read_its_input_when_the_call_returns(cpu, pair, run):
    array, view = pair
    total = cpu.DeviceArray("int", 1)
    view[:] = 5
    run("sum", total, array, 4)
    view[:] = 0
    assert total[0] == 20


def test_every_kind_of_host_access_goes_through(cpu, pair):
    array, view = pair
    for number in range(20):
        view[0] = array[1] = number
        assert (array[0], view[1]) == (number, number)
    array[::2] = [7, 8]
    assert view.tolist() == [7, 19, 8, 0]
    with array.mapped() as mapped:
        mapped += 1
    assert view.tolist() == [8, 20, 9, 1]
    view[3] = 40
    cpu.buildfunction("void f(int *x) { x[2] = x[3] + 2; }", "f(x: inout pointer sint32): void")(
        array
    )
    assert view.tolist() == np.asarray(array).tolist() == [8, 20, 42, 40]


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
)
def test_types_and_strides_cross_both_ways(cpu, dtype):
    source = (np.arange(24) % 5).astype(dtype).reshape(4, 6)
    for key in np.s_[...], np.s_[::-1, 1::2], np.s_[2], np.s_[:0]:
        for crossed in np.from_dlpack(cpu.array(source)[key]), cpu.from_dlpack(source[key]):
            assert (crossed.dtype, crossed.shape) == (source.dtype, source[key].shape)
            assert crossed.tolist() == source[key].tolist()


def test_tensor_of_rank_0_is_one_element(cpu):
    assert cpu.from_dlpack(np.array(2.5)).tolist() == [2.5]


def test_libraries_from_before_dlpack_1(cpu):
    array = cpu.array([1, 2])
    assert np.from_dlpack(OldTensor(array)).tolist() == [1, 2]
    cpu.from_dlpack(OldTensor(array))[0] = 5
    assert array.tolist() == [5, 2]


def test_overlapping_imports_alias(cpu, run):
    view = np.arange(200, dtype="i4")
    low, high = cpu.from_dlpack(view[:-1]), cpu.from_dlpack(view[1:])
    high[...] = low
    assert view.tolist() == [0, *range(199)]
    run("step", high, 2)
    assert low[:3].tolist() == [0, 1, 3]


@pytest.mark.parametrize("count", [200, 1 << 21])
@pytest.mark.parametrize("inward", [True, False])
def test_copy_with_the_other_librarys_view_may_overlap(cpu, count, inward):
    view = np.arange(count, dtype="i4")
    array = cpu.from_dlpack(view)
    if inward:
        array[1:].copyFrom(view[:-1])
    else:
        array[:-1].copyTo(view[1:])
    assert np.array_equal(view[1:], np.arange(count - 1))


def test_library_reads_an_input_first_that_is_its_output_imported_again(cpu):
    view = np.arange(70 * 70, dtype="f8") % 7
    square = view.reshape(70, 70).copy()
    a, c = cpu.from_dlpack(view), cpu.from_dlpack(view)
    cpu.BLAS.cublasDgemm(0, 0, 70, 70, 70, 1, a, 70, a, 70, 0, c, 70)
    assert np.array_equal(view.reshape(70, 70), square @ square)


def test_import_has_no_slack_for_a_kernel_to_overrun(cpu, run):
    view = np.from_dlpack(cpu.DeviceArray("int", 8))
    with pytest.raises(pk.FaultError, match="out of bounds"):
        run("step", cpu.from_dlpack(view[:4]), 5)
    assert view.tolist() == [1] * 4 + [0] * 4


def test_alignment_is_that_of_the_address(cpu, run):
    view = np.from_dlpack(cpu.DeviceArray("int", 8))
    run("wide", cpu.from_dlpack(view[4:]))
    assert view[7] == 1
    with pytest.raises(ValueError, match="aligned to 16"):
        run("wide", cpu.from_dlpack(view[1:]))


def test_read_only_tensor_stays_so(cpu, run):
    view = np.ones(4, "i4")
    view.flags.writeable = False
    array, total = cpu.from_dlpack(view), cpu.DeviceArray("int", 1)
    run("sum", total, array, 4)
    assert total[0] == 4
    for write in (
        lambda: run("step", array, 4),
        lambda: array.__setitem__(0, 2),
        lambda: array.copyFrom(np.zeros(4, "i4")),
        array.mapped().__enter__,
    ):
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert not np.from_dlpack(array).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        array.__dlpack__()
    array.free()
    assert view.tolist() == [1] * 4


def test_host_tensor_is_an_argument_on_any_back_end(ctx):
    view = np.arange(4, dtype="i4")
    ctx.buildkernel(SOURCE, "step")(1, 1)(Tensor(view[::2]), 2)
    assert view.tolist() == [1, 1, 5, 3]


def test_copy_is_not_shared(cpu):
    array = cpu.array([1, 2])
    np.from_dlpack(array, copy=True)[0] = 9
    assert array[0] == 1


def test_refusals(cpu):
    array = cpu.array([1, 2])
    with pytest.raises(BufferError, match="not on"):
        array.__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="no stream"):
        array.__dlpack__(stream=7)
    with array.mapped(), pytest.raises(pk.StateError, match="mapped"):
        array.__dlpack__()
    with pytest.raises(BufferError):
        cpu.from_dlpack(np.zeros(2, np.clongdouble))
    with pytest.raises(TypeError, match="neither __dlpack__"):
        cpu.from_dlpack([1, 2])
    with pytest.raises(BufferError, match="variable"):
        cpu.buildmodule("__device__ int table[2];").variable("table").__dlpack__()
    assert not hasattr(array, "__cuda_array_interface__")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, "on GPU 0, and this context runs on the CPU"),
        ({"mask": object()}, "masked"),
        ({"typestr": ">i4"}, "no element type"),
        ({"strides": (6,)}, "whole elements"),
    ],
)
def test_cuda_array_interface_is_checked(cpu, run, change, reason):
    interface = {"version": 3, "shape": (2,), "typestr": "<i4", "data": (4096, False), **change}
    with pytest.raises(pk.SharingError, match=reason):
        run("step", types.SimpleNamespace(__cuda_array_interface__=interface), 2)


def test_streams_come_only_from_libraries_that_are_imported(monkeypatch):
    side = types.SimpleNamespace(ptr=4096)
    cupy = types.SimpleNamespace(ndarray=Tensor, get_current_stream=lambda: side)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cupy.cuda", cupy)
    assert _sharing._current_stream_of(Tensor(np.zeros(1))) == (4096, side)
    assert _sharing._current_stream_of(object()) is None
    assert "torch" not in sys.modules


def test_what_an_array_on_a_gpu_would_export(cpu, monkeypatch):
    array = cpu.array(np.arange(6).reshape(2, 3), "int32")
    view = np.from_dlpack(array)
    monkeypatch.setattr(_sharing, "device_of", lambda array: (2, 0))
    assert array.__cuda_array_interface__ == {
        "version": 3,
        "shape": (2, 3),
        "strides": None,
        "typestr": "<i4",
        "data": (view.ctypes.data, False),
        "stream": 1,
    }
    column = array[:, 1].__cuda_array_interface__
    assert (column["strides"], column["data"][0]) == ((12,), view.ctypes.data + 4)
    assert array[:0].__cuda_array_interface__["data"][0] == 0
    copy = np.from_dlpack(array, device="cpu")
    assert copy.tolist() == view.tolist() and not np.shares_memory(copy, view)
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(array, device="cpu", copy=False)


# ---- Lifetime ----


def test_import_keeps_its_tensor_and_no_longer(cpu):
    view = np.arange(4)
    watch, array = weakref.ref(view), cpu.from_dlpack(view)[1:]
    del view
    assert array.tolist() == [1, 2, 3]
    del array
    assert watch() is None


def test_export_outlives_free_and_close():
    with pk.Context(backend="cpu") as context:
        freed, closed = context.array(np.arange(1 << 18)), context.array(np.arange(1 << 18))
        source = np.arange(1 << 18)
        watch = weakref.ref(source)
        views = [np.from_dlpack(a) for a in (freed, closed, context.from_dlpack(source))]
        freed.free()
        context.array(np.zeros(1 << 18, "i8"))
    del context, freed, closed, source
    gc.collect()
    assert [view[-1] for view in views] == [(1 << 18) - 1] * 3
    del views
    assert watch() is None


def test_array_is_private_again_once_its_capsule_is_dropped(cpu):
    array = cpu.array(np.arange(100))
    array.__dlpack__()
    array[0]
    before = cpu.stats()["bytes_downloaded"]
    assert array.tolist() == list(range(100))
    assert cpu.stats()["bytes_downloaded"] == before


def test_deleter_runs_on_another_thread_without_the_gil(cpu):
    source = np.arange(4)
    watch, capsule = weakref.ref(source), cpu.from_dlpack(source).__dlpack__(max_version=(1, 0))
    del source
    of_capsule = (ctypes.py_object, ctypes.c_char_p)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, *of_capsule)
    tensor = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    ctypes.PYFUNCTYPE(ctypes.c_int, *of_capsule)(("PyCapsule_SetName", ctypes.pythonapi))(
        capsule, None
    )
    deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p).from_address(tensor + 16)
    thread = threading.Thread(target=deleter, args=(tensor,))
    thread.start()
    thread.join()
    cpu.from_dlpack(np.zeros(1))
    assert watch() is None


def test_exit_and_fork_with_memory_still_shared(run_python):
    result = run_python(
        "-Wignore",
        "-c",
        """
import os, numpy as np, polykern as pk
view, array = np.from_dlpack(pk.array([1, 2])), pk.from_dlpack(np.ones(2))
cycle = [pk.from_dlpack(view), np.from_dlpack(array)]
cycle.append(cycle)
if not os.fork():
    try:
        np.from_dlpack(array)
    except pk.StateError:
        del view, array, cycle[:]
        os._exit(0)
print(os.wait()[1], view)
""",
        env={"POLYKERN_BACKEND": "cpu"},
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "0 [1 2]\n", "")


def test_a_host_tensor_of_bfloat16_is_refused_with_the_cause(cpu):
    tensor = Tensor(cpu.ones(2, "bfloat16"))
    tensor.dtype = "torch.bfloat16"
    with pytest.raises(TypeError, match="NumPy, which has no bfloat16"):
        cpu.exp(tensor)
    assert cpu.from_dlpack(tensor).tolist() == [1, 1]
