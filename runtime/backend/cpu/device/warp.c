/* warp.c: implements divergence, and meetings (shuffles, votes and other warp collectives).
 *
 * Lanes join the same meeting if they give the same member mask, even from different
 * instructions. */
#include "backend/cpu/device/warp.h"

#include "backend/cpu/check/races.h"
#include "core/os/clock.h"

#include <string.h>

#define MAX_SLEEP MILLISECONDS

void warp_start(warp_state *w, u32 point, u32 lanes)
{
    w->live = lanes;
    w->held = w->meeting = w->deferred = w->polls = 0;
    w->wake_ns = 0;
    memset(w->at_barrier, 0, sizeof w->at_barrier);
    w->groups[0] = (warp_group){point, lanes};
    w->group_count = 1;
}

void cpu_park(cpu_warp *view, u32 point, u32 lanes)
{
    warp_state *w = (warp_state *)view;
    if (!lanes)
        return;
    if (point < view->lowest)
        view->lowest = point;
    if (point < view->next)
        view->next = point;
    u32 at = w->group_count;
    while (at && w->groups[at - 1].point < point)
        at--;
    if (at && w->groups[at - 1].point == point) {
        w->groups[at - 1].lanes |= lanes;
        return;
    }
    for (u32 i = w->group_count++; i > at; i--)
        w->groups[i] = w->groups[i - 1];
    w->groups[at] = (warp_group){point, lanes};
}

/* Returns the highest index below `end` of a group that has a ready lane, or -1. */
static int ready_group(const warp_state *w, int end)
{
    while (--end >= 0 && !(w->groups[end].lanes & ~(w->held | w->deferred)))
        continue;
    return end;
}

/* Parks the running lanes at `point`, and picks the lanes to run next. Returns their point, or
 * NO_POINT to end the warp's turn. */
u32 cpu_switch(cpu_warp *view, u32 point, u32 lanes)
{
    warp_state *w = (warp_state *)view;
    /* The common case: there is one other group, and these lanes have reached it or exited. */
    if (w->group_count == 1 && (w->groups[0].point == point || !lanes) &&
        !(w->held | w->deferred) && view->budget >= 0) {
        view->active = lanes | w->groups[0].lanes;
        view->next = view->lowest = NO_POINT;
        w->group_count = w->polls = 0;
        return w->groups[0].point;
    }
    cpu_park(view, point, lanes);
    int chosen = ready_group(w, (int)w->group_count);
    if (chosen < 0)
        w->deferred = 0;
    if (chosen < 0 || view->budget < 0)
        return NO_POINT;

    int following = ready_group(w, chosen);
    view->next = following < 0 ? NO_POINT : w->groups[following].point;
    warp_group *group = &w->groups[chosen];
    point = group->point;
    view->active = group->lanes & ~(w->held | w->deferred);
    group->lanes &= ~view->active;
    if (!group->lanes)
        for (w->group_count--; group < w->groups + w->group_count; group++)
            group[0] = group[1];
    view->lowest = w->group_count ? w->groups[w->group_count - 1].point : NO_POINT;
    if (!w->group_count)
        w->polls = 0;
    return point;
}

/* Called from a loop that polls. The lanes may be spinning on a lock that another lane of the warp
 * holds, so after POLL_LIMIT they let the others run. */
void cpu_poll(cpu_warp *view, u32 lanes, u32 cost)
{
    warp_state *w = (warp_state *)view;
    w->is_polling = true;
    bool others_could_run = view->next != NO_POINT || w->deferred;
    w->polls = others_could_run ? w->polls + cost : 0;
    if (w->polls < POLL_LIMIT)
        return;
    w->polls = 0;
    w->deferred |= lanes;
    view->budget = -1;
}

void cpu_read_clock(cpu_warp *view)
{
    view->now = clock_now_ns();
}

void cpu_sleep(cpu_warp *view, u32 ns)
{
    ((warp_state *)view)->wake_ns = clock_now_ns() + (ns < MAX_SLEEP ? ns : MAX_SLEEP);
    view->budget = -1;
}

