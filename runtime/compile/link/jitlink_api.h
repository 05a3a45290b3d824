/* jitlink_api.h: the part of nvJitLink's interface that polykern uses. cuda_abi_test.c checks it
 * against NVIDIA's header. */
#ifndef COMPILE_LINK_JITLINK_API_H
#define COMPILE_LINK_JITLINK_API_H

#include <stddef.h>
#include <stdint.h>

#define JITLINK_CONSTANTS(X)                                                                       \
    X(JITLINK_OK, NVJITLINK_SUCCESS, 0)                                                            \
    X(JITLINK_UNKNOWN_OPTION, NVJITLINK_ERROR_UNRECOGNIZED_OPTION, 1)                              \
    X(JITLINK_PTX, NVJITLINK_INPUT_PTX, 2)                                                         \
    X(JITLINK_LTO_IR, NVJITLINK_INPUT_LTOIR, 3)                                                    \
    X(JITLINK_FATBIN, NVJITLINK_INPUT_FATBIN, 4)                                                   \
    X(JITLINK_LIBRARY, NVJITLINK_INPUT_LIBRARY, 6)

enum {
#define X(ours, theirs, value) ours = (value),
    JITLINK_CONSTANTS(X)
#undef X
};

typedef struct nvJitLink *jitlink_handle;

/* Each returns an unsigned result. Every minor version exports it as __nvJitLink<name>_<major>_0.
 */
#define JITLINK_SYMBOLS(X)                                                                         \
    X(create, Create, (jitlink_handle *, uint32_t, const char **))                                 \
    X(destroy, Destroy, (jitlink_handle *))                                                        \
    X(add, AddData, (jitlink_handle, unsigned, const void *, size_t, const char *))                \
    X(complete, Complete, (jitlink_handle))                                                        \
    X(cubin_size, GetLinkedCubinSize, (jitlink_handle, size_t *))                                  \
    X(cubin, GetLinkedCubin, (jitlink_handle, void *))                                             \
    X(ptx_size, GetLinkedPtxSize, (jitlink_handle, size_t *))                                      \
    X(ptx, GetLinkedPtx, (jitlink_handle, char *))                                                 \
    X(errors_size, GetErrorLogSize, (jitlink_handle, size_t *))                                    \
    X(errors, GetErrorLog, (jitlink_handle, char *))                                               \
    X(report_size, GetInfoLogSize, (jitlink_handle, size_t *))                                     \
    X(report, GetInfoLog, (jitlink_handle, char *))

#endif
