"""bind and bindall: functions of shared libraries, and NIDL files."""

import os
import random
import shutil
import subprocess
import threading

import numpy as np
import pytest

import polykern as pk

LIBRARY = r"""
#include <cstring>
#define SAME(name, type) type same_##name(type x) { return x; }
extern "C" {
SAME(bool, bool) SAME(char, char) SAME(sint8, signed char) SAME(uint8, unsigned char)
SAME(sint16, short) SAME(uint16, unsigned short) SAME(sint32, int) SAME(uint32, unsigned)
SAME(sint64, long) SAME(uint64, unsigned long) SAME(sll64, long long)
SAME(ull64, unsigned long long) SAME(char16, char16_t) SAME(char32, char32_t) SAME(wchar, wchar_t)
SAME(float, float) SAME(double, double) SAME(string, const char *) SAME(pointer, void *)
SAME(half, unsigned short) SAME(bfloat16, unsigned short)
int counter;
void add(float *to, const float *from, int n) { for (int i = 0; i < n; i++) to[i] += from[i]; }
double total(const float *x, int n) { double sum = 0; while (n--) sum += x[n]; return sum; }
void bump(int *a, int *b) { ++*a; ++*b; }
}
namespace geo::flat {
double area(double w, double h) { return w * h; }
int area(int side) { return side * side; }
}
int twice(int x) { return 2 * x; }
int flip(int x) { return -x; }
"""
ADD = "add(to: inout pointer float, from: in pointer float, n: sint32): void"
TOTAL = "total(x: in pointer float, n: sint32): double"
FILL = "__global__ void fill(float *x, float v) { x[threadIdx.x] += v; }"
NIDL = """// Länge × Breite
hostfuncs geo::flat {
    area(w: double, h: double): double /* überladen */
}
hostfuncs { twice(x: sint32): sint32 }
chostfuncs {
    total(x: in pointer float, n: sint32): double
    absent(): void
}
"""


def tool(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")
    return found or pytest.skip(f"needs {name}")


def shared_library(folder, source):
    path = folder / "libsample.so"
    command = [tool("g++"), "-std=c++17", "-shared", "-fPIC", "-xc++", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    return shared_library(tmp_path_factory.mktemp("mes bibliothèques"), LIBRARY)


@pytest.fixture
def nidl(tmp_path):
    def write(text):
        path = tmp_path / "déclarations 1.nidl"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


# ---- Values ----

INTEGERS = {"char": "i1", "sint8": "i1", "uint8": "u1", "sint16": "i2", "uint16": "u2"}
INTEGERS |= {"sint32": "i4", "uint32": "u4", "sint64": "i8", "uint64": "u8", "sll64": "i8"}
INTEGERS |= {"ull64": "u8", "char16": "u2", "char32": "u4", "wchar": "i4"}


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_keep_their_whole_range_and_no_more(ctx, lib, name):
    same = ctx.bind(lib, f"same_{name}(x: {name}): {name}")
    limits = np.iinfo(INTEGERS[name])
    assert [same(limits.min), same(limits.max), same(4.0)] == [limits.min, limits.max, 4]
    for refused in (4.5, -1 if limits.min == 0 else 2**63):
        with pytest.raises(ValueError, match=rf"same_{name}, parameter 1 \(x: {name}\)"):
            same(refused)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("bool", True),
        ("bool", False),
        ("float", 1.5),
        ("half", -2.5),
        ("bfloat16", 3.0),
        ("double", 0.1),
        ("string", "naïve"),
        ("string", None),
        ("pointer", 0x1234),
        ("pointer", None),
    ],
)
def test_other_values_come_back_unchanged(ctx, lib, name, value):
    result = ctx.bind(lib, f"same_{name}", f"({name}): {name}")(value)
    assert (result, type(result)) == (value, type(value))


def test_wrong_arguments_name_the_function_and_parameter(ctx, lib):
    add, x = ctx.bind(lib, ADD), ctx.eval("float[4]")
    with pytest.raises(TypeError, match="add takes 3"):
        add(x, x)
    with pytest.raises(TypeError, match=r"add, parameter 2 \(from: .*float32, not of int32"):
        add(x, ctx.eval("int[4]"), 4)
    with pytest.raises(TypeError, match=r"parameter 1 .*needs an array"):
        add("x", x, 4)
    with pytest.raises(ValueError, match="strided"):
        add(x[::2], x, 2)
    with pytest.raises(ValueError, match="NUL"):
        ctx.bind(lib, "same_string(string): string")("a\0b")
    with pk.Context(backend="cpu") as other, pytest.raises(pk.StateError, match="another context"):
        add(x, other.eval("float[4]"), 4)
    freed = ctx.eval("float[4]")
    freed.free()
    with pytest.raises(pk.StateError, match=r"parameter 2 .*freed"):
        add(x, freed, 4)
    assert x.tolist() == [0] * 4


