// The micro-benchmarks' kernels.

// ---- Tiny kernels: a thread takes one element ----

extern "C" __global__ void add(float *y, const float *x, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += x[i];
}

extern "C" __global__ void offset(float *y, float amount, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += amount;
}

// These are exact and do not commute, so a lost or reordered launch changes the result.
#define MIX(name, factor)                                                                          \
    extern "C" __global__ void name(unsigned *y, const unsigned *x, int n)                         \
    {                                                                                              \
        int i = blockIdx.x * blockDim.x + threadIdx.x;                                             \
        if (i < n)                                                                                 \
            y[i] = y[i] * factor + x[i];                                                           \
    }

MIX(mix3, 3)
MIX(mix5, 5)
MIX(mix7, 7)
MIX(mix9, 9)

// ---- For checking large copies ----

extern "C" __global__ void ramp(unsigned *x, int first, int n)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        x[i] = first + i;
}

extern "C" __global__ void count_off_ramp(unsigned *count, const unsigned *x, int n)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        if (x[i] != i)
            atomicAdd(count, 1);
    }
}
