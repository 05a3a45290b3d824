"""Kernels in the styles that people write, held to NumPy on the CPU back end and on a GPU."""

import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor

import pytest
from corpus import MODULES, cases_of
from corpus.trial import Trial, assert_close
from locations import ROOT

import polykern as pk

# Compiling is nearly all of the cost, so the workers and later runs share one cache.
CACHE = ROOT / "build" / "corpus-cache"
CPU_OPTIONS = {
    "libtcc": {"cpu_compiler": "libtcc", "check": "strict"},
    "system": {"cpu_compiler": "system", "check": "strict"},
    "races": {"cpu_compiler": "libtcc", "check": "race"},
}


def build(context, name):
    return context.buildmodule((ROOT / "tests" / "corpus" / f"{name}.cu").read_text())


def run(case, context, module):
    trial = Trial(context, module)
    case(trial)
    assert trial.results
    return trial.results


@pytest.fixture(scope="module")
def built():
    """Gives a context and a file's module in it."""
    with contextlib.ExitStack() as contexts:

        @functools.cache
        def get(name, **options):
            context = contexts.enter_context(pk.Context(cache_dir=str(CACHE), **options))
            return context, build(context, name)

        yield get


@pytest.mark.parametrize("way", CPU_OPTIONS)
@pytest.mark.parametrize(
    ("name", "case"),
    [pytest.param(name, case, id=case.__name__) for name in MODULES for case in cases_of(name)],
)
def test_the_cpu_matches_numpy(built, name, case, way):
    run(case, *built(name, backend="cpu", **CPU_OPTIONS[way]))


@pytest.mark.gpu
def test_a_gpu_matches_numpy_and_the_cpu(built):
    keys = [(name, backend) for name in MODULES for backend in ("cuda", "cpu")]
    with ThreadPoolExecutor(len(keys)) as pool:
        list(pool.map(lambda key: built(key[0], backend=key[1]), keys))
    failures = []
    for name in MODULES:
        for case in cases_of(name):
            try:
                gpu, cpu = (run(case, *built(name, backend=b)) for b in ("cuda", "cpu"))
                for (on_gpu, tolerance), (on_cpu, _) in zip(gpu, cpu, strict=True):
                    assert_close(on_cpu, on_gpu, tolerance)
            except AssertionError as error:
                failures.append(f"{case.__name__}: {error}")
    assert not failures, "\n".join(failures)
