/* options.c: the table of options, and the three ways to name one.
 *
 * `name=value` and POLYKERN_NAME are strict. `grcuda.Name=value` only warns, as
 * GrCUDA does, so that its command lines keep working. */
#include "core/options.h"

#include "core/value.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MAX_CHOICES = 7, NUMBER_SIZE = 32 };

typedef enum {
    OPTION_CHOICE,   /* an int: the index of the choice */
    OPTION_PATH,     /* a char[PATH_MAX], made absolute */
    OPTION_BYTES,    /* a uint64_t, given as 4096, 64K or 2GiB */
    OPTION_DEVICES,  /* an int up to MAX_DEVICES, or "all" */
    OPTION_FRACTION, /* an int out of WHOLE_FRACTION, given as 0.25 */
} option_kind;

typedef struct {
    const char *name;
    const char *grcuda;
    size_t field;
    const char *choices[MAX_CHOICES + 1];
    const char *help;
    option_kind kind;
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
    {"replay",
     NULL,
     FIELD(replay),
     {"on", "off"},
     "whether launches that repeat are sent as graphs"},
    {"fusion",
     NULL,
     FIELD(fusion),
     {"auto", "eager", "off"},
     "whether array operations share kernels; eager compiles those at once, and waits"},
    {"matmul",
     NULL,
     FIELD(matmul),
     {"auto", "kernel", "library"},
     "what multiplies matrices of floats; auto chooses by their shapes"},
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
     {"multigpu-early-disjoint", "disjoint", "same-as-parent", "multigpu-disjoint"},
     "whether the children of one task get separate streams, and may leave its device"},
    {"devices",
     "NumberOfGPUs",
     FIELD(devices),
     {NULL},
     "how many devices run kernels, or all; those past the last GPU are logical",
     OPTION_DEVICES},
    {"device_policy",
     "DeviceSelectionPolicy",
     FIELD(device_policy),
     {"balanced", "single-gpu", "round-robin", "stream-aware", "min-transfer-size",
      "minmin-transfer-time", "minmax-transfer-time"},
     "how a launch gets its device; balanced weighs bytes to move against work queued"},
    {"data_threshold",
     "DataThreshold",
     FIELD(data_threshold),
     {NULL},
     "the share of a launch's bytes that a device must exceed under the min* policies",
     OPTION_FRACTION},
    {"bandwidth_matrix",
     "BandwidthMatrix",
     FIELD(bandwidth_matrix),
     {NULL},
     "a CSV file of the links' rates, as polykern doctor --bandwidth writes it",
     OPTION_PATH},
    {"memory_limit",
     NULL,
     FIELD(memory_limit),
     {NULL},
     "the most bytes of arrays on each device, as in 500M or 2G; 0 is no limit",
     OPTION_BYTES},
    {"check",
     NULL,
     FIELD(check),
     {"default", "strict", "race"},
     "on the CPU, strict also refuses the slack after an array, and race finds races"},
    {"cpu_compiler",
     NULL,
     FIELD(cpu_compiler),
     {"auto", "libtcc", "system"},
     "what compiles kernels for the CPU; auto starts with libtcc"},
    {"cc", NULL, FIELD(cc), {NULL}, "the path of the system's C compiler, if not cc", OPTION_PATH},
    {"cache", NULL, FIELD(cache), {"on", "off"}, "whether compiled kernels are kept on disk"},
    {"cache_dir", NULL, FIELD(cache_dir), {NULL}, "the folder of compiled kernels", OPTION_PATH},
    {"cache_limit",
     NULL,
     FIELD(cache_limit),
     {NULL},
     "the most bytes that the cache keeps, as in 500M or 2G",
     OPTION_BYTES},
    {"trace",
     NULL,
     FIELD(trace),
     {NULL},
     "a file for the whole run's recording: .json (Trace Event), .svg, .txt or .dot",
     OPTION_PATH},
    {"export_dag",
     "ExportDAG",
     FIELD(export_dag),
     {NULL},
     "a .dot file for the whole run's dependencies, for Graphviz",
     OPTION_PATH},
};

