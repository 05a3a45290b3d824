"""What NVRTC cannot build goes to nvcc, and then behaves like any other kernel."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from command import run_command
from locations import NVCC
from timing import INTERRUPT

import polykern as pk

pytestmark = pytest.mark.skipif(not NVCC, reason="needs nvcc")

PROGRAM = r"""#include <cuda_runtime.h>
#include <iostream>
#include <sys/time.h>
#include <vector>
using namespace std;
using std::cout;

#define CHECK(call) do { \
    if (call != cudaSuccess) { cerr << "failed }" << endl; exit(1); } \
} while (0)

namespace app {
constexpr int SCALE = 1'000;
struct Pair { float a, b; };
struct Timer { timeval began; double seconds() { return began.tv_sec; } };
vector<float> samples = {1, 2};
int verbosity;
__host__ __device__ inline float scaled(float x) { return SCALE * x; }
__host__ void log(const string &words = {}) { cout << words; /* } */ }
}

static void fill(float *x, int n)
{
#define BIAS 5
    for (int i = 0; i < n; i++) x[i] = rand();
}
void prepare(float *x) { fill(x, 4); }

extern "C" {
__global__ void scale(float *x) {
    app::Pair p = {x[threadIdx.x], BIAS};
    x[threadIdx.x] = app::scaled(p.a) + p.b; // KERNEL
}
void launch(float *x) { scale<<<1, 4>>>(x); }
}

