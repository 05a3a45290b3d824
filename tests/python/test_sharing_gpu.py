"""Memory shared with torch and CuPy, on their own streams.

Every step pauses before it touches memory, and no two steps commute, so a missing fence shows.
"""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polykern as pk

pytestmark = pytest.mark.gpu

N = 256
PAUSE = 6_000_000  # clock cycles: about 3 ms
SOURCE = """
extern "C" __global__ void step(long long *x, long long add, long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
    x[threadIdx.x] = 3 * x[threadIdx.x] + add;
}
"""


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def gpu():
    with pk.Context(backend="cuda") as context:
        yield context


class Steps:
    """Runs x = 3 x + k through any of the three libraries, and keeps the serial result."""

    def __init__(self, gpu):
        self.launch = gpu.buildkernel(SOURCE, "step")(1, N)
        self.expected, self.names = 0, []

    def _note(self, name):
        self.names.append(name)
        self.expected = 3 * self.expected + len(self.names)
        return len(self.names)

    def polykern(self, x, pause=PAUSE):
        self.launch(x, self._note("polykern"), pause)

    def torch(self, torch, x):
        torch.cuda._sleep(PAUSE)
        x.mul_(3).add_(self._note("torch"))

    def cupy(self, cupy, x):
        cupy.RawKernel(SOURCE, "step")(
            (1,), (N,), (x, np.int64(self._note("cupy")), np.int64(PAUSE))
        )

    def check(self, values):
        assert set(values.tolist()) == {self.expected}, f"out of order among {self.names}"


@pytest.fixture
def steps(gpu):
    return Steps(gpu)


def torch_zeros(torch):
    tensor = torch.zeros(N, dtype=torch.int64, device="cuda")
    torch.cuda.synchronize()
    return tensor


def test_torch_polykern_and_cupy_alternate_on_an_array(gpu, steps, torch, cupy):
    array = gpu.DeviceArray("int64", N)
    torch_stream, cupy_stream = torch.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)
    with torch.cuda.stream(torch_stream), cupy_stream:
        tensor, other = torch.from_dlpack(array), cupy.from_dlpack(array)
        for _ in range(8):
            steps.torch(torch, tensor)
            steps.polykern(array)
            steps.cupy(cupy, other)
            steps.polykern(array)
    steps.check(np.asarray(array))


def test_torch_polykern_and_cupy_alternate_on_a_tensor(steps, torch, cupy):
    tensor = torch_zeros(torch)
    other = cupy.from_dlpack(tensor)
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        for _ in range(6):
            steps.torch(torch, tensor)
            steps.polykern(tensor)
            steps.polykern(other)
            steps.cupy(cupy, other)
            steps.polykern(other)
            steps.polykern(tensor)
        steps.check(tensor)


@pytest.mark.parametrize("on_side", [False, True])
def test_tensor_argument_is_ordered_on_the_current_stream(steps, torch, on_side):
    tensor = torch_zeros(torch)
    with torch.cuda.stream(torch.cuda.Stream() if on_side else torch.cuda.default_stream()):
        for _ in range(4):
            steps.torch(torch, tensor)
            steps.polykern(tensor, pause=0)
            steps.polykern(tensor, pause=3 * PAUSE)
        steps.check(tensor)


@pytest.mark.parametrize("way", ["from_dlpack", "asarray"])
def test_cupy_shares_an_array_past_the_end_of_its_stream(gpu, steps, cupy, way):
    array = gpu.DeviceArray("int64", N)
    steps.polykern(array)
    with cupy.cuda.Stream(non_blocking=True):
        other = getattr(cupy, way)(array)
        for _ in range(4):
            steps.cupy(cupy, other)
            steps.polykern(array)
        steps.check(other)
    gc.collect()
    steps.polykern(array)
    steps.check(np.asarray(array))


