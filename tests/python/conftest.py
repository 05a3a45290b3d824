"""The tests run on whichever back end `auto` picks, so one suite serves with and without a GPU."""

import functools
import gc
import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest
from locations import BUILD

import polykern as pk

hypothesis.settings.register_profile("polykern", deadline=None, derandomize=True)
hypothesis.settings.load_profile("polykern")


@functools.cache
def default_backend():
    with pk.Context() as context:
        return context.backend


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and default_backend() != "cuda":
        pytest.skip("needs a GPU")


def pytest_configure():
    """All tests share the compile cache that ctest uses, and stay out of the user's."""
    os.environ["POLYKERN_CACHE_DIR"] = str(BUILD / "cache" / "polykern")
    os.environ.pop("POLYKERN_CACHE", None)
    os.environ.pop("POLYKERN_CACHE_LIMIT", None)


def pytest_collection_finish():
    """Many tests call gc.collect(), which need not walk the collected tests and their imports."""
    gc.freeze()


@pytest.fixture
def cache_dir(tmp_path_factory, monkeypatch):
    """An empty cache, for a test that counts compiles, reads the cache or needs NVRTC to run."""
    folder = tmp_path_factory.mktemp("test") / "cache"
    monkeypatch.setenv("POLYKERN_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def ctx(request):
    """A fresh context. Closing it reports any fault that the test did not see."""
    if "cache_dir" in request.fixturenames:
        request.getfixturevalue("cache_dir")  # A context reads the variable when it opens.
    with pk.Context(backend=default_backend()) as context:
        yield context


@pytest.fixture
def hopper(ctx):
    """A fresh context that runs PTX for sm_90."""
    if ctx.backend == "cuda" and ctx.getdevice(0).properties.computeCapabilityMajor < 9:
        pytest.skip("needs sm_90")
    return ctx


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def cu(backend):
    """A context on each back end, which the tests of a file share."""
    with pk.Context(backend=backend) as context:
        yield context


@pytest.fixture
def run_python():
    """Runs `python ARGUMENTS` in a new process that imports the package under test.

    The back end is named, so that the notice about a missing GPU stays out of stderr.
    """

    def run(*arguments, env=(), timeout=120, **options):
        paths = [str(Path(pk.__file__).parent.parent), os.environ.get("PYTHONPATH")]
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "POLYKERN_BACKEND": default_backend(),
            **dict(env),
        }
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=environment,
            timeout=timeout,
            capture_output=True,
            text=True,
            check=False,
            **options,
        )

    return run