# ---- Arrays ----


def test_calls_are_ordered_with_kernels(ctx, lib):
    add, fill = ctx.bind(lib, ADD), ctx.buildkernel(FILL, "fill")(1, 4)
    x, y = ctx.eval("float[4]"), ctx.eval("float[4]")
    for _ in range(20):
        fill(x, 1)
        assert add(y, x, 4) is None
        fill(y, 100)
    assert y.tolist() == [210 + 2000] * 4


def test_a_write_to_an_in_pointer_reaches_the_device(ctx, lib):
    fill, x = ctx.buildkernel(FILL, "fill")(1, 4), ctx.eval("float[4]")
    fill(x, 2)
    ctx.bind(lib, ADD.replace("inout", "in"))(x, x, 4)
    fill(x, 1)
    assert x.tolist() == [5] * 4


def test_views_and_one_array_twice(ctx, lib):
    add, x = ctx.bind(lib, ADD), ctx.array([1, 2, 3, 4], "float")
    add(x, x, 4)
    add(x[2:], x[:2], 2)
    add(x[:3], x[1:], 3)
    add(x[:0], x[:0], 0)
    assert x.tolist() == [6, 12, 20, 12]


def test_address_of_an_array_stands_for_the_array(ctx, lib):
    fill, x = ctx.buildkernel(FILL, "fill")(1, 4), ctx.eval("float[4]")
    address = x.pointer
    fill(x, 3)
    ctx.bind(lib, ADD)(address + 8, address, 2)
    fill(x, 1)
    assert x.tolist() == [4, 4, 7, 7]
    x.free()
    with pytest.raises(ValueError, match="was it freed"):
        ctx.bind(lib, TOTAL)(address, 4)


def test_numpy_arrays_are_passed_in_place(ctx, lib):
    add, x = ctx.bind(lib, ADD), np.ones(4, "f4")
    add(x, ctx.array([1, 2, 3, 4], "float"), np.int64(4))
    assert x.tolist() == [2, 3, 4, 5]
    with pytest.raises(ValueError, match="contiguous"):
        add(x[::2], x, 2)
    with pytest.raises(TypeError, match="float32, not of float64"):
        add(np.ones(4), x, 4)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        add(x, x, 4)


def test_mapped_array_is_passed_only_for_reading(ctx, lib):
    x = ctx.array([1, 2], "float")
    with x.mapped("r"):
        assert ctx.bind(lib, TOTAL)(x, 2) == 3
        with pytest.raises(pk.StateError, match="mapped"):
            ctx.bind(lib, ADD)(x, x, 2)


def test_device_pointer_is_the_device_copy(ctx, lib):
    x = ctx.eval("float[4]")
    assert ctx.bind(lib, "same_pointer(device pointer): pointer")(x[1:]) == x.pointer + 4
    with pytest.raises(ValueError, match="both must be `in`"):
        ctx.bind(lib, "add(pointer, const device pointer, sint32): void")(x, x, 0)


