"""PTX that is printed from the IR: it assembles, reads as the same IR, and runs the same."""

import functools
import json
import os
import re
import shutil
import subprocess
import types

import numpy as np
import pytest
from command import run_command
from corpus import MODULES, cases_of
from corpus.runner import Runner
from locations import ROOT

import polykern as pk

PTXAS = shutil.which("ptxas", path=f"{os.environ.get('PATH', '')}:/usr/local/cuda/bin")
needs_ptxas = pytest.mark.skipif(not PTXAS, reason="needs ptxas")

PASSES = ["blocks", "dominators", "loops", "ssa", "accesses"]
SAMPLE_STEP = 4  # The CPU back end runs one case in so many, and a GPU runs them all.
# The symbols of the other kernels tell their parameters' types.
C_KERNELS = {"convolve_halo": "convolve_halo(x: in pointer float, y: out pointer float, n: sint32)"}

RARE = """.version 8.5
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 dynamic[];
.common .global .u32 common;
.weak .global .u8 bytes[2][2] = {{0xFF(generic(common) + 4), 1 << 2}, {255, (2 ? 3 : 4)}};
.func (.reg .b32 to) negate(.reg .b32 from) { vmad.s32.s32.s32 to, -from, 1, 0; ret; }
.func (.reg .b32 to) other(.reg .b32 from);
.alias other, negate;
.visible .entry k(.param .u64 .ptr .global .align 16 x) .maxntid 64 .minnctapersm 2 {
    .reg .pred %p, %q; .reg .b32 %r<2>; .reg .b64 %a; .reg .v2 .f32 %v;
    ld .param .u64 %a, [x]; mov.u32 %r0, %tid.x;
targets: .branchtargets again, done;
again:
    .pragma "nounroll";
    ld.global.nc.v2.f32 %v, [%a + 4 * 2 - 16];
    fma.rn.f32 %v.x, %v.y, 0f3F800000, -1.5;
    call (%r1), negate, (%r0);
    setp.lt.and.s32 %p|%q, %r1, 0x64, !%p;
    @!%q brx.idx %r0, targets;
done:
    { .reg .b16 %r<1>; again: mov.b32 {%r0, _}, %r1; cvt.f32.f16 %v.y, %r0; }
    and.b64 %a, %a, 0xFFFFFFFFFFFFFFF8;
    st.global.v2.f32 [%a], %v;
}
"""

SUM = """.version 8.0
.target sm_80
.address_size 64
.visible .entry sum(.param .u64 x, .param .u64 y) {
    .reg .b64 %a, %b; .reg .b32 %s, %v; .reg .pred %p;
    ld.param.u64 %a, [x]; ld.param.u64 %b, [y]; mov.b32 %s, 0;
next:
    ld.u32 %v, [%a]; setp.ne.u32 %p, %v, 0; @%p add.s32 %s, %s, %v; add.s64 %a, %a, 4;
    @%p bra next;
    st.u32 [%b], %s; ret;
}
"""


def inspect(path, *flags):
    result = run_command("inspect", path, *flags)
    assert result.returncode == 0, result.stderr
    return result.stdout


def without_comments(ptx):
    return re.sub(r"\s*//.*", "", ptx).strip()


