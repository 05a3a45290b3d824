/* cut.c: chooses where a batch ends.
 *
 * A result that crosses the end of a batch must be stored, so a full window is cut where the fewest
 * bytes cross. That place is remembered, and later rounds of a loop are cut there too. So they need
 * the same kernels, however many rounds there are. A loop that branches at random has no such
 * place, and is cut into short batches, of which there are few kinds. */
#include "ops/fusion/state.h"

enum {
    MIN_BATCH = 8,
    MIN_BATCH_OF_TIGHT_LOOP = 48,
    /* Nearer the front, results of the last batch still cross, and those are not counted. */
    FIRST_CANDIDATE = 24,
    MIN_SHORT_BATCH = 4,
    /* Batches are short after about 32 long kernels in a row that were never seen before. A long
     * batch is tried again after 256 kernels that were. */
    NOVELTY_STEP = 256,
    IRREGULAR = 32 * NOVELTY_STEP
};

/* A loop of only a few element-wise operations, such as Horner's rule, shares a kernel among its
 * rounds. With a reduction in it, each round would compute the earlier ones again. */
static bool may_end_at(const window *w, size_t count)
{
    for (size_t i = count; i--;) {
        if (node_reduces(w->nodes[i]))
            return true;
    }
    for (size_t i = count; count < MIN_BATCH_OF_TIGHT_LOOP && i < count + MIN_BATCH - 1; i++) {
        if (i < w->count && w->nodes[i]->site == w->nodes[count - 1]->site)
            return false;
    }
    return count >= MIN_BATCH;
}

/* Gives 0 if the window is no loop. */
static size_t find_period(const window *w)
{
    for (size_t period = MIN_BATCH / 2; FIRST_CANDIDATE + period < w->count; period++) {
        if (w->nodes[FIRST_CANDIDATE + period]->site == w->nodes[FIRST_CANDIDATE]->site)
            return period;
    }
    return 0;
}

/* Breaks ties, and is least at the likeliest end of a round: a whole number of rounds after the
 * last wait, or else after an assignment or a reduction. */
static size_t rank_as_end(const window *w, const op_node *n, size_t period)
{
    if (period && (n->serial - w->serial_at_wait) % period == 0)
        return 0;
    return n->is_new && !node_reduces(n) ? 2 : 1;
}

/* Sets the bytes that would cross a cut after each of the first BATCH_SIZE nodes. */
static void measure_crossings(const window *w, size_t *out)
{
    size_t last_reader[WINDOW_SIZE + BATCH_SIZE] = {0}, ends[COUNT_OF(last_reader)] = {0};
    size_t crossing = 0;
    for (size_t i = 0; i < w->count; i++) {
        op_node *n = w->nodes[i];
        n->index = (uint8_t)i;
        for (const operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
            const op_node *producer = input->pending ? input->pending->producer : NULL;
            if (producer && !producer->is_unstored)
                last_reader[producer->index] = i;
        }
    }
    for (size_t i = 0; i < BATCH_SIZE && i < w->count; i++) {
        if (last_reader[i]) {
            crossing += node_result_bytes(w->nodes[i]);
            ends[last_reader[i]] += node_result_bytes(w->nodes[i]);
        }
        out[i] = crossing -= ends[i];
    }
}

static size_t find_least_crossing(const window *w)
{
    size_t crossings[BATCH_SIZE], best = BATCH_SIZE, least = SIZE_MAX, period = find_period(w);
    measure_crossings(w, crossings);
    for (size_t count = FIRST_CANDIDATE; count <= BATCH_SIZE; count++) {
        size_t cost = 3 * crossings[count - 1] + rank_as_end(w, w->nodes[count - 1], period);
        if (cost < least && may_end_at(w, count)) {
            best = count;
            least = cost;
        }
    }
    return best;
}

static size_t find_short_batch(const window *w)
{
    size_t crossings[BATCH_SIZE] = {0}, best = MIN_SHORT_BATCH;
    measure_crossings(w, crossings);
    for (size_t count = best; count <= MIN_BATCH; count++)
        best = crossings[count - 1] < crossings[best - 1] ? count : best;
    return best;
}

static bool is_periodic(const window *w)
{
    size_t period = find_period(w), i = FIRST_CANDIDATE;
    while (period && i + period < w->count && w->nodes[i]->site == w->nodes[i + period]->site)
        i++;
    return period && i + period == w->count;
}

void cut_note_kernel(window *w, node_set members, bool is_novel)
{
    if (!is_novel)
        w->novelty -= w->novelty > 0;
    else if (__builtin_popcountll(members) > MIN_BATCH && w->novelty < IRREGULAR)
        w->novelty += NOVELTY_STEP;
}

/* Gives 0 if there is none. */
static size_t find_remembered(const window *w)
{
    for (size_t count = 1; count < w->count && count <= BATCH_SIZE; count++) {
        if (site_find(w, w->nodes[count - 1]->site).ends_batch && may_end_at(w, count))
            return count;
    }
    return 0;
}

size_t cut_choose(window *w)
{
    if (w->novelty >= IRREGULAR && w->count > BATCH_SIZE && !is_periodic(w))
        return find_short_batch(w);
    size_t count = find_remembered(w);
    if (count || w->count <= BATCH_SIZE)
        return count ? count : w->count;
    site_record record = site_find(w, w->nodes[find_least_crossing(w) - 1]->site);
    record.ends_batch = true;
    site_store(w, record);
    return find_remembered(w);
}
