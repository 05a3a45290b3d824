"""Memory shared with torch and CuPy, on their own streams.

Every step pauses before it touches memory, and no two steps commute, so a missing fence shows.
"""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polykern as pk
from polykern import _sharing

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


@pytest.mark.parametrize(
    "name",
    ["bool", "uint8", "int16", "float16", "bfloat16", "float64", "complex64", "complex128",
     "float8_e4m3fn", "float8_e5m2"],
)  # fmt: skip
def test_types_and_strides_cross_without_a_copy(gpu, torch, name):
    tensor = (torch.arange(24) % 5).to(getattr(torch, name)).reshape(4, 6).cuda().T[1::2]
    array = gpu.from_dlpack(tensor)
    assert (str(array.dtype), array.tolist()) == (name, tensor.tolist())
    back = torch.from_dlpack(array)
    assert (back.data_ptr(), back.stride()) == (tensor.data_ptr(), tensor.stride())
    assert (back.dtype, back.device) == (tensor.dtype, tensor.device)


def test_complex_tensors_reach_kernels(gpu, torch, cupy):
    source = "__global__ void k(double2 *z) { z[threadIdx.x].y += 2; }"
    launch = gpu.buildkernel(source, "k")(1, 2)
    for z in torch.ones(2, dtype=torch.complex128, device="cuda"), cupy.ones(2, complex):
        launch(z)
        launch(z)
        assert z.tolist() == [1 + 4j] * 2
    assert cupy.asarray(gpu.array([1j, 2])).tolist() == [1j, 2]


def test_empty_tensors_cross(gpu, torch, cupy):
    assert gpu.from_dlpack(torch.empty(0, 3, device="cuda")).shape == (0, 3)
    empty = gpu.DeviceArray("float", 0)
    assert torch.from_dlpack(empty).shape == cupy.asarray(empty).shape == (0,)


def test_unfit_tensors_are_refused(gpu, steps, torch):
    steps.polykern(torch_zeros(torch), 0)  # Later tensors meet the quick reader first.
    with pytest.raises(BufferError, match="require gradient"):
        steps.launch(torch.zeros(N, device="cuda", requires_grad=True), 0, 0)
    with pytest.raises(BufferError, match="layout"):
        steps.launch(torch_zeros(torch).to_sparse(), 0, 0)
    with pytest.raises(BufferError, match="no element type"):
        steps.launch(torch.zeros(N, dtype=torch.complex32, device="cuda"), 0, 0)
    with pytest.raises(ValueError, match="strided"):
        steps.launch(torch_zeros(torch)[::2], 0, 0)
    with pytest.raises(TypeError, match="not of float32"):
        steps.launch(torch.zeros(N, device="cuda"), 0, 0)
    with pytest.raises(pk.SharingError, match="host memory"):
        gpu.from_dlpack(torch.zeros(N))
    interface = {"shape": (N,), "typestr": "<i8", "data": (4096, False), "version": 3}
    with pytest.raises(ValueError, match="not in GPU memory"):
        gpu.from_dlpack(type("Bare", (), {"__cuda_array_interface__": interface})())


def test_unfit_cupy_arrays_are_refused(steps, cupy):
    steps.polykern(cupy.zeros(N, "i8"), 0)
    with pytest.raises(ValueError, match="strided"):
        steps.launch(cupy.zeros(2 * N, "i8")[::2], 0, 0)
    with pytest.raises(ValueError, match="transposed"):
        steps.launch(cupy.zeros((N, 2), "i8").T, 0, 0)
    with pytest.raises(TypeError, match="not of float32"):
        steps.launch(cupy.zeros(N, "f4"), 0, 0)
    with pytest.raises(TypeError, match="not of complex64"):
        steps.launch(cupy.zeros(N, "c8"), 0, 0)


@pytest.mark.parametrize("has_table", [True, False])
def test_each_reader_sees_what_dlpack_sees(gpu, torch, cupy, monkeypatch, has_table):
    if not has_table:
        monkeypatch.delattr(torch.Tensor, "__dlpack_c_exchange_api__", raising=False)
    _sharing._add_reader.__wrapped__(torch.Tensor)
    gpu.copy(cupy.zeros(1))
    for name in "bool", "uint8", "int16", "int32", "int64", "float16", "bfloat16", "float64":
        whole = (torch.arange(24) % 5).to(getattr(torch, name)).reshape(4, 6).cuda()
        for tensor in whole, whole.T[1::2], whole[2, 1:], whole[:0], whole[:1].expand(3, 6):
            for given in [tensor] if name == "bfloat16" else [tensor, cupy.from_dlpack(tensor)]:
                copy = gpu.copy(given)
                assert (str(copy.dtype), copy.tolist()) == (name, tensor.tolist())
    with pytest.raises(BufferError, match="require gradient"):
        gpu.copy(torch.zeros(N, device="cuda", requires_grad=True))
    assert gpu.copy(torch.ones(2)).tolist() == [1, 1]
    monkeypatch.undo()
    _sharing._add_reader.__wrapped__(torch.Tensor)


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