def assemble(path):
    """Runs ptxas, and returns the kernels of its cubin."""
    architecture = re.search(r"\.target\s+(\w+)", path.read_text())[1]
    cubin = path.with_suffix(".cubin")
    plain = {**os.environ, "LD_PRELOAD": ""}  # ptxas fails under a sanitizer's runtime
    command = [PTXAS, "-O0", f"-arch={architecture}", path, "-o", cubin]
    result = subprocess.run(command, env=plain, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return json.loads(inspect(cubin, "--json"))["units"][0]["kernels"]


@pytest.fixture(scope="module")
def context():
    with pk.Context(cpu_compiler="libtcc") as context:
        yield context


@pytest.fixture(scope="module")
def corpus(context, tmp_path_factory):
    """Gives a file of the corpus as a module, and the paths of its PTX and of that PTX printed."""
    folder = tmp_path_factory.mktemp("printed")

    @functools.cache
    def get(name):
        module = context.buildmodule((ROOT / "tests" / "corpus" / f"{name}.cu").read_text())
        original, printed = folder / f"{name}.ptx", folder / f"{name}-printed.ptx"
        original.write_text(module.ptx)
        printed.write_text(inspect(original, "--pass", "ssa"))
        return types.SimpleNamespace(module=module, original=original, printed=printed)

    return get


@pytest.fixture
def sum_ptx(tmp_path):
    (tmp_path / "sum.ptx").write_text(SUM)
    return tmp_path / "sum.ptx"


@pytest.mark.parametrize("name", MODULES)
def test_printed_ptx_reads_as_the_same_ir(corpus, name):
    file = corpus(name)
    assert inspect(file.printed, "--pass", "ssa") == file.printed.read_text()
    assert inspect(file.printed, "--json") == inspect(file.original, "--json")


@needs_ptxas
@pytest.mark.parametrize("name", MODULES)
def test_printed_ptx_assembles(corpus, name):
    file = corpus(name)
    symbols = re.findall(r"\.entry (\w+)", file.module.ptx)
    assert sorted(kernel["symbol"] for kernel in assemble(file.printed)) == sorted(symbols)


@needs_ptxas
@pytest.mark.parametrize("name", ["rare", "calls", "debug", "lines"])
def test_unusual_syntax_is_printed_so_that_it_assembles(tmp_path, name):
    seed = ROOT / "tests" / "fuzz" / "inputs" / "ptx" / f"{name}.ptx"
    original, printed = tmp_path / "original.ptx", tmp_path / "printed.ptx"
    original.write_text(RARE if name == "rare" else seed.read_text())
    printed.write_text(inspect(original, "--pass", "blocks"))
    assert assemble(printed) == assemble(original)


class PrintedModule:
    """Stands in for a file's module in one case, and binds its kernels from the printed PTX."""

    def __init__(self, context, file):
        self.context, self.module, self.ptx = context, file.module, file.printed.read_text()
        self.variables = {}

    def variable(self, name):
        return self.variables.setdefault(name, self.module.variable(name))

    def kernel(self, name):
        # bindkernel gives no way to set a variable, so what the case set becomes an initializer.
        ptx = self.ptx
        for variable, array in self.variables.items():
            values = ", ".join(map(str, np.array(array).tobytes()))
            ptx = re.sub(rf"(\.b8 {variable}\[\d+\]);", rf"\1 = {{{values}}};", ptx)
        source = self.module.kernel(name)
        bound = self.context.bindkernel(ptx.encode(), C_KERNELS.get(name, name))
        assert [p.access for p in bound.parameters] == [p.access for p in source.parameters]
        launcher = functools.partial(bound)
        launcher.parameters = source.parameters  # The runner goes by their `const`.
        return launcher


@pytest.mark.parametrize("name", MODULES)
def test_printed_ptx_gives_the_corpus_results(context, corpus, name):
    for case in cases_of(name)[:: SAMPLE_STEP if context.backend == "cpu" else 1]:
        runner = Runner(context, PrintedModule(context, corpus(name)), lambda kernel: kernel)
        case(runner)
        assert runner.results, case.__name__


def test_each_pass_shows_what_it_found(sum_ptx):
    shown = {name: inspect(sum_ptx, "--pass", name) for name in PASSES}
    assert len({without_comments(ptx) for ptx in shown.values()}) == 1
    assert "next:\n// b2 -> b2 b3\n" in shown["blocks"]
    assert "// b2 -> b2 b3, dominator b1\n" in shown["dominators"]
    assert "// b2 -> b2 b3, dominator b1, loop b2 (depth 1)\n" in shown["loops"]
    assert "phi" not in shown["loops"]
    phi, merged = re.search(r"// (%s#\d+) = phi b2 (%s#\d+), b1 %s#", shown["ssa"]).groups()
    assert f"@%p add.s32 %s, %s, %v; // {merged} or {phi} <- %p#" in shown["ssa"]
    assert "ld.u32 %v, [%a]; // sum reads x\n" in shown["accesses"]
    assert "st.u32 [%b], %s; // sum writes y\n" in shown["accesses"]


def test_a_pass_is_shown_for_source_and_in_json(tmp_path):
    (tmp_path / "k.cu").write_text('extern "C" __global__ void k(int **p) { **p = 1; }')
    (unit,) = json.loads(inspect(tmp_path / "k.cu", "--arch=80", "--pass=accesses", "--json"))[
        "units"
    ]
    assert "// k reads k_param_0\n" in unit["ir"]
    assert "// k writes unknown memory\n" in unit["ir"]


def test_an_unknown_pass_is_answered_with_those_there_are(sum_ptx):
    result = run_command("inspect", sum_ptx, "--pass", "cfg")
    assert result.returncode != 0
    assert "there is no pass 'cfg'" in result.stderr
    assert all(name in result.stderr for name in PASSES)
