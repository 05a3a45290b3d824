"""The CPU back end reports stray accesses, and goes on working."""

import numpy as np
import pytest

import polykern as pk

SOURCE = """__device__ int table[4], after[64];
__constant__ int fixed[4];

extern "C" {
__global__ void put(int *x, int *y, long long at) { y[at + threadIdx.x] = x[0] + 1; }
__global__ void get(int *x, int *y, int at) { x[0] = y[blockIdx.y * at]; }
__global__ void skew(int *x, int at) { *(int2 *)(x + at) = make_int2(x[0], 2); }
__global__ void add(int *x, int at) { atomicAdd(x + at, 1); }
__global__ void shared(int *x, int at) { __shared__ int s[32]; s[threadIdx.x + at] = 1;
    __syncthreads(); x[0] = s[x[0]]; }
__global__ void local(int *x, int at) { int a[8] = {}; a[at] = 1; x[0] = a[x[1]]; }
__global__ void variable(int *x, int at) { table[at] = after[at]; }
__global__ void constant(int *x, int at) { x[0] = fixed[at]; }
__global__ void chase(long long *x, int at) { ((int *)x[0])[at] = 5; }
__global__ void number(long long p, int at) { ((int *)p)[at] = 6; }
__global__ void choose(int *x, int *y, int at) { (threadIdx.x % 2 ? x : y)[at] = 7; }
__global__ void insist(int *x, int at) { x[0] = 3; assert(at == 0); }
}"""


@pytest.fixture(scope="module")
def cpu():
    with pk.Context(backend="cpu") as context:
        yield context


def ints(context, count):
    return context.array(np.zeros(count, np.int32))


def run(context, name, *args, shape=(1, 1)):
    context.buildkernel(SOURCE, name)(*shape)(*args)
    context.synchronize()


def test_a_report_names_kernel_line_block_thread_parameter_and_offset(cpu):
    x = ints(cpu, 100)
    with pytest.raises(pk.FaultError) as caught:
        run(cpu, "put", x[40:], x[:40], 0, shape=(1, 64))
    assert str(caught.value) == (
        "kernel 'put' wrote out of bounds in block (0, 0, 0), thread (40, 0, 0): kernel.cu:5: "
        "4 bytes at offset 160 of parameter 2 'y', which has 160 bytes"
    )
    assert not np.asarray(x[40:]).any()


@pytest.mark.parametrize(
    "name, at, message",
    [
        ("skew", 1, "misaligned address.*:7: 8 bytes at offset 4 of parameter 1 'x'"),
        ("add", -1, "wrote out of bounds.*kernel.cu:8.*offset -4 of parameter 1"),
        ("add", 2**30, "offset 4294967296 of parameter 1"),
        ("shared", 32, ":9: 4 bytes at offset 128 of shared memory, which has 128 bytes"),
        ("shared", -1, "offset -4 of shared memory"),
        ("local", 8, ":11: 4 bytes at offset 32 of local memory"),
        ("local", -1, "offset -4 of local memory"),
        ("variable", 4, "offset 16 of variable 'table', which has 16 bytes"),
        ("constant", 4, "read out of bounds.*offset 16 of variable 'fixed'"),
        ("insist", 1, "failed an assertion.*at == 0"),
    ],
)
def test_each_kind_of_memory_is_checked_and_the_context_survives(cpu, name, at, message):
    x = ints(cpu, 8)
    with pytest.raises(pk.FaultError, match=message):
        run(cpu, name, x, at)
    run(cpu, name, x, 0)


def test_a_null_or_empty_argument_has_no_bytes(cpu):
    with pytest.raises(pk.FaultError, match="address 0x0, which is in no array"):
        run(cpu, "add", None, 0)
    with pytest.raises(pk.FaultError, match="parameter 1 'x', which has 0 bytes"):
        run(cpu, "add", ints(cpu, 0), 0)


def test_running_out_of_memory_neither_takes_a_fault_nor_makes_it_last():
    with pk.Context(backend="cpu") as context:
        add = context.buildkernel(SOURCE, "add")(1, 1)
        x, cached = ints(context, 8), ints(context, 8)
        add(cached, 0)
        add(x, 1000)
        cached.free()
        with pytest.raises(MemoryError):
            add(context.DeviceArray("int", 1 << 42), 0)
        with pytest.raises(pk.FaultError, match="offset 4000"):
            context.synchronize()
        x[:] = 0
        add(x, 1)
        assert x[1] == 1


def test_slack_is_tolerated_with_one_warning_unless_strict(capfd):
    with pk.Context(backend="cpu") as context:
        x = ints(context, 8)
        for at in 8, 9, 135:
            run(context, "add", x, at)
        assert capfd.readouterr().err.count("offset") == 1
        with pytest.raises(pk.FaultError, match="offset 544"):
            run(context, "add", x, 136)
    with (
        pk.Context(backend="cpu", check="strict") as context,
        pytest.raises(pk.FaultError, match="offset 32"),
    ):
        run(context, "add", ints(context, 8), 8)


def test_pointers_of_unknown_origin_reach_only_what_was_handed_out(cpu):
    x, y = ints(cpu, 8), ints(cpu, 8)
    table = cpu.array(np.array([x.pointer], np.int64))
    run(cpu, "chase", table, 1)
    run(cpu, "number", x.pointer, 2)
    run(cpu, "choose", x, y, 3, shape=(1, 32))
    assert list(x)[:4] == [0, 5, 6, 7] and y[3] == 7
    with pytest.raises(pk.FaultError, match="offset 1000 of an array whose pointer was taken"):
        run(cpu, "number", x.pointer, 250)
    host = np.zeros(4096, np.int32)
    with pytest.raises(pk.FaultError, match="wrote out of bounds"):
        run(cpu, "number", host.ctypes.data, 2048)
    assert not host.any()


def test_a_replayed_launch_is_checked_against_its_own_arguments(cpu):
    add, x = cpu.buildmodule(SOURCE).kernel("add")(1, 1), ints(cpu, 16)
    for i in range(600):
        add(x[: 4 if i == 590 else 8], 4)
    with pytest.raises(pk.FaultError, match="offset 16 of parameter 1 'x', which has 16 bytes"):
        cpu.synchronize()
    assert x[4] == 599
