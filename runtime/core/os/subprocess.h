/* subprocess.h: runs a tool, such as a compiler, as a child process.
 *
 * Invariant: no shell is involved, and nothing is found through the host's working directory. The
 * child gets a working directory and an environment of its own, and it dies with the host. */
#ifndef CORE_OS_SUBPROCESS_H
#define CORE_OS_SUBPROCESS_H

#include "core/text.h"

#include <limits.h>

typedef struct {
    const char *const *argv;       /* it starts with an absolute path, and ends in NULL */
    const char *working_folder;    /* absolute */
    const char *temporary_folder;  /* its TMPDIR */
    const char *const *inherited;  /* optional: variables to pass on, by name, and then NULL */
    bool (*must_stop)(void *data); /* asked every few milliseconds */
    void *data;
} subprocess;

/* Appends what the child printed, up to about a megabyte. Fails with PK_ERR_COMPILE if the child
 * failed, with PK_ERR_INTERRUPTED if it was stopped, and with PK_ERR_IO if it could not start. */
pk_status subprocess_run(const subprocess *, text *output);

bool subprocess_is_program(const char *path);

/* Looks in the absolute folders of PATH, which are also the child's PATH. */
bool subprocess_find(const char *name, char out[PATH_MAX]);

/* The host's folder for temporary files. */
const char *subprocess_temporary_root(void);

/* Makes a private folder for a child's files, and gives its real path. */
pk_status subprocess_make_folder(char out[PATH_MAX]);
void subprocess_remove_folder(const char *path);

/* Writes a file there, and appends one that the child wrote. */
pk_status subprocess_write(const char *folder, const char *name, const text *contents);
pk_status subprocess_read(const char *folder, const char *name, text *out);

#endif
