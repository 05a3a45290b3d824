/* bundle_output.c: puts a bundle, its build record and its C table on disk.
 *
 * Invariant: a reader sees a whole old file or a whole new one, and a file that
 * someone else wrote is never replaced. */
#include "compile/image/bundle.h"

#include "core/os/file.h"
#include "core/value.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* ---- The C table ---- */

#define TABLE_START "/* Written by `polykern compile`."

/* "my-kernels.c" gives "my_kernels". */
static void add_identifier(const char *path, text *out)
{
    const char *name = basename(path);
    const char *dot = strrchr(name, '.'), *end = dot ? dot : name + strlen(name);
    if (*name >= '0' && *name <= '9')
        text_add(out, "_");
    for (const char *c = name; c < end; c++) {
        bool fits = (*c >= '0' && *c <= '9') || ((*c | 0x20) >= 'a' && (*c | 0x20) <= 'z');
        text_append(out, fits ? c : "_", 1);
    }
}

/* Valid as C and as C++. */
static pk_status write_table(const char *path, const text *bundle, text *out)
{
    text name = {0};
    add_identifier(path, &name);
    const char *stem = text_string(&name);
    text_format(out,
                TABLE_START " Do not edit. */\n"
                            "#include <polykern.h>\n\n"
                            "/* Gives a value to pass to bindkernel in place of a path. */\n"
                            "#ifdef __cplusplus\nextern \"C\"\n#endif\n"
                            "pk_status %s_bundle(pk_value *out);\n\n"
                            "static const unsigned char %s_bytes[] = {",
                stem, stem);
    for (size_t i = 0; i < bundle->length; i++)
        text_format(out, i % 24 ? "%u," : "\n%u,", (unsigned char)bundle->data[i]);
    text_format(out,
                "\n};\n\n"
                "static pk_status %s_memory(void *self, pk_memory *out)\n{\n"
                "    static const int64_t length = %zu;\n"
                "    out->data = self;\n"
                "    out->type = PK_TYPE_UINT8;\n"
                "    out->flags = PK_MEMORY_READ_ONLY;\n"
                "    out->rank = 1;\n"
                "    out->shape = &length;\n"
                "    out->strides = NULL;\n"
                "    return PK_OK;\n}\n\n"
                "pk_status %s_bundle(pk_value *out)\n{\n"
                "    static const pk_host_ops ops = {sizeof ops, \"embedded bundle\", NULL, NULL, "
                "NULL, NULL,\n"
                "                                    NULL, NULL, NULL, %s_memory};\n"
                "    return pk_host(&ops, (void *)(uintptr_t)%s_bytes, out);\n}\n",
                stem, bundle->length, stem, stem, stem);
    out->failed |= name.failed;
    text_free(&name);
    return text_status(out);
}

/* ---- Files ---- */

static pk_status cannot_write(const char *path)
{
    return error_set(PK_ERR_IO, "cannot write %s: %s", path, strerror(errno));
}

static pk_status check_is_ours(const char *path, const char *start)
{
    struct stat about;
    if (stat(path, &about) != 0)
        return errno == ENOENT ? PK_OK : cannot_write(path);
    if (!S_ISREG(about.st_mode))
        return error_set(PK_ERR_IO, "cannot write %s: it is no regular file", path);
    char found[sizeof TABLE_START];
    FILE *file = fopen(path, "rbe");
    if (!file)
        return cannot_write(path);
    size_t length = fread(found, 1, strlen(start), file);
    fclose(file);
    if (memcmp(found, start, length) != 0)
        return error_set(PK_ERR_IO,
                         "will not replace %s, which 'polykern compile' did not write: "
                         "remove it, or choose another name",
                         path);
    return PK_OK;
}

pk_status bundle_check_outputs(const char *path, const char *deps_path, const char *embed_path)
{
    if (embed_path && (strcmp(embed_path, path) == 0 || strcmp(embed_path, deps_path) == 0))
        return error_set(PK_ERR_VALUE, "the bundle and its C table cannot both be %s", embed_path);
    TRY(check_is_ours(path, BUNDLE_MAGIC));
    TRY(check_is_ours(deps_path, BUNDLE_DEPS_MAGIC));
    TRY(file_check_extension(path, "a bundle", ".pkb"));
    if (!embed_path)
        return PK_OK;
    TRY(check_is_ours(embed_path, TABLE_START));
    return file_check_extension(embed_path, "a bundle's C table",
                                ".c, .cc, .cpp, .cxx, .cu, .h, .hpp or .inc");
}

static bool is_unchanged(const char *path, const text *contents)
{
    text old = {0};
    bool same = image_read_file(path, &old) == PK_OK && old.length == contents->length &&
                memcmp(old.data, contents->data, old.length) == 0;
    text_free(&old);
    return same;
}

pk_status bundle_save(const char *path, const text *bundle, const char *deps_path, const text *deps,
                      const char *embed_path)
{
    text table = {0};
    struct {
        const char *path;
        const text *contents;
        file_draft draft;
    } files[] = {{path, bundle}, {embed_path, &table}, {deps_path, deps}};
    pk_status status = embed_path ? write_table(embed_path, bundle, &table) : PK_OK;
    for (size_t i = 0; i < COUNT_OF(files) && status == PK_OK; i++) {
        if (!files[i].path || is_unchanged(files[i].path, files[i].contents))
            continue;
        file_make_parents(files[i].path, 0777);
        status = file_draft_write(files[i].path, files[i].contents, 1, &files[i].draft);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++)
        status = file_draft_finish(&files[i].draft, status);
    text_free(&table);
    return status;
}
