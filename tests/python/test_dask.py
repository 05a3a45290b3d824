"""polykern.dask in one process, on Dask's local schedulers."""

import functools
import importlib
import operator
import os
import subprocess
import sys

import numpy as np
import pytest

import polykern as pk

# CI installs Dask. Elsewhere it is optional.
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
pkd = importlib.import_module("polykern.dask")

SOURCE = """
#define EACH(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i = n)
__global__ void saxpy(int n, float a, const float *x, float *y) { EACH(i, n) y[i] += a * x[i]; }
__global__ void divide(int n, const int *x, int *quotient, double *rest) {
    EACH(i, n) { quotient[i] = x[i] / 7; rest[i] = x[i] % 7; }
}
__global__ void number(int row, int column, int rows, int columns, int *out) {
    int r = blockIdx.y * blockDim.y + threadIdx.y, c = blockIdx.x * blockDim.x + threadIdx.x;
    if (r < rows && c < columns) out[r * columns + c] += 100 * (row + r) + column + c;
}
__global__ void weigh(int rows, int columns, const float *m, const float *w, float *out) {
    EACH(r, rows) for (int c = 0; c < columns; c++) out[r] += m[r * columns + c] * w[c];
}
__global__ void reverse(float *x) {
    extern __shared__ float held[];
    held[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = held[blockDim.x - 1 - threadIdx.x];
}"""
UNEVEN = ((300, 1, 0, 699),)
X = np.arange(1000, dtype=np.float32)

size = operator.attrgetter("size")


@functools.cache
def module():
    return pk.buildmodule(SOURCE)


def saxpy(a, x, y, **keywords):
    return pkd.map_blocks(module().kernel("saxpy"), size, a, x, y, **keywords)


def moved():
    return np.array([pk.stats()["bytes_uploaded"], pk.stats()["bytes_downloaded"]])


@pytest.fixture
def x():
    return da.from_array(X, chunks=UNEVEN)


# ---- map_blocks ----


@pytest.mark.parametrize("chunks", [UNEVEN, -1])
def test_the_result_is_an_ordinary_dask_array(chunks):
    x = da.from_array(X, chunks=chunks)
    y = saxpy(2, x, x + 1)
    result = y.compute()
    assert type(result) is np.ndarray and (y.dtype, y.chunks) == (x.dtype, x.chunks)
    np.testing.assert_array_equal(result, 3 * X + 1)
    assert (y[::-1].rechunk(77) - x).max().compute() == 3 * 999 + 1


def test_no_block_is_ever_written(x):
    for shared in (x.persist(), *pkd.persist(x), saxpy(1, x, np.float32)):
        for _ in range(2):
            results = dask.compute(saxpy(1, x, shared), saxpy(2, shared, shared), shared)
            np.testing.assert_array_equal(results, [2 * X, 3 * X, X])


def test_several_outputs_come_from_one_launch():
    x = da.arange(100, dtype=np.int32, chunks=30)
    args = module().kernel("divide"), size, x, np.int32, np.dtype("float64")
    outputs = pkd.map_blocks(*args)
    before = pk.stats()["launches"]
    quotient, rest = dask.compute(*outputs)
    assert pk.stats()["launches"] - before == 4
    assert (quotient.dtype, rest.dtype) == (np.int32, np.float64)
    np.testing.assert_array_equal([quotient, rest], divmod(np.arange(100), 7))
    np.testing.assert_array_equal(pkd.map_blocks(*args, outputs="rest"), rest)
    np.testing.assert_array_equal(pkd.map_blocks(*args, outputs=[3, "quotient"]), [rest, quotient])


