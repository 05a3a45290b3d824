/* joining.cuh: copies up to 32 packed arrays side by side, in one launch. `Element` is defined. */

/* Counted in elements. Part n has the columns from starts[n] up to starts[n + 1] of each row. */
struct Columns {
    u64 rows, pitch;
    u32 starts[33];
};

/* Each part is a parameter of its own, so that its access is inferred. */
#define FOUR(X, n) X(n, 0) X(n, 1) X(n, 2) X(n, 3)
#define PARTS(X)                                                                                   \
    FOUR(X, 0) FOUR(X, 1) FOUR(X, 2) FOUR(X, 3) FOUR(X, 4) FOUR(X, 5) FOUR(X, 6) FOUR(X, 7)
#define DECLARE(n, k) , const Element *part##n##k
#define CHOOSE(n, k)                                                                               \
    if (blockIdx.y == 4 * n + k) {                                                                 \
        from = part##n##k;                                                                         \
        start = columns.starts[4 * n + k];                                                         \
        end = columns.starts[4 * n + k + 1];                                                       \
    }

extern "C" __global__ void polykern_concat(Element *to, const Columns columns PARTS(DECLARE))
{
    const Element *from = part00;
    u32 start = 0, end = 0;
    PARTS(CHOOSE)
    u32 width = end - start, at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < columns.rows * width)
        to[at / width * columns.pitch + start + at % width] = from[at];
}
