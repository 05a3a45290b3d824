/* interpreter.h: runs a parsed script. */
#ifndef LANG_INTERPRETER_H
#define LANG_INTERPRETER_H

#include "lang/state.h"
#include "parser/script.h"

/* Gives the value of the last statement. An error's message points to its place in `source`. */
pk_status interpreter_run(lang *, const script *, const char *source, pk_value *out);

#endif
