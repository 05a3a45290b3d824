/* order.c: vector clocks for the threads of a block. */
#include "backend/cpu/check/order.h"

#include "backend/cpu/device/warp.h"

#include <stdlib.h>
#include <string.h>

/* The clocks after those of the threads and the barriers. */
enum { CLOCK_PUBLISHED = BARRIER_COUNT, CLOCK_MEETING, EXTRA_CLOCKS };

bool order_init(thread_order *o, u32 warp_count)
{
    size_t width = (size_t)warp_count * WARP_SIZE;
    *o = (thread_order){.now = 1,
                        .width = (u32)width,
                        .clocks = calloc((width + EXTRA_CLOCKS) * width, sizeof(u64)),
                        .acquired = calloc(width, sizeof(u64))};
    return o->clocks && o->acquired;
}

void order_free(thread_order *o)
{
    free(o->clocks);
    free(o->acquired);
}

static u64 *clock_of(const thread_order *o, u32 index)
{
    return o->clocks + (size_t)index * o->width;
}

bool order_precedes(const thread_order *o, u32 thread, u64 time, u32 observer)
{
    return time <= o->settled || thread == observer || time <= clock_of(o, observer)[thread];
}

void order_settle(thread_order *o)
{
    o->settled = o->now++;
}

/* The threads whose entries in a warp's clocks may be later than `settled`. */
typedef struct {
    u32 first, end;
} thread_span;

static thread_span unsettled_span(const thread_order *o, u32 warp)
{
    if (o->crossed > o->settled)
        return (thread_span){0, o->width};
    return (thread_span){warp * WARP_SIZE, (warp + 1) * WARP_SIZE};
}

static void join(u64 *into, const u64 *from, thread_span span)
{
    for (u32 i = span.first; i < span.end; i++)
        into[i] = from[i] > into[i] ? from[i] : into[i];
}

static void release_to(thread_order *o, u32 warp, u32 lanes, u32 extra_clock)
{
    u64 *clock = clock_of(o, o->width + extra_clock);
    FOR_EACH_LANE (lane, lanes) {
        join(clock, clock_of(o, warp * WARP_SIZE + lane), unsettled_span(o, warp));
        clock[warp * WARP_SIZE + lane] = o->now;
    }
    o->now++;
}

static void acquire_from(thread_order *o, u32 warp, u32 lanes, u32 extra_clock)
{
    FOR_EACH_LANE (lane, lanes)
        join(clock_of(o, warp * WARP_SIZE + lane), clock_of(o, o->width + extra_clock),
             unsettled_span(o, warp));
}

void order_meet(thread_order *o, u32 warp, u32 lanes)
{
    thread_span span = unsettled_span(o, warp);
    memset(clock_of(o, o->width + CLOCK_MEETING) + span.first, 0,
           (span.end - span.first) * sizeof(u64));
    release_to(o, warp, lanes, CLOCK_MEETING);
    acquire_from(o, warp, lanes, CLOCK_MEETING);
}

void order_arrive(thread_order *o, u32 warp, u32 lanes, u32 barrier)
{
    release_to(o, warp, lanes, barrier);
}

void order_depart(thread_order *o, u32 warp, u32 lanes, u32 barrier)
{
    o->crossed = o->now;
    acquire_from(o, warp, lanes, barrier);
}

void order_publish(thread_order *o, u32 warp, u32 lanes)
{
    o->published = o->now;
    release_to(o, warp, lanes, CLOCK_PUBLISHED);
}

void order_acquire(thread_order *o, u32 thread)
{
    if (o->published <= o->settled || o->acquired[thread] == o->published)
        return;
    o->acquired[thread] = o->published;
    order_depart(o, thread / WARP_SIZE, 1U << thread % WARP_SIZE, CLOCK_PUBLISHED);
}
