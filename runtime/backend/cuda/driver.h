/* driver.h: the part of the CUDA Driver API that polykern uses.
 *
 * No CUDA header is needed to build. tests/c/cuda_abi_test.c includes the real
 * one first, and checks every declaration here against it. */
#ifndef BACKEND_CUDA_DRIVER_H
#define BACKEND_CUDA_DRIVER_H

#include "backend/backend.h"

#ifndef CUDA_VERSION
typedef unsigned CUresult, CUdevice_attribute, CUfunction_attribute, CUjit_option;
typedef unsigned CUpointer_attribute, CUstreamCaptureMode, CUstreamCaptureStatus;
typedef unsigned CUjitInputType, CUgraphNodeType, CUkernelNodeAttrID;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUlinkState_st *CUlinkState;
typedef struct driver_kernel_node CUDA_KERNEL_NODE_PARAMS;
typedef struct driver_memset_node CUDA_MEMSET_NODE_PARAMS;
typedef struct driver_edge CUgraphEdgeData;
typedef union driver_attribute_value CUkernelNodeAttrValue;
typedef struct driver_launch CUlaunchConfig;
typedef unsigned CUtensorMapDataType, CUtensorMapInterleave, CUtensorMapSwizzle;
typedef unsigned CUtensorMapL2promotion, CUtensorMapFloatOOBfill;
typedef struct CUarray_st *CUarray;
typedef struct CUtensorMap_st CUtensorMap;
typedef struct CUDA_RESOURCE_VIEW_DESC_st CUDA_RESOURCE_VIEW_DESC;
typedef struct driver_array CUDA_ARRAY3D_DESCRIPTOR;
typedef struct driver_resource CUDA_RESOURCE_DESC;
typedef struct driver_sampler CUDA_TEXTURE_DESC;
typedef struct driver_copy CUDA_MEMCPY3D;
#endif

/* Laid out as CUDA_KERNEL_NODE_PARAMS. */
typedef struct driver_kernel_node {
    CUfunction function;
    unsigned grid[3], block[3], shared_bytes;
    void **each_argument, **extra;
    void *kernel;
    CUcontext context;
} driver_kernel_node;

/* Laid out as CUDA_MEMSET_NODE_PARAMS. */
typedef struct driver_memset_node {
    CUdeviceptr to;
    size_t pitch;
    unsigned value, element_size;
    size_t width, height;
} driver_memset_node;

/* Laid out as CUlaunchAttributeValue, CUlaunchAttribute and CUlaunchConfig. */
typedef union driver_attribute_value {
    unsigned numbers[3];
    uint64_t room[8];
} driver_attribute_value;

typedef struct {
    CUkernelNodeAttrID name;
    driver_attribute_value value;
} driver_attribute;

typedef struct driver_launch {
    unsigned grid[3], block[3], shared_bytes;
    CUstream stream;
    driver_attribute *attributes;
    unsigned attribute_count;
} driver_launch;

/* Laid out as CUgraphEdgeData. */
typedef struct driver_edge {
    unsigned char from_port, to_port, type, reserved[5];
} driver_edge;

/* Laid out as CUDA_ARRAY3D_DESCRIPTOR, CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC and CUDA_MEMCPY3D. */
typedef struct driver_array {
    size_t width, height, depth;
    unsigned format, channels, flags;
} driver_array;

typedef struct driver_resource {
    unsigned kind;
    CUdeviceptr memory; /* or a CUarray, which needs none of the rest */
    unsigned format, channels;
    size_t bytes;
    unsigned reserved[27];
} driver_resource;

typedef struct driver_sampler {
    unsigned address[3], filter, flags, for_mipmaps[5];
    float border[4];
    int reserved[12];
} driver_sampler;

typedef struct {
    size_t origin[3], level;
    unsigned kind;
    void *host;
    CUdeviceptr address;
    CUarray array;
    void *reserved;
    size_t pitch, height;
} driver_copy_end;

typedef struct driver_copy {
    driver_copy_end from, to;
    size_t row_bytes, height, depth;
} driver_copy;

