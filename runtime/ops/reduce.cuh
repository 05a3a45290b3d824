/* reduce.cuh: reductions, after device.cuh.
 *
 * No atomics are used, and the geometry alone fixes the order of operations. */

/* ---- Reducers. A thread takes its elements in rising order. ---- */

template <class T> struct Sum {
    typedef T State;
    static INLINE T start()
    {
        return 0;
    }
    static INLINE T take(T sum, T x, u64)
    {
        return sum + x;
    }
    static INLINE T merge(T a, T b)
    {
        return a + b;
    }
    static INLINE T finish(T sum, u64)
    {
        return sum;
    }
};

struct Mean : Sum<double> {
    static INLINE double finish(double sum, u64 count)
    {
        return sum / count;
    }
};

template <class T> struct Product : Sum<T> {
    static INLINE T start()
    {
        return 1;
    }
    static INLINE T take(T product, T x, u64)
    {
        return product * x;
    }
    static INLINE T merge(T a, T b)
    {
        return a * b;
    }
};

template <class T> INLINE T limit(T, bool is_top)
{
    T lowest = is_negative((T)-1) ? (T)(1ULL << (8 * sizeof(T) - 1)) : (T)0;
    return is_top ? inverted(lowest) : lowest;
}
INLINE float limit(float, bool is_top)
{
    return __uint_as_float(is_top ? 0x7f800000 : 0xff800000);
}
INLINE double limit(double, bool is_top)
{
    return limit(0.0f, is_top);
}

template <class T, bool IS_MAX> struct Extreme : Sum<T> {
    static INLINE T start()
    {
        return limit(T(), !IS_MAX);
    }
    static INLINE T take(T best, T x, u64)
    {
        return merge(best, x);
    }
    static INLINE T merge(T a, T b)
    {
        return IS_MAX ? greater(a, b) : lesser(a, b);
    }
};

/* The initial index is kept only if every element equals the initial limit. It is then correct. */
template <class T, bool IS_MAX> struct Position {
    struct State {
        T value;
        u64 index;
    };
    static INLINE bool beats(T a, T b)
    {
        return b == b && !(IS_MAX ? a <= b : a >= b);
    }
    static INLINE State start()
    {
        return {limit(T(), !IS_MAX), 0};
    }
    static INLINE State take(State best, T x, u64 index)
    {
        return beats(x, best.value) ? State{x, index} : best;
    }
    static INLINE State merge(State a, State b)
    {
        return beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index) ? b : a;
    }
    static INLINE u64 finish(State best, u64)
    {
        return best.index;
    }
};

/* ---- The two kernels ---- */

/* A thread's part: it is one of `lanes` that work on result number `row`. */
struct Share {
    u32 lanes, lane, step;
    u64 row;
    Place place;

    INLINE Share(const Geometry &g)
    {
        u32 bits = g.lane_bits, rows = BLOCK >> bits, t = threadIdx.x;
        lanes = 1 << bits;
        lane = g.lanes_are_adjacent ? t & (lanes - 1) : t / rows;
        step = g.lanes_are_adjacent ? 1 : rows;
        row = (u64)blockIdx.x * rows + (g.lanes_are_adjacent ? t >> bits : t & (rows - 1));
        place.seek<0, KEPT>(g, row);
    }
};

/* Merges the lanes. With several blocks to a result, each leaves its state in `partials`. */
template <class R, class Result, class Out, bool MAY_SPLIT>
INLINE void conclude(typename Out::Stored *out, typename R::State *partials, const Geometry &g,
                     const Share &my, typename R::State state)
{
    __shared__ typename R::State states[BLOCK];
#pragma unroll 1
    for (u32 half = my.lanes / 2; half; half /= 2) {
        if (my.lane >= half && my.lane < 2 * half)
            states[threadIdx.x] = state;
        __syncthreads();
        if (my.lane < half)
            state = R::merge(state, states[threadIdx.x + half * my.step]);
    }
    if (my.lane || my.row >= g.kept)
        return;
    if (MAY_SPLIT && gridDim.y > 1)
        partials[my.row * gridDim.y + blockIdx.y] = state;
    else
        out[my.place.offset<0, KEPT, false>(g)] =
            Out::store(Out::from(Result::from(R::finish(state, g.reduced))));
}

template <class R, int N, int COUNT, class E>
INLINE void take_packs(typename R::State &state, const E &e, const Geometry &g, Share &my,
                       u64 first)
{
    typename E::template Inputs<N> inputs[COUNT];
#pragma unroll
    for (int u = 0; u < COUNT; u++) {
        my.place.seek<KEPT, RANK>(g, first + u * my.lanes * N);
        e.load(inputs[u], g, my.place);
    }
#pragma unroll
    for (int u = 0; u < COUNT; u++) {
#pragma unroll
        for (int k = 0; k < N; k++)
            state = R::take(state, e.value(inputs[u], k, 0), first + u * my.lanes * N + k);
    }
}

template <class R, class Result, class Out, class E>
INLINE void reduce(typename Out::Stored *out, typename R::State *partials, E e, const Geometry &g)
{
    Share my(g);
    typename R::State state = R::start();
    if (my.row < g.kept) {
        u64 whole = g.reduced / WIDTH * WIDTH, tile = my.lanes * WIDTH;
        u64 i = blockIdx.y * UNROLL * tile + my.lane * WIDTH;
#pragma unroll 1
        for (; i + (UNROLL - 1) * tile < whole; i += gridDim.y * UNROLL * tile)
            take_packs<R, WIDTH, UNROLL>(state, e, g, my, i);
#pragma unroll 1
        for (; i < whole; i += tile)
            take_packs<R, WIDTH, 1>(state, e, g, my, i);
        if (WIDTH > 1 && RANK == KEPT + 1 && blockIdx.y == 0) {
#pragma unroll 1
            for (i = whole + my.lane; i < g.reduced; i += my.lanes)
                take_packs<R, 1, 1>(state, e, g, my, i);
        }
    }
    conclude<R, Result, Out, true>(out, partials, g, my, state);
}

template <class R, class Result, class Out>
INLINE void merge(typename Out::Stored *out, const typename R::State *partials, const Geometry &g)
{
    Share my(g);
    typename R::State state = R::start();
    /* Few threads run this, so it is bound by latency: each batch costs the time of one load. */
    const int BATCH = sizeof state > 8 ? 8 : 16;
    const u32 parts = my.row < g.kept ? g.parts : 0;
#pragma unroll 1
    for (u32 first = my.lane; first < parts; first += BATCH * my.lanes) {
        typename R::State batch[BATCH];
#pragma unroll
        for (int u = 0; u < BATCH; u++)
            batch[u] = partials[my.row * parts + min(first + u * my.lanes, parts - 1)];
#pragma unroll
        for (int u = 0; u < BATCH; u++)
            state = R::merge(state, first + u * my.lanes < parts ? batch[u] : R::start());
    }
    conclude<R, Result, Out, false>(out, nullptr, g, my, state);
}
