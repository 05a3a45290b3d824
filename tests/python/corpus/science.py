import math
import struct
import zlib

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .runner import DOUBLE, SINGLE, floats, ints


def convolve_halo(t):
    x, taps = t.normal(500), t.normal(9)
    t.module.variable("taps").copyFrom(taps)
    out = t.launch("convolve_halo", (6, 96), x, floats(500), 500)
    t.expect(out, np.correlate(x.astype(float), taps, "same"), SINGLE)


def heat_3d(t):
    x = t.normal((7, 10, 19), np.float64)
    around = sum(np.roll(x, step, axis) for step in (-1, 1) for axis in range(3))
    expected = np.pad((x + 0.1 * (around - 6 * x))[1:-1, 1:-1, 1:-1], 1)
    out = t.launch("heat_3d", ((3, 3, 4), (8, 4, 2)), x, np.zeros_like(x), (19, 10, 7), 0.1)
    t.expect(out, expected, DOUBLE)


def life(t):
    board = start = t.integers(0, 2, (18, 20), np.uint8)
    for _ in range(6):
        count = sliding_window_view(np.pad(board, 1, "wrap"), (3, 3)).sum((2, 3)) - board
        board = (count == 3) | (board & (count == 2))
    t.expect(t.launch("life", (1, (20, 18)), start, 6), board)


def median_filter(t):
    x = t.integers(0, 256, (21, 30), np.uint8)
    expected = np.median(sliding_window_view(np.pad(x, 1, "edge"), (3, 3)), (2, 3))
    t.expect(t.launch("median_filter", ((2, 3), (16, 8)), x, np.zeros_like(x), 30, 21), expected)


def to_grey(t):
    x = t.integers(0, 256, (300, 3), np.uint8)
    expected = np.rint(255 * np.minimum(x @ [0.5, 1, 0.25] / 256, 1))
    t.expect(t.launch("to_grey", (3, 100), x, np.zeros(300, np.uint8)), expected)


def mandelbrot(t):
    points = t.normal((512, 2)) * np.float32(0.7)
    (x, y), counts, inside = points.T, ints(512), True
    for _ in range(50):
        inside &= x * x + y * y <= 4
        counts += inside
        x, y = np.where(inside, [x * x - y * y, 2 * x * y] + points.T, 0)
    t.expect(t.launch("mandelbrot", (4, 128), points, ints(512)), counts)


def n_body(t):
    bodies = abs(t.normal((192, 4)))
    d = bodies[None, :, :3].astype(float) - bodies[:, None, :3]
    pulls = bodies[:, 3] * ((d * d).sum(2) + 0.1) ** -1.5
    out = t.launch("n_body", (3, 64, 1024), bodies, floats(192, 3), 192)
    t.expect(out, (d * pulls[..., None]).sum(1), SINGLE)


def black_scholes(t):
    spot, years = t.random.uniform(0.3, 3, (2, 256))
    cdf = np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)
    spread = 0.3 * np.sqrt(years)
    d = (np.log(spot) + 0.02 * years) / spread + spread / 2
    market = struct.pack("dd", 0.02, 0.3)
    calls = t.launch("black_scholes", (2, 128), market, spot, years, np.zeros(256))
    t.expect(calls, spot * cdf(d) - np.exp(-0.02 * years) * cdf(d - spread), DOUBLE)


def nearest_centre(t):
    points = t.integers(-50, 50, (384, 3)).astype(np.float32)
    centres = points[:7]
    labels, sizes = t.launch("nearest_centre", (3, 128), points, centres, 7, ints(384), ints(7))
    t.expect(labels, abs(points[:, None] - centres).sum(2).argmin(1))
    t.expect(sizes, np.bincount(labels))


def fft_256(t):
    x = t.normal((3, 512))
    out = t.launch("fft_256", (3, 128), x)
    t.expect(out.view(np.complex64), np.fft.fft(x.astype(float).view(complex)), SINGLE)


def philox(t):
    counters = t.integers(0, 2**32, (128, 4), np.uint32)
    x, y, z, w = counters.T.astype(object)
    for i in range(10):
        p, q = 0xCD9E8D57 * z, 0xD2511F53 * x
        mixed = p >> 32 ^ y ^ 11 + i * 0x9E3779B9, p, q >> 32 ^ w ^ 22 + i * 0xBB67AE85, q
        x, y, z, w = (word % 2**32 for word in mixed)
    t.expect(t.launch("philox", (2, 64), counters, (11, 22)), np.stack([x, y, z, w], 1))


def box_muller(t):
    state = seeds = t.integers(1, 2**64, 200, np.uint64)
    uniform = []
    for _ in range(2):
        state = state ^ state << 13
        state ^= state >> 7
        state ^= state << 17
        uniform.append(((state >> 40) + 1) / 2**24)
    expected = np.sqrt(-2 * np.log(uniform[0])) * np.exp(2j * np.pi * uniform[1])
    t.expect(
        t.launch("box_muller", (1, 200), seeds, floats(400)).view(np.complex64), expected, SINGLE
    )


def modular_power(t):
    bases, modulus = t.integers(0, 2**64, 40, np.uint64), 2**61 - 1
    expected = np.array([pow(int(base), 1003, modulus) for base in bases], np.uint64)
    t.expect(t.launch("modular_power", (1, 40), bases, 1003, modulus), expected)


def crc32(t):
    messages = t.integers(0, 256, (48, 37), np.uint8)
    out = t.launch("crc32", (1, 48), messages, 37, np.zeros(48, np.uint32))
    t.expect(out, [zlib.crc32(message) for message in messages])
