/* library_tables.c: the builtin tables for devices, the CUDA runtime and the namespaces. */
#include "lang/builtin.h"

#define ROW(name, min_args, max_args, help, function)                                              \
    {                                                                                              \
        name, min_args, max_args, help, .in_library = (function)                                   \
    }

const builtin_def runtime_table[] = {
    ROW("getdevices", 0, 0, "lists the visible devices", devices_list),
    ROW("getdevice", 1, 1, "gives the device with this number", devices_pick),
    ROW("cudaGetDevice", 0, 0, "gives the number of the current device", devices_current),
    ROW("cudaGetDeviceCount", 0, 0, "counts the visible devices", devices_count),
    ROW("cudaSetDevice", 1, 1, "chooses the device, under the single-gpu policy", devices_select),
    ROW("cudaDeviceGetAttribute", 2, 2, "reads an attribute; takes attribute, device",
        devices_attribute),
    ROW("cudaDeviceCanAccessPeer", 2, 2, "tests for peer access; takes device, peer",
        devices_can_access_peer),
    ROW("cudaDeviceEnablePeerAccess", 1, 1, "enables access to a peer", devices_enable_peer),
    ROW("cudaDeviceDisablePeerAccess", 1, 1, "disables access to a peer", devices_disable_peer),
    ROW("cudaDeviceSynchronize", 0, 0, "waits for all queued work", runtime_synchronize),
    ROW("cudaDeviceReset", 0, 0, "waits for all work, and keeps every array", runtime_reset),
    ROW("cudaProfilerStart", 0, 0, "tells a profiler to start", runtime_start_profiler),
    ROW("cudaProfilerStop", 0, 0, "tells a profiler to stop", runtime_stop_profiler),
    ROW("cudaGetErrorString", 1, 1, "describes an error code", runtime_error_string),
    ROW("cudaMalloc", 1, 1, "makes an array of this many bytes", runtime_allocate),
    ROW("cudaMallocManaged", 1, 1, "makes an array of this many bytes", runtime_allocate),
    ROW("cudaFree", 1, 1, "frees an array", runtime_free),
    ROW("cudaMemcpy", 3, 3, "copies; takes destination, source, bytes", runtime_copy),
    ROW("cudaMemcpyAsync", 4, 4, "copies; takes destination, source, bytes, stream", runtime_copy),
    ROW("cudaMemPrefetchAsync", 3, 4, "prefetches; takes array, bytes, device[, stream]",
        runtime_prefetch),
    ROW("cudaMemAdvise", 4, 4, "has no effect", runtime_advise),
    ROW("cudaStreamAttachMemAsync", 1, 3, "has no effect", runtime_attach),
    ROW("cudaStreamCreate", 0, 0, "makes a stream", streams_create),
    ROW("cudaStreamDestroy", 1, 1, "destroys a stream; its queued work still runs",
        streams_destroy),
    ROW("cudaStreamSynchronize", 1, 1, "waits for a stream's work", streams_synchronize),
    ROW("cudaStreamWaitEvent", 2, 2, "makes a stream wait; takes stream, event",
        streams_wait_event),
    ROW("cudaEventCreate", 0, 0, "makes an event", events_create),
    ROW("cudaEventDestroy", 1, 1, "destroys an event", events_destroy),
    ROW("cudaEventRecord", 2, 2, "records an event; takes event, stream", events_record),
    ROW("cudaEventElapsedTime", 2, 2, "gives the milliseconds between two events", events_elapsed),
    {NULL},
};

#define EACH_TYPE(prefix, routine, ...)                                                            \
    ROW(prefix "S" routine, __VA_ARGS__), ROW(prefix "D" routine, __VA_ARGS__),                    \
        ROW(prefix "C" routine, __VA_ARGS__), ROW(prefix "Z" routine, __VA_ARGS__)

static const builtin_def blas_table[] = {
    EACH_TYPE("cublas", "axpy", 6, 6, "takes n, alpha, x, incx, y, incy", blas_axpy),
    EACH_TYPE("cublas", "gemv", 11, 11, "takes op, m, n, alpha, A, lda, x, incx, beta, y, incy",
              blas_gemv),
    EACH_TYPE("cublas", "gemm", 13, 13,
              "takes opA, opB, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc", blas_gemm),
    {NULL},
};

static const builtin_def sparse_table[] = {
    ROW("cusparseSpMV", 17, 17,
        "takes op, alpha, rows, cols, nnz, rowIdx or rowOffsets, colIdx, values, idxType, "
        "idxBase, valueType, x, vecType, beta, y, alg, format",
        sparse_spmv),
    EACH_TYPE("cusparse", "gemvi", 12, 13,
              "takes op, m, n, alpha, A, lda, nnz, xVal, xInd, beta, y, idxBase[, type]",
              sparse_gemvi),
    {NULL},
};

#define ABSENT(name) ROW(name, 0, SIZE_MAX, "is not provided", library_refuse)

static const builtin_def ml_table[] = {
    ABSENT("cumlSpDbscanFit"),
    ABSENT("cumlDpDbscanFit"),
    {NULL},
};

static const builtin_def trt_table[] = {
    ABSENT("createInferRuntime"),
    ABSENT("deserializeCudaEngine"),
    ABSENT("createExecutionContext"),
    ABSENT("destroyInferRuntime"),
    ABSENT("destroyEngine"),
    ABSENT("destroyExecutionContext"),
    ABSENT("getBindingIndex"),
    ABSENT("getMaxBatchSize"),
    ABSENT("enqueue"),
    {NULL},
};

const builtin_def namespace_table[] = {
    {"TOOLS", .members = tools_table},   {"BLAS", .members = blas_table},
    {"SPARSE", .members = sparse_table}, {"ML", .members = ml_table},
    {"TRT", .members = trt_table},       {NULL},
};
