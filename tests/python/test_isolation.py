"""Nothing comes from the working directory unasked, and no text of the user's reaches a shell."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from locations import COMMAND

import polykern as pk

pytestmark = pytest.mark.usefixtures("cache_dir")

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

KERNEL = "__global__ void k(int *x) { *x = 7; }"
LIBRARIES = [
    "libcuda.so.1",
    "libnvrtc.so.12",
    "libnvrtc.so.13",
    "libopenblas.so.0",
    "libcublas.so.13",
    "libmine.so",
]
PROGRAMS = ["cc", "as", "ld", "dot", "env", "sh", "python3"]


@pytest.fixture
def decoys(tmp_path):
    """A folder of all that polykern looks for. Whatever in it is run leaves the file `used`."""
    folder, used = tmp_path / "decoys", tmp_path / "used"
    (folder / "lib").mkdir(parents=True)
    source = f'int creat(); __attribute__((constructor)) void f() {{ creat("{used}", 0600); }}'
    library = tmp_path / "decoy.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    for name in LIBRARIES:
        shutil.copy(library, folder / name)
        shutil.copy(library, folder / "lib" / name)
    for name in PROGRAMS:
        (folder / name).write_text(f"#!/bin/sh\n: >{used}\n")
        (folder / name).chmod(0o700)
    for name in "stdint.h", "math.h", "cuda_fp16.h", "mine.h", "__pk_prelude.h":
        (folder / name).write_text("#error this header is a decoy\n")
    yield folder
    assert not used.exists()


def with_relative_entries(name):
    return {name: ":".join([".", "", *filter(None, [os.environ.get(name)])])}


def test_headers_never_come_from_the_working_directory(ctx, decoys, monkeypatch):
    monkeypatch.chdir(decoys)
    standard = '#include "stdint.h"\n#include <math.h>\n'
    assert ctx.buildkernel(f'{standard}#include "cuda_fp16.h"\n{KERNEL}', "k").name == "k"
    assert ctx.buildfunction(standard + "int f(void) { return 7; }", "f(): sint32")() == 7
    for build, name in (ctx.buildkernel, "k"), (ctx.buildfunction, "f(): void"):
        for include in '#include "mine.h"', "#include <mine.h>":
            with pytest.raises(pk.CompileError, match=r"not found|No such file|cannot open"):
                build(include, name)


def test_the_compiler_takes_nothing_from_the_working_directory(decoys, monkeypatch):
    for name in "libgcc_s.so.1", "libm.so", "libc.so.6", "specs":
        (decoys / name).write_text("a decoy, which would fail the link")
    monkeypatch.chdir(decoys)
    monkeypatch.setenv("PATH", with_relative_entries("PATH")["PATH"])
    with pk.Context(backend="cpu", cpu_compiler="system") as context:
        x = context.eval("int[1]")
        context.buildkernel(KERNEL, "k")(1, 1)(x)
        assert x[0] == 7


def test_a_notebook_runs_no_program_of_the_working_directory(ctx, decoys, monkeypatch):
    monkeypatch.chdir(decoys)
    monkeypatch.setenv("PATH", ".::")
    assert "Install Graphviz" in ctx.record().stop()._repr_html_()


def test_the_benchmarks_run_no_program_of_the_working_directory(decoys):
    # ThreadSanitizer crashes sh if preloaded.
    environment = {**os.environ, **with_relative_entries("PATH"), "LD_PRELOAD": ""}
    command = [COMMAND, "bench", "--backend=cpu", "--runs=1", "--contender=c", "languages"]
    result = subprocess.run(command, cwd=decoys, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_cache_is_never_in_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("POLYKERN_CACHE_DIR")
    for name in "XDG_CACHE_HOME", "HOME", "TMPDIR":
        monkeypatch.setenv(name, ".")
    with pk.Context(backend="cpu", cpu_compiler="system") as context:
        context.buildkernel(KERNEL, "k")
    assert not list(tmp_path.iterdir())


def test_what_a_shell_would_expand_is_only_text(tmp_path, monkeypatch):
    odd = "a b; touch used; $(touch used) `touch used` 'c' *"
    folder = tmp_path / odd
    folder.mkdir()
    (folder / "cc").symlink_to(shutil.which("gcc") or shutil.which("cc"))
    (folder / "mine.h").write_text("#define SEVEN 7\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(folder))
    paths = {"cc": folder / "cc", "cache_dir": folder / "cache", "trace": folder / "trace.json"}
    settings = {name: str(path) for name, path in paths.items()}
    with pk.Context(backend="cpu", cpu_compiler="system", **settings) as context:
        source = '#include "mine.h"\n__global__ void k(int *x) { *x = SEVEN * sizeof TEXT; }'
        kernel = context.buildkernel(
            source, "k", include_dirs=[folder], defines={"TEXT": f'"{odd}"'}
        )
        x = context.eval("int[1]")
        kernel(1, 1)(x)
        assert x[0] == 7 * (len(odd) + 1)
    assert paths["trace"].exists() and list(paths["cache_dir"].glob("*.pkunit"))
    assert list(Path().iterdir()) == [Path(odd)]
