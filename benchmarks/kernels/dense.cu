// A block of rows of a dense, row-major matrix, for b9m and b11m. Append this to b9.cu.

// y = a x. A warp takes a row, so blocks must be whole warps.
extern "C" __global__ void dense_product(float *y, const float *a, const float *x, int rows,
                                         int columns)
{
    FOR_EACH(thread, 32LL * rows, x) {
        const float *row = a + thread / 32 * columns;
        float part = 0;
        for (int j = threadIdx.x % 32; j < columns; j += 32)
            part += row[j] * x[j];
        for (int offset = 16; offset > 0; offset /= 2)
            part += __shfl_down_sync(0xffffffff, part, offset);
        if (threadIdx.x % 32 == 0)
            y[thread / 32] = part;
    }
}

extern "C" __global__ void add_to_diagonal(float *a, float addend, int first_row, int rows,
                                           int columns)
{
    FOR_EACH(i, rows, x)
        a[i * columns + first_row + i] += addend;
}
