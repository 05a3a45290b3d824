"""Devices, the cuda* functions, explicit streams and events."""

import re
import time
from pathlib import Path

import numpy as np
import pytest
from timing import PAUSE

import polykern as pk

SOURCE = (
    PAUSE
    + """
__global__ void step(unsigned *x, unsigned v) { x[0] = x[0] * 31 + v; }
__global__ void copy(const unsigned *from, unsigned *to) { to[0] = from[0]; }
__global__ void slow(unsigned *x) { pause(20000000); x[0] = 1; }"""
)


@pytest.fixture(scope="module")
def cu():
    with pk.Context(cache="off") as context:
        yield context


@pytest.fixture(scope="module")
def module(cu):
    return cu.buildmodule(SOURCE)


@pytest.fixture(scope="module")
def slow(module):
    """Launches, on a stream, a kernel that takes 20 ms."""
    kernel = module.kernel("slow")
    return lambda stream, out: kernel(1, 1, stream)(out)


# ---- Devices ----


def test_devices(cu):
    devices = list(cu.getdevices())
    assert [device.id for device in devices] == list(range(cu.cudaGetDeviceCount()))
    assert [device.isCurrent() for device in devices] == [True] + [False] * (len(devices) - 1)
    assert cu.getdevice(0).setCurrent() is None and cu.cudaSetDevice(0) is None
    assert cu.cudaGetDevice() == 0
    for call in cu.getdevice, cu.cudaSetDevice, cu.cudaDeviceEnablePeerAccess:
        with pytest.raises(ValueError, match=f"there is no device {len(devices)}"):
            call(len(devices))
    assert cu.cudaDeviceCanAccessPeer(0, 0) == 0
    with pytest.raises(ValueError, match="no peer"):
        cu.cudaDeviceDisablePeerAccess(0)


def property_names(properties):
    return [name for name in dir(properties) if not name.startswith("_")]


def test_properties(cu):
    p = cu.getdevice(0).properties
    assert p.deviceName and 0 < p.freeDeviceMemory <= p.totalDeviceMemory
    assert (p.warpSize, p.maxThreadsPerBlock, p.maxBlockDimZ, p.maxGridDimY) == (
        32,
        1024,
        64,
        65535,
    )
    assert p.multiProcessorCount == cu.cudaDeviceGetAttribute(16, 0) > 0
    assert p.computeCapabilityMajor >= 5
    assert len({name: getattr(p, name) for name in property_names(p)}) == 100
    with pytest.raises(AttributeError, match="no property 'colour'"):
        _ = p.colour
    with pytest.raises(ValueError, match="the attribute"):
        cu.cudaDeviceGetAttribute(0, 0)


def test_properties_have_cudas_names_and_numbers(cu):
    header = Path("/usr/local/cuda/include/driver_types.h")
    if not header.exists():
        pytest.skip("needs CUDA's headers")
    p = cu.getdevice(0).properties
    listed = re.findall(r"^\s*cudaDevAttr(\w+)\s*=\s*(\d+)", header.read_text(), re.MULTILINE)
    wanted = {n: int(i) for n, i in listed if int(i) <= 101 and not n.startswith("Reserved")}
    assert len(wanted) >= 96
    for name, number in wanted.items():
        assert getattr(p, name[0].lower() + name[1:]) == cu.cudaDeviceGetAttribute(number, 0)


def test_getoptions_has_all_of_grcudas(cu):
    options = cu.getoptions()
    assert len(dict(options)) == 21
    assert getattr(options, "grcuda.NumberOfGPUs") == "1"
    assert getattr(options, "grcuda.CuMLEnabled") == "false"


def test_error_strings_and_the_profiler(cu):
    strings = [cu.cudaGetErrorString(code) for code in (0, 2, 123456)]
    assert strings == ["no error", "out of memory", "unrecognized error code"]
    assert cu.cudaProfilerStart() is None and cu.cudaProfilerStop() is None


def test_reset_keeps_arrays_kernels_and_other_contexts(cu, module):
    x, step = cu.eval("uint32[1]"), module.kernel("step")(1, 1)
    step(x, 1)
    with pk.Context() as other:
        other.cudaDeviceReset()
    cu.cudaDeviceReset()
    step(x, 2)
    assert cu.cudaDeviceSynchronize() is None and x[0] == 33


# ---- Memory ----


@pytest.mark.parametrize("name", ["cudaMalloc", "cudaMallocManaged"])
def test_an_allocation_is_a_coherent_array_of_bytes(cu, module, name):
    block = getattr(cu, name)(8)
    assert (block.dtype, list(block)) == (np.uint8, [0] * 8)
    block[0] = 5
    x = cu.eval("uint32[2]")
    cu.cudaMemcpy(x.pointer, block.pointer, 8)
    module.kernel("step")(1, 1)(x, 1)
    cu.cudaMemcpyAsync(block[4:], x, 4, cu.cudaStreamCreate())
    assert list(block) == [5, 0, 0, 0, 156, 0, 0, 0]
    x.free()
    cu.cudaFree(block)
    cu.cudaFree(None)
    with pytest.raises(pk.StateError, match="freed"):
        cu.cudaFree(block)


