/* scan.cuh: running totals along the middle axis of a packed array of three dimensions.
 *
 * It is compiled after Input, Output, Wide, STATE, COMBINE, START, THREADS and ITEMS. A *line* is
 * the elements that one scan runs over. A block walks along its lines one tile at a time. Long
 * lines are cut into *parts*: one launch then finds the total of each part, and a second scans from
 * those. No block waits for another, so the shape alone fixes the order of operations. */

#define INFINITY __uint_as_float(0x7f800000)
#define NAN __uint_as_float(0x7fc00000)

/* A number of the first argument's type whose parts are all x. An integer saturates. */
template <class T> static INLINE T filled(T, float x)
{
    if constexpr ((T)0.5 == 0)
        return Integer<T>::from(x);
    else
        return x;
}
template <class T> static INLINE Complex<T> filled(Complex<T>, float x)
{
    return {x, x};
}

static INLINE double size_of(double x)
{
    return fabs(x);
}
static INLINE double size_of(Complex<double> z)
{
    return fmax(fabs(z.re), fabs(z.im));
}

/* x * 2^n, for an n that is a normal exponent. */
static INLINE double shifted(double x, int n)
{
    return x * __hiloint2double((n + 1023) << 20, 0);
}
static INLINE Complex<double> shifted(Complex<double> z, int n)
{
    return {shifted(z.re, n), shifted(z.im, n)};
}

/* A float with an exponent of its own. The product of a stretch from the middle of a line may
 * overflow even though no running product does, as after a zero. */
template <class T> struct Scaled {
    T fraction;
    i64 exponent;
    Scaled() = default;
    explicit INLINE Scaled(T x, i64 scale = 0)
    {
        int n = max(-1000, min((__double2hiint(size_of(x)) >> 20 & 2047) - 1023, 1000));
        fraction = shifted(x, -n);
        exponent = scale + n;
    }
    INLINE Scaled operator*(Scaled other) const
    {
        return Scaled(fraction * other.fraction, exponent + other.exponent);
    }
    INLINE operator T() const
    {
        int n = max(-2000LL, min(exponent, 2000LL));
        return shifted(shifted(fraction, n / 2), n - n / 2);
    }
};

typedef STATE State;
typedef Output::Stored Stored;

/* As in scan.c. A tile has THREADS * ITEMS slots. A slot's number holds, from its lowest bits up, a
 * column, a position along the line, and a row. */
struct Geometry {
    u64 rows, length, columns, part_length;
    u32 column_groups, parts, column_bits, position_bits, has_initial;
    struct {
        u64 from, to; /* in bytes */
        u32 row, position;
    } steps[ITEMS]; /* of the slots 0, THREADS, 2 * THREADS, ... */
};

static INLINE State combine(State a, State b)
{
    return COMBINE;
}

static INLINE State start()
{
    return State(Wide(START));
}

static INLINE Stored finish(State x)
{
    return Output::store(Output::from((Wide)x));
}

/* The `lanes` threads of a line are `stride` apart. Gives the total of the lanes before this one,
 * and stores that of them all. */
static INLINE State scan_lanes(State mine, u32 lane, u32 lanes, u32 stride, State *all)
{
    __shared__ State shared[2][THREADS];
    u32 t = threadIdx.x, side = 0;
    for (u32 distance = 1;; distance *= 2, side ^= 1) {
        shared[side][t] = mine;
        __syncthreads();
        if (distance == lanes)
            break;
        if (lane >= distance)
            mine = combine(shared[side][t - distance * stride], mine);
    }
    *all = shared[side][t + (lanes - 1 - lane) * stride];
    return lane ? shared[side][t - stride] : start();
}

/* With no `output`, it writes `totals`. */
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    polykern_scan(const Geometry g, const Input::Stored *input, Stored *output, State *totals)
{
    __shared__ Stored tile[THREADS * (ITEMS + 1)];
    u32 t = threadIdx.x, width = 1 << g.column_bits, span = 1 << g.position_bits;
    u32 lanes = span / ITEMS, lane = (t >> g.column_bits) & (lanes - 1);
    u32 row_bits = g.column_bits + g.position_bits, column = t & (width - 1);

    /* The first launch runs backwards, so that the second finds its first tiles in the cache. */
    u32 block = output ? blockIdx.x : gridDim.x - 1 - blockIdx.x;
    u32 group = block % g.column_groups, part = block / g.column_groups % g.parts;
    u64 first_row = (u64)(block / g.column_groups / g.parts) * (THREADS * ITEMS >> row_bits);
    u64 my_column = (u64)group * width + column, row = first_row + (t >> row_bits);
    u32 position = (t >> g.column_bits) & (span - 1);
    u32 rows_left = my_column < g.columns && row < g.rows ? min(g.rows - row, 1ULL << 30) : 0;

    State carry = start(), sum = start();
    State *line_totals = totals + (u64)(block - part * g.column_groups) * (THREADS / lanes) +
                         (t >> g.column_bits) / lanes * width + column;
    u64 part_stride = (u64)g.column_groups * (THREADS / lanes);
    if (output && part) {
        for (u32 earlier = lane; earlier < part; earlier += lanes)
            sum = combine(sum, line_totals[earlier * part_stride]);
        scan_lanes(sum, lane, lanes, width, &carry);
    }

    /* A thread loads and stores slots that are THREADS apart, but scans ITEMS neighbours of one
     * line. A gap after those keeps the threads of a warp in different banks. */
    u32 gap = width < 32 ? width : 0, pitch = THREADS + (gap ? THREADS / ITEMS : 0);
    Stored *spread = tile + t + (t >> g.column_bits) / ITEMS * gap;
    Stored *neighbours = tile + (t - column) * ITEMS + (t >> g.column_bits) * gap + column;

    u64 at = part * g.part_length, end = min(at + g.part_length, g.length);
    for (; at < end; at += span) {
        int left = (int)min(end - at, (u64)span) - (int)position;
        auto exists = [&](int i) {
            return (g.steps[i].row < rows_left) & ((int)g.steps[i].position < left);
        };
        u64 offset = (row * g.length + at + position) * g.columns + my_column;
        const char *from = (const char *)(input + offset);
        Input::Stored loaded[ITEMS];
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            loaded[i] =
                exists(i) ? *(const Input::Stored *)(from + g.steps[i].from) : Input::Stored();
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            spread[i * pitch] = Output::store(Output::from(Input::load(loaded[i])));
        __syncthreads();

        if (output)
            sum = start();
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            sum = combine(sum, State(Wide(Output::load(neighbours[i * width]))));
        if (!output) {
            __syncthreads();
            continue;
        }
        State all;
        sum = combine(carry, scan_lanes(sum, lane, lanes, width, &all));
        carry = combine(carry, all);
        Stored items[ITEMS];
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            items[i] = neighbours[i * width];
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            sum = combine(sum, State(Wide(Output::load(items[i]))));
            neighbours[i * width] = finish(sum);
        }
        __syncthreads();
        char *to = (char *)(output + offset + (g.has_initial ? (row + 1) * g.columns : 0));
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            items[i] = spread[i * pitch];
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if (exists(i))
                *(Stored *)(to + g.steps[i].to) = items[i];
        }
    }
    if (!output) {
        scan_lanes(sum, lane, lanes, width, &carry);
        if (!lane)
            line_totals[part * part_stride] = carry;
    }
}