def test_threads_that_pass_arrays_in_opposite_orders_take_turns(ctx, lib):
    bump = ctx.bind(lib, "bump(pointer, pointer): void")
    a, b = ctx.eval("int[1]"), ctx.eval("int[1]")
    threads = [
        threading.Thread(target=lambda pair=pair: [bump(*pair) for _ in range(300)])
        for pair in [(a, b), (b, a)] * 2
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (a[0], b[0]) == (1200, 1200)


def test_function_fails_cleanly_once_its_context_is_closed(lib):
    with pk.Context(backend="cpu") as context:
        twice = context.bind(lib, "cxx twice(sint32): sint32")
    with pytest.raises(pk.StateError, match="closed"):
        twice(1)


# ---- Libraries and symbols ----


def test_bare_name_is_for_the_loader_and_never_the_working_directory(lib, run_python):
    source = f"""
import polykern as pk
print(pk.bind("libm.so.6", "pow(double, double): double")(2, 10))
try:
    pk.bind("{lib.name}", "{TOTAL}")
except pk.FileError as error:
    print("write ./{lib.name}" in str(error))
print(pk.bind("./{lib.name}", "{TOTAL}")(None, 0))
"""
    # The loader reads its path once, at start, and takes an empty entry for the working directory.
    folders = filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    result = run_python("-c", source, cwd=lib.parent, env={"LD_LIBRARY_PATH": ":".join(folders)})
    assert result.stdout.split() == ["1024.0", "True", "0.0"], result.stderr


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        ("twice(sint32): sint32", "no symbol 'twice'.*cxx"),
        ("cxx twice(float): sint32", "_Z5twicef"),
        ("cxx bump(pointer, pointer): void", "it has a C function of that name"),
        ("counter(): sint32", "is a variable"),
        ("bump(pointer, pointer)", "result type"),
    ],
)
def test_bad_binding_says_why(ctx, lib, signature, message):
    with pytest.raises(pk.Error, match=message):
        ctx.bind(lib, signature)


CXX_TYPES = {"bool": "bool", "char": "char", "sint8": "signed char", "uint8": "unsigned char"}
CXX_TYPES |= {"sint16": "short", "uint16": "unsigned short", "sint32": "int", "uint32": "unsigned"}
CXX_TYPES |= {"sint64": "long", "uint64": "unsigned long", "sll64": "long long"}
CXX_TYPES |= {"ull64": "unsigned long long", "char16": "char16_t", "char32": "char32_t"}
CXX_TYPES |= {"wchar": "wchar_t", "float": "float", "double": "double", "half": "__half"}
CXX_TYPES |= {"bfloat16": "__nv_bfloat16", "string": "const char *", "void": "void"}


def random_parameter(rng, types):
    """Its spelling in a signature, and in C++."""
    name, direction = rng.choice(types), rng.choice(["", "in", "out", "inout"])
    if name == "void" and not direction:
        return rng.choice([("pointer", "void *"), ("const pointer", "const void *")])
    if not direction:
        return name, CXX_TYPES[name]
    const = "const" if direction == "in" else ""
    return f"p: {direction} pointer {name}", f"{CXX_TYPES[name]} {const} *"


def test_mangling_agrees_with_the_compiler(ctx, tmp_path):
    rng = random.Random(1)
    source, signatures = ["struct __half { short x; }; struct __nv_bfloat16 { short x; };"], []
    for i in range(600):
        types = rng.sample(list(CXX_TYPES), rng.choice([1, 2, 4, len(CXX_TYPES)]))
        parameters = [random_parameter(rng, types) for _ in range(rng.choice([0, 1, 3, 8, 150]))]
        spaces = rng.choices(["a", "std", "long_name_1"], k=rng.choice([0, 0, 1, 2, 3, 12]))
        opening = "".join(f"namespace {space} {{" for space in spaces)
        theirs, ours = (", ".join(pair[side] for pair in parameters) for side in (1, 0))
        source.append(f"{opening} void f{i}({theirs}) {{}} {'}' * len(spaces)}")
        signatures.append(("::".join([*spaces, f"f{i}"]), ours))
    library = shared_library(tmp_path, "\n".join(source))
    for name, parameters in signatures:
        assert ctx.bind(library, f"cxx {name}({parameters}): void").name == name


# ---- bindall ----


@pytest.mark.parametrize(
    "text",
    [
        NIDL,
        NIDL.replace("\n", "\r\n"),
        NIDL.replace("\n", "\r"),
        "\ufeff" + NIDL,
        NIDL.replace(" ", "\t"),
        NIDL.rstrip(),
        NIDL.encode("latin-1"),
    ],
    ids=["plain", "crlf", "cr", "bom", "tabs", "no final newline", "latin-1"],
)
def test_entries_register_under_their_bare_names(ctx, lib, nidl, text):
    space = ctx.bindall("a::b", lib, nidl(text))
    assert (space.area(2, 3), space.twice(4), space.total(None, 0)) == (6, 8, 0)
    assert ctx.eval("a::b::area(2, 4)") == ctx.a.b.twice(4)


