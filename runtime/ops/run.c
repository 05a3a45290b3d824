/* run.c: packs a draft's arguments, as generate.h orders them, and launches its kernels.
 *
 * As for any kernel, access inference says which arrays a launch reads and writes. */
#include "ops/run.h"

#include "kernel/packer.h"
#include "ops/nn/linear.h"

enum { CPU_UNITS = 16 };

/* One launch, or two if `partials` must be merged. */
typedef struct {
    const draft *draft;
    const plan *plan;
    const generated *kernels;
    array *partials; /* the state of each part of each reduction; NULL if there is one part */
    run_progress *progress;
} run;

/* Two blocks of a linear kernel fit on a multiprocessor. Quantised tiles are small, so there each
 * block stays for its whole share. Otherwise a second wave evens out when the blocks end. */
static void shape_linear(const ops *o, const draft *d, backend_launch *shape)
{
    const linear_form *form = &d->counts.linear;
    uint32_t units = o->kernels->device.multiprocessors;
    uint32_t most = (form->bits ? 2 : 4) * (units ? units : CPU_UNITS);
    uint32_t tiles = form->products ? (d->linear.rows - 1) / LINEAR_TILE + 1 : 1;
    uint32_t each = (tiles - 1) / most + 1;
    shape->grid[0] = (tiles - 1) / each + 1;
    shape->grid[1] = form->products ? (d->linear.tokens - 1) / form->tokens + 1 : 1;
    if (form->is_staged)
        shape->shared_bytes = (uint32_t)range_size(d->linear_input->range);
}

static pk_status launch(ops *o, const run *job, bool merges)
{
    const draft *d = job->draft;
    const plan *p = job->plan;
    if (p->blocks > o->kernels->device.max_grid[0])
        return error_set(PK_ERR_VALUE, "the result has too many elements for one launch");
    backend_launch shape = {.grid = {(uint32_t)p->blocks, merges ? 1 : p->parts, 1},
                            .block = {FORM_BLOCK, 1, 1}};
    if (draft_is_linear(d))
        shape_linear(o, d, &shape);
    packer packed;
    TRY(packer_begin(&packed, &job->kernels->code->kernels[merges], job->kernels->functions[merges],
                     &shape));
    if (job->partials)
        packer_add_array(&packed, 0, job->partials)->overwrites = !merges;
    size_t index = 1, culprit;
    for (size_t slot = 0; slot < d->counts.slot_count; slot++, index++) {
        const slot_use *use = &d->uses[slot];
        if (!d->arrays[slot] || (job->partials && use->is_reduced != merges))
            continue;
        array_use *added = packer_add_array(&packed, index, (array *)d->arrays[slot]);
        added->overwrites = use->is_written && !use->is_loaded;
        added->is_early = use->is_early;
    }
    for (size_t number = 0; number < d->counts.number_count; number++, index++)
        memcpy(packer_argument(&packed, index), &d->numbers[number], sizeof *d->numbers);
    plan_write_geometry(d, p, packer_argument(&packed, index));
    if (draft_is_linear(d))
        memcpy(packer_argument(&packed, index + 1), &d->linear, sizeof d->linear);
    packed.request.is_pending = job->progress->is_pending;
    packed.request.is_queued = merges ? &job->progress->has_reduced : &job->progress->has_stored;
    pk_status status = array_launch(o->arrays, &packed.request, &culprit);
    packer_end(&packed);
    return status;
}

pk_status run_draft(ops *o, const draft *d, plan *p, const generated *kernels,
                    run_progress *progress)
{
    run job = {d, p, kernels, NULL, progress};
    if (p->parts == 1) {
        pk_status status = launch(o, &job, false);
        progress->has_reduced = progress->has_stored;
        return status;
    }
    pk_value partials;
    int64_t bytes = (int64_t)(p->kept * p->parts * d->counts.reduction_count * REDUCER_STATE_BYTES);
    TRY(array_new(o->arrays, PK_TYPE_UINT8, &bytes, 1, PK_ORDER_C, &partials));
    job.partials = value_array(partials);
    pk_status status = launch(o, &job, false);
    plan_merge(p);
    if (status == PK_OK)
        status = launch(o, &job, true);
    pk_release(partials);
    return status;
}

pk_status run_alone(ops *o, draft *d, const op_node *n, run_progress *progress)
{
    plan p;
    plan_make(d, &p);
    if (plan_words(d->counts.slot_count, d->counts.number_count, d->form.rank) > PLAN_MAX_WORDS)
        return error_set(PK_ERR_VALUE, "%u arrays in %u dimensions are too many for one kernel",
                         d->counts.slot_count, d->form.rank);
    const generated *kernels = kernel_table_find(o->table, &d->form);
    if (!kernels)
        TRY(kernel_table_build(o->table, &d->form, n->name, &kernels));
    return run_draft(o, d, &p, kernels, progress);
}
