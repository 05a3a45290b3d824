/* cache_folder.h: a private folder of files named by key, which many processes share.
 * It checks that an entry is intact, and knows nothing of what its body holds. */
#ifndef CORE_OS_CACHE_FOLDER_H
#define CORE_OS_CACHE_FOLDER_H

#include "core/digest.h"
#include "core/text.h"

typedef struct {
    int descriptor; /* -1 unless it is open */
    uint64_t limit; /* on the bytes of all entries */
} cache_folder;

/* Fails with PK_ERR_NAME if the folder is missing, with PK_ERR_STATE if another user could write to
 * it, and otherwise with PK_ERR_IO. */
pk_status cache_folder_open(const char *path, uint64_t limit, bool creates, cache_folder *out);
void cache_folder_close(cache_folder *);

/* Each kind of entry has its own magic, of 7 characters and a NUL. */
enum { CACHE_MAGIC_SIZE = 8 };

/* Returns the entry's body, which the caller frees. Returns NULL unless the entry is intact, and
 * was written with this magic and key. Marks the entry as recently used. */
char *cache_folder_read(const cache_folder *, const char magic[CACHE_MAGIC_SIZE], fingerprint key,
                        size_t *size);

/* Adds or replaces an entry atomically, and evicts others if the folder is over its limit. */
void cache_folder_write(const cache_folder *, const char magic[CACHE_MAGIC_SIZE], fingerprint key,
                        const text *body);

/* Takes the lock that says this process is making an entry. If another process holds it, this
 * waits. It gets the lock if the holder dies, and returns -1 if the holder finishes or takes too
 * long. */
int cache_folder_claim(const cache_folder *, fingerprint key);
void cache_folder_release(const cache_folder *, fingerprint key, int claim);

typedef struct {
    uint64_t entries, bytes;
} cache_usage;

pk_status cache_folder_measure(const cache_folder *, cache_usage *out);
pk_status cache_folder_clear(const cache_folder *, cache_usage *removed);

#endif
