// Stencils, images, particles, transforms and random numbers.
#include <cuComplex.h>
#include <math.h>
#include <stdint.h>

__constant__ float taps[9];

extern "C" __global__ void convolve_halo(const float *in, float *out, int n)
{
    __shared__ float window[96 + 8];
    int first = blockIdx.x * 96;
    for (int j = threadIdx.x; j < 96 + 8; j += 96)
        window[j] = first + j >= 4 && first + j - 4 < n ? in[first + j - 4] : 0.0f;
    __syncthreads();
    float sum = 0;
    for (int j = 0; j < 9; j++)
        sum += taps[j] * window[threadIdx.x + j];
    if (first + threadIdx.x < n)
        out[first + threadIdx.x] = sum;
}

__global__ void heat_3d(const double *in, double *out, int3 size, double rate)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y,
        z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < 1 || y < 1 || z < 1 || x >= size.x - 1 || y >= size.y - 1 || z >= size.z - 1)
        return;
    auto at = [=](int dx, int dy, int dz) {
        return in[((size_t)(z + dz) * size.y + y + dy) * size.x + x + dx];
    };
    double around =
        at(-1, 0, 0) + at(1, 0, 0) + at(0, -1, 0) + at(0, 1, 0) + at(0, 0, -1) + at(0, 0, 1);
    out[(z * size.y + y) * size.x + x] = at(0, 0, 0) + rate * (around - 6 * at(0, 0, 0));
}

__global__ void life(unsigned char *board, int steps)
{
    __shared__ unsigned char cells[18][20];
    int x = threadIdx.x, y = threadIdx.y;
    bool alive = board[y * 20 + x];
    while (steps--) {
        cells[y][x] = alive;
        __syncthreads();
        int count = -alive;
        for (int dy = 17; dy <= 19; dy++)
            for (int dx = 19; dx <= 21; dx++)
                count += cells[(y + dy) % 18][(x + dx) % 20];
        alive = count == 3 || (alive && count == 2);
        __syncthreads();
    }
    board[y * 20 + x] = alive;
}

__global__ void median_filter(const uint8_t *in, uint8_t *out, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;
    uint8_t near[9];
    for (int i = 0; i < 9; i++)
        near[i] = in[min(max(y + i / 3 - 1, 0), height - 1) * width +
                     min(max(x + i % 3 - 1, 0), width - 1)];
#pragma unroll 1
    for (int i = 0; i < 5; i++)
        for (int j = i + 1; j < 9; j++)
            if (near[j] < near[i]) {
                uint8_t smaller = near[j];
                near[j] = near[i];
                near[i] = smaller;
            }
    out[y * width + x] = near[4];
}

__global__ void to_grey(const uchar3 *in, unsigned char *out)
{
    int i = __umul24(blockIdx.x, blockDim.x) + threadIdx.x;
    uchar3 p = in[i];
    out[i] = __float2uint_rn(255 * __saturatef((0.5f * p.x + p.y + 0.25f * p.z) / 256));
}

// The intrinsics are never fused, so the counts are the same everywhere.
__global__ void mandelbrot(const float2 *points, int *counts)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, count = 0;
    float2 c = points[i], z = c;
    for (; count < 50; count++) {
        float xx = __fmul_rn(z.x, z.x), yy = __fmul_rn(z.y, z.y);
        if (xx + yy > 4)
            break;
        z = make_float2(xx - yy + c.x, __fmul_rn(2 * z.x, z.y) + c.y);
    }
    counts[i] = count;
}

inline __host__ __device__ float3 operator-(float4 a, float4 b)
{
    return make_float3(a.x - b.x, a.y - b.y, a.z - b.z);
}

__global__ void n_body(const float4 *bodies, float3 *accelerations, int n)
{
    extern __shared__ float4 tile[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 me = bodies[i];
    float3 sum = {0, 0, 0};
    for (int start = 0; start < n; start += blockDim.x) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
#pragma unroll 4
        for (int j = 0; j < blockDim.x; j++) {
            float3 d = tile[j] - me;
            float inverse = rsqrtf(d.x * d.x + d.y * d.y + d.z * d.z + 0.1f);
            float pull = tile[j].w * inverse * inverse * inverse;
            sum.x += d.x * pull, sum.y += d.y * pull, sum.z += d.z * pull;
        }
        __syncthreads();
    }
    accelerations[i] = sum;
}

