/* inspect.c: polykern inspect FILE, for people or as JSON. */
#include "build_flags.h"
#include "values.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

enum { JSON_FORMAT_VERSION = 1 };

/* ---- For people ---- */

static void print_parameter(pk_value parameter)
{
    printf("    %-5s  ", text_field(parameter, "access"));
    if (field(parameter, "type").tag == PK_NIL)
        printf("(%" PRId64 " bytes)", field(parameter, "size").as.i);
    printf("%s %s\n", text_field(parameter, "type"), text_field(parameter, "name"));
}

static void print_resources(pk_value kernel)
{
    static const char *const rows[][3] = {
        {"registers", "registers", ""},
        {"shared_bytes", "shared", " B"},
        {"stack_bytes", "stack", " B"},
        {"spill_store_bytes", "spill stores", " B"},
        {"spill_load_bytes", "spill loads", " B"},
    };
    const char *separator = "    ";
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        pk_value number = field(kernel, rows[i][0]);
        if (number.tag == PK_NIL)
            continue;
        printf("%s%s %" PRId64 "%s", separator, rows[i][1], number.as.i, rows[i][2]);
        separator = ", ";
    }
    putchar('\n');
}

static void print_kernel(pk_value kernel)
{
    const char *name = text_field(kernel, "name"), *symbol = text_field(kernel, "symbol");
    if (strcmp(name, symbol) == 0)
        printf("  %s\n", name);
    else
        printf("  %s  (%s)\n", name, symbol);
    pk_value parameters = field(kernel, "parameters");
    for (int64_t i = 0; i < length_of(parameters); i++)
        print_parameter(item(parameters, i));
    print_resources(kernel);
}

static void print_heading(pk_value unit)
{
    const char *source = text_field(unit, "source");
    bool has_ptx = field(unit, "has_ptx").as.i, has_cubin = field(unit, "has_cubin").as.i;
    printf("%s%s%s: %s%s%s\n", source, *source ? ", " : "", text_field(unit, "architecture"),
           has_cubin ? "cubin" : "", has_cubin && has_ptx ? " and " : "", has_ptx ? "PTX" : "");
}

static void print_kernels(pk_value unit)
{
    pk_value kernels = field(unit, "kernels");
    for (int64_t i = 0; i < length_of(kernels); i++)
        print_kernel(item(kernels, i));
    if (length_of(kernels) == 0)
        puts("  no kernels");
}

static int print_text(pk_value result, bool shows_ir)
{
    pk_value units = field(result, "units");
    for (int64_t i = 0; i < length_of(units); i++) {
        if (i > 0)
            putchar('\n');
        /* With the heading as a comment, the IR of one unit is a PTX file. */
        fputs(shows_ir ? "// " : "", stdout);
        print_heading(item(units, i));
        if (!shows_ir)
            print_kernels(item(units, i));
        else if (field(item(units, i), "has_ptx").as.i)
            fputs(text_field(item(units, i), "ir"), stdout);
        else
            puts("// There is no PTX to show.");
    }
    return EXIT_SUCCESS;
}

/* ---- As JSON ---- */

static json_t *to_json(pk_value value);

/* JSON holds only Unicode, and a file's name may be in another encoding. */
static json_t *string_to_json(const char *string)
{
    json_t *json = json_string(string);
    char *ascii = json ? NULL : strdup(string);
    for (char *c = ascii; c && *c; c++)
        if (*c & 0x80)
            *c = '?';
    json = json ? json : json_string(ascii);
    free(ascii);
    return json;
}

/* Adds a record's fields or a list's items to `json`, and frees it on failure. */
static json_t *fill(json_t *json, pk_value value)
{
    pk_value names = pk_nil();
    bool is_list = value.tag == PK_LIST;
    bool failed = !json || (!is_list && pk_members(value, &names) != PK_OK);
    for (int64_t i = 0; !failed && i < length_of(is_list ? value : names); i++) {
        const char *name = is_list ? NULL : pk_string_text(item(names, i), NULL);
        failed = is_list ? json_array_append_new(json, to_json(item(value, i)))
                         : json_object_set_new(json, name, to_json(field(value, name)));
    }
    pk_release(names);
    if (failed)
        json_decref(json);
    return failed ? NULL : json;
}

static json_t *to_json(pk_value value)
{
    switch (value.tag) {
    case PK_BOOL:
        return json_boolean(value.as.i);
    case PK_INT:
        return json_integer(value.as.i);
    case PK_STRING:
        return string_to_json(pk_string_text(value, NULL));
    case PK_LIST:
        return fill(json_array(), value);
    case PK_RECORD:
        return fill(json_object(), value);
    default:
        return json_null();
    }
}

static int print_json(pk_value result)
{
    json_t *json = fill(json_pack("{si}", "version", JSON_FORMAT_VERSION), result);
    char *printed = json ? json_dumps(json, JSON_INDENT(2) | JSON_PRESERVE_ORDER) : NULL;
    json_decref(json);
    if (!printed)
        return report(EXIT_FAILURE, "out of memory");
    puts(printed);
    free(printed);
    return EXIT_SUCCESS;
}

static int run(const command_line *line)
{
    request wanted = {0};
    request_add_string(&wanted, "path", line->operands[1]);
    const char *pass = command_line_flag(line, "pass");
    request_add_string(&wanted, "pass", pass);
    request_add_build_flags(&wanted, line);
    pk_value result;
    int status = request_send(&wanted, line, "TOOLS::inspect", &result);
    if (status == EXIT_SUCCESS)
        status = command_line_flag(line, "json") ? print_json(result) : print_text(result, pass);
    pk_release(result);
    return status;
}

static const flag_def flags[] = {
    {"json", 0, NULL, "Write JSON."},
    {"pass", 0, "NAME", "Print the PTX after a pass: blocks, dominators, loops, ssa or accesses."},
    BUILD_FLAGS,
    {NULL},
};

const command inspect_command = {
    "inspect",
    "FILE",
    1,
    1,
    "List the kernels of a bundle, or a .cu, PTX, cubin or fatbin file.",
    .flags = flags,
    .run = run};
