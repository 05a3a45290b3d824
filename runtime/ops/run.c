/* run.c: keeps generated kernels by kernel_key, and launches them.
 *
 * Invariant: a key holds no size, address or number, so a repeated operation builds no source.
 * As for any kernel, access inference says which arrays a launch reads and writes. */
#include "ops/run.h"

#include "kernel/packer.h"
#include "ops/generate.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Every parameter takes whole 8-byte words. GEOMETRY_HEAD counts those before Geometry's shape. */
enum { MAX_WORDS = 4096 / sizeof(uint64_t), GEOMETRY_HEAD = 5, NAME_SIZE = 48 };

struct generated {
    generated *next;
    const unit *code;
    program_function *functions[2];
    size_t size;
    unsigned char key[];
};

/* ---- Kernels ---- */

static pk_status build(ops *o, const char *name, const kernel_key *key, generated *out)
{
    /* Each operation rounds by itself, so fusing changes no result. */
    static const char *const flags[] = {"--fmad=false"};
    char first[NAME_SIZE], second[NAME_SIZE];
    snprintf(first, sizeof first, "polykern_%s", name);
    snprintf(second, sizeof second, "polykern_%s_merge", name);
    const char *const names[] = {first, second};
    text source = {0};
    pk_status status = generate_source(key, names, &source);
    unit_request request = {.source = text_string(&source),
                            .kernels = names,
                            .kernel_count = plan_reduces(&key->class) ? 2 : 1,
                            .options = flags,
                            .option_count = COUNT_OF(flags)};
    program *loaded = NULL;
    if (status == PK_OK)
        status = programs_compile(o->kernels, &request, false, &loaded);
    text_free(&source);
    TRY(status);
    out->code = loaded->code;
    for (size_t i = 0; i < request.kernel_count; i++)
        TRY(program_find_function(o->kernels->scheduler, loaded, i, &out->functions[i]));
    return PK_OK;
}

/* Two threads may add the same key at once, which is harmless. */
static pk_status find_or_build(ops *o, const char *name, const kernel_key *key,
                               const generated **out)
{
    size_t size = kernel_key_size(key);
    _Atomic(generated *) *bucket = &o->buckets[XXH3_64bits(key, size) % OPS_BUCKETS];
    for (*out = atomic_load(bucket); *out; *out = (*out)->next) {
        if ((*out)->size == size && memcmp((*out)->key, key, size) == 0)
            return PK_OK;
    }
    generated *entry = calloc(1, sizeof *entry + size);
    if (!entry)
        return error_no_memory();
    pk_status status = build(o, name, key, entry);
    if (status != PK_OK) {
        free(entry);
        return status;
    }
    entry->size = size;
    memcpy(entry->key, key, size);
    while (!atomic_compare_exchange_weak(bucket, &entry->next, entry))
        continue;
    *out = entry;
    return PK_OK;
}

void run_forget_kernels(ops *o)
{
    for (size_t i = 0; i < OPS_BUCKETS; i++) {
        for (generated *entry = atomic_load(&o->buckets[i]), *next; entry; entry = next) {
            next = entry->next;
            free(entry);
        }
    }
}

/* ---- Launches ---- */

/* One run of an expression: one launch, or two if `partials` must be merged. */
typedef struct {
    const generated *kernels;
    const plan *plan;
    const pk_value *inputs;
    size_t input_count;
    spread spread;
    array *partials; /* the state of each part of a reduction; NULL if there is one part */
} run;

static void write_geometry(const plan *p, spread s, uint32_t parts, unsigned char *to)
{
    const uint64_t head[GEOMETRY_HEAD] = {p->kept, p->reduced, s.lane_bits, s.lanes_are_adjacent,
                                          parts};
    uint64_t *word = mempcpy(to, head, sizeof head);
    size_t rank = p->class.rank, array_count = p->class.array_count;
    for (size_t d = 0; d < rank; d++) {
        word[d] = (uint64_t)p->shape[d];
        for (size_t a = 0; a < array_count; a++)
            word[(a + 1) * rank + d] = (uint64_t)p->strides[a][d];
    }
}

/* generate.h gives the order of the parameters. */
static pk_status launch(ops *o, const run *job, bool merges)
{
    const plan *p = job->plan;
    spread s = merges ? plan_spread_merge(p, job->spread.parts) : job->spread;
    if (s.blocks > o->kernels->device.max_grid[0])
        return error_set(PK_ERR_VALUE, "the result has too many elements for one launch");
    backend_launch shape = {.grid = {(uint32_t)s.blocks, s.parts, 1}, .block = {PLAN_BLOCK, 1, 1}};
    packer packed;
    TRY(packer_begin(&packed, &job->kernels->code->kernels[merges], job->kernels->functions[merges],
                     &shape));
    if (merges || !job->partials)
        packer_add_array(&packed, 0, (array *)p->arrays[0])->overwrites = true;
    if (job->partials)
        packer_add_array(&packed, 1, job->partials)->overwrites = !merges;
    size_t index = plan_reduces(&p->class) ? 2 : 1, culprit;
    for (size_t i = 0; !merges && i < job->input_count; i++, index++) {
        if (job->inputs[i].tag == PK_ARRAY)
            packer_add_array(&packed, index, value_array(job->inputs[i]));
        else
            memcpy(packer_argument(&packed, index), &job->inputs[i].as, sizeof job->inputs[i].as);
    }
    write_geometry(p, s, job->spread.parts, packer_argument(&packed, index));
    pk_status status = array_launch(o->arrays, &packed.request, &culprit);
    packer_end(&packed);
    return status;
}

static pk_status launch_and_merge(ops *o, run job)
{
    pk_value partials;
    int64_t bytes = (int64_t)(job.plan->kept * job.spread.parts * REDUCER_STATE_BYTES);
    TRY(array_new(o->arrays, PK_TYPE_UINT8, &bytes, 1, PK_ORDER_C, &partials));
    job.partials = value_array(partials);
    pk_status status = launch(o, &job, false);
    if (status == PK_OK)
        status = launch(o, &job, true);
    pk_release(partials);
    return status;
}

pk_status run_expression(ops *o, const char *name, const expression *e, const pk_value *inputs,
                         size_t input_count, const plan *p)
{
    size_t geometry = GEOMETRY_HEAD + (p->class.array_count + (size_t)1) * p->class.rank;
    if (2 + input_count + geometry > MAX_WORDS)
        return error_set(PK_ERR_VALUE, "%u arrays in %u dimensions are too many for one kernel",
                         p->class.array_count, p->class.rank);
    kernel_key key;
    memset(&key, 0, offsetof(kernel_key, terms));
    key.class = p->class;
    key.stored = (uint8_t)p->arrays[0]->type;
    key.input_count = (uint8_t)input_count;
    key.term_count = (uint8_t)e->count;
    for (size_t i = 0; i < input_count; i++)
        key.inputs[i] =
            type_of_input(inputs[i]) | (inputs[i].tag == PK_ARRAY ? 0 : INPUT_IS_NUMBER);
    memcpy(key.terms, e->terms, e->count * sizeof *e->terms);
    run job = {NULL, p, inputs, input_count, plan_spread(p)};
    TRY(find_or_build(o, name, &key, &job.kernels));
    return job.spread.parts > 1 ? launch_and_merge(o, job) : launch(o, &job, false);
}
