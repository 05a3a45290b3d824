/* check.h: cmocka, with assertions that show polykern's message when they fail. */
#ifndef SUPPORT_CHECK_H
#define SUPPORT_CHECK_H

#include "polykern.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* What main() returns for ctest to report the whole program as skipped. */
enum { EXIT_SKIPPED = 77 };

#define assert_ok(call) check_status((call), PK_OK, "", __FILE__, __LINE__)

/* The call must fail with this status, and a message that contains `fragment`. */
#define assert_fails(call, status, fragment)                                                       \
    check_status((call), (status), (fragment), __FILE__, __LINE__)

void check_status(pk_status actual, pk_status expected, const char *fragment, const char *file,
                  int line);

#endif
