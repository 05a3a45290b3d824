/* kernels.c: lays out a walk, and launches the kernels of this folder. */
#include "ops/index/kernels.h"

#include "array/view.h"

#include "index_texts.inc"

#include <stdio.h>

enum {
    WIDEST_WORD = 16,
    WALK_ITEMS = 4,       /* for each thread, as in indexed.cuh */
    TALLY_BLOCKS = 1024,  /* few, since each adds its own counts to the result */
    SURVEY_BLOCKS = 2048, /* few, since each adds up the counts of those before it */
    SURVEY_ITEMS = 8      /* as in survey.cuh */
};

void walk_begin(const selection *s, walk *out)
{
    memset(out, 0, offsetof(walk, dimensions));
    out->start = s->start;
    out->length = s->length;
    out->stride = s->stride;
    out->wrap = s->clips ? 0 : s->length;
}

size_t walk_selection(const selection *s, const array *values, walk *out)
{
    const array *view = s->view, *index = s->index;
    size_t rank = view->rank - s->axes + index->rank, end = s->axis + index->rank;
    walk_begin(s, out);
    for (size_t d = 0; d < rank; d++) {
        size_t own = d < s->axis ? d : d - index->rank + s->axes;
        if (d >= s->axis && d < end)
            out->dimensions[d] =
                (dimension){index->shape[d - s->axis], 0, view_stride(index, end - d)};
        else
            out->dimensions[d] = (dimension){view->shape[own], view->strides[own]};
        out->dimensions[d].value = values ? values->strides[d] : 0;
    }
    return rank;
}

/* Drops dimensions of size 1, and joins those that every operand steps through evenly. At least one
 * is left. */
static size_t merge(walk *w, size_t rank)
{
    size_t kept = 0;
    for (size_t d = 0; d < rank; d++) {
        dimension next = w->dimensions[d], *last = &w->dimensions[kept ? kept - 1 : 0];
        if (next.size == 1)
            continue;
        if (kept && last->indexed == next.indexed * next.size &&
            last->index == next.index * next.size && last->value == next.value * next.size)
            next.size *= w->dimensions[--kept].size;
        w->dimensions[kept++] = next;
    }
    if (kept)
        return kept;
    w->dimensions[0] = (dimension){1};
    return 1;
}

/* Rows that are contiguous on both sides are moved in the widest words that their alignment allows.
 * Gives the size of a word. */
static int64_t widen(const walk_launch *launch, walk *w, size_t rank)
{
    int64_t size = (int64_t)launch->indexed->element_size, word = WIDEST_WORD;
    dimension *last = &w->dimensions[rank - 1];
    if (last->index || last->indexed != size || last->value != size)
        return size;
    int64_t steps = last->size * size | w->start | w->stride | w->value_stride;
    for (size_t d = 0; d + 1 < rank; d++)
        steps |= w->dimensions[d].indexed | w->dimensions[d].value;
    while (word > size && (steps % word || !view_is_aligned(launch->indexed, (size_t)word) ||
                           !view_is_aligned(launch->values, (size_t)word)))
        word /= 2;
    last->size = last->size * size / word;
    last->indexed = last->value = word;
    return word;
}

static int64_t divide_up(int64_t count, int64_t size)
{
    return (count - 1) / size + 1;
}

static int64_t blocks_for(int64_t count, int64_t items, int64_t limit)
{
    int64_t blocks = divide_up(count, items * INDEX_BLOCK);
    return blocks < limit ? blocks : limit;
}

static void run(op_call *c, template_launch *launch, int64_t blocks, const template_argument *args,
                size_t count)
{
    launch->shape =
        (backend_launch){.grid = {(uint32_t)blocks, 1, 1}, .block = {INDEX_BLOCK, 1, 1}};
    (void)ATTEMPT(c, template_run(c->ops, launch, args, count));
}

void kernels_walk(op_call *c, const walk_launch *launch, walk *w, size_t rank)
{
    static const char *const names[] = {
        "polykern_gather",     "polykern_scatter", "polykern_claim", "polykern_scatter_claimed",
        "polykern_accumulate", "polykern_tally",   "polykern_fold"};
    if (!call_ok(c))
        return;
    rank = merge(w, rank);
    int64_t word = launch->indexed ? (int64_t)launch->indexed->element_size : 1;
    if (!launch->definitions && launch->indexed && launch->values)
        word = widen(launch, w, rank);
    w->count = 1;
    for (size_t d = 0; d < rank; d++)
        w->count *= w->dimensions[d].size;
    text definitions = {0};
    text_format(&definitions,
                "#define WITH_%s\n#define WORD %d\nenum { RANK = %zu };\n"
                "typedef t_%s::Stored Index;\ntypedef %s Entry;\n%s",
                names[launch->kernel], (int)word, rank, pk_type_name(launch->index->type),
                launch->table && launch->table->element_size == 8 ? "u64" : "u32",
                launch->definitions ? launch->definitions : "");
    template_argument args[] = {{launch->indexed},
                                {launch->index},
                                {launch->values, .overwrites = launch->kernel == GATHER},
                                {launch->table},
                                {.bytes = w}};
    if (ATTEMPT(c, text_status(&definitions)))
        run(c, &(template_launch){indexed_text, names[launch->kernel], text_string(&definitions)},
            blocks_for(w->count, launch->kernel == FOLD ? 1 : WALK_ITEMS,
                       launch->kernel == TALLY ? TALLY_BLOCKS : INT32_MAX),
            args, COUNT_OF(args));
    text_free(&definitions);
}

int64_t kernels_survey_blocks(int64_t count)
{
    return blocks_for(count, SURVEY_ITEMS, SURVEY_BLOCKS);
}

void kernels_survey(op_call *c, survey_kernel kernel, const array *surveyed, const array *typed,
                    const template_argument args[4])
{
    static const char *const names[] = {"polykern_bounds", "polykern_count", "polykern_compress",
                                        "polykern_nonzero"};
    if (!call_ok(c))
        return;
    int64_t count = (int64_t)surveyed->element_count, blocks = kernels_survey_blocks(count);
    int64_t round = 32 * (int64_t)SURVEY_ITEMS;
    int64_t extent[] = {count, divide_up(count, blocks * INDEX_WARPS * round) * round};
    char definitions[96];
    (void)snprintf(definitions, sizeof definitions,
                   "#define WITH_%s\ntypedef t_%s::Stored Element;", names[kernel],
                   pk_type_name(typed->type));
    template_argument all[] = {{surveyed}, args[0], args[1], args[2], args[3], {.bytes = extent}};
    run(c, &(template_launch){survey_text, names[kernel], definitions}, blocks, all, COUNT_OF(all));
}
