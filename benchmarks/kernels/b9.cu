// b9, conjugate gradient. It also uses spmv_float from spmv.cu and dot from reduce.cu.

// A grid-stride loop, in 64 bits so that the last step cannot overflow.
#define FOR_EACH(i, count, axis)                                                                   \
    for (long long i = blockIdx.axis * (long long)blockDim.axis + threadIdx.axis; i < (count);     \
         i += (long long)gridDim.axis * blockDim.axis)

// out = x + a y, where `out` may be x or y.
extern "C" __global__ void add_scaled(float *out, const float *x, float a, const float *y, int n)
{
    FOR_EACH(i, n, x)
        out[i] = x[i] + a * y[i];
}

extern "C" __global__ void copy(float *out, const float *x, int n)
{
    FOR_EACH(i, n, x)
        out[i] = x[i];
}
