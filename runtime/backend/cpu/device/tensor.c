/* tensor.c: emulates tensor cores: the layout of fragments, and the product of a warp's matrices.
 *
 * Each sum is computed in double and rounded once. Real tensor cores truncate after each step,
 * differently in each generation, so the last bits of an inexact sum differ from theirs. */
#include "backend/cpu/device/tensor.h"

#include "backend/cpu/device/warp.h"

#include <string.h>

/* A b1 element here is a whole word. So the largest matrix is a sparse A of 16 by 128. */
enum { MAX_ELEMENTS = 2048, MAX_SUMS = 256, QUAD_PAIRS = 4 };

tensor_element tensor_element_of(tensor_plan plan, tensor_role role)
{
    return plan.elements >> 4 * role & 15;
}

u32 tensor_element_bits(tensor_plan plan, tensor_role role)
{
    static const uint8_t bits[] = {16, 16, 32, 32, 64, 32, 8, 8, 4, 4, 32, 8, 8};
    return bits[tensor_element_of(plan, role)];
}

/* The f16 mma with k = 4 splits a warp into four quad pairs, each with a product of its own. */
static bool is_by_quad_pairs(tensor_plan plan)
{
    return !plan.is_wmma && plan.k == 4 && tensor_element_of(plan, ROLE_A) == ELEMENT_F16;
}

tensor_place tensor_size(tensor_plan plan, tensor_role role)
{
    if (role == ROLE_A)
        return (tensor_place){plan.m, (u32)plan.k >> plan.is_sparse};
    return (tensor_place){role == ROLE_B ? plan.k : plan.m, plan.n};
}

u32 tensor_fragment_length(tensor_plan plan, tensor_role role)
{
    tensor_place size = tensor_size(plan, role);
    return size.row * size.column * (is_by_quad_pairs(plan) ? QUAD_PAIRS : 1) / WARP_SIZE;
}

static tensor_place transposed(tensor_place place)
{
    return (tensor_place){place.column, place.row};
}

static tensor_place place_in_quad_pair(tensor_plan plan, tensor_role role, u32 lane, u32 index)
{
    u32 half = lane / 16 * 4;
    tensor_place along = {lane % 4 + half, index}, across = {index + half, lane % 4};
    bool column_major = plan.column_major >> role & 1;
    if (role == ROLE_A)
        return column_major ? across : along;
    if (role == ROLE_B)
        return transposed(column_major ? along : across);
    if (tensor_element_of(plan, role) == ELEMENT_F16)
        return along;
    return (tensor_place){(lane & 1) + (index & 2) + half, (index & 5) + (lane & 2)};
}

/* A tile has 8 rows. Each row is shared by 4 lanes, which hold `run` adjacent elements each. Tiles
 * are ordered down a band of at most 16 rows, then across it, and then through the next band. */
static tensor_place place_in_tiles(tensor_place size, u32 band, u32 run, u32 lane, u32 index)
{
    u32 down = (size.row < band ? size.row : band) / 8, across = size.column / (4 * run);
    u32 tile = index / run;
    return (tensor_place){(tile / (down * across) * down + tile % down) * 8 + lane / 4,
                          (tile / down % across * 4 + lane % 4) * run + index % run};
}

static u32 run_length(tensor_plan plan, tensor_role role)
{
    u32 bits = tensor_element_bits(plan, role);
    return role >= ROLE_C ? 2 : bits < 32 ? 32 / bits : 1;
}

bool tensor_has_layout(tensor_plan plan, tensor_role role)
{
    if (is_by_quad_pairs(plan))
        return plan.m == 8 && plan.n == 8 && !plan.is_sparse;
    u32 depth = role == ROLE_A ? tensor_size(plan, role).column : plan.k;
    return role >= ROLE_C || depth % (4 * run_length(plan, role)) == 0;
}

tensor_place tensor_place_of(tensor_plan plan, tensor_role role, u32 lane, u32 index)
{
    if (is_by_quad_pairs(plan))
        return place_in_quad_pair(plan, role, lane, index);
    u32 run = run_length(plan, role);
    tensor_place size = tensor_size(plan, role);
    /* The hardware computes a wide product as the transpose of a tall one. */
    bool is_wide = plan.n == 32;
    if (role == ROLE_B || (is_wide && role != ROLE_A))
        return transposed(place_in_tiles(transposed(size), is_wide ? 16 : 8, run, lane, index));
    return place_in_tiles(size, 16, run, lane, index);
}

