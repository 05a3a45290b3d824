/* array_files.c: the builtins load and save, which choose the format of a file.
 *
 * load goes by the first bytes, since a file in a cache of downloads may have no extension. */
#include "core/hooks.h"
#include "core/os/file.h"
#include "lang/builtins/npy.h"
#include "lang/builtins/safetensors.h"
#include "ops/arguments.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_named_safetensors(const char *path)
{
    return strcasecmp(file_extension(path), ".safetensors") == 0;
}

/* That format has no magic. It starts with a size, whose upper half is 0, and then JSON. */
static bool starts_as_safetensors(const char *start)
{
    return memcmp(start + 4, "\0\0\0\0", 4) == 0 && start[8] && strchr("{" STRING_BLANKS, start[8]);
}

/* Names what people often have in place of the file that they wanted. NULL if it is none of those.
 */
static const char *mistaken_file(const char *start)
{
    enum { SHORTEST_TEXT = 8 }; /* A size of 8 bytes has a NUL before that. */
    if (string_after(start, "GGUF"))
        return "a GGUF file";
    if (string_after(start, "\x1f\x8b\x08"))
        return "compressed with gzip";
    if (strlen(start) < SHORTEST_TEXT)
        return NULL;
    string_take(&start, "\xef\xbb\xbf");
    start += strspn(start, STRING_BLANKS);
    if (string_after(start, "version https://git-lfs"))
        return "a Git LFS pointer; `git lfs pull` fetches the real file";
    if (*start == '<')
        return "an HTML or XML page, which a failed download may leave";
    return *start == '{' ? "JSON text, such as the index of a model's files" : NULL;
}

static pk_status read_file(lang *l, const char *path, FILE *file, pk_value *out)
{
    struct stat about;
    if (fstat(fileno(file), &about) != 0 || !S_ISREG(about.st_mode)) {
        return is_named_safetensors(path) ? error_set(PK_ERR_IO, "it is not a regular file")
                                          : npy_read(l, file, UINT64_MAX, out);
    }
    char start[64] = {0};
    bool has_bytes = pread(fileno(file), start, sizeof start - 1, 0) > 0;
    if (starts_as_safetensors(start))
        return safetensors_read(l, fileno(file), out);
    if (string_after(start, "PK") && start[2] < ' ')
        return npz_read(l, path, out);
    const char *mistaken = mistaken_file(start);
    if (mistaken)
        return error_set(PK_ERR_VALUE, "it is %s", mistaken);
    if (has_bytes && is_named_safetensors(path) && !string_after(start, NPY_MAGIC))
        return safetensors_read(l, fileno(file), out);
    return npy_read(l, file, (uint64_t)about.st_size, out);
}

/* allow_pickle is NumPy's keyword. Objects are refused whatever it says. */
pk_status array_file_load(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    static const char *const names[] = {"file", "allow_pickle", NULL};
    pk_value slots[COUNT_OF(names)];
    const char *path;
    TRY(arguments_bind(args, count, names, 1, slots));
    TRY(value_read_string(slots[0], "the path", &path));
    void *wait_token = hooks_before_wait(l->sched->hooks); /* A pipe waits for its writer. */
    FILE *file = fopen(path, "rbe");
    int cause = errno;
    hooks_after_wait(l->sched->hooks, wait_token);
    pk_status status =
        file ? read_file(l, path, file, out) : error_set(PK_ERR_IO, "%s", strerror(cause));
    if (file)
        fclose(file);
    return status == PK_OK ? PK_OK : error_prefix(status, "cannot load %s: ", path);
}

pk_status array_file_save(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)count, (void)out;
    const char *path;
    TRY(value_read_string(args[0], "the path", &path));
    return is_named_safetensors(path) ? safetensors_write(l, path, args[1])
                                      : npy_write(l, path, args[1]);
}
