/* dependency_search.c: follows a request's includes through the user's folders.
 *
 * NVRTC does not report the files that it read, so this finds a superset. It follows both sides of
 * every condition, every value of a macro, and every folder that has the name. If it cannot, or if
 * memory runs out, it marks the list unreliable.
 *
 * It does not scan the toolkit's headers. Instead, a user's file that is named like one of them
 * counts as included. */
#include "compile/cache/dependencies.h"

#include "compile/cache/include_lines.h"
#include "compile/cache/include_macros.h"
#include "compile/compiler_options.h"
#include "compile/nvrtc/nvrtc.h"

#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_ITEMS = 1 << 20 };

/* Each text is a list of strings that end in NULs. */
typedef struct {
    dependency_list *list;
    const toolkit *kit;
    text folders;     /* where the user's headers are sought */
    text definitions; /* every #define and -D */
    text includes;    /* to follow; each is a folder, which may be empty, then an operand */
    text computed;    /* likewise, for operands that are macros */
    const char *here; /* the folder of the text being scanned */
    void *seen;       /* of `visit`s, for tsearch() */
} search;

typedef struct {
    bool exists;
    char key[];
} visit;

static void give_up_if(search *self, bool condition)
{
    self->list->is_unreliable |= condition;
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const visit *)a)->key, ((const visit *)b)->key);
}

/* NULL if memory ran out. */
static visit *find_visit(search *self, char kind, const char *name, bool *is_new)
{
    size_t size = strlen(name) + 2;
    visit *fresh = calloc(1, sizeof *fresh + size), **found = NULL;
    if (fresh) {
        snprintf(fresh->key, size, "%c%s", kind, name);
        found = (visit **)tsearch(fresh, &self->seen, by_key);
    }
    *is_new = found && *found == fresh;
    if (!*is_new)
        free(fresh);
    give_up_if(self, !found);
    return found ? *found : NULL;
}

/* ---- Scanning text ---- */

static bool is_header_name(const char *operand)
{
    return *operand == '"' || *operand == '<';
}

static void on_include(void *user, const char *operand, bool is_next)
{
    search *self = user;
    text *list = is_header_name(operand) ? &self->includes : &self->computed;
    text_push(list, is_next ? "" : self->here);
    text_push(list, operand);
}

static void on_define(void *user, const char *definition)
{
    text_push(&((search *)user)->definitions, definition);
}

static void scan(search *self, const char *source, size_t size, const char *folder)
{
    include_listener listener = {on_include, on_define, self};
    self->here = folder;
    give_up_if(self, include_lines_scan(source, size, &listener) != PK_OK);
    self->here = "";
}

static void folder_of(const char *path, char out[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    snprintf(out, PATH_MAX, "%.*s", slash && slash > path ? (int)(slash - path) : 1,
             slash ? path : ".");
}

/* Scans each header once, whatever path leads to it. Otherwise a header that includes itself as
 * "../a/b.h" would recurse through ever longer paths. */
static void scan_header(search *self, const dependency *header, const text *contents)
{
    char folder[PATH_MAX], key[96];
    struct stat about = {0};
    folder_of(header->path, folder);
    give_up_if(self, stat(folder, &about) != 0);
    snprintf(key, sizeof key, "%jx %jx %jx %jx", (uintmax_t)about.st_dev, (uintmax_t)about.st_ino,
             (uintmax_t)header->state.contents.words[0],
             (uintmax_t)header->state.contents.words[1]);
    bool is_new;
    if (find_visit(self, 's', key, &is_new) && is_new)
        scan(self, text_string(contents), contents->length, folder);
}

/* ---- Visiting files ---- */

static bool add(search *self, dependency_kind kind, const char *path, size_t subfolder);

static void add_shadows(search *self, const dependency *folder, const text *names)
{
    for (const char *name = NULL; (name = text_next(names, name));) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", folder->path, name) < PATH_MAX &&
            !add(self, DEPENDENCY_HEADER, path, 0))
            add(self, DEPENDENCY_FOLDER, path, folder->subfolder);
    }
}

/* Lists the path, if it is new, and says whether it exists. */
static bool add(search *self, dependency_kind kind, const char *path, size_t subfolder)
{
    char key[PATH_MAX + 32];
    snprintf(key, sizeof key, "%zu %s", subfolder, path);
    bool is_new;
    visit *record = find_visit(self, (char)('0' + kind), key, &is_new);
    if (!is_new)
        return record && record->exists;

    dependency item = {(char *)path, (uint32_t)subfolder, {.kind = kind}};
    text contents = {0};
    bool is_listed = self->list->count < MAX_ITEMS && dependency_observe(&item, &contents) &&
                     dependencies_add(self->list, &item, strlen(path)) == PK_OK;
    give_up_if(self, !is_listed);
    record->exists = item.state.exists;
    if (is_listed && record->exists && kind == DEPENDENCY_HEADER)
        scan_header(self, &item, &contents);
    else if (is_listed && kind == DEPENDENCY_FOLDER)
        add_shadows(self, &item, &contents);
    text_free(&contents);
    return item.state.exists;
}

