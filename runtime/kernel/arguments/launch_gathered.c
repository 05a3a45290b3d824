/* launch_gathered.c: launches whose arguments are more than numbers and arrays: the host's own
 * buffers, records and lists, and indirect arguments.
 *
 * It gathers the arrays in them, infers what the kernel does to each, copies the host's buffers in,
 * queues the launch, and copies those back. */
#include "array/interop/host_argument.h"
#include "core/digest.h"
#include "kernel/argument.h"
#include "kernel/arguments/gather.h"
#include "kernel/arguments/records.h"
#include "kernel/descriptor/descriptor.h"
#include "ptx/access.h"

#include <stdlib.h>

typedef struct {
    gathering found;
    array_reference *references;
    size_t count;
    slot_accesses accesses;
    array_use *uses;        /* NULL unless the packer's own are too few */
    host_argument *buffers; /* one for each reference to a host buffer */
    size_t buffer_count;
    size_t *culprit;
} gathered_launch;

static const char *name_of(const gathered_launch *l, const array_reference *r)
{
    return l->found.names.data + r->name;
}

static const parameter *parameter_of(const gathered_launch *l, const array_reference *r)
{
    return &l->accesses.code->parameters.items[r->parameter];
}

static bool is_nested(const gathered_launch *l, const array_reference *r)
{
    return r->slot != NO_SLOT && strcmp(name_of(l, r), parameter_of(l, r)->name) != 0;
}

static pk_status blame(const gathered_launch *l, const array_reference *r, pk_status status)
{
    if (status == PK_OK)
        return PK_OK;
    *l->culprit = r->parameter;
    return is_nested(l, r) ? error_prefix(status, "%.200s: ", name_of(l, r)) : status;
}

/* ACCESS_ and DESCRIPTOR_ bits. With no PTX, launch_submit() guesses whether addresses escape. */
static unsigned use_of(const gathered_launch *l, const array_reference *r)
{
    const parameter *p = parameter_of(l, r);
    const indirect_argument *indirect = indirect_argument_of(r->value);
    unsigned use = ACCESS_WRITES | DESCRIPTOR_IS_UNKNOWN |
                   (l->found.kernel->program->code->ptx ? ACCESS_ESCAPES : 0);
    if (r->slot == NO_SLOT)
        use = (p->writes ? ACCESS_WRITES : 0) | (p->escapes ? ACCESS_ESCAPES : 0);
    else if (l->accesses.slot_uses)
        use = l->accesses.slot_uses[r->slot];
    return indirect && !indirect->writes ? use & ~ACCESS_WRITES : use;
}

/* ---- Host buffers ---- */

static pk_status copy_buffers_in(gathered_launch *l)
{
    for (array_reference *r = l->references; r < l->references + l->count; r++) {
        if (r->value.tag != PK_HOST)
            continue;
        if (!l->buffers && !(l->buffers = calloc(l->count, sizeof *l->buffers)))
            return error_no_memory();
        host_argument added = {r->value, use_of(l, r) & ACCESS_WRITES, r->pointer->alignment};
        for (size_t i = 0; r->is_checked && i < l->buffer_count; i++)
            if (records_are_same_copy(l->buffers[i].source, r->value))
                added.source = l->buffers[i].source;
        l->buffers[l->buffer_count++] = added;
    }
    size_t refused = 0;
    pk_status status = l->buffer_count
                           ? host_arguments_copy_in(l->found.kernel->kernels->arrays, l->buffers,
                                                    l->buffer_count, &refused)
                           : PK_OK;
    for (size_t i = 0; status != PK_OK && i < l->count; i++)
        if (l->references[i].value.tag == PK_HOST && !refused--)
            return blame(l, &l->references[i], status);
    return status;
}

/* Converted records come last. They change only what the kernel changed, and so undo nothing.
 * If one array cannot take its results, the others still get theirs. */
static pk_status copy_buffers_back(const gathered_launch *l)
{
    for (size_t i = 0; i < l->buffer_count; i++)
        if (l->buffers[i].writes)
            TRY(host_argument_copy_back(&l->buffers[i]));
    const host_argument *next = l->buffers;
    pk_status status = PK_OK;
    for (const array_reference *r = l->references; r < l->references + l->count; r++) {
        const host_argument *copy = r->value.tag == PK_HOST ? next++ : NULL;
        pk_status own = copy && copy->writes ? records_copy_back(copy->source) : PK_OK;
        status = own == PK_OK ? status : blame(l, r, own);
    }
    return status;
}

/* ---- Tables ---- */

/* Tables with the same key will most likely have the same addresses in them. The references that
 * follow a table's own begin with those in it. */
static uint64_t key_of_table(const gathered_launch *l, const array_reference *table)
{
    fingerprint bytes = fingerprint_bytes(table->contents, table->size);
    uint64_t key = hash_step(bytes.words[0], (uint64_t)(table - l->references));
    size_t length = strlen(name_of(l, table));
    for (const array_reference *r = table + 1;
         r < l->references + l->count && strncmp(name_of(l, r), name_of(l, table), length) == 0 &&
         strchr(".[", name_of(l, r)[length]);
         r++) {
        const indirect_argument *indirect = indirect_argument_of(r->value);
        const array *a = indirect ? indirect->array : value_array(r->value);
        key = a ? hash_step(hash_step(key, (uintptr_t)a->buffer), a->offset) : key;
    }
    return key;
}

