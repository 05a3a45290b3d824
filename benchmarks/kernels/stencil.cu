// A step of heat diffusion over a row-major square, outside which the temperature is 0.

extern "C" __global__ void diffuse(float *out, const float *in, int side, float rate)
{
    for (int i = blockIdx.y * blockDim.y + threadIdx.y; i < side; i += gridDim.y * blockDim.y) {
        for (int j = blockIdx.x * blockDim.x + threadIdx.x; j < side; j += gridDim.x * blockDim.x) {
            long long at = (long long)i * side + j;
            float vertical = (i > 0 ? in[at - side] : 0) + (i + 1 < side ? in[at + side] : 0);
            float horizontal = (j > 0 ? in[at - 1] : 0) + (j + 1 < side ? in[at + 1] : 0);
            out[at] = in[at] + rate * (vertical + horizontal - 4 * in[at]);
        }
    }
}
