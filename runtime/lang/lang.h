/* lang.h: the interpreter and the builtins, as the API layer uses them. */
#ifndef LANG_H
#define LANG_H

#include "kernel/kernel.h"
#include "library/libraries.h"

typedef struct lang lang; /* one context's variables and namespaces */

/* Closing has two steps. lang_close() releases the values that the language holds, because they
 * keep the context alive. Call lang_destroy() once no value is left. Both accept NULL. */
pk_status lang_open(scheduler *, array_context *, kernel_context *, library_context *, lang **out);
void lang_close(lang *);
void lang_destroy(lang *);

/* See pk_eval(). */
pk_status lang_eval(lang *, const char *source, pk_value *out);

#endif
