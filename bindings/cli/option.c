/* option.c: turns the rows of pk_options() into flags, so that a new option needs no change in the
 * command. */
#include "cli.h"

#include <stdio.h>
#include <string.h>

static bool flag_matches(const char *flag, size_t length, const char *name)
{
    size_t i = 0;
    while (i < length && name[i] == (flag[i] == '-' ? '_' : flag[i]))
        i++;
    return i == length && name[i] == '\0';
}

bool option_exists(const char *name, size_t length)
{
    pk_value rows;
    if (pk_options(NULL, &rows) != PK_OK)
        return true; /* pk_open() will say what is wrong */
    bool found = false;
    for (int64_t i = 0; i < length_of(rows) && !found; i++)
        found = flag_matches(name, length, text_field(item(rows, i), "name"));
    pk_release(rows);
    return found;
}

static void print_flag(pk_value row, FILE *to)
{
    fputs("--", to);
    for (const char *c = text_field(row, "name"); *c; c++)
        fputc(*c == '_' ? '-' : *c, to);
}

int option_report_unknown(const char *word, int length)
{
    pk_value rows;
    pk_options(NULL, &rows);
    fprintf(stderr, "polykern: unknown option '%.*s'; the options are ", length, word);
    for (int64_t i = 0; i < length_of(rows); i++) {
        print_flag(item(rows, i), stderr);
        fputs(", ", stderr);
    }
    fputs("--help and --version\n", stderr);
    pk_release(rows);
    return EXIT_USAGE;
}

static void print_row(pk_value row)
{
    fputs("  ", stdout);
    print_flag(row, stdout);
    pk_value choices = field(row, "choices");
    if (length_of(choices) == 0)
        fputs("=VALUE", stdout);
    for (int64_t i = 0; i < length_of(choices); i++)
        printf("%c%s", i == 0 ? '=' : '|', text_of(item(choices, i)));
    const char *value = text_field(row, "value");
    printf("\n      %s\n      Default: %s.", text_field(row, "help"), *value ? value : "none");
    if (*text_field(row, "grcuda"))
        printf(" In GrCUDA: --grcuda.%s.", text_field(row, "grcuda"));
    putchar('\n');
}

int option_print_help(void)
{
    pk_value rows;
    if (pk_options(NULL, &rows) != PK_OK)
        return report(EXIT_FAILURE, "%s", pk_last_error());
    for (int64_t i = 0; i < length_of(rows); i++)
        print_row(item(rows, i));
    pk_release(rows);
    return EXIT_SUCCESS;
}
