/* cache_folder.h: a private folder of files named by key, which many processes share.
 * It knows nothing of what they hold. */
#ifndef CORE_OS_CACHE_FOLDER_H
#define CORE_OS_CACHE_FOLDER_H

#include "core/digest.h"

typedef struct {
    int descriptor; /* -1 unless it is open */
    uint64_t limit; /* on the bytes of all entries */
} cache_folder;

/* Fails with PK_ERR_NAME if it is missing, PK_ERR_STATE if it is not to be trusted, and
 * otherwise PK_ERR_IO. */
pk_status cache_folder_open(const char *path, uint64_t limit, bool creates, cache_folder *out);
void cache_folder_close(cache_folder *);

/* The entry, to be freed, or NULL. This counts as a use of it. */
char *cache_folder_read(const cache_folder *, fingerprint key, size_t *size);

/* Adds or replaces an entry, and makes room for it. Readers see all of it or none. */
void cache_folder_write(const cache_folder *, fingerprint key, const void *bytes, size_t size);

/* Claims the making of an entry. If another has the claim, this waits: it takes over from
 * one that dies, and returns -1 if one finishes or takes too long. */
int cache_folder_claim(const cache_folder *, fingerprint key);
void cache_folder_release(const cache_folder *, fingerprint key, int claim);

typedef struct {
    uint64_t entries, bytes;
} cache_usage;

pk_status cache_folder_measure(const cache_folder *, cache_usage *out);
pk_status cache_folder_clear(const cache_folder *, cache_usage *removed);

#endif
