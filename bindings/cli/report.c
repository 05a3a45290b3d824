/* report.c: the command's error messages. */
#include "cli.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

int report(int exit_status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("polykern: ", stderr);
    vfprintf(stderr, format, args);
    fputs(exit_status == EXIT_USAGE ? "\nSee 'polykern --help'.\n" : "\n", stderr);
    va_end(args);
    return exit_status;
}

int report_script_error(const char *name)
{
    const char *message = pk_last_error();
    if (!name)
        return report(EXIT_FAILURE, "%s", message);
    /* Editors can jump to FILE:LINE:COLUMN. */
    bool has_position = isdigit((unsigned char)message[0]);
    fprintf(stderr, "%s:%s%s\n", name, has_position ? "" : " ", message);
    return EXIT_FAILURE;
}
