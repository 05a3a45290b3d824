import numpy as np

from .runner import DOUBLE, SINGLE, floats, ints


def sum_interleaved(t):
    x = t.integers(-999, 999, 1000)
    sums = t.launch("sum_interleaved", (8, 128, 512), x, ints(8), x.size)
    t.expect(sums, np.add.reduceat(x, range(0, 1000, 128)))


def sum_volatile_tail(t):
    x = t.normal((5, 3, 128), np.float64)
    sums = t.launch("sum_volatile_tail<double, 128>", (3, 128), x, np.zeros(3), x.size)
    t.expect(sums, x.sum((0, 2)), DOUBLE)


def dot_float4(t):
    x, y = abs(t.normal((2, 4004)))
    t.expect(t.launch("dot_float4", (3, 96), x, y, floats(1), 1001), [x.astype(float) @ y], SINGLE)


def argmax_rows(t):
    x = t.integers(-20, 20, (9, 150)).astype(np.float32)
    t.expect(t.launch("argmax_rows", (9, 32), x, ints(9), 150), x.argmax(1))


def sum_last_block(t):
    x = t.integers(-(2**31), 2**31, (20, 64))
    for _ in range(2):  # the second run needs the counter to have been reset
        _, total = t.launch(
            "sum_last_block", (20, 64), x, np.zeros(20, np.int64), np.zeros(1, np.int64)
        )
        t.expect(total, [x.sum()])


def range_and_count(t):
    x = t.integers(-(10**9), 10**9, 640)
    t.expect(t.launch("range_and_count", (4, 160), x, ints(3)), [x.min(), x.max(), (x > 0).sum()])


def sum_kahan(t):
    x = abs(t.normal((400, 50)))
    x[0] = 2**24  # a plain sum would lose most of what follows
    t.expect(t.launch("sum_kahan", (2, 32), x, floats(50), 400, 50), x.sum(0, float), 2e-7)


def scan_double_buffered(t):
    x = t.integers(-99, 99, (3, 200))
    t.expect(t.launch("scan_double_buffered", (3, 200), x), x.cumsum(1))


def scan_up_and_down(t):
    x = t.integers(0, 2**32, 2048, np.uint32)
    scanned = t.launch("scan_up_and_down", (1, 1024, 4 * (2048 + 64)), x, 2048)
    t.expect(scanned, x.cumsum(dtype=np.uint32) - x)


def scan_chained(t):
    x = t.integers(-(2**40), 2**40, 24 * 96, np.int64)
    scanned, *_ = t.launch("scan_chained", (24, 96), x, np.zeros(24, np.int64), ints(24), ints(1))
    t.expect(scanned, x.cumsum())


def scan_segmented(t):
    x, starts = t.integers(-99, 99, 256), t.random.random(256) < 0.15
    segments = np.split(x, np.flatnonzero(starts | (np.arange(256) % 32 == 0)))
    expected = np.concatenate([segment.cumsum() for segment in segments])
    t.expect(t.launch("scan_segmented", (2, 128), x, starts), expected)


def compact_positive(t):
    x = t.integers(-99, 50, 700)
    out, count = t.launch("compact_positive", (6, 128), x, ints(700), ints(1), 700)
    t.expect(np.sort(out[: count[0]]), np.sort(x[x > 0]))
