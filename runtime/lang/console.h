/* console.h: a script's standard input and output. */
#ifndef LANG_CONSOLE_H
#define LANG_CONSOLE_H

#include "lang/builtin.h"

/* Writes to the host's `print` hook, or else to standard output. Frees `t`. */
pk_status console_write(lang *, text *t);

builtin_function console_print, console_input;

#endif
