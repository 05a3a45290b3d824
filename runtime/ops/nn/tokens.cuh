/* tokens.cuh: the kernels of embedding and rope. tokens.c defines Element and Index, and the other
 * names of one kernel. Strides count elements. */
typedef Element::Stored Stored;

#ifdef WITH_polykern_embedding
/* Table is the type of the table's values, which are quantised if BITS is not 0. */
struct Lookup {
    i64 tokens, id_stride;
    i64 rows, columns, row_stride, column_stride;
    i64 groups, group_size;
};

INLINE Stored look_up(const Table::Stored *values, const Stored *scales, const Lookup &g, i64 row,
                      i64 column)
{
    if constexpr (BITS == 0) {
        return values[row * g.row_stride + column * g.column_stride];
    } else {
        int value = values[row * g.row_stride + column * BITS / 8];
        if (BITS == 4)
            value = (value >> column % 2 * 4 & 15) - 8;
        Stored scale = scales[BITS == 4 ? row * g.groups + column / g.group_size : row];
        return Element::store(Element::from(value * Element::load(scale)));
    }
}

/* The threads with one y take one token, and ITEMS of its columns at a time. */
extern "C" __global__ void polykern_embedding(Stored *result, const Index::Stored *ids,
                                              const Table::Stored *values, const Stored *scales,
                                              Lookup g, BadIndex *report)
{
    release_dependents();
    wait_for_parents();
    i64 token = (i64)blockIdx.x * blockDim.y + threadIdx.y, step = blockDim.x;
    if (token >= g.tokens)
        return;
    i64 row = ids[token * g.id_stride];
    bool is_valid = (u64)row < g.rows;
    if (!is_valid && threadIdx.x == 0)
        report_bad_index(report, "embedding was given the token id", row, 0, g.rows - 1);
    for (i64 first = blockIdx.y * step * ITEMS + threadIdx.x; first < g.columns;
         first += gridDim.y * step * ITEMS) {
        Stored found[ITEMS];
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            found[i] = Element::store(Element::from(__int_as_float(0x7fc00000)));
            if (is_valid && first + i * step < g.columns)
                found[i] = look_up(values, scales, g, row, first + i * step);
        }
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if (first + i * step < g.columns)
                result[token * g.columns + first + i * step] = found[i];
        }
    }
}
#endif

#ifdef WITH_polykern_rope
typedef Element::Value Real;

struct Rotation {
    i64 outer_stride, token_stride, head_stride, stride;
    i64 outer_position_stride, position_stride, frequency_stride;
    double log2_base;
    u32 rows, tokens, heads, size;
    u32 turned_pairs, is_interleaved;
};

/* Each step is rounded as in transformers, since a position multiplies any difference. */
INLINE Real default_frequency(const Rotation &g, u32 pair)
{
    return 1 / (Real)exp2((Real)(2 * pair) / (Real)g.size * g.log2_base);
}

/* sincosf() is slow from 105,615 on, so whole turns are taken off in double precision. */
INLINE void sine_and_cosine(float angle, float *sine, float *cosine)
{
    double turns = angle * 0.15915494309189535;
    sincospif(2 * (float)(turns - rint(turns)), sine, cosine);
}

INLINE void sine_and_cosine(double angle, double *sine, double *cosine)
{
    sincos(angle, sine, cosine);
}

/* A thread turns the same pair of ITEMS heads, or copies it if it has no frequency. */
extern "C" __global__ void polykern_rope(Stored *result, const Stored *input,
                                         const Index::Stored *positions,
                                         const Frequency::Stored *frequencies, Rotation g)
{
    release_dependents();
    u32 row = blockIdx.x * blockDim.z + threadIdx.z, pair = blockIdx.z * blockDim.x + threadIdx.x;
    u32 head = (blockIdx.y * blockDim.y + threadIdx.y) * ITEMS;
    bool turns = pair < g.turned_pairs, has_halves = turns && !g.is_interleaved;
    u32 first = has_halves ? pair : 2 * pair;
    u32 second = min(first + (has_halves ? g.turned_pairs : 1), g.size - 1);
    Real frequency = HAS_FREQUENCIES ? 0 : default_frequency(g, pair);
    wait_for_parents();
    if (row >= g.rows || head >= g.heads || first >= g.size)
        return;
    u32 outer = row < g.tokens ? 0 : row / g.tokens, token = row - outer * g.tokens;
    input += outer * g.outer_stride + token * g.token_stride;
    Stored x[ITEMS], y[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        const Stored *from = input + (i ? min(head + i, g.heads - 1) : head) * g.head_stride;
        x[i] = from[first * g.stride];
        y[i] = from[second * g.stride];
    }
    if (HAS_FREQUENCIES && turns)
        frequency = Frequency::load(frequencies[pair * g.frequency_stride]);
    Index::Stored position = positions[outer * g.outer_position_stride + token * g.position_stride];
    result += ((u64)row * g.heads + head) * g.size;
    Real sine, cosine;
    sine_and_cosine((Real)position * frequency, &sine, &cosine);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        Real a = Element::load(x[i]), b = Element::load(y[i]);
        Stored c = Element::store(Element::from(fma(a, cosine, -b * sine)));
        Stored d = Element::store(Element::from(fma(b, cosine, a * sine)));
        if (i == 0 || head + i < g.heads) {
            result[i * g.size + first] = turns ? c : x[i];
            result[i * g.size + second] = turns ? d : y[i];
        }
    }
}
#endif
