/* fill_kernels.h: the kernels for a graph's copies, writes and zeroing. They are in PTX, so that
 * they need no NVRTC. */
#ifndef BACKEND_CUDA_FILL_KERNELS_H
#define BACKEND_CUDA_FILL_KERNELS_H

/* polykern_write has a thread for each byte, and the others one for each THREAD_BYTES. */
enum { THREAD_BYTES = 16, BLOCK_THREADS = 256 };

/* The assembler moves neither a store nor a volatile load above a wait. */
// clang-format off
#define FILL_KERNELS(WAIT)                                                                         \
    ".address_size 64\n"                                                                           \
    ".visible .entry polykern_write(.param .u64 to, .param .u64 size,\n"                           \
    "                               .param .align 8 .b8 bytes[64]) {\n"                            \
    "    .reg .b32 %thread, %byte;\n"                                                              \
    "    .reg .b64 %index, %to, %from;\n"                                                          \
    WAIT                                                                                           \
    "    mov.u32 %thread, %tid.x;\n"                                                               \
    "    cvt.u64.u32 %index, %thread;\n"                                                           \
    "    ld.param.u64 %to, [to];\n"                                                                \
    "    mov.u64 %from, bytes;\n"                                                                  \
    "    add.u64 %from, %from, %index;\n"                                                          \
    "    add.u64 %to, %to, %index;\n"                                                              \
    "    ld.param.u8 %byte, [%from];\n"                                                            \
    "    st.global.u8 [%to], %byte;\n"                                                             \
    "    ret;\n"                                                                                   \
    "}\n"                                                                                          \
    ".visible .entry polykern_zero(.param .u64 to, .param .u64 size) {\n"                          \
    "    .reg .pred %ragged, %done;\n"                                                             \
    "    .reg .b32 %block, %thread;\n"                                                             \
    "    .reg .b64 %at, %end, %next, %low;\n"                                                      \
    WAIT                                                                                           \
    "    ld.param.u64 %at, [to];\n"                                                                \
    "    ld.param.u64 %end, [size];\n"                                                             \
    "    add.u64 %end, %end, %at;\n"                                                               \
    "    mov.u32 %block, %ctaid.x;\n"                                                              \
    "    mov.u32 %thread, %tid.x;\n"                                                               \
    "    mad.wide.u32 %at, %block, 4096, %at;\n"                                                   \
    "    mad.wide.u32 %at, %thread, 16, %at;\n"                                                    \
    "    add.u64 %next, %at, 16;\n"                                                                \
    "    and.b64 %low, %at, 15;\n"                                                                 \
    "    setp.ne.u64 %ragged, %low, 0;\n"                                                          \
    "    setp.gt.or.u64 %ragged, %next, %end, %ragged;\n"                                          \
    "    min.u64 %end, %end, %next;\n"                                                             \
    "    @%ragged bra BYTES;\n"                                                                    \
    "    st.global.v4.u32 [%at], {0, 0, 0, 0};\n"                                                  \
    "    ret;\n"                                                                                   \
    "BYTES:\n"                                                                                     \
    "    setp.ge.u64 %done, %at, %end;\n"                                                          \
    "    @%done ret;\n"                                                                            \
    "    st.global.u8 [%at], 0;\n"                                                                 \
    "    add.u64 %at, %at, 1;\n"                                                                   \
    "    bra BYTES;\n"                                                                             \
    "}\n"                                                                                          \
    ".visible .entry polykern_move(.param .u64 to, .param .u64 size, .param .u64 from) {\n"        \
    "    .reg .pred %ragged, %odd, %done;\n"                                                       \
    "    .reg .b32 %block, %thread, %w<4>;\n"                                                      \
    "    .reg .b64 %to, %from, %at, %left, %low;\n"                                                \
    WAIT                                                                                           \
    "    ld.param.u64 %to, [to];\n"                                                                \
    "    ld.param.u64 %left, [size];\n"                                                            \
    "    ld.param.u64 %from, [from];\n"                                                            \
    "    mov.u32 %block, %ctaid.x;\n"                                                              \
    "    mov.u32 %thread, %tid.x;\n"                                                               \
    "    mul.wide.u32 %at, %block, 4096;\n"                                                        \
    "    mad.wide.u32 %at, %thread, 16, %at;\n"                                                    \
    "    setp.ge.u64 %done, %at, %left;\n"                                                         \
    "    @%done ret;\n"                                                                            \
    "    add.u64 %to, %to, %at;\n"                                                                 \
    "    add.u64 %from, %from, %at;\n"                                                             \
    "    sub.u64 %left, %left, %at;\n"                                                             \
    "    min.u64 %left, %left, 16;\n"                                                              \
    "    or.b64 %low, %to, %from;\n"                                                               \
    "    or.b64 %low, %low, %left;\n"                                                              \
    "    and.b64 %low, %low, 15;\n"                                                                \
    "    setp.ne.u64 %ragged, %low, 0;\n"                                                          \
    "    and.b64 %low, %low, 3;\n"                                                                 \
    "    setp.ne.u64 %odd, %low, 0;\n"                                                             \
    "    @%odd bra BYTES;\n"                                                                       \
    "    @%ragged bra WORDS;\n"                                                                    \
    "    ld.volatile.global.v4.u32 {%w0, %w1, %w2, %w3}, [%from];\n"                               \
    "    st.global.v4.u32 [%to], {%w0, %w1, %w2, %w3};\n"                                          \
    "    ret;\n"                                                                                   \
    "WORDS:\n"                                                                                     \
    "    sub.u64 %left, %left, 4;\n"                                                               \
    "    add.u64 %at, %from, %left;\n"                                                             \
    "    ld.volatile.global.u32 %w0, [%at];\n"                                                     \
    "    add.u64 %at, %to, %left;\n"                                                               \
    "    st.global.u32 [%at], %w0;\n"                                                              \
    "    setp.eq.u64 %done, %left, 0;\n"                                                           \
    "    @!%done bra WORDS;\n"                                                                     \
    "    ret;\n"                                                                                   \
    "BYTES:\n"                                                                                     \
    "    sub.u64 %left, %left, 1;\n"                                                               \
    "    add.u64 %at, %from, %left;\n"                                                             \
    "    ld.volatile.global.u8 %w0, [%at];\n"                                                      \
    "    add.u64 %at, %to, %left;\n"                                                               \
    "    st.global.u8 [%at], %w0;\n"                                                               \
    "    setp.eq.u64 %done, %left, 0;\n"                                                           \
    "    @!%done bra BYTES;\n"                                                                     \
    "    ret;\n"                                                                                   \
    "}\n"
// clang-format on

static const char fill_ptx[] = ".version 7.0\n.target sm_52\n" FILL_KERNELS("");
static const char waiting_fill_ptx[] =
    ".version 7.8\n.target sm_90\n" FILL_KERNELS("    griddepcontrol.wait;\n");

#endif
