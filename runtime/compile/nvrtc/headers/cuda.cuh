/* <cuda.h>, without the driver's functions, which only a host can call. */
#ifndef __PK_CUDA
#define __PK_CUDA

#include <stdint.h>
#include <stdlib.h>

#define CUDA_VERSION CUDART_VERSION

typedef uint32_t cuuint32_t;
typedef uint64_t cuuint64_t;
typedef unsigned long long CUdeviceptr;

typedef struct CUtensorMap_st {
    alignas(CUDART_VERSION >= 13000 ? 128 : 64) cuuint64_t opaque[16];
} CUtensorMap;

#endif
