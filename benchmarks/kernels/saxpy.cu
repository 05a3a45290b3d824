// y = a x + y.
extern "C" __global__ void saxpy(float *y, const float *x, float a, int n)
{
    for (long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x; i < n;
         i += (long long)gridDim.x * blockDim.x)
        y[i] = a * x[i] + y[i];
}
