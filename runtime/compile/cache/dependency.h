/* dependency.h: one item of a dependency list, for the files that make and check lists. */
#ifndef COMPILE_CACHE_DEPENDENCY_H
#define COMPILE_CACHE_DEPENDENCY_H

#include "compile/cache/dependencies.h"
#include "compile/cache/fingerprint.h"

typedef enum {
    DEPENDENCY_HEADER,         /* compared by its text */
    DEPENDENCY_TOOLKIT_HEADER, /* by its size and time, without reading it */
    DEPENDENCY_FOLDER,         /* by its file names that might shadow the toolkit's */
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

struct dependency {
    char *path;
    /* For a folder: the offset in `path` of the part below the include folder. */
    uint32_t subfolder;
    dependency_state state;
};

/* Fills in the state, whose `kind` must be set. `contents` gets a header's text, or a folder's file
 * names, each ending in a NUL. Returns false if the file exists but cannot be read. */
bool dependency_observe(dependency *, text *contents);

/* Copies the path, of `length` bytes. */
pk_status dependencies_add(dependency_list *, const dependency *, size_t length);

#endif
