/* indexed.cuh: the kernels that read or write an array through an index. kernels.h describes their
 * walk. kernels.c chooses one kernel, and defines WORD, RANK, Index and Entry. */
enum { BLOCK = 256, ITEMS = 4 };

#if WORD == 16
typedef uint4 Word;
#elif WORD == 8
typedef uint2 Word;
#elif WORD == 4
typedef u32 Word;
#elif WORD == 2
typedef unsigned short Word;
#else
typedef unsigned char Word;
#endif

struct Geometry {
    alignas(16) unsigned char number[16];
    i64 count, start, length, stride, wrap, entries, value_stride;
    struct {
        i64 size, indexed, index, value;
    } dimensions[RANK];
};

#define KERNEL(name)                                                                               \
    extern "C" __global__ void __launch_bounds__(BLOCK)                                            \
        name(char *__restrict__ indexed, const Index *__restrict__ index,                          \
             char *__restrict__ values, Entry *table, const Geometry g)

/* The offsets of one position of the walk. */
struct Place {
    i64 indexed, index, value;
};

INLINE Place locate(const Geometry &g, u64 position)
{
    Place at = {g.start, 0, 0};
#pragma unroll
    for (int d = RANK - 1; d >= 0; d--) {
        u64 size = g.dimensions[d].size;
        u64 rest = !d ? 0 : g.count >> 32 ? position / size : (u32)position / (u32)size;
        i64 own = position - rest * size;
        at.indexed += own * g.dimensions[d].indexed;
        at.index += own * g.dimensions[d].index;
        at.value += own * g.dimensions[d].value;
        position = rest;
    }
    return at;
}

INLINE i64 clamped(const Geometry &g, i64 i)
{
    i += i < 0 ? g.wrap : 0;
    return i < 0 ? 0 : i < g.length ? i : g.length - 1;
}

template <class T> INLINE T value_at(const Geometry &g, const char *values, i64 offset)
{
    if (values)
        return *(const T *)(values + offset);
    T number;
    memcpy(&number, g.number, sizeof number);
    return number;
}

/* Calls `use` with what `load` gives for each of the thread's positions. Several loads come before
 * the first use, so that they overlap. */
template <class Load, class Use> INLINE void visit(const Geometry &g, Load load, Use use)
{
    for (i64 first = (i64)blockIdx.x * BLOCK * ITEMS + threadIdx.x; first < g.count;
         first += (i64)gridDim.x * BLOCK * ITEMS) {
        decltype(load(0)) loaded[ITEMS];
#pragma unroll
        for (int k = 0; k < ITEMS; k++)
            loaded[k] = load(first + k * BLOCK < g.count ? first + k * BLOCK : first);
#pragma unroll
        for (int k = 0; k < ITEMS; k++) {
            if (first + k * BLOCK < g.count)
                use(loaded[k]);
        }
    }
}

/* A value, and the offset where it goes. */
template <class T> struct Move {
    T value;
    i64 to;
};

template <class T>
INLINE Move<T> inward(const Geometry &g, const Index *index, const char *values, i64 position)
{
    Place at = locate(g, position);
    return {value_at<T>(g, values, at.value), at.indexed + clamped(g, index[at.index]) * g.stride};
}

#ifdef WITH_polykern_gather
KERNEL(polykern_gather)
{
    auto load = [&](i64 position) -> Move<Word> {
        Place at = locate(g, position);
        return {*(Word *)(indexed + at.indexed + clamped(g, index[at.index]) * g.stride), at.value};
    };
    visit(g, load, [&](Move<Word> m) { *(Word *)(values + m.to) = m.value; });
}
#endif

/* Equal indices must come with equal values. */
#ifdef WITH_polykern_scatter
KERNEL(polykern_scatter)
{
    visit(
        g, [&](i64 position) { return inward<Word>(g, index, values, position); },
        [&](Move<Word> m) { *(Word *)(indexed + m.to) = m.value; });
}
#endif

/* Finds the last position of each distinct index, and stores that plus 1 in an entry of the table.
 * With `g.length` entries, each index has its own. Otherwise it is a hash table that is at most
 * half full. Going backwards lets most repeats skip their atomic. */
#ifdef WITH_polykern_claim
KERNEL(polykern_claim)
{
    auto load = [&](i64 position) -> Move<Entry> {
        return {(Entry)(g.count - position), clamped(g, index[g.count - position - 1])};
    };
    visit(g, load, [&](Move<Entry> m) {
        bool is_hashed = g.entries != g.length;
        u64 slot = is_hashed ? m.to * 0x9e3779b97f4a7c15 >> __clzll(g.entries - 1) : m.to;
        Entry seen = *(volatile Entry *)(table + slot);
        while (is_hashed) {
            if (!seen && !(seen = atomicCAS(table + slot, 0, m.value)))
                return;
            if (clamped(g, index[seen - 1]) == m.to)
                break;
            slot = (slot + 1) & (g.entries - 1);
            seen = *(volatile Entry *)(table + slot);
        }
        if (seen < m.value)
            atomicMax(table + slot, m.value);
    });
}
#endif

