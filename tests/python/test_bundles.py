"""polykern compile and inspect, and the bundles between them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import run_command
from locations import BUILD, ROOT

import polykern as pk

FIXTURE = ROOT / "tests" / "data" / "format1.pkb"

FILES = {
    "scale.cu": '#include "factor.h"\n'
    'extern "C" __global__ void scale(const float *x, float *y) { *y = *x * FACTOR; }\n',
    "factor.h": "#ifndef FACTOR\n#define FACTOR 2\n#endif\n",
    "deep er/fill.cu": "template <class T> __global__ void fill(T *x, T value) { *x = value; }\n"
    "template __global__ void fill<int>(int *, int);\n"
    "namespace { __global__ void hidden(int *x) { *x = __CUDA_ARCH__; } }\n"
    "__global__ void arch(int *x) { *x = __CUDA_ARCH__; }\n",
    ".hidden/broken.cu": "not C++",
}

PROGRAM = r"""
#include <polykern.h>
#include <stdio.h>
pk_status my_kernels_bundle(pk_value *out);
int main(void) {
    pk_context *context;
    pk_value bind, args[2], kernel, fill[2] = {{0}, pk_int(42)}, item;
    pk_launch_config one = {.size = sizeof one, .grid = {1, 1, 1}, .block = {1, 1, 1}};
    if (pk_open(NULL, NULL, &context) || pk_eval(context, "bindkernel", &bind) ||
        my_kernels_bundle(&args[0]) || pk_string("fill<int>", 9, &args[1]) ||
        pk_call(bind, args, 2, &kernel) || pk_eval(context, "int[1]", &fill[0]) ||
        pk_launch(kernel, &one, fill, 2) || pk_get(fill[0], 0, &item))
        return puts(pk_last_error()), 1;
    printf("%d\n", (int)item.as.i);
    char line[4096];
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        fputs(line, stdout);
    return pk_close(context);
}
"""


def write(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(source.encode())


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my prôject"
    write(folder / "src", FILES)
    monkeypatch.chdir(folder)
    return folder


def polykern(*arguments, status=0):
    """With the cache off, so that whatever is not rebuilt is the command's own doing."""
    done = run_command(*arguments, env={"POLYKERN_CACHE": "off"})
    assert done.returncode == status, done.stderr
    return done


def build(*arguments, status=0):
    return polykern("compile", "src", "-o", "k.pkb", *arguments, status=status)


def scaled(ctx, file="k.pkb", name="scale"):
    y = ctx.array([0], np.float32)
    ctx.bindkernel(file, name)(1, 1)(ctx.array([1], np.float32), y)
    return y[0]


def test_a_bundle_keeps_names_types_and_accesses(ctx):
    done = build()
    assert (done.stdout, done.stderr) == ("k.pkb: 4 kernels; 2 built, 0 up to date\n", "")
    assert scaled(ctx) == scaled(ctx, Path("k.pkb").read_bytes()) == 2
    kernel = ctx.bindkernel("k.pkb", "scale")
    x = kernel.parameters[0]
    assert (x.name, x.type, x.access) == ("x", "const float*", "in")
    with pytest.raises(pk.ArgumentTypeError, match="float32"):
        kernel(1, 1)(ctx.array([1.0]), None)


def test_the_cpu_takes_the_newest_ptx_that_it_is_made_for():
    build("--arch", "90,sm_75", "--arch=8.0")
    with pk.Context(backend="cpu") as ctx:
        x = ctx.array([0], np.int32)
        ctx.bindkernel("k.pkb", "arch")(1, 1)(x)
        assert x[0] == 800


def test_an_older_architecture_runs_through_its_ptx(ctx):
    build("--arch", "75")
    assert scaled(ctx) == 2


def test_only_what_a_change_touches_is_rebuilt(ctx, project):
    build()
    written = Path("k.pkb").stat().st_mtime_ns
    assert "0 built, 2 up to date" in build().stdout
    assert Path("k.pkb").stat().st_mtime_ns == written

    write(project, {"src/factor.h": FILES["factor.h"].replace("2", "3")})
    assert "1 built, 1 up to date" in build().stdout
    assert scaled(ctx) == 3
    assert "2 built, 0 up to date" in build("-DFACTOR=5").stdout
    assert scaled(ctx) == 5

    Path("src/scale.cu").unlink()
    assert "0 built, 1 up to date" in build("-D", "FACTOR=5").stdout
    with pytest.raises(pk.UndefinedError, match=r"fill\.cu:fill<int>"):
        scaled(ctx)