/* An option of GrCUDA whose value is fixed in polykern. */
typedef struct {
    const char *name, *value; /* the value that describes what polykern does */
    bool takes_any;           /* another value would make no difference, and gets no warning */
} fixed_option;

static const fixed_option options_fixed[] = {
    {"InputPrefetch", "true", true},      /* arguments are always copied ahead of their launch */
    {"ForceStreamAttach", "false", true}, /* this and the next concern managed memory */
    {"MemAdvisePolicy", "none", true},     {"EnableComputationTimers", "false"},
    {"CuBLASEnabled", "true", true}, /* a library costs nothing until it is called */
    {"CuSPARSEEnabled", "true", true},     {"CuMLEnabled", "false", true},
    {"TensorRTEnabled", "false"},          {"CuBLASLibrary", "libcublas.so"},
    {"CuSPARSELibrary", "libcusparse.so"}, {"CuMLLibrary", "libcuml.so"},
    {"TensorRTLibrary", "libtrt.so"},      {NULL},
};

static const char grcuda_prefix[] = "grcuda.";

/* Each unit is 1024 times the one before. */
static const char size_units[] = "BKMGT";

static void *field_of(options *all, const option_def *def)
{
    return (char *)all + def->field;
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
            *(int *)field_of(all, def) = i;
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

/* Makes the path absolute, so that a later change of the working directory does not move it. */
static pk_status read_path(const char *spelling, const char *value, char out[PATH_MAX])
{
    char base[PATH_MAX] = "";
    if (!*value)
        return error_set(PK_ERR_VALUE, "%s needs a path", spelling);
    if (*value != '/' && !getcwd(base, sizeof base))
        return error_set(PK_ERR_VALUE, "%s is relative, and the working directory is unknown: %s",
                         spelling, strerror(errno));
    if (snprintf(out, PATH_MAX, "%s%s%s", base, strlen(base) > 1 ? "/" : "", value) >= PATH_MAX)
        return error_set(PK_ERR_VALUE, "the path for %s is too long", spelling);
    return PK_OK;
}

/* The power of two that a suffix such as "", "k", "MB" or "GiB" stands for; else -1. */
static int unit_shift(const char *suffix)
{
    if (!*suffix || strcasecmp(suffix, "B") == 0)
        return 0;
    if (suffix[1] && strcasecmp(suffix + 1, "B") != 0 && strcasecmp(suffix + 1, "iB") != 0)
        return -1;
    for (int i = 1; size_units[i]; i++)
        if (strncasecmp(suffix, &size_units[i], 1) == 0)
            return 10 * i;
    return -1;
}

static pk_status read_bytes(const char *spelling, const char *value, uint64_t *out)
{
    char *suffix;
    errno = 0;
    uint64_t count = strtoull(value, &suffix, 10);
    int shift = unit_shift(suffix);
    if (*value < '0' || *value > '9' || shift < 0)
        return error_set(PK_ERR_VALUE,
                         "'%s' is no value for %s; it takes a whole number of bytes, which "
                         "K, M, G or T may follow",
                         value, spelling);
    if (errno || count > (uint64_t)INT64_MAX >> shift)
        return error_set(PK_ERR_VALUE, "'%s' is too large for %s", value, spelling);
    *out = count << shift;
    return PK_OK;
}

static pk_status read_devices(const char *spelling, const char *value, int *out)
{
    bool is_digit = *value >= '1' && *value <= '0' + MAX_DEVICES && !value[1];
    if (!is_digit && strcmp(value, "all") != 0)
        return error_set(PK_ERR_VALUE, "'%s' is no value for %s; it takes 1 to %d, or all", value,
                         spelling, MAX_DEVICES);
    *out = is_digit ? *value - '0' : ALL_DEVICES;
    return PK_OK;
}

/* This avoids strtod(), because the host may have set a locale with a decimal comma. */
static pk_status read_fraction(const char *spelling, const char *value, int *out)
{
    const char *at = value;
    int sum = *at == '0' || *at == '1' ? (*at++ - '0') * WHOLE_FRACTION : 0;
    at += *at == '.';
    for (int place = WHOLE_FRACTION / 10; strchr(value, '.') && *at >= '0' && *at <= '9';
         place /= 10)
        sum += (*at++ - '0') * place;
    if (*at || !strpbrk(value, "0123456789") || sum > WHOLE_FRACTION)
        return error_set(PK_ERR_VALUE, "'%s' is no value for %s; it takes a decimal from 0 to 1",
                         value, spelling);
    *out = sum;
    return PK_OK;
}

static pk_status assign(options *all, const option_def *def, const char *spelling,
                        const char *value)
{
    if (def->kind == OPTION_PATH)
        return read_path(spelling, value, field_of(all, def));
    if (def->kind == OPTION_BYTES)
        return read_bytes(spelling, value, field_of(all, def));
    if (def->kind == OPTION_FRACTION)
        return read_fraction(spelling, value, field_of(all, def));
    if (def->kind == OPTION_CHOICE)
        return choose(all, def, spelling, value);
    TRY(read_devices(spelling, value, &all->devices));
    all->wants_physical = false;
    return PK_OK;
}

/* Formats the option's value in the syntax that assign() reads. */
static const char *format_value(options *all, const option_def *def, char out[NUMBER_SIZE])
{
    if (def->kind == OPTION_CHOICE)
        return def->choices[*(int *)field_of(all, def)];
    if (def->kind == OPTION_PATH)
        return field_of(all, def);
    if (def->kind == OPTION_BYTES) {
        uint64_t count = *(uint64_t *)field_of(all, def);
        const char *unit = size_units;
        for (; count && count % 1024 == 0 && unit[1]; unit++)
            count /= 1024;
        snprintf(out, NUMBER_SIZE, "%" PRIu64 "%.*s", count, unit != size_units, unit);
        return out;
    }
    int number = *(int *)field_of(all, def);
    if (def->kind == OPTION_DEVICES) {
        snprintf(out, NUMBER_SIZE, "%d", number);
        return number == ALL_DEVICES ? "all" : out;
    }
    int end =
        snprintf(out, NUMBER_SIZE, "%d.%06d", number / WHOLE_FRACTION, number % WHOLE_FRACTION);
    while (out[end - 1] == '0' && out[end - 2] != '.')
        out[--end] = '\0';
    return out;
}

/* GrCUDA takes "false", or a path without the .dot extension. */
static void apply_export_dag(options *all, const char *value)
{
    *all->export_dag = '\0';
    if (strcmp(value, "false") == 0)
        return;
    text path = {0};
    text_format(&path, "%s%s", value, *value ? ".dot" : "");
    if (strcmp(value, "true") == 0) {
        error_warn("ExportDAG takes a path, as in ExportDAG=dag, which writes dag.dot");
    } else if (read_path("ExportDAG", text_string(&path), all->export_dag) != PK_OK) {
        *all->export_dag = '\0';
        error_warn("%s", pk_last_error());
    }
    text_free(&path);
}

/* GrCUDA clamps the number. */
static pk_status apply_gpu_count(options *all, const char *value)
{
    char *end = NULL;
    long count = strtol(value, &end, 10);
    if (end == value || *end)
        return error_set(PK_ERR_VALUE, "NumberOfGPUs takes a whole number, not '%s'", value);
    all->devices = count < 1 ? 1 : count > MAX_DEVICES ? MAX_DEVICES : (int)count;
    all->wants_physical = true;
    return PK_OK;
}

static void apply_leniently(options *all, const option_def *def, const char *value)
{
    char number[NUMBER_SIZE];
    if (def->field == FIELD(export_dag)) {
        apply_export_dag(all, value);
    } else if (def->field == FIELD(bandwidth_matrix) && access(value, R_OK) != 0) {
        error_warn("ignoring BandwidthMatrix, since '%s' cannot be read: %s", value,
                   strerror(errno));
    } else if ((def->kind == OPTION_DEVICES ? apply_gpu_count(all, value)
                                            : assign(all, def, def->grcuda, value)) != PK_OK) {
        error_warn("%s. Using %s.", pk_last_error(), format_value(all, def, number));
    }
}

static void apply_grcuda(options *all, const char *name, size_t length, const char *value)
{
    for (const option_def *def = table; def < table + COUNT_OF(table); def++) {
        if (is_named(def->grcuda, name, length)) {
            apply_leniently(all, def, value);
            return;
        }
    }
    for (const fixed_option *fixed = options_fixed; fixed->name; fixed++) {
        if (is_named(fixed->name, name, length) &&
            (fixed->takes_any || strcmp(fixed->value, value) == 0))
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
            return assign(all, def, def->name, value ? value : "");
    }
    return unknown_option(setting, length);
}

static pk_status apply_environment(options *all, const option_def *def)
{
    char variable[64] = "POLYKERN_";
    char *end = variable + strlen(variable);
    for (const char *c = def->name; *c; c++)
        *end++ = (char)(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c);
    const char *value = secure_getenv(variable);
    return value && *value ? assign(all, def, variable, value) : PK_OK;
}

/* The XDG specification says to ignore a relative path. */
static bool path_under(const char *variable, const char *rest, char out[PATH_MAX])
{
    const char *base = secure_getenv(variable);
    if (base && *base == '/' && snprintf(out, PATH_MAX, "%s/%s", base, rest) < PATH_MAX)
        return true;
    *out = '\0';
    return false;
}

void options_default(options *out)
{
    *out = (options){
        .devices = 1, .data_threshold = WHOLE_FRACTION / 10, .cache_limit = UINT64_C(1) << 30};
    if (!path_under("XDG_CACHE_HOME", "polykern", out->cache_dir))
        path_under("HOME", ".cache/polykern", out->cache_dir);
}

pk_status options_read(const char *const *settings, options *out)
{
    options_default(out);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        TRY(apply_environment(out, &table[i]));
    for (; settings && *settings; settings++)
        TRY(apply(out, *settings));
    return PK_OK;
}

static pk_status describe_option(options *all, const option_def *def, pk_value *out)
{
    size_t count = 0;
    while (def->choices[count])
        count++;
    pk_value choices;
    TRY(value_string_list(def->choices, count, &choices));
    char number[NUMBER_SIZE];
    record_builder row = {0};
    record_add_string(&row, "name", def->name);
    record_add_string(&row, "value", format_value(all, def, number));
    record_add_string(&row, "help", def->help);
    record_add_string(&row, "grcuda", def->grcuda);
    record_add(&row, "choices", choices);
    return record_finish(&row, out);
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

static void add_grcuda_field(record_builder *fields, const char *name, const char *value)
{
    char whole[64];
    snprintf(whole, sizeof whole, "%s%s", grcuda_prefix, name);
    record_add_string(fields, whole, value);
}

pk_status options_as_grcuda(const options *current, pk_value *out)
{
    options all = *current;
    char number[NUMBER_SIZE];
    record_builder fields = {0};
    for (const option_def *def = table; def < table + COUNT_OF(table); def++)
        if (def->grcuda)
            add_grcuda_field(&fields, def->grcuda, format_value(&all, def, number));
    for (const fixed_option *fixed = options_fixed; fixed->name; fixed++)
        add_grcuda_field(&fields, fixed->name, fixed->value);
    return record_finish(&fields, out);
}
