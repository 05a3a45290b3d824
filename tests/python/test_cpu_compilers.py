"""libtcc and the system compiler give the same bits, and neither is needed by the other."""

import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

import polykern as pk

pytestmark = pytest.mark.usefixtures("cache_dir")

CC = shutil.which("cc")
needs_cc = pytest.mark.skipif(not CC, reason="needs a C compiler")

# Rows of integers that are linear across a warp, or were until they wrapped or lanes diverged.
SOURCE = """extern "C" __global__ void k(long long *out, float *sums, const float *x, int start,
                                         int step, int n) {
    int t = threadIdx.y * blockDim.x + threadIdx.x, v = start + (unsigned)step * threadIdx.x;
    long long *row = out + 8 * t;
    row[0] = v;
    row[1] = (unsigned)v;
    row[2] = (v < 5) + 2 * ((unsigned)v < 5u) + 4 * (v == start + step);
    row[3] = (v & 63) + 64 * (long long)(v >> 6);
    row[4] = (long long)v * step;
    int kept = v, i = 0;
    #pragma unroll 1
    for (; i < n && i < t % 7; i++)
        if (x[i] > 0) kept = i + start;
    row[5] = kept;
    row[6] = i;
    row[7] = __shfl_down_sync(0xffffffff, v, 3, 8);
    sums[t] = fminf(x[t] + x[63 - t], 1e30f * x[t]) * x[t] / x[63 - t];
}"""
SPIN = """extern "C" __global__ void k(unsigned *x, int n)
{ for (int i = 0; i < n; i++) x[threadIdx.x] = x[threadIdx.x] * 3 + i; }"""


def floats():
    bits = np.random.default_rng(0).integers(0, 2**32, 64, np.uint32)
    bits[:8] = 0x3F800000, 0xBF800000, 0x3F800000, 0x7FC00001, 0xFFC00002, 0x7F800000, 0, 1 << 31
    bits[56:] = bits[:8] ^ 4
    return bits.view(np.float32)


def expected(width, start, step):
    t = np.arange(64)
    v = (start + step * (t % width)).astype(np.int32).astype(np.int64)
    unsigned, trips = v % 2**32, np.minimum(t % 7, 3)
    flags = (v < 5) + 2 * (unsigned < 5) + 4 * (unsigned == (start + step) % 2**32)
    kept = np.choose(trips, [v, start, start, start + 2])
    shuffled = v[np.where(t % 8 < 5, t + 3, t)]
    return np.stack([v, unsigned, flags, v, v * step, kept, trips, shuffled], 1)


def results(compiler):
    found = []
    with pk.Context(backend="cpu", cpu_compiler=compiler) as context:
        kernel, x = context.buildkernel(SOURCE, "k"), context.array(floats())
        for width in 64, 8:
            for start in 0, -20, 40, 2**31 - 9, -(2**31):
                for step in 0, 1, -1, 2**27, -(2**31):
                    out, sums = context.eval("long[512]"), context.eval("float[64]")
                    kernel(1, (width, 64 // width))(out, sums, x, start, step, 3)
                    rows = np.asarray(out).reshape(64, 8)
                    np.testing.assert_array_equal(rows, expected(width, start, step))
                    found.append(np.asarray(sums).tobytes())
        with pytest.raises(pk.FaultError, match=r"thread \(32, 0, 0\).*parameter 2 'sums'"):
            kernel(1, 64)(out, sums[:32], x, 0, 0, 0)
            context.synchronize()
    return found


def native_entries(folder):
    return [path for path in folder.glob("*.pkunit") if path.read_bytes().startswith(b"pkcpuso")]


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o700)
    return path


def spin_until(context, condition):
    """Launches, and checks the result, until the condition holds."""
    kernel, deadline = context.buildkernel(SPIN, "k"), time.monotonic() + 120
    want = 0
    for i in range(20000):
        want = (want * 3 + i) % 2**32
    while True:
        is_last = condition()
        x = context.array(np.zeros(1024, np.uint32))
        kernel(1, 1024)(x, 20000)
        assert (np.asarray(x) == want).all()
        if is_last:
            return
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_linear_and_divergent_values_are_right_under_libtcc():
    assert len(set(results("libtcc"))) == 1


@needs_cc
def test_both_compilers_give_the_same_bits():
    assert results("system") == results("libtcc")


@needs_cc
def test_a_long_kernel_is_compiled_meanwhile_and_kept(cache_dir, tmp_path, monkeypatch):
    log, temporary = tmp_path / "log", tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    cc = script(tmp_path / "cc", f'echo "$@" >>{log}; exec {CC} "$@"')

    def compiles():
        with pk.Context(backend="cpu", cc=str(cc), cpu_compiler="system") as context:
            spin_until(context, lambda: True)
        return log.read_text().count("-shared")

    with pk.Context(backend="cpu", cc=str(cc)) as context:
        spin_until(context, lambda: native_entries(cache_dir))
        assert "polykern-kernel" in Path("/proc/self/maps").read_text()
    assert compiles() == 1 and not list(temporary.iterdir())
    (entry,) = native_entries(cache_dir)
    entry.write_bytes(entry.read_bytes()[:-40] + bytes(40))
    assert compiles() == 2
    os.utime(cc, (0, 0))
    assert compiles() == 3


@pytest.mark.parametrize(
    "body, message",
    [
        ("echo out of order; exit 1", "failed: out of order"),
        ("exit 0", "made no library"),
        ('for a; do case $a in *.so) echo junk >"$a";; esac; done', "does not load"),
    ],
)
def test_a_broken_compiler_leaves_libtcc_running(tmp_path, capfd, body, message):
    cc = str(script(tmp_path / "cc", body))
    with pk.Context(backend="cpu", cc=cc) as context:
        spin_until(context, lambda: message in capfd.readouterr().err)
    with (
        pk.Context(backend="cpu", cc=cc, cpu_compiler="system") as context,
        pytest.raises(pk.Error, match=message),
    ):
        context.buildkernel(SPIN, "k")


def test_closing_stops_a_compiler_that_hangs(tmp_path):
    started = tmp_path / "started"
    cc = script(tmp_path / "cc", f"touch {started}; sleep 200")
    with pk.Context(backend="cpu", cc=str(cc)) as context:
        spin_until(context, started.exists)
        before = time.monotonic()
    assert time.monotonic() - before < 60


def test_the_working_directory_is_not_searched(tmp_path, monkeypatch):
    script(tmp_path / "cc", "exit 0")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", ":.")
    with (
        pk.Context(backend="cpu", cpu_compiler="system") as context,
        pytest.raises(pk.Error, match="there is no cc on PATH"),
    ):
        context.buildkernel(SPIN, "k")
    with pk.Context(backend="cpu") as context:
        spin_until(context, lambda: True)