int main(int argc, char **argv)
{
    float *x;
    CHECK(cudaMalloc(&x, 16));
    prepare(x);
    launch(x);
}
"""


HOST = "#include <vector>\n"
STORE = "__global__ void k(int *x) { *x = VALUE; }\n"


def value_of(context, source, **keywords):
    x = context.eval("int[1]")
    context.buildkernel(source, "k", **keywords)(1, 1)(x)
    return x[0]


@pytest.fixture
def runs(tmp_path, monkeypatch, cache_dir):
    """Puts a script in front of nvcc. Gives a function that counts its compiles."""
    script, log = tmp_path / "toolkit" / "bin" / "nvcc", tmp_path / "runs"
    script.parent.mkdir(parents=True)
    script.write_text(f'#!/bin/sh\necho "$*" >>{log}\nexec {NVCC} "$@"\n')
    script.chmod(0o755)
    log.touch()
    roots = [str(script.parent.parent), os.environ.get("POLYKERN_CUDA_PATH", "")]
    monkeypatch.setenv("POLYKERN_CUDA_PATH", ":".join(roots))
    return lambda: log.read_text().count(" -ptx ")


def test_a_programs_kernel_runs(cu):
    x = cu.array(np.arange(4, dtype=np.float32))
    cu.buildkernel("\ufeff" + PROGRAM.replace("\n", "\r"), "scale")(1, 4)(x)
    assert x.tolist() == [5, 1005, 2005, 3005]


TYPED = r"""#include <cstdint>
#include <cuda_fp16.h>
#include <string>
enum class Mode : short { add = -1, keep };
struct Step { char flag; double by; };
namespace { __device__ float3 table[2]; }
__constant__ int64_t offset = 40;
template <class T> __global__ void fill(T *x, T value) { *x = value; }
extern "C" __global__ void typed(const __half *in, int64_t *out, Mode mode, Step step) {
    table[1].z = *in;
    *out = offset + int(mode) + step.by * step.flag;
}
static __global__ void twice(int *x) { *x = 1; }
static __global__ void twice(float *x) { *x = 2; }
void launch(float *x) { fill<<<1, 1>>>(x, 1.f); }
"""


def test_a_module_has_its_types_accesses_variables_and_instances(cu):
    module = cu.buildmodule(TYPED, kernels=["fill<short>"])
    assert sorted(module.kernels) == ["fill<float>", "fill<short>", "twice", "twice", "typed"]
    assert "__pk_" not in module.ptx and "polykern-" not in module.ptx
    typed = module.kernel("typed")
    assert [(p["name"], p["type"], p["access"]) for p in typed.parameters] == [
        ("in", "const __half*", "in"),
        ("out", "long*", "inout"),
        ("mode", "Mode", None),
        ("step", "Step", None),
    ]
    out, step = cu.eval("long[1]"), np.array((2.5, 2), [("by", "f8"), ("flag", "i8")])
    typed(1, 1)(cu.array(np.float16([7])), out, -1, step[()])
    assert out[0] == 44
    assert module.variable("table").tolist() == [[0, 0, 0], [0, 0, 7]]
    x = cu.eval("float[1]")
    module.kernel("fill<float>")(1, 1)(x, 3)
    assert x[0] == 3


def test_a_launcher_in_a_header_is_host_code(ctx, tmp_path):
    (tmp_path / "go.h").write_text(
        "template <class T> __global__ void k(T *x) {}\nvoid go(int *x) { k<<<1, 1>>>(x); }"
    )
    module = ctx.buildmodule('#include "go.h"', include_dirs=[str(tmp_path)])
    assert module.kernels == ["k<int>"] and ".extern" not in module.ptx


def test_a_kernel_is_named_by_an_instance_or_a_cast(ctx):
    x = ctx.eval("int[1]")
    ctx.buildkernel(TYPED, "fill<int>")(1, 1)(x, 9)
    assert x[0] == 9
    ctx.buildkernel(TYPED, "(void (*)(int *))twice")(1, 1)(x)
    assert x[0] == 1


@pytest.mark.parametrize("name", ["missing", "launch"])
def test_a_wrong_name_lists_the_kernels(ctx, name):
    with pytest.raises(pk.Error, match=f"(?s)'{name}' names no single.*are: scale$"):
        ctx.buildkernel(PROGRAM, name)


@pytest.mark.parametrize(
    "source",
    [
        "__global__ void k(int *x) { *x = ({ int a = 3; a + 4; }); }",
        "__global__ void k(int *x) { typeof(*x + 1) a = __builtin_popcount(127); *x = a; }",
        "#include <algorithm>\nusing namespace std;\n"
        "__global__ void k(int *x) { int a[] = {7, 1}; *x = *max_element(a, a + 2); }",
        "int roll() { return rand(); }\n__global__ void k(int *x) { *x = 7; }",
        HOST + "void f() throw(int) {}\n__global__ void k(int *x) { *x = 7; }",
        HOST + "#include <array>\n__global__ void k(int *x) { *x = std::array{1, 7}[*x + 1]; }",
    ],
)
def test_what_only_nvcc_accepts(ctx, source):
    assert value_of(ctx, source) == 7


def test_thrust_sorts_inside_a_kernel(cu):
    source = """#include <thrust/execution_policy.h>
        #include <thrust/sort.h>
        __global__ void rows(float *x, int n) {
            float *row = x + threadIdx.x * n;
            thrust::sort(thrust::seq, row, row + n, [](float a, float b) { return a > b; });
        }"""
    values = np.random.default_rng(1).random((8, 100), np.float32)
    x = cu.array(values)
    cu.buildkernel(source, "rows")(1, 8)(x, 100)
    assert x.tolist() == np.sort(values)[:, ::-1].tolist()


def test_the_kernels_that_thrust_launches_cost_no_further_compile(runs, ctx):
    source = """#include <thrust/fill.h>
        #include <thrust/execution_policy.h>
        __global__ void k(int *x) { *x = 1; }
        void clear(int *x) { thrust::fill_n(thrust::device, x, 9, 0); }"""
    names = ctx.buildmodule(source).kernels
    assert "k" in names and any(name.startswith("cub::") for name in names)
    assert runs() == 1


def test_eigen_inverts_inside_a_kernel(cu):
    folder = Path(os.environ.get("EIGEN3_INCLUDE_DIR", "/usr/include/eigen3"))
    if not folder.exists():
        pytest.skip("needs Eigen's headers")
    source = """#include <Eigen/Core>
        #include <Eigen/LU>
        using Matrix = Eigen::Matrix<double, 3, 3, Eigen::RowMajor>;
        __global__ void invert(const double *in, double *out) {
            Matrix m = Eigen::Map<const Matrix>(in + 9 * threadIdx.x);
            Eigen::Map<Matrix>(out + 9 * threadIdx.x) = m.inverse() * m.transpose();
        }"""
    values = np.random.default_rng(2).random((16, 3, 3)) + 3 * np.eye(3)
    out = np.zeros_like(values)
    invert = cu.buildkernel(source, "invert", include_dirs=[str(folder)])
    invert(1, 16)(values, out)
    np.testing.assert_allclose(out, np.linalg.inv(values) @ values.transpose(0, 2, 1), atol=1e-13)
    assert [p["access"] for p in invert.parameters] == ["in", "inout"]


# ---- Errors ----


def test_a_programs_mistake_is_reported_once_and_without_its_host_code(ctx):
    with pytest.raises(pk.CompileError, match=r'kernel.cu\(32\).*"typo"') as caught:
        ctx.buildkernel(PROGRAM.replace("// KERNEL", "typo++;"), "scale")
    assert str(caught.value).count("error") == 1


def test_a_kernel_cannot_use_host_code(ctx):
    with pytest.raises(pk.CompileError, match=r'kernel.cu\(32\).*"fill'):
        ctx.buildkernel(PROGRAM.replace("// KERNEL", "fill(x, 1);"), "scale")


@pytest.mark.parametrize(
    "body", ["*x = typo;", "*x = N;", "*x = 1", "*x = ;", "x.y = 1;", "int a, a;", "if (*x) {"]
)
def test_a_plain_mistake_does_not_run_nvcc(runs, ctx, body):
    with pytest.raises(pk.CompileError) as caught:
        ctx.buildkernel(f"#include <stdio.h>\n__global__ void k(int *x) {{ {body} }}", "k")
    assert runs() == 0 and "nvcc" not in str(caught.value)


def test_a_source_for_nvrtc_gets_the_errors_of_nvrtc(ctx):
    source = "int one() { return 1; }\n__global__ void k(int *x) { *x = one() + typo; }"
    with pytest.raises(pk.CompileError, match="typo") as caught:
        ctx.buildkernel(source, "k")
    assert str(caught.value).count("): error") == 1


def test_an_unmarked_variable_is_the_devices(ctx):
    assert value_of(ctx, "int VALUE = 7;\n" + STORE) == 7


def test_a_launcher_that_is_hidden_from_nvrtc_needs_no_nvcc(runs, ctx):
    launcher = "#ifndef __CUDACC_RTC__\nvoid launch() { k<<<1, 1>>>(0); }\n#endif"
    assert value_of(ctx, "int VALUE = 7;\n" + STORE + launcher) == 7 and runs() == 0


def test_a_missing_host_compiler_is_named(ctx, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("NVCC_CCBIN", raising=False)
    with pytest.raises(pk.CompileError, match=r"(?s)\"vector\".*Install g\+\+"):
        ctx.buildkernel(HOST + "__global__ void k() {}", "k")


def test_a_killed_pass_is_an_error_and_is_not_cached(runs, ctx, tmp_path):
    script = tmp_path / "toolkit" / "bin" / "nvcc"
    script.write_text(f'#!/bin/sh\ncase "$*" in *" -G"*) kill -9 $$;; esac\nexec {NVCC} "$@"\n')
    with pytest.raises(pk.Error, match="nvcc was killed"):
        ctx.buildkernel("struct S { int a; };\n__global__ void k(S) {}", "k", compiler="nvcc")


def test_ctrl_c_stops_nvcc_and_removes_its_files(runs, run_python, tmp_path):
    (tmp_path / "toolkit" / "bin" / "nvcc").write_text("#!/bin/sh\nsleep 600\n")
    (tmp_path / "tmp").mkdir()
    script = f"""{INTERRUPT}
