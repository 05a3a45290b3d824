/* sample.c: nn.sample, which is one launch of sample.cuh. */
#include "array/view.h"
#include "ops/codegen/template.h"
#include "ops/nn/geometry.h"
#include "ops/random/generator.h"

#include "nn_texts.inc"

#include <float.h>
#include <math.h>

enum { MAX_VOCABULARY = 1 << 30, MAX_THREADS = 1024, LOGITS_PER_THREAD = 32 };

/* These two are laid out as in sample.cuh. */
typedef struct {
    union {
        double real;
        uint64_t integer;
    };
    uint32_t element_size; /* 0 if there is no array */
    uint32_t step;         /* 0 if all rows share one element */
} setting;

enum { TEMPERATURE, TOP_P, TOP_K, SEED, SETTING_COUNT };

typedef struct {
    int64_t row_stride, stride, size;
    setting settings[SETTING_COUNT];
} sample_job;

static const char *const setting_names[] = {"temperature", "top_p", "top_k", "seed"};

/* ---- Settings ---- */

static void read_number(op_call *c, int which, pk_value given, setting *out)
{
    const char *name = setting_names[which];
    if (which == SEED) {
        out->integer = generator_seed(c, given);
    } else if (which == TOP_K) {
        out->integer = (uint64_t)call_integer(c, given, "'top_k'", 0, INT64_MAX);
    } else {
        out->real = call_real(c, given, name);
        if (!(out->real >= 0 && out->real <= (which == TOP_P ? 1 : INFINITY)))
            call_fail(c, PK_ERR_VALUE, "'%s' must be %s (got %g)", name,
                      which == TOP_P ? "from 0 to 1" : "0 or more", out->real);
    }
}

/* Numbers on the device cannot be checked without a wait, but a host's can.
 * The array's rank bounds the depth. NOLINTNEXTLINE(misc-no-recursion) */
