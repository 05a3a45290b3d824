/* prelude.c: the declarations and macros that the generated code relies on.
 *
 * libtcc's code calls the library's copy of lane_code.h. The system compiler gets that file's text
 * instead. Its code calls the other helpers through pointers, because the library exports none. */
#include "backend/cpu/jit/prelude.h"

#include "backend/cpu/check/bounds.h"
#include "backend/cpu/device/lanes.h"
#include "lane_texts.inc"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SPELL_(...) #__VA_ARGS__
#define SPELL(...) SPELL_(__VA_ARGS__)

static const char types[] =
    "typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;\n"
    "typedef signed char s8; typedef short s16; typedef int s32;\n"
    "typedef unsigned long long u64; typedef long long s64;\n"
    "typedef float f32; typedef double f64;\n"
    "typedef struct { " SPELL(
        CPU_WARP_FIELDS) " } cpu_warp;\n"
                         "#define CPU_NAN32 " SPELL(CPU_NAN32) "\n#define CPU_NAN64 " SPELL(
                             CPU_NAN64) "\n";

/* The macros that codegen/ emits. Inside LANES, lane4 and lane8 point to the lane's slot in a
 * 4-byte or 8-byte register at offset 0. */
static const char macros[] =
    "#define LANES for (taken = 0, lane = 0, bit = 1, lane4 = lane8 = file; \\\n"
    "    bit - 1 < lanes; lane++, bit += bit, lane4 += 4, lane8 += 8) if (lanes & bit)\n"
    "#define FRAME (*(u64 *)(lane8 + REGISTER_FRAME))\n"
    "#define TID(axis) (*(u32 *)(lane4 + (REGISTER_TID + REGISTER_HEADER + TID_SIZE * axis)))\n"
    "#define CARRY (*(u32 *)(lane4 + REGISTER_CARRY))\n"
    "#define ALLOCATED (*(u32 *)(lane4 + REGISTER_ALLOCATED))\n"
    "#define STACK_END (w->stacks + (lane + 1) * w->stack_size)\n"
    "#define IS_SHARED(address) (address - shared < w->shared_size)\n"
    "#define CLUSTER_BLOCKS (w->cluster_size[0] * w->cluster_size[1] * w->cluster_size[2])\n"
    "#define IS_LOCAL(address) (address - w->stacks < 32 * w->stack_size)\n"
    "#define IN_WINDOW(site, address) (address - windows[site].start < windows[site].span)\n"
    "#define IN_FRAMES(used) (at - (w->stacks + lane * w->stack_size + FRAME_HEADER) < \\\n"
    "    1u << 31 && at <= FRAME + used)\n"
    "#define CHECK(site, size, known) \\\n"
    "    if ((!(known) || at & (size - 1)) && !cpu_admit(w, site, lane, at)) return\n"
    "#define R(place) ((cpu_register *)(file + place))\n"
    "#define MASK(place) (*(u32 *)(file + place))\n"
    "#define SET_BIT(mask, value) mask = (mask & ~bit) | ((u32)(value) & 1) << lane\n"
    "#define TIDY(n, slot) if (slot != slot) *(u##n *)&slot = CPU_NAN##n\n"
    "#ifdef __TINYC__\n" /* tcc compiles ?: to three jumps */
    "#define SPARING(horizon) ((s32)(horizon - 1 - w->lowest) >> 31 | lanes)\n"
    "#else\n"
    "#define SPARING(horizon) (w->lowest >= horizon ? ~0u : lanes)\n"
    "#endif\n"
    "#define CONSTANT(name, member, value) static const cpu_register name = \\\n"
    "    {value, FORM_BOTH, 0, 0, {.member = {[0 ... 31] = value}}}\n"
    "#define ALL_MET(members) (w->lowest == NO_POINT && !(members->form & FORM_SPREAD) && \\\n"
    "    !(u32)members->step && !(lanes & ~members->base))\n"
    "#define TAKE_IF(condition) taken |= bit & (0 - condition)\n"
    "#define WAIT(n) do { point = n; goto park; } while (0)\n"
    "#define GO(n) do { if (n < w->next) goto P##n; WAIT(n); } while (0)\n"
    "#define REPEAT(n) do { if (--w->budget >= 0) goto P##n; WAIT(n); } while (0)\n"
    "#define BRANCH(n) do { if (taken == lanes) GO(n); \\\n"
    "    if (taken) { cpu_park(w, n, taken); lanes ^= taken; } } while (0)\n";