def test_headers_come_from_include_folders(ctx, project):
    Path("src/factor.h").unlink()
    write(project, {"inc lude/factor.h": "#define FACTOR 7"})
    build("-I", "inc lude")
    assert scaled(ctx) == 7


@pytest.mark.parametrize("name", ["k.pkb", "k.pkb.deps"])
def test_damaged_output_is_rebuilt(name):
    build()
    whole = Path("k.pkb").read_bytes()
    Path(name).write_bytes(Path(name).read_bytes()[:-9])
    assert "2 built" in build().stdout
    assert Path("k.pkb").read_bytes() == whole


def test_output_depends_on_neither_place_nor_order(project, tmp_path, monkeypatch):
    write(project, {"src/private.cu": "namespace { __global__ void k(int *x) { *x = 1; } }"})
    build("--arch", "80,90", "-j4")
    shutil.copytree("src", tmp_path / "elsewhere" / "src")
    monkeypatch.chdir(tmp_path / "elsewhere")
    build("--arch", "90,80", "-j", "1")
    assert Path("k.pkb").read_bytes() == (project / "k.pkb").read_bytes()


def test_a_failure_shows_each_log_and_changes_nothing(project):
    build("--embed", "k.c")
    before = {path: path.read_bytes() for path in project.glob("k.*")}
    write(project, {"src/a.cu": "\nint x = oops;", "src/b.cu": "bad", "src/factor.h": ""})
    log = build("--embed", "k.c", status=1).stderr
    assert 'a.cu(2): error: identifier "oops" is undefined' in log
    assert "b.cu(1)" in log
    assert {path: path.read_bytes() for path in project.glob("k.*")} == before


def test_a_name_in_two_sources_must_be_qualified(ctx, project):
    write(project, {"src/b/scale.cu": FILES["scale.cu"], "src/b/factor.h": "#define FACTOR 9"})
    assert "b/scale.cu and scale.cu both define scale" in build().stderr
    with pytest.raises(pk.UndefinedError, match=r"b/scale\.cu:scale\n  scale\.cu:scale"):
        scaled(ctx)
    assert [scaled(ctx, name=f"{name}:scale") for name in ("scale.cu", "b/scale.cu")] == [2, 9]


def test_a_source_may_end_in_capitals(ctx, project):
    write(project, {"src/other.CU": FILES["scale.cu"]})
    build()
    assert scaled(ctx, name="other.CU:scale") == 2
    assert "scale" in polykern("inspect", "src/other.CU").stdout


def test_a_template_that_is_never_instantiated_is_pointed_out(project):
    write(project, {"t.cu": "template <class T> __global__ void k(T *) {}"})
    assert "explicit instantiation" in polykern("compile", "t.cu", "-o", "t.pkb").stderr


def test_a_folder_stands_for_the_bundle_in_it(ctx):
    polykern("compile", "src/scale.cu", "-o", "out/new/")
    assert scaled(ctx, "out/new") == scaled(ctx, "out/new/kernels.pkb") == 2


