// y = A x for a CSR matrix. Each warp claims 8 rows at a time from *next_row, which the caller
// zeroes, and 4 lanes share a row. Blocks must be whole warps.
//
// Invariant: all lanes leave the loop together, so every shuffle and barrier has all 32 lanes.

const int LANES_PER_ROW = 4;
const int ROWS_PER_WARP = 32 / LANES_PER_ROW;
const int MAX_BLOCK = 1024;

template <typename Value>
__device__ void multiply(float *y, unsigned *next_row, const int *offsets, const int *columns,
                         const Value *values, const float *x, int rows)
{
    __shared__ int bounds[MAX_BLOCK / LANES_PER_ROW][2];
    int lane = threadIdx.x % 32;
    int team = threadIdx.x / LANES_PER_ROW;
    int member = threadIdx.x % LANES_PER_ROW;

    for (;;) {
        unsigned first = 0;
        if (lane == 0)
            first = atomicAdd(next_row, ROWS_PER_WARP);
        first = __shfl_sync(0xffffffff, first, 0);
        if (first >= (unsigned)rows)
            return;

        long long row = (long long)first + lane / LANES_PER_ROW;
        if (member < 2)
            bounds[team][member] = row < rows ? offsets[row + member] : 0;
        __syncwarp();
        long long begin = bounds[team][0], end = bounds[team][1];
        __syncwarp();

        float part = 0;
        for (long long k = begin + member; k < end; k += LANES_PER_ROW)
            part += values[k] * x[columns[k]];
        for (int offset = LANES_PER_ROW / 2; offset > 0; offset /= 2)
            part += __shfl_down_sync(0xffffffff, part, offset, LANES_PER_ROW);
        if (member == 0 && row < rows)
            y[row] = part;
    }
}

extern "C" __global__ void spmv_int(float *y, int *next_row, const int *offsets, const int *columns,
                                    const int *values, const float *x, int rows)
{
    multiply(y, (unsigned *)next_row, offsets, columns, values, x, rows);
}

extern "C" __global__ void spmv_float(float *y, int *next_row, const int *offsets,
                                      const int *columns, const float *values, const float *x,
                                      int rows)
{
    multiply(y, (unsigned *)next_row, offsets, columns, values, x, rows);
}
