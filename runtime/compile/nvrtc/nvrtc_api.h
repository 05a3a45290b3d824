/* nvrtc_api.h: the part of NVRTC that polykern uses.
 * tests/c/cuda_abi_test.c checks it against the real header. */
#ifndef COMPILE_NVRTC_NVRTC_API_H
#define COMPILE_NVRTC_NVRTC_API_H

#include <stddef.h>

#ifndef __NVRTC_H__
typedef unsigned nvrtcResult;
typedef struct nvrtc_program *nvrtcProgram;
#endif

/* Each row has our name, NVIDIA's name and the value. */
#define NVRTC_CONSTANTS(X)                                                                         \
    X(NVRTC_OK, NVRTC_SUCCESS, 0)                                                                  \
    X(NVRTC_NO_MEMORY, NVRTC_ERROR_OUT_OF_MEMORY, 1)                                               \
    X(NVRTC_BAD_OPTION, NVRTC_ERROR_INVALID_OPTION, 5)                                             \
    X(NVRTC_BAD_SOURCE, NVRTC_ERROR_COMPILATION, 6)

enum {
#define X(ours, theirs, value) ours = (value),
    NVRTC_CONSTANTS(X)
#undef X
};

// clang-format off
#define NVRTC_SYMBOLS(X)                                                                           \
    X(const char *, error_string, nvrtcGetErrorString, (nvrtcResult))                              \
    X(nvrtcResult, version, nvrtcVersion, (int *, int *))                                          \
    X(nvrtcResult, architecture_count, nvrtcGetNumSupportedArchs, (int *))                         \
    X(nvrtcResult, architectures, nvrtcGetSupportedArchs, (int *))                                 \
    X(nvrtcResult, create, nvrtcCreateProgram,                                                     \
      (nvrtcProgram *, const char *, const char *, int, const char *const *, const char *const *)) \
    X(nvrtcResult, destroy, nvrtcDestroyProgram, (nvrtcProgram *))                                 \
    X(nvrtcResult, add_name, nvrtcAddNameExpression, (nvrtcProgram, const char *))                 \
    X(nvrtcResult, compile, nvrtcCompileProgram, (nvrtcProgram, int, const char *const *))         \
    X(nvrtcResult, lowered_name, nvrtcGetLoweredName, (nvrtcProgram, const char *, const char **)) \
    X(nvrtcResult, log_size, nvrtcGetProgramLogSize, (nvrtcProgram, size_t *))                     \
    X(nvrtcResult, log, nvrtcGetProgramLog, (nvrtcProgram, char *))                                \
    X(nvrtcResult, ptx_size, nvrtcGetPTXSize, (nvrtcProgram, size_t *))                            \
    X(nvrtcResult, ptx, nvrtcGetPTX, (nvrtcProgram, char *))                                       \
    X(nvrtcResult, cubin_size, nvrtcGetCUBINSize, (nvrtcProgram, size_t *))                        \
    X(nvrtcResult, cubin, nvrtcGetCUBIN, (nvrtcProgram, char *))                                   \
    X(nvrtcResult, lto_ir_size, nvrtcGetLTOIRSize, (nvrtcProgram, size_t *))                       \
    X(nvrtcResult, lto_ir, nvrtcGetLTOIR, (nvrtcProgram, char *))

/* NULL before NVRTC 12.8. */
#define NVRTC_OPTIONAL_SYMBOLS(X)                                                                  \
    X(nvrtcResult, set_flow_callback, nvrtcSetFlowCallback,                                        \
      (nvrtcProgram, int (*)(void *, void *), void *))
// clang-format on

typedef struct {
#define X(result, field, symbol, params) result(*field) params;
    NVRTC_SYMBOLS(X)
    NVRTC_OPTIONAL_SYMBOLS(X)
#undef X
} nvrtc_api;

#endif
