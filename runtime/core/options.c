/* options.c: the table of options, and the three ways to name one.
 *
 * `name=value` and POLYKERN_NAME are strict. `grcuda.Name=value` only warns, as
 * GrCUDA does, so that its command lines keep working. */
#include "core/options.h"

#include "core/value.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_CHOICES = 4 };

typedef struct {
    const char *name;
    const char *grcuda;
    size_t field;
    const char *choices[MAX_CHOICES + 1];
    const char *help;
} option_def;

#define FIELD(name) offsetof(options, name)

static const option_def table[] = {
    {"backend",
     NULL,
     FIELD(backend),
     {"auto", "cuda", "cpu"},
     "where kernels run; auto takes the CPU only where there is no GPU"},
    {"execution",
     "ExecutionPolicy",
     FIELD(execution),
     {"async", "sync"},
     "sync uses one stream, and waits for every launch"},
    {"dependency_policy",
     "DependencyPolicy",
     FIELD(dependency_policy),
     {"with-const", "no-const"},
     "no-const also orders kernels that only read the same bytes"},
    {"new_stream_policy",
     "RetrieveNewStreamPolicy",
     FIELD(new_stream_policy),
     {"reuse", "always-new"},
     "whether independent work looks for an idle stream"},
    {"parent_stream_policy",
     "RetrieveParentStreamPolicy",
     FIELD(parent_stream_policy),
     {"disjoint", "same-as-parent"},
     "whether the children of one task get separate streams"},
};

/* GrCUDA's settings that make no difference here. A NULL value stands for any. */
static const struct {
    const char *name, *value;
} without_effect[] = {
    {"InputPrefetch"},     /* arguments are always copied ahead of their launch */
    {"ForceStreamAttach"}, /* this and the next concern managed memory */
    {"MemAdvisePolicy"},
    {"NumberOfGPUs", "1"},
    {"DeviceSelectionPolicy"}, /* with one device, all of these choose it */
    {"DataThreshold"},
    {"BandwidthMatrix"},
    {"EnableComputationTimers", "false"},
    {"ExportDAG", "false"},
    {"TensorRTEnabled", "false"},
};

static const char grcuda_prefix[] = "grcuda.";

static int *field_of(options *all, const option_def *def)
{
    return (int *)((char *)all + def->field);
}

/* Dashes and underscores are the same. */
static bool is_named(const char *name, const char *given, size_t length)
{
    if (!name || strlen(name) != length)
        return false;
    for (size_t i = 0; i < length; i++) {
        if (name[i] != (given[i] == '-' ? '_' : given[i]))
            return false;
    }
    return true;
}

static pk_status choose(options *all, const option_def *def, const char *spelling,
                        const char *value)
{
    for (int i = 0; def->choices[i]; i++) {
        if (strcmp(def->choices[i], value) == 0) {
            *field_of(all, def) = i;
            return PK_OK;
        }
    }
    text valid = {0};
    for (int i = 0; def->choices[i]; i++)
        text_format(&valid, "%s%s", i ? ", " : "", def->choices[i]);
    error_format("'%s' is no value for %s; the values are %s", value, spelling,
                 text_string(&valid));
    text_free(&valid);
    return PK_ERR_VALUE;
}

static void apply_grcuda(options *all, const char *name, size_t length, const char *value)
{
    for (const option_def *def = table; def < table + COUNT_OF(table); def++) {
        if (!is_named(def->grcuda, name, length))
            continue;
        if (def->field == FIELD(parent_stream_policy) &&
            (!strcmp(value, "multigpu-disjoint") || !strcmp(value, "multigpu-early-disjoint")))
            value = "disjoint"; /* what both come to on one device */
        if (choose(all, def, def->grcuda, value) != PK_OK)
            error_warn("%s. Using %s.", pk_last_error(), def->choices[*field_of(all, def)]);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(without_effect); i++) {
        if (is_named(without_effect[i].name, name, length) &&
            (!without_effect[i].value || strcmp(without_effect[i].value, value) == 0))
            return;
    }
    error_warn("ignoring %s%.*s=%s, which is not supported", grcuda_prefix, (int)length, name,
               value);
}

static pk_status unknown_option(const char *name, size_t length)
{
    text valid = {0};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        text_format(&valid, "%s%s", i ? ", " : "", table[i].name);
    error_format("there is no option '%.*s'; the options are %s", (int)length, name,
                 text_string(&valid));
    text_free(&valid);
    return PK_ERR_VALUE;
}

static pk_status apply(options *all, const char *setting)
{
    size_t length = strcspn(setting, "="), prefix = strlen(grcuda_prefix);
    const char *value = setting[length] ? setting + length + 1 : NULL;
    if (strncmp(setting, grcuda_prefix, prefix) == 0) {
        /* GraalVM reads a flag without a value as true. */
        apply_grcuda(all, setting + prefix, length - prefix, value ? value : "true");
        return PK_OK;
    }
    for (const option_def *def = table; def < table + COUNT_OF(table); def++) {
        if (is_named(def->name, setting, length))
            return choose(all, def, def->name, value ? value : "");
    }
    return unknown_option(setting, length);
}

static pk_status apply_environment(options *all, const option_def *def)
{
    char variable[64] = "POLYKERN_";
    char *end = variable + strlen(variable);
    for (const char *c = def->name; *c; c++)
        *end++ = (char)(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c);
    const char *value = getenv(variable);
    return value && *value ? choose(all, def, variable, value) : PK_OK;
}

pk_status options_read(const char *const *settings, options *out)
{
    *out = (options){0};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        TRY(apply_environment(out, &table[i]));
    for (; settings && *settings; settings++)
        TRY(apply(out, *settings));
    return PK_OK;
}

static pk_status list_choices(const option_def *def, pk_value *out)
{
    size_t count = 0;
    while (def->choices[count])
        count++;
    pk_value *items = NULL;
    pk_status status = value_new_list(count, &items, out);
    for (size_t i = 0; status == PK_OK && i < count; i++)
        status = value_string(def->choices[i], &items[i]);
    return value_keep_if(status, out);
}

static pk_status describe_option(options *all, const option_def *def, pk_value *out)
{
    const char *names[] = {"name", "value", "help", "grcuda", "choices"};
    const char *strings[] = {def->name, def->choices[*field_of(all, def)], def->help, def->grcuda};
    pk_value fields[COUNT_OF(names)] = {{0}};
    pk_status status = list_choices(def, &fields[COUNT_OF(strings)]);
    for (size_t i = 0; status == PK_OK && i < COUNT_OF(strings); i++) {
        if (strings[i])
            status = value_string(strings[i], &fields[i]);
    }
    if (status == PK_OK)
        status = pk_record(names, fields, COUNT_OF(names), out);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        pk_release(fields[i]);
    return status;
}

pk_status options_list(const options *current, pk_value *out)
{
    options all = *current;
    pk_value *rows = NULL;
    pk_status status = value_new_list(COUNT_OF(table), &rows, out);
    for (size_t i = 0; status == PK_OK && i < COUNT_OF(table); i++)
        status = describe_option(&all, &table[i], &rows[i]);
    return value_keep_if(status, out);
}
