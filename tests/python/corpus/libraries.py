import numpy as np

from .trial import floats, ints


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
