/* file.h: reads a whole file, or writes one so that a reader finds the old contents or the new. */
#ifndef CORE_OS_FILE_H
#define CORE_OS_FILE_H

#include "core/text.h"

/* Appends the contents, unless they are over `most` bytes. The message names the file. */
pk_status file_read(const char *path, size_t most, text *out);

/* Replaces the file atomically. It follows links, and keeps an existing file's permissions. A pipe
 * or a terminal is written in place. Fails if `contents` ran out of memory. */
pk_status file_replace(const char *path, const text *contents);

/* The same for the concatenation of `parts`. None of them may have run out of memory. */
pk_status file_replace_parts(const char *path, const text *parts, size_t count);

/* New contents that wait in a temporary file beside their target. All zeros is no draft. */
typedef struct {
    const char *path; /* as the user gave it */
    char *target;     /* `path`, with links followed */
    text temporary;   /* empty unless that file exists */
} file_draft;

/* The two steps of file_replace(), for a caller that writes several files before it replaces any.
 * Always call the second. If `status` is PK_OK it replaces the target; else it removes the draft
 * and returns `status`. */
pk_status file_draft_write(const char *path, const text *parts, size_t count, file_draft *out);
pk_status file_draft_finish(file_draft *, pk_status status);

/* Creates the folders that lead to `path`. A failure shows when the caller uses the path. */
void file_make_parents(const char *path, unsigned mode);

/* Fails early if the path is a folder, or if its folder is not writable. */
pk_status file_check_writable(const char *path);

/* Returns the file's name from its last dot on, or else "". A number, as in "step_0.5", is not an
 * extension. */
const char *file_extension(const char *path);

/* Fails if the path has an extension that `fitting` does not list. Case is ignored. `content` and
 * `fitting` go into the message, as in "the DAG" and ".dot or .gv". */
pk_status file_check_extension(const char *path, const char *content, const char *fitting);

#endif