static f64 decode(u64 bits, tensor_element element)
{
    union {
        u64 bits;
        f32 narrow;
        f64 wide;
    } value = {element == ELEMENT_TF32 ? bits >> 13 << 13 : bits};
    switch (element) {
    case ELEMENT_F16:
    case ELEMENT_BF16:
        return cpu_widen((u32)bits, element == ELEMENT_F16 ? FORMAT_F16 : FORMAT_BF16);
    case ELEMENT_E4M3:
    case ELEMENT_E5M2:
        return cpu_widen8((u32)bits, element == ELEMENT_E4M3 ? 3 : 2);
    case ELEMENT_TF32:
    case ELEMENT_F32:
        return value.narrow;
    case ELEMENT_F64:
        return value.wide;
    case ELEMENT_S32:
        return (s32)bits;
    case ELEMENT_S8:
        return (int8_t)bits;
    case ELEMENT_S4:
        return (s32)(bits ^ 8) - 8;
    default:
        return (f64)bits;
    }
}

static u64 encode(f64 sum, tensor_plan plan)
{
    union {
        u64 bits;
        f32 narrow;
        f64 wide;
    } value = {0};
    switch (tensor_element_of(plan, ROLE_D)) {
    case ELEMENT_F16:
        return cpu_narrow(sum, FORMAT_F16, ROUND_NEAREST);
    case ELEMENT_F32:
        value.narrow = (f32)sum;
        return value.bits;
    case ELEMENT_F64:
        value.wide = sum;
        return value.bits;
    default:
        return (u32)(plan.saturates ? cpu_clamp((u64)(s64)sum, true, true, 32) : (u64)(s64)sum);
    }
}

/* Returns the dense column of an element of a sparse A. For each four units of a row, the metadata
 * has 4 bits that say which two are stored. */
static u32 dense_column(const cpu_warp *w, tensor_plan plan, tensor_place place)
{
    u32 bits = tensor_element_bits(plan, ROLE_A), unit_bits = bits < 16 ? 8 : 16;
    u32 unit = place.column * bits / unit_bits, lower = place.row / 8;
    u32 lanes_used = plan.k * bits / unit_bits / 16;
    u32 lane = place.row % 8 * 4 + plan.selector * lanes_used;
    u32 pair = bits < 16 ? unit % 16 : unit % 8 + 8 * lower;
    lane += bits < 16 ? unit / 16 * 2 + lower : unit / 8;
    u32 kept = w->fragments[METADATA_WORD][lane % WARP_SIZE] >> 2 * pair & 3;
    return ((unit / 2 * 4 + kept) * unit_bits + place.column * bits % unit_bits) / bits;
}

/* The lanes whose fragments make up one product. */
static u32 lanes_of_product(tensor_plan plan, u32 number)
{
    return is_by_quad_pairs(plan) ? 0x000f000fU << 4 * number : UINT32_MAX;
}

/* An element's place is its lane's place plus its index's place, so compute the latter once. */
static void index_places(tensor_plan plan, tensor_role role, tensor_place *out)
{
    for (u32 i = 0, length = tensor_fragment_length(plan, role); i < length; i++)
        out[i] = tensor_place_of(plan, role, 0, i);
}

static void unpack(const cpu_warp *w, tensor_plan plan, tensor_role role, u32 lanes, f64 *matrix)
{
    const u32(*words)[WARP_SIZE] = &w->fragments[role * FRAGMENT_WORDS];
    tensor_element element = tensor_element_of(plan, role);
    u32 bits = tensor_element_bits(plan, role), length = tensor_fragment_length(plan, role);
    u32 columns = role == ROLE_A ? plan.k : plan.n;
    tensor_place places[WARP_SIZE] = {0};
    index_places(plan, role, places);
    FOR_EACH_LANE (lane, lanes) {
        tensor_place first = tensor_place_of(plan, role, lane, 0);
        for (u32 i = 0, at = 0; i < length; i++, at += bits) {
            u64 raw = words[at / 32][lane] >> at % 32;
            raw = bits == 64 ? raw | (u64)words[at / 32 + 1][lane] << 32 : raw % (1ULL << bits);
            tensor_place place = {first.row + places[i].row, first.column + places[i].column};
            if (role == ROLE_A && plan.is_sparse)
                place.column = dense_column(w, plan, place);
            matrix[place.row * columns + place.column] = decode(raw, element);
        }
    }
}

