// Dense and sparse linear algebra, and graphs.
constexpr unsigned FULL = 0xffffffff;

template <int TILE>
__global__ void product_tiled(const float *a, const float *b, float *c, int m, int n, int k)
{
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y,
        column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < k; start += TILE) {
        left[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
        right[y][x] = column < n && start + y < k ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < TILE; i++)
            sum += left[y][i] * right[i][x];
        __syncthreads();
    }
    if (row < m && column < n)
        c[row * n + column] = sum;
}
template __global__ void product_tiled<16>(const float *, const float *, float *, int, int, int);

// A block makes 32 x 32 of the result, and a thread 4 x 4 of that.
__global__ void __launch_bounds__(64)
    product_in_registers(const float *a, const float *b, float *c, int n)
{
    __shared__ __align__(16) float left[8][32], right[8][32];
    int t = threadIdx.x, x = t % 8 * 4, y = t / 8 * 4;
    float sums[4][4] = {};
    for (int start = 0; start < n; start += 8) {
        float4 q = *reinterpret_cast<const float4 *>(
            &a[(blockIdx.y * 32 + t / 2) * n + start + t % 2 * 4]);
        left[t % 2 * 4][t / 2] = q.x;
        left[t % 2 * 4 + 1][t / 2] = q.y;
        left[t % 2 * 4 + 2][t / 2] = q.z;
        left[t % 2 * 4 + 3][t / 2] = q.w;
        (float4 &)right[t / 8][x] = (const float4 &)b[(start + t / 8) * n + blockIdx.x * 32 + x];
        __syncthreads();
#pragma unroll 2
        for (int k = 0; k < 8; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++)
                    sums[i][j] = fmaf(left[k][y + i], right[k][x + j], sums[i][j]);
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        (float4 &)c[(blockIdx.y * 32 + y + i) * n + blockIdx.x * 32 + x] =
            make_float4(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
}

__global__ void product_int8(const char4 *a, const char4 *b_transposed, int *c, int quads)
{
    int sum = 0;
    for (int k = 0; k < quads; k++)
        sum = __dp4a(a[blockIdx.x * quads + k], b_transposed[threadIdx.x * quads + k], sum);
    c[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void transpose(const float *in, float *out, int rows, int columns)
{
    __shared__ float tile[32][33];
    int x = blockIdx.x * 32, y = blockIdx.y * 32, t = threadIdx.x;
    for (int j = threadIdx.y; j < 32; j += blockDim.y)
        if (y + j < rows && x + t < columns)
            tile[j][t] = in[(y + j) * columns + x + t];
    __syncthreads();
    for (int j = threadIdx.y; j < 32; j += blockDim.y)
        if (x + j < columns && y + t < rows)
            out[(x + j) * rows + y + t] = tile[t][j];
}

__global__ void cholesky(double *matrices)
{
    __shared__ double a[12][12];
    int row = threadIdx.y, column = threadIdx.x;
    double &element = matrices[(blockIdx.x * 12 + row) * 12 + column];
    a[row][column] = element;
    for (int k = 0; k < 12; k++) {
        __syncthreads();
        double pivot = sqrt(a[k][k]);
        __syncthreads();
        if (column == k && row >= k)
            a[row][k] /= pivot;
        __syncthreads();
        if (column > k && row >= column)
            a[row][column] -= a[row][k] * a[column][k];
    }
    element = row >= column ? a[row][column] : 0;
}

// Parallel cyclic reduction. An equation is (below, diagonal, above, right-hand side).
__global__ void tridiagonal(const float4 *equations, float *x)
{
    extern __shared__ float4 rows[];
    int t = threadIdx.x, n = blockDim.x;
    const float4 identity = {0, 1, 0, 0};
    float4 e = equations[t];
    for (int gap = 1; gap < n; gap *= 2) {
        rows[t] = e;
        __syncthreads();
        float4 up = t >= gap ? rows[t - gap] : identity,
               down = t + gap < n ? rows[t + gap] : identity;
        float p = e.x / up.y, q = e.z / down.y;
        e = {-p * up.x, e.y - p * up.z - q * down.x, -q * down.z, e.w - p * up.w - q * down.w};
        __syncthreads();
    }
    x[t] = e.w / e.y;
}

__global__ void spmv_row_a_thread(int rows, const int *starts, const int *columns,
                                  const float *values, const float *x, float *y)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) {
        float sum = 0;
        for (int j = starts[row]; j < starts[row + 1]; j++)
            sum += values[j] * x[columns[j]];
        y[row] = sum;
    }
}

__global__ void spmv_row_a_group(int rows, const int *starts, const int *columns,
                                 const float *values, const float *x, float *y)
{
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 8, lane = threadIdx.x % 8;
    if (row >= rows)
        return;
    float sum = 0;
    for (int j = starts[row] + lane; j < starts[row + 1]; j += 8)
        sum += values[j] * __ldg(&x[columns[j]]);
    unsigned group = 0xffu << (threadIdx.x & 24);
    for (int gap = 4; gap; gap /= 2)
        sum += __shfl_down_sync(group, sum, gap, 8);
    if (lane == 0)
        y[row] = sum;
}

__global__ void spmm_coordinates(int count, const int2 *at, const double *values, const double *b,
                                 double *c)
{
    for (int j = blockIdx.x * blockDim.y + threadIdx.y; j < count; j += gridDim.x * blockDim.y)
        atomicAdd(&c[at[j].x * blockDim.x + threadIdx.x],
                  values[j] * b[at[j].y * blockDim.x + threadIdx.x]);
}

__global__ void search_frontier(const int *starts, const int *edges, int *depths,
                                const int *frontier, int size, int *next, int *next_size, int depth)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= size)
        return;
    for (int j = starts[frontier[i]]; j < starts[frontier[i] + 1]; j++)
        if (atomicCAS(&depths[edges[j]], -1, depth) == -1)
            next[atomicAdd(next_size, 1)] = edges[j];
}

