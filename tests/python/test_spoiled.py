"""A fault on the CPU stays on the bytes that it spoiled, and reaches no other read."""

import contextlib
import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polykern as pk

SOURCE = """__device__ float total;
__constant__ float factor[1];
#define EACH for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256)
__global__ void put(const float *from, float *x, int n) { EACH x[i] = 1; x[-999] = *from; }
__global__ void set(float *x, int n) { EACH x[i] = 2; }
__global__ void move(const float *from, float *x, int n) { EACH x[i] = from[i]; }
__global__ void add(float *x) { atomicAdd(x, 1); }
__global__ void count(float *x, int at) { total += 1; x[at] = 1; }
__global__ void reset(float value) { total = value; }
__global__ void report(float *x) { *x = total; }
__global__ void scale(float *x) { *x = 3 * factor[0]; }
__global__ void scatter(float **table, int at) { table[0][at] = 1; }
__global__ void allocate(float **table) { *(*table = (float *)malloc(4)) = 5; }
__global__ void gather(float *const *table, float *x, int at) { *x = table[0][at]; }
"""
FAULT = "kernel 'put' wrote out of bounds"


class Machine:
    def __init__(self, context):
        self.context, self.module = context, context.buildmodule(SOURCE)
        self.input = context.array(np.ones(4, "f"))

    def run(self, name, *args, shape=(4, 256)):
        self.module.kernel(name)(*shape)(*args)

    def spoil(self, x):
        self.run("put", self.input, x, x.size)
        return x

    def new(self, *shape):
        return self.context.DeviceArray("float", *shape)

    def spoiled(self, *shape):
        return self.spoil(self.new(*shape))


@pytest.fixture(scope="module")
def machine():
    with pk.Context(backend="cpu") as context:
        yield Machine(context)
        with contextlib.suppress(pk.FaultError):  # of those that were overwritten unseen
            context.synchronize()


def enter(mapping):
    with mapping:
        pass


def raises(read, match=FAULT):
    with pytest.raises(pk.FaultError, match=match):
        read()


READS = {
    "element": lambda m, x: x[3],
    "NumPy": lambda m, x: np.asarray(x),
    "strided": lambda m, x: np.asarray(x[::-3]),
    "list": lambda m, x: x[:9].tolist(),
    "str": lambda m, x: str(x),
    "format": lambda m, x: f"{x}",
    "copyTo": lambda m, x: x.copyTo(np.zeros(x.size, "d")),
    "cudaMemcpy": lambda m, x: m.context.cudaMemcpy(bytearray(8), x, 8),
    "mapped": lambda m, x: enter(x.mapped("r")),
    "mapped for both": lambda m, x: enter(x.mapped()),
    "DLPack": lambda m, x: np.from_dlpack(x),
    "pickle": lambda m, x: pickle.dumps(x),
    "pickle 5": lambda m, x: pickle.dumps(x, 5, buffer_callback=[].append),
    "sum": lambda m, x: float(x.sum()),
    "operation": lambda m, x: (x + 1)[0],
    "in place": lambda m, x: m.context.add(x, 1, x)[0],
    "copy": lambda m, x: copy.copy(x)[0],
    "product": lambda m, x: (x[:4].reshape(2, 2) @ m.input.reshape(2, 2))[0, 0],
    "host argument": lambda m, x: m.run("move", x, np.zeros(4, "f"), 4),
    "host function": lambda m, x: m.context.buildfunction(
        "void f(const float *x) {}", "f(x: in pointer float): void"
    )(x),
}


@pytest.mark.parametrize("size", [4096, 1 << 20])
@pytest.mark.parametrize("read", READS)
def test_every_read_raises_every_time(machine, read, size):
    x = machine.spoiled(size)
    for _ in range(2):
        raises(lambda: READS[read](machine, x))
    assert machine.input[0] == 1
    machine.context.synchronize()  # It was seen.


def test_saving_raises(machine, tmp_path):
    raises(lambda: machine.context.save(tmp_path / "x.npy", machine.spoiled(8)))


def write_mapped(_, x):
    with x.mapped("w") as view:
        view[:] = 2


def write_each(_, x):
    for i in range(len(x)):
        x[i] = 2


def write_by_halves(_, x):
    x[::2] = 2
    x[1::2] = 2


