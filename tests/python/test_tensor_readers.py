"""The quick ways to read a GPU tensor that is an argument, on the driver's stand-in.

Each test runs this file as a program, in which small classes stand for torch and CuPy. The
stand-in's device memory is the host's own. test_sharing_gpu.py has the real libraries.
"""

import ctypes as c
import gc
import sys
import types
import weakref

import numpy as np
import pytest

import polykern as pk


@pytest.mark.parametrize("library", ["cupy", "old_torch", "torch", "other"])
def test_reader_agrees_with_dlpack(run_python, library):
    from locations import BUILD

    driver = BUILD / "tests" / "fake_cuda"
    if not driver.exists():
        pytest.skip("needs the C tests' build")
    env = {"POLYKERN_BACKEND": "cuda", "LD_LIBRARY_PATH": str(driver)}
    result = run_python(__file__, library, env=env)
    assert (result.returncode, result.stderr) == (0, "")


def python_function(name, result, *parameters):
    return c.PYFUNCTYPE(result, *parameters)((name, c.pythonapi))


pointer_of = python_function("PyCapsule_GetPointer", c.c_void_p, c.py_object, c.c_char_p)
rename = python_function("PyCapsule_SetName", c.c_int, c.py_object, c.c_char_p)
new_capsule = python_function("PyCapsule_New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)


class Tensor:
    """A NumPy array that claims to be on the GPU, with the members of both libraries."""

    slow_reads = 0
    is_cuda, requires_grad, layout = True, False, "strided"

    def __init__(self, view):
        self.view, self.dtype, self.shape, self.strides = view, view.dtype, view.shape, view.strides
        self.size, self._c_contiguous = view.size, view.flags.c_contiguous
        self.data = types.SimpleNamespace(ptr=view.ctypes.data)

    def data_ptr(self):
        return self.data.ptr

    def numel(self):
        return self.size

    def is_contiguous(self):
        return self._c_contiguous

    def capsule(self):
        capsule = self.view.__dlpack__(max_version=(1, 0))
        device_type = pointer_of(capsule, b"dltensor_versioned") + 40
        c.c_int32.from_address(device_type).value = 2
        return capsule

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, **_):
        Tensor.slow_reads += 1
        if self.requires_grad:
            raise BufferError("it requires grad")
        return self.capsule()


@c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(c.c_void_p))
def from_object(tensor, out):
    capsule = tensor.capsule()
    out[0] = pointer_of(capsule, b"dltensor_versioned")
    return rename(capsule, USED_NAME)


@c.PYFUNCTYPE(c.c_int, c.c_int, c.c_int, c.POINTER(c.c_void_p))
def current_stream(_type, _device, out):
    out[0] = None
    return 0


TABLE_NAME, USED_NAME = b"dlpack_exchange_api", b"used_dltensor_versioned"
TABLE = (c.c_void_p * 7)(1)  # version 1.0
TABLE[3], TABLE[6] = (c.cast(function, c.c_void_p) for function in (from_object, current_stream))


def install(library):
    space = types.SimpleNamespace
    if library in ("torch", "other"):
        Tensor.__dlpack_c_exchange_api__ = new_capsule(TABLE, TABLE_NAME, None)
    if library == "cupy":
        sys.modules["cupy.cuda"] = cuda = space(get_current_stream=lambda: space(ptr=0))
        sys.modules["cupy"] = space(ndarray=Tensor, cuda=cuda)
    elif library != "other":
        sys.modules["torch.cuda"] = space(is_initialized=lambda: True)
        sys.modules["torch"] = space(
            Tensor=Tensor,
            nn=space(Parameter=None),
            strided=Tensor.layout,
            bfloat16="bfloat16",
            _C=space(_cuda_getCurrentRawStream=lambda device: 0),
        )


def main(library):
    install(library)
    memory = pk.DeviceArray("uint8", 4096)
    raw = np.ctypeslib.as_array((c.c_uint8 * 4096).from_address(memory.pointer))
    pk.synchronize()
    pk.transpose(Tensor(raw))
    for dtype in "?", "i1", "u2", "i4", "i8", "f2", "f4", "f8":
        whole = raw.view(dtype)[:24].reshape(4, 6)
        whole[...] = np.arange(24).reshape(4, 6) % 5
        assert pk.reshape(Tensor(whole[1]), 6).tolist() == whole[1].tolist()
        for view in whole, whole.T[1::2], whole[::-1]:
            seen = pk.transpose(Tensor(view))
            assert (seen.dtype, seen.shape, seen.strides) == (dtype, view.T.shape, view.T.strides)
    # Without a table, the 16 tensors that are not contiguous go through __dlpack__.
    assert Tensor.slow_reads == (1 if library in ("torch", "other") else 1 + 16)

    launch = pk.buildkernel("__global__ void set(float *x) { *x = 1; }", "set")(1, 1)
    floats = raw.view("f4")
    with pytest.raises(ValueError, match="strided"):
        launch(Tensor(floats[::2]))
    with pytest.raises(TypeError, match="not of complex64"):
        launch(Tensor(raw.view("c8")))
    with pytest.raises(TypeError, match="not of int32"):
        launch(Tensor(raw.view("i4")))
    wide = pk.buildkernel("__global__ void wide(float4 *x) { x->w = 1; }", "wide")(1, 1)
    with pytest.raises(ValueError, match="aligned to 16"):
        wide(Tensor(floats[1:]))
    source = "__global__ void k(cudaSurfaceObject_t s, float *x) { surf1Dwrite(*x = 1, s, 0); }"
    both, surface = pk.buildkernel(source, "k")(1, 1), pk.Surface(Tensor(floats[:8]))
    with pytest.raises(ValueError, match="same elements through another argument"):
        both(surface, Tensor(floats[7:]))
    both(surface, Tensor(floats[8:]))
    tensor = Tensor(floats[:8])
    if "torch" in library:
        tensor.requires_grad = True
        with pytest.raises(BufferError, match="requires grad"):
            launch(tensor)
        tensor.requires_grad = False
    if library == "other":
        tensor.view.flags.writeable = False
        with pytest.raises(ValueError, match="read-only"):
            launch(tensor)
        tensor.view.flags.writeable = True

    watch = weakref.ref(tensor.view)
    launch(tensor)
    del tensor
    gc.collect()
    assert watch() is not None
    pk.synchronize()
    assert watch() is None


if __name__ == "__main__":
    main(sys.argv[1])