static void check_numbers(op_call *c, int which, pk_value given, size_t rank)
{
    size_t count = 0;
    if (given.tag == PK_ARRAY)
        return;
    const pk_value *items = rank ? call_items(c, given, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        check_numbers(c, which, items[i], rank - 1);
    if (!rank)
        read_number(c, which, given, &(setting){0});
}

static const array *read_array(op_call *c, int which, pk_value given, const array *logits,
                               setting *out)
{
    const char *name = setting_names[which];
    /* A host's seeds may lie on both sides of 2^63, so their type cannot be inferred. */
    bool are_seeds = which == SEED && given.tag != PK_ARRAY && !value_has_memory(given);
    const array *a = call_array(
        c, are_seeds ? CALL(c, asarray, given, call_type_name(c, PK_TYPE_UINT64)) : given);
    bool is_real = which == TEMPERATURE || which == TOP_P;
    if (a->element_count && !element_is_integer(a->type) && !(is_real && element_is_float(a->type)))
        call_fail(c, PK_ERR_TYPE, "'%s' must hold %s, not %s", name,
                  is_real ? "real numbers" : "integers", pk_type_name(a->type));
    if (call_ok(c) && a->element_count != 1 &&
        (a->rank != logits->rank - 1 ||
         memcmp(a->shape, logits->shape, a->rank * sizeof *a->shape) != 0)) {
        call_refuse_shapes(c,
                           "there must be one value for each row, but the shape is %s and that "
                           "of the logits is %s",
                           a, logits);
        c->status = error_prefix(c->status, "'%s': ", name);
    }
    check_numbers(c, which, given, a->rank);
    pk_type narrow = is_real ? PK_TYPE_FLOAT32 : PK_TYPE_INT32;
    pk_type wide = is_real ? PK_TYPE_FLOAT64 : a->type == PK_TYPE_UINT64 ? a->type : PK_TYPE_INT64;
    a = call_array(c, call_packed(c, array_value(a), a->type == narrow ? narrow : wide));
    out->element_size = (uint32_t)a->element_size;
    out->step = a->element_count > 1;
    return a;
}

/* Gives the setting's array, or NULL if it is a host's number. */
static const array *read_setting(op_call *c, int which, pk_value given, const array *logits,
                                 setting *out)
{
    if (given.tag == PK_ARRAY || (pk_traits(given) & PK_SEQUENCE && given.tag != PK_STRING))
        return read_array(c, which, given, logits, out);
    if (given.tag != PK_NIL)
        read_number(c, which, given, out);
    return NULL;
}

/* ---- The launch ---- */

static const array *read_logits(op_call *c, const array *a, sample_job *job)
{
    job->size = a->rank ? a->shape[a->rank - 1] : 0;
    if (element_is_complex(a->type))
        call_fail(c, PK_ERR_TYPE, "the logits must be real, not %s", pk_type_name(a->type));
    if (!job->size)
        call_fail(c, PK_ERR_VALUE, "the logits need a last axis, with at least one token");
    else if (job->size > MAX_VOCABULARY || a->element_count / (size_t)job->size > INT32_MAX)
        call_fail(c, PK_ERR_UNSUPPORTED, "the limits are 2^30 tokens in a row, and 2^31 - 1 rows");
    pk_type type = !element_is_float(a->type) ? PK_TYPE_FLOAT64
                   : a->element_size == 1     ? PK_TYPE_FLOAT32
                                              : a->type;
    if (call_ok(c) &&
        (type != a->type || !find_stride(a, a->shape, a->rank, a->rank - 1, &job->row_stride))) {
        a = call_array(c, call_packed(c, array_value(a), type));
        find_stride(a, a->shape, a->rank, a->rank - 1, &job->row_stride);
    }
    job->stride = view_stride(a, 1);
    return a;
}

static pk_value sample(op_call *c, const pk_value *args)
{
    const pk_value given[] = {
        [TEMPERATURE] = args[1], [TOP_K] = args[2], [TOP_P] = args[3], [SEED] = args[4]};
    sample_job job = {.settings = {[TEMPERATURE].real = 1, [TOP_P].real = 1}};
    const array *logits = read_logits(c, value_array(args[0]), &job), *arrays[SETTING_COUNT] = {0};
    for (int i = 0; i < SETTING_COUNT && call_ok(c); i++)
        arrays[i] = read_setting(c, i, given[i], logits, &job.settings[i]);
    bool draws = arrays[TEMPERATURE] || job.settings[TEMPERATURE].real > 0;
    bool has_top_k = draws && (arrays[TOP_K] || job.settings[TOP_K].integer);
    if (draws && given[SEED].tag == PK_NIL)
        read_number(c, SEED, pk_nil(), &job.settings[SEED]);
    pk_value tokens = call_new_array(c, PK_TYPE_INT64, logits->shape, logits->rank - 1);
    if (!call_ok(c))
        return pk_nil();

    uint32_t rows = (uint32_t)value_array(tokens)->element_count, threads = 32;
    while (threads < MAX_THREADS && threads * LOGITS_PER_THREAD < job.size)
        threads *= 2;
    int zero_bits =
        logits->element_size == 2 ? FLT_MANT_DIG - element_types[logits->type].digits : 0;
    template_launch launch = {
        sample_text,
        "polykern_sample",
        "typedef @0 Element; const int DRAWS = $1, HAS_TOP_K = $2, ZERO_BITS = $3;",
        {.grid = {rows, 1, 1}, .block = {threads, 1, 1}},
        .header = overlap_text,
        .constants = {logits->type, draws, has_top_k, zero_bits}};
    const template_argument arguments[] = {{value_array(tokens), .overwrites = true},
                                           {logits},
                                           {arrays[TEMPERATURE]},
                                           {arrays[TOP_P]},
                                           {arrays[TOP_K]},
                                           {arrays[SEED]},
                                           {.bytes = &job}};
    (void)ATTEMPT(c, template_run(c->ops, &launch, arguments, COUNT_OF(arguments)));
    return tokens;
}

const function_row sample_functions[] = {
    {"nn.sample", "@logits, *, temperature=1, top_k=nil, top_p=nil, seed=nil",
     "gives the position of a token drawn from each row of logits", sample},
    {NULL},
};
