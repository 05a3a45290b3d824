/* libedit_abi_test.c: the REPL's own declarations agree with histedit.h. Skipped without it. */
#if __has_include(<histedit.h>)

#include "bindings/cli/libedit.h"

#include <histedit.h>
#include <stddef.h>

#define X(name, value) _Static_assert((name) == (value), #name);
LIBEDIT_CONSTANTS(X)
#undef X

#define X(result, name, parameters)                                                                \
    _Static_assert(__builtin_types_compatible_p(__typeof__(&name), result(*) parameters), #name);
LIBEDIT_FUNCTIONS(X)
#undef X

_Static_assert(offsetof(LineInfo, buffer) == offsetof(libedit_line, buffer), "buffer");
_Static_assert(offsetof(LineInfo, cursor) == offsetof(libedit_line, cursor), "cursor");
_Static_assert(sizeof(HistEvent) == sizeof(libedit_event), "HistEvent");
_Static_assert(__builtin_types_compatible_p(el_rfunc_t, int (*)(EditLine *, wchar_t *)), "reader");

enum { OUTCOME = 0 };
#else
enum { OUTCOME = 77 };
#endif

int main(void)
{
    return OUTCOME;
}