def test_host_access_follows_torch_and_leads_it(gpu, torch):
    array = gpu.array(np.arange(1 << 20), "int32")
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.from_dlpack(array)
        for turn in range(1, 4):
            torch.cuda._sleep(PAUSE)
            tensor += 1
            assert array[5] == 5 + turn
            torch.cuda._sleep(PAUSE)
            tensor[-1] = -turn
            assert np.asarray(array)[-1] == -turn
            array[0] = 10 * turn
            with array[1:3].mapped("w") as view:
                view[:] = turn
            assert tensor[:3].tolist() == [10 * turn, turn, turn]


def test_dropped_tensor_is_kept_from_its_allocator_without_a_wait(gpu, steps, torch):
    steps.polykern(torch_zeros(torch))
    gpu.synchronize()
    gc.collect()
    before, tensor = torch.cuda.memory_allocated(), torch_zeros(torch)
    address, side = tensor.data_ptr(), torch.cuda.Stream()
    start = time.perf_counter()
    with torch.cuda.stream(side):
        steps.polykern(tensor, pause=100 * PAUSE)
    del tensor
    assert time.perf_counter() - start < 0.15, "the host waited for the kernel"
    assert torch.empty(N, dtype=torch.int64, device="cuda").data_ptr() != address
    gpu.synchronize()
    assert torch.cuda.memory_allocated() == before


def test_cuda_array_interface_alone_is_enough(gpu, steps, cupy):
    with cupy.cuda.Stream(non_blocking=True):
        other = cupy.asarray(np.zeros(N, "i8"))
        bare = type("Bare", (), {"__cuda_array_interface__": other.__cuda_array_interface__})()
        for _ in range(4):
            steps.cupy(cupy, other)
            steps.polykern(bare)
        steps.check(other)
        steps.check(np.asarray(gpu.array(other)))
        gpu.synchronize()


@pytest.mark.parametrize("name", ["bool", "uint8", "int16", "float16", "bfloat16", "float64"])
def test_types_and_strides_cross_without_a_copy(gpu, torch, name):
    tensor = (torch.arange(24) % 5).to(getattr(torch, name)).reshape(4, 6).cuda().T[1::2]
    array = gpu.from_dlpack(tensor)
    assert (str(array.dtype), array.tolist()) == (name, tensor.tolist())
    back = torch.from_dlpack(array)
    assert (back.data_ptr(), back.stride()) == (tensor.data_ptr(), tensor.stride())
    assert (back.dtype, back.device) == (tensor.dtype, tensor.device)


def test_empty_tensors_cross(gpu, torch, cupy):
    assert gpu.from_dlpack(torch.empty(0, 3, device="cuda")).shape == (0, 3)
    empty = gpu.DeviceArray("float", 0)
    assert torch.from_dlpack(empty).shape == cupy.asarray(empty).shape == (0,)


def test_unfit_tensors_are_refused(gpu, steps, torch):
    with pytest.raises(BufferError, match="require gradient"):
        steps.launch(torch.zeros(N, device="cuda", requires_grad=True), 0, 0)
    with pytest.raises(ValueError, match="strided"):
        steps.launch(torch_zeros(torch)[::2], 0, 0)
    with pytest.raises(TypeError, match="not of float32"):
        steps.launch(torch.zeros(N, device="cuda"), 0, 0)
    with pytest.raises(pk.SharingError, match="host memory"):
        gpu.from_dlpack(torch.zeros(N))
    interface = {"shape": (N,), "typestr": "<i8", "data": (4096, False), "version": 3}
    with pytest.raises(ValueError, match="not in GPU memory"):
        gpu.from_dlpack(type("Bare", (), {"__cuda_array_interface__": interface})())


def test_host_tensors_and_copies(gpu, steps, torch):
    tensor = torch.zeros(N, dtype=torch.int64)
    steps.polykern(tensor)
    steps.check(tensor)
    assert np.from_dlpack(gpu.array([1, 2]), device="cpu").tolist() == [1, 2]


