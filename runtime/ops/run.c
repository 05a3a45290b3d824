/* run.c: keeps generated kernels by recipe, and launches them.
 *
 * Invariant: a recipe holds no size, address or number, so a repeated operation builds no source.
 * What a launch reads and writes is what access inference found, as for any kernel. */
#include "ops/run.h"

#include "array/launch.h"
#include "ops/generate.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SLOTS = 4096 / sizeof(uint64_t), GEOMETRY_HEAD = 5, NAME_SIZE = 48 };

struct generated {
    generated *next;
    const unit *code;
    program_function *functions[2];
    size_t size;
    unsigned char kernel_key[];
};

/* ---- Kernels ---- */

static pk_status build(ops *o, const char *name, const kernel_key *r, generated *out)
{
    /* Each operation rounds by itself, so fusing changes no result. */
    static const char *const flags[] = {"--fmad=false"};
    char first[NAME_SIZE], second[NAME_SIZE];
    snprintf(first, sizeof first, "polykern_%s", name);
    snprintf(second, sizeof second, "polykern_%s_merge", name);
    const char *const names[] = {first, second};
    text source = {0};
    pk_status status = generate_source(r, names, &source);
    unit_request request = {.source = text_string(&source),
                            .kernels = names,
                            .kernel_count = r->class.kept_rank < r->class.rank ? 2 : 1,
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

/* Threads that race add the same program twice, which is harmless. */
static pk_status find_or_build(ops *o, const char *name, const kernel_key *r, const generated **out)
{
    size_t size = kernel_key_size(r);
    _Atomic(generated *) *bucket = &o->buckets[XXH3_64bits(r, size) % OPS_BUCKETS];
    for (*out = atomic_load(bucket); *out; *out = (*out)->next) {
        if ((*out)->size == size && memcmp((*out)->kernel_key, r, size) == 0)
            return PK_OK;
    }
    generated *entry = calloc(1, sizeof *entry + size);
    if (!entry)
        return error_no_memory();
    pk_status status = build(o, name, r, entry);
    if (status != PK_OK) {
        free(entry);
        return status;
    }
    entry->size = size;
    memcpy(entry->kernel_key, r, size);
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

/* One kernel's arguments, as they are gathered. Every parameter takes whole slots. */
typedef struct {
    const unit_kernel *code;
    program_function *function;
    size_t slot_count, use_count;
    uint64_t slots[MAX_SLOTS];
    array_use uses[PLAN_MAX_ARRAYS + 1];
} packer;

static void start(packer *k, const generated *kernels, size_t which)
{
    k->code = &kernels->code->kernels[which];
    k->function = kernels->functions[which];
    k->slot_count = k->use_count = 0;
}

/* NULL is for an array that this launch leaves alone. One that it writes, it writes all of. */
static void add_array(packer *k, const array *a, bool is_result)
{
    const parameter *p = &k->code->parameters.items[k->slot_count];
    uint64_t *slot = &k->slots[k->slot_count++];
    *slot = 0;
    if (a)
        k->uses[k->use_count++] = (array_use){
            (array *)a, p->writes, slot, p->escapes, (uint16_t)k->slot_count, p->name, is_result};
}

static void add_inputs(packer *k, const pk_value *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (inputs[i].tag == PK_ARRAY)
            add_array(k, value_array(inputs[i]), false);
        else
            k->slots[k->slot_count++] = inputs[i].as.u;
    }
}

static void add_slots(packer *k, const void *from, size_t count)
{
    memcpy(&k->slots[k->slot_count], from, count * sizeof *k->slots);
    k->slot_count += count;
}

/* Adds the geometry, and queues the kernel. `parts` is how many states a result has. */
static pk_status launch(ops *o, packer *k, const plan *p, spread s, uint32_t parts)
{
    const uint64_t head[GEOMETRY_HEAD] = {p->kept, p->reduced, s.lane_bits, s.lanes_are_adjacent,
                                          parts};
    add_slots(k, head, GEOMETRY_HEAD);
    add_slots(k, p->shape, p->class.rank);
    for (size_t a = 0; a < p->class.array_count; a++)
        add_slots(k, p->strides[a], p->class.rank);
    if (s.blocks > o->kernels->device.max_grid[0])
        return error_set(PK_ERR_VALUE, "the result has too many elements for one launch");
    backend_launch shape = {.function = k->function->function,
                            .grid = {(uint32_t)s.blocks, s.parts, 1},
                            .block = {PLAN_BLOCK, 1, 1},
                            .args_size = (uint32_t)(k->slot_count * sizeof *k->slots),
                            .args = k->slots};
    array_launch_request request = {&k->function->scheduled, &shape, k->uses, k->use_count,
                                    .stays_in_arguments = !k->code->leaves_arguments};
    size_t culprit;
    return array_launch(o->arrays, &request, &culprit);
}

static pk_status run_map(ops *o, const generated *kernels, const pk_value *inputs, size_t count,
                         const plan *p)
{
    uint64_t each = (uint64_t)PLAN_BLOCK * p->class.width * plan_unroll(&p->class);
    packer k;
    start(&k, kernels, 0);
    add_array(&k, p->arrays[0], true);
    add_inputs(&k, inputs, count);
    return launch(o, &k, p, (spread){.blocks = (p->kept + each - 1) / each, .parts = 1}, 1);
}

static pk_status run_reduction(ops *o, const generated *kernels, const pk_value *inputs,
                               size_t count, const plan *p)
{
    spread s = plan_spread(p);
    pk_value partials = pk_nil();
    if (s.parts > 1) {
        int64_t bytes = (int64_t)(p->kept * s.parts * REDUCER_STATE_BYTES);
        TRY(array_new(o->arrays, PK_TYPE_UINT8, &bytes, 1, PK_ORDER_C, &partials));
    }
    packer k;
    start(&k, kernels, 0);
    add_array(&k, s.parts > 1 ? NULL : p->arrays[0], true);
    add_array(&k, value_array(partials), true);
    add_inputs(&k, inputs, count);
    pk_status status = launch(o, &k, p, s, s.parts);
    if (status == PK_OK && s.parts > 1) {
        start(&k, kernels, 1);
        add_array(&k, p->arrays[0], true);
        add_array(&k, value_array(partials), false);
        status = launch(o, &k, p, plan_spread_merge(p, s.parts), s.parts);
    }
    pk_release(partials);
    return status;
}

pk_status run_expression(ops *o, const char *name, const expression *e, const pk_value *inputs,
                         size_t input_count, const plan *p)
{
    size_t geometry = GEOMETRY_HEAD + (p->class.array_count + (size_t)1) * p->class.rank;
    if (2 + input_count + geometry > MAX_SLOTS)
        return error_set(PK_ERR_VALUE, "%u arrays in %u dimensions are too many for one kernel",
                         p->class.array_count, p->class.rank);
    kernel_key r;
    memset(&r, 0, offsetof(kernel_key, terms));
    r.class = p->class;
    r.stored = (uint8_t)p->arrays[0]->type;
    r.input_count = (uint8_t)input_count;
    r.term_count = (uint8_t)e->count;
    for (size_t i = 0; i < input_count; i++)
        r.inputs[i] = type_of_input(inputs[i]) | (inputs[i].tag == PK_ARRAY ? 0 : INPUT_IS_NUMBER);
    memcpy(r.terms, e->terms, e->count * sizeof *e->terms);
    const generated *kernels;
    TRY(find_or_build(o, name, &r, &kernels));
    return (operation_reduces(expression_root(e)->op) ? run_reduction : run_map)(o, kernels, inputs,
                                                                                 input_count, p);
}