__global__ void shortest_paths(const int *starts, const int *edges, const int *weights, int *out)
{
    extern __shared__ int distances[];
    __shared__ bool changed;
    int v = threadIdx.x;
    distances[v] = v == blockIdx.x ? 0 : 1 << 20;
    do {
        __syncthreads();
        int mine = distances[v];
        if (v == 0)
            changed = false;
        __syncthreads();
        for (int j = starts[v]; j < starts[v + 1]; j++)
            if (atomicMin(&distances[edges[j]], mine + weights[j]) > mine + weights[j])
                changed = true; // many threads may store this same value
        __syncthreads();
    } while (changed);
    out[blockIdx.x * blockDim.x + v] = distances[v];
}

__device__ int root_of(const volatile int *parents, int v)
{
    for (int parent; (parent = parents[v]) != v;)
        v = parent;
    return v;
}

__global__ void join_components(const int2 *edges, int count, int *parents)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    while (i < count) {
        int a = root_of(parents, edges[i].x), b = root_of(parents, edges[i].y);
        if (a == b || atomicCAS(&parents[max(a, b)], max(a, b), min(a, b)) == max(a, b))
            break;
    }
}

__global__ void count_triangles(const unsigned long long *neighbours, int *counts)
{
    unsigned long long mine = neighbours[threadIdx.x];
    int twice = 0;
    for (unsigned long long left = mine; left; left &= left - 1)
        twice += __popcll(mine & neighbours[__ffsll(left) - 1]);
    counts[threadIdx.x] = twice / 2;
}

// A warp sweeps the table's antidiagonals: lane i holds row i + 1.
__global__ void edit_distance(const char *a, const char *b, int length, int *out)
{
    int lane = threadIdx.x, cost = lane + 1, diagonal = lane;
    char letter = a[blockIdx.x * 32 + lane];
    for (int step = 0; step < length + 31; step++) {
        int column = step - lane, above = __shfl_up_sync(FULL, cost, 1);
        if (column < 0 || column >= length)
            continue;
        if (lane == 0)
            above = column + 1;
        cost = min(min(above, cost) + 1, diagonal + (letter != b[column]));
        diagonal = above;
    }
    if (lane == 31)
        out[blockIdx.x] = cost;
}
