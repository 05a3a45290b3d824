/* scope.h: a thread-safe map from names to values, for variables and for a namespace's members.
 *
 * In a child of fork(), a scope's lock may never be released. Callers must first call lang_check(),
 * which fails there. */
#ifndef LANG_SCOPE_H
#define LANG_SCOPE_H

#include "core/value.h"

#include <pthread.h>

typedef struct scope_entry scope_entry;

typedef struct scope {
    pthread_mutex_t lock;
    void *tree; /* of entries, for tsearch() */
    scope_entry *newest;
    size_t count;
    bool closed;
    struct scope *outer; /* optional: its names show through, unless this scope has them too */
} scope;

#define SCOPE_INITIALIZER ((scope){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Releases every value. From then on, the functions below give PK_ERR_STATE. */
void scope_close(scope *);
void scope_destroy(scope *);

/* Returns PK_ERR_NAME, without setting a message, if the name is absent. */
pk_status scope_get(scope *, const char *name, pk_value *out);

/* The same, but it does not look in `outer`. */
pk_status scope_get_own(scope *, const char *name, pk_value *out);

/* Adds or replaces. `value` is borrowed. */
pk_status scope_set(scope *, const char *name, pk_value value);

/* Removes all but the `count` oldest names. */
void scope_truncate(scope *, size_t count);

/* Gives a list of the names, oldest first, and then those that show through. */
pk_status scope_names(scope *, pk_value *out);

#endif
