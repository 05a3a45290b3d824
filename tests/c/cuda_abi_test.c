/* cuda_abi_test.c: polykern's own declarations of the driver and NVRTC match NVIDIA's headers. */
#include "support/check.h"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cuda.h>
#include <nvrtc.h>
#endif

#if defined(CUDA_VERSION) && CUDA_VERSION >= 12080

#if __has_include(<cudaProfiler.h>)
#include <cudaProfiler.h>
#else /* NVIDIA's wheels keep it in a package of its own */
CUresult cuProfilerStart(void), cuProfilerStop(void);
#endif

#include "backend/cuda/driver.h"
#include "compile/nvrtc/nvrtc_api.h"

#if __has_include(<nvJitLink.h>)
#include "compile/link/jitlink_api.h"
#include <nvJitLink.h>
#else
#define JITLINK_CONSTANTS(X)
#define JITLINK_SYMBOLS(X)
#endif

#define QUOTE(token) #token
#define EXPANDED(token) QUOTE(token)

#define assert_same_type(a, b)                                                                     \
    if (!__builtin_types_compatible_p(a, b))                                                       \
        fail_msg("%s is not %s", #a, #b);

static void constants_have_nvidias_values(void **state)
{
    (void)state;
#define X(ours, theirs, value) assert_int_equal(ours, theirs);
    DRIVER_CONSTANTS(X)
    NVRTC_CONSTANTS(X)
    JITLINK_CONSTANTS(X)
#undef X
    assert_null(CU_LAUNCH_PARAM_END);
}

static void functions_have_nvidias_types(void **state)
{
    (void)state;
#define X(field, symbol, params) assert_same_type(__typeof__(&symbol), CUresult(*) params)
    DRIVER_SYMBOLS(X)
    DRIVER_OPTIONAL_SYMBOLS(X)
#undef X
#define X(result, field, symbol, params) assert_same_type(__typeof__(&symbol), result(*) params)
    NVRTC_SYMBOLS(X)
    NVRTC_OPTIONAL_SYMBOLS(X)
#undef X
#define X(field, name, params) assert_same_type(__typeof__(&nvJitLink##name), unsigned(*) params)
    JITLINK_SYMBOLS(X)
#undef X
}

/* cuda.h renames an old entry point to its successor, which would hide a change of ABI. */
static void symbols_are_the_current_entry_points(void **state)
{
    (void)state;
#define X(field, symbol, params) assert_string_equal(#symbol, EXPANDED(symbol));
    DRIVER_SYMBOLS(X)
    DRIVER_OPTIONAL_SYMBOLS(X)
#undef X
}

static void types_are_what_stands_in_for_them(void **state)
{
    (void)state;
    assert_same_type(CUresult, unsigned);
    assert_same_type(CUdevice_attribute, unsigned);
    assert_same_type(CUfunction_attribute, unsigned);
    assert_same_type(CUjit_option, unsigned);
    assert_same_type(CUjitInputType, unsigned);
    assert_same_type(CUgraphNodeType, unsigned);
    assert_same_type(CUkernelNodeAttrID, unsigned);
    assert_same_type(CUlinkState, struct CUlinkState_st *);
    assert_same_type(CUdevice, int);
    assert_same_type(CUdeviceptr, unsigned long long);
    assert_same_type(CUcontext, struct CUctx_st *);
    assert_same_type(CUmodule, struct CUmod_st *);
    assert_same_type(CUfunction, struct CUfunc_st *);
    assert_same_type(CUstream, struct CUstream_st *);
    assert_same_type(CUevent, struct CUevent_st *);
    assert_same_type(CUgraph, struct CUgraph_st *);
    assert_same_type(CUgraphNode, struct CUgraphNode_st *);
    assert_same_type(CUgraphExec, struct CUgraphExec_st *);
    assert_same_type(nvrtcResult, unsigned);
    assert_same_type(nvrtcProgram, struct _nvrtcProgram *);
}

#define assert_same_place(ours, theirs)                                                            \
    assert_int_equal(offsetof(driver_kernel_node, ours), offsetof(CUDA_KERNEL_NODE_PARAMS, theirs))

static void a_kernel_node_is_laid_out_as_nvidias(void **state)
{
    (void)state;
    assert_int_equal(sizeof(driver_kernel_node), sizeof(CUDA_KERNEL_NODE_PARAMS));
    assert_same_place(function, func);
    assert_same_place(grid, gridDimX);
    assert_same_place(block, blockDimX);
    assert_same_place(shared_bytes, sharedMemBytes);
    assert_same_place(each_argument, kernelParams);
    assert_same_place(extra, extra);
    assert_same_place(kernel, kern);
    assert_same_place(context, ctx);
}

#define assert_same_member(our_type, ours, their_type, theirs)                                     \
    assert_int_equal(sizeof(our_type), sizeof(their_type));                                        \
    assert_int_equal(offsetof(our_type, ours), offsetof(their_type, theirs))

static void the_other_structs_are_laid_out_as_nvidias(void **state)
{
    (void)state;
    assert_same_member(driver_edge, from_port, CUgraphEdgeData, from_port);
    assert_same_member(driver_edge, type, CUgraphEdgeData, type);
    assert_same_member(driver_memset_node, value, CUDA_MEMSET_NODE_PARAMS, value);
    assert_same_member(driver_memset_node, element_size, CUDA_MEMSET_NODE_PARAMS, elementSize);
    assert_same_member(driver_memset_node, width, CUDA_MEMSET_NODE_PARAMS, width);
    assert_same_member(driver_memset_node, height, CUDA_MEMSET_NODE_PARAMS, height);
    assert_same_member(driver_attribute, value.numbers[0], CUlaunchAttribute, value.cooperative);
    assert_same_member(driver_attribute, value.numbers[2], CUlaunchAttribute, value.clusterDim.z);
    assert_same_member(driver_launch, block, CUlaunchConfig, blockDimX);
    assert_same_member(driver_launch, shared_bytes, CUlaunchConfig, sharedMemBytes);
    assert_same_member(driver_launch, stream, CUlaunchConfig, hStream);
    assert_same_member(driver_launch, attributes, CUlaunchConfig, attrs);
    assert_same_member(driver_launch, attribute_count, CUlaunchConfig, numAttrs);
    assert_same_member(driver_array, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags);
    assert_same_member(driver_resource, memory, CUDA_RESOURCE_DESC, res.array.hArray);
    assert_same_member(driver_resource, channels, CUDA_RESOURCE_DESC, res.linear.numChannels);
    assert_same_member(driver_resource, bytes, CUDA_RESOURCE_DESC, res.linear.sizeInBytes);
    assert_same_member(driver_sampler, flags, CUDA_TEXTURE_DESC, flags);
    assert_same_member(driver_sampler, border, CUDA_TEXTURE_DESC, borderColor);
    assert_same_member(driver_copy, from.kind, CUDA_MEMCPY3D, srcMemoryType);
    assert_same_member(driver_copy, from.address, CUDA_MEMCPY3D, srcDevice);
    assert_same_member(driver_copy, to.array, CUDA_MEMCPY3D, dstArray);
    assert_same_member(driver_copy, to.pitch, CUDA_MEMCPY3D, dstPitch);
    assert_same_member(driver_copy, row_bytes, CUDA_MEMCPY3D, WidthInBytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_have_nvidias_values),
        cmocka_unit_test(functions_have_nvidias_types),
        cmocka_unit_test(symbols_are_the_current_entry_points),
        cmocka_unit_test(types_are_what_stands_in_for_them),
        cmocka_unit_test(a_kernel_node_is_laid_out_as_nvidias),
        cmocka_unit_test(the_other_structs_are_laid_out_as_nvidias),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    return EXIT_SKIPPED;
}

#endif
