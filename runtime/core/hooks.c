/* hooks.c: lets slow work, such as a compile, ask the host whether Ctrl-C was pressed. */
#include "core/hooks.h"

static _Thread_local hooks_watch *innermost;
static _Thread_local bool is_muted;

void hooks_mute(void)
{
    is_muted = true;
}

bool hooks_are_muted(void)
{
    return is_muted;
}

void hooks_watch_begin(hooks_watch *watch, const pk_hooks *hooks, void *token)
{
    *watch = (hooks_watch){innermost, hooks, token};
    innermost = watch;
}

void *hooks_watch_end(hooks_watch *watch)
{
    hooks_watch **link = &innermost;
    while (*link != watch) /* A host's coroutines may end their calls in any order. */
        link = &(*link)->outer;
    *link = watch->outer;
    return watch->token;
}

bool hooks_watch_poll(void)
{
    hooks_watch *watch = innermost;
    if (!watch || watch->is_polling || !watch->hooks->interrupted)
        return false;
    watch->is_polling = true;
    hooks_after_wait(watch->hooks, watch->token);
    bool interrupted = hooks_interrupted(watch->hooks);
    watch->token = hooks_before_wait(watch->hooks);
    watch->is_polling = false;
    return interrupted;
}

bool hooks_are_watched(const pk_hooks *hooks)
{
    const hooks_watch *watch = innermost;
    while (watch && watch->hooks != hooks)
        watch = watch->outer;
    return watch != NULL;
}