def test_symbols_resolve_on_first_use_wherever_the_process_has_gone(ctx, lib, nidl, monkeypatch):
    monkeypatch.chdir(lib.parent)
    space = ctx.bindall("a", f"./{lib.name}", nidl(NIDL))
    monkeypatch.chdir("/")
    with pytest.raises(pk.Error, match="no symbol 'absent'"):
        space.absent()
    assert space.twice(1) == 2


def test_namespaces_can_be_extended_the_root_included(ctx, lib, nidl):
    first = ctx.bindall("a", lib, nidl(NIDL))
    more = nidl("chostfuncs { same_char(c: char): char }")
    for name in ("a", "a::inner", "CU"):
        ctx.bindall(name, lib, more)
    assert (first.same_char(1), first.inner.same_char(2), ctx.eval("same_char(3)")) == (1, 2, 3)


@pytest.mark.parametrize("name", ["sort", "fft", "linalg", "nn", "e", "newaxis"])
def test_namespace_hides_an_array_function_of_its_name(lib, nidl, name):
    with pk.Context(backend="cpu") as ctx:
        ctx.bindall(name, lib, nidl("chostfuncs { same_char(c: char): char }"))
        assert (getattr(ctx, name).same_char(1), ctx.eval(f"{name}::same_char(2)")) == (1, 2)
        assert ctx.eval("sum([3, 1, 2])") == 6


def test_module_finds_what_hides_an_array_function(lib, nidl, run_python):
    program = """
import sys, polykern as pk
for name in ("sort", "linalg", "e", "stats", ""):
    pk.bindall(name, *sys.argv[1:])
found = pk.sort.flip, pk.linalg.flip, pk.e.flip, pk.eval("stats::flip"), pk.eval("flip"), pk.flip
print(*(flip(1) for flip in found))
"""
    run = run_python("-c", program, lib, nidl("hostfuncs { flip(x: sint32): sint32 }"))
    assert (run.stdout, run.stderr) == ("-1 -1 -1 -1 -1 -1\n", "")


def test_operators_cannot_be_hidden(ctx, lib, nidl):
    with pytest.raises(ValueError, match="already has a member 'add'"):
        ctx.bindall("", lib, nidl(f"chostfuncs {{ {ADD} }}"))
    with pytest.raises(ValueError, match="'matmul' is already a function"):
        ctx.bindall("matmul", lib, nidl(NIDL))


def test_variable_hides_an_array_function_of_its_name(ctx):
    assert ctx.eval("size = 2; e = 3; block = size * e; block + CU::size([1, 2])") == 8


def test_clash_registers_nothing(ctx, lib, nidl):
    space = ctx.bindall("a", lib, nidl(NIDL))
    with pytest.raises(ValueError, match=r"1\.nidl:3:3: .*already has a member 'twice'"):
        ctx.bindall("a", lib, nidl("hostfuncs {\n  fresh(): void\n  twice(): void }"))
    assert "fresh" not in dir(space)
    with pytest.raises(ValueError, match="'twice' is already a function"):
        ctx.bindall("a::twice", lib, nidl(NIDL))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hostfuncs a { f(): void }\nhostfuncs b { f(): void }", ":2:15: 'f' is declared twice"),
        ("kernels { k() }\nhostfuncs { f(): void }", ":2:1: one file cannot mix"),
        ("kernels {\n  k(x: int) }", ":2:8: 'int' is no signature type"),
        ("kernels { k(): void }", ":1:14: a kernel has no result"),
        ("hostfuncs { f() }", ":1:17: expected ':'"),
        ("ckernels a { }", ":1:10: ckernels takes no namespace"),
        ("kernels { k()", ":1:14: expected a name or '}'"),
        ("kernel { }", ":1:1: expected 'kernels'"),
    ],
)
def test_bad_file_is_shown_with_a_caret_and_registers_nothing(ctx, lib, nidl, text, message):
    path = nidl(text)
    with pytest.raises(pk.ParseError) as caught:
        ctx.bindall("a::b", lib, path)
    assert str(caught.value).startswith(f"{path}{message}")
    assert str(caught.value).endswith("^")
    assert "a" not in dir(ctx)


