/* pattern.c: identifies a task by its kernel and its size class, so that runs still match when
 * scalars, shapes and addresses change.
 *
 * A loop that never waits is cut where a rolling hash of the last 32 tasks has a local minimum.
 * That depends on the tasks alone. So the cuts fall at the same place in every period, whatever
 * came before the loop and however its loops nest. */
#include "schedule/replay/pattern.h"

#include "core/value.h"

#include <string.h>

/* More than the cached graphs can hold. With this many, 1 look-up in 200 is a false positive. */
enum { MOST_PREFIXES = 2 * PATTERN_WORDS };

static const size_t run_targets[] = {RUN_TARGET, 24, 12, 6};

void pattern_shorten(pattern *p, size_t count)
{
    do
        p->shortening += p->shortening + 1 < COUNT_OF(run_targets);
    while (p->shortening + 1 < COUNT_OF(run_targets) && 3 * run_targets[p->shortening] > 2 * count);
}

void pattern_lengthen(pattern *p)
{
    p->shortening -= p->shortening > 0;
}

static uint64_t token_of(const sched_task *task)
{
    uint64_t what = task->operation == TASK_LAUNCH ? (uintptr_t)task->launch->function
                    : task->operation == TASK_CALL ? (uintptr_t)task->kernel
                                                   : (uint64_t)task->operation;
    return hash_step(hash_step(1, what), task_size_bit(task));
}

static uint64_t bits_of(uint64_t prefix)
{
    return UINT64_C(1) << (prefix >> 58) | UINT64_C(1) << (prefix >> 52 & 63);
}

static bool was_continued(const pattern *p, uint64_t prefix)
{
    return (p->continued[prefix % PATTERN_WORDS] & bits_of(prefix)) == bits_of(prefix);
}

static void end_run(pattern *p)
{
    if (p->continued_count > MOST_PREFIXES) {
        memset(p->continued, 0, sizeof p->continued);
        p->continued_count = 0;
    }
    for (size_t i = 0; p->length >= RUN_SHORTEST && i + 1 < p->length; i++) {
        p->continued_count += !was_continued(p, p->prefixes[i]);
        p->continued[p->prefixes[i] % PATTERN_WORDS] |= bits_of(p->prefixes[i]);
    }
    p->length = 0;
}

/* Whether the fingerprint is the lowest of the last `count`. */
static bool is_lowest(const pattern *p, size_t count)
{
    for (size_t age = 2; age <= count; age++) {
        if (p->fingerprints[(p->fingerprint_count - age) % RUN_TARGET] < p->fingerprint)
            return false;
    }
    return true;
}

bool pattern_add(pattern *p, const sched_task *task)
{
    uint64_t token = token_of(task);
    uint64_t prefix = hash_step(p->length ? p->prefixes[p->length - 1] : 1, token);
    p->prefixes[p->length++] = prefix;
    p->fingerprint = (p->fingerprint << 2) + token;
    p->fingerprints[p->fingerprint_count++ % RUN_TARGET] = p->fingerprint;
    size_t target = run_targets[p->shortening];
    if (p->length == RUN_LONGEST || (p->length >= target && is_lowest(p, target))) {
        end_run(p);
        p->is_burst = true;
        return false;
    }
    return was_continued(p, prefix);
}

void pattern_break(pattern *p)
{
    end_run(p);
    p->fingerprint = 0;
    p->is_burst = false;
}
