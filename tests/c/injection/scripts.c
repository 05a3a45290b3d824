/* scripts.c: scenarios in the language, a statement at a time.
 *
 * A statement that gives a boolean must give true. One that gives or prints text must do as it
 * does without a failure. One after a `!` must fail, for either reason. */
#include "injection/scenario.h"

#include <stdio.h>

/* Among the statements, it says that the failure may occur from here on. */
static const char arm[] = "";

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

#define SCALE                                                                                      \
    "__global__ void scale(float *y, const float *x, float a) { y[threadIdx.x] = a * "             \
    "x[threadIdx.x]; }"
#define USE_SCALE                                                                                  \
    "x = float[4]", "y = float[4]", "x[:] = [1, 2, 3, 4]", "scale<<<1, 4>>>(y, x, 10)", "y[3] == 40"

/* Only if they are missing, since a header's date is among what the cache looks at. */
static void write_files(void)
{
    FILE *last = fopen("maths.nidl", "re");
    if (last) {
        fclose(last);
        return;
    }
    write_file("factor.h", "#define FACTOR 3\n");
    write_file("scale.cu", SCALE "\n");
    write_file("put.ptx", ".version 7.0\n.target sm_52\n.address_size 64\n"
                          ".visible .entry put(.param .u64 to, .param .u32 value) {\n"
                          "  .reg .b64 %to;\n  .reg .b32 %value;\n"
                          "  ld.param.u64 %to, [to];\n  ld.param.u32 %value, [value];\n"
                          "  st.global.u32 [%to], %value;\n  ret;\n}\n");
    write_file("links.csv", "From,To,Bandwidth\n0,1,50\n-1,1,10\n");
    write_file("maths.nidl", "chostfuncs {\n  cbrt(x: double): double\n"
                             "  fmax(a: double, b: double): double\n}\n");
}

void script_run(const char *const *statements)
{
    write_files();
    scenario_open();
    for (const char *const *at = statements; *at; at++) {
        pk_value result;
        if (*at == arm) {
            scenario_arm();
        } else if (**at == '!') {
            assert_int_not_equal(pk_eval(context, *at + 1, &result), PK_OK);
            assert_true(*pk_last_error());
        } else {
            while (scenario_must_repeat(pk_eval(context, *at, &result), *at)) {
            }
            if (result.tag == PK_BOOL && !result.as.i)
                fail_msg("%s is false", *at);
            scenario_expect_baseline_text(
                result.tag == PK_STRING ? pk_string_text(result, NULL) : "", *at);
            pk_release(result);
        }
    }
}

// clang-format off
#define SCRIPT(...) .script = (const char *const[]){__VA_ARGS__, NULL}
#define TEXTURES "k = buildkernel(\"__global__ void k(cudaTextureObject_t a, cudaTextureObject_t b, " \
    "cudaSurfaceObject_t s, float *y) { " \
    "*y = tex2D<float>(a, 1, 1) + tex1Dfetch<float>(b, 0) + surf2Dread<float>(s, 4, 1); }\", \"k\")", \
    "x = float[2][3]", "y = float[3][3]", "x[:] = 3", "y[:] = 2"
