/* npz.c: reads and writes the members of a zip archive through libzip, which it loads on first use.
 */
#include "core/hooks.h"
#include "core/os/file.h"
#include "lang/builtins/npy.h"
#include "library/load.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* From zip.h. */
enum { ZIP_READ_ONLY = 16, ZIP_STORED = 0, ZIP_DEFLATED = 8, ZIP_ERROR_MEMORY = 14 };

typedef struct {
    uint64_t valid;
    const char *name;
    uint64_t index, size, compressed_size;
    time_t modified;
    uint32_t others[3];
} zip_member;

typedef struct {
    void *data;
    uint64_t size;
} zip_fragment;

// clang-format off
#define ZIP_SYMBOLS(X)                                                                             \
    X(void *, open, (const char *, int, int *))                                                    \
    X(int, close, (void *))                                                                        \
    X(void, discard, (void *))                                                                     \
    X(const char *, strerror, (void *))                                                            \
    X(int64_t, get_num_entries, (void *, uint32_t))                                                \
    X(int64_t, name_locate, (void *, const char *, uint32_t))                                      \
    X(int, stat_index, (void *, uint64_t, uint32_t, zip_member *))                                 \
    X(void *, fopen_index, (void *, uint64_t, uint32_t))                                           \
    X(int64_t, fread, (void *, void *, uint64_t))                                                  \
    X(int, fclose, (void *))                                                                       \
    X(void *, source_buffer_fragment, (void *, const zip_fragment *, uint64_t, int))               \
    X(void, source_free, (void *))                                                                 \
    X(int64_t, file_add, (void *, const char *, void *, uint32_t))                                 \
    X(int, set_file_compression, (void *, uint64_t, int32_t, uint32_t))                            \
    X(int, file_set_dostime, (void *, uint64_t, uint16_t, uint16_t, uint32_t))                     \
    X(int, register_cancel_callback_with_state, (void *, int (*)(void *, void *), void *, void *))
// clang-format on

typedef struct {
#define X(result, name, parameters) result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
    ZIP_SYMBOLS(X)
#undef X
    lang *lang;
    void *handle;
    void *member, *wait_token;
    unsigned polls;
    bool is_damaged, is_interrupted;
} archive;

static pk_status open_archive(archive *z, const char *path, int flags)
{
    const library_symbol symbols[] = {
#define X(result, name, parameters) {"zip_" #name, (void *)&z->name},
        ZIP_SYMBOLS(X)
#undef X
    };
    int cause = 0;
    void *wait_token = hooks_before_wait(z->lang->sched->hooks);
    pk_status status = library_load(LIBRARY_ZIP, symbols, COUNT_OF(symbols));
    z->handle = status == PK_OK ? z->open(path, flags, &cause) : NULL;
    hooks_after_wait(z->lang->sched->hooks, wait_token);
    if (status != PK_OK || z->handle)
        return status;
    if (cause == ZIP_ERROR_MEMORY)
        return error_no_memory();
    return error_set(PK_ERR_VALUE, "it starts as a .npz file, but is cut short or damaged");
}

static bool ends_with(const char *string, const char *end)
{
    return strlen(string) >= strlen(end) && !strcasecmp(string + strlen(string) - strlen(end), end);
}

/* ---- Reading ---- */

static ssize_t read_member(void *cookie, char *to, size_t size)
{
    archive *z = cookie;
    int64_t got = z->fread(z->member, to, size);
    z->is_damaged |= got < 0;
    return got < 0 ? 0 : got;
}

