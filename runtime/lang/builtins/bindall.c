/* bindall.c: puts what a NIDL file declares into a namespace.
 *
 * Invariant: every name is checked before any is added, and the context's lock is held
 * across both, so a call that fails leaves nothing behind. */
#include "lang/builtin.h"

#include "core/hooks.h"
#include "core/os/file.h"
#include "lang/builtins/deferred.h"
#include "lang/namespace.h"
#include "parser/lexer.h"
#include "parser/nidl.h"
#include "parser/script.h"
#include "parser/utf8.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_NIDL_BYTES = 64 << 20, MAX_DEPTH = 64 };

typedef struct {
    lang *lang;
    const char *nidl_path;
    text source;
    nidl_file nidl;
    pk_value file;
    text names[MAX_DEPTH]; /* of the namespaces, outermost first */
    size_t depth;
} binding;

/* ---- Inputs ---- */

/* path := ['::'] [NAME ('::' NAME)*] */
static pk_status read_namespace(binding *b, const char *path)
{
    lexer lx;
    TRY(lexer_start(&lx, path));
    while (lx.token.kind != TOKEN_END) {
        if (b->depth || lexer_at(&lx, "::"))
            TRY(lexer_expect(&lx, "::", NULL));
        if (lx.token.kind != TOKEN_NAME)
            return lexer_expected(&lx, "the name of a namespace");
        if (b->depth == MAX_DEPTH)
            return lexer_fail(&lx, lx.token.start, "more than %d nested namespaces", MAX_DEPTH);
        text *name = &b->names[b->depth++];
        text_append(name, lx.token.start, lx.token.length);
        TRY(text_status(name));
        TRY(lexer_next(&lx));
    }
    return PK_OK;
}

static pk_status read_nidl(binding *b)
{
    void *waiting = hooks_before_wait(b->lang->sched->hooks);
    pk_status status = file_read(b->nidl_path, MAX_NIDL_BYTES, &b->source);
    hooks_after_wait(b->lang->sched->hooks, waiting);
    TRY(status);
    if ((status = utf8_normalize(&b->source)) != PK_OK)
        return error_prefix(status, "%s: ", b->nidl_path);
    status = nidl_parse(text_string(&b->source), &b->nidl);
    return status == PK_ERR_SYNTAX ? error_prefix(status, "%s:", b->nidl_path) : status;
}

/* Makes the path absolute, because the file is opened later and the working directory may change. A
 * library's bare name is left for the loader to find. */
static pk_status anchor_file(binding *b, const char *file)
{
    bool is_for_loader =
        !strchr(file, '/') && (!b->nidl.count || b->nidl.entries[0].signature.is_host);
    if (is_for_loader)
        return value_string(file, &b->file);
    if (access(file, R_OK) != 0)
        return error_set(PK_ERR_IO, "cannot read '%s': %s", file, strerror(errno));
    if (*file == '/')
        return value_string(file, &b->file);
    char *folder = getcwd(NULL, 0);
    if (!folder)
        return error_set(PK_ERR_IO, "cannot find the working directory: %s", strerror(errno));
    text path = {0};
    text_format(&path, "%s/%s", folder, file);
    free(folder);
    return value_from_text(&path, &b->file);
}

/* ---- Registering, under the lock ---- */

/* Hosts find the functions of their operators by name, so nothing may hide those. */
static bool is_operator(const char *name)
{
    static const char *const others[] = {"abs", "floor_divide", "left_shift", "right_shift",
                                         "matmul"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (name_equals(name, others[i]))
            return true;
    }
    operation op;
    return operation_named(name, &op) && operations[op].symbol;
}

/* Returns the member, or nil. Borrowing it is safe: only a failed bindall removes members, and only
 * those that it added. Most array functions do not count, so a new member hides them. */
static pk_value find(pk_value space, const char *name)
{
    pk_value found = pk_nil();
    (is_operator(name) ? scope_get : scope_get_own)(namespace_members(space), name, &found);
    pk_release(found);
    return found;
}