/* Walks the entries of that table, in place of the indices. The values of consecutive indices are
 * `g.value_stride` apart. */
#ifdef WITH_polykern_scatter_claimed
KERNEL(polykern_scatter_claimed)
{
    auto load = [&](i64 position) -> Move<Word> {
        Place at = locate(g, position);
        i64 last = (i64)table[at.index] - 1;
        if (last < 0)
            return {Word(), 1LL << 62};
        i64 i = g.entries == g.length ? at.index : clamped(g, index[last]);
        return {*(Word *)(values + at.value + last * g.value_stride), at.indexed + i * g.stride};
    };
    visit(g, load, [&](Move<Word> m) {
        if (m.to != 1LL << 62)
            *(Word *)(indexed + m.to) = m.value;
    });
}
#endif

/* APPLY is an atomic on the integer type Element, whose result does not depend on the order. */
#ifdef WITH_polykern_accumulate
KERNEL(polykern_accumulate)
{
    visit(
        g, [&](i64 position) { return inward<Element>(g, index, values, position); },
        [&](Move<Element> m) { APPLY((Element *)(indexed + m.to), m.value); });
}
#endif

/* The same for adding one number to a vector. A block first counts the indices that find a free
 * slot in its shared memory, because atomics on a few addresses of global memory are slow. */
#ifdef WITH_polykern_tally
KERNEL(polykern_tally)
{
    enum { SLOTS = 4096 };
    __shared__ u32 owners[SLOTS], counts[SLOTS]; /* an owner is an index plus 1 */
    u32 slots = g.length < SLOTS ? g.length : SLOTS;
    auto add = [&](i64 i, u32 times) {
        APPLY((Element *)(indexed + g.start + i * g.stride),
              times * value_at<Element>(g, values, 0));
    };
    for (u32 slot = threadIdx.x; slot < slots; slot += BLOCK)
        owners[slot] = counts[slot] = 0;
    __syncthreads();
    auto load = [&](i64 position) { return (u32)clamped(g, index[locate(g, position).index]); };
    visit(g, load, [&](u32 i) {
        u32 slot = i % SLOTS, owner = *(volatile u32 *)(owners + slot);
        if (!owner)
            owner = atomicCAS(owners + slot, 0, i + 1);
        if (!owner || owner == i + 1)
            atomicAdd(counts + slot, 1);
        else
            add(i, 1);
    });
    __syncthreads();
    for (u32 slot = threadIdx.x; slot < slots; slot += BLOCK) {
        if (owners[slot])
            add(owners[slot] - 1, counts[slot]);
    }
}
#endif

/* Equal indices are next to each other, among `g.entries`. The thread of the first one applies all
 * their values in order, which are `g.value_stride` apart. The operation is `operate`, on the type
 * Work. Its result has the type Result, and is stored as Target. */
#ifdef WITH_polykern_fold
KERNEL(polykern_fold)
{
    enum { BATCH = sizeof(Work::Stored) > 4 ? 16 : 32 };
    for (i64 position = (i64)blockIdx.x * BLOCK + threadIdx.x; position < g.count;
         position += (i64)gridDim.x * BLOCK) {
        Place at = locate(g, position);
        const Index *run = index + at.index;
        if (at.index && run[-1] == run[0])
            continue;
        i64 left = 1, step = 1;
        auto reaches = [&] {
            return at.index + left + step <= g.entries && run[left + step - 1] == run[0];
        };
        for (; reaches(); step *= 2)
            left += step;
        while (step /= 2)
            left += reaches() ? step : 0;

        auto *element = (Target::Stored *)(indexed + at.indexed + clamped(g, run[0]) * g.stride);
        Target::Value x = Target::load(*element);
        auto apply = [&](Work::Stored value) {
            x = Target::from(Result::from(operate(Work::from(x), Work::load(value))));
        };
        i64 offset = at.value + at.index * g.value_stride;
        for (; left >= BATCH; left -= BATCH) {
            Work::Stored batch[BATCH];
#pragma unroll
            for (int k = 0; k < BATCH; k++, offset += g.value_stride)
                batch[k] = value_at<Work::Stored>(g, values, offset);
#pragma unroll
            for (int k = 0; k < BATCH; k++)
                apply(batch[k]);
        }
#pragma unroll 1
        for (; left; left--, offset += g.value_stride)
            apply(value_at<Work::Stored>(g, values, offset));
        *element = Target::store(x);
    }
}
#endif
