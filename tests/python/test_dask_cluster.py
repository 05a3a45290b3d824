"""polykern.dask on a cluster of worker processes, which listen on the loopback address alone."""

import importlib
import operator
import os
import signal

import numpy as np
import pytest
from conftest import default_backend
from timing import PATIENCE_SECONDS, repeat_until

import polykern as pk
from polykern import _pickling

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
pkd = importlib.import_module("polykern.dask")

SOURCE = """
#include "rate.h"
__global__ void price(int n, const double *stock, double strike, double years, double *total) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    double spread = 0.3 * sqrt(years);
    double d = (log(stock[i] / strike) + RATE * years) / spread + spread / 2;
    total[i] += stock[i] * normcdf(d) - strike * exp(-RATE * years) * normcdf(d - spread);
}"""
TWICE = "__global__ void twice(int n, double *x) { EACH x[i] *= 2; }"
EACH = "EACH=int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n)"
STOCK = np.linspace(10, 100, 100_003)
STRIKES = (30, 45, 60, 75)
size = operator.attrgetter("size")


def expected_total():
    """Black-Scholes call prices, summed over the strikes."""
    normal = pytest.importorskip("scipy.special").ndtr
    total = 0
    for strike in STRIKES:
        spread = 0.3 * np.sqrt(2)
        d = (np.log(STOCK / strike) + 0.02 * 2) / spread + spread / 2
        total += STOCK * normal(d) - strike * np.exp(-0.02 * 2) * normal(d - spread)
    return total


def counters(client, name):
    """By worker. These functions are lambdas so that workers need not import this file."""
    return client.run(lambda: pk.stats()[name])


def total_of(client, name):
    return sum(counters(client, name).values())


def check_gpus(client):
    assert set(client.run(lambda: pk._default.context().backend).values()) == {default_backend()}
    gpus = list(client.run(lambda: os.environ["CUDA_VISIBLE_DEVICES"]).values())
    if default_backend() == "cpu":
        assert sorted(gpus) == ["3", "5"]
    else:
        assert len(gpus) == 2 and all(gpu and "," not in gpu for gpu in gpus)


def check_each_worker_builds_once(client, twice):
    for worker in client.nthreads():
        for n in range(1, 5):
            launch = client.submit(
                lambda kernel, x: (kernel(1, 32)(x.size, x), x)[1],
                *(twice, pk.array(np.ones(n))),
                workers=[worker],
                pure=False,
            )
            assert launch.result().tolist() == [2] * n
    result = pkd.map_blocks(twice, size, da.from_array(STOCK, chunks=10_000))
    np.testing.assert_array_equal(result.compute(), 2 * STOCK)
    assert list(counters(client, "compiles").values()) == [1, 1]


def check_the_scheduler_builds_nothing(client, ctx):
    """It runs in this process, where unpickling a kernel would show in the cache."""
    source = "__global__ void k(int n, const int *t, int *x, int *y) { EACH y[i] = t[x[i]++]; }"
    kernel = ctx.buildkernel(source + " " * 100_000, "k", defines=[EACH])
    before = _pickling._load_kernel.cache_info()
    table, x = np.arange(100, 150, dtype=np.int32), da.arange(50, dtype=np.int32, chunks=7)
    results = client.gather(client.compute(pkd.map_blocks(kernel, size, table, x, np.int32)))
    np.testing.assert_array_equal(results, [np.arange(1, 51), table])
    assert _pickling._load_kernel.cache_info() == before


def check_blocks_stay_on_the_device(client, twice):
    (x,) = pkd.persist(da.from_array(STOCK, chunks=10_000))
    (x,) = pkd.persist(pkd.map_blocks(twice, size, x))
    distributed.wait(x)
    names = "bytes_uploaded", "bytes_downloaded"
    before = np.array([total_of(client, name) for name in names])
    # Dask is free to move a block to an idle worker, so here each stays with its owner.
    for key, (owner, *_) in client.who_has(distributed.futures_of(x)).items():
        block = pkd.map_blocks(twice, size, x)
        for _ in range(4):
            block = pkd.map_blocks(twice, size, block)
        result = block.blocks[key[1]].compute(workers=[owner])
        np.testing.assert_array_equal(result, 64 * STOCK[10_000 * key[1] :][:10_000])
    assert ([total_of(client, name) for name in names] - before).tolist() == [0, STOCK.nbytes]


def check_a_killed_worker_changes_nothing(client, price):
    victim, pid = min(client.run(os.getpid).items())
    stock = da.from_array(STOCK, chunks=12_000)
    total = pkd.map_blocks(price, size, stock, STRIKES[0], 2, np.float64)
    (total,) = pkd.persist(total, workers=[victim], allow_other_workers=True)
    distributed.wait(total)
    assert [victim] in map(list, client.who_has(distributed.futures_of(total)).values())

    # Tasks stop at a gate in mid-run, so that the victim dies with work in hand.
    total = pkd.map_blocks(price, size, stock, STRIKES[1], 2, total)
    total = total.map_blocks(
        lambda block: (
            distributed.Event(f"reached {os.getpid()}").set(),
            distributed.Event("gate").wait(PATIENCE_SECONDS),
            block,
        )[-1],
        meta=np.empty(0),
    )
    for strike in STRIKES[2:]:
        total = pkd.map_blocks(price, size, stock, strike, 2, total)
    future = client.compute(total, workers=[victim], allow_other_workers=True)
    assert distributed.Event(f"reached {pid}").wait(PATIENCE_SECONDS) and not future.done()
    os.kill(pid, signal.SIGKILL)
    distributed.Event("gate").set()

    result = future.result(PATIENCE_SECONDS)
    assert type(result) is np.ndarray
    np.testing.assert_allclose(result, expected_total(), rtol=1e-9, atol=1e-9)
    repeat_until(lambda: len(set(client.nthreads()) - {victim}) == 2, pause=0.05)


@pytest.fixture
def client(monkeypatch, tmp_path):
    monkeypatch.setenv("POLYKERN_BACKEND", default_backend())
    monkeypatch.setenv("POLYKERN_CACHE", "off")  # so that every build counts
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # where the GPUs are claimed
    if default_backend() == "cpu":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            # Even with no dashboard there is an HTTP server, by default on a fixed port.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=tmp_path,
            memory_limit=0,
        ) as cluster,
        distributed.Client(cluster, timeout=PATIENCE_SECONDS) as client,
    ):
        client.register_plugin(pkd.GpuPerWorker())
        yield client


def test_a_cluster_runs_a_workload_and_survives_a_killed_worker(client, ctx, tmp_path):
    """One test, since starting the workers takes most of the time."""
    header = tmp_path / "rate.h"
    header.write_text("#define RATE 0.02\n")
    price = ctx.buildkernel(SOURCE, "price", include_dirs=[tmp_path])
    header.unlink()
    twice = ctx.buildkernel(TWICE, "twice", defines=[EACH])

    check_gpus(client)
    check_each_worker_builds_once(client, twice)
    check_the_scheduler_builds_nothing(client, ctx)
    check_blocks_stay_on_the_device(client, twice)
    check_a_killed_worker_changes_nothing(client, price)
    check_gpus(client)  # the replacement has the dead worker's
