/* hooks.h: calls into the host's pk_hooks, any slot of which may be NULL.
 * No lock may be held across them. */
#ifndef CORE_HOOKS_H
#define CORE_HOOKS_H

#include "polykern.h"

static inline void *hooks_before_wait(const pk_hooks *hooks)
{
    return hooks->before_wait ? hooks->before_wait(hooks->user) : NULL;
}

static inline void hooks_after_wait(const pk_hooks *hooks, void *token)
{
    if (hooks->after_wait)
        hooks->after_wait(hooks->user, token);
}

static inline bool hooks_interrupted(const pk_hooks *hooks)
{
    return hooks->interrupted && hooks->interrupted(hooks->user);
}

#endif
