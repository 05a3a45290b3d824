/* file_copy.c: the process-wide list of file copies. A copy is removed when its last user releases
 * it. */
#include "compile/image/file_copy.h"

#include "core/value.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct file_copy {
    pk_object base;
    struct file_copy *next;
    size_t size;
    unsigned char bytes[];
} file_copy;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static file_copy *copies;

static void lock_list(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void survive_fork(void)
{
    pthread_atfork(lock_list, unlock_list, unlock_list);
}

static void file_copy_destroy(pk_object *object)
{
    lock_list();
    file_copy **link = &copies;
    while (&(*link)->base != object)
        link = &(*link)->next;
    *link = (*link)->next;
    unlock_list();
    free(object);
}

static const object_class file_copy_class = {.name = "file", .destroy = file_copy_destroy};

static file_copy *find_or_add(image_bytes contents)
{
    for (file_copy *copy = copies; copy; copy = copy->next)
        if (copy->size == contents.size && memcmp(copy->bytes, contents.data, contents.size) == 0 &&
            object_retain_if_alive(&copy->base))
            return copy;
    file_copy *copy = object_new(&file_copy_class, sizeof *copy + contents.size);
    if (!copy)
        return NULL;
    memcpy(copy->bytes, contents.data, contents.size);
    copy->size = contents.size;
    copy->next = copies;
    return copies = copy;
}

pk_status file_copy_of(image_bytes contents, pk_value *out)
{
    lock_list();
    file_copy *copy = find_or_add(contents);
    unlock_list();
    *out = copy ? value_of(PK_OBJECT, copy) : pk_nil();
    return copy ? PK_OK : PK_ERR_MEMORY;
}

image_bytes file_copy_bytes(pk_value value)
{
    const file_copy *copy = (file_copy *)value.as.object;
    return (image_bytes){copy->bytes, copy->size};
}
