/* kernels.c: sorts rows with the kernels of sort.cuh. */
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
    PROGRESS_WORDS = 5, /* the size of Progress in sort.cuh */
    MAX_DEFINITIONS = 320
};

/* As in sort.cuh. */
typedef struct {
    uint64_t count, length, flip, infinity;
} rows;

typedef struct {
    rows rows;
    const array *input, *values, *positions; /* either result may be NULL */
    char definitions[MAX_DEFINITIONS];
    size_t common_length; /* of the definitions that all kernels have */
} sort_job;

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
    pk_type position = r->length >> 30 ? PK_TYPE_UINT64 : PK_TYPE_UINT32;
    uint32_t passes = (uint32_t)job->input->element_size;
    const array *progress = scratch(c, PK_TYPE_UINT64, PROGRESS_WORDS);
    const array *starts = scratch(c, position, r->count * passes * DIGITS);
    uint64_t most = divide_up(r->length, (uint64_t)COUNT_THREADS * COUNT_ITEMS);
    uint64_t wanted = divide_up(COUNT_BLOCKS, r->count) + (r->length >> 31);
    uint32_t parts = (uint32_t)(wanted < most ? wanted : most);
    template_argument counting[] = {
        {.bytes = r}, {.bytes = &parts}, {job->input}, {progress}, {starts}};
    rows_launch(
        c,
        kernel(job, "polykern_sort_count",
               "#define COUNT\ntypedef t_%s::Value Position;\nconst int THREADS = %d, ITEMS = %d;",
               pk_type_name(position), COUNT_THREADS, COUNT_ITEMS),
        r->count * parts, COUNT_THREADS, counting, COUNT_OF(counting));

    uint32_t bytes = passes + (job->positions ? (uint32_t)pk_type_size(position) : 0);
    uint32_t threads = 384,
             items = bytes <= 4    ? 20
                     : bytes <= 8  ? 14
                     : bytes <= 12 ? 10
                                   : 8,
             resident = 2, look = 4, match = 0;
    template_launch launch = kernel(
        job, "polykern_sort_pass",
        "#define PASS\n#define MATCH %u\ntypedef t_%s::Value Position;\n"
        "const int THREADS = %u, ITEMS = %u, RESIDENT = %u, LOOK = %u, HAS_POSITIONS = %d;",
        match, pk_type_name(position), threads, items, resident, look, job->positions != NULL);
    launch.shape.shared_bytes = threads * items * bytes;
    uint64_t tiles = r->count * divide_up(r->length, (uint64_t)threads * items);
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
        rows_launch(c, launch, tiles, threads, args, COUNT_OF(args));
        for (size_t i = 0; i < COUNT_OF(args); i++)
            args[i].overwrites = false;
    }
}

void rows_sort(op_call *c, pk_value x, bool descends, pk_value *values, pk_value *positions)
{
    const array *a = call_array(c, call_packed(c, x, call_array(c, x)->type));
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
        job.rows.infinity = sign - (sign >> element_types[a->type].exponent_bits);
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
