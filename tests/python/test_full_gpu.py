"""Tests that fill or measure the whole card, and so do not run under pytest-xdist."""

import os

import pytest

import polykern as pk

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="needs the GPU to itself"),
]

PROGRAM = """
import numpy as np, polykern as pk
touch = pk.buildkernel("__global__ void touch(int *x, int v) { *x = v; }", "touch")(1, 1)
device, arrays = pk.getdevice(0), []

def fill():
    for size in (1 << 30, 1 << 26, 1 << 21):
        while device.properties.freeDeviceMemory >= size + (4 << 20):
            arrays.append(pk.DeviceArray("int", size // 4 - 256))
            touch(arrays[-1], len(arrays))
    assert device.properties.freeDeviceMemory < 8 << 20

def load():
    source = "__device__ int big[1 << 24]; __global__ void k(int *x) { *x = big[*x] + 3; }"
    pk.buildkernel(source, "k")(1, 1)(out)
    return out[0] == 3

def local_memory():
    source = "__global__ void k(int *x, int i) { volatile int a[1024]; a[i] = 4; *x = a[i]; }"
    pk.buildkernel(source, "k")(1, 1)(out, 1000)
    return out[0] == 4

def matmul():
    a = pk.array(np.ones((1024, 1024), "f"))  # large enough to go to cuBLASLt
    return (a @ a)[3, 3] == 1024

def heap():
    source = "__global__ void k(int *x) { void *p = malloc(8); *x = 5 * !!p; free(p); }"
    pk.buildkernel(source, "k")(1, 1)(out)
    return out[0] == 5

out = pk.eval("int[1]")
for step in (load, local_memory, matmul, heap):
    fill()
    print(step())
print([a[0] for a in arrays] == list(range(1, len(arrays) + 1)))
"""


def test_the_driver_finds_memory_on_a_full_gpu(run_python):
    result = run_python("-c", PROGRAM, timeout=300)
    assert result.stdout.split() == ["True"] * 5, result.stderr


def test_a_shared_card_gets_its_memory_back():
    cupy = pytest.importorskip("cupy")
    with pk.Context() as context:
        context.eval("float[4]").fill(1)[0]
        before = cupy.cuda.runtime.memGetInfo()[0]
        arrays = [context.eval("float[67108864]").fill(1) for _ in range(12)]
        context.synchronize()
        del arrays
        context.synchronize()
        assert before - cupy.cuda.runtime.memGetInfo()[0] < 128 << 20