struct Market {
    double rate, volatility;
};

__global__ void black_scholes(Market m, const double *spot, const double *years, double *calls)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double spread = m.volatility * sqrt(years[i]);
    double d = (log(spot[i]) + m.rate * years[i]) / spread + spread / 2;
    calls[i] = spot[i] * normcdf(d) - exp(-m.rate * years[i]) * normcdf(d - spread);
}

__global__ void nearest_centre(const float *points, const float *centres, int k, int *labels,
                               int *sizes)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, label = -1;
    float least = INFINITY;
    for (int c = 0; c < k; c++) {
        float distance = 0;
        for (int axis = 0; axis < 3; axis++)
            distance += fabsf(points[3 * i + axis] - centres[3 * c + axis]);
        if (distance < least)
            least = distance, label = c;
    }
    atomicAdd(&sizes[labels[i] = label], 1);
}

__global__ void fft_256(cuFloatComplex *data)
{
    __shared__ cuFloatComplex x[256];
    int t = threadIdx.x;
    data += blockIdx.x * 256;
    for (int i = t; i < 256; i += 128)
        x[__brev(i) >> 24] = data[i];
    for (int span = 1; span < 256; span *= 2) {
        __syncthreads();
        int k = t & (span - 1), i = 2 * (t - k) + k;
        cuFloatComplex turn;
        sincospif(-(float)k / span, &turn.y, &turn.x);
        cuFloatComplex even = x[i], odd = cuCmulf(turn, x[i + span]);
        x[i] = cuCaddf(even, odd);
        x[i + span] = cuCsubf(even, odd);
    }
    __syncthreads();
    data[t] = x[t];
    data[t + 128] = x[t + 128];
}

__global__ void philox(uint4 *counters, uint2 key)
{
    uint4 &slot = counters[blockIdx.x * blockDim.x + threadIdx.x], c = slot;
    for (int round = 0; round < 10; round++, key.x += 0x9e3779b9, key.y += 0xbb67ae85)
        c = make_uint4(__umulhi(0xcd9e8d57, c.z) ^ c.y ^ key.x, 0xcd9e8d57 * c.z,
                       __umulhi(0xd2511f53, c.x) ^ c.w ^ key.y, 0xd2511f53 * c.x);
    slot = c;
}

class Xorshift
{
    uint64_t state;

  public:
    __device__ explicit Xorshift(uint64_t seed) : state(seed)
    {
    }
    __device__ float uniform()
    {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        return ((state >> 40) + 1) * 0x1p-24f;
    }
};

__global__ void box_muller(const uint64_t *seeds, float2 *normals)
{
    Xorshift random(seeds[threadIdx.x]);
    float radius = sqrtf(-2 * logf(random.uniform())), angle = 2 * (float)M_PI * random.uniform();
    normals[threadIdx.x] = {radius * cosf(angle), radius * __sinf(angle)};
}

__global__ void modular_power(uint64_t *bases, uint64_t exponent, uint64_t modulus)
{
    uint64_t base = bases[threadIdx.x] % modulus, result = 1;
    for (; exponent; exponent >>= 1, base = (unsigned __int128)base * base % modulus)
        if (exponent & 1)
            result = (unsigned __int128)result * base % modulus;
    bases[threadIdx.x] = result;
}

__global__ void crc32(const uint8_t *messages, int length, uint32_t *out)
{
    __shared__ uint32_t table[256];
    for (uint32_t i = threadIdx.x; i < 256; i += blockDim.x) {
        uint32_t c = i;
        for (int bit = 0; bit < 8; bit++)
            c = c & 1 ? 0xedb88320 ^ c >> 1 : c >> 1;
        table[i] = c;
    }
    __syncthreads();
    uint32_t crc = ~0u;
    for (const uint8_t *p = messages + threadIdx.x * length, *end = p + length; p != end; p++)
        crc = table[(crc ^ *p) & 255] ^ crc >> 8;
    out[threadIdx.x] = ~crc;
}
