// b10, a convolutional network with two towers. It also uses dot from reduce.cu.
//
// Activations are channel-last squares. A layer leaves the border of its output unwritten, and
// the next layer reads it, so outputs must start as zeros.

// A grid-stride loop, in 64 bits so that the last step cannot overflow.
#define FOR_EACH(i, count, axis)                                                                   \
    for (long long i = blockIdx.axis * (long long)blockDim.axis + threadIdx.axis; i < (count);     \
         i += (long long)gridDim.axis * blockDim.axis)

// 3x3 with stride 2, then ReLU. The weights are [output][row][column][input], and take
// 36 * inputs * outputs bytes of dynamic shared memory.
extern "C" __global__ void convolve(float *out, const float *in, const float *weights, int side,
                                    int inputs, int outputs)
{
    extern __shared__ float shared_weights[];
    for (int k = threadIdx.y * blockDim.x + threadIdx.x; k < 9 * inputs * outputs;
         k += blockDim.x * blockDim.y)
        shared_weights[k] = weights[k];
    __syncthreads();

    int out_side = side / 2;
    FOR_EACH(i, out_side - 1, y) {
        FOR_EACH(j, out_side - 1, x) {
            for (int m = 0; m < outputs; m++) {
                float total = 0;
                for (int tap = 0; tap < 9; tap++) {
                    const float *pixel = in + ((2 * i + tap / 3) * side + 2 * j + tap % 3) * inputs;
                    for (int l = 0; l < inputs; l++)
                        total += shared_weights[(m * 9 + tap) * inputs + l] * pixel[l];
                }
                out[(i * out_side + j) * outputs + m] = fmaxf(0, total);
            }
        }
    }
}

// The mean of each 5x5 window.
extern "C" __global__ void pool(float *out, const float *in, int side, int channels)
{
    int out_side = side / 5;
    FOR_EACH(i, out_side - 2, z) {
        FOR_EACH(j, out_side - 2, y) {
            FOR_EACH(l, channels, x) {
                float total = 0;
                for (int tap = 0; tap < 25; tap++)
                    total += in[((5 * i + tap / 5) * side + 5 * j + tap % 5) * channels + l];
                out[(i * out_side + j) * channels + l] = total / 25;
            }
        }
    }
}

// Each input has n elements.
extern "C" __global__ void concatenate(float *out, const float *first, const float *second, int n)
{
    FOR_EACH(i, n, x) {
        out[i] = first[i];
        out[n + i] = second[i];
    }
}
