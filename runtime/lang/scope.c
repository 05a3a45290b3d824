/* scope.c: a thread-safe map from names to values.
 *
 * Invariant: a stored value is never released while the lock is held. A release can call the host,
 * which can call back into this scope. */
#include "lang/scope.h"

#include "array/array.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct scope_entry {
    const char *name; /* stored right after the entry */
    pk_value value;
    scope_entry *older;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const scope_entry *)a)->name, ((const scope_entry *)b)->name);
}

static pk_status lock_if_open(scope *s)
{
    pthread_mutex_lock(&s->lock);
    if (!s->closed)
        return PK_OK;
    pthread_mutex_unlock(&s->lock);
    return error_set(PK_ERR_STATE, "the context is closed");
}

static scope_entry *find(scope *s, const char *name)
{
    scope_entry key = {.name = name};
    scope_entry **found = (scope_entry **)tfind(&key, &s->tree, compare_names);
    return found ? *found : NULL;
}

static scope_entry *add(scope *s, const char *name)
{
    size_t size = strlen(name) + 1;
    scope_entry *entry = malloc(sizeof *entry + size);
    if (!entry)
        return NULL;
    *entry = (scope_entry){.name = memcpy(entry + 1, name, size), .older = s->newest};
    if (!tsearch(entry, &s->tree, compare_names)) {
        free(entry);
        return NULL;
    }
    s->newest = entry;
    s->count++;
    return entry;
}

pk_status scope_get_own(scope *s, const char *name, pk_value *out)
{
    TRY(lock_if_open(s));
    const scope_entry *entry = find(s, name);
    *out = entry ? pk_retain(entry->value) : pk_nil();
    pthread_mutex_unlock(&s->lock);
    return entry ? PK_OK : PK_ERR_NAME;
}

pk_status scope_get(scope *s, const char *name, pk_value *out)
{
    pk_status status = scope_get_own(s, name, out);
    return status == PK_ERR_NAME && s->outer ? scope_get_own(s->outer, name, out) : status;
}

pk_status scope_set(scope *s, const char *name, pk_value value)
{
    TRY(lock_if_open(s));
    scope_entry *entry = find(s, name);
    if (!entry)
        entry = add(s, name);
    pk_value old = pk_nil();
    if (entry) {
        old = entry->value;
        entry->value = pk_retain(value);
    }
    pthread_mutex_unlock(&s->lock);
    pk_release(old);
    if (value_array(value))
        array_give_name(value_array(value), name, NULL);
    return entry ? PK_OK : error_no_memory();
}

pk_status scope_names(scope *s, pk_value *out)
{
    TRY(lock_if_open(s));
    /* An outer scope changes only before it is in use, and after this one is closed. */
    const scope_entry *outer = s->outer ? s->outer->newest : NULL;
    size_t left = s->count;
    for (const scope_entry *entry = outer; entry; entry = entry->older)
        left += !find(s, entry->name);
    pk_value *items;
    pk_status status = value_new_list(left, &items, out);
    for (const scope_entry *entry = outer; entry && status == PK_OK; entry = entry->older)
        status = find(s, entry->name) ? PK_OK : value_string(entry->name, &items[--left]);
    for (const scope_entry *entry = s->newest; entry && status == PK_OK; entry = entry->older)
        status = value_string(entry->name, &items[--left]);
    pthread_mutex_unlock(&s->lock);
    return value_keep_if(status, out);
}

void scope_truncate(scope *s, size_t count)
{
    pthread_mutex_lock(&s->lock);
    scope_entry *removed = s->newest;
    for (; s->count > count; s->count--) {
        tdelete(s->newest, &s->tree, compare_names);
        s->newest = s->newest->older;
    }
    const scope_entry *kept = s->newest;
    pthread_mutex_unlock(&s->lock);
    while (removed != kept) {
        scope_entry *entry = removed;
        removed = entry->older;
        pk_release(entry->value);
        free(entry);
    }
}

void scope_close(scope *s)
{
    pthread_mutex_lock(&s->lock);
    s->closed = true;
    pthread_mutex_unlock(&s->lock);
    scope_truncate(s, 0);
}

void scope_destroy(scope *s)
{
    pthread_mutex_destroy(&s->lock);
}
