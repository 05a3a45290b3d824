// b7, HITS. It also uses spmv_int from spmv.cu and sum from reduce.cu.

// A grid-stride loop, in 64 bits so that the last step cannot overflow.
#define FOR_EACH(i, count, axis)                                                                   \
    for (long long i = blockIdx.axis * (long long)blockDim.axis + threadIdx.axis; i < (count);     \
         i += (long long)gridDim.axis * blockDim.axis)

extern "C" __global__ void divide(float *y, const float *x, const float *divisor, int n)
{
    FOR_EACH(i, n, x)
        y[i] = x[i] / *divisor;
}