def test_tensor_outlives_the_context(torch):
    with pk.Context(backend="cuda") as context:
        tensor = torch.from_dlpack(context.array([1, 2]))
    del context
    assert (tensor + 1).tolist() == [2, 3]


def test_exit_with_shared_work_in_flight_is_silent(run_python, cupy):
    program = f"""
import cupy, polykern as pk
launch = pk.buildkernel({SOURCE!r}, "step")(1, {N})
array = pk.DeviceArray("int64", {N})
with cupy.cuda.Stream(non_blocking=True):
    views = [cupy.from_dlpack(array), cupy.asarray(array)]
    kept = pk.from_dlpack(views[0])
    launch(views[1], 1, {10 * PAUSE})
"""
    result = run_python("-c", program)
    assert (result.returncode, result.stderr) == (0, "")


BY_ADDRESS = """
__global__ void step(long long address, long long add) {
    long long *x = (long long *)address;
    x[threadIdx.x] = 3 * x[threadIdx.x] + add;
}
__global__ void through(long long **table, long long add) {
    table[0][threadIdx.x] = 3 * table[0][threadIdx.x] + add;
}
"""


@pytest.mark.parametrize("on_side", [False, True])
@pytest.mark.parametrize("way", ["step", "through"])
def test_a_launch_given_a_tensors_address_is_ordered_with_torch(gpu, steps, torch, way, on_side):
    launch = gpu.buildkernel(BY_ADDRESS, way)(1, N)
    with torch.cuda.stream(torch.cuda.Stream() if on_side else torch.cuda.default_stream()):
        x = torch_zeros(torch)
        given = x.data_ptr() if way == "step" else gpu.array([x.data_ptr()], np.int64)
        for _ in range(12):
            steps.torch(torch, x)
            launch(given, steps._note("polykern"))
        steps.check(x)


def test_a_launch_given_an_address_is_ordered_with_cupy(gpu, steps, cupy):
    launch = gpu.buildkernel(BY_ADDRESS, "step")(1, N)
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros(N, np.int64)
        for _ in range(12):
            steps.cupy(cupy, x)
            launch(x.data.ptr, steps._note("polykern"))
        steps.check(x)


# ---- Captures ----


def use_everything(gpu, steps):
    x = gpu.eval("long[4000000]")
    for _ in range(12):
        steps.polykern(x, 0)
    steps.check(x[:N])
    gpu.buildkernel(BY_ADDRESS, "through")(1, N)(gpu.array([x.pointer], np.int64), 0)
    matrix = gpu.array(np.ones((64, 64), "f"))
    assert (matrix @ matrix).sum() == 64**3
    x.free()
    gpu.synchronize()
    time.sleep(2.5)  # Idle pools shrink meanwhile.


def test_work_on_another_thread_disturbs_no_capture(gpu, steps, torch):
    t, graph = torch_zeros(torch), torch.cuda.CUDAGraph()
    t.add_(1)
    with ThreadPoolExecutor(1) as pool, torch.cuda.graph(graph):
        t.add_(1)
        pool.submit(use_everything, gpu, steps).result()
        t.add_(1)
    graph.replay()
    assert t[0].item() == 3


@pytest.mark.parametrize("way", ["argument", "import", "address"])
def test_work_on_a_capturing_stream_is_refused(gpu, steps, torch, way):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    by_address = gpu.buildkernel(BY_ADDRESS, "step")(1, N)
    with torch.cuda.stream(stream):
        t = torch_zeros(torch)
        given = gpu.from_dlpack(t) if way == "import" else t

        def launch(add):
            return (
                by_address(t.data_ptr(), add) if way == "address" else steps.launch(given, add, 0)
            )

        launch(1)
        t.add_(1)
        with torch.cuda.graph(graph, stream=stream):
            with pytest.raises((pk.StateError, pk.SharingError), match="captur.* a CUDA graph"):
                launch(100)
            t.add_(1)
        graph.replay()
        launch(2)
        assert t[0].item() == 11
    gpu.synchronize()
