"""Kernels in the styles that people write, held to NumPy on the CPU back end and on a GPU."""

import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor

import pytest
from audit import AuditedKernel
from corpus import MODULES, cases_of
from corpus.runner import Runner, assert_close
from locations import ROOT

import polykern as pk

CPU_OPTIONS = {
    "libtcc": {"cpu_compiler": "libtcc", "check": "strict"},
    "system": {"cpu_compiler": "system", "check": "strict"},
    "races": {"cpu_compiler": "libtcc", "check": "race"},
}


def build(context, name):
    return context.buildmodule((ROOT / "tests" / "corpus" / f"{name}.cu").read_text())


def run(case, context, module, wrap_kernel=lambda kernel: kernel):
    runner = Runner(context, module, wrap_kernel)
    case(runner)
    assert runner.results
    return runner.results


@pytest.fixture(scope="module")
def built():
    """Gives a context and a file's module in it."""
    with contextlib.ExitStack() as contexts:

        @functools.cache
        def get(name, **options):
            context = contexts.enter_context(pk.Context(**options))
            return context, build(context, name)

        yield get


every_case = pytest.mark.parametrize(
    ("name", "case"),
    [pytest.param(name, case, id=case.__name__) for name in MODULES for case in cases_of(name)],
)


@pytest.mark.parametrize("way", CPU_OPTIONS)
@every_case
def test_the_cpu_matches_numpy(built, name, case, way):
    run(case, *built(name, backend="cpu", **CPU_OPTIONS[way]))


@every_case
def test_no_in_argument_changes(built, ctx, name, case):
    options = CPU_OPTIONS["libtcc"] if ctx.backend == "cpu" else {}
    context, module = built(name, backend=ctx.backend, **options)
    run(case, context, module, functools.partial(AuditedKernel, context))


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