static bool add_in(search *self, dependency_kind kind, const char *folder, const char *operand)
{
    char path[PATH_MAX];
    int length = (int)strcspn(operand + 1, *operand == '<' ? ">" : "\"");
    if (snprintf(path, sizeof path, "%s/%.*s", folder, length, operand + 1) >= PATH_MAX)
        return false;
    return add(self, kind, path + !*folder, 0);
}

/* Lists each place where the header is sought, and says whether one has it. */
static bool follow(search *self, const char *here, const char *operand)
{
    if (operand[1] == '/')
        return add_in(self, DEPENDENCY_HEADER, "", operand);
    if (*operand == '"' && *here && add_in(self, DEPENDENCY_HEADER, here, operand))
        return true;
    bool is_found = false;
    for (const char *folder = NULL; (folder = text_next(&self->folders, folder));)
        is_found |= add_in(self, DEPENDENCY_HEADER, folder, operand);
    for (size_t i = 0; i < self->kit->include_count; i++)
        is_found |= add_in(self, DEPENDENCY_TOOLKIT_HEADER, self->kit->includes[i], operand);
    return is_found;
}

/* Follows `#include MACRO`. Returns false if an unknown macro may affect the result. A single
 * undefined name is harmless: it is the idiom `#ifdef CONFIG`, `#include CONFIG`. */
static bool follow_computed(search *self, const char *here, const char *operand)
{
    text expansions = {0};
    bool is_known = include_macros_expand(&self->definitions, operand, &expansions);
    bool is_found = false, is_lone_name = true;
    for (const char *name = NULL; is_known && (name = text_next(&expansions, name));) {
        const char *start = include_skip_blanks(name);
        if (is_header_name(start))
            is_found |= follow(self, here, start);
        is_lone_name &= !is_header_name(start) && !strchr(start, '(');
    }
    text_free(&expansions);
    return is_known && (is_found || is_lone_name);
}

/* A new header may define what an earlier `#include MACRO` uses, so those are retried. */
static void follow_all(search *self)
{
    bool is_complete;
    size_t count_before;
    do {
        count_before = self->list->count;
        is_complete = true;
        text plain = self->includes, computed = {0};
        self->includes = (text){0};
        for (const char *here, *operand = NULL;
             (here = text_next(&plain, operand)) && (operand = text_next(&plain, here));)
            follow(self, here, operand);

        if (self->includes.length == 0) /* a copy, since following adds to the list */
            text_append(&computed, text_string(&self->computed), self->computed.length);
        for (const char *here, *operand = NULL;
             (here = text_next(&computed, operand)) && (operand = text_next(&computed, here));)
            is_complete &= follow_computed(self, here, operand);
        give_up_if(self, plain.failed || computed.failed);
        text_free(&plain);
        text_free(&computed);
    } while (self->list->count != count_before);
    give_up_if(self, !is_complete);
}

/* ---- The request ---- */

static void add_folder(search *self, const char *folder)
{
    char real[PATH_MAX];
    if (!*folder)
        folder = ".";
    if (realpath(folder, real))
        for (size_t i = 0; i < self->kit->include_count; i++)
            if (strcmp(real, self->kit->includes[i]) == 0)
                return;
    text_push(&self->folders, folder);
    add(self, DEPENDENCY_FOLDER, folder, strlen(folder));
}

static void add_define(search *self, const char *setting)
{
    int length = (int)strcspn(setting, "=");
    text_format(&self->definitions, "%.*s ", length, setting);
    text_push(&self->definitions, setting[length] ? setting + length + 1 : "1");
}

static void add_preinclude(search *self, const char *name)
{
    text_push(&self->includes, ".");
    text_format(&self->includes, "\"%s", name);
    text_push(&self->includes, "\"");
}

static void add_options(search *self, const char *const *options, size_t count)
{
    compiler_flag flag;
    for (size_t i = 0; i < count; i += flag.length) {
        flag = compiler_options_read(options + i, count - i);
        if (flag.kind == FLAG_FOLDER || flag.kind == FLAG_SYSTEM_FOLDER)
            add_folder(self, flag.value);
        else if (flag.kind == FLAG_DEFINE)
            add_define(self, flag.value);
        else if (flag.kind == FLAG_PREINCLUDE)
            add_preinclude(self, flag.value);
        else if (flag.kind == FLAG_OPTIONS_FILE)
            add(self, DEPENDENCY_HEADER, flag.value, 0);
        give_up_if(self, flag.kind == FLAG_PRECOMPILED);
    }
}

pk_status dependencies_record(const unit_request *request, dependency_list *out)
{
    *out = (dependency_list){0};
    search self = {.list = out};
    TRY(nvrtc_toolkit(false, &self.kit));
    char here[PATH_MAX] = "";
    if (request->path) {
        folder_of(request->path, here);
        add_folder(&self, here);
    }
    for (size_t i = 0; i < request->include_dir_count; i++)
        add_folder(&self, request->include_dirs[i]);
    add_options(&self, request->options, request->option_count);
    scan(&self, request->source, strlen(request->source), here);
    follow_all(&self);

    text *lists[] = {&self.folders, &self.definitions, &self.includes, &self.computed, NULL};
    for (size_t i = 0; lists[i]; i++) {
        give_up_if(&self, lists[i]->failed);
        text_free(lists[i]);
    }
    tdestroy(self.seen, free);
    return PK_OK;
}
