/* sort.cuh: stable sorts of packed rows.
 *
 * It is compiled after Bits (an element, as an unsigned integer), IS_FLOAT, and a macro that
 * selects one kernel. Elements are moved as they are, so -0.0 and the payload of a NaN are kept. */

/* As in rows.c. */
struct Rows {
    u64 count, length;
    u64 flip;    /* the bits to invert, for a sign or for descending order */
    u64 largest; /* a float with a greater magnitude is NaN */
};

typedef decltype(Bits() + 0U) Key;

/* An unsigned number that has the element's place in the order. */
static INLINE Key key_of(Bits element, const Rows &rows)
{
    const Key SIGN = (Key)1 << (8 * sizeof(Bits) - 1);
    Key x = element ^ (Key)rows.flip, magnitude = x & (SIGN - 1);
    if (!IS_FLOAT)
        return x;
    return magnitude > (Key)rows.largest ? (Bits)-1 : x & SIGN ? SIGN - magnitude : x | SIGN;
}

#ifdef MERGE
/* Rows that fit in a block. Each is padded to 2^length_bits slots. In every round, each element
 * finds its place among two neighbouring runs by a binary search of the other run. */
extern "C" __global__ void __launch_bounds__(MAX_THREADS)
    polykern_sort_merge(Rows rows, u32 length_bits, const Bits *input, Bits *values, i64 *positions)
{
    __shared__ Key keys[MAX_THREADS * ITEMS];
    __shared__ unsigned short origins[MAX_THREADS * ITEMS];
    u64 first_row = (u64)blockIdx.x * (blockDim.x * ITEMS >> length_bits);
    u32 row_count = min(rows.count - first_row, (u64)blockDim.x * ITEMS), length = rows.length;
    u32 mask = (1 << length_bits) - 1, slot[ITEMS], origin[ITEMS], place[ITEMS];
    u64 base = first_row * length;
    Key key[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        slot[i] = threadIdx.x + i * blockDim.x;
        origin[i] = slot[i] & mask;
        u32 row = slot[i] >> length_bits;
        bool exists = row < row_count && origin[i] < length;
        key[i] = exists ? key_of(input[base + row * length + origin[i]], rows) : ~(Key)0;
        keys[slot[i]] = key[i];
    }
    __syncthreads();
    for (u32 run = 1; run < length; run *= 2) {
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            place[i] = (slot[i] ^ run) & -run;
            /* Steps of run / 2, ..., 2, 1 and 1 again reach every count from 0 to `run`. */
#pragma unroll 1
        for (u32 left = run; left; left /= 2) {
            u32 step = (left + 1) / 2;
#pragma unroll
            for (int i = 0; i < ITEMS; i++) {
                Key other = keys[place[i] + step - 1];
                place[i] +=
                    (other < key[i]) | ((other == key[i]) & ((slot[i] & run) != 0)) ? step : 0;
            }
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            u32 to = place[i] - ((slot[i] ^ run) & -run) + (slot[i] & ~run);
            keys[to] = key[i];
            origins[to] = origin[i];
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            key[i] = keys[slot[i]];
            origin[i] = origins[slot[i]];
        }
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        u32 row = slot[i] >> length_bits, at = slot[i] & mask;
        if (row < row_count && at < length && values)
            values[base + row * length + at] = input[base + row * length + origin[i]];
        if (row < row_count && at < length && positions)
            positions[base + row * length + at] = origin[i];
    }
}

#else
/* Longer rows get a radix sort with one pass for each byte, after Adinets and Merrill's Onesweep.
 * Position is an unsigned type that holds four times the number of elements. */
const int DIGITS = 256, PASSES = sizeof(Bits), WARPS = THREADS / 32, TILE = THREADS * ITEMS;
const u32 ALL_LANES = ~0U;

/* As in rows.c. It starts as zeros. */
struct Progress {
    u64 varying; /* the bits in which some key differs from the first of its row */
    u32 next_tile[8];
};

/* Each of the first DIGITS threads gets the sum of the counts of those before it. */
template <class T> static INLINE T sum_of_earlier_digits(T count)
{
    __shared__ T warp_sums[DIGITS / 32];
    u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    T sum = count;
    if (warp < DIGITS / 32) {
        for (u32 distance = 1; distance < 32; distance *= 2) {
            T earlier = __shfl_up_sync(ALL_LANES, sum, distance);
            sum += lane >= distance ? earlier : 0;
        }
        if (lane == 31)
            warp_sums[warp] = sum;
    }
    __syncthreads();
    for (u32 w = 0; w < DIGITS / 32; w++)
        sum += w < warp ? warp_sums[w] : 0;
    return sum - count;
}
#endif