def test_sources_may_come_from_any_editor(ctx, project):
    for name in ("scale.cu", "factor.h"):
        source = "\ufeff//\tété\n" + FILES[name].rstrip()
        write(project / "src", {name: source.replace("\n", "\r\n")})
    build()
    assert scaled(ctx) == 2


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["src"], 2, "needs -o"),
        (["src", "-o"], 2, "needs a value"),
        (["src", "-o", "k", "--arch", "80,x"], 2, "--arch takes"),
        (["src", "-o", "k", "--arch", "85"], 1, "no architecture sm_85"),
        (["src", "-o", "k", "-j0"], 2, "--jobs takes"),
        (["missing", "-o", "k"], 1, "No such file"),
        (["src/factor.h", "-o", "k"], 2, "no .cu file"),
        (["src", "-o", "src/scale.cu"], 1, "will not replace"),
        (["src", "-o", "k", "--embed", "src/factor.h"], 1, "will not replace"),
        (["src", "-o", "k.cubin"], 1, "a bundle is saved as .pkb, not as .cubin"),
        (["src", "-o", "new/k.PTX"], 1, "not as .PTX"),
        (["src", "-o", "k.pkb", "--embed", "k.o"], 1, "C table is saved as .c, "),
    ],
)
def test_a_bad_command_writes_nothing(arguments, status, complaint):
    assert complaint in polykern("compile", *arguments, status=status).stderr
    assert os.listdir() == ["src"]
    assert all(Path("src", name).read_text() == source for name, source in FILES.items())


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_c_program_runs_the_embedded_table_without_nvrtc():
    build("--embed", "my-kernels.c")
    Path("k.pkb").unlink()
    Path("main.c").write_text(PROGRAM)
    library = BUILD / "lib"
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT / 'include'}", f"-L{library}"]
    sources = ["main.c", "my-kernels.c"]
    subprocess.run(["cc", *sources, *flags, f"-Wl,-rpath,{library}", "-lpolykern"], check=True)
    printed = subprocess.run(["./a.out"], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("42\n")
    assert "libpolykern" in printed
    assert "libnvrtc" not in printed


def test_a_bundle_of_format_1_always_runs(ctx):
    """Never write this file again: it stands for the bundles that users keep."""
    y = ctx.array([1, 1], np.float32)
    axpy = ctx.bindkernel(FIXTURE, "axpy")
    axpy(1, 32)(2, 3.0, ctx.array([1, 2], np.float32), y)
    assert list(y) == [4, 7]
    assert [p.access for p in axpy.parameters] == [None, None, "in", "inout"]


def test_any_change_to_a_bundle_is_noticed(ctx):
    whole = FIXTURE.read_bytes()
    for at in [*range(64), *range(64, len(whole), 53)]:
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            with pytest.raises((pk.ArgumentValueError, pk.UnsupportedError)):
                ctx.bindkernel(damaged, "axpy")


def test_a_newer_bundle_asks_for_a_newer_polykern(ctx):
    whole = FIXTURE.read_bytes()
    with pytest.raises(pk.UnsupportedError, match=r"format 2.*newer polykern"):
        ctx.bindkernel(whole[:8] + b"\2" + whole[9:], "axpy")


def test_inspect_tells_the_same_of_a_source_and_of_its_bundle():
    polykern("compile", "src/scale.cu", "-o", "k.pkb", "--arch", "80")
    source = json.loads(polykern("inspect", "src/scale.cu", "--json", "--arch=80").stdout)
    bundle = json.loads(polykern("inspect", "--json", "k.pkb").stdout)
    assert (source["version"], source["format"], bundle["format"]) == (1, "source", "bundle")
    (unit,) = bundle["units"]
    assert (unit["source"], unit["architecture"]) == ("scale.cu", "sm_80")
    assert unit["kernels"] == source["units"][0]["kernels"]
    assert [p["access"] for p in unit["kernels"][0]["parameters"]] == ["in", "inout"]
    assert "    in     const float* x\n" in polykern("inspect", "k.pkb").stdout


def test_the_tools_need_no_gpu_whatever_the_back_end(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "scale" in polykern("inspect", "--backend=cuda", "--arch=80", "src/scale.cu").stdout


def test_inspect_shows_spills(project):
    source = """__global__ void __launch_bounds__(1024, 2) k(volatile float *x) {
        float kept[64];
        _Pragma("unroll") for (int i = 0; i < 64; i++) kept[i] = x[i];
        _Pragma("unroll") for (int i = 0; i < 64; i++) x[i] = kept[63 - i];
    }"""
    write(project, {"k.cu": source})
    report = json.loads(polykern("inspect", "k.cu", "--arch", "80", "--json").stdout)
    (kernel,) = report["units"][0]["kernels"]
    assert 0 < kernel["registers"] <= 32
    assert min(kernel["spill_store_bytes"], kernel["spill_load_bytes"], kernel["stack_bytes"]) > 0


def test_bundle_of_an_earlier_revision_is_described_anew(ctx):
    kernel = ctx.bindkernel(FIXTURE.with_name("revision0.pkb"), "widen")
    out = ctx.eval("int[1]")
    with pytest.raises(TypeError, match="int8 or uint8 or float8_e4m3fn, not of float32"):
        kernel(1, 1)(ctx.eval("float[1]"), out)
    kernel(1, 1)(ctx.array([64], "uint8"), out)
    assert out[0] == 64
