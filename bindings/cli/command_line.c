/* command_line.c: sorts the arguments into options and operands, in any order.
 * Their names come from pk_options(), and pk_open() judges their values. */
#include "cli.h"

#include <stdio.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* "-x", but not "-" or the expression "-1". */
static bool is_short_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0' && word[1 + strspn(word + 1, LETTERS)] == '\0';
}

/* Reads --name=value or --name value, leaving *cursor at the last word used. */
static int read_setting(char ***cursor, char **out)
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
    if (asprintf(out, "%.*s=%s", length - 2, word + 2, value) < 0) {
        *out = NULL;
        return report(EXIT_FAILURE, "out of memory");
    }
    return EXIT_SUCCESS;
}

int command_line_read(char **argv, command_line *out)
{
    size_t word_count = 0;
    while (argv[word_count])
        word_count++;
    *out = (command_line){.settings = (char **)calloc(word_count + 1, sizeof(char *)),
                          .operands = (const char **)calloc(word_count + 1, sizeof(char *))};
    if (!out->settings || !out->operands)
        return report(EXIT_FAILURE, "out of memory");

    char **setting = out->settings;
    bool options_ended = false;
    for (char **cursor = argv; *cursor; cursor++) {
        const char *word = *cursor;
        if (options_ended || (strncmp(word, "--", 2) != 0 && !is_short_option(word))) {
            out->operands[out->operand_count++] = word;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            out->wants_help = true;
        } else if (strcmp(word, "--version") == 0) {
            out->wants_version = true;
        } else {
            int status = read_setting(&cursor, setting++);
            if (status != EXIT_SUCCESS)
                return status;
        }
    }
    return EXIT_SUCCESS;
}

void command_line_free(command_line *line)
{
    for (char **setting = line->settings; setting && *setting; setting++)
        free(*setting);
    free((void *)line->settings);
    free((void *)line->operands);
}