def test_arguments_and_launch_shapes_follow_the_chunk():
    base = np.asfortranarray(np.arange(77, dtype=np.int32).reshape(7, 11))
    result = pkd.map_blocks(
        module().kernel("number"),
        *(lambda c: c.start[0], lambda c: c.start[1], lambda c: c.shape[0], lambda c: c.shape[1]),
        da.from_array(base, chunks=(3, 5)),
        grid=lambda c: [(n + 1) // 2 for n in reversed(c.shape)],
        block=(2, 2),
    )
    np.testing.assert_array_equal(result, base + 100 * np.arange(7)[:, None] + np.arange(11))
    reversed_ = pkd.map_blocks(
        module().kernel("reverse"),
        da.arange(7, dtype=np.float32, chunks=4),
        block=size,
        shared_bytes=lambda c: 4 * c.size,
    )
    assert reversed_.compute().tolist() == [3, 2, 1, 0, 6, 5, 4]


@pytest.mark.parametrize("make", [np.array, pk.array, da.from_array])
def test_blocks_of_other_shapes_pair_up_and_a_table_goes_whole(make):
    matrix, weights = X.reshape(100, 10), np.arange(10, dtype=np.float32)
    table = make(weights)
    result = pkd.map_blocks(
        module().kernel("weigh"),
        *(lambda c: c.shape[0], 10, da.from_array(matrix, chunks=(30, -1)), table),
        da.zeros(100, dtype=np.float32, chunks=30),
    )
    table[...] = 0  # too late to count
    np.testing.assert_array_equal(result, matrix @ weights)


def test_a_number_may_be_lazy(x):
    np.testing.assert_array_equal(saxpy(x.max(), x, np.float32), 999 * X)


def test_a_fused_expression(x):
    result = pkd.map_blocks(pk.fuse("float64(a) * b + c"), saxpy(1, x, x), x, lambda c: c.index[0])
    assert result.dtype == np.float64
    np.testing.assert_array_equal(result, 2.0 * X * X + np.repeat(range(4), UNEVEN[0]))


def test_large_code_is_in_the_graph_once(x):
    kernel = pk.buildkernel(SOURCE + " " * 100_000, "saxpy")
    result = pkd.map_blocks(kernel, size, 1, x, x)
    assert sum(key[:15] == "polykern-pickle" for key in result.dask) == 1
    np.testing.assert_array_equal(result, 2 * X)


def test_blocks_stay_on_the_device_between_steps(x):
    before = moved()
    y = saxpy(1, x, np.float32)
    for _ in range(3):
        (y,) = pkd.persist(saxpy(1, y, saxpy(0, y, y)))
    assert (moved() - before).tolist() == [X.nbytes, 0]
    np.testing.assert_array_equal(y, 8 * X)
    assert (moved() - before).tolist() == [X.nbytes, X.nbytes]


def test_assigning_to_a_result_counts_in_the_next_step(x):
    y = saxpy(1, x, x)
    y[5] = -1
    assert saxpy(1, x, y)[4:7].compute().tolist() == [12, 4, 18]


def test_names_follow_all_that_decides_the_result(x):
    other = pk.buildkernel(SOURCE.replace("y[i] +=", "y[i] -="), "saxpy")
    results = [saxpy(1, x, x), saxpy(2, x, x), saxpy(1, x, x + 1), saxpy(1, x, x, grid=1)]
    results += [saxpy(1, X, x), saxpy(1, X + 1, x), pkd.map_blocks(other, size, 1, x, x)]
    assert len({result.name for result in results}) == len(results)
    assert saxpy(1, x, x).name == results[0].name and saxpy(1, X, x).name == results[4].name


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: saxpy(1, x, x.astype(int)), "parameter 4.*int64"),
        (lambda x: saxpy(1, x, x.astype(complex)), "complex128"),
        (lambda x: saxpy("one", x, x), "parameter 2"),
        (lambda x: saxpy(1, X, X), "needs a Dask array"),
        (lambda x: saxpy(1, x, X), "writes 'y', which all launches share"),
        (lambda x: saxpy(1, x, x.rechunk(250)), "one shape, but different chunks"),
        (lambda x: saxpy(1, x, x[:10].rechunk(5)), "do not pair up"),
        (lambda x: saxpy(1, x, x[x > 3]), "compute_chunk_sizes"),
        (lambda x: saxpy(1, x, x, outputs="x"), "'x' is no array that .* writes; those are: y"),
        (lambda x: saxpy(1, x, x, outputs=[]), "no output"),
        (lambda x: saxpy(1, x, x, block=(4, 4)), "needs a grid"),
        (lambda x: saxpy(1, x, x, block=0), "block"),
        (lambda x: saxpy(1, x, x, block=5000), "block"),
        (lambda x: saxpy(1, x, x.map_blocks(lambda b: b[1:])).compute(), "chunks say"),
        (lambda x: pkd.map_blocks(module().kernel("saxpy"), x), "takes 4 arguments, not 1"),
        (lambda x: pkd.map_blocks(module().kernel("reverse")(1, 1), x), "`grid` and `block`"),
        (lambda x: pkd.map_blocks(np.sqrt, x), "needs a kernel"),
        (lambda x: pkd.map_blocks(pk.fuse("sum(a)"), x), "shape of the leading block"),
        (lambda x: pkd.map_blocks(pk.fuse("-a"), x, grid=1), "chooses its own launch"),
        (lambda x: pkd.persist(X), "needs Dask arrays"),
    ],
)
def test_mistakes_are_named(x, mistake, message):
    with pytest.raises(pk.Error, match=message):
        mistake(x)


