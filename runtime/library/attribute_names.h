/* attribute_names.h: a device's integer properties, by their numbers in CUDA. */
#ifndef LIBRARY_ATTRIBUTE_NAMES_H
#define LIBRARY_ATTRIBUTE_NAMES_H

// clang-format off
static const char *const attribute_names[] = {
    [1] = "maxThreadsPerBlock", [2] = "maxBlockDimX", [3] = "maxBlockDimY", [4] = "maxBlockDimZ",
    [5] = "maxGridDimX", [6] = "maxGridDimY", [7] = "maxGridDimZ", [8] = "maxSharedMemoryPerBlock",
    [9] = "totalConstantMemory", [10] = "warpSize", [11] = "maxPitch",
    [12] = "maxRegistersPerBlock", [13] = "clockRate", [14] = "textureAlignment",
    [15] = "gpuOverlap", [16] = "multiProcessorCount", [17] = "kernelExecTimeout",
    [18] = "integrated", [19] = "canMapHostMemory", [20] = "computeMode",
    [21] = "maxTexture1DWidth", [22] = "maxTexture2DWidth", [23] = "maxTexture2DHeight",
    [24] = "maxTexture3DWidth", [25] = "maxTexture3DHeight", [26] = "maxTexture3DDepth",
    [27] = "maxTexture2DLayeredWidth", [28] = "maxTexture2DLayeredHeight",
    [29] = "maxTexture2DLayeredLayers", [30] = "surfaceAlignment", [31] = "concurrentKernels",
    [32] = "eccEnabled", [33] = "pciBusId", [34] = "pciDeviceId", [35] = "tccDriver",
    [36] = "memoryClockRate", [37] = "globalMemoryBusWidth", [38] = "l2CacheSize",
    [39] = "maxThreadsPerMultiProcessor", [40] = "asyncEngineCount", [41] = "unifiedAddressing",
    [42] = "maxTexture1DLayeredWidth", [43] = "maxTexture1DLayeredLayers",
    [45] = "maxTexture2DGatherWidth", [46] = "maxTexture2DGatherHeight",
    [47] = "maxTexture3DWidthAlt", [48] = "maxTexture3DHeightAlt", [49] = "maxTexture3DDepthAlt",
    [50] = "pciDomainId", [51] = "texturePitchAlignment", [52] = "maxTextureCubemapWidth",
    [53] = "maxTextureCubemapLayeredWidth", [54] = "maxTextureCubemapLayeredLayers",
    [55] = "maxSurface1DWidth", [56] = "maxSurface2DWidth", [57] = "maxSurface2DHeight",
    [58] = "maxSurface3DWidth", [59] = "maxSurface3DHeight", [60] = "maxSurface3DDepth",
    [61] = "maxSurface1DLayeredWidth", [62] = "maxSurface1DLayeredLayers",
    [63] = "maxSurface2DLayeredWidth", [64] = "maxSurface2DLayeredHeight",
    [65] = "maxSurface2DLayeredLayers", [66] = "maxSurfaceCubemapWidth",
    [67] = "maxSurfaceCubemapLayeredWidth", [68] = "maxSurfaceCubemapLayeredLayers",
    [69] = "maxTexture1DLinearWidth", [70] = "maxTexture2DLinearWidth",
    [71] = "maxTexture2DLinearHeight", [72] = "maxTexture2DLinearPitch",
    [73] = "maxTexture2DMipmappedWidth", [74] = "maxTexture2DMipmappedHeight",
    [75] = "computeCapabilityMajor", [76] = "computeCapabilityMinor",
    [77] = "maxTexture1DMipmappedWidth", [78] = "streamPrioritiesSupported",
    [79] = "globalL1CacheSupported", [80] = "localL1CacheSupported",
    [81] = "maxSharedMemoryPerMultiprocessor", [82] = "maxRegistersPerMultiprocessor",
    [83] = "managedMemory", [84] = "isMultiGpuBoard", [85] = "multiGpuBoardGroupID",
    [86] = "hostNativeAtomicSupported", [87] = "singleToDoublePrecisionPerfRatio",
    [88] = "pageableMemoryAccess", [89] = "concurrentManagedAccess",
    [90] = "computePreemptionSupported", [91] = "canUseHostPointerForRegisteredMem",
    [95] = "cooperativeLaunch", [96] = "cooperativeMultiDeviceLaunch",
    [97] = "maxSharedMemoryPerBlockOptin", [98] = "canFlushRemoteWrites",
    [99] = "hostRegisterSupported", [100] = "pageableMemoryAccessUsesHostPageTables",
    [101] = "directManagedMemAccessFromHost",
};
// clang-format on

#endif