#ifdef COUNT
/* Finds where each digit starts in each row, for all passes at once. A row has `parts` blocks. */
extern "C" __global__ void __launch_bounds__(THREADS)
    polykern_sort_count(Rows rows, u32 parts, const Bits *input, Progress *progress,
                        Position *starts)
{
    __shared__ u32 counts[PASSES][DIGITS];
    u32 t = threadIdx.x, row = blockIdx.x / parts;
    for (u32 i = t; i < PASSES * DIGITS; i += THREADS)
        counts[i / DIGITS][i % DIGITS] = 0;
    __syncthreads();
    input += row * rows.length;
    Key first = key_of(input[0], rows), varying = 0;
    for (u64 at = (u64)(blockIdx.x % parts) * TILE + t; at < rows.length; at += (u64)parts * TILE) {
        u32 left = min(rows.length - at, (u64)TILE);
        Bits items[ITEMS];
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            items[i] = i * THREADS < left ? input[at + i * THREADS] : 0;
#pragma unroll
        for (int i = 0; i < ITEMS && i * THREADS < left; i++) {
            Key key = key_of(items[i], rows);
            varying |= key ^ first;
            for (int pass = 0; pass < PASSES; pass++)
                atomicAdd(&counts[pass][key >> 8 * pass & 255], 1);
        }
    }
    for (u32 distance = 1; distance < 32; distance *= 2)
        varying |= __shfl_xor_sync(ALL_LANES, varying, distance);
    if (t % 32 == 0 && varying & ~*(volatile u64 *)&progress->varying)
        atomicOr(&progress->varying, (u64)varying);
#pragma unroll 1
    for (int pass = 0; pass < PASSES; pass++) {
        __syncthreads();
        u32 start = sum_of_earlier_digits(counts[pass][t % DIGITS]);
        if (t < DIGITS && start)
            atomicAdd(&starts[((u64)row * PASSES + pass) * DIGITS + t], (Position)start);
    }
}
#endif

#ifdef PASS
/* A tile publishes a word for each digit: a number, times 4, plus one of these. */
enum { OWN_COUNT = 1, END_IN_ARRAY = 2 };
const int LOOK = 8; /* words that are read at once */

/* The lanes whose digit agrees with this lane's in one bit. C++ compiles to more instructions. */
static INLINE u32 agreeing(u32 digit, int bit)
{
    u32 lanes;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1;"
                 "@!p not.b32 %0, %0; }"
                 : "=r"(lanes)
                 : "r"(digit & 1 << bit));
    return lanes;
}

/* The lanes that have the same digit. A GPU's match instruction is slower than this. */
static INLINE u32 peers_of(u32 digit)
{
    u32 peers = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < 8; bit += 2)
        asm("lop3.b32 %0, %0, %1, %2, 0x80;"
            : "+r"(peers)
            : "r"(agreeing(digit, bit)), "r"(agreeing(digit, bit + 1)));
    return peers;
}

/* Where this tile's elements with one digit start, from the words of the `earlier` tiles of its
 * row. Those tiles have all begun, and wait only for tiles before them. */
static INLINE Position look_back(const volatile Position *word, u32 earlier)
{
    for (Position sum = 0;;) {
        Position seen[LOOK];
#pragma unroll
        for (int i = 0; i < LOOK; i++)
            seen[i] = i < earlier ? word[-(i + 1) * DIGITS] : 0;
#pragma unroll
        for (int i = 0; i < LOOK && seen[i]; i++, earlier--, word -= DIGITS) {
            sum += seen[i] >> 2;
            if (seen[i] & END_IN_ARRAY)
                return sum;
        }
    }
}

