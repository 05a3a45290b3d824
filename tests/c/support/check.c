#include "support/check.h"

#include <string.h>

void check_status(pk_status actual, pk_status expected, const char *fragment, const char *file,
                  int line)
{
    const char *message = actual == PK_OK ? "" : pk_last_error();
    if (actual == expected && strstr(message, fragment))
        return;
    print_error("expected status %d with \"%s\", got %d with \"%s\"\n", expected, fragment, actual,
                message);
    _fail(file, line);
}
