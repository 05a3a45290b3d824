/* suggest.h: adds "did you mean" to this thread's message, if a known name is close. */
#ifndef LANG_SUGGEST_H
#define LANG_SUGGEST_H

#include "lang/state.h"

/* Among the variables, the builtins and the element types. */
void suggest_name(lang *, const char *wrong);

void suggest_member(pk_value owner, const char *wrong);

#endif
