/* races.c: remembers who last used each byte of shared memory, and compares each access with that.
 *
 * Two accesses race if one writes and neither is sure to come first. Two kinds of race are allowed,
 * because working code is full of them: between lanes in lockstep, and by a store of the value that
 * is already there. */
#include "backend/cpu/check/races.h"

#include "backend/cpu/device/block.h"
#include "backend/cpu/device/warp.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_STORE = 32 };

/* All zeros is an access that comes before every other. */
typedef struct {
    u64 time;
    const access_site *site;
    u32 thread;
} past_access;

/* Two readers are enough to find nearly every race: the last one, and an earlier one that is not
 * ordered before it. */
enum { PLAIN_WRITE, ATOMIC_WRITE, LAST_READ, OTHER_READ, PAST_ACCESSES };

typedef struct {
    past_access past[PAST_ACCESSES];
} byte_history;

typedef struct {
    const cpu_warp *warp;
    past_access access, rival;
    u64 offset; /* of the access; in a report, of the byte in question */
} conflict;

struct race_watch {
    thread_order order;
    u64 block_started;
    /* A store that races unless it leaves the bytes as they were `before`. That shows only once it
     * has been made. */
    conflict suspect;
    unsigned char before[WIDEST_STORE];
    byte_history bytes[];
};

race_watch *races_create(u32 warp_count, u64 shared_size)
{
    race_watch *watch = calloc(1, sizeof *watch + shared_size * sizeof *watch->bytes);
    if (watch && order_init(&watch->order, warp_count))
        return watch;
    races_free(watch);
    return NULL;
}

void races_free(race_watch *watch)
{
    if (watch)
        order_free(&watch->order);
    free(watch);
}

unsigned races_traits(const opcode *op)
{
    if (op->operation == OP_MBARRIER || op->modifiers & MOD_MBARRIER)
        return SITE_ATOMIC | SITE_PUBLISHES;
    if (op->operation == OP_WMMA || op->operation == OP_LDMATRIX || op->operation == OP_STMATRIX)
        return SITE_IN_LOCKSTEP;
    unsigned traits = op->ordering == ORDER_FENCED ? SITE_PUBLISHES : 0;
    if (op->operation == OP_ATOM || op->operation == OP_RED) {
        bool may_unlock = op->modifiers & (MOD_CAS | MOD_EXCH);
        return traits | SITE_ATOMIC | (may_unlock ? SITE_PUBLISHES : 0) |
               (op->modifiers & MOD_EXCH ? 0 : SITE_UPDATES);
    }
    if (op->ordering)
        return traits | SITE_ATOMIC | SITE_IN_LOCKSTEP;
    return op->operation == OP_ST ? SITE_PLAIN_STORE : 0;
}

static void report(const conflict *c)
{
    const char *places = block_run_of(c->warp)->kernel->layout.places.data;
    const access_site *site = c->access.site, *rival = c->rival.site;
    const u32 *size = c->warp->block_size, other = c->rival.thread;
    text words = {0};
    text_format(&words, "%.300s: it %s offset %" PRIu64 " of shared memory, which ",
                places + site->place, rival && site->writes ? "writes" : "reads", c->offset);
    if (rival)
        text_format(&words, "thread (%u, %u, %u) %s at %.300s, with no %s between them",
                    other % size[0], other / size[0] % size[1], other / size[0] / size[1],
                    rival->writes ? "wrote" : "read", places + rival->place,
                    other / WARP_SIZE == c->warp->index ? "__syncwarp or barrier" : "barrier");
    else
        text_add(&words, "no thread has written");
    block_fault(c->warp, c->access.thread % WARP_SIZE,
                rival ? "has a race" : "read uninitialised memory", text_string(&words));
    text_free(&words);
}

static bool is_ordered(const race_watch *watch, past_access past, u32 thread)
{
    return order_precedes(&watch->order, past.thread, past.time, thread);
}

static bool races_with(const race_watch *watch, past_access past, past_access access)
{
    if (is_ordered(watch, past, access.thread))
        return false;
    unsigned a = past.site->traits, b = access.site->traits;
    bool in_one_warp = past.thread / WARP_SIZE == access.thread / WARP_SIZE;
    return !(a & b & SITE_ATOMIC) && !(in_one_warp && (a | b) & SITE_IN_LOCKSTEP);
}

