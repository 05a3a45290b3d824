/* scan.cuh: running totals along the middle axis of a packed array of three dimensions.
 *
 * It is compiled after Input, Output, State, COMBINE, START, THREADS and ITEMS. A *line* is the
 * elements that one scan runs over. A block walks along its lines one tile at a time. Long lines
 * are cut into *parts*: one launch then finds the total of each part, and a second scans from
 * those. No block waits for another, so the shape alone fixes the order of operations. */

/* A float with an exponent of its own. The product of a stretch from the middle of a line may
 * overflow even though no running product does, as after a zero. */
template <class T> struct Scaled {
    T fraction;
    i64 exponent;
    Scaled() = default;
    template <class F> explicit INLINE Scaled(F x, i64 scale = 0)
    {
        fraction = x;
        int shift = (__double2hiint(fabs(fraction)) >> 20) - 1023;
        shift = max(-1000, min(shift, 1000));
        fraction = fraction * power_of_two(-shift);
        exponent = scale + shift;
    }
    static INLINE double power_of_two(int n)
    {
        return __hiloint2double((n + 1023) << 20, 0);
    }
    INLINE Scaled operator*(Scaled other) const
    {
        return Scaled(fraction * other.fraction, exponent + other.exponent);
    }
    INLINE operator T() const
    {
        int scale = max(-2000LL, min(exponent, 2000LL));
        return fraction * power_of_two(scale / 2) * power_of_two(scale - scale / 2);
    }
};

#define INFINITY __uint_as_float(0x7f800000)

typedef STATE State;
typedef Output::Stored Stored;

/* As in scan.c. A tile has THREADS * ITEMS slots. A slot's number holds, from its lowest bits up, a
 * column, a position along the line, and a row. */
struct Geometry {
    u64 rows, length, columns, part_length;
    u32 column_groups, parts, column_bits, position_bits, has_initial;
    struct {
        u64 offset; /* in the input */
        u32 row, position;
    } steps[ITEMS]; /* of the slots 0, THREADS, 2 * THREADS, ... */
};

static INLINE State combine(State a, State b)
{
    return COMBINE;
}

static INLINE State start()
{
    return State(Output::from(START));
}

static INLINE Stored finish(State x)
{
    return Output::store(Output::from((WIDE)x));
}

/* Keeps the threads of a warp in different banks. */
static INLINE u32 padded(u32 slot)
{
    return slot + slot / (sizeof(Stored) < 4 ? 32 : 128 / sizeof(Stored));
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
extern "C" __global__ void __launch_bounds__(THREADS)
    polykern_scan(const Geometry g, const Input::Stored *input, Stored *output, State *totals)
{
    __shared__ Stored tile[THREADS * ITEMS * 9 / 8];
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

    u64 at = part * g.part_length, end = min(at + g.part_length, g.length);
    for (; at < end; at += span) {
        int left = (int)min(end - at, (u64)span) - (int)position;
        u64 offset = (row * g.length + at + position) * g.columns + my_column;
        Output::Value items[ITEMS];
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            bool exists = g.steps[i].row < rows_left && (int)g.steps[i].position < left;
            items[i] = Output::from(
                Input::load(exists ? input[offset + g.steps[i].offset] : Input::Stored()));
        }
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            tile[padded(t + i * THREADS)] = Output::store(items[i]);
        __syncthreads();

        /* From here on, a thread has ITEMS neighbours of one line. */
        u32 first = (t - column) * ITEMS + column;
        if (output)
            sum = start();
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            items[i] = Output::load(tile[padded(first + i * width)]);
            sum = combine(sum, State(items[i]));
        }
        if (!output) {
            __syncthreads();
            continue;
        }
        State all;
        sum = combine(carry, scan_lanes(sum, lane, lanes, width, &all));
        carry = combine(carry, all);
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            sum = combine(sum, State(items[i]));
            tile[padded(first + i * width)] = finish(sum);
        }
        __syncthreads();
        u64 gap = g.has_initial ? g.columns : 0;
        Stored *to = output + offset + (row + 1) * gap;
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if (g.steps[i].row < rows_left && (int)g.steps[i].position < left)
                to[g.steps[i].offset + g.steps[i].row * gap] = tile[padded(t + i * THREADS)];
        }
    }
    if (!output) {
        scan_lanes(sum, lane, lanes, width, &carry);
        if (!lane)
            line_totals[part * part_stride] = carry;
    }
}
