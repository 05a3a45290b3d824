// b1, difference of squares. It also uses sum_differences from reduce.cu.

// A grid-stride loop, in 64 bits so that the last step cannot overflow.
#define FOR_EACH(i, count, axis)                                                                   \
    for (long long i = blockIdx.axis * (long long)blockDim.axis + threadIdx.axis; i < (count);     \
         i += (long long)gridDim.axis * blockDim.axis)

extern "C" __global__ void square(float *y, const float *x, int n)
{
    FOR_EACH(i, n, x)
        y[i] = x[i] * x[i];
}