WRITES = {
    "fill": lambda m, x: x.fill(2),
    "out": lambda m, x: m.context.add(m.new(x.size), 2, x),
    "assignment": lambda m, x: x.__setitem__(..., 2),
    "copyFrom": lambda m, x: x.copyFrom(np.full(x.size, 2, "f")),
    "another array": lambda m, x: x.copyFrom(m.new(x.size).fill(2)),
    "kernel": lambda m, x: m.run("set", x, x.size),
    "mapped": write_mapped,
    "elements": write_each,
    "strided": write_by_halves,
}


@pytest.mark.parametrize("size", [100, 600_000])
@pytest.mark.parametrize("write", WRITES)
def test_overwriting_clears_just_those_bytes(machine, write, size):
    x = machine.spoiled(size + 2)
    raises(lambda: x[1])
    part = x[1:-1][:5000] if write in ("kernel", "elements", "strided") else x[1:-1]
    WRITES[write](machine, part)
    assert (np.asarray(part) == 2).all() and part[0] == 2
    assert float(part.sum()) == 2 * part.size
    raises(lambda: x[0])
    raises(lambda: x[-1])


def test_a_mapping_for_writing_clears_only_what_is_written(machine):
    x = machine.spoiled(8)
    with x.mapped("w") as view:
        view[:3] = 5
    assert x[:3].tolist() == [5] * 3
    raises(lambda: x[3])


def test_a_column_is_readable_between_spoiled_ones(machine):
    m = machine.spoiled(6, 4)
    m[:, 1] = 7
    assert np.asarray(m[:, 1]).tolist() == [7] * 6 and int(m[:, 1].sum()) == 42
    raises(lambda: np.asarray(m[:, 2]))


def test_neighbours_inputs_and_recycled_memory_are_spared(machine):
    x = machine.new(64).fill(4)
    machine.spoil(x[16:32])
    machine.run("set", x[32:], 32)
    assert (x[15], x[32], machine.input[0]) == (4, 2, 1)
    raises(x[16:].tolist)
    del x
    assert machine.new(64).tolist() == [0] * 64
    assert (machine.context.array(np.ones(64, "f")) + 1).tolist() == [2] * 64


def test_an_atomic_is_a_read(machine):
    x = machine.spoiled(8)
    machine.run("add", x, shape=(1, 1))
    raises(lambda: x[0])


def test_variables_carry_a_fault_until_they_are_set(machine):
    out = machine.new(1)
    machine.run("count", machine.new(1), 999, shape=(1, 1))
    machine.run("report", out, shape=(1, 1))
    raises(lambda: out[0], "kernel 'count'")
    machine.run("reset", 6, shape=(1, 1))
    machine.run("report", out, shape=(1, 1))
    assert out[0] == 6
    machine.module.variable("factor").copyFrom(machine.spoiled(1))
    machine.run("scale", out, shape=(1, 1))
    raises(lambda: out[0])


@pytest.mark.parametrize("count", [2, 40])
def test_arrays_reached_by_address_are_spoiled_only_by_a_kernel_that_may_write_them(count):
    with pk.Context(backend="cpu") as context:
        m = Machine(context)
        arrays, out = [m.new(4) for _ in range(count)], m.new(1)
        table = context.array(np.array([a.pointer for a in arrays]))
        m.run("gather", table, out, 0, shape=(1, 1))
        m.run("gather", table, out, 1 << 30, shape=(1, 1))
        raises(lambda: out[0], "kernel 'gather'")
        assert arrays[0][0] == 0
        m.run("scatter", table, 0, shape=(1, 1))
        m.run("scatter", table, 1 << 30, shape=(1, 1))
        for a in arrays:
            raises(lambda a=a: a[0], "kernel 'scatter'")


def test_a_fault_survives_eviction_and_a_move_between_devices():
    with pk.Context(backend="cpu", memory_limit="1M", devices=2, device_policy="round-robin") as c:
        m = Machine(c)
        x = m.spoiled(100_000)
        others = [m.new(100_000).fill(i) for i in range(8)]
        assert c.stats()["bytes_evicted"] and [o[0] for o in others] == list(range(8))
        for _ in range(2):
            raises(lambda: (x + 1)[0])


@pytest.mark.parametrize("execution", ["async", "sync"])
def test_each_thread_gets_its_own_fault(execution):
    results = {}
    with pk.Context(backend="cpu", execution=execution) as context:
        m = Machine(context)

        def job(number):
            try:
                x = m.spoiled(4096) if number % 2 else m.new(4096).fill(1)
                results[number] = float(x.sum())
            except pk.FaultError:
                results[number] = "fault"

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(job, range(40)))
    assert results == {n: "fault" if n % 2 else 4096 for n in range(40)}