def test_unreadable_files_are_named(ctx, lib, nidl, tmp_path):
    with pytest.raises(pk.FileError, match=r"none\.nidl"):
        ctx.bindall("a", lib, tmp_path / "none.nidl")
    with pytest.raises(pk.FileError, match="directory"):
        ctx.bindall("a", lib, tmp_path)
    with pytest.raises(pk.FileError, match=r"none\.so"):
        ctx.bindall("a", tmp_path / "none.so", nidl(NIDL))
    with pytest.raises(pk.ParseError, match=r"\.nidl: line 1 .* not UTF-8"):
        ctx.bindall("a", lib, nidl(NIDL.encode("utf-16")))


def test_kernels_are_bound_from_compiled_code(ctx, nidl, tmp_path):
    source = f"""namespace n::m {{ {FILL} }}
        extern "C" __global__ void copy(float *to, const float *from) {{ *to = *from; }}"""
    ptx = tmp_path / "kernels.ptx"
    ptx.write_text(ctx.buildkernel(source, "n::m::fill").ptx)
    declared = """kernels n::m { fill(x: inout pointer float, v: float) absent() }
        ckernels { copy(to: out pointer float, from: in pointer float) }"""
    space, x = ctx.bindall("k", ptx, nidl(declared)), ctx.eval("float[3]")
    space.fill(1, 2)(x, 5)
    space.copy(1, 1)(x[2:], x[:1])
    assert x.tolist() == [5, 5, 5]
    with pytest.raises(pk.Error, match="absent"):
        space.absent(1, 1)()


# ---- Libraries that use the GPU ----

CUDA_LIBRARY = r"""
__global__ void slow_add(int *x, int n) {
    for (long long start = clock64(); clock64() - start < 2000000;) {}
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) x[i]++;
}
// Returns while the kernel still runs, on a stream that nothing else waits for.
extern "C" int launch(int *x, int n) {
    static cudaStream_t stream;
    if (!stream) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    slow_add<<<64, 256, 0, stream>>>(x, n);
    return cudaGetLastError();
}
extern "C" int round_trip(int *x, int n) {
    int *copy;
    cudaMalloc(&copy, n * sizeof *x);
    cudaMemcpy(copy, x, n * sizeof *x, cudaMemcpyHostToDevice);
    slow_add<<<64, 256>>>(copy, n);
    cudaMemcpy(x, copy, n * sizeof *x, cudaMemcpyDeviceToHost);
    cudaFree(copy);
    return cudaGetLastError();
}
extern "C" int memory_type(void *x) {
    cudaPointerAttributes found;
    return cudaPointerGetAttributes(&found, x) ? -1 : found.type;
}
"""
INCREMENT = """__global__ void increment(int *x, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) x[i]++;
}"""


@pytest.fixture(scope="module")
def cuda_lib(tmp_path_factory):
    source = tmp_path_factory.mktemp("cuda") / "library.cu"
    source.write_text(CUDA_LIBRARY)
    path = source.with_suffix(".so")
    flags = ["-shared", "-Xcompiler", "-fPIC", "-arch=native"]
    plain = {**os.environ, "LD_PRELOAD": ""}  # nvcc fails under a sanitizer's runtime
    subprocess.run([tool("nvcc"), *flags, source, "-o", path], env=plain, check=True)
    return path


@pytest.mark.gpu
@pytest.mark.parametrize("n", [1000, 5_000_000], ids=["small", "three granules"])
@pytest.mark.parametrize(
    "signature",
    [
        "launch(pointer, sint32): sint32",
        "round_trip(pointer, sint32): sint32",
        "launch(device pointer, sint32): sint32",
    ],
)
def test_library_works_on_an_array_between_kernels(ctx, cuda_lib, signature, n):
    function = ctx.bind(cuda_lib, signature)
    increment = ctx.buildkernel(INCREMENT, "increment")(1, 1024)
    for _ in range(2):  # the second array reuses the memory of the first
        x = ctx.array(np.arange(n, dtype="i4"))
        for _ in range(3):
            increment(x, n)
            assert function(x, n) == 0
        assert function(x[1:], n - 1) == 0
        np.testing.assert_array_equal(np.asarray(x), np.arange(n) + 6 + (np.arange(n) > 0))
        x.free()


@pytest.mark.gpu
def test_pointer_is_pinned_host_memory_and_device_pointer_is_device_memory(ctx, cuda_lib):
    x = ctx.eval("int[8]")
    assert ctx.bind(cuda_lib, "memory_type(pointer): sint32")(x) == 1
    assert ctx.bind(cuda_lib, "memory_type(device pointer): sint32")(x) == 2
