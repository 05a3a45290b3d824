/* scope.h: named values that threads share: the variables, or a namespace's members.
 *
 * After fork() a scope's lock may be held for ever, so callers make sure first,
 * with lang_check(), that the context is their own. */
#ifndef LANG_SCOPE_H
#define LANG_SCOPE_H

#include "core/value.h"

#include <pthread.h>

typedef struct scope_entry scope_entry;

typedef struct {
    pthread_mutex_t lock;
    void *tree; /* of entries, for tsearch() */
    scope_entry *newest;
    size_t count;
    bool closed;
} scope;

#define SCOPE_INITIALIZER ((scope){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Releases every value. From then on, the functions below give PK_ERR_STATE. */
void scope_close(scope *);
void scope_destroy(scope *);

/* PK_ERR_NAME, with no message set, if there is no such name. */
pk_status scope_get(scope *, const char *name, pk_value *out);

/* Adds or replaces. `value` is borrowed. */
pk_status scope_set(scope *, const char *name, pk_value value);

/* Removes all but the `count` oldest names. */
void scope_truncate(scope *, size_t count);

/* A list of the names, oldest first. */
pk_status scope_names(scope *, pk_value *out);

#endif