def test_memcpy_takes_host_addresses_and_buffers(cu):
    data, back, x = np.arange(1000.0), np.zeros(1000), cu.eval("double[1000]")
    cu.cudaMemcpy(x.pointer + 8, data.ctypes.data, 7992)
    cu.cudaMemcpy(back, x, 8000)
    np.testing.assert_array_equal(back, [0, *data[:-1]])
    cu.cudaMemcpy(back.ctypes.data, data.ctypes.data, 8000)
    np.testing.assert_array_equal(back, data)
    for arguments, message in [
        ((x.pointer + 8, data, 8000), "destination: .*ends after 7992"),
        ((x, data[:10], 88), "source: .*has only 80"),
        ((x[::2], data, 8), "destination: needs contiguous"),
        ((x, 64, 8), "source: .*neither in an array nor in the host's memory"),
        ((b"12345678", x, 8), "read-only"),
        ((x, data, -1), "the number of bytes"),
    ]:
        with pytest.raises(ValueError, match=message):
            cu.cudaMemcpy(*arguments)
    assert x[2] == 1
    x.free()


def test_prefetch_uploads_and_the_other_hints_are_checked(cu):
    x, stream = cu.array(np.ones(1000, np.float32)), cu.cudaStreamCreate()
    before = cu.stats()["bytes_uploaded"]
    cu.cudaMemPrefetchAsync(x, 4000, -1)
    cu.cudaMemPrefetchAsync(x, 1000, 0, stream)
    assert cu.stats()["bytes_uploaded"] - before == 1000
    cu.cudaMemAdvise(x, 4000, 1, 0)
    cu.cudaStreamAttachMemAsync(x)
    cu.cudaStreamAttachMemAsync(stream, x, 4)
    with pytest.raises(ValueError, match="the number of bytes"):
        cu.cudaMemPrefetchAsync(x, 4001, 0)
    with pytest.raises(TypeError, match="needs a stream"):
        cu.cudaStreamAttachMemAsync(x, x)
    assert (np.asarray(x) == 1).all()


# ---- Streams and events ----


def test_launches_on_streams_are_still_tracked(cu, module, slow):
    first, second = cu.cudaStreamCreate(), cu.cudaStreamCreate()
    x, y, z = (cu.eval("uint32[1]") for _ in range(3))
    slow(first, x)
    module.kernel("copy")(1, 1, 0, second)(x, y)
    module.kernel("copy")(1, 1)(y, z)
    assert z[0] == x[0] != 0


def test_a_loop_on_a_stream_survives_replay_and_the_streams_release(cu, module):
    x, expected = cu.eval("uint32[1]"), 0
    for _ in range(30):
        step = module.kernel("step")(1, 1, cu.cudaStreamCreate())
        for i in range(20):
            step(x, i)
            expected = (expected * 31 + i) % 2**32
        del step
    assert x[0] == expected


def test_events_time_the_work_between_them(cu, slow):
    stream, start, end = cu.cudaStreamCreate(), cu.cudaEventCreate(), cu.cudaEventCreate()
    for _ in range(2):
        began = time.perf_counter()
        cu.cudaEventRecord(start, stream)
        slow(stream, cu.eval("uint32[1]"))
        cu.cudaEventRecord(end, stream)
        elapsed = cu.cudaEventElapsedTime(start, end)
        assert 0.2 < elapsed <= 1000 * (time.perf_counter() - began)


def test_a_stream_waits_for_an_event_and_synchronize_for_the_stream(cu, slow):
    first, second = cu.cudaStreamCreate(), cu.cudaStreamCreate()
    start, middle, end = (cu.cudaEventCreate() for _ in range(3))
    began = time.perf_counter()
    cu.cudaEventRecord(start, first)
    slow(first, cu.eval("uint32[1]"))
    cu.cudaEventRecord(middle, first)
    cu.cudaStreamWaitEvent(second, middle)
    cu.cudaEventRecord(end, second)
    cu.cudaStreamSynchronize(second)
    waited = 1000 * (time.perf_counter() - began)
    assert cu.cudaEventElapsedTime(middle, end) >= 0
    assert waited >= cu.cudaEventElapsedTime(start, middle) > 0.2


def test_misuse_of_streams_and_events(cu, module):
    stream, event, x = cu.cudaStreamCreate(), cu.cudaEventCreate(), cu.eval("uint32[1]")
    with pytest.raises(pk.StateError, match="never recorded"):
        cu.cudaEventElapsedTime(event, event)
    with pytest.raises(TypeError, match="needs an event, not a value of type stream"):
        cu.cudaEventRecord(stream, event)
    with pk.Context(backend="cpu") as other, pytest.raises(pk.StateError, match="another context"):
        module.kernel("step")(1, 1, other.cudaStreamCreate())
    step = module.kernel("step")(1, 1, stream)
    cu.cudaStreamWaitEvent(stream, event)  # as in CUDA, this waits for nothing
    step(x, 4)
    cu.cudaStreamDestroy(stream)
    cu.cudaEventDestroy(event)
    for call in (
        lambda: step(x, 1),
        lambda: cu.cudaStreamDestroy(stream),
        lambda: cu.cudaEventDestroy(event),
    ):
        with pytest.raises(pk.StateError, match="was destroyed"):
            call()
    assert x[0] == 4


def test_values_outlive_their_context():
    with pk.Context() as context:
        stream, event = context.cudaStreamCreate(), context.cudaEventCreate()
        record, properties = context.cudaEventRecord, context.getdevice(0).properties
        record(event, stream)
    for use in (lambda: record(event, stream), lambda: properties.warpSize):
        with pytest.raises(pk.StateError, match="closed"):
            use()


def test_a_host_function_gets_a_stream_as_the_default_one(cu):
    is_null = cu.buildfunction("int f(void *s) { return !s; }", "f(pointer): sint32")
    assert is_null(cu.cudaStreamCreate()) == 1
