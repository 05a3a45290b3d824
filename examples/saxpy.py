"""y = a x + y, on the GPU if there is one and on the CPU if not."""

import numpy as np

import polykern as pk

SOURCE = """
__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""

n = 1000
x = pk.array(np.arange(n), "float32")
y = pk.eval(f"float[{n}]")
y[:] = 1

saxpy = pk.buildkernel(SOURCE, "saxpy", "sint32, float, const pointer, pointer")
saxpy(8, 128)(n, 2, x, y)  # 8 blocks of 128 threads; returns at once

print(f"y[-1] = {y[-1]}")  # waits for the kernel
print(f"y[:4] = {np.asarray(y[:4])}")
