/* cache_folder.c: the cache's files, their locks and their eviction.
 *
 * Invariant: it reads or removes only regular files that this user owns and that have our names. It
 * always goes through the descriptor of the folder that was checked.
 *
 * Locks only prevent duplicate work. On a file system without locks, entries are still written
 * atomically. */
#include "core/os/cache_folder.h"

#include "core/os/clock.h"
#include "core/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENTRY ".pkunit"
#define CLAIM ".pklock"
#define DRAFT ".pktemp"
/* This file holds an upper bound on the size of all entries, so a write need not list the
 * folder. */
#define TOTAL_NAME "tally-1.pksize"

#define CLAIM_TIMEOUT (120 * SECONDS)
#define TOTAL_TIMEOUT (1 * SECONDS)
#define LONGEST_SLEEP (20 * MILLISECONDS)

enum { KEY_DIGITS = 32, ABANDONED_SECONDS = 3600 };

typedef struct {
    char text[KEY_DIGITS + sizeof ENTRY];
} file_name;

static file_name name_of(fingerprint key, const char suffix[static sizeof ENTRY])
{
    file_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64 "%.7s", key.words[0],
             key.words[1], suffix);
    return name;
}

static bool is_named(const char *name, const char *suffix)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && !strcmp(name + KEY_DIGITS, suffix);
}

static bool is_private(const struct stat *about)
{
    return about->st_uid == geteuid() && !(about->st_mode & (S_IWGRP | S_IWOTH));
}

/* ---- Opening ---- */

pk_status cache_folder_open(const char *path, uint64_t limit, bool creates, cache_folder *out)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    *out = (cache_folder){open(path, flags), limit};
    if (out->descriptor < 0 && errno == ENOENT && creates) {
        file_make_parents(path, S_IRWXU);
        mkdir(path, S_IRWXU);
        out->descriptor = open(path, flags);
    }
    if (out->descriptor < 0) {
        pk_status status = errno == ENOENT ? PK_ERR_NAME : PK_ERR_IO;
        return error_set(status, "cannot open %s: %s", path, strerror(errno));
    }
    struct stat about = {0};
    if (fstat(out->descriptor, &about) == 0 && is_private(&about))
        return PK_OK;
    cache_folder_close(out);
    return error_set(PK_ERR_STATE, "%s is not trusted, because %s", path,
                     about.st_uid == geteuid()
                         ? "other users can write to it (chmod 700 fixes that)"
                         : "another user owns it");
}

void cache_folder_close(cache_folder *folder)
{
    if (folder->descriptor >= 0)
        close(folder->descriptor);
    folder->descriptor = -1;
}

static int open_private(const cache_folder *folder, const char *name, int flags, struct stat *about)
{
    int file = openat(folder->descriptor, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                      S_IRUSR | S_IWUSR);
    if (file < 0 || (fstat(file, about) == 0 && S_ISREG(about->st_mode) && is_private(about)))
        return file;
    close(file);
    return -1;
}

/* ---- Locks, which the kernel drops when their holder dies ---- */

/* Polls with a timeout, so that a suspended holder cannot block this process for ever. */
static int lock(const cache_folder *folder, const char *name, int flags, uint64_t timeout)
{
    struct stat about;
    int file = open_private(folder, name, O_RDWR | flags, &about);
    uint64_t start = clock_now_ns();
    while (file >= 0 && flock(file, LOCK_EX | LOCK_NB) != 0) {
        uint64_t waited = clock_now_ns() - start, delay = 100 * MICROSECONDS + waited / 8;
        if (errno != EWOULDBLOCK || waited >= timeout) {
            close(file);
            return -1;
        }
        struct timespec time = clock_timespec(delay < LONGEST_SLEEP ? delay : LONGEST_SLEEP);
        nanosleep(&time, NULL);
    }
    return file;
}

/* Unlocks explicitly: after a fork(), the child's copy of the descriptor would keep the lock. */
static void unlock(int file)
{
    if (file < 0)
        return;
    flock(file, LOCK_UN);
    close(file);
}

/* A holder that finishes removes the lock file, and all its waiters then go on at once. Otherwise,
 * if the source does not compile, they would each wait for the one before to fail. */
int cache_folder_claim(const cache_folder *folder, fingerprint key)
{
    file_name name = name_of(key, CLAIM);
    int claim = lock(folder, name.text, O_CREAT, CLAIM_TIMEOUT);
    struct stat held, named;
    if (claim >= 0 && fstat(claim, &held) == 0 &&
        fstatat(folder->descriptor, name.text, &named, 0) == 0 && held.st_ino == named.st_ino)
        return claim;
    unlock(claim);
    return -1;
}

