/* rows.cuh: gathers or scatters along rows. It is compiled after SIZE, the bytes of an element. */
struct alignas(SIZE) Element {
    char bytes[SIZE];
};

extern "C" __global__ void polykern_permute(u64 count, u64 length, u64 values_length, bool scatters,
                                            const Element *values, const i64 *positions,
                                            Element *result)
{
    u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    u64 other = (count == length ? 0 : i / length * values_length) + positions[i];
    result[scatters ? other : i] = values[scatters ? i : other];
}
