/* repl_commands.c: the entries that start with a colon. Each is a row and a function. */
#include "repl.h"

#include <libgen.h>
#include <string.h>
#include <time.h>

/* Frees `message`. */
static pk_status fail(pk_status status, char *message)
{
    pk_fail(status, message);
    free(message);
    return status;
}

static pk_status load_cuda(repl *r, const char *path, const char *contents)
{
    char *folder = formatted("%s", path);
    char *source =
        formatted("#line 1 \"%s\"\n%s\n", strpbrk(path, "\"\\") ? "loaded" : path, contents);
    pk_status status = kernels_define(r->context, source, NULL, dirname(folder));
    free(source);
    free(folder);
    return status;
}

static pk_status load(repl *r, const char *path)
{
    char *contents = NULL;
    const char *dot = strrchr(path, '.');
    pk_status status = PK_OK;
    if (run_read_file(path, &contents) != EXIT_SUCCESS)
        r->has_failed = true;
    else if (*contents && !(dot && strcmp(dot, ".pk") == 0))
        status = load_cuda(r, path, contents);
    else if (*contents && (status = repl_evaluate(r, contents)) != PK_OK)
        fail(status, formatted("%s:%s", path, pk_last_error()));
    free(contents);
    return status;
}

static pk_status list_variables(repl *r, const char *nothing)
{
    (void)nothing;
    return repl_print_variables(r->context);
}

/* `argument` may be NULL. Prints the result if that is a string. */
static pk_status call_method(pk_value recording, const char *method, const char *argument)
{
    pk_value function, text = argument ? string_of(argument) : pk_nil(), result = pk_nil();
    pk_status status = pk_member(recording, method, &function);
    if (status == PK_OK)
        status = pk_call(function, &text, argument ? 1 : 0, &result);
    fputs(text_of(result), stdout);
    pk_release(result);
    pk_release(text);
    pk_release(function);
    return status;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static pk_status time_entry(repl *r, const char *source)
{
    pk_value recording = pk_nil(), value = pk_nil(), seconds;
    pk_status status = pk_synchronize(r->context);
    if (status == PK_OK)
        status = session_call(r->context, "::record", NULL, 0, &recording);
    double start = seconds_now();
    if (status == PK_OK)
        status = pk_eval(r->context, source, &value);
    if (status == PK_OK)
        status = call_method(recording, "stop", NULL);
    double elapsed = seconds_now() - start;
    if (status == PK_OK)
        status = repl_print(value);
    if (status == PK_OK && (status = pk_member(recording, "device_time", &seconds)) == PK_OK)
        printf("device %.3f ms, wall %.3f ms\n", seconds.as.f * 1e3, elapsed * 1e3);
    if (status == PK_OK && field(recording, "dropped").as.i > 0)
        puts("(the recording filled up, so the device time may leave out some of the work)");
    pk_release(value);
    pk_release(recording);
    return status;
}

static pk_status print_dag(repl *r, const char *nothing)
{
    (void)nothing;
    return call_method(r->recording, "dag", NULL);
}

static pk_status save_trace(repl *r, const char *path)
{
    return call_method(r->recording, "save", path);
}

static pk_status clear(repl *r, const char *nothing)
{
    (void)nothing;
    paste_forget(&r->pasted);
    pk_release(r->recording);
    return session_call(r->context, "::record", NULL, 0, &r->recording);
}

static pk_status quit(repl *r, const char *nothing)
{
    (void)nothing;
    r->quits = true;
    return PK_OK;
}

static pk_status print_help(repl *, const char *);

static const struct {
    const char *name, *operand, *help;
    pk_status (*run)(repl *, const char *operand);
} commands[] = {
    {"load", "FILE", "Define the kernels of a CUDA file, or run a .pk script", load},
    {"vars", "", "List the variables", list_variables},
    {"time", "EXPR", "Run EXPR, and tell its time on the device", time_entry},
    {"dag", "", "Print the work so far, as a graph for Graphviz", print_dag},
    {"trace", "FILE", "Save the work so far, as a timeline for Perfetto", save_trace},
    {"clear", "", "Forget the pasted source and the work so far; variables stay", clear},
    {"help", "", "Show this", print_help},
    {"quit", "", "Leave, as Ctrl-D does", quit},
    {NULL},
};

static pk_status print_help(repl *r, const char *nothing)
{
    (void)r, (void)nothing;
    for (size_t i = 0; commands[i].name; i++)
        printf("  :%-5s %-5s %s\n", commands[i].name, commands[i].operand, commands[i].help);
    puts("Paste a __global__ function to define it, and launch it as k<<<grid, block>>>(x).\n"
         "float[100] is an array. help() lists the builtins, and Tab completes a name.");
    return PK_OK;
}

void repl_offer_commands(offer_function *offer)
{
    for (size_t i = 0; commands[i].name; i++)
        offer(commands[i].name);
}

pk_status repl_run_command(repl *r, const char *line)
{
    size_t length = strcspn(++line, BLANKS), i = 0;
    while (commands[i].name &&
           (strlen(commands[i].name) != length || strncmp(commands[i].name, line, length) != 0))
        i++;
    if (!commands[i].name)
        return fail(PK_ERR_NAME,
                    formatted("unknown command ':%.*s'; :help lists them", (int)length, line));
    const char *start = line + length + strspn(line + length, BLANKS), *end = start + strlen(start);
    while (end > start && strchr(BLANKS, end[-1]))
        end--;
    if ((end > start) != (*commands[i].operand != '\0'))
        return fail(PK_ERR_SYNTAX,
                    formatted("write it as :%s %s", commands[i].name, commands[i].operand));
    int is_quoted = commands[i].run != time_entry && end - start > 2 && strchr("\"'", *start) &&
                    end[-1] == *start;
    char *operand = formatted("%.*s", (int)(end - start) - 2 * is_quoted, start + is_quoted);
    pk_status status = commands[i].run(r, operand);
    free(operand);
    return status;
}
