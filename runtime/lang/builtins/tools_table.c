/* tools_table.c: the members of TOOLS, which do the work of the `polykern` command. */
#include "compile/cache/cache.h"
#include "core/os/file.h"
#include "kernel/bundle_tools.h"
#include "lang/builtin.h"
#include "parser/script.h"
#include "schedule/devices/link_rates.h"

#include <string.h>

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

static pk_status tool_compile(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)count;
    return bundle_tool_compile(l->kernels, args[0], out);
}

static pk_status tool_inspect(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)count;
    return bundle_tool_inspect(l->kernels, args[0], out);
}

static pk_status tool_bandwidth(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    const char *path = NULL;
    if (count) {
        TRY(value_read_string(args[0], "the path", &path));
        TRY(file_check_extension(path, "the table of rates", ".csv"));
        TRY(file_check_writable(path));
    }
    text rates = {0};
    pk_status status = link_rates_measure(l->sched, &rates);
    if (status == PK_OK)
        status = path ? file_replace(path, &rates) : value_string(text_string(&rates), out);
    text_free(&rates);
    return status;
}

static pk_status tool_assign(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)count, (void)out;
    const char *name;
    TRY(value_read_string(args[0], "the name", &name));
    if (strcmp(name, SCRIPT_ROOT_NAMESPACE) == 0)
        return error_set(PK_ERR_NAME, "'%s' cannot be assigned", name);
    return scope_set(&l->variables, name, args[1]);
}

static pk_status tool_variables(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    return scope_names(&l->variables, out);
}

static pk_status tool_unfinished(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l, (void)count;
    const char *source;
    TRY(value_read_string(args[0], "the source", &source));
    script parsed;
    pk_status status = script_parse(source, &parsed);
    if (status == PK_ERR_MEMORY)
        return status;
    if (status == PK_OK)
        script_free(&parsed);
    *out = pk_bool(parsed.is_unfinished);
    return PK_OK;
}

const builtin_def tools_table[] = {
    /* name, least and most arguments, help, function, members */
    {"cacheinfo", 0, 0, "gives the disk cache's folder, entries and size", tool_cacheinfo},
    {"clearcache", 0, 0, "empties the disk cache, and tells what it removed", tool_clearcache},
    {"compile", 1, 1, "does the work of `polykern compile`", tool_compile},
    {"survey", 0, 0, "tells what `polykern doctor` finds on this machine", doctor_report},
    {"bandwidth", 0, 1, "does the work of `polykern doctor --bandwidth`", tool_bandwidth},
    {"inspect", 1, 1, "does the work of `polykern inspect`", tool_inspect},
    {"assign", 2, 2, "sets a variable, given its name and a value", tool_assign},
    {"variables", 0, 0, "lists the names of the variables", tool_variables},
    {"unfinished", 1, 1, "tells whether a script stops in mid-statement", tool_unfinished},
    {NULL},
};