import polykern as pk
context = pk.Context()
interrupt(lambda: context.buildkernel("", "k", compiler="nvcc"), after=0.5)"""
    result = run_python("-c", script, env={"TMPDIR": str(tmp_path / "tmp")})
    assert result.stdout == "interrupted\n", result.stderr
    assert not list((tmp_path / "tmp").iterdir())


# ---- Choosing, and options ----

WHICH = "#ifdef __CUDACC_RTC__\n#define VALUE 1\n#else\n#define VALUE 2\n#endif\n" + STORE


def test_the_keyword_chooses_the_compiler(ctx):
    values = [value_of(ctx, WHICH, compiler=name) for name in [None, "auto", "NVRTC", "nvcc"]]
    assert values == [1, 1, 1, 2]
    assert ctx.buildkernel(WHICH, "k", compiler="nvcc").compiler == "nvcc"
    assert ctx.buildkernel(WHICH, "k").compiler == ctx.buildmodule(WHICH).compiler == "nvrtc"
    with pytest.raises(pk.CompileError, match="vector"):
        ctx.buildkernel(HOST + WHICH, "k", compiler="nvrtc")
    with pytest.raises(ValueError, match="compiler: the compilers are .* not 'clang'"):
        ctx.buildkernel(WHICH, "k", compiler="clang")


def test_a_pickle_keeps_the_compiler(ctx):
    kernel = pickle.loads(pickle.dumps(ctx.buildkernel(WHICH, "k", compiler="nvcc")))
    x = np.zeros(1, np.int32)
    kernel(1, 1)(x)
    assert x[0] == 2


@pytest.mark.parametrize(
    ("options", "value"),
    [
        (["-O3", "--extended-lambda", "--expt-relaxed-constexpr", "-Xcompiler", "-fPIC", "-g"], 1),
        (
            [
                "-x",
                "cu",
                "-c",
                "-o",
                "k.o",
                "-lcublas",
                "-L",
                "/lib",
                "--cudart=static",
                "-lineinfo",
            ],
            1,
        ),
        (["-Xcompiler=-O2,-DOTHER", "-c", "-o", "k.o"], 2),
        (["-Xptxas -O0", "-std", "c++20", "--device-int128", "-G"], 2),
    ],
)
def test_an_option_goes_to_a_compiler_that_can_honour_it(cu, options, value):
    assert value_of(cu, WHICH, options=options) == value


def test_several_options_in_one_item_are_pointed_out(ctx):
    with pytest.raises(pk.CompileError, match="'-lineinfo -O3' is several options"):
        ctx.buildkernel(WHICH, "k", options=["-lineinfo -O3"])


def test_folders_and_macros_may_hold_any_character(ctx, tmp_path, monkeypatch):
    folder = tmp_path / 'it\'s a "folder", $(really) #1\\é'
    folder.mkdir()
    (folder / "sum.h").write_text("\ufeff#define SUM(a, b) (a + b)\r\n")
    (tmp_path / "first.h").write_text("__device__ int one() { return 1; }")
    (tmp_path / "cuda_runtime.h").write_text("#error the working directory is not searched")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(folder))
    keywords = {
        "defines": {"VALUE": 'SUM(one(), sizeof "a, $b\\\\")'},
        "include_dirs": [folder.name],
        "options": ["--pre-include=first.h"],
    }
    assert value_of(ctx, HOST + "#include <sum.h>\n" + STORE, **keywords) == 8


# ---- The cache ----

CHILD = """import polykern as pk, sys
x = pk.eval("int[1]")
pk.buildkernel(sys.argv[1], "k", include_dirs=sys.argv[2:])(1, 1)(x)
print(x[0])
"""


def test_a_second_process_compiles_only_after_a_change(runs, run_python, tmp_path):
    early, late = tmp_path / "early", tmp_path / "late one"
    early.mkdir()
    late.mkdir()
    # Only a real preprocessor can tell which header this is.
    source = HOST + "#define S(x) #x\n#define H(x) S(x.h)\n#include H(__cplusplus)\n"
    source += '#include "bias.h"\n' + STORE

    def run(**env):
        before = runs()
        result = run_python("-c", CHILD, source, early, late, env=env)
        assert result.returncode == 0, result.stderr
        return int(result.stdout), runs() - before

    (late / "201703L.h").write_text("#define VALUE (1 + BIAS)")
    (late / "bias.h").write_text("#define BIAS 0")
    assert [run(), run()] == [(1, 1), (1, 0)]
    (late / "201703L.h").write_text("#define VALUE (2 + BIAS)")
    assert run() == (2, 1)
    (early / "bias.h").write_text("#ifndef BIAS\n#define BIAS 10\n#endif")
    assert run() == (12, 1)
    assert run(NVCC_APPEND_FLAGS="-DBIAS=20") == (22, 1)


def test_an_edited_options_file_is_noticed(ctx, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for value in (3, 40):
        (tmp_path / "flags").write_text(f"-DVALUE={value}")
        assert value_of(ctx, STORE, options=["--options-file", "flags"]) == value


def test_a_bundle_holds_a_whole_program(runs, ctx, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "value.h").write_text(HOST + "static std::vector<int> v;\n#define VALUE 6")
    (tmp_path / "app" / "k.cu").write_text('#include "value.h"\nnamespace {\n' + STORE + "}")

    def build(name):
        line = ["compile", "app/k.cu", "--arch=80", "--compiler=nvcc", "-o", name]
        result = run_command(*line, cwd=tmp_path, env={"POLYKERN_CACHE": "off"})
        assert result.returncode == 0, result.stderr
        return (tmp_path / name).read_bytes(), runs()

    first, again, other = build("a.pkb"), build("a.pkb"), build("b.pkb")
    assert first == again and other == (first[0], 2)
    x = ctx.eval("int[1]")
    kernel = ctx.bindkernel(str(tmp_path / "a.pkb"), "k")
    kernel(1, 1)(x)
    assert x[0] == 6 and kernel.compiler is None
    (unit,) = json.loads(run_command("inspect", tmp_path / "a.pkb", "--json").stdout)["units"]
    assert unit["compiler"] == "nvcc" and unit["kernels"][0]["spill_store_bytes"] == 0
