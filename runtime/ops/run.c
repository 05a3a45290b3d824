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
                            .kernel_count = key->class.kept_rank < key->class.rank ? 2 : 1,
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

/* One launch of a generated kernel. See generate.h for the order of its parameters. */
typedef struct {
    size_t kernel;       /* 0, or 1 for a reduction's merge */
    const array *result; /* it is overwritten; NULL if this launch leaves only partial states */
    const pk_value *inputs;
    size_t input_count;
    spread spread;
    uint32_t states; /* how many partial states each result has */
    bool reduces;
    array *partials; /* NULL if there is one state for each result */
} pass;

static void write_geometry(const plan *p, const pass *step, unsigned char *to)
{
    const uint64_t head[GEOMETRY_HEAD] = {p->kept, p->reduced, step->spread.lane_bits,
                                          step->spread.lanes_are_adjacent, step->states};
    uint64_t *word = mempcpy(to, head, sizeof head);
    for (size_t d = 0, rank = p->class.rank; d < rank; d++) {
        word[d] = (uint64_t)p->shape[d];
        for (size_t a = 0; a < p->class.array_count; a++)
            word[(a + 1) * rank + d] = (uint64_t)p->strides[a][d];
    }
}

static pk_status launch(ops *o, const generated *kernels, const plan *p, const pass *step)
{
    if (step->spread.blocks > o->kernels->device.max_grid[0])
        return error_set(PK_ERR_VALUE, "the result has too many elements for one launch");
    backend_launch shape = {.grid = {(uint32_t)step->spread.blocks, step->spread.parts, 1},
                            .block = {PLAN_BLOCK, 1, 1}};
    packer packed;
    TRY(packer_begin(&packed, &kernels->code->kernels[step->kernel],
                     kernels->functions[step->kernel], &shape));
    if (step->result)
        packer_add_array(&packed, 0, (array *)step->result)->overwrites = true;
    if (step->partials)
        packer_add_array(&packed, 1, step->partials)->overwrites = !step->result;
    size_t index = 1 + (size_t)step->reduces, culprit;
    for (const pk_value *input = step->inputs; input < step->inputs + step->input_count; input++) {
        if (input->tag == PK_ARRAY)
            packer_add_array(&packed, index++, value_array(*input));
        else
            memcpy(packer_argument(&packed, index++), &input->as, sizeof input->as);
    }
    write_geometry(p, step, packer_argument(&packed, index));
    pk_status status = array_launch(o->arrays, &packed.request, &culprit);
    packer_end(&packed);
    return status;
}

static pk_status run_map(ops *o, const generated *kernels, const pk_value *inputs, size_t count,
                         const plan *p)
{
    uint64_t each = (uint64_t)PLAN_BLOCK * p->class.width * plan_unroll(&p->class);
    spread s = {.blocks = (p->kept + each - 1) / each, .parts = 1};
    return launch(o, kernels, p, &(pass){0, p->arrays[0], inputs, count, s, 1});
}

static pk_status run_reduction(ops *o, const generated *kernels, const pk_value *inputs,
                               size_t count, const plan *p)
{
    spread s = plan_spread(p);
    if (s.parts == 1)
        return launch(o, kernels, p, &(pass){0, p->arrays[0], inputs, count, s, 1, true});
    pk_value partials;
    int64_t bytes = (int64_t)(p->kept * s.parts * REDUCER_STATE_BYTES);
    TRY(array_new(o->arrays, PK_TYPE_UINT8, &bytes, 1, PK_ORDER_C, &partials));
    pass first = {0, NULL, inputs, count, s, s.parts, true, value_array(partials)};
    pass merge = {1,       p->arrays[0], inputs,        0, plan_spread_merge(p, s.parts),
                  s.parts, true,         first.partials};
    pk_status status = launch(o, kernels, p, &first);
    if (status == PK_OK)
        status = launch(o, kernels, p, &merge);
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
    const generated *kernels;
    TRY(find_or_build(o, name, &key, &kernels));
    return (operation_reduces(expression_root(e)->op) ? run_reduction : run_map)(o, kernels, inputs,
                                                                                 input_count, p);
}
