"""Draws the Mandelbrot set and measures its area, with no explicit stream, copy or wait."""

import time

import numpy as np

import polykern as pk

SOURCE = """
// How long each point of rows [first, first + rows) takes to escape, from 0 to 1 (never).
__global__ void escape(float *image, int first, int rows, int width, int height) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= width || row >= rows) return;
    float cx = -2.1f + 2.8f * (column + 0.5f) / width;
    float cy = -1.2f + 2.4f * (first + row + 0.5f) / height;
    float x = 0, y = 0;
    int steps = 0;
    for (; steps < 256 && x * x + y * y <= 4; steps++) {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
    }
    image[row * width + column] = steps / 256.0f;
}

// A warp shuffle, and one atomic a warp.
__global__ void count_inside(int *total, const float *image, int n) {
    int inside = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        inside += image[i] == 1;
    for (int offset = 16; offset > 0; offset /= 2)
        inside += __shfl_down_sync(0xffffffff, inside, offset);
    if (threadIdx.x % 32 == 0) atomicAdd(total, inside);
}
"""
COLUMNS, LINES, SAMPLES = 76, 28, 8  # each character shows SAMPLES x SAMPLES points
WIDTH, HEIGHT = COLUMNS * SAMPLES, LINES * SAMPLES
STRIP = HEIGHT // 4
SHADES = " .:-=+*#%@"

escape = pk.buildkernel(SOURCE, "escape", "pointer, sint32, sint32, sint32, sint32")
count_inside = pk.buildkernel(SOURCE, "count_inside", "pointer, const pointer, sint32")
image, total = pk.eval(f"float[{HEIGHT}][{WIDTH}]"), pk.eval("int[1]")

start = time.perf_counter()
for first in range(0, HEIGHT, STRIP):  # The strips share no bytes, so they run concurrently.
    strip = image[first : first + STRIP]
    escape((WIDTH // 32, STRIP // 8), (32, 8))(strip, first, STRIP, WIDTH, HEIGHT)
count_inside(16, 128)(total, image, WIDTH * HEIGHT)  # This reads every strip, so it runs last.
queued = time.perf_counter()
area = total[0] * 2.8 * 2.4 / (WIDTH * HEIGHT)  # Only here does Python wait.
finished = time.perf_counter()

cells = np.asarray(image).reshape(LINES, SAMPLES, COLUMNS, SAMPLES).mean((1, 3))
for line in np.sqrt(cells) * (len(SHADES) - 1):
    print("".join(SHADES[int(shade)] for shade in line).rstrip())

stats = pk.stats()
print(f"The set covers about {area:.2f}; the best estimates say 1.51.")
print(f"{stats['launches']} launches were queued in {1e3 * (queued - start):.1f} ms,", end=" ")
print(f"on {stats['streams']} streams, and were done after {1e3 * (finished - start):.1f} ms.")
try:
    count_inside(16, 128)(total, image, 1.5)
except pk.Error as error:
    print(f"A wrong argument is refused before anything runs:\n  {error}")
print("This program is examples/demo.py.")