static void shuffle(cpu_warp *view, u32 lane, u32 present, cpu_meeting mode)
{
    int self = (int)lane, selector = (int)(view->selector[lane] & 31);
    int segment = (int)(view->clamp[lane] >> 8 & 31), first = self & segment;
    int bound = first | ((int)(view->clamp[lane] & 31) & ~segment);
    int source = mode == MEET_UP          ? self - selector
                 : mode == MEET_DOWN      ? self + selector
                 : mode == MEET_BUTTERFLY ? self ^ selector
                                          : first | (selector & ~segment);
    view->flag[lane] = mode == MEET_UP ? source >= bound : source <= bound;
    if (!view->flag[lane])
        source = self;
    view->result[lane] = present >> source & 1 ? (u32)view->value[source] : 0;
}

static u32 lanes_holding(const cpu_warp *view, u32 present, u64 value)
{
    u32 found = 0;
    FOR_EACH_LANE (lane, present)
        found |= (u32)(view->value[lane] == value) << lane;
    return found;
}

/* Computes the result of a meeting in which every lane gets the same value. */
static u32 common_result(const cpu_warp *view, u32 present, u32 purpose)
{
    u64 first = view->value[__builtin_ctz(present)];
    switch (purpose) {
    case MEET_BALLOT:
        return lanes_holding(view, present, 1);
    case MEET_ALL:
        return lanes_holding(view, present, 0) == 0;
    case MEET_ANY:
        return lanes_holding(view, present, 1) != 0;
    case MEET_UNIFORM:
        return lanes_holding(view, present, first) == present;
    case MEET_MATCH_ALL:
        return lanes_holding(view, present, first) == present ? present : 0;
    default:
        FOR_EACH_LANE (lane, present & (present - 1))
            first = (u32)cpu_combine(purpose - MEET_REDUCE, 32, first, view->value[lane], 0);
        return (u32)first;
    }
}

static void end_meeting(warp_state *w, u32 present)
{
    cpu_warp *view = &w->view;
    u32 known = MEET_SYNC, result = 0;
    FOR_EACH_LANE (lane, present) {
        u32 purpose = w->purpose[lane];
        if (purpose >= MEET_UP && purpose <= MEET_INDEX) {
            shuffle(view, lane, present, purpose);
        } else if (purpose == MEET_MATCH_ANY) {
            view->result[lane] = lanes_holding(view, present, view->value[lane]);
        } else if (purpose == MEET_ELECT) {
            view->result[lane] = (u32)__builtin_ctz(present);
            view->flag[lane] = view->result[lane] == lane;
        } else if (purpose != MEET_SYNC) {
            if (purpose != known)
                result = common_result(view, present, known = purpose);
            view->result[lane] = result;
            view->flag[lane] = result != 0;
        }
    }
    if (w->races)
        order_meet(races_order(w->races), view->index, present);
    w->meeting &= ~present;
    w->held &= ~present;
}

void warp_settle_meetings(warp_state *w)
{
    for (u32 unseen = w->meeting; unseen;) {
        u32 members = w->view.members[__builtin_ctz(unseen)], present = 0;
        FOR_EACH_LANE (lane, unseen)
            present |= (u32)(w->view.members[lane] == members) << lane;
        unseen &= ~present;
        if (!(members & w->live & ~present))
            end_meeting(w, present);
    }
}

void cpu_meet(cpu_warp *view, u32 lanes, u32 meeting)
{
    warp_state *w = (warp_state *)view;
    FOR_EACH_LANE (lane, lanes)
        w->purpose[lane] = (uint8_t)meeting;
    w->meeting |= lanes;
    w->held |= lanes;
    warp_settle_meetings(w);
}

/* Joins a meeting of the whole warp. Returns whether these lanes were the last to arrive. */
u32 cpu_gather(cpu_warp *view, u32 lanes)
{
    if (lanes == UINT32_MAX)
        return true;
    FOR_EACH_LANE (lane, lanes)
        view->members[lane] = UINT32_MAX;
    cpu_meet(view, lanes, MEET_SYNC);
    return !(((warp_state *)view)->meeting & lanes);
}
