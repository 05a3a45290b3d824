/* reduce.cuh: reductions, after walk.cuh.
 *
 * No atomics are used, and the geometry alone fixes the order of operations. */

/* ---- Reducers. A thread takes its elements in rising order. ---- */

template <class T> struct Sum {
    typedef T Item, State;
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

template <class T> struct Mean : Sum<T> {
    static INLINE T finish(T sum, u64 count)
    {
        return sum / (double)count;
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
template <class T> INLINE Complex<T> limit(Complex<T>, bool is_top)
{
    return {limit(T(), is_top), limit(T(), is_top)};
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
    typedef T Item;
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

/* The mean and the variance, in one pass. The sums are of distances from one of the elements, so
 * they do not cancel if the mean is large. */
template <class T> struct Moments {
    typedef T Item;
    struct State {
        double sum, squares;
        u64 count;
        T origin;
    };
    static INLINE State start()
    {
        return {};
    }
    static INLINE State take(State s, T x, u64)
    {
        T origin = s.count ? s.origin : x;
        double distance = x - origin;
        return {s.sum + distance, fma(distance, distance, s.squares), s.count + 1, origin};
    }
    static INLINE State merge(State a, State b)
    {
        T origin = a.count ? a.origin : b.origin;
        double shift = (double)b.origin - origin, moved = fma((double)b.count, shift, b.sum);
        return {a.sum + moved, a.squares + fma(shift, b.sum + moved, b.squares), a.count + b.count,
                origin};
    }
    static INLINE Complex<double> finish(State s, u64 count)
    {
        double share = 1 / (double)count, offset = s.sum * share;
        return {s.origin + offset, fma(-offset, s.sum, s.squares) * share};
    }
};

/* For x <= 0. Only the smallest results are less exact than exp's, and they add little to a sum. */
INLINE float quick_exp(float x)
{
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f));
    return x;
}
INLINE double quick_exp(double x)
{
    return exp(x);
}

/* The greatest element, and the sum of exp(x - greatest), in one pass. */
template <class T> struct Exponentials {
    typedef T Item;
    struct State {
        T greatest, sum;
    };
    /* It is finite, because -inf less -inf would be NaN. */
    static INLINE State start()
    {
        return {(T)(sizeof(T) == 4 ? -0x1.fffffep127 : -0x1.fffffffffffffp1023), 0};
    }
    static INLINE State take(State s, T x, u64)
    {
        return merge(s, {x, 1});
    }
    static INLINE State merge(State a, State b)
    {
        T rise = b.greatest - a.greatest, scale = quick_exp(-fabs(rise));
        return {fmax(a.greatest, b.greatest),
                rise > 0 ? fma(a.sum, scale, b.sum) : fma(b.sum, scale, a.sum)};
    }
    /* +inf makes the sum NaN. */
    static INLINE Complex<T> finish(State s, u64)
    {
        return {s.greatest, s.sum + (s.greatest - s.greatest)};
    }
};

/* ---- Reductions that threads share ---- */

/* Gives the state of another thread of the warp. */
template <class State> INLINE State shuffle(State state, u32 from)
{
    u32 words[(sizeof state + 3) / 4] = {};
    memcpy(words, &state, sizeof state);
#pragma unroll
    for (int i = 0; i < sizeof words / 4; i++)
        words[i] = __shfl_sync(~0U, words[i], from);
    memcpy(&state, words, sizeof state);
    return state;
}

/* A thread's part: it is one of `lanes` that work on result number `row`. */
struct Share {
    u32 lanes, lane, step;
    Index row;
    Place place;

    INLINE Share(const Geometry &g)
    {
        u32 bits = g.lane_bits, rows = BLOCK >> bits, t = threadIdx.x;
        lanes = 1 << bits;
        lane = g.lanes_are_adjacent ? t & (lanes - 1) : t >> (BLOCK_BITS - bits);
        step = g.lanes_are_adjacent ? 1 : rows;
        row = (Index)blockIdx.x * rows + (g.lanes_are_adjacent ? t >> bits : t & (rows - 1));
        place.seek<0, KEPT>(g, row);
    }
};

/* Gives the thread's packs to one phase. Their order does not depend on UNROLL. */
template <template <int> class Phase, class K>
INLINE void traverse(K &a, const Geometry &g, const Share &my)
{
    const int ROUND = 4;
    if (my.row >= (Index)g.kept)
        return;
    Index count = g.reduced, whole = count / WIDTH * WIDTH, tile = my.lanes * WIDTH;
#pragma unroll 1
    for (Index i = blockIdx.y * ROUND * tile + my.lane * WIDTH; i < whole;
         i += gridDim.y * ROUND * tile) {
#pragma unroll 1
        for (int u = 0; u < ROUND; u += UNROLL)
            walk<Phase, WIDTH, UNROLL, KEPT>(a, g, my.place, i + u * tile, tile, whole);
    }
    if (WIDTH > 1 && (RANK == KEPT + 1 || RAGGED) && blockIdx.y == 0) {
#pragma unroll 1
        for (Index i = whole + my.lane; i < count; i += my.lanes)
            walk<Phase, 1, 1, KEPT>(a, g, my.place, i, 0, count);
    }
}

/* Reduction number NTH of a kernel. Its result has the type Result, and goes to a slot. */
template <int NTH, class R, class Result, class Out, int SLOT> struct Reduction {
    typedef typename R::State State;
    State state;
    typename Out::Value value;

    INLINE void start()
    {
        state = R::start();
    }

    static INLINE State *part(char *partials, const Geometry &g, const Share &my, u32 number)
    {
        return (State *)(partials + NTH * STATE_BYTES * g.kept * g.parts) + my.row * g.parts +
               number;
    }

    /* Merges the lanes. With `partials`, the block leaves its state there and has no result. With
     * IS_READ, every lane gets the value. */
    template <bool IS_READ>
    INLINE void conclude(typename Out::Stored *out, char *partials, const Geometry &g,
                         const Share &my)
    {
        __shared__ State states[BLOCK];
        const u32 t = threadIdx.x, first = t - my.lane * my.step;
        u32 half = my.lanes / 2;
        /* Lanes that lie in one warp need no barrier. */
#pragma unroll 1
        for (; half && (half >= 32 || !g.lanes_are_adjacent); half /= 2) {
            if (my.lane >= half && my.lane < 2 * half)
                states[t] = state;
            __syncthreads();
            if (my.lane < half)
                state = R::merge(state, states[t + half * my.step]);
        }
#pragma unroll 1
        for (; half; half /= 2)
            state = R::merge(state, shuffle(state, t + half));
        if (IS_READ && my.lanes <= 32 && g.lanes_are_adjacent) {
            state = shuffle(state, first);
        } else if (IS_READ) {
            if (my.lane == 0)
                states[t] = state;
            __syncthreads();
            state = states[first];
        }
        bool writes = my.lane == 0 && my.row < (Index)g.kept;
        if (!IS_READ && !writes)
            return;
        if (!IS_READ && partials) {
            *part(partials, g, my, blockIdx.y) = state;
            return;
        }
        value = Out::from(Result::from(R::finish(state, g.reduced)));
        if (writes)
            out[my.place.offset<SLOT, KEPT, false>(g)] = Out::store(value);
    }

    /* The second kernel: takes the states that the blocks of the first one left. */
    INLINE void merge(typename Out::Stored *out, char *partials, const Geometry &g, const Share &my)
    {
        /* Few threads run this, so it is bound by latency: a batch costs the time of one load. */
        const int BATCH = sizeof state > 16 ? 4 : sizeof state > 8 ? 8 : 16;
        const u32 parts = my.row < (Index)g.kept ? g.parts : 0;
        start();
#pragma unroll 1
        for (u32 first = my.lane; first < parts; first += BATCH * my.lanes) {
            State batch[BATCH];
#pragma unroll
            for (int u = 0; u < BATCH; u++)
                batch[u] = *part(partials, g, my, min(first + u * my.lanes, parts - 1));
#pragma unroll
            for (int u = 0; u < BATCH; u++)
                state = R::merge(state, first + u * my.lanes < parts ? batch[u] : R::start());
        }
        conclude<false>(out, nullptr, g, my);
    }
};
