/* file.c: reads files, and replaces them atomically by renaming a temporary file. */
#include "core/os/file.h"

#include "core/os/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static pk_status refuse(const char *path, int cause)
{
    return error_set(PK_ERR_IO, "cannot write %s: %s", path, strerror(cause));
}

/* Returns the path with links followed. The caller frees it. */
static char *target_of(const char *path)
{
    char *target = realpath(path, NULL);
    return target ? target : strdup(path);
}

/* Closes the stream. Gives 0 or an errno. */
static int write_and_close(FILE *stream, const text *parts, size_t count, bool syncs)
{
    bool written = true;
    for (const text *part = parts; part < parts + count && written; part++)
        written = fwrite(text_string(part), 1, part->length, stream) == part->length;
    written = written && fflush(stream) == 0 && (!syncs || fsync(fileno(stream)) == 0);
    int cause = written ? 0 : errno;
    return fclose(stream) == 0 || cause ? cause : errno;
}

pk_status file_draft_write(const char *path, const text *parts, size_t count, file_draft *out)
{
    *out = (file_draft){path, target_of(path)};
    if (!out->target)
        return error_no_memory();
    const char *slash = strrchr(out->target, '/');
    text_format(&out->temporary, "%.*s.polykern-%d-%" PRIx64 ".tmp",
                slash ? (int)(slash + 1 - out->target) : 0, out->target, (int)getpid(),
                clock_now_ns());
    FILE *stream = out->temporary.failed ? NULL : fopen(out->temporary.data, "wbxe");
    if (!stream) {
        pk_status status = refuse(path, errno);
        text_free(&out->temporary);
        return status;
    }
    struct stat old;
    if (stat(path, &old) == 0)
        fchmod(fileno(stream), old.st_mode & 0777);
    int cause = write_and_close(stream, parts, count, true);
    return cause ? refuse(path, cause) : PK_OK;
}

pk_status file_draft_finish(file_draft *draft, pk_status status)
{
    if (draft->temporary.length && status == PK_OK && rename(draft->temporary.data, draft->target))
        status = refuse(draft->path, errno);
    if (draft->temporary.length && status != PK_OK)
        unlink(draft->temporary.data);
    text_free(&draft->temporary);
    free(draft->target);
    return status;
}

pk_status file_replace(const char *path, const text *contents)
{
    TRY(text_status(contents));
    return file_replace_parts(path, contents, 1);
}

pk_status file_replace_parts(const char *path, const text *parts, size_t count)
{
    struct stat old;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode)) {
        FILE *stream = fopen(path, "wbe");
        int cause = stream ? write_and_close(stream, parts, count, false) : errno;
        return cause ? refuse(path, cause) : PK_OK;
    }
    file_draft draft;
    return file_draft_finish(&draft, file_draft_write(path, parts, count, &draft));
}

void file_make_parents(const char *path, unsigned mode)
{
    char folder[PATH_MAX];
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));)
        if (snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path) < PATH_MAX)
            mkdir(folder, mode);
}

pk_status file_check_writable(const char *path)
{
    struct stat old;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return S_ISDIR(old.st_mode) ? refuse(path, EISDIR) : PK_OK;
    char *target = target_of(path);
    int cause = !target ? ENOMEM : access(dirname(target), W_OK | X_OK) == 0 ? 0 : errno;
    free(target);
    return cause ? refuse(path, cause) : PK_OK;
}

const char *file_extension(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return dot && dot != name && dot[strspn(dot, ".0123456789_-")] ? dot : "";
}

pk_status file_check_extension(const char *path, const char *content, const char *fitting)
{
    const char *extension = file_extension(path);
    size_t length = strlen(extension);
    for (const char *dot = fitting; length && (dot = strchr(dot, '.')); dot++) {
        if (strcspn(dot, ", ") == length && strncasecmp(dot, extension, length) == 0)
            return PK_OK;
    }
    return length ? error_set(PK_ERR_VALUE, "cannot write %s: %s is saved as %s, not as %s", path,
                              content, fitting, extension)
                  : PK_OK;
}

pk_status file_read(const char *path, size_t most, text *out)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_set(PK_ERR_IO, "cannot read %s: %s", path, strerror(errno));
    struct stat about;
    bool fits = fstat(fileno(file), &about) != 0 || (uint64_t)about.st_size <= most;
    char block[16384];
    while (fits && !feof(file) && !ferror(file) && !out->failed) {
        text_append(out, block, fread(block, 1, sizeof block, file));
        fits = out->length <= most;
    }
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (!fits)
        return error_set(PK_ERR_IO, "cannot read %s: it is over the limit of %zu bytes", path,
                         most);
    if (cause)
        return error_set(PK_ERR_IO, "cannot read %s: %s", path, strerror(cause));
    return text_status(out);
}
