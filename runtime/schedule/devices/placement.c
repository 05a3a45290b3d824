/* placement.c: GrCUDA's policies, and `balanced`, which takes the device where a launch would start
 * first.
 *
 * Work is estimated from bytes, and counts as queued until the host has waited. So the same calls
 * get the same devices, however fast those are. */
#include "schedule/devices/placement.h"

#include "core/os/clock.h"
#include "schedule/devices/topology.h"
#include "schedule/replay/replay.h"
#include "schedule/stream.h"

#include <stdlib.h>

#define LAUNCH_TIME (5 * MICROSECONDS)
#define TRANSFER_LATENCY (20 * MICROSECONDS)

enum { KERNEL_BYTES_PER_NS = 1000, LAUNCHES_BETWEEN_LOOKS = 256 };

typedef struct {
    uint64_t queued, done; /* work, in nanoseconds */
    uint64_t launches;     /* how many launches `queued` stands for */
} device_load;

struct placement {
    device_load loads[MAX_DEVICES];
    uint64_t serial, looked_at;
    bool has_waited;
    unsigned turn;
};

pk_status placement_open(scheduler *s)
{
    s->placement = calloc(1, sizeof *s->placement);
    return s->placement ? PK_OK : error_no_memory();
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* ---- Work ---- */

static uint64_t unfinished_tasks(const stream_set *set, unsigned device, unsigned *busy_streams)
{
    uint64_t count = 0;
    *busy_streams = 0;
    for (uint32_t left = set->of_device[device]; left;) {
        unsigned index = take_stream(&left);
        count += set->streams[index].submitted - set->finished[index];
        *busy_streams += set->streams[index].submitted != set->finished[index];
    }
    return count;
}

void placement_note_wait(scheduler *s)
{
    s->placement->has_waited = true;
}

void placement_begin(scheduler *s)
{
    placement *p = s->placement;
    if (s->faulted || (!p->has_waited && p->serial - p->looked_at < LAUNCHES_BETWEEN_LOOKS))
        return;
    p->has_waited = false;
    p->looked_at = p->serial;
    for (unsigned device = 0; device < s->device_count; device++) {
        device_load *load = &p->loads[device];
        unsigned busy_streams = 0;
        if (stream_poll_device(s, device) != PK_OK)
            continue; /* The launch will meet the failure again. */
        uint64_t left = unfinished_tasks(s->streams, device, &busy_streams);
        if (left >= load->launches)
            continue;
        uint64_t queued = load->queued / load->launches * left;
        *load = (device_load){queued, load->done + load->queued - queued, left};
    }
}

placement_ticket placement_note_launch(scheduler *s, unsigned device, uint64_t bytes)
{
    device_load *load = &s->placement->loads[device];
    uint64_t work = LAUNCH_TIME + bytes / KERNEL_BYTES_PER_NS;
    load->queued += work;
    load->launches++;
    s->counters.loads[device].launches++;
    s->counters.loads[device].bytes += bytes;
    return (placement_ticket){++s->placement->serial, work, load->done + load->queued};
}

bool placement_is_recent(const scheduler *s, placement_ticket ticket)
{
    const placement *p = s->placement;
    return ticket.serial > p->looked_at && p->serial + 1 - ticket.serial < s->device_count;
}

void placement_reassign(scheduler *s, placement_ticket ticket, unsigned from, unsigned to)
{
    device_load *loads = s->placement->loads;
    uint64_t work = ticket.end > loads[from].done ? smaller(ticket.work, loads[from].queued) : 0;
    loads[from].queued -= work;
    loads[to].queued += work;
}

/* ---- Describing a launch ---- */

/* `from` may be FROM_HOST. */
static uint64_t transfer_time(const scheduler *s, unsigned from, unsigned to, size_t size)
{
    if (s->links[from][to])
        return (uint64_t)((double)size * MICROSECONDS / s->links[from][to]);
    double pace = 1.0 / s->links[FROM_HOST][from] + 1.0 / s->links[FROM_HOST][to];
    return (uint64_t)((double)size * MICROSECONDS * pace);
}

void placement_add_stretch(const scheduler *s, placement_query *q, placement_stretch stretch)
{
    uint32_t sources = stretch.devices | (uint32_t)stretch.on_host << FROM_HOST;
    q->bytes += stretch.size;
    for (unsigned to = 0; sources && to < s->device_count; to++) {
        uint64_t best = UINT64_MAX, worst = 0;
        for (uint32_t left = sources & ~(1U << to); left;) {
            uint64_t time = transfer_time(s, take_stream(&left), to, stretch.size);
            best = smaller(best, time);
            worst = larger(worst, time);
        }
        if (stretch.devices >> to & 1) {
            q->present[to] += stretch.size;
            q->moving[to] += stretch.arriving >> to & 1 ? TRANSFER_LATENCY + best : 0;
            continue;
        }
        q->best[to] += best;
        q->worst[to] += worst;
        /* Writing bytes on another device invalidates the copies that exist now, which costs
         * extra. */
        q->moving[to] += (TRANSFER_LATENCY + best) * (stretch.writes && stretch.devices ? 2 : 1);
    }
}

void placement_add_access(const scheduler *s, placement_query *q, unsigned device,
                          sched_access access)
{
    const stream_set *set = s->streams;
    task_set needs;
    task_set_clear(&needs);
    history_collect(access, HAZARDS_REAL, set->finished, &needs);
    bool is_unclaimed = replay_conflicts(s, access);
    if (!is_unclaimed && !needs.has_launch)
        return;
    for (uint32_t left = needs.streams & set->of_device[device]; left && !is_unclaimed;) {
        unsigned index = take_stream(&left);
        is_unclaimed = needs.task[index] == set->streams[index].submitted;
    }
    q->first_parent = q->parents ? q->first_parent : device;
    q->parents |= 1U << device;
    q->first_unclaimed = q->unclaimed ? q->first_unclaimed : device;
    q->unclaimed |= (unsigned)is_unclaimed << device;
}

void placement_add_input(const scheduler *s, placement_query *q, unsigned device,
                         placement_ticket ticket)
{
    const device_load *load = &s->placement->loads[device];
    if (ticket.end > load->done)
        q->inputs_ready = larger(q->inputs_ready, smaller(ticket.end - load->done, load->queued));
}

void placement_add_consumer(const scheduler *s, placement_query *q, unsigned device, size_t size)
{
    for (unsigned from = 0; from < s->device_count; from++) {
        if (from != device) /* in this round, and at least one more */
            q->moving[from] += 2 * (TRANSFER_LATENCY + transfer_time(s, from, device, size));
    }
}

/* ---- Choosing ---- */

static unsigned next_in_turn(scheduler *s, uint32_t candidates)
{
    unsigned turn = s->placement->turn;
    s->placement->turn = (turn + 1) % s->device_count;
    for (turn %= (unsigned)__builtin_popcount(candidates); turn; turn--)
        take_stream(&candidates);
    return take_stream(&candidates);
}

/* UINT64_MAX if the device has too little of the data to be considered. */
static uint64_t cost_of(const scheduler *s, const placement_query *q, unsigned device)
{
    int policy = s->options->device_policy;
    if (policy == DEVICE_BALANCED)
        return larger(s->placement->loads[device].queued, q->inputs_ready) + q->moving[device];
    if (policy == DEVICE_STREAM_AWARE) {
        unsigned busy_streams = 0;
        unfinished_tasks(s->streams, device, &busy_streams);
        return busy_streams + replay_holds_on(s, device);
    }
    if (policy == DEVICE_ROUND_ROBIN || (double)q->present[device] * WHOLE_FRACTION <=
                                            (double)q->bytes * s->options->data_threshold)
        return UINT64_MAX;
    if (policy == DEVICE_MIN_SIZE)
        return q->bytes - q->present[device];
    return policy == DEVICE_MINMIN_TIME ? q->best[device] : q->worst[device];
}

/* GrCUDA's policies leave a tie to the lowest device. */
static bool wins_tie(const scheduler *s, unsigned device, unsigned rival)
{
    const device_load *ours = &s->placement->loads[device], *theirs = &s->placement->loads[rival];
    return s->options->device_policy == DEVICE_BALANCED &&
           ours->done + ours->queued < theirs->done + theirs->queued;
}

static unsigned select_among(scheduler *s, const placement_query *q, uint32_t candidates)
{
    if (s->options->device_policy == DEVICE_SINGLE)
        return s->current_device;
    uint64_t least = UINT64_MAX;
    unsigned chosen = 0;
    for (uint32_t left = candidates; left;) {
        unsigned device = take_stream(&left);
        uint64_t cost = cost_of(s, q, device);
        if (cost < least || (cost == least && wins_tie(s, device, chosen))) {
            least = cost;
            chosen = device;
        }
    }
    return least == UINT64_MAX ? next_in_turn(s, candidates) : chosen;
}

unsigned placement_choose(scheduler *s, const placement_query *q)
{
    int policy = s->options->parent_stream_policy;
    if (policy == PARENT_STREAM_SAME && q->parents)
        return q->first_parent;
    if (policy == PARENT_STREAM_DISJOINT && q->unclaimed)
        return q->first_unclaimed;
    bool follows = policy == PARENT_STREAM_MULTI_DISJOINT && q->unclaimed;
    return select_among(s, q, follows ? q->unclaimed : (1U << s->device_count) - 1);
}
