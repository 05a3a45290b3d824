/* rows.c: sorts rows with the kernels of sort.cuh. */
#include "ops/sort/rows.h"

#include "sort_texts.inc"

#include <stdio.h>

enum {
    MERGE_ITEMS = 4,
    MERGE_MIN_THREADS = 32,
    MERGE_THREADS = 256,
    MERGE_MAX_THREADS = 1024,
    DIGITS = 256,
    COUNT_THREADS = 256,
    COUNT_ITEMS = 8,
    COUNT_BLOCKS = 1024,
    /* A larger tile is faster, while two blocks fit on a multiprocessor and one in 64 KiB. */
    PASS_THREADS = 384,
    PASS_ITEMS = 26,
    PASS_PAIRS = 18,
    PASS_BYTES = 144,   /* for each thread */
    PROGRESS_WORDS = 5, /* the size of Progress in sort.cuh */
    MAX_DEFINITIONS = 320
};

/* As in sort.cuh. */
typedef struct {
    uint64_t count, length, flip, largest;
} rows;

typedef struct {
    rows rows;
    const array *input, *values, *positions; /* either result may be NULL */
    char definitions[MAX_DEFINITIONS];
    size_t common_length; /* of the definitions that all kernels have */
} sort_job;

void rows_launch(op_call *c, template_launch launch, uint64_t blocks, uint32_t threads,
                 const template_argument *args, size_t count)
{
    if (blocks > c->ops->kernels->device.max_grid[0])
        call_fail(c, PK_ERR_VALUE, "the array has too many elements for one launch");
    launch.shape = (backend_launch){.grid = {(uint32_t)blocks, 1, 1},
                                    .block = {threads, 1, 1},
                                    .shared_bytes = launch.shape.shared_bytes};
    if (blocks)
        (void)ATTEMPT(c, template_run(c->ops, &launch, args, count));
}

/* A kernel of sort.cuh, which is valid until the next one is asked for. */
PRINTF_LIKE(3)
static template_launch kernel(sort_job *job, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(job->definitions + job->common_length, MAX_DEFINITIONS - job->common_length, format,
              args);
    va_end(args);
    return (template_launch){sort_text, name, job->definitions};
}

static void merge_sort(op_call *c, sort_job *job)
{
    uint32_t length_bits = bits_for(job->rows.length), threads = MERGE_MIN_THREADS;
    while (threads * MERGE_ITEMS < job->rows.length ||
           (threads < MERGE_THREADS && threads * MERGE_ITEMS >> length_bits < job->rows.count))
        threads *= 2;
    template_argument args[] = {{.bytes = &job->rows},
                                {.bytes = &length_bits},
                                {job->input},
                                {job->values, .overwrites = true},
                                {job->positions, .overwrites = true}};
    rows_launch(c,
                kernel(job, "polykern_sort_merge",
                       "#define MERGE\nconst int MAX_THREADS = %d, ITEMS = %d;", MERGE_MAX_THREADS,
                       MERGE_ITEMS),
                divide_up(job->rows.count, threads * MERGE_ITEMS >> length_bits), threads, args,
                COUNT_OF(args));
}

static const array *scratch(op_call *c, pk_type type, uint64_t count)
{
    int64_t size = (int64_t)count;
    return value_array(call_new_array(c, type, &size, 1));
}

