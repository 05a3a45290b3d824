/* cache.c: a kernel's types, inferences and tables for gathered arguments.
 *
 * Invariant: a type or an inference never changes once it is published. If two threads make the
 * same one, either may be used. */
#include "kernel/arguments/cache.h"

#include "compile/unit_ptx.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_INFERENCES = 64, KEPT_TABLES = 64, MAX_KEPT_TABLE_BYTES = 64 << 10 };

typedef struct inference {
    struct inference *next;
    unit_kernel code;
    size_t slot_count;
    ptx_slot slots[]; /* and then a word for the use of each */
} inference;

typedef struct {
    uint64_t key;
    pk_value array;
} kept_table;

struct argument_cache {
    _Atomic(inference *) inferences;
    _Atomic(kept_table *) tables[KEPT_TABLES];
    _Atomic(argument_type *) types[];
};

static pk_status cache_of(kernel *self, argument_cache **out)
{
    if ((*out = self->arguments))
        return PK_OK;
    argument_cache *made =
        calloc(1, sizeof *made + self->code.parameters.count * sizeof *made->types);
    if (!made)
        return error_no_memory();
    if (atomic_compare_exchange_strong(&self->arguments, out, made))
        *out = made;
    else
        free(made);
    return PK_OK;
}

/* ---- Types ---- */

static void free_type(argument_type *type)
{
    if (!type)
        return;
    free(type->fields.items);
    targets_free(&type->targets);
    free(type);
}

pk_status cache_find_targets(kernel *self, size_t index, const char **out)
{
    const unit *described;
    TRY(programs_describe_targets(self->kernels, self->program, &described));
    const unit_kernel *same = unit_find_symbol(described, self->code.symbol);
    *out = same && index < same->parameters.count ? same->parameters.items[index].targets : NULL;
    return PK_OK;
}

static pk_status read_type(kernel *self, size_t index, argument_type *out)
{
    const parameter *p = &self->code.parameters.items[index];
    const char *targets = p->targets;
    if (p->kind != PARAMETER_POINTER) {
        TRY(fields_read(p->layout, p->size, &out->fields));
        return targets_read(targets ? targets : "", &out->targets);
    }
    if (parameter_lacks_targets(p))
        TRY(cache_find_targets(self, index, &targets));
    if (targets)
        return targets_read(targets, &out->targets);
    text named = {0};
    targets_from_name(p->type, &named);
    pk_status status = text_status(&named);
    if (status == PK_OK)
        status = targets_read(named.data, &out->targets);
    text_free(&named);
    return status;
}

pk_status cache_type(kernel *self, size_t index, const argument_type **out)
{
    argument_cache *cache;
    TRY(cache_of(self, &cache));
    if ((*out = cache->types[index]))
        return PK_OK;
    argument_type *made = calloc(1, sizeof *made), *none = NULL;
    pk_status status = made ? read_type(self, index, made) : error_no_memory();
    if (status != PK_OK || !atomic_compare_exchange_strong(&cache->types[index], &none, made))
        free_type(made);
    *out = cache->types[index];
    return status;
}

/* ---- Inferences ---- */

static uint32_t *uses_of(inference *in)
{
    return (uint32_t *)(in->slots + in->slot_count);
}

static size_t count_containers(ptx_slot_list slots)
{
    size_t count = 0;
    for (size_t i = 0; i < slots.count; i++)
        count += (slots.items[i].stride && !slots.items[i].repeats) +
                 (!i || slots.items[i].parameter != slots.items[i - 1].parameter);
    return count;
}

static pk_status infer(kernel *self, ptx_slot_list slots, inference **out)
{
    inference *in = *out =
        calloc(1, sizeof *in + slots.count * (sizeof *slots.items + sizeof(uint32_t)));
    if (!in)
        return error_no_memory();
    in->slot_count = slots.count;
    memcpy(in->slots, slots.items, slots.count * sizeof *slots.items);
    pk_status status = unit_kernel_copy(&self->code, &in->code);
    if (status == PK_OK)
        status = unit_infer_with_slots(self->program->code, &in->code, slots, uses_of(in));
    if (status != PK_OK) {
        unit_kernel_free(&in->code);
        free(in);
    }
    return status;
}

pk_status cache_accesses(kernel *self, ptx_slot_list slots, slot_accesses *out)
{
    *out = (slot_accesses){&self->code};
    if (!slots.count || !self->program->code->ptx)
        return PK_OK;
    argument_cache *cache;
    TRY(cache_of(self, &cache));
    inference *in = cache->inferences;
    size_t count = 0;
    for (; in && (in->slot_count != slots.count ||
                  memcmp(in->slots, slots.items, slots.count * sizeof *slots.items) != 0);
         in = in->next)
        count++;
    if (!in) {
        if (count >= MAX_INFERENCES || count_containers(slots) > SLOTS_MAX_CONTAINERS)
            return PK_OK;
        TRY(infer(self, slots, &in));
        while (!atomic_compare_exchange_weak(&cache->inferences, &in->next, in))
            continue;
    }
    /* A stored unit may list other variables than today's analysis finds. */
    if (in->code.use_count == self->code.use_count)
        *out = (slot_accesses){&in->code, uses_of(in)};
    return PK_OK;
}

/* ---- Tables ---- */

static void free_table(kept_table *kept)
{
    if (kept)
        pk_release(kept->array);
    free(kept);
}

pk_status cache_take_table(kernel *self, uint64_t key, size_t size, pk_value *out)
{
    argument_cache *cache;
    TRY(cache_of(self, &cache));
    kept_table *kept = atomic_exchange(&cache->tables[key % KEPT_TABLES], NULL);
    bool fits = kept && kept->key == key && value_array(kept->array)->element_count == size;
    *out = fits ? pk_retain(kept->array) : pk_nil();
    free_table(kept);
    return fits ? PK_OK
                : array_new(self->kernels->arrays, PK_TYPE_UINT8, &(int64_t){(int64_t)size}, 1,
                            PK_ORDER_C, out);
}

void cache_keep_table(kernel *self, uint64_t key, pk_value table)
{
    kept_table *kept =
        value_array(table)->element_count <= MAX_KEPT_TABLE_BYTES ? malloc(sizeof *kept) : NULL;
    if (!kept) {
        pk_release(table);
        return;
    }
    *kept = (kept_table){key, table};
    argument_cache *cache = self->arguments;
    free_table(atomic_exchange(&cache->tables[key % KEPT_TABLES], kept));
}

void cache_free(kernel *self)
{
    argument_cache *cache = self->arguments;
    if (!cache)
        return;
    for (inference *in = cache->inferences, *next; in; in = next) {
        next = in->next;
        unit_kernel_free(&in->code);
        free(in);
    }
    for (size_t i = 0; i < KEPT_TABLES; i++)
        free_table(cache->tables[i]);
    for (size_t i = 0; i < self->code.parameters.count; i++)
        free_type(cache->types[i]);
    free(cache);
}