def test_a_launch_on_shared_memory_raises_by_itself(machine):
    theirs = np.zeros(8, "f")
    raises(lambda: machine.spoil(machine.context.from_dlpack(theirs)))
    raises(lambda: machine.run("move", machine.spoiled(8), machine.context.from_dlpack(theirs), 8))
    machine.context.synchronize()
    theirs[:] = 3
    assert machine.context.from_dlpack(theirs)[0] == 3


SHARED_WRITES = {
    "copy": lambda c, x, to: to[0].copyFrom(x),
    "assignment": lambda c, x, to: to.__setitem__(0, x),
    "cudaMemcpy": lambda c, x, to: c.cudaMemcpy(to, x, 16),
    "strided output": lambda c, x, to: c.add(x, 1, to[:, 0]),
}


@pytest.mark.parametrize("write", SHARED_WRITES)
def test_spoiled_bytes_reach_no_other_library_unseen(write):
    with pk.Context(backend="cpu") as context:
        x, to = Machine(context).spoiled(4), context.from_dlpack(np.zeros((4, 4), "f"))
        raises(lambda: SHARED_WRITES[write](context, x, to))


def test_a_spoiled_export_fails_no_unrelated_launch():
    with pk.Context(backend="cpu") as context:
        m = Machine(context)
        exported, x = m.new(4), m.new(4)
        tensor = np.from_dlpack(exported)
        raises(lambda: m.spoil(exported))
        m.run("scatter", context.array([x.pointer]), 0)
        assert (x[0], tensor.shape) == (1, (4,))


def test_the_heap_is_spoiled_until_it_is_allocated_anew():
    with pk.Context(backend="cpu") as context:
        m = Machine(context)
        table, x = context.eval("long[1]"), m.new(1)
        m.run("allocate", table, shape=(1, 1))
        m.run("scatter", table.copy(), 1 << 28)
        m.run("gather", table, x, 0)
        raises(x.tolist, "kernel 'scatter'")
        m.run("allocate", table, shape=(1, 1))
        m.run("gather", table, x, 0)
        assert x[0] == 5


def test_blas_with_a_beta_of_zero_overwrites(machine):
    x, y, ones = machine.spoiled(4), machine.spoiled(2), machine.input
    machine.context.BLAS.cublasSgemm(0, 0, 2, 2, 2, 1, ones, 2, ones, 2, 0, x, 2)
    machine.context.BLAS.cublasSgemv(0, 2, 2, 1, ones, 2, ones, 1, 0.0, y, 1)
    assert x.tolist() + y.tolist() == [2] * 6


@pytest.mark.parametrize("type_", ["uint8", "int16"])
@pytest.mark.parametrize("rows", [2, 5000])
def test_a_mapping_clears_small_elements_one_by_one(machine, type_, rows):
    image = machine.spoiled(rows, 4).astype(type_)
    with image.mapped("w") as view:
        view[:, 3] = 127
    raises(image[:, :3].tolist)
    for values in (127, np.random.default_rng(1).integers(256, size=(rows, 4))):
        image = machine.spoiled(rows, 4).astype(type_)
        with image.mapped("w") as view:
            view[:] = values
        assert (np.asarray(image) == values).all()


def test_synchronize_raises_only_a_workers_own_faults_and_all_on_the_main_thread():
    with pk.Context(backend="cpu") as context, ThreadPoolExecutor(1) as worker:
        m = Machine(context)
        m.spoiled(4)
        worker.submit(context.synchronize).result()
        raises(context.synchronize)
        worker.submit(m.spoiled, 4).result()
        raises(worker.submit(context.synchronize).result)
        worker.submit(m.spoiled, 4).result()
        raises(context.synchronize)


def test_an_unseen_fault_is_raised_once_by_a_wait_or_by_closing():
    context = pk.Context(backend="cpu")
    m = Machine(context)
    x = m.spoiled(8)
    for _ in range(4):
        m.spoil(x)
    raises(context.synchronize, "first of 5 launches")
    context.synchronize()
    raises(lambda: x[0])
    m.spoil(x).fill(0)
    assert x[0] == 0
    raises(context.close)
