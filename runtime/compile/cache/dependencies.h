/* dependencies.h: lists the files that a compile's result depends on, and checks them for changes.
 *
 * A list holds every header that the source might read, under any condition, and every place where
 * a new file would shadow one. The headers that the toolkit includes internally are not listed:
 * fingerprint_request() covers them. All zeros is an empty list. No function here needs a lock. */
#ifndef COMPILE_CACHE_DEPENDENCIES_H
#define COMPILE_CACHE_DEPENDENCIES_H

#include "compile/unit.h"
#include "core/digest.h"
#include "core/text.h"

#include <time.h>

typedef enum {
    DEPENDENCY_HEADER,         /* compared by its text */
    DEPENDENCY_TOOLKIT_HEADER, /* by its size and time, without reading it */
    DEPENDENCY_FOLDER,         /* by its file names that might shadow the toolkit's */
    DEPENDENCY_NVCC,           /* no file: by nvcc_identify() */
    DEPENDENCY_KIND_COUNT,
} dependency_kind;

/* Written to disk byte for byte, so it must have no padding. */
typedef struct {
    fingerprint contents;
    fingerprint stamp; /* of the inode, size and times */
    uint32_t kind;
    uint16_t exists;
    uint16_t is_settled; /* old enough that any change would alter the stamp */
} dependency_state;

typedef struct {
    char *path;
    /* For a folder: the offset in `path` of the part below the include folder. */
    uint32_t subfolder;
    dependency_state state;
} dependency;

typedef struct dependency_list {
    dependency *items;
    size_t count, capacity;
    bool is_unreliable; /* something may be missing, so the list is never current */
} dependency_list;

/* Call this before the compile, and dependencies_confirm() after it. */
pk_status dependencies_record(const unit_request *, dependency_list *out);

/* Makes the list unreliable if any of its files was touched since it was recorded. */
void dependencies_confirm(dependency_list *);

/* Adds nvcc itself, and the `files_read` of a compile that began at `start`. That list is complete,
 * so it makes up for whatever the search could not follow. Call this before confirming. */
pk_status dependencies_add_nvcc(dependency_list *, const text *files_read, struct timespec start);

/* Whether the same request would still read the same text. It usually costs one stat() an item. */
bool dependencies_are_current(const dependency_list *);

/* Appends to `out`. The bytes carry a version, but no checksum. */
pk_status dependencies_write(const dependency_list *, text *out);

/* Safe on any bytes. Fails with PK_ERR_VALUE if they are damaged or of another version. */
pk_status dependencies_read(const void *bytes, size_t size, dependency_list *out);

void dependencies_free(dependency_list *);

/* Fills in the state, whose `kind` must be set. `contents` gets a header's text, or a folder's file
 * names, each ending in a NUL. Returns false if the file exists but cannot be read. */
bool dependency_observe(dependency *, text *contents);

/* Copies the path, of `length` bytes. */
pk_status dependencies_add(dependency_list *, const dependency *, size_t length);

#endif