/* Returns the index in the access of the first byte that races, or else its size. */
static u32 find_rival(const race_watch *watch, conflict *c, u32 first)
{
    const access_site *site = c->access.site;
    u32 kinds = site->writes ? PAST_ACCESSES : LAST_READ;
    for (u32 i = first; i < site->size; i++)
        for (const past_access *past = watch->bytes[c->offset + i].past, *end = past + kinds;
             past < end; past++)
            if (races_with(watch, *past, c->access)) {
                c->rival = *past;
                return i;
            }
    return site->size;
}

static bool is_written(const race_watch *watch, const byte_history *byte)
{
    return byte->past[PLAIN_WRITE].time >= watch->block_started ||
           byte->past[ATOMIC_WRITE].time >= watch->block_started;
}

/* One written byte will do: a wide load may take in a struct's padding. */
static bool is_any_written(const race_watch *watch, const conflict *c)
{
    for (u32 i = 0; i < c->access.site->size; i++)
        if (is_written(watch, &watch->bytes[c->offset + i]))
            return true;
    return false;
}

static void record(race_watch *watch, const conflict *c)
{
    const access_site *site = c->access.site;
    u32 thread = c->access.thread;
    for (u32 i = 0; i < site->size; i++) {
        past_access *past = watch->bytes[c->offset + i].past;
        if (site->writes) {
            past[site->traits & SITE_ATOMIC ? ATOMIC_WRITE : PLAIN_WRITE] = c->access;
            continue;
        }
        if (!is_ordered(watch, past[LAST_READ], thread) &&
            (past[LAST_READ].thread / WARP_SIZE != thread / WARP_SIZE ||
             is_ordered(watch, past[OTHER_READ], thread)))
            past[OTHER_READ] = past[LAST_READ];
        past[LAST_READ] = c->access;
    }
}

/* Judges the suspect store, which has been made by now. Returns false after a fault. */
static bool judge_suspect(race_watch *watch)
{
    conflict c = watch->suspect;
    if (!c.warp)
        return true;
    watch->suspect.warp = NULL;
    const unsigned char *after = cpu_pointer(c.warp->shared + c.offset);
    for (u32 i = 0; (i = find_rival(watch, &c, i)) < c.access.site->size; i++)
        if (after[i] != watch->before[i] || !is_written(watch, &watch->bytes[c.offset + i])) {
            c.offset += i;
            report(&c);
            return false;
        }
    /* Threads that store the same value may each read it back, so only a write can race with this
     * store. */
    if (c.rival.site->writes) {
        for (u32 i = 0; i < c.access.site->size; i++)
            watch->bytes[c.offset + i].past[OTHER_READ] = c.access;
        c.access.time = watch->block_started;
    }
    record(watch, &c);
    return true;
}

void races_start_block(race_watch *watch, u64 offset, u64 size)
{
    watch->block_started = ++watch->order.now;
    for (u64 i = offset; i < offset + size; i++)
        watch->bytes[i].past[PLAIN_WRITE].time = watch->block_started;
    order_settle(&watch->order);
}

void races_judge_last_store(race_watch *watch)
{
    judge_suspect(watch);
}

thread_order *races_order(race_watch *watch)
{
    judge_suspect(watch);
    return &watch->order;
}

static bool check(race_watch *watch, conflict c)
{
    const access_site *site = c.access.site;
    if ((!site->writes || site->traits & SITE_UPDATES) && !is_any_written(watch, &c)) {
        report(&c);
        return false;
    }
    u32 index = find_rival(watch, &c, 0);
    if (index == site->size) {
        record(watch, &c);
        return true;
    }
    if (site->traits & SITE_PLAIN_STORE && site->size <= WIDEST_STORE) {
        watch->suspect = c;
        memcpy(watch->before, cpu_pointer(c.warp->shared + c.offset), site->size);
        return true;
    }
    c.offset += index;
    report(&c);
    return false;
}

bool races_admit(race_watch *watch, const cpu_warp *w, u32 lane, const access_site *site,
                 u64 address)
{
    u32 thread = w->index * WARP_SIZE + lane;
    if (!judge_suspect(watch))
        return false;
    if (site->traits & SITE_ATOMIC)
        order_acquire(&watch->order, thread);
    conflict c = {w, {watch->order.now, site, thread}, .offset = address - w->shared};
    if (c.offset < w->shared_size && !check(watch, c))
        return false;
    if (site->traits & SITE_PUBLISHES && site->writes)
        order_publish(&watch->order, w->index, 1U << lane);
    return true;
}

void cpu_watched_fence(cpu_warp *view, u32 lanes)
{
    order_publish(races_order(((warp_state *)view)->races), view->index, lanes);
}
