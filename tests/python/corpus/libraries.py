import numpy as np

from .runner import SINGLE, floats, ints


def product_wmma(t):
    a, b = t.normal((32, 64), np.float16), t.normal((48, 64), np.float16)
    c = t.launch("product_wmma", (2, (32, 3)), a, b, floats(32, 48), 48, 64)
    t.expect(c, (a.astype(float) @ b.T).clip(0), SINGLE)


def product_mma(t):
    a, b = t.normal((16, 16), np.float16), t.normal((8, 16), np.float16)
    t.expect(t.launch("product_mma", (1, 32), a, b, floats(16, 8)), a.astype(float) @ b.T, SINGLE)


def sum_pipelined(t):
    x = t.integers(-999, 999, (7, 64, 4))
    t.expect(t.launch("sum_pipelined", (1, 64), x, ints(64), 7), x.sum((0, 2))[::-1])


def tiles_reduce_and_scan(t):
    x = t.integers(-999, 999, (12, 16))
    scanned, largest = t.launch("tiles_reduce_and_scan", (3, 64), x, ints(12))
    t.expect(scanned, x.cumsum(1))
    t.expect(largest, x.max(1))


def append_coalesced(t):
    x = t.integers(0, 999, 384)
    out, count = t.launch("append_coalesced", (3, 128), x, ints(384), ints(1))
    t.expect(np.sort(out[: count[0]]), np.sort(x[x % 3 == 0]))


def smooth_whole_grid(t):
    x = start = t.normal(256)
    for _ in range(5):
        x = (np.roll(x, 1) + np.roll(x, -1)) / 2
    t.expect(t.launch("smooth_whole_grid", (4, 64), start, floats(256), 5)[0], x)


def cub_sum_and_scan(t):
    x = t.integers(-999, 999, (3, 256))
    scanned, sums = t.launch("cub_sum_and_scan", (3, 64), x, ints(3))
    t.expect(scanned, x.cumsum(1) - x)
    t.expect(sums, x.sum(1))


def cub_sort(t):
    x = t.normal((2, 128))
    t.expect(t.launch("cub_sort", (2, 64), x), np.sort(x))


def virtual_areas(t):
    kinds, sizes = t.integers(0, 2, 50), t.normal(50)
    areas = t.launch("virtual_areas", (1, 50), kinds, sizes)
    t.expect(areas, np.where(kinds, np.pi, 1) * sizes**2, SINGLE)
