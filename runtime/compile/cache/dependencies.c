/* dependencies.c: records the state of files, checks them against a list, and serializes lists.
 *
 * Invariant: a file counts as changed only if its contents changed. An equal stamp (inode, size and
 * times) saves reading the file. The stamp is trusted only if the file was SETTLING_SECONDS old
 * when it was taken, because two writes within one clock tick get the same time. */
#include "compile/cache/dependencies.h"

#include "compile/nvcc/nvcc.h"
#include "compile/nvrtc/nvrtc.h"
#include "core/os/file.h"
#include "core/value.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, SETTLING_SECONDS = 2, MAX_HEADER_BYTES = 1 << 30 };

/* ---- Observing ---- */

/* Fills in all of *state but the contents. A folder with a header's name counts as missing, because
 * the compiler skips it. */
static bool take_stamp(const char *path, dependency_state *state)
{
    struct stat about;
    *state = (dependency_state){.kind = state->kind};
    if (state->kind == DEPENDENCY_NVCC) {
        state->exists = true;
        return true;
    }
    if (stat(path, &about) != 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ENAMETOOLONG;
    if (S_ISDIR(about.st_mode) != (state->kind == DEPENDENCY_FOLDER))
        return true;
    int64_t facts[] = {about.st_size,        about.st_mtim.tv_sec,  about.st_mtim.tv_nsec,
                       about.st_ctim.tv_sec, about.st_ctim.tv_nsec, (int64_t)about.st_ino,
                       (int64_t)about.st_dev};
    state->stamp = fingerprint_bytes(facts, sizeof facts);
    state->exists = true;
    state->is_settled = about.st_ctim.tv_sec < time(NULL) - SETTLING_SECONDS;
    if (state->kind == DEPENDENCY_TOOLKIT_HEADER)
        state->contents = fingerprint_bytes(facts, 3 * sizeof *facts);
    return S_ISDIR(about.st_mode) || (S_ISREG(about.st_mode) && about.st_size <= MAX_HEADER_BYTES);
}

/* The toolkit's headers include these, but the toolkit does not supply them. */
static bool is_standard_header(const char *name)
{
    static const char *const c_names[] = {"assert", "ctype",  "float",   "inttypes", "limits",
                                          "math",   "stdarg", "stdbool", "stddef",   "stdint",
                                          "stdio",  "stdlib", "string",  "time"};
    static const char *const cxx_names[] = {
        "algorithm", "array", "functional", "initializer_list", "iterator", "limits",
        "memory",    "new",   "tuple",      "type_traits",      "utility",  "version"};
    for (size_t i = 0; i < COUNT_OF(c_names); i++) {
        size_t length = strlen(c_names[i]);
        if ((strncmp(name, c_names[i], length) == 0 && strcmp(name + length, ".h") == 0) ||
            (*name == 'c' && strcmp(name + 1, c_names[i]) == 0))
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(cxx_names); i++)
        if (strcmp(name, cxx_names[i]) == 0)
            return true;
    return false;
}

static bool might_shadow(const toolkit *kit, const char *subfolder, const char *name)
{
    if (*name == '.')
        return false;
    for (size_t i = 0; i < kit->include_count; i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s%s/%s", kit->includes[i], subfolder, name) < PATH_MAX &&
            access(path, F_OK) == 0)
            return true;
    }
    return !*subfolder && is_standard_header(name);
}

static bool read_folder(const dependency *folder, text *out)
{
    const toolkit *kit;
    struct dirent **entries;
    if (nvrtc_toolkit(false, &kit) != PK_OK)
        return false;
    int count = scandir(folder->path, &entries, NULL, versionsort); /* the same in every locale */
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        if (might_shadow(kit, folder->path + folder->subfolder, entries[i]->d_name))
            text_push(out, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return true;
}

static bool take_contents(dependency *item, text *contents)
{
    if (!item->state.exists || item->state.kind == DEPENDENCY_TOOLKIT_HEADER)
        return true;
    bool was_read = true;
    if (item->state.kind == DEPENDENCY_NVCC)
        nvcc_identify(contents);
    else if (item->state.kind == DEPENDENCY_FOLDER)
        was_read = read_folder(item, contents);
    else
        was_read = file_read(item->path, MAX_HEADER_BYTES, contents) == PK_OK;
    item->state.contents = fingerprint_bytes(contents->data, contents->length);
    return was_read && !contents->failed;
}

bool dependency_observe(dependency *item, text *contents)
{
    return take_stamp(item->path, &item->state) && take_contents(item, contents);
}

/* ---- Comparing ---- */

static bool is_current(const dependency *then, bool must_be_untouched)
{
    dependency now = *then;
    if (!take_stamp(now.path, &now.state) || now.state.exists != then->state.exists)
        return false;
    bool is_untouched = fingerprint_equals(now.state.stamp, then->state.stamp);
    if (is_untouched && then->state.is_settled)
        return true;
    if (!is_untouched && must_be_untouched)
        return false;
    text contents = {0};
    bool was_read = take_contents(&now, &contents);
    text_free(&contents);
    return was_read && fingerprint_equals(now.state.contents, then->state.contents);
}

bool dependencies_are_current(const dependency_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (!is_current(&list->items[i], false))
            return false;
    return !list->is_unreliable;
}

/* Equal text is not enough here: a header may have been changed, compiled and changed back. */
void dependencies_confirm(dependency_list *list)
{
    for (const dependency *item = list->items; item && item < list->items + list->count; item++)
        list->is_unreliable |= !is_current(item, item->state.kind != DEPENDENCY_FOLDER);
}

/* ---- The list ---- */

pk_status dependencies_add(dependency_list *list, const dependency *item, size_t length)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 16;
        dependency *items = reallocarray(list->items, capacity, sizeof *items);
        if (!items)
            return error_no_memory();
        list->items = items;
        list->capacity = capacity;
    }
    char *path = strndup(item->path, length);
    if (!path)
        return error_no_memory();
    list->items[list->count++] = (dependency){path, item->subfolder, item->state};
    return PK_OK;
}