static pk_status read_array(archive *z, const zip_member *about, pk_value *out)
{
    if (!(z->member = z->fopen_index(z->handle, about->index, 0)))
        return error_set(PK_ERR_VALUE, "%s", z->strerror(z->handle));
    FILE *stream = fopencookie(z, "r", (cookie_io_functions_t){.read = read_member});
    pk_status status = stream ? npy_read(z->lang, stream, about->size, out) : error_no_memory();
    /* libzip compares the checksum at the end. Damage may also be why a header was refused. */
    char rest[BUFSIZ];
    void *wait_token = hooks_before_wait(z->lang->sched->hooks);
    while (status != PK_ERR_INTERRUPTED && read_member(z, rest, sizeof rest))
        continue;
    hooks_after_wait(z->lang->sched->hooks, wait_token);
    if (stream)
        fclose(stream);
    z->fclose(z->member);
    if (z->is_damaged)
        status = error_set(PK_ERR_VALUE, "it is damaged: its bytes do not match their checksum");
    return value_keep_if(status, out);
}

static pk_status add_member(archive *z, uint64_t index, record_builder *arrays)
{
    zip_member about;
    if (z->stat_index(z->handle, index, 0, &about) != 0)
        return error_set(PK_ERR_VALUE, "%s", z->strerror(z->handle));
    /* A folder, or a note that macOS adds to an archive. */
    if (ends_with(about.name, "/") || string_after(about.name, "__MACOSX/"))
        return PK_OK;
    if (z->name_locate(z->handle, about.name, 0) != (int64_t)index)
        return error_set(PK_ERR_VALUE, "two members are named %s", about.name);
    pk_value value = pk_nil();
    pk_status status = ends_with(about.name, ".npy")
                           ? read_array(z, &about, &value)
                           : error_set(PK_ERR_UNSUPPORTED, "it is no .npy file");
    if (status == PK_ERR_UNSUPPORTED) {
        error_warn("load leaves out %s: %s", about.name, pk_last_error());
        return PK_OK;
    }
    if (status != PK_OK)
        return error_prefix(status, "its member %s: ", about.name);
    char *name = strndup(about.name, strlen(about.name) - strlen(".npy"));
    arrays->failed |= !name;
    record_add(arrays, name ? name : "", value);
    free(name);
    return PK_OK;
}

pk_status npz_read(lang *l, const char *path, pk_value *out)
{
    archive z = {.lang = l};
    TRY(open_archive(&z, path, ZIP_READ_ONLY));
    record_builder arrays = {0};
    pk_status status = PK_OK;
    int64_t count = z.get_num_entries(z.handle, 0);
    for (int64_t i = 0; i < count && status == PK_OK; i++)
        status = add_member(&z, (uint64_t)i, &arrays);
    z.discard(z.handle);
    if (status == PK_OK && count && !arrays.values.length)
        status = error_set(PK_ERR_VALUE, "it is a zip archive with no array in it");
    pk_status finished = record_finish(&arrays, out);
    return value_keep_if(status == PK_OK ? finished : status, out);
}

/* ---- Writing ---- */

/* libzip reads the bytes only when the archive is closed. Every member has the same date, so the
 * same arrays give the same file. */
static pk_status add_array(archive *z, const char *name, pk_value value, int method,
                           npy_bytes *bytes)
{
    enum { LEVEL = 6, FIRST_DAY = 1 << 5 | 1 }; /* NumPy's level and date */
    TRY(npy_encode(z->lang, value, bytes));
    const zip_fragment parts[] = {{bytes->parts[0].data, bytes->parts[0].length},
                                  {bytes->parts[1].data, bytes->parts[1].length}};
    void *source = z->source_buffer_fragment(z->handle, parts, parts[1].size ? 2 : 1, false);
    int64_t index = source ? z->file_add(z->handle, name, source, 0) : -1;
    if (index < 0)
        z->source_free(source);
    if (index < 0 ||
        z->set_file_compression(z->handle, (uint64_t)index, method, method ? LEVEL : 0) ||
        z->file_set_dostime(z->handle, (uint64_t)index, 0, FIRST_DAY, 0))
        return error_set(PK_ERR_VALUE, "%s", z->strerror(z->handle));
    return PK_OK;
}

