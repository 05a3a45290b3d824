/* libc_variables.c: stand-ins for the variables of libc that archives within the library use.
 *
 * The linker redirects every use of those variables here, including polykern's own uses.
 * FindTCC.cmake says why. They keep their values from load time, so code that needs the current
 * environment must use __environ. */
#include <stdio.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses) */
#define STAND_IN(type, name)                                                                       \
    extern type __real_##name;                                                                     \
    type __wrap_##name;                                                                            \
    __attribute__((constructor(101))) static void copy_##name(void)                                \
    {                                                                                              \
        __wrap_##name = __real_##name;                                                             \
    }

#ifdef POLYKERN_STATIC_TCC
STAND_IN(FILE *, stdout)
STAND_IN(FILE *, stderr)
STAND_IN(char **, environ)
#endif

#ifdef POLYKERN_STATIC_JANSSON
STAND_IN(FILE *, stdin)
#endif
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