# ---- What Dask knows of arrays ----


def test_dask_weighs_names_and_sends_arrays():
    array, tokenize = pk.array(X), dask.base.tokenize
    assert X.nbytes < dask.sizeof.sizeof(array) < X.nbytes + 1000
    others = [array[::-1], array.reshape((10, 100)), pk.array(X, "float64"), pk.eval("int[1000]")]
    assert len({tokenize(each) for each in [array, pk.eval("float[1000]"), *others]}) == 6
    assert tokenize(array) == tokenize(pk.array(X))
    assert tokenize(module().kernel("saxpy")) == tokenize(module().kernel("saxpy"))
    assert tokenize(module()) != tokenize(pk.buildmodule("__global__ void k() {}"))

    header, frames = distributed.protocol.serialize(array)
    with array.mapped("r") as host:
        assert np.frombuffer(frames[-1]).ctypes.data == host.ctypes.data
    np.testing.assert_array_equal(distributed.protocol.deserialize(header, frames), X)


def test_dask_is_imported_only_on_request(run_python):
    result = run_python(
        "-c",
        "import pickle, sys, polykern as pk\n"
        "assert not hasattr(pk, 'dask') and not pk._default.is_open()\n"
        "pickle.dumps(pk.eval('int[1]'))\n"
        "assert not {'dask', 'distributed'} & set(sys.modules)\n"
        "sys.modules['dask'] = None\n"
        "from polykern import dask",
    )
    assert "polykern.dask needs `pip install 'polykern[dask]'`" in result.stderr


# ---- A GPU for each worker ----

CLAIM = """
import os, sys
from polykern import _gpus
_gpus.claim_one()
_gpus.claim_one()
print(os.environ.get("CUDA_VISIBLE_DEVICES"), flush=True)
sys.stdin.read()"""

LISTING = """GPU 0: NVIDIA H100 (UUID: GPU-aa)
GPU 1: NVIDIA H100 (UUID: GPU-bb)
  MIG 3g.40gb     Device  0: (UUID: MIG-cc)
  MIG 3g.40gb     Device  1: (UUID: MIG-dd)"""


@pytest.fixture
def claim(tmp_path):
    """Starts a process that claims a GPU, on a machine whose nvidia-smi is `script`."""
    started = []

    def start(visible=None, script=None, first=""):
        env = {**os.environ, "TMPDIR": str(tmp_path), "PATH": str(tmp_path)}
        env.pop("CUDA_VISIBLE_DEVICES", None)
        if visible is not None:
            env["CUDA_VISIBLE_DEVICES"] = visible
        if script:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "nvidia-smi").chmod(0o700)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen([sys.executable, "-c", first + CLAIM], env=env, **pipes)
        started.append(process)
        return (process.stdout.readline() or process.stderr.read()).decode().strip()

    start.processes = started
    yield start
    for process in started:
        process.communicate()


def test_workers_spread_over_the_visible_gpus_and_inherit_a_dead_ones(claim):
    assert claim("5") == "5"
    assert [claim("5, 2,7,-1,3") for _ in range(3)] == ["2", "7", "5"]
    claim.processes[2].kill()
    claim.processes[2].wait()
    assert claim("5,2,7") == "7"


def test_gpus_are_listed_by_nvidia_smi(claim):
    assert [claim(), claim("")] == ["None", ""]
    assert [claim(script=f"echo '{LISTING}'") for _ in range(3)] == ["GPU-aa", "MIG-cc", "MIG-dd"]
    assert "cannot list the GPUs, so set CUDA_VISIBLE_DEVICES: bad" in claim(
        script="echo bad; exit 9"
    )


def test_claiming_too_late_is_an_error(claim):
    first = "from polykern import _default; _default.options['backend'] = 'cpu'; _default.context()"
    assert "register GpuPerWorker before the first task" in claim("0,1", first=first)


def test_another_users_lock_folder_is_refused(claim):
    first = "import os; uid = os.getuid(); os.getuid = lambda: uid + 1"
    assert "belongs to another user" in claim("0,1", first=first)
