/* command_line.c: sorts the arguments into options and operands, which may come in any order.
 * pk_options() supplies the options' names, and pk_open() checks their values. */
#include "cli.h"

#include <stdio.h>
#include <string.h>

const command *const all_commands[] = {&repl_command,    &eval_command,    &run_command,
                                       &compile_command, &inspect_command, &cache_command,
                                       &bench_command,   &doctor_command,  NULL};

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* True for "-x", but not for "-" or the expression "-1". */
static bool is_short_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0' && word[1 + strspn(word + 1, LETTERS)] == '\0';
}

/* Reads --name=value or --name value, leaving *cursor at the last word used. */
static int read_setting(char ***cursor, const char **out)
{
    const char *word = **cursor;
    int length = (int)strcspn(word, "=");
    bool is_grcuda = strncmp(word, "--grcuda.", strlen("--grcuda.")) == 0;
    if (!is_grcuda && !(word[1] == '-' && option_exists(word + 2, (size_t)length - 2)))
        return option_report_unknown(word, length);
    /* As under GraalVM, a bare --grcuda.Name means true. */
    const char *value = word[length] ? word + length + 1 : is_grcuda ? "true" : *++*cursor;
    if (!value)
        return report(EXIT_USAGE, "%s needs a value", word);
    *out = formatted("%.*s=%s", length - 2, word + 2, value);
    return EXIT_SUCCESS;
}

const command *command_find(const char *name)
{
    const command *const *row = all_commands;
    while (*row && (!name || strcmp((*row)->name, name) != 0))
        row++;
    return *row;
}

/* Sets *value if the word carries one, as -Ivalue and --name=value do, and else to NULL. */
static const flag_def *find_flag(const flag_def *row, const char *word, const char **value)
{
    size_t length = strcspn(word, "=");
    for (; row && row->name && word[0] == '-'; row++) {
        if (row->letter && word[1] == row->letter) {
            *value = word[2] ? word + 2 : NULL;
            return row;
        }
        if (word[1] == '-' && length == 2 + strlen(row->name) &&
            strncmp(word + 2, row->name, length - 2) == 0) {
            *value = word[length] ? word + length + 1 : NULL;
            return row;
        }
    }
    return NULL;
}

static int read_flag(char ***cursor, const flag_def *row, const char *value, flag_use *out)
{
    const char *word = **cursor;
    if (!row->value && value)
        return report(EXIT_USAGE, "--%s takes no value", row->name);
    if (row->value && !value)
        value = *++*cursor;
    if (row->value && (!value || !*value))
        return report(EXIT_USAGE, "%s needs a value", word);
    *out = (flag_use){row->name, value ? value : ""};
    return EXIT_SUCCESS;
}

const char *command_line_flag(const command_line *line, const char *name)
{
    const char *value = NULL;
    for (const flag_use *use = line->flags; use->name; use++)
        if (strcmp(use->name, name) == 0)
            value = use->value;
    return value;
}

int command_line_read(char **argv, command_line *out)
{
    size_t word_count = 0;
    while (argv[word_count])
        word_count++;
    *out = (command_line){checked(calloc(word_count + 1, sizeof(flag_use))),
                          (const char **)checked(calloc(word_count + 1, sizeof(char *))),
                          (const char **)checked(calloc(word_count + 1, sizeof(char *))),
                          .word_count = word_count};
    const char **setting = out->settings;
    flag_use *use = out->flags;
    bool options_ended = false;
    int status = EXIT_SUCCESS;
    for (char **cursor = argv; status == EXIT_SUCCESS && *cursor; cursor++) {
        const char *word = *cursor, *value = NULL;
        const command *chosen = command_find(out->operands[0]);
        const flag_def *own = chosen ? find_flag(chosen->flags, word, &value) : NULL;
        if (own && !options_ended)
            status = read_flag(&cursor, own, value, use++);
        else if (options_ended || (strncmp(word, "--", 2) != 0 && !is_short_option(word)))
            out->operands[out->operand_count++] = word;
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            out->wants_help = true;
        else if (strcmp(word, "--version") == 0)
            out->wants_version = true;
        else
            status = read_setting(&cursor, setting++);
    }
    return status;
}

void command_line_free(command_line *line)
{
    for (const char **setting = line->settings; *setting; setting++)
        free((void *)*setting);
    free(line->flags);
    free((void *)line->settings);
    free((void *)line->operands);
}
