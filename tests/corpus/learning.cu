// The layers of neural networks.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

constexpr unsigned FULL = 0xffffffff;

template <typename Combine> __device__ float across_warp(float x, Combine combine)
{
    for (int bit = 16; bit; bit >>= 1)
        x = combine(x, __shfl_xor_sync(FULL, x, bit));
    return x;
}

template <typename Combine> __device__ float across_block(float x, float identity, Combine combine)
{
    static __shared__ float partial[32];
    int lane = threadIdx.x % 32;
    x = across_warp(x, combine);
    __syncthreads();
    if (lane == 0)
        partial[threadIdx.x / 32] = x;
    __syncthreads();
    return across_warp(lane < blockDim.x / 32 ? partial[lane] : identity, combine);
}

struct Add {
    __device__ float operator()(float a, float b) const
    {
        return a + b;
    }
};

__global__ void softmax(float *x, int columns)
{
    x += blockIdx.x * columns;
    float top = -INFINITY, sum = 0;
    for (int c = threadIdx.x; c < columns; c += blockDim.x)
        top = fmaxf(top, x[c]);
    top = across_block(top, -INFINITY, [](float a, float b) { return fmaxf(a, b); });
    for (int c = threadIdx.x; c < columns; c += blockDim.x)
        sum += x[c] = __expf(x[c] - top);
    sum = across_block(sum, 0, Add());
    for (int c = threadIdx.x; c < columns; c += blockDim.x)
        x[c] = __fdividef(x[c], sum);
}

__global__ void cross_entropy(const float *logits, const long long *labels, float *losses,
                              int columns)
{
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    float top = -1e30f, sum = 0;
    for (int c = threadIdx.x; c < columns; c += 32) {
        float x = logits[row * columns + c], higher = fmaxf(top, x);
        sum = sum * expf(top - higher) + expf(x - higher);
        top = higher;
    }
    float highest = across_warp(top, [](float a, float b) { return a > b ? a : b; });
    sum = across_warp(sum * expf(top - highest), Add());
    if (threadIdx.x == 0)
        losses[row] = logf(sum) + highest - logits[row * columns + labels[row]];
}

__global__ void layer_norm(float *x, const float *gain, const float *bias, int columns)
{
    x += blockIdx.x * columns;
    float sum = 0, squares = 0;
    for (int c = threadIdx.x; c < columns; c += blockDim.x)
        sum += x[c];
    float mean = across_block(sum, 0, Add()) / columns;
    for (int c = threadIdx.x; c < columns; c += blockDim.x)
        squares += (x[c] - mean) * (x[c] - mean);
    float scale = rsqrtf(across_block(squares, 0, Add()) / columns + 1e-5f);
    for (int c = threadIdx.x; c < columns; c += blockDim.x)
        __stcs(x + c, (__ldcs(x + c) - mean) * scale * gain[c] + bias[c]);
}

__global__ void rms_norm_half2(half2 *x, const half2 *gain)
{
    half2 &pair = x[blockIdx.x * blockDim.x + threadIdx.x];
    float2 wide = __half22float2(pair);
    float mean = across_block(wide.x * wide.x + wide.y * wide.y, 0, Add()) / (2 * blockDim.x);
    pair = __hmul2(pair * __float2half2_rn(rsqrtf(mean)), gain[threadIdx.x]);
}

template <typename T, int N> struct alignas(sizeof(T) * N) Pack {
    T items[N];
};

__global__ void gelu_bfloat16(unsigned short *bits)
{
    auto *packs = reinterpret_cast<Pack<__nv_bfloat16, 8> *>(bits);
    auto pack = packs[threadIdx.x];
    for (auto &item : pack.items) {
        float x = __bfloat162float(item);
        item =
            __float2bfloat16(0.5f * x * (1 + tanhf(0.7978845608f * (x + 0.044715f * x * x * x))));
    }
    packs[threadIdx.x] = pack;
}