static bool has_changed_since(const char *path, struct timespec start)
{
    struct stat about;
    return stat(path, &about) != 0 || about.st_ctim.tv_sec > start.tv_sec ||
           (about.st_ctim.tv_sec == start.tv_sec && about.st_ctim.tv_nsec > start.tv_nsec);
}

static pk_status add_observed(dependency_list *list, dependency_kind kind, const char *path)
{
    dependency item = {(char *)path, .state.kind = kind};
    text contents = {0};
    list->is_unreliable |= !dependency_observe(&item, &contents);
    text_free(&contents);
    return dependencies_add(list, &item, strlen(path));
}

pk_status dependencies_add_nvcc(dependency_list *list, const text *files_read,
                                struct timespec start)
{
    list->is_unreliable = false;
    for (const char *path = NULL; (path = text_next(files_read, path));) {
        TRY(add_observed(list, DEPENDENCY_HEADER, path));
        list->is_unreliable |= has_changed_since(path, start);
    }
    return add_observed(list, DEPENDENCY_NVCC, "nvcc");
}

void dependencies_free(dependency_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].path);
    free(list->items);
    *list = (dependency_list){0};
}

/* ---- As bytes: a list_head, then for each item an item_head and the path ---- */

typedef struct {
    uint32_t version, is_unreliable;
    uint64_t count;
} list_head;

typedef struct {
    dependency_state state;
    uint32_t subfolder, path_length;
} item_head;

pk_status dependencies_write(const dependency_list *list, text *out)
{
    list_head head = {FORMAT_VERSION, list->is_unreliable, list->count};
    text_append(out, (const char *)&head, sizeof head);
    for (size_t i = 0; i < list->count; i++) {
        const dependency *item = &list->items[i];
        item_head fixed = {item->state, item->subfolder, (uint32_t)strlen(item->path)};
        text_append(out, (const char *)&fixed, sizeof fixed);
        text_add(out, item->path);
    }
    return text_status(out);
}

static pk_status refuse_bytes(void)
{
    return error_set(PK_ERR_VALUE, "a list of dependencies is damaged, or of another version");
}

static pk_status read_list(const char *at, const char *end, dependency_list *out)
{
    list_head head;
    if ((size_t)(end - at) < sizeof head)
        return refuse_bytes();
    memcpy(&head, at, sizeof head);
    if (head.version != FORMAT_VERSION)
        return refuse_bytes();
    out->is_unreliable = head.is_unreliable;
    item_head fixed;
    for (at += sizeof head; (size_t)(end - at) >= sizeof fixed; at += fixed.path_length) {
        memcpy(&fixed, at, sizeof fixed);
        at += sizeof fixed;
        if (fixed.path_length > (size_t)(end - at) || fixed.subfolder > fixed.path_length ||
            fixed.state.kind >= DEPENDENCY_KIND_COUNT || memchr(at, '\0', fixed.path_length))
            return refuse_bytes();
        dependency item = {(char *)at, fixed.subfolder, fixed.state};
        TRY(dependencies_add(out, &item, fixed.path_length));
    }
    return at == end && out->count == head.count ? PK_OK : refuse_bytes();
}

pk_status dependencies_read(const void *bytes, size_t size, dependency_list *out)
{
    *out = (dependency_list){0};
    pk_status status = size ? read_list(bytes, (const char *)bytes + size, out) : refuse_bytes();
    if (status != PK_OK)
        dependencies_free(out);
    return status;
}
