/* toolkit.h: finds NVRTC, the CUDA headers that belong with it, and the toolkit's other parts. */
#ifndef COMPILE_NVRTC_TOOLKIT_H
#define COMPILE_NVRTC_TOOLKIT_H

#include "core/text.h"

#include <limits.h>

enum { TOOLKIT_MAX_INCLUDES = 8 };

typedef struct {
    void *library;    /* from dlopen() */
    char *folder;     /* the library's */
    int major, minor; /* NVRTC's version, which nvrtc.c sets once it is loaded */
    char *includes[TOOLKIT_MAX_INCLUDES];
    size_t include_count;
    text identity; /* changes when the library or its headers are replaced */
} toolkit;

/* A library's file under one major version of CUDA. */
typedef struct {
    int major;
    const char *soname;
} toolkit_version;

enum { TOOLKIT_VERSIONS = 2 };

typedef struct {
    /* Each is a toolkit, a Python or conda environment, or a site-packages folder.
     * They are in order of preference, and each ends in a NUL. */
    text roots;
    bool use_loader; /* try the loader's search path last */
    /* Prefer an NVRTC up to this CUDA major version over any newer one. 0 means no preference. */
    int driver_major;
} toolkit_search;

/* Adds the places that the environment and this library's own location suggest. */
void toolkit_add_usual_roots(toolkit_search *);
void toolkit_add_root(toolkit_search *, const char *folder);

/* The error lists each place tried, and the command that installs NVRTC. */
pk_status toolkit_find(const toolkit_search *, toolkit *out);

/* Describes the copy that toolkit_find() would try first, without loading it. It cannot find a copy
 * that is listed only in the loader's cache. */
pk_status toolkit_locate(const toolkit_search *, toolkit *out);
void toolkit_free(toolkit *);

/* The same search for another library, newest version first. Returns dlopen()'s handle, or NULL. It
 * appends a line to `tried` for each place that it searched. */
void *toolkit_open(const toolkit_search *, const toolkit_version[TOOLKIT_VERSIONS], text *tried);

/* Finds the file of one version of a library, without loading it. */
bool toolkit_locate_library(const toolkit_search *, const char *soname, char out[PATH_MAX],
                            text *tried);

/* The same search for a program, such as nvcc. PATH takes the place of the loader's search path. */
bool toolkit_find_program(const toolkit_search *, const char *name, char out[PATH_MAX],
                          text *tried);

/* Appends the name, size and time of the file at `path` and `rest`. The inode is left out, so that
 * machines with the same installation agree. */
void toolkit_identify(text *out, const char *path, const char *rest);

#endif