// Causal, with a running softmax over tiles of keys. A thread owns a query.
template <int D>
__global__ void attention(const float *q, const float *k, const float *v, float *out, int n)
{
    __shared__ float keys[16][D], values[16][D];
    int row = blockIdx.x * blockDim.x + threadIdx.x, head = blockIdx.y * n * D;
    float query[D], sums[D] = {}, top = -INFINITY, total = 0;
    for (int d = 0; d < D; d++)
        query[d] = q[head + row * D + d] * rsqrtf(D);
    for (int start = 0; start < (blockIdx.x + 1) * blockDim.x; start += 16) {
        __syncthreads();
        for (int i = threadIdx.x; i < 16 * D; i += blockDim.x) {
            keys[i / D][i % D] = k[head + start * D + i];
            values[i / D][i % D] = v[head + start * D + i];
        }
        __syncthreads();
#pragma unroll 1
        for (int j = 0; j < 16 && start + j <= row; j++) {
            float score = 0;
            for (int d = 0; d < D; d++)
                score += query[d] * keys[j][d];
            float higher = fmaxf(top, score), fade = __expf(top - higher),
                  weight = __expf(score - higher);
            total = total * fade + weight;
            top = higher;
            for (int d = 0; d < D; d++)
                sums[d] = sums[d] * fade + weight * values[j][d];
        }
    }
    for (int d = 0; d < D; d++)
        out[head + row * D + d] = sums[d] / total;
}
template __global__ void attention<8>(const float *, const float *, const float *, float *, int);

__global__ void rotary_embedding(float2 *x)
{
    float sine, cosine;
    sincosf(blockIdx.x * powf(10000.0f, -(float)threadIdx.x / blockDim.x), &sine, &cosine);
    float2 &p = x[blockIdx.x * blockDim.x + threadIdx.x];
    p = make_float2(p.x * cosine - p.y * sine, p.x * sine + p.y * cosine);
}

#define KERNEL_LOOP(i, n)                                                                          \
    for (long i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)

__global__ void convolve_relu(const float *in, const float *weights, float *out, int filters,
                              int channels, int side)
{
    int inner = side - 2;
    KERNEL_LOOP(i, filters * inner * inner)
    {
        int x = i % inner, y = i / inner % inner, filter = i / inner / inner;
        float sum = 0;
        for (int c = 0; c < channels; c++)
            for (int tap = 0; tap < 9; tap++)
                sum += in[(c * side + y + tap / 3) * side + x + tap % 3] *
                       weights[(filter * channels + c) * 9 + tap];
        out[i] = sum > 0 ? sum : 0;
    }
}

__global__ void adam(float *weights, const float *gradients, float *m, float *v, int n, int step)
{
    KERNEL_LOOP(i, n)
    {
        float g = gradients[i];
        m[i] = 0.9f * m[i] + 0.1f * g;
        v[i] = 0.99f * v[i] + 0.01f * g * g;
        weights[i] -=
            0.1f * m[i] / (1 - powf(0.9f, step)) / (sqrtf(v[i] / (1 - powf(0.99f, step))) + 1e-8f);
    }
}

__global__ void embedding_gradient(const int *tokens, const half *gradients, half *table)
{
    atomicAdd(&table[tokens[blockIdx.x] * blockDim.x + threadIdx.x],
              gradients[blockIdx.x * blockDim.x + threadIdx.x]);
}

__global__ void quantize_rows(const float *in, signed char *out, float *scales)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float scale = across_block(fabsf(in[i]), 0, [](float a, float b) { return max(a, b); }) / 127;
    out[i] = (signed char)rintf(in[i] / scale);
    if (threadIdx.x == 0)
        scales[blockIdx.x] = scale;
}

__global__ void product_four_bit(const unsigned *weights, const half *x, float *y)
{
    unsigned word = weights[blockIdx.x * 32 + threadIdx.x];
    float sum = 0;
    for (int j = 0; j < 8; j++)
        sum += (float)(__int2half_rn((int)(word >> 4 * j & 15) - 8) * x[threadIdx.x * 8 + j]);
    sum = across_warp(sum, Add());
    if (threadIdx.x == 0)
        y[blockIdx.x] = sum;
}
