/* hooks.h: calls into the host's pk_hooks, any slot of which may be NULL.
 * No lock may be held across them. */
#ifndef CORE_HOOKS_H
#define CORE_HOOKS_H

#include "polykern.h"

/* Call on one of polykern's own threads. The functions here then call no hook on it. */
void hooks_mute(void);
bool hooks_are_muted(void);

static inline bool hooks_can_collect(const pk_hooks *hooks)
{
    return hooks->collect && !hooks_are_muted();
}

static inline void *hooks_before_wait(const pk_hooks *hooks)
{
    return hooks->before_wait && !hooks_are_muted() ? hooks->before_wait(hooks->user) : NULL;
}

static inline void hooks_after_wait(const pk_hooks *hooks, void *token)
{
    if (hooks->after_wait && !hooks_are_muted())
        hooks->after_wait(hooks->user, token);
}

static inline bool hooks_interrupted(const pk_hooks *hooks)
{
    return hooks->interrupted && !hooks_are_muted() && hooks->interrupted(hooks->user);
}

typedef struct hooks_watch {
    struct hooks_watch *outer;
    const pk_hooks *hooks;
    void *token;
    bool is_polling;
} hooks_watch;

/* Call these around interruptible work, between before_wait and after_wait. The first takes the
 * token from before_wait. The second returns the token for after_wait, which a poll may replace. */
void hooks_watch_begin(hooks_watch *, const pk_hooks *, void *token);
void *hooks_watch_end(hooks_watch *);

/* Calls after_wait, `interrupted` and before_wait, and returns whether the host was interrupted.
 * False if this thread has no watch. */
bool hooks_watch_poll(void);

/* Whether this thread has a watch on these hooks. */
bool hooks_are_watched(const pk_hooks *);

#endif
