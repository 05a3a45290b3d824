/* tools_table.c: the members of TOOLS, which do the work of the `polykern` command. */
#include "kernel/cache.h"
#include "lang/builtin.h"

static pk_status tool_cacheinfo(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    return cache_report(l->sched->options, false, out);
}

static pk_status tool_clearcache(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    return cache_report(l->sched->options, true, out);
}

const builtin_def tools_table[] = {
    /* name, least and most arguments, help, function, members */
    {"cacheinfo", 0, 0, "gives the disk cache's folder, entries and size", tool_cacheinfo},
    {"clearcache", 0, 0, "empties the disk cache, and tells what it removed", tool_clearcache},
    {NULL},
};
