"""Which architecture code is built for, and which GPUs it is chosen for."""

import json
import re
import subprocess

import pytest
from command import run_command
from locations import NVCC

import polykern as pk

ARCH = "__global__ void k(int *p) { *p = __CUDA_ARCH__; }"
GUARDED = """__global__ void k(int *p) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    asm volatile("wgmma.fence.sync.aligned;");
    *p = 1;
#else
    *p = 2;
#endif
}"""
# Only the assembler can tell.
HIDDEN = '__global__ void k(int *p) { asm volatile("wgm" "ma.fence.sync.aligned;"); *p = 1; }'


def result_of(cu, kernel):
    p = cu.zeros(1, "int32")
    kernel(1, 128)(p)
    return p[0]


def architecture_of(cu):
    return result_of(cu, cu.buildkernel(ARCH, "k")) // 10


def targets_of(*arguments):
    units = json.loads(run_command("inspect", *arguments, "--json").stdout)["units"]
    return [unit["architecture"] for unit in units]


@pytest.mark.parametrize(
    "options",
    [
        ["-arch=sm_75"],
        ["-arch=sm_80", "--gpu-architecture", "compute_75", "-code=sm_75"],
        ["-gencode", "arch=compute_75,code=sm_75", "-gencode=arch=compute_121,code=sm_121"],
    ],
)
def test_an_option_chooses_an_older_architecture(cu, options):
    assert result_of(cu, cu.buildkernel(ARCH, "k", options=options)) == 750


def test_native_is_the_devices_own_architecture(cu):
    native = cu.buildkernel(ARCH, "k", options=["-arch=native"])
    assert result_of(cu, native) == 10 * architecture_of(cu)


@pytest.mark.parametrize(
    ("option", "complaint"),
    [("-arch=hopper", "-arch takes a name such as"), ("-arch=sm_76", "no architecture sm_76")],
)
def test_an_unknown_architecture_is_refused(cu, option, complaint):
    with pytest.raises(pk.CompileError, match=complaint):
        cu.buildkernel(ARCH, "k", options=[option])


@pytest.mark.gpu
def test_a_target_of_another_gpu_is_refused(ctx):
    own = architecture_of(ctx)
    for name in ["sm_999", "sm_100a" if own == 90 else "sm_90a"]:
        with pytest.raises(pk.CompileError, match=f"ask for {name}, .* this GPU is sm_{own}"):
            ctx.buildkernel(ARCH, "k", options=[f"-arch={name}"])


@pytest.mark.gpu
def test_hopper_gets_its_own_instructions_unasked(ctx, tmp_path):
    if architecture_of(ctx) != 90:
        pytest.skip("needs sm_90")
    (tmp_path / "k.cuh").write_text(GUARDED)
    for source in (GUARDED, HIDDEN, '#include "k.cuh"'):
        assert result_of(ctx, ctx.buildkernel(source, "k", include_dirs=[str(tmp_path)])) == 1
        module = ctx.buildmodule([ARCH.replace(" k(", " j("), source], include_dirs=[str(tmp_path)])
        assert result_of(ctx, module.kernel("k")) == 1
    assert re.search(r"\.target sm_90\b", ctx.buildkernel(ARCH, "k").ptx)


def test_a_bundle_keeps_suffixes(cu, tmp_path):
    (tmp_path / "k.cu").write_text(GUARDED)
    bundle = tmp_path / "k.pkb"
    gencode = "--nvrtc-option=-gencode=arch=compute_75,code=sm_75"
    done = run_command("compile", tmp_path, "-o", bundle, "--arch=sm_90a", gencode)
    assert (done.returncode, done.stderr) == (0, "")
    assert targets_of(bundle) == ["sm_75", "sm_90a"]
    expected = 1 if architecture_of(cu) == 90 else 2
    assert result_of(cu, cu.bindkernel(str(bundle), "k")) == expected


def test_compile_adds_the_suffix_only_where_it_is_needed(tmp_path):
    (tmp_path / "k.cuh").write_text(GUARDED)
    for name, source in {"a": ARCH, "b": '#include "k.cuh"', "c": HIDDEN}.items():
        (tmp_path / f"{name}.cu").write_text(f"namespace {name} {{\n{source}\n}}")
    done = run_command("compile", tmp_path, "-o", tmp_path / "k.pkb", "--arch=90")
    assert re.findall(r"(\w+).cu needs sm_90a", done.stderr) == ["b", "c"]
    assert targets_of(tmp_path / "k.pkb") == ["sm_90", "sm_90a", "sm_90a"]


@pytest.mark.parametrize("option", ["-rdc=true", "-dlto", "--compiler=nvcc"])
def test_a_source_gets_the_suffix_that_libcudacxx_needs(tmp_path, option):
    if "nvcc" in option and not NVCC:
        pytest.skip("needs nvcc")
    (tmp_path / "k.cu").write_text("""#include <cuda/ptx>
    namespace p = cuda::ptx;
    __global__ void k(void *map) { p::tensormap_replace_rank(p::space_global, map, 1); }""")
    assert targets_of(tmp_path / "k.cu", "--arch=90", f"--nvrtc-option={option}") == ["sm_90a"]


def test_compile_refuses_a_suffix_that_does_not_exist(tmp_path):
    (tmp_path / "k.cu").write_text(ARCH)
    done = run_command("compile", tmp_path, "-o", tmp_path / "k.pkb", "--arch=80a")
    assert done.returncode == 1 and "--arch takes names such as" in done.stderr


@pytest.mark.gpu
@pytest.mark.skipif(not NVCC, reason="needs nvcc")
def test_code_for_another_gpu_is_never_chosen(ctx, tmp_path):
    other = "100a" if architecture_of(ctx) == 90 else "90a"
    (tmp_path / "k.cu").write_text(ARCH)
    run_command("compile", tmp_path, "-o", tmp_path / "k.pkb", "--arch", other)
    for form in ("ptx", "cubin", "fatbin"):
        gencode = f"-gencode=arch=compute_{other},code=sm_{other}"
        subprocess.run([NVCC, f"-{form}", gencode, "k.cu"], cwd=tmp_path, check=True)
    for form in ("pkb", "ptx", "cubin", "fatbin"):
        with pytest.raises(pk.UnsupportedError, match=f"_{other}, none of which runs on"):
            ctx.bindkernel(str(tmp_path / f"k.{form}"), "k")