/* Follows the path as far as it exists. */
static pk_status descend(const binding *b, pk_value *space, size_t *depth)
{
    for (; *depth < b->depth; ++*depth) {
        pk_value inner = find(*space, b->names[*depth].data);
        if (inner.tag == PK_NIL)
            break;
        if (!namespace_members(inner))
            return error_set(PK_ERR_VALUE, "bindall: '%s' is already a %s, not a namespace",
                             b->names[*depth].data, value_kind(inner));
        *space = inner;
    }
    return PK_OK;
}

static pk_status check_names(const binding *b, pk_value space)
{
    for (size_t i = 0; i < b->nidl.count; i++) {
        const nidl_entry *entry = &b->nidl.entries[i];
        if (find(space, entry->name).tag != PK_NIL) {
            error_format("the namespace already has a member '%s'", entry->name);
            diagnostic_locate(text_string(&b->source), entry->at);
            return error_prefix(PK_ERR_VALUE, "%s:", b->nidl_path);
        }
    }
    return PK_OK;
}

/* Releases `value`. */
static pk_status add(pk_value space, const char *name, pk_value value)
{
    pk_status status = scope_set(namespace_members(space), name, value);
    pk_release(value);
    return status;
}

static pk_status add_namespace(const binding *b, size_t depth, pk_value *space)
{
    text name = {0};
    for (size_t i = 0; i <= depth; i++)
        text_format(&name, "%s%s", i ? "::" : "", b->names[i].data);
    pk_value inner;
    pk_status status = text_status(&name);
    if (status == PK_OK)
        status = namespace_new(b->lang, text_string(&name), NULL, &inner);
    text_free(&name);
    TRY(status);
    TRY(add(*space, b->names[depth].data, inner));
    *space = inner;
    return PK_OK;
}

static pk_status add_all(binding *b, pk_value space, size_t depth, pk_value *out)
{
    for (; depth < b->depth; depth++)
        TRY(add_namespace(b, depth, &space));
    for (size_t i = 0; i < b->nidl.count; i++) {
        nidl_entry *entry = &b->nidl.entries[i];
        pk_value member;
        TRY(deferred_new(b->lang, b->file, &entry->signature, &member));
        TRY(add(space, entry->name, member));
    }
    *out = pk_retain(space);
    return PK_OK;
}

static pk_status register_all(binding *b, pk_value space, pk_value *out)
{
    size_t depth = 0;
    TRY(descend(b, &space, &depth));
    if (depth == b->depth)
        TRY(check_names(b, space));
    scope *members = namespace_members(space);
    size_t count = members->count;
    pk_status status = add_all(b, space, depth, out);
    if (status != PK_OK)
        scope_truncate(members, count);
    return status;
}

static pk_status bind_all(binding *b, const pk_value *args, pk_value *out)
{
    const char *path, *file;
    TRY(value_read_string(args[0], "bindall: the namespace", &path));
    TRY(value_read_string(args[1], "bindall: the file", &file));
    TRY(value_read_string(args[2], "bindall: the NIDL file", &b->nidl_path));
    TRY(read_namespace(b, path));
    TRY(read_nidl(b));
    TRY(anchor_file(b, file));
    TRY(sched_lock_if_open(b->lang->sched));
    pk_value root = pk_nil();
    pk_status status = scope_get(&b->lang->root, SCRIPT_ROOT_NAMESPACE, &root);
    if (status == PK_OK)
        status = register_all(b, root, out);
    sched_unlock(b->lang->sched);
    pk_release(root);
    return status;
}

pk_status bindall(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)count;
    binding b = {.lang = l};
    pk_status status = bind_all(&b, args, out);
    while (b.depth)
        text_free(&b.names[--b.depth]);
    pk_release(b.file);
    nidl_free(&b.nidl);
    text_free(&b.source);
    return status;
}