/* Our name, NVIDIA's name, and the value. */
#define DRIVER_CONSTANTS(X)                                                                        \
    X(DRIVER_OK, CUDA_SUCCESS, 0)                                                                  \
    X(DRIVER_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE, 1)                                           \
    X(DRIVER_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                           \
    X(DRIVER_STUB_LIBRARY, CUDA_ERROR_STUB_LIBRARY, 34)                                            \
    X(DRIVER_NO_DEVICE, CUDA_ERROR_NO_DEVICE, 100)                                                 \
    X(DRIVER_ECC_UNCORRECTABLE, CUDA_ERROR_ECC_UNCORRECTABLE, 214)                                 \
    X(DRIVER_NVLINK_UNCORRECTABLE, CUDA_ERROR_NVLINK_UNCORRECTABLE, 220)                           \
    X(DRIVER_CONTAINED, CUDA_ERROR_CONTAINED, 226)                                                 \
    X(DRIVER_NOT_FOUND, CUDA_ERROR_NOT_FOUND, 500)                                                 \
    X(DRIVER_NOT_READY, CUDA_ERROR_NOT_READY, 600)                                                 \
    X(DRIVER_ILLEGAL_ADDRESS, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                     \
    X(DRIVER_LAUNCH_TIMEOUT, CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                       \
    X(DRIVER_PEER_ALREADY_ENABLED, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)                    \
    X(DRIVER_ASSERT, CUDA_ERROR_ASSERT, 710)                                                       \
    X(DRIVER_STACK_ERROR, CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                    \
    X(DRIVER_ILLEGAL_INSTRUCTION, CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)                             \
    X(DRIVER_MISALIGNED_ADDRESS, CUDA_ERROR_MISALIGNED_ADDRESS, 716)                               \
    X(DRIVER_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)                         \
    X(DRIVER_INVALID_PC, CUDA_ERROR_INVALID_PC, 718)                                               \
    X(DRIVER_LAUNCH_FAILED, CUDA_ERROR_LAUNCH_FAILED, 719)                                         \
    X(DRIVER_TENSOR_MEMORY_LEAK, CUDA_ERROR_TENSOR_MEMORY_LEAK, 721)                               \
    X(DRIVER_MPS_CLIENT_TERMINATED, CUDA_ERROR_MPS_CLIENT_TERMINATED, 810)                         \
    X(DRIVER_CAPTURE_IMPLICIT, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)                            \
    X(DRIVER_EXTERNAL_DEVICE, CUDA_ERROR_EXTERNAL_DEVICE, 911)                                     \
    X(DRIVER_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                   \
    X(DRIVER_MAX_BLOCK_X, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                                  \
    X(DRIVER_MAX_BLOCK_Y, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 3)                                  \
    X(DRIVER_MAX_BLOCK_Z, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 4)                                  \
    X(DRIVER_MAX_GRID_X, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                    \
    X(DRIVER_MAX_GRID_Y, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6)                                    \
    X(DRIVER_MAX_GRID_Z, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7)                                    \
    X(DRIVER_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                        \
    X(DRIVER_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                   \
    X(DRIVER_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                   \
    X(DRIVER_REACHES_HOST, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 91)        \
    X(DRIVER_MAX_SHARED, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                \
    X(DRIVER_FUNCTION_MAX_THREADS, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                     \
    X(DRIVER_FUNCTION_STATIC_SHARED, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                       \
    X(DRIVER_FUNCTION_LOCAL_BYTES, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                          \
    X(DRIVER_FUNCTION_DYNAMIC_SHARED, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)          \
    X(DRIVER_FUNCTION_NEEDS_CLUSTERS, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, 10)              \
    X(DRIVER_FUNCTION_CLUSTER_WIDTH, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, 11)                 \
    X(DRIVER_FUNCTION_CLUSTER_HEIGHT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, 12)               \
    X(DRIVER_FUNCTION_CLUSTER_DEPTH, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, 13)                 \
    X(DRIVER_FUNCTION_LARGE_CLUSTERS, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14)     \
    X(DRIVER_JIT_LOG, CU_JIT_ERROR_LOG_BUFFER, 5)                                                  \
    X(DRIVER_JIT_LOG_SIZE, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                  \
    X(DRIVER_JIT_PTX, CU_JIT_INPUT_PTX, 1)                                                         \
    X(DRIVER_JIT_LIBRARY, CU_JIT_INPUT_LIBRARY, 4)                                                 \
    X(DRIVER_NODE_KERNEL, CU_GRAPH_NODE_TYPE_KERNEL, 0)                                            \
    X(DRIVER_NODE_MEMSET, CU_GRAPH_NODE_TYPE_MEMSET, 2)                                            \
    X(DRIVER_LAUNCH_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                               \
    X(DRIVER_LAUNCH_CLUSTER, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                             \
    X(DRIVER_PORT_PROGRAMMATIC, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 1)                         \
    X(DRIVER_EDGE_PROGRAMMATIC, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, 1)                          \
    X(DRIVER_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING, 1)                                       \
    X(DRIVER_EVENT_NO_TIMING, CU_EVENT_DISABLE_TIMING, 2)                                          \
    X(DRIVER_POINTER_BUFFER_ID, CU_POINTER_ATTRIBUTE_BUFFER_ID, 7)                                 \
    X(DRIVER_POINTER_DEVICE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                               \
    X(DRIVER_REGISTER_MAPPED, CU_MEMHOSTREGISTER_DEVICEMAP, 2)                                     \
    X(DRIVER_REGISTER_PORTABLE, CU_MEMHOSTREGISTER_PORTABLE, 1)                                    \
    X(DRIVER_FORMAT_UINT8, CU_AD_FORMAT_UNSIGNED_INT8, 1)                                          \
    X(DRIVER_FORMAT_UINT16, CU_AD_FORMAT_UNSIGNED_INT16, 2)                                        \
    X(DRIVER_FORMAT_UINT32, CU_AD_FORMAT_UNSIGNED_INT32, 3)                                        \
    X(DRIVER_FORMAT_INT8, CU_AD_FORMAT_SIGNED_INT8, 8)                                             \
    X(DRIVER_FORMAT_INT16, CU_AD_FORMAT_SIGNED_INT16, 9)                                           \
    X(DRIVER_FORMAT_INT32, CU_AD_FORMAT_SIGNED_INT32, 10)                                          \
    X(DRIVER_FORMAT_FLOAT16, CU_AD_FORMAT_HALF, 16)                                                \
    X(DRIVER_FORMAT_FLOAT32, CU_AD_FORMAT_FLOAT, 32)                                               \
    X(DRIVER_ARRAY_LAYERED, CUDA_ARRAY3D_LAYERED, 1)                                               \
    X(DRIVER_ARRAY_SURFACE, CUDA_ARRAY3D_SURFACE_LDST, 2)                                          \
    X(DRIVER_ARRAY_CUBEMAP, CUDA_ARRAY3D_CUBEMAP, 4)                                               \
    X(DRIVER_ARRAY_GATHER, CUDA_ARRAY3D_TEXTURE_GATHER, 8)                                         \
    X(DRIVER_RESOURCE_ARRAY, CU_RESOURCE_TYPE_ARRAY, 0)                                            \
    X(DRIVER_RESOURCE_LINEAR, CU_RESOURCE_TYPE_LINEAR, 2)                                          \
    X(DRIVER_MEMORY_DEVICE, CU_MEMORYTYPE_DEVICE, 2)                                               \
    X(DRIVER_MEMORY_ARRAY, CU_MEMORYTYPE_ARRAY, 3)                                                 \
    X(DRIVER_WRAP, CU_TR_ADDRESS_MODE_WRAP, 0)                                                     \
    X(DRIVER_CLAMP, CU_TR_ADDRESS_MODE_CLAMP, 1)                                                   \
    X(DRIVER_MIRROR, CU_TR_ADDRESS_MODE_MIRROR, 2)                                                 \
    X(DRIVER_BORDER, CU_TR_ADDRESS_MODE_BORDER, 3)                                                 \
    X(DRIVER_FILTER_LINEAR, CU_TR_FILTER_MODE_LINEAR, 1)                                           \
    X(DRIVER_READS_INTEGERS, CU_TRSF_READ_AS_INTEGER, 1)                                           \
    X(DRIVER_SCALES_COORDINATES, CU_TRSF_NORMALIZED_COORDINATES, 2)                                \
    X(DRIVER_TENSOR_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                       \
    X(DRIVER_TENSOR_UINT16, CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                                     \
    X(DRIVER_TENSOR_UINT32, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                                     \
    X(DRIVER_TENSOR_INT32, CU_TENSOR_MAP_DATA_TYPE_INT32, 3)                                       \
    X(DRIVER_TENSOR_UINT64, CU_TENSOR_MAP_DATA_TYPE_UINT64, 4)                                     \
    X(DRIVER_TENSOR_INT64, CU_TENSOR_MAP_DATA_TYPE_INT64, 5)                                       \
    X(DRIVER_TENSOR_FLOAT16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 6)                                   \
    X(DRIVER_TENSOR_FLOAT32, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 7)                                   \
    X(DRIVER_TENSOR_FLOAT64, CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 8)                                   \
    X(DRIVER_TENSOR_BFLOAT16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 9)                                 \
    X(DRIVER_TENSOR_NAN, CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA, 1)                     \
    X(DRIVER_LAUNCH_BUFFER, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1)                              \
    X(DRIVER_LAUNCH_BUFFER_SIZE, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)

enum {
#define X(ours, theirs, value) ours = (value),
    DRIVER_CONSTANTS(X)
#undef X
};

/* CU_STREAM_LEGACY and CU_STREAM_PER_THREAD, which are pointers. NULL is the legacy stream too. */
enum { DRIVER_STREAM_LEGACY = 1, DRIVER_STREAM_PER_THREAD = 2 };

/* Spell out _v2: the bare names resolve to the old 32-bit entry points. */
// clang-format off
#define DRIVER_SYMBOLS(X)                                                                          \
    X(init, cuInit, (unsigned))                                                                    \
    X(version, cuDriverGetVersion, (int *))                                                        \
    X(error_name, cuGetErrorName, (CUresult, const char **))                                       \
    X(error_string, cuGetErrorString, (CUresult, const char **))                                   \
    X(device_count, cuDeviceGetCount, (int *))                                                     \
    X(device_get, cuDeviceGet, (CUdevice *, int))                                                  \
    X(device_name, cuDeviceGetName, (char *, int, CUdevice))                                       \
    X(device_memory, cuDeviceTotalMem_v2, (size_t *, CUdevice))                                    \
    X(device_attribute, cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice))               \
    X(primary_retain, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice))                           \
    X(primary_release, cuDevicePrimaryCtxRelease_v2, (CUdevice))                                   \
    X(memory_info, cuMemGetInfo_v2, (size_t *, size_t *))                                          \
    X(peer_possible, cuDeviceCanAccessPeer, (int *, CUdevice, CUdevice))                           \
    X(peer_enable, cuCtxEnablePeerAccess, (CUcontext, unsigned))                                   \
    X(peer_disable, cuCtxDisablePeerAccess, (CUcontext))                                           \
    X(profiler_start, cuProfilerStart, (void))                                                     \
    X(profiler_stop, cuProfilerStop, (void))                                                       \
    X(context_current, cuCtxGetCurrent, (CUcontext *))                                             \
    X(context_push, cuCtxPushCurrent_v2, (CUcontext))                                              \
    X(context_pop, cuCtxPopCurrent_v2, (CUcontext *))                                              \
    X(context_synchronize, cuCtxSynchronize, (void))                                               \
    X(pointer_attribute, cuPointerGetAttribute, (void *, CUpointer_attribute, CUdeviceptr))        \
    X(alloc, cuMemAlloc_v2, (CUdeviceptr *, size_t))                                               \
    X(free, cuMemFree_v2, (CUdeviceptr))                                                           \
    X(host_register, cuMemHostRegister_v2, (void *, size_t, unsigned))                             \
    X(host_unregister, cuMemHostUnregister, (void *))                                              \
    X(upload, cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream))                 \
    X(download, cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream))                     \
    X(copy, cuMemcpyDtoDAsync_v2, (CUdeviceptr, CUdeviceptr, size_t, CUstream))                    \
    X(copy_peer, cuMemcpyPeerAsync,                                                                \
      (CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream))                          \
    X(copy_3d, cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *, CUstream))                              \
    X(array_create, cuArray3DCreate_v2, (CUarray *, const CUDA_ARRAY3D_DESCRIPTOR *))              \
    X(array_destroy, cuArrayDestroy, (CUarray))                                                    \
    X(texture_create, cuTexObjectCreate,                                                           \
      (unsigned long long *, const CUDA_RESOURCE_DESC *, const CUDA_TEXTURE_DESC *,                \
       const CUDA_RESOURCE_VIEW_DESC *))                                                           \
    X(texture_destroy, cuTexObjectDestroy, (unsigned long long))                                   \
    X(surface_create, cuSurfObjectCreate, (unsigned long long *, const CUDA_RESOURCE_DESC *))      \
    X(surface_destroy, cuSurfObjectDestroy, (unsigned long long))                                  \
    X(tensor_map, cuTensorMapEncodeTiled,                                                          \
      (CUtensorMap *, CUtensorMapDataType, uint32_t, void *, const uint64_t *, const uint64_t *,   \
       const uint32_t *, const uint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle,              \
       CUtensorMapL2promotion, CUtensorMapFloatOOBfill))                                           \
    X(set8, cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, CUstream))                       \
    X(set16, cuMemsetD16Async, (CUdeviceptr, unsigned short, size_t, CUstream))                    \
    X(set32, cuMemsetD32Async, (CUdeviceptr, unsigned, size_t, CUstream))                          \
    X(module_load, cuModuleLoadDataEx,                                                             \
      (CUmodule *, const void *, unsigned, CUjit_option *, void **))                               \
    X(module_unload, cuModuleUnload, (CUmodule))                                                   \
    X(module_function, cuModuleGetFunction, (CUfunction *, CUmodule, const char *))                \
    X(module_variable, cuModuleGetGlobal_v2, (CUdeviceptr *, size_t *, CUmodule, const char *))    \
    X(link_create, cuLinkCreate_v2, (unsigned, CUjit_option *, void **, CUlinkState *))            \
    X(link_add, cuLinkAddData_v2,                                                                  \
      (CUlinkState, CUjitInputType, void *, size_t, const char *, unsigned, CUjit_option *,        \
       void **))                                                                                   \
    X(link_complete, cuLinkComplete, (CUlinkState, void **, size_t *))                             \
    X(link_destroy, cuLinkDestroy, (CUlinkState))                                                  \
    X(occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *, CUfunction, int, size_t))    \
    X(function_get, cuFuncGetAttribute, (int *, CUfunction_attribute, CUfunction))                 \
    X(function_set, cuFuncSetAttribute, (CUfunction, CUfunction_attribute, int))                   \
    X(launch, cuLaunchKernel,                                                                      \
      (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, \
       void **, void **))                                                                          \
    X(launch_cooperative, cuLaunchCooperativeKernel,                                               \
      (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, \
       void **))                                                                                   \
    X(cluster_limit, cuOccupancyMaxPotentialClusterSize, (int *, CUfunction, const CUlaunchConfig *)) \
    X(launch_with, cuLaunchKernelEx, (const CUlaunchConfig *, CUfunction, void **, void **))       \
    X(stream_create, cuStreamCreate, (CUstream *, unsigned))                                       \
    X(stream_destroy, cuStreamDestroy_v2, (CUstream))                                              \
    X(stream_synchronize, cuStreamSynchronize, (CUstream))                                         \
    X(stream_wait, cuStreamWaitEvent, (CUstream, CUevent, unsigned))                               \
    X(stream_is_capturing, cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus *))               \
    X(stream_id, cuStreamGetId, (CUstream, unsigned long long *))                                  \
    X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *))           \
    X(capture_begin, cuStreamBeginCapture_v2, (CUstream, CUstreamCaptureMode))                     \
    X(capture_end, cuStreamEndCapture, (CUstream, CUgraph *))                                      \
    X(event_create, cuEventCreate, (CUevent *, unsigned))                                          \
    X(event_destroy, cuEventDestroy_v2, (CUevent))                                                 \
    X(event_record, cuEventRecord, (CUevent, CUstream))                                            \
    X(event_query, cuEventQuery, (CUevent))                                                        \
    X(graph_create, cuGraphCreate, (CUgraph *, unsigned))                                          \
    X(graph_destroy, cuGraphDestroy, (CUgraph))                                                    \
    X(graph_add, cuGraphAddKernelNode_v2,                                                          \
      (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, const CUDA_KERNEL_NODE_PARAMS *))      \
    X(graph_nodes, cuGraphGetNodes, (CUgraph, CUgraphNode *, size_t *))                            \
    X(node_type, cuGraphNodeGetType, (CUgraphNode, CUgraphNodeType *))                             \
    X(node_kernel, cuGraphKernelNodeGetParams_v2, (CUgraphNode, CUDA_KERNEL_NODE_PARAMS *))        \
    X(node_memset, cuGraphMemsetNodeGetParams, (CUgraphNode, CUDA_MEMSET_NODE_PARAMS *))           \
    X(node_get, cuGraphKernelNodeGetAttribute,                                                     \
      (CUgraphNode, CUkernelNodeAttrID, CUkernelNodeAttrValue *))                                  \
    X(node_set, cuGraphKernelNodeSetAttribute,                                                     \
      (CUgraphNode, CUkernelNodeAttrID, const CUkernelNodeAttrValue *))                            \
    X(graph_instantiate, cuGraphInstantiateWithFlags,                                              \
      (CUgraphExec *, CUgraph, unsigned long long))                                                \
    X(graph_patch, cuGraphExecKernelNodeSetParams_v2,                                              \
      (CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS *))                                 \
    X(graph_launch, cuGraphLaunch, (CUgraphExec, CUstream))                                        \
    X(graph_release, cuGraphExecDestroy, (CUgraphExec))

/* NULL where the driver is too old to have them. */
#define DRIVER_OPTIONAL_SYMBOLS(X)                                                                 \
    X(event_elapsed, cuEventElapsedTime_v2, (float *, CUevent, CUevent))                           \
    X(graph_link, cuGraphAddDependencies_v2,                                                       \
      (CUgraph, const CUgraphNode *, const CUgraphNode *, const CUgraphEdgeData *, size_t))        \
    X(graph_edges, cuGraphGetEdges_v2,                                                             \
      (CUgraph, CUgraphNode *, CUgraphNode *, CUgraphEdgeData *, size_t *))                        \
    X(function_load, cuFuncLoad, (CUfunction))                                                     \
    X(function_parameter, cuFuncGetParamInfo, (CUfunction, size_t, size_t *, size_t *))
// clang-format on

typedef struct {
#define X(field, symbol, params) CUresult(*field) params;
    DRIVER_SYMBOLS(X)
    DRIVER_OPTIONAL_SYMBOLS(X)
#undef X
} driver_api;

/* Loads libcuda, once for the process. Sets *absent if there is none. */
pk_status driver_load(const driver_api **out, bool *absent);

/* The newest CUDA that the driver supports, as 12040 for 12.4; 0 until a back end has opened. */
int driver_cuda_version(void);

/* Initialises the driver. Sets *absent if it is a stub, or sees no GPU. */
pk_status driver_start(const driver_api *, bool *absent);

/* Turns a result into a status, and sets the message "cannot `doing`: ..." on failure. */
pk_status driver_check(const driver_api *, CUresult, const char *doing);

/* cuda_backend_open() on a given driver, which outlives the back end. */
pk_status cuda_backend_open_on(const driver_api *, backend **out, bool *absent);

#endif
