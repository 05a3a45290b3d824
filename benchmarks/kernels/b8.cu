// b8, image sharpening. Images are row-major squares, and pixels outside them count as 0.

// A grid-stride loop, in 64 bits so that the last step cannot overflow.
#define FOR_EACH(i, count, axis)                                                                   \
    for (long long i = blockIdx.axis * (long long)blockDim.axis + threadIdx.axis; i < (count);     \
         i += (long long)gridDim.axis * blockDim.axis)

// Every thread of a 2-D block calls this, to copy `count` weights into shared memory.
__device__ void share(float *shared, const float *weights, int count)
{
    for (int k = threadIdx.y * blockDim.x + threadIdx.x; k < count; k += blockDim.x * blockDim.y)
        shared[k] = weights[k];
    __syncthreads();
}

__device__ float correlate(const float *image, int side, long long row, long long column,
                           const float *filter, int diameter)
{
    float total = 0;
    for (int a = 0; a < diameter; a++) {
        for (int b = 0; b < diameter; b++) {
            long long i = row + a - diameter / 2, j = column + b - diameter / 2;
            if (i >= 0 && i < side && j >= 0 && j < side)
                total += filter[a * diameter + b] * image[i * side + j];
        }
    }
    return total;
}

// Needs 4 diameter^2 bytes of dynamic shared memory.
extern "C" __global__ void blur(float *out, const float *image, int side, const float *filter,
                                int diameter)
{
    extern __shared__ float shared_filter[];
    share(shared_filter, filter, diameter * diameter);
    FOR_EACH(i, side, y) {
        FOR_EACH(j, side, x)
            out[i * side + j] = correlate(image, side, i, j, shared_filter, diameter);
    }
}

extern "C" __global__ void sobel(float *out, const float *image, int side)
{
    __shared__ float down[9], across[9];
    for (int k = threadIdx.y * blockDim.x + threadIdx.x; k < 9; k += blockDim.x * blockDim.y) {
        int a = k / 3 - 1, b = k % 3 - 1;
        down[k] = a * (2 - b * b);
        across[k] = b * (2 - a * a);
    }
    __syncthreads();
    FOR_EACH(i, side, y) {
        FOR_EACH(j, side, x) {
            float dy = correlate(image, side, i, j, down, 3);
            float dx = correlate(image, side, i, j, across, 3);
            out[i * side + j] = sqrtf(dx * dx + dy * dy);
        }
    }
}

template <bool Largest> __device__ float pick(float a, float b)
{
    return Largest ? fmaxf(a, b) : fminf(a, b);
}

// Folds x into *result. Blocks must be whole warps.
template <bool Largest> __device__ void fold_extreme(float *result, const float *x, int n)
{
    if (n <= 0)
        return;
    float best = x[0];
    FOR_EACH(i, n, x)
        best = pick<Largest>(best, x[i]);
    for (int offset = 16; offset > 0; offset /= 2)
        best = pick<Largest>(best, __shfl_down_sync(0xffffffff, best, offset));
    if (threadIdx.x % 32 != 0)
        return;

    // Start from a guess: a plain read would race with the other warps' swaps.
    int seen = 0, expected;
    do {
        expected = seen;
        float wanted = pick<Largest>(best, __int_as_float(expected));
        seen = atomicCAS((int *)result, expected, __float_as_int(wanted));
    } while (seen != expected);
}

extern "C" __global__ void maximum(float *result, const float *x, int n)
{
    fold_extreme<true>(result, x, n);
}

extern "C" __global__ void minimum(float *result, const float *x, int n)
{
    fold_extreme<false>(result, x, n);
}

extern "C" __global__ void stretch(float *mask, const float *low, const float *high, int n)
{
    FOR_EACH(i, n, x)
        mask[i] = fminf(1, 5 * (mask[i] - *low) / (*high - *low));
}

extern "C" __global__ void unsharp(float *out, const float *image, const float *blurred,
                                   float amount, int n)
{
    FOR_EACH(i, n, x)
        out[i] = fminf(1, fmaxf(0, (1 + amount) * image[i] - amount * blurred[i]));
}

extern "C" __global__ void blend(float *out, const float *front, const float *back,
                                 const float *mask, int n)
{
    FOR_EACH(i, n, x)
        out[i] = front[i] * mask[i] + back[i] * (1 - mask[i]);
}

extern "C" __global__ void clear(float *image, int n)
{
    FOR_EACH(i, n, x)
        image[i] = 0;
}