/* libzip calls this for every few kilobytes. */
static int is_cancelled(void *handle, void *data)
{
    (void)handle;
    archive *z = data;
    const pk_hooks *hooks = z->lang->sched->hooks;
    if (++z->polls % 1024 == 0) {
        hooks_after_wait(hooks, z->wait_token);
        z->is_interrupted |= hooks_interrupted(hooks);
        z->wait_token = hooks_before_wait(hooks);
    }
    return z->is_interrupted;
}

static pk_status write_archive(archive *z, const file_draft *draft)
{
    z->register_cancel_callback_with_state(z->handle, is_cancelled, NULL, z);
    z->wait_token = hooks_before_wait(z->lang->sched->hooks);
    const char *failure = z->close(z->handle) ? z->strerror(z->handle) : NULL;
    z->handle = failure ? z->handle : NULL;
    int file = failure ? -1 : open(draft->temporary.data, O_RDONLY | O_CLOEXEC);
    if (!failure && (file < 0 || fsync(file) != 0))
        failure = strerror(errno);
    if (file >= 0)
        close(file);
    hooks_after_wait(z->lang->sched->hooks, z->wait_token);
    if (z->is_interrupted)
        return error_set(PK_ERR_INTERRUPTED, "interrupted");
    return failure ? error_set(PK_ERR_IO, "cannot write %s: %s", draft->path, failure) : PK_OK;
}

/* As in NumPy, the keywords come first. */
static pk_status fill_draft(lang *l, const file_draft *draft, const pk_value *values, size_t count,
                            int method)
{
    pk_value keywords = count && values[count - 1].tag == PK_RECORD ? values[--count] : pk_nil();
    size_t named = 0, added = 0;
    while (keywords.tag != PK_NIL && value_field_name(keywords, named))
        named++;
    npy_bytes *bytes = calloc(named + count + 1, sizeof *bytes);
    archive z = {.lang = l};
    pk_status status = bytes ? open_archive(&z, draft->temporary.data, 0) : error_no_memory();
    for (; status == PK_OK && added < named + count; added++) {
        const char *keyword = added < named ? value_field_name(keywords, added) : NULL;
        if (keyword && strcmp(keyword, "allow_pickle") == 0) /* NumPy's option, and no member */
            continue;
        text name = {0};
        if (keyword)
            text_format(&name, "%s.npy", keyword);
        else
            text_format(&name, "arr_%zu.npy", added - named);
        pk_value value = keyword ? *value_field(keywords, keyword) : values[added - named];
        if ((status = text_status(&name)) == PK_OK &&
            (status = add_array(&z, name.data, value, method, &bytes[added])) != PK_OK)
            status = error_prefix(status, "cannot save the member %s: ", name.data);
        text_free(&name);
    }
    if (status == PK_OK)
        status = write_archive(&z, draft);
    if (z.handle)
        z.discard(z.handle);
    while (added)
        npy_bytes_free(&bytes[--added]);
    free(bytes);
    return status;
}

static pk_status save(lang *l, const pk_value *args, size_t count, int method)
{
    /* The draft starts as an archive with no members, which libzip itself would never write. */
    char no_members[22] = "PK\5\6";
    const char *given;
    TRY(value_read_string(args[0], "the path", &given));
    text path = {0};
    text_format(&path, "%s%s", given, ends_with(given, ".npz") ? "" : ".npz");
    file_draft draft = {0};
    struct stat old;
    pk_status status = text_status(&path);
    if (status == PK_OK && stat(path.data, &old) == 0 && !S_ISREG(old.st_mode))
        status = error_set(PK_ERR_IO, "cannot write %s: it is not a regular file", path.data);
    if (status == PK_OK)
        status = file_draft_write(
            path.data, &(text){.data = no_members, .length = sizeof no_members}, 1, &draft);
    if (status == PK_OK)
        status = fill_draft(l, &draft, args + 1, count - 1, method);
    status = file_draft_finish(&draft, status);
    text_free(&path);
    return status;
}

pk_status npz_save(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)out;
    return save(l, args, count, ZIP_STORED);
}

pk_status npz_save_compressed(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)out;
    return save(l, args, count, ZIP_DEFLATED);
}