static void radix_sort(op_call *c, sort_job *job)
{
    const rows *r = &job->rows;
    pk_type position = job->input->element_count >> 30 ? PK_TYPE_UINT64 : PK_TYPE_UINT32;
    uint32_t passes = (uint32_t)job->input->element_size;
    const array *progress = scratch(c, PK_TYPE_UINT64, PROGRESS_WORDS);
    const array *starts = scratch(c, position, r->count * passes * DIGITS);
    uint64_t most = divide_up(r->length, (uint64_t)COUNT_THREADS * COUNT_ITEMS);
    uint64_t wanted = divide_up(COUNT_BLOCKS, r->count) + (r->length >> 31);
    uint32_t parts = (uint32_t)least(wanted, most);
    template_argument counting[] = {
        {.bytes = r}, {.bytes = &parts}, {job->input}, {progress}, {starts}};
    rows_launch(
        c,
        kernel(job, "polykern_sort_count",
               "#define COUNT\ntypedef t_%s::Value Position;\nconst int THREADS = %d, ITEMS = %d;",
               pk_type_name(position), COUNT_THREADS, COUNT_ITEMS),
        r->count * parts, COUNT_THREADS, counting, COUNT_OF(counting));

    uint32_t bytes = passes + (job->positions ? (uint32_t)pk_type_size(position) : 0);
    uint32_t items = (uint32_t)least(job->positions ? PASS_PAIRS : PASS_ITEMS, PASS_BYTES / bytes);
    template_launch launch =
        kernel(job, "polykern_sort_pass",
               "#define PASS\ntypedef t_%s::Value Position;\n"
               "const int THREADS = %d, ITEMS = %u, HAS_POSITIONS = %d;",
               pk_type_name(position), PASS_THREADS, items, job->positions != NULL);
    launch.shape.shared_bytes = PASS_THREADS * items * bytes;
    uint64_t tiles = r->count * divide_up(r->length, (uint64_t)PASS_THREADS * items);
    uint64_t count = job->input->element_count;
    bool wants_values = job->values;
    uint32_t pass = 0;
    template_argument args[] = {
        {.bytes = r},
        {.bytes = &pass},
        {.bytes = &wants_values},
        {progress},
        {starts},
        {scratch(c, position, 2 * tiles * DIGITS)},
        {job->input},
        {wants_values ? job->values : scratch(c, job->input->type, count), .overwrites = true},
        {scratch(c, job->input->type, count), .overwrites = true},
        {job->positions, .overwrites = true},
        {job->positions ? scratch(c, position, count) : NULL, .overwrites = true}};
    for (; pass < passes; pass++) {
        rows_launch(c, launch, tiles, PASS_THREADS, args, COUNT_OF(args));
        for (size_t i = 0; i < COUNT_OF(args); i++)
            args[i].overwrites = false;
    }
}

/* NumPy's order is R + Rj, R + NaNj, NaN + Rj, NaN + NaNj, and then by the parts. */
static void sort_complex(op_call *c, pk_value x, bool descends, pk_value *values,
                         pk_value *positions)
{
    pk_value keys[3] = {CALL(c, imag, x), CALL(c, real, x)};
    keys[2] = FORMULA(c, "(int8(isnan(im)) + 2 * int8(isnan(re))) * sign", keys[0], keys[1],
                      pk_int(descends ? -1 : 1));
    pk_value order = rows_sort_by(c, keys, COUNT_OF(keys), descends);
    if (values)
        *values = rows_gather(c, x, order);
    if (positions)
        *positions = order;
}

void rows_sort(op_call *c, pk_value x, bool descends, pk_value *values, pk_value *positions)
{
    const array *a = call_array(c, x);
    if (element_is_complex(a->type)) {
        sort_complex(c, x, descends, values, positions);
        return;
    }
    a = call_array(c, call_packed(c, x, a->type));
    sort_job job = {.input = a};
    if (values)
        job.values = value_array(*values = call_new_array(c, a->type, a->shape, a->rank));
    if (positions)
        job.positions =
            value_array(*positions = call_new_array(c, PK_TYPE_INT64, a->shape, a->rank));
    if (!call_ok(c) || !a->element_count)
        return;

    bool is_float = element_is_float(a->type);
    uint64_t length = (uint64_t)rows_length(a), sign = 1ULL << (8 * a->element_size - 1);
    job.rows =
        (rows){a->element_count / length, length, element_is_signed_integer(a->type) ? sign : 0};
    if (descends)
        job.rows.flip ^= is_float ? sign : 2 * sign - 1;
    if (is_float)
        job.rows.largest = a->type == PK_TYPE_FLOAT8_E4M3FN
                               ? sign - 2 /* it has no infinity */
                               : sign - (sign >> element_types[a->type].exponent_bits);
    job.common_length =
        (size_t)snprintf(job.definitions, MAX_DEFINITIONS,
                         "typedef t_uint%zu::Value Bits;\nconst bool IS_FLOAT = %d;\n",
                         8 * a->element_size, is_float);
    if (length <= (uint64_t)MERGE_MAX_THREADS * MERGE_ITEMS)
        merge_sort(c, &job);
    else
        radix_sort(c, &job);
}

pk_value rows_sort_by(op_call *c, const pk_value *keys, size_t count, bool descends)
{
    pk_value order = pk_nil(), next;
    size_t mark = c->kept_count;
    for (size_t i = 0; i < count && call_ok(c); i++) {
        rows_sort(c, i ? rows_gather(c, keys[i], order) : keys[i], descends, NULL, &next);
        order = call_release_since(c, mark, i ? rows_gather(c, order, next) : next);
    }
    return order;
}