static const jit_symbol helpers[] = {
#define X(result, name, params) {#name, (jit_function)name},
    CPU_HELPERS(X) CPU_LIBM(X)
#undef X
};

static const struct {
    const char *result, *name, *params;
} prototypes[] = {
#define X(result, name, params) {#result, #name, #params},
    CPU_HELPERS(X) CPU_LIBM(X)
#undef X
};

enum { HELPER_COUNT = sizeof helpers / sizeof *helpers };

const jit_symbol *prelude_helpers(void)
{
    return helpers;
}

static void add_common(text *out)
{
    text_add(out, types);
    text_add(out, macros);
#define NAMED(constant) text_format(out, "enum { %s = %d };\n", #constant, constant)
    NAMED(REGISTER_FRAME);
    NAMED(REGISTER_TID);
    NAMED(REGISTER_CARRY);
    NAMED(REGISTER_ALLOCATED);
    NAMED(TID_SIZE);
    NAMED(FRAME_HEADER);
    NAMED(NO_POINT);
    NAMED(MEET_UP);
    NAMED(MEET_DOWN);
    NAMED(MEET_BUTTERFLY);
    NAMED(MEET_INDEX);
#undef NAMED
}

static const jit_symbol *lane_functions(void)
{
#ifdef __x86_64__
    if (lanes_avx2->name && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
        return lanes_avx2;
#endif
    return lanes_portable;
}

/* Returns a lane function's parameter list. Most need none, because the generated code passes
 * arguments of the right types, or constants. */
static const char *lane_parameters(const char *name)
{
    if (strstr(name, "load_"))
        return "void *, u32, u32, const void *, u64, u32, void *, u32";
    if (strstr(name, "store_"))
        return "void *, u32, u32, const void *, u64, u32, const void *";
    return strstr(name, "line64") ? "void *, u64, u64, u32" : "";
}

pk_status prelude_compile_with_libtcc(const char *kernel, jit_code **out)
{
    text source = {0};
    add_common(&source);
    text_format(
        &source,
        "typedef struct { " SPELL(
            CPU_REGISTER_FIELDS) " } cpu_register;\n"
                                 "typedef struct { " SPELL(
                                     CPU_WINDOW_FIELDS) " } cpu_window;\n"
                                                        "enum { FORM_SPREAD = %d, FORM_BOTH "
                                                        "= %d, REGISTER_HEADER = %d };\n",
        FORM_SPREAD, FORM_BOTH, REGISTER_HEADER);
    for (size_t i = 0; i < HELPER_COUNT; i++)
        text_format(&source, "%s %s%s;\n", prototypes[i].result, prototypes[i].name,
                    prototypes[i].params);
    /* Call by address. A call by name would go through a stub, which costs a second jump. */
    for (const jit_symbol *f = lane_functions(); f->name; f++)
        text_format(&source, "#define %s ((u32 (*)(%s))0x%" PRIxPTR "ull)\n", f->name,
                    lane_parameters(f->name), (uintptr_t)f->address);
    text_add(&source, kernel);
    pk_status status = text_status(&source);
    if (status == PK_OK)
        status = jit_compile(text_string(&source), helpers, HELPER_COUNT, out);
    text_free(&source);
    return status;
}

void prelude_for_system_compiler(const char *kernel, text *out)
{
    add_common(out);
    for (size_t i = 0; i < HELPER_COUNT; i++)
        text_format(out, "static %s (*%s)%s;\n", prototypes[i].result, prototypes[i].name,
                    prototypes[i].params);
    text_add(out, "void " PRELUDE_BINDER "(void **symbols)\n{\n");
    for (size_t i = 0; i < HELPER_COUNT; i++)
        text_format(out, "%s = symbols[%zu];\n", prototypes[i].name, 2 * i + 1);
    /* These functions are exactly rounded, so the compiler's builtins give the same bits. */
    text_add(out, "}\n#define fmaf __builtin_fmaf\n#define fma __builtin_fma\n"
                  "#define sqrt __builtin_sqrt\n#define fabs __builtin_fabs\n"
                  "#define LANE_API INLINE\n");
    text_add(out, (const char *)lane_ops_text);
    text_add(out, (const char *)lane_vectors_text);
    text_add(out, (const char *)lane_code_text);
    text_add(out, (const char *)lane_memory_text);
    text_add(out, kernel);
}