# ---- Launches on the other library's stream ----

MORE = """
__device__ long long total;
__constant__ long long offset;
__device__ void pause(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}
__global__ void tally(long long *x, long long cycles) {
    pause(cycles);
    *x = total = 3 * total + offset;
}
__global__ void say(const long long *x, int line, long long cycles) {
    pause(cycles);
    printf("%d\\n", line + (int)*x);
}
__global__ void mix(long long *to, const long long *from, long long cycles) {
    pause(cycles);
    to[threadIdx.x] = 3 * to[threadIdx.x] + from[threadIdx.x];
}
__global__ void stray(long long *x) { x[1ll << 40] = 1; }
__global__ void deep(long long *x, int n) {
    volatile long long local[4000];
    for (int i = 0; i < 4000; i++) local[i] = i;
    *x += local[n];
}
"""


@pytest.fixture
def more(gpu):
    return gpu.buildmodule(MORE)


def test_tensor_keeps_order_across_streams_and_with_its_import(gpu, steps, torch):
    tensor = torch_zeros(torch)
    imported, sides = gpu.from_dlpack(tensor), [torch.cuda.Stream() for _ in range(24)]
    for turn, side in enumerate(sides[:12]):
        steps.polykern(imported, PAUSE * (turn % 2))
        with torch.cuda.stream(side):
            steps.polykern(tensor)
    steps.check(imported)
    del imported
    for side in sides[12:]:
        with torch.cuda.stream(side):
            steps.polykern(tensor, PAUSE // 4)
    gpu.synchronize()
    steps.check(tensor)


def test_cupy_streams_may_end_right_after_a_launch(gpu, steps, cupy):
    x = cupy.zeros(N, "i8")
    cupy.cuda.Device().synchronize()
    for turn in range(12):
        with cupy.cuda.Stream(non_blocking=True):
            steps.polykern(x, PAUSE * (turn % 2))
    gpu.synchronize()
    steps.check(x)


def test_tensors_mix_with_arrays_and_operations(gpu, more, torch):
    mix, own = more.kernel("mix")(1, N), gpu.array(np.ones(N, "i8"))
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor, a, b = torch_zeros(torch), 1, 0
        for _ in range(5):
            mix(own, own, PAUSE)
            mix(tensor, own, 0)
            torch.cuda._sleep(PAUSE)
            tensor += 1
            mix(own, tensor, PAUSE)
            own = gpu.add(own, tensor)
            a *= 4
            b = 3 * b + a + 1
            a = 3 * a + 2 * b
        assert (own[0], tensor[0].item()) == (a, b)


def test_variables_keep_order_across_streams(gpu, more, torch):
    tally, expected, tensors = more.kernel("tally")(1, 1), [0], []
    for turn in range(1, 9):
        more.variable("offset")[0] = turn
        tensors.append(torch.zeros(1, dtype=torch.int64, device="cuda"))
        torch.cuda.current_stream().synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            tally(tensors[-1], PAUSE * (turn % 2))
        expected.append(3 * expected[-1] + turn)
    assert more.variable("total")[0] == expected[-1]
    assert [t.item() for t in tensors] == expected[1:]


def test_threads_launch_on_their_own_streams(gpu, more, torch):
    mix, ones = more.kernel("mix")(1, N), torch_zeros(torch) + 1
    torch.cuda.synchronize()

    def work(_):
        with torch.cuda.stream(torch.cuda.Stream()):
            tensor = torch.zeros_like(ones)
            for _ in range(600):
                mix(tensor, ones, 0)
                tensor.sub_(1).div_(3, rounding_mode="floor").add_(2)
            return set(tensor.tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{1200}] * 4


def test_launch_on_a_tensor_is_counted_recorded_and_awaited(gpu, steps, torch):
    tensor, side, before = torch_zeros(torch), torch.cuda.Stream(), gpu.stats()["launches"]
    with torch.cuda.stream(side):
        steps.polykern(tensor, 10 * PAUSE)
        gpu.synchronize()
        assert side.query()
        recording = gpu.record()
        steps.polykern(tensor)
    assert gpu.stats()["launches"] == before + 2
    assert "step" in recording.stop().summary()
    assert recording.device_time > 0.001


def test_prints_keep_order_and_a_fault_names_its_kernel(run_python, cupy):
    program = f"""
import cupy, polykern as pk
module = pk.buildmodule({MORE!r})
arrays = [cupy.zeros(1, "i8") for _ in range(4)]
cupy.cuda.Device().synchronize()
for line, x in enumerate(arrays):
    with cupy.cuda.Stream(non_blocking=True):
        module.kernel("say")(1, 1)(x, line, (4 - line) * {PAUSE})
pk.synchronize()
module.kernel("stray")(1, 1)(x)
try:
    pk.synchronize()
except pk.FaultError as error:
    print("stray" in str(error), flush=True)
"""
    assert run_python("-c", program).stdout.split() == ["0", "1", "2", "3", "True"]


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


@pytest.mark.parametrize("way", ["argument", "import", "address", "export", "operation"])
def test_launch_on_tensors_is_captured(gpu, steps, torch, way):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    by_address = gpu.buildkernel(BY_ADDRESS, "step")(1, N)
    t = torch.from_dlpack(gpu.DeviceArray("int64", N)) if way == "export" else torch_zeros(torch)
    with torch.cuda.stream(stream):
        given = gpu.from_dlpack(t) if way == "import" else t
    with torch.cuda.graph(graph, stream=stream):
        t.add_(1)
        if way == "address":
            by_address(t.data_ptr(), 5)
        elif way == "operation":
            gpu.multiply(t, 3, out=t)
            gpu.add(t, 5, out=t)
        else:
            steps.launch(given, 5, PAUSE)
        t.mul_(2)
    gpu.synchronize()
    assert t[0].item() == 0
    graph.replay()
    graph.replay()
    steps.launch(t, 1, 0)
    assert t[0].item() == 3 * 112 + 1


def test_cupy_captures_a_launch(gpu, steps, cupy):
    x = cupy.zeros(N, "i8")
    for non_blocking in True, False:
        with cupy.cuda.Stream(non_blocking=non_blocking) as stream:
            cupy.cuda.Device().synchronize()
            steps.launch(x, 1, PAUSE)
            stream.begin_capture()
            steps.launch(x, 2, 0)
            graph = stream.end_capture()
            graph.launch()
            graph.launch()
            assert x[0].item() == 17
            x[:] = 0


def test_launch_on_the_default_stream_is_awaited_while_a_capture_blocks_it(gpu, steps, cupy):
    x, stream, end = cupy.zeros(N, "i8"), cupy.cuda.Stream(), cupy.cuda.Event()
    steps.polykern(x, 0)
    steps.polykern(x, 30 * PAUSE)
    end.record()
    with stream:
        stream.begin_capture()
        gpu.synchronize()
        has_ended = end.done
        steps.launch(x, 0, 0)
        graph = stream.end_capture()
    assert has_ended
    graph.launch()
    assert x[0].item() == 3 * steps.expected


def test_captured_kernel_is_built_inside_and_outlives_its_context(torch):
    t, graph = torch_zeros(torch), torch.cuda.CUDAGraph()
    with pk.Context(backend="cuda") as context, torch.cuda.graph(graph):
        temporary = t + 1
        context.buildkernel(MORE, "deep")(1, 1)(temporary, 7)
        t.copy_(temporary)
    del context, temporary
    gc.collect()
    graph.replay()
    graph.replay()
    assert t[:2].tolist() == [16, 2]


def test_captured_kernel_shares_its_variables(more, torch):
    t, graph = torch_zeros(torch), torch.cuda.CUDAGraph()
    total, offset = more.variable("total"), more.variable("offset")
    offset[0] = 2
    assert total[0] == 0
    with torch.cuda.graph(graph):
        more.kernel("tally")(1, 1)(t, PAUSE)
    graph.replay()
    assert total[0] == 2
    graph.replay()
    offset[0] = 5
    graph.replay()
    with torch.cuda.stream(torch.cuda.Stream()):
        more.kernel("tally")(1, 1)(t, 0)
    assert total[0] == t[0].item() == 3 * 29 + 5


@pytest.mark.parametrize("way", ["array", "numpy", "result", "product", "read", "pointer"])
def test_what_cannot_be_captured_is_refused(gpu, more, torch, way):
    t, graph, own = torch_zeros(torch), torch.cuda.CUDAGraph(), gpu.DeviceArray("int64", N)
    mix, square = more.kernel("mix")(1, N), torch.ones(64, 64, device="cuda")
    through = gpu.buildkernel(BY_ADDRESS, "through")(1, N)
    refused = {
        "array": lambda: mix(t, own, 0),
        "numpy": lambda: mix(t, np.ones(N, "i8"), 0),
        "result": lambda: gpu.add(t, 1),
        "product": lambda: gpu.matmul(square, square),
        "read": lambda: gpu.from_dlpack(t)[0],
        "pointer": lambda: through(t, own.pointer),
    }[way]
    with torch.cuda.graph(graph):
        t.add_(1)
        with pytest.raises(pk.StateError, match="capturing a CUDA graph"):
            refused()
        mix(t, t, 0)
    graph.replay()
    mix(own, t, 0)
    assert own[0] == 4