void cache_folder_release(const cache_folder *folder, fingerprint key, int claim)
{
    if (claim >= 0)
        unlinkat(folder->descriptor, name_of(key, CLAIM).text, 0);
    unlock(claim);
}

/* ---- Listing ---- */

typedef struct {
    file_name name;
    uint64_t size;
    struct timespec used;
} listed_entry;

typedef struct {
    text entries; /* of listed_entry */
    cache_usage usage;
} listing;

/* Removes a draft or a claim, which a killed process may have left. */
static void remove_leftover(const cache_folder *folder, const char *name)
{
    int claim = is_named(name, CLAIM) ? lock(folder, name, 0, 0) : -1;
    if (claim >= 0 || is_named(name, DRAFT))
        unlinkat(folder->descriptor, name, 0);
    unlock(claim);
}

/* Also removes the drafts and claims that were last written before `abandoned`. */
static pk_status list(const cache_folder *folder, time_t abandoned, listing *out)
{
    *out = (listing){0};
    int copy = openat(folder->descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = copy < 0 ? NULL : fdopendir(copy);
    if (!stream) {
        error_format("cannot list the cache: %s", strerror(errno));
        if (copy >= 0)
            close(copy);
        return PK_ERR_IO;
    }
    for (const struct dirent *file; (file = readdir(stream));) {
        const char *name = file->d_name;
        struct stat about;
        if (!(is_named(name, ENTRY) || is_named(name, DRAFT) || is_named(name, CLAIM)) ||
            fstatat(folder->descriptor, name, &about, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(about.st_mode) || about.st_uid != geteuid())
            continue;
        if (is_named(name, ENTRY)) {
            listed_entry entry = {.size = (uint64_t)about.st_size, .used = about.st_mtim};
            memcpy(entry.name.text, name, sizeof entry.name.text);
            text_append(&out->entries, (const char *)&entry, sizeof entry);
            out->usage.entries++;
            out->usage.bytes += entry.size;
        } else if (about.st_mtim.tv_sec < abandoned) {
            remove_leftover(folder, name);
        }
    }
    closedir(stream);
    return text_status(&out->entries);
}

static listed_entry *entries_of(const listing *all)
{
    return (listed_entry *)all->entries.data;
}

pk_status cache_folder_measure(const cache_folder *folder, cache_usage *out)
{
    listing all;
    pk_status status = list(folder, 0, &all);
    *out = all.usage;
    text_free(&all.entries);
    return status;
}

pk_status cache_folder_clear(const cache_folder *folder, cache_usage *removed)
{
    listing all;
    pk_status status = list(folder, LONG_MAX, &all);
    for (size_t i = 0; status == PK_OK && i < all.usage.entries; i++) {
        const char *name = entries_of(&all)[i].name.text;
        if (unlinkat(folder->descriptor, name, 0) != 0 && errno != ENOENT)
            status = error_set(PK_ERR_IO, "cannot remove %s: %s", name, strerror(errno));
    }
    unlinkat(folder->descriptor, TOTAL_NAME, 0);
    *removed = all.usage;
    text_free(&all.entries);
    return status;
}

/* ---- Eviction ---- */

static int by_last_use(const void *a, const void *b)
{
    struct timespec x = ((const listed_entry *)a)->used, y = ((const listed_entry *)b)->used;
    if (x.tv_sec != y.tv_sec)
        return x.tv_sec < y.tv_sec ? -1 : 1;
    return (x.tv_nsec > y.tv_nsec) - (x.tv_nsec < y.tv_nsec);
}

/* Evicts down to 90% of the limit, so that a full cache is seldom listed. Returns the bytes
 * left. */
static uint64_t evict(const cache_folder *folder, const char *keep)
{
    listing all;
    pk_status status = list(folder, time(NULL) - ABANDONED_SECONDS, &all);
    uint64_t bytes = all.usage.bytes, goal = folder->limit - folder->limit / 10;
    if (status == PK_OK && bytes > folder->limit) {
        listed_entry *entries = entries_of(&all);
        qsort(entries, all.usage.entries, sizeof *entries, by_last_use);
        for (size_t i = 0; i < all.usage.entries && bytes > goal; i++)
            if (strcmp(entries[i].name.text, keep) != 0 &&
                unlinkat(folder->descriptor, entries[i].name.text, 0) == 0)
                bytes -= entries[i].size;
    }
    text_free(&all.entries);
    return status == PK_OK ? bytes : folder->limit;
}

static void add_to_total(const cache_folder *folder, const char *name, size_t size)
{
    int file = lock(folder, TOTAL_NAME, O_CREAT, TOTAL_TIMEOUT);
    uint64_t total[2] = {0}; /* the count, and its complement as a check */
    bool is_known =
        file >= 0 && pread(file, total, sizeof total, 0) == sizeof total && total[1] == ~total[0];
    total[0] = is_known && total[0] <= folder->limit - size ? total[0] + size : evict(folder, name);
    total[1] = ~total[0];
    if (file < 0 || pwrite(file, total, sizeof total, 0) != sizeof total)
        unlinkat(folder->descriptor, TOTAL_NAME, 0);
    unlock(file);
}

/* ---- Entries: a head, the body, and a checksum of both ---- */

enum { FORMAT_VERSION = 1 };

typedef struct {
    char magic[CACHE_MAGIC_SIZE];
    uint64_t version;
    fingerprint key;
} entry_head;

static entry_head head_of(const char magic[CACHE_MAGIC_SIZE], fingerprint key)
{
    entry_head head = {.version = FORMAT_VERSION, .key = key};
    memcpy(head.magic, magic, sizeof head.magic);
    return head;
}

static bool is_intact(const char *bytes, size_t size, entry_head head)
{
    if (size < sizeof head + sizeof(fingerprint) || memcmp(bytes, &head, sizeof head) != 0)
        return false;
    fingerprint checksum = fingerprint_bytes(bytes, size - sizeof checksum);
    return memcmp(bytes + size - sizeof checksum, &checksum, sizeof checksum) == 0;
}

/* The file system's own clock may tick too slowly to order two uses. */
static void mark_used(int file)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(file, times);
}

char *cache_folder_read(const cache_folder *folder, const char magic[CACHE_MAGIC_SIZE],
                        fingerprint key, size_t *size)
{
    struct stat about;
    int file = open_private(folder, name_of(key, ENTRY).text, O_RDONLY, &about);
    if (file < 0)
        return NULL;
    *size = (size_t)about.st_size;
    char *bytes = malloc(*size + 1);
    if (bytes && TEMP_FAILURE_RETRY(read(file, bytes, *size)) == about.st_size &&
        is_intact(bytes, *size, head_of(magic, key))) {
        mark_used(file);
        *size -= sizeof(entry_head) + sizeof(fingerprint);
        memmove(bytes, bytes + sizeof(entry_head), *size);
    } else {
        free(bytes);
        bytes = NULL;
    }
    close(file);
    return bytes;
}

/* A write past `ulimit -f` would kill the process. */
static bool fits(const cache_folder *folder, size_t size)
{
    struct rlimit most;
    return size <= folder->limit && getrlimit(RLIMIT_FSIZE, &most) == 0 && size <= most.rlim_cur;
}

/* There is no fsync: an entry that a power cut damages fails its checksum. */
static void write_entry(const cache_folder *folder, fingerprint key, const void *bytes, size_t size)
{
    uint64_t unique[] = {key.words[0], (uint64_t)gettid(), clock_now_ns()};
    file_name draft = name_of(fingerprint_bytes(unique, sizeof unique), DRAFT);
    file_name entry = name_of(key, ENTRY);
    struct stat about;
    int file = -1;
    if (fits(folder, size))
        file = open_private(folder, draft.text, O_WRONLY | O_CREAT | O_EXCL, &about);
    if (file < 0)
        return;
    bool is_written = TEMP_FAILURE_RETRY(write(file, bytes, size)) == (ssize_t)size;
    mark_used(file);
    if (close(file) == 0 && is_written &&
        renameat(folder->descriptor, draft.text, folder->descriptor, entry.text) == 0)
        add_to_total(folder, entry.text, size);
    else
        unlinkat(folder->descriptor, draft.text, 0);
}

void cache_folder_write(const cache_folder *folder, const char magic[CACHE_MAGIC_SIZE],
                        fingerprint key, const text *body)
{
    entry_head head = head_of(magic, key);
    text entry = {0};
    text_append(&entry, (const char *)&head, sizeof head);
    text_append(&entry, body->data, body->length);
    fingerprint checksum = fingerprint_bytes(entry.data, entry.length);
    text_append(&entry, (const char *)&checksum, sizeof checksum);
    if (!entry.failed && !body->failed)
        write_entry(folder, key, entry.data, entry.length);
    text_free(&entry);
}
