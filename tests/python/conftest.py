"""The tests run on whichever back end `auto` picks, so one suite serves with and without a GPU."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import hypothesis
import pytest
from audit import AuditedContext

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


def pytest_configure(config):
    """Keeps whatever runs outside a test, or copies the environment, out of the user's cache."""
    folder = tempfile.TemporaryDirectory(prefix="polykern-")
    config.add_cleanup(folder.cleanup)
    os.environ["POLYKERN_CACHE_DIR"] = folder.name
    os.environ.pop("POLYKERN_CACHE", None)
    os.environ.pop("POLYKERN_CACHE_LIMIT", None)


@pytest.fixture(autouse=True)
def cache_dir(tmp_path_factory, monkeypatch):
    """Each test starts with no cache, so that what it compiles depends on no other test."""
    folder = tmp_path_factory.mktemp("test") / "cache"
    monkeypatch.setenv("POLYKERN_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def ctx(request, cache_dir):
    """A fresh context. Closing it reports any fault that the test did not see.

    Unless the test is marked `unaudited`, every launch is waited for, and checked against what
    inference said of it. Tests of ordering, timing and counters need the mark.
    """
    with pk.Context(backend=default_backend()) as context:
        yield context if request.node.get_closest_marker("unaudited") else AuditedContext(context)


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
