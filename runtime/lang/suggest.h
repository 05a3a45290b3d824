/* suggest.h: appends "did you mean" to this thread's error message, if a known name is close. */
#ifndef LANG_SUGGEST_H
#define LANG_SUGGEST_H

#include "lang/state.h"

/* Searches the variables, the builtins and the element types. */
void suggest_name(lang *, const char *wrong);

void suggest_member(pk_value owner, const char *wrong);

#endif