/* Nothing but the launches that fill a kept table may reach it. */
static bool can_keep_table(const gathered_launch *l, const array_reference *r)
{
    return !(use_of(l, r) & (ACCESS_WRITES | ACCESS_ESCAPES));
}

static pk_status make_table(const gathered_launch *l, array_reference *r)
{
    if (use_of(l, r) & ACCESS_STORES)
        return error_set(PK_ERR_TYPE, "the kernel writes here, and a list or a record cannot "
                                      "receive that: pass an array");
    kernel *self = l->found.kernel;
    if (!can_keep_table(l, r))
        return array_new(self->kernels->arrays, PK_TYPE_UINT8, &(int64_t){(int64_t)r->size}, 1,
                         PK_ORDER_C, &r->value);
    r->key = key_of_table(l, r);
    return cache_take_table(self, r->key, r->size, &r->value);
}

static void keep_tables(const gathered_launch *l)
{
    for (array_reference *r = l->references; r < l->references + l->count; r++)
        if (r->contents && can_keep_table(l, r))
            cache_keep_table(l->found.kernel, r->key, pk_retain(r->value));
}

/* ---- Launching ---- */

/* `given` stands in for a host buffer. */
static pk_status make_use(const gathered_launch *l, array_reference *r, pk_value given,
                          array_use *out)
{
    indirect_argument *indirect = indirect_argument_of(r->value);
    unsigned use = use_of(l, r);
    *out = (array_use){.writes = use & ACCESS_WRITES,
                       .address = r->to,
                       .escapes = use & ACCESS_ESCAPES,
                       .number = (uint16_t)(r->parameter + 1),
                       .name = name_of(l, r),
                       .takes_any_type =
                           r->contents || (r->pointer && r->pointer->array_types == EVERY_TYPE),
                       .is_nested = r->slot != NO_SLOT,
                       .is_in_table = r->is_in_table,
                       .contents = r->contents,
                       .encoder = indirect ? &indirect->encoder : NULL};
    if (r->contents)
        TRY(make_table(l, r));
    out->array = indirect ? indirect->array : value_array(r->contents ? r->value : given);
    if (!r->pointer)
        return PK_OK;
    parameter wanted = *r->pointer;
    wanted.array_types = r->is_checked ? EVERY_TYPE : wanted.array_types;
    return argument_array(&wanted, given, &out->array);
}

static pk_status add_uses(gathered_launch *l, packer *packed)
{
    const unit_kernel *code = l->accesses.code;
    size_t most = code->use_count + l->count;
    if (most > PACKER_INLINE_USES && !(l->uses = calloc(most, sizeof *l->uses)))
        return error_no_memory();
    packed->request.uses = packed->uses = l->uses ? l->uses : packed->inline_uses;
    packed->request.stays_in_arguments = !code->leaves_arguments;
    packed->request.hides_addresses =
        code->hides_addresses || (l->found.slots.length && !l->accesses.slot_uses);
    launch_add_variables(l->found.kernel, code, packed);
    const host_argument *next = l->buffers;
    for (array_reference *r = l->references; r < l->references + l->count; r++) {
        pk_value given = r->value.tag == PK_HOST ? next++->array : r->value;
        array_use use;
        TRY(blame(l, r, make_use(l, r, given, &use)));
        array_use *added = packer_add_use(packed, use);
        packed->request.has_tables |= r->contents != NULL;
        if (use.encoder)
            TRY(blame(l, r, descriptor_bind(&packed->request, added, use_of(l, r), l->count)));
    }
    for (size_t i = 0; i < packed->request.texture_count; i++) {
        const texture_view *view = &packed->request.textures[i];
        TRY(blame(l, &l->references[(size_t)(view->use - packed->uses) - code->use_count],
                  descriptor_check_writer(&packed->request, view)));
    }
    return PK_OK;
}

static pk_status launch(gathered_launch *l, const launch_setting *setting, const pk_value *args,
                        packer *packed)
{
    kernel *self = l->found.kernel;
    for (size_t *i = l->culprit; *i < self->code.parameters.count; ++*i)
        if (args[*i].tag != PK_TENSOR)
            TRY(gather_argument(&l->found, *i, args[*i], packer_argument(packed, *i)));
    l->references = gather_references(&l->found, &l->count);
    TRY(cache_accesses(self, gather_slots(&l->found), &l->accesses));
    TRY(copy_buffers_in(l));
    TRY(add_uses(l, packed));
    TRY(launch_submit(self, setting, packed));
    keep_tables(l);
    return copy_buffers_back(l);
}

pk_status launch_gathered(kernel *self, const launch_setting *setting, const pk_value *args,
                          size_t *culprit)
{
    size_t count = *culprit = self->code.parameters.count, plain = 0;
    while (plain < count && !gather_is_needed(&self->code.parameters.items[plain], args[plain]))
        plain++;
    if (plain == count)
        return launch_queue(self, setting, args);
    packer packed;
    TRY(packer_begin(&packed, &self->code, self->function, &setting->shape));
    gathered_launch l = {{self}, .culprit = culprit};
    *culprit = 0;
    pk_status status = launch(&l, setting, args, &packed);
    for (size_t i = 0; i < l.buffer_count; i++)
        pk_release(l.buffers[i].array);
    free(l.buffers);
    free(l.uses);
    free(packed.request.textures);
    gather_free(&l.found);
    packer_end(&packed);
    return status;
}