static void pack(cpu_warp *w, tensor_plan plan, u32 lanes, const f64 *matrix)
{
    u32(*words)[WARP_SIZE] = &w->fragments[ROLE_D * FRAGMENT_WORDS];
    u32 bits = tensor_element_bits(plan, ROLE_D), length = tensor_fragment_length(plan, ROLE_D);
    tensor_place places[WARP_SIZE] = {0};
    index_places(plan, ROLE_D, places);
    FOR_EACH_LANE (lane, lanes) {
        tensor_place first = tensor_place_of(plan, ROLE_D, lane, 0);
        const f64 *corner = matrix + (size_t)first.row * plan.n + first.column;
        for (u32 i = 0, at = 0; i < length; i++, at += bits) {
            u64 raw = encode(corner[places[i].row * plan.n + places[i].column], plan);
            words[at / 32][lane] = (u32)(at % 32 ? words[at / 32][lane] | raw << 16 : raw);
            if (bits == 64)
                words[at / 32 + 1][lane] = (u32)(raw >> 32);
        }
    }
}

/* Adds `factor` times a row of B to a row of sums. */
static void add_row(tensor_plan plan, f64 factor, const f64 *restrict b, f64 *restrict sums)
{
    tensor_element element = tensor_element_of(plan, ROLE_A);
    u32 count = plan.n;
    if (element == ELEMENT_B1)
        for (u32 j = 0; j < count; j++)
            sums[j] +=
                cpu_count_ones(plan.is_xor ? (u32)factor ^ (u32)b[j] : (u32)factor & (u32)b[j]);
    else if (element == ELEMENT_F64)
        for (u32 j = 0; j < count; j++)
            sums[j] = cpu_exact_f64(EXACT_FMA, plan.rounding, factor, b[j], sums[j]);
    else /* Blocks of 8, which compilers vectorise by default. */
        for (; count; count -= 8, b += 8, sums += 8)
            for (u32 j = 0; j < 8; j++)
                sums[j] += factor * b[j];
}

void cpu_multiply_matrices(cpu_warp *w, u64 packed)
{
    tensor_plan plan = {packed};
    f64 a[MAX_ELEMENTS], b[MAX_ELEMENTS], sums[MAX_SUMS];
    for (u32 number = 0; number < (is_by_quad_pairs(plan) ? QUAD_PAIRS : 1); number++) {
        u32 lanes = lanes_of_product(plan, number);
        memset(a, 0, sizeof *a * plan.m * plan.k);
        unpack(w, plan, ROLE_A, lanes, a);
        unpack(w, plan, ROLE_B, lanes, b);
        unpack(w, plan, ROLE_C, lanes, sums);
        for (size_t i = 0; i < plan.m; i++)
            for (size_t k = 0; k < plan.k; k++)
                add_row(plan, a[i * plan.k + k], b + k * plan.n, sums + i * plan.n);
        pack(w, plan, lanes, sums);
    }
}

/* An 8 by 8 matrix of 16-bit elements takes one word per lane, and four lanes per row. */
static u32 transposed_word(const u32 *matrix, u32 lane)
{
    u32 from = lane % 4 * 8 + lane / 8, shift = lane / 4 % 2 * 16;
    return (matrix[from] >> shift & UINT16_MAX) | matrix[from + 4] >> shift << 16;
}

void cpu_transpose_matrix(cpu_warp *w)
{
    for (u32 lane = 0; lane < WARP_SIZE; lane++)
        w->fragments[ROLE_D * FRAGMENT_WORDS][lane] = transposed_word(w->fragments[0], lane);
}

/* For ldmatrix. Each lane has loaded one row into its first four words. */
void cpu_spread_rows(cpu_warp *w, u32 count, u32 transposes)
{
    for (u32 i = 0; i < count; i++) {
        u32 matrix[WARP_SIZE], *result = w->fragments[ROLE_D * FRAGMENT_WORDS + i];
        for (u32 lane = 0; lane < WARP_SIZE; lane++)
            matrix[lane] = w->fragments[lane % 4][8 * i + lane / 4];
        for (u32 lane = 0; lane < WARP_SIZE; lane++)
            result[lane] = transposes ? transposed_word(matrix, lane) : matrix[lane];
    }
}

/* For stmatrix, the reverse. Each of the first lanes gets one row as its result. */
void cpu_gather_rows(cpu_warp *w, u32 count, u32 transposes)
{
    for (u32 i = 0; i < count; i++)
        for (u32 lane = 0; lane < WARP_SIZE; lane++)
            w->fragments[ROLE_D * FRAGMENT_WORDS + lane % 4][8 * i + lane / 4] =
                transposes ? transposed_word(w->fragments[i], lane) : w->fragments[i][lane];
}