/* Moves each element to its place by one byte of its key. A byte that is the same in all keys is
 * skipped. The passes that run write to two sets of arrays in turn, and the last writes `values`
 * and `positions`. Until then, those serve as one of the sets. */
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    polykern_sort_pass(Rows rows, u32 pass, bool wants_values, Progress *progress,
                       const Position *starts, Position *words, const Bits *input, Bits *values,
                       Bits *spare_values, i64 *positions, Position *spare_origins)
{
    extern __shared__ __align__(16) char staging[];
    __shared__ __align__(16) unsigned short counts[WARPS][DIGITS];
    __shared__ Position shifts[DIGITS];
    __shared__ u32 ticket;
    Position *staged_origins = (Position *)staging;
    Bits *staged = (Bits *)(staged_origins + (HAS_POSITIONS ? TILE : 0));
    u32 t = threadIdx.x, lane = t % 32, warp = t / 32;

    u64 varying = progress->varying;
    u32 runs = !varying, shift = 8 * pass;
    for (int p = 0; p < PASSES; p++)
        runs |= (u32)((varying >> 8 * p & 255) != 0) << p;
    if (!(runs >> pass & 1))
        return;
    u32 done = __popc(runs & ((1 << pass) - 1)), to_come = __popc(runs >> pass) - 1;

    /* Tiles are numbered as their blocks begin, so none waits for a block that has not begun. */
    if (!t)
        ticket = atomicAdd(&progress->next_tile[pass], 1);
    ((uint4 *)counts)[t] = uint4();
    __syncthreads();
    u32 tiles_in_row = (rows.length + TILE - 1) / TILE;
    u32 row = ticket / tiles_in_row, tile = ticket % tiles_in_row;
    Position base = row * rows.length;
    u32 size = min(rows.length - (u64)tile * TILE, (u64)TILE), mine = warp * 32 * ITEMS + lane;
    Position first = (Position)tile * TILE + mine;
    int left = size - mine;

    /* The padding has the greatest key, so it stays at the end. */
    const Bits *from = (!done ? input : to_come % 2 ? values : spare_values) + base + first;
    Bits items[ITEMS], padding = IS_FLOAT ? -1 : ~rows.flip;
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        items[i] = i * 32 < left ? from[i * 32] : padding;

    u32 ranks[ITEMS]; /* among the warp's equal digits, times 2^16, plus the digit */
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        u32 digit = key_of(items[i], rows) >> shift & 255, peers = peers_of(digit);
        u32 rank = counts[warp][digit] + __popc(peers & ((1U << lane) - 1));
        __syncwarp();
        if (peers >> lane == 1)
            counts[warp][digit] = rank + 1;
        __syncwarp();
        ranks[i] = rank << 16 | digit;
    }
    Position origins[ITEMS];
    if (HAS_POSITIONS) {
        const Position *old = (to_come % 2 ? (Position *)positions : spare_origins) + base + first;
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            origins[i] = done && i * 32 < left ? old[i * 32] : first + i * 32;
    }
    __syncthreads();

    /* Two sets of words are used in turn too, and each pass clears the other set. */
    volatile Position *word = words + ((u64)ticket + done % 2 * gridDim.x) * DIGITS + t;
    Position start_in_array = 0;
    u32 count = 0;
    if (t < DIGITS) {
        for (int w = 0; w < WARPS; w++)
            count += counts[w][t];
        if (!tile)
            start_in_array = base + starts[((u64)row * PASSES + pass) * DIGITS + t];
        *word = (start_in_array + count) << 2 | (tile ? OWN_COUNT : END_IN_ARRAY);
        words[((u64)ticket + (done + 1) % 2 * gridDim.x) * DIGITS + t] = 0;
    }
    u32 start_in_tile = sum_of_earlier_digits(count);
    if (t < DIGITS) {
        for (u32 w = 0, start = start_in_tile; w < WARPS; w++) {
            u32 own = counts[w][t];
            counts[w][t] = start;
            start += own;
        }
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        u32 place = counts[warp][ranks[i] & 255] + (ranks[i] >> 16);
        staged[place] = items[i];
        if (HAS_POSITIONS)
            staged_origins[place] = origins[i];
    }
    if (t < DIGITS) {
        if (tile) {
            start_in_array = look_back(word, tile);
            *word = (start_in_array + count) << 2 | END_IN_ARRAY;
        }
        shifts[t] = start_in_array - start_in_tile;
    }
    __syncthreads();

    Bits *to = to_come % 2 ? spare_values : values;
    Position *new_origins = to_come % 2 ? spare_origins : (Position *)positions;
    auto store = [&](u32 at, bool is_last) {
        Bits item = staged[at];
        Position place = shifts[key_of(item, rows) >> shift & 255] + at;
        if (!is_last || wants_values)
            to[place] = item;
        if (is_last)
            positions[place] = staged_origins[at];
        else if (HAS_POSITIONS)
            new_origins[place] = staged_origins[at];
    };
    /* With no branch between them, the stores of a whole tile overlap. */
    bool is_last = HAS_POSITIONS && !to_come;
    if (size == TILE && !is_last) {
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            store(t + i * THREADS, false);
    } else {
#pragma unroll 2
        for (u32 at = t; at < size; at += THREADS)
            store(at, is_last);
    }
}
#endif
