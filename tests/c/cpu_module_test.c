/* cpu_module_test.c: what the CPU back end refuses, and the faults that it reports. */
#include "support/cpu_device.h"

#include <string.h>

#define HEAD ".version 8.0\n.target sm_80\n.address_size 64\n.file 1 \"a.cu\"\n"
#define ENTRY(body)                                                                                \
    ".entry k(.param .u64 out) {\n.reg .b32 %r<9>; .reg .b64 %d<9>; .reg .pred %p;\n"              \
    "ld.param.u64 %d0, [out]; mov.u32 %r0, %tid.x;\n" body "\n}"

static pk_status run(test_device *d, const char *ptx, backend_ptr out)
{
    backend_function *kernel;
    pk_status status = device_load_ptx(d, ptx, &kernel);
    if (status == PK_OK)
        status = device_launch(d, d->queue, kernel, 1, 64, out);
    return status == PK_OK ? device_finish(d, d->queue) : status;
}

static void what_cannot_run_is_named(void **state)
{
    static const struct {
        const char *ptx;
        pk_status status;
        const char *message;
    } cases[] = {
        {HEAD ENTRY(".loc 1 12 3\nwgmma.fence.sync.aligned;"), PK_ERR_UNSUPPORTED,
         "a.cu:12: the CPU back end does not support the instruction 'wgmma."},
        {HEAD ENTRY("add.novel.s32 %r1, %r0, 1;"), PK_ERR_UNSUPPORTED, "'add.novel.s32'"},
        {HEAD ENTRY(
             "mma.sync.aligned.m32n8k4.row.col.f32.bf16.bf16.f32 {%r0}, {%r0}, {%r0}, {%r0};"),
         PK_ERR_UNSUPPORTED, "'mma.sync.aligned.m32n8k4"},
        {HEAD ENTRY("mbarrier.novel.b64 %r1, [%d0], %d1;"), PK_ERR_UNSUPPORTED, "mbarrier.novel"},
        {HEAD ENTRY("cp.async.bulk.novel [%d0], [%d0], 16;"), PK_ERR_UNSUPPORTED, "'cp.async.bulk"},
        {HEAD ENTRY("mov.u32 %r1, %novel.x;"), PK_ERR_UNSUPPORTED, "%novel.x"},
        {HEAD ".extern .func f();" ENTRY("call f;"), PK_ERR_UNSUPPORTED, "function 'f'"},
        {HEAD ENTRY("add.s32 %r1, %r0;"), PK_ERR_COMPILE, "PTX line 8: wrong operands"},
        {HEAD ENTRY("add.s64 %r1, %r0, 1;"), PK_ERR_COMPILE, "wrong operands for 'add.s64'"},
        {HEAD ENTRY("bra nowhere;"), PK_ERR_COMPILE, "no such label"},
        {HEAD ENTRY(".local .b8 big[600000];"), PK_ERR_COMPILE, "local memory"},
        {HEAD ENTRY(".shared .b8 big[50000]; mov.u32 %r1, big;"), PK_ERR_COMPILE, "shared memory"},
        {HEAD ".global .b8 v[1] = {1, 2};" ENTRY(""), PK_ERR_COMPILE, "more values"},
        {HEAD ".func k() { ret; }", PK_ERR_NAME, "no kernel named 'k'"},
        {"__global__ void k() {}", PK_ERR_COMPILE, "PTX line 1: expected .version"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(run(*state, cases[i].ptx, 0), cases[i].status, cases[i].message);
}

static void an_unsupported_kernel_spares_its_neighbours(void **state)
{
    assert_ok(run(*state, HEAD ".entry other() { wgmma.fence.sync.aligned; }" ENTRY("ret;"), 0));
}

static void constant_arithmetic_never_traps_the_compiler(void **state)
{
    backend_ptr out = device_buffer(*state, NULL, 8);
    assert_ok(run(*state,
                  HEAD ENTRY("div.s32 %r1, 1, 0; rem.s64 %d1, 0x8000000000000000, -1;"
                             "div.s32 %r1, 0x80000000, -1; div.rn.f32 %r2, 0f3f800000, 0f00000000;"
                             "shl.b32 %r3, 1, 99; add.s32 %r1, %r1, %r3;"
                             "st.v2.b32 [%d0], {%r1, %r2};"),
                  out));
    uint32_t results[2];
    device_read(*state, results, out, sizeof results);
    assert_int_equal(results[0], 0x80000000);
    assert_int_equal(results[1], 0x7f800000);
}

static void guards_and_branch_tables_pick_lanes(void **state)
{
    uint32_t results[64];
    backend_ptr out = device_buffer(*state, NULL, sizeof results);
    assert_ok(run(*state,
                  HEAD ENTRY("mad.wide.u32 %d0, %r0, 4, %d0; setp.lt.u32 %p, %r0, 40; @!%p exit;"
                             "rem.u32 %r1, %r0, 3; table: .branchtargets a, b, join;"
                             "brx.idx %r1, table; join: setp.lt.u32 %p, %r0, 4;"
                             "@%p vote.sync.ballot.b32 %r1, %p, 15; st.u32 [%d0], %r1; ret;"
                             "a: mov.u32 %r1, 70; bra join; b: mov.u32 %r1, 80; bra join;"),
                  out));
    device_read(*state, results, out, sizeof results);
    for (uint32_t t = 0; t < 64; t++)
        assert_int_equal(results[t], t < 4 ? 15 : t < 40 ? ((uint32_t[]){70, 80, 2})[t % 3] : 0);
}

static void a_trap_names_its_thread_and_line(void **state)
{
    assert_fails(run(*state, HEAD ENTRY("setp.eq.u32 %p, %r0, 35;\n.loc 1 9 1\n@%p trap;"), 0),
                 PK_ERR_FAULT, "kernel 'k' trapped in block (0, 0, 0), thread (35, 0, 0): a.cu:9");
}

static void a_deadlock_is_a_fault(void **state)
{
    assert_fails(
        run(*state, HEAD ENTRY("setp.lt.u32 %p, %r0, 16; @%p bar.warp.sync -1; bar.sync 0;"), 0),
        PK_ERR_FAULT, "names lanes that never reach it");
}

static void endless_recursion_is_a_fault(void **state)
{
    assert_fails(run(*state, HEAD ".func f() { call f; }" ENTRY("call f;"), 0), PK_ERR_FAULT,
                 "overflowed its stack");
}

/* Whatever still reads as PTX is translated or refused; it never upsets the C compiler. */
static void damaged_ptx_is_refused_cleanly(void **state)
{
    test_device *d = *state;
    static const char whole[] = HEAD
        ".global .u64 v[2] = {generic(v)+8, 0xFF00(v)};"
        ".func (.param .b32 r) f(.param .b32 a) { st.param.b32 [r], 1; }" ENTRY(
            ".param .b32 x; l: call (x), f, (x); mov.b64 {%r1, _}, %d0; cvt.rn.f16x2.f32 %r1, %r2,"
            "%r3; shfl.sync.up.b32 %r1|%p, %r0, 1, 0, -1; ld.v2.u32 {%r1, %r2}, [v+8];"
            "atom.cas.b32 %r1, [%d0], 1, 2; setp.lt.and.f32 %p, %r1, 1.5, !%p; selp.b32 %r1, 1, 2,"
            "%p; set.eq.u32.f32 %r1, %r1, %r2; bar.red.or.pred %p, 0, %p; t: .branchtargets l;"
            "@%p brx.idx %r1, t; @%p bra l;");
    int loaded = 0;
    for (size_t at = 0; at < strlen(whole); at++)
        for (size_t cut = 1; cut <= 6 && at + cut < sizeof whole; cut++) {
            char ptx[sizeof whole];
            memcpy(ptx, whole, at);
            memcpy(ptx + at, whole + at + cut, sizeof whole - at - cut);
            backend_function *kernel;
            if (device_load_ptx(d, ptx, &kernel) == PK_OK)
                loaded++;
            else if (strstr(pk_last_error(), "C compiler"))
                fail_msg("%s\n%s", pk_last_error(), ptx);
            if (d->module_count)
                d->ops->module_unload(d->base, d->modules[--d->module_count]);
        }
    assert_true(loaded > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        device_test(what_cannot_run_is_named),
        device_test(an_unsupported_kernel_spares_its_neighbours),
        device_test(constant_arithmetic_never_traps_the_compiler),
        device_test(guards_and_branch_tables_pick_lanes),
        device_test(a_trap_names_its_thread_and_line),
        device_test(a_deadlock_is_a_fault),
        device_test(endless_recursion_is_a_fault),
        device_test(damaged_ptx_is_refused_cleanly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
