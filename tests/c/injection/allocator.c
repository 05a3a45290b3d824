/* allocator.c: the linker routes here all that takes host memory, to fail it and to list it. */
#include "backend/cpu/jit/jit.h"
#include "core/error.h"
#include "injection/failure.h"

#include <dirent.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* ---- The blocks in use. Most are freed soon, so a search begins with the newest. ---- */

enum { MAX_BLOCKS = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_watching;
static size_t block_count;
static struct {
    const void *block, *site;
} blocks[MAX_BLOCKS];

static void *add(void *block, const void *site)
{
    if (!is_watching || !block)
        return block;
    pthread_mutex_lock(&lock);
    if (block_count == MAX_BLOCKS)
        abort();
    blocks[block_count].block = block;
    blocks[block_count++].site = site;
    pthread_mutex_unlock(&lock);
    return block;
}

#define ADD(block) add(block, __builtin_return_address(0))

static void forget(const void *block)
{
    if (!is_watching || !block)
        return;
    pthread_mutex_lock(&lock);
    size_t i = block_count;
    while (i && blocks[i - 1].block != block)
        i--;
    if (i)
        blocks[i - 1] = blocks[--block_count];
    pthread_mutex_unlock(&lock);
}

void allocator_watch(void)
{
    is_watching = true;
}

size_t *blocks_from_site(block_counts *c, const void *site)
{
    size_t i = 0;
    while (i < c->site_count && c->sites[i].address != site)
        i++;
    if (i == MAX_SITES)
        abort();
    c->site_count += i == c->site_count;
    c->sites[i].address = site;
    return &c->sites[i].blocks;
}

block_counts allocator_live_blocks(void)
{
    block_counts c = {0};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < block_count; i++)
        ++*blocks_from_site(&c, blocks[i].site);
    pthread_mutex_unlock(&lock);
    return c;
}

/* ---- Failing ---- */

/* libtcc cannot survive a failure, so jit.c makes sure of its memory beforehand. */
static _Thread_local bool is_in_libtcc;

static bool fails(void)
{
    if (is_in_libtcc || !failure_is_due(HOST_ALLOCATION))
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define WRAP(result, name, ...)                                                                    \
    result __real_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__)

WRAP(struct TCCState *, tcc_new, void)
{
    is_in_libtcc = true;
    return __real_tcc_new();
}

WRAP(pk_status, jit_compile, const char *source, const jit_symbol *symbols, size_t count,
     jit_code **out)
{
    pk_status status = __real_jit_compile(source, symbols, count, out);
    is_in_libtcc = false;
    return status;
}

WRAP(void *, malloc, size_t size)
{
    return fails() ? NULL : ADD(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return fails() ? NULL : ADD(__real_calloc(count, size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
    return fails() ? NULL : ADD(__real_aligned_alloc(alignment, size));
}

WRAP(int, posix_memalign, void **out, size_t alignment, size_t size)
{
    int error = fails() ? ENOMEM : __real_posix_memalign(out, alignment, size);
    ADD(error ? NULL : *out);
    return error;
}

WRAP(void *, realloc, void *old, size_t size)
{
    if (fails())
        return NULL;
    forget(old);
    return ADD(__real_realloc(old, size));
}

WRAP(void *, reallocarray, void *old, size_t count, size_t size)
{
    if (fails())
        return NULL;
    forget(old);
    return ADD(__real_reallocarray(old, count, size));
}

WRAP(char *, strdup, const char *text)
{
    return fails() ? NULL : ADD(__real_strdup(text));
}

WRAP(char *, strndup, const char *text, size_t length)
{
    return fails() ? NULL : ADD(__real_strndup(text, length));
}

PRINTF_LIKE(2) int __wrap_asprintf(char **out, const char *format, ...);

int __wrap_asprintf(char **out, const char *format, ...)
{
    if (fails())
        return -1;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(out, format, arguments);
    va_end(arguments);
    ADD(length < 0 ? NULL : *out);
    return length;
}

WRAP(char *, realpath, const char *path, char *buffer)
{
    char *found = fails() ? NULL : __real_realpath(path, buffer);
    return buffer ? found : ADD(found);
}

WRAP(char *, getcwd, char *buffer, size_t size)
{
    return buffer ? __real_getcwd(buffer, size) : fails() ? NULL : ADD(__real_getcwd(NULL, size));
}

WRAP(void, free, void *block)
{
    forget(block);
    __real_free(block);
}

WRAP(void *, mmap, void *at, size_t size, int protection, int flags, int file, off_t offset)
{
    void *mapped = fails() ? MAP_FAILED : __real_mmap(at, size, protection, flags, file, offset);
    return mapped == MAP_FAILED ? mapped : ADD(mapped);
}

WRAP(int, munmap, void *at, size_t size)
{
    forget(at);
    return __real_munmap(at, size);
}

WRAP(void *, tsearch, const void *key, void **root, __compar_fn_t compare)
{
    return !tfind(key, root, compare) && fails() ? NULL : __real_tsearch(key, root, compare);
}

WRAP(FILE *, fopen, const char *path, const char *mode)
{
    return fails() ? NULL : __real_fopen(path, mode);
}

WRAP(DIR *, opendir, const char *path)
{
    return fails() ? NULL : __real_opendir(path);
}

WRAP(DIR *, fdopendir, int folder)
{
    return fails() ? NULL : __real_fdopendir(folder);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*body)(void *), void *data)
{
    return fails() ? ENOMEM : __real_pthread_create(thread, attributes, body, data);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