#define USE_TEXTURES "t = Texture(x, filter=\"linear\")", "k(1, 1)(t, Texture(x[0]), Surface(y[:, :2]), y)"
#define BUNDLE "TOOLS::compile({paths: [\"scale.cu\"], names: [\"scale.cu\"], output: \"scale.pkb\"})"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
const scenario script_scenarios[] = {
    {"the language", SCRIPT(arm,
        "r = {a: 1, \"b c\": [2.5, \"x\\ty\", nil]}", "str(r, r.a, r[\"b c\"][0:2])",
        "n = 0; for i in 0..5 { if i % 2 == 0 and not (i > 3) { n = n + i } else { continue } }",
        "n == 2", "words = split(\"1 2.5  3\")", "number(words[1]) == 2.5", "print(words, n)",
        "TOOLS::unfinished(\"x = (1 +\")", "str(TOOLS::variables())", "help(len)")},
    {"arrays in the language", SCRIPT(arm,
        "m = DeviceArray(\"int\", 2, 3, \"F\")", "m[1] = [1, 2, 3]", "m[:, 0] = 7", "print(m)",
        "str(m.shape, m[::-1, 1:])", "f = double[2][3]", "f.copyFrom(m)", "f[1, 2] == 3",
        "show(f)", "show(f[1])", "d = DeviceArray.map(\"float\", [1, 2])", "d[1] == 2",
        "save(\"f.npy\", f.T)", "g = load(\"f.npy\")", "g[2, 1] == 3", "str(g)")},
    {"a .safetensors file", SCRIPT(arm,
        "f = double[2][3]", "f[1, 2] = 3", "save(\"f.safetensors\", {f: f, \"model.layers.0\": 1})",
        "g = load(\"f.safetensors\")", "g.f[1, 2] == 3", "str(g)")},
    {"mistakes", SCRIPT("scale = buildkernel(\"" SCALE "\", \"scale\")", "x = int[2]", arm,
        "!float[100)", "!buildkernal", "!x[2]", "!x[:] = [1, 2.5]", "!x.lenght", "!fail(1, x)",
        "!scale(1, 1)(x, x, 1)", "!scale(1, 5000)()", "!x + int[3]", "!load(\"scale.cu\")",
        "!bindkernel(\"put.ptx\", \"get\")", "!bind(\"libm.so.6\", \"none(): void\")",
        "!buildfunction(\"int f(float x) { return 1; }\", \"f(x: double): sint32\")", "x[1] == 0")},
    {"a kernel that does not compile", .compiles = true, SCRIPT(arm,
        "!buildkernel(\"__global__ void k() { missing(); }\", \"k\")")},
    {"GrCUDA's options", SCRIPT(arm, "str(getoptions())")},
    {"a kernel from the cache", SCRIPT(arm,
        "scale = buildkernel(\"" SCALE "\", \"scale\")", USE_SCALE,
        "str(scale, scale.parameters[1].access)")},
    {"a kernel from the cache, on a GPU", .gpu_count = 1, SCRIPT(arm,
        "scale = buildkernel(\"" SCALE "\", \"scale\", \"pointer, const pointer, float\")",
        "str(scale, scale.parameters[1].access)")},
    {"several devices: a kernel from the cache", .gpu_count = 2,
        .options = {"devices=2", "bandwidth_matrix=links.csv"}, SCRIPT(arm,
        "scale = buildkernel(\"" SCALE "\", \"scale\")", "scale(1, 4)(float[4], float[4], 1)",
        "scale(1, 4)(float[4], float[4], 1)", "len(getdevices()) == 2")},
    {"a kernel that compiles", .options = {"cache_dir=cold"}, .compiles = true, SCRIPT(
        "TOOLS::clearcache()",
        "source = \"#include \\\"factor.h\\\"\\ntemplate <class T> __global__ void k(T *y, const T *x) { *y = *x * FACTOR; }\"",
        arm, "k = buildkernel(source, \"k<int>\", include_dirs=[\".\"])",
        "x = int[1]", "y = int[1]", "x[0] = 2", "k(1, 1)(y, x)", "y[0] == 6",
        "str(k, k.parameters[1].access)")},
    {"a module's variables", SCRIPT(arm,
        "m = buildmodule(\"__constant__ int table[2] = {5, 6}; __device__ int total; "
            "__global__ void add() { __shared__ int s[2]; s[threadIdx.x] = table[threadIdx.x]; "
            "__syncthreads(); total = s[0] + s[1]; }\")",
        "add = m.kernel(\"add\")", "m.variable(\"table\")[0] = 1", "add(1, 2)()",
        "m.variable(\"total\")[0] == 7", "str(m)")},
    {"PTX", SCRIPT(arm,
        "put = bindkernel(\"put.ptx\", \"put(to: out pointer sint32, value: sint32)\")",
        "x = int[1]", "put(1, 1)(x, 9)", "x[0] == 9", "str(TOOLS::inspect({path: \"put.ptx\"}))")},
    {"making a bundle", SCRIPT(arm,
        "TOOLS::compile({paths: [\"scale.cu\"], names: [\"scale.cu\"], output: \"made.pkb\", "
            "embed: \"made.c\"}).kernels == 1",
        "str(TOOLS::inspect({path: \"made.pkb\"}))")},
    {"binding a bundle", SCRIPT(BUNDLE, arm,
        "scale = bindkernel(\"scale.pkb\", \"scale\")", USE_SCALE)},
    {"host functions", SCRIPT(arm,
        "bind(\"libm.so.6\", \"pow(double, double): double\")(2, 3) == 8",
        "bindall(\"a::maths\", \"libm.so.6\", \"maths.nidl\")", "a::maths::fmax(1, 2) == 2",
        "first = buildfunction(\"#include <math.h>\\ndouble first(const float *x) { return sqrt(*x); }\", "
            "\"first(x: in pointer float): double\")",
        "x = float[2]", "x[0] = 9", "first(x) == 3")},
    {"Map and shred", SCRIPT(arm,
        "xs = Map.arg(\"points\").shred().x",
        "f = Map.ret(Map.value(\"n\"))(len, Map.value(\"v\", DeviceArray.map(\"float\"), xs))",
        "g = Map(str, Map.value(\"n\", len, xs), Map.size(xs), xs[1], xs.map(DeviceArray.map(\"int\")))",
        "g([{x: 1}, {x: 2}])", "xs.describe()", "str(f)")},
    {"operations", SCRIPT("x = float[2][4]", "x[1] = [1, 2, 3, 4]", "(x + x[1])[1, 3] == 8", arm,
        "y = x + x[1]", "y[1, 3] == 8", "transpose(y)[3, 1] == 8", "reshape(y, 8)[7] == 8")},
    /* The stand-in runs none of these, but it loads them far faster than the CPU back end. */
    {"generating operations", .gpu_count = 1, SCRIPT("x = float[2][4]", arm,
        "f = fuse(\"sum(a * a - b)\")", "s = f(x, [1, 2, 3, 4])", "str(f, (x.T + 1).shape)")},
    {"a kernel with calls and loops", SCRIPT(arm,
        "k = buildkernel(\"__noinline__ __device__ int twice(int v) { return 2 * v; } "
            "__global__ void k(int *x, int n) { int v = 0;\\n#pragma unroll 1\\n"
            "for (int i = threadIdx.x; i < n; i += 2) v += twice(i); "
            "atomicAdd(x, __shfl_xor_sync(3, v, 1)); }\", \"k\")",
        "x = int[1]", "k(1, 2)(x, 5)", "x[0] == 20")},
    /* No surface is written, since a failure to queue its store is a fault. */
    {"textures", SCRIPT(TEXTURES, arm, USE_TEXTURES, "y[0, 0] == 8")},
    {"textures, on a GPU", .gpu_count = 1, SCRIPT(TEXTURES, arm, USE_TEXTURES)},
    {"libraries", SCRIPT("x = float[2]", "y = float[2]", "i = int[2]", "x[:] = 2", "i[1] = 1", arm,
        "SPARSE::cusparseSpMV(0, 1, 2, 2, 2, i, i, x, 2, 0, 0, x, 0, 0, y, 0, 0)", "y[1] == 4",
        "SPARSE::cusparseSgemvi(0, 2, 1, 1, x, 2, 1, x, i, 0, y, 0)", "y[0] == 4")},
    {"runtime calls", .gpu_count = 1, SCRIPT(arm,
        "s = cudaStreamCreate()", "e = cudaEventCreate()", "p = cudaMalloc(8)", "q = cudaMalloc(8)",
        "p[1] = 5", "cudaMemPrefetchAsync(p, 8, 0, s)", "cudaMemcpyAsync(q, p, 8, s)",
        "cudaEventRecord(e, s)", "cudaStreamWaitEvent(s, e)", "cudaEventElapsedTime(e, e) == 0",
        "cudaStreamSynchronize(s)", "q[1] == 5", "getdevices()[0].properties.deviceName",
        "getdevice(0).properties.freeDeviceMemory > 0", "cudaDeviceReset()")},
    {"a recording", SCRIPT("scale = buildkernel(\"" SCALE "\", \"scale\")", arm,
        "r = record()", USE_SCALE, "r.name(x, \"input\")", "r.stop()",
        "len(split(r.dag())) > 5", "r.save(\"r.json\")", "r.save(\"r.svg\")", "r.save(\"r.txt\")")},
    {NULL},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */
// clang-format on
