/* repl_paste.c: keeps the pasted declarations, which are built together so that kernels share
 * helpers and variables.
 *
 * Invariant: `built` compiles, and a declaration stays after those that it uses. */
#include "repl.h"

#include <string.h>

static void append(declarations *list, declaration d)
{
    list->items = checked(reallocarray(list->items, list->count + 1, sizeof d));
    list->items[list->count++] =
        (declaration){pk_retain(d.source), pk_retain(d.name), pk_retain(d.key), d.is_new};
}

static void release(declaration d)
{
    pk_release(d.source);
    pk_release(d.name);
    pk_release(d.key);
}

static void clear(declarations *list)
{
    while (list->count > 0)
        release(list->items[--list->count]);
    free(list->items);
    list->items = NULL;
}

static bool uses_any(declaration user, const declarations *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *name = text_of(list->items[i].name);
        if (strcmp(name, "operator") == 0 || scan_mentions(text_of(user.source), name))
            return true;
    }
    return false;
}

void paste_add(pasted *p, const char *source, size_t length)
{
    char *copy = formatted("%.*s\n", (int)length, source), *name, *key;
    scan_identify(copy, &name, &key);
    declaration added = {string_taking(copy), string_taking(name), string_taking(key), true};
    /* A redefinition moves to the end, because it may use newer helpers. The declarations that use
     * it move with it. */
    const declarations *old = p->draft.count ? &p->draft : &p->built;
    declarations kept = {0}, moved = {0};
    for (size_t i = 0; i < old->count; i++) {
        declaration d = old->items[i];
        if (strcmp(text_of(d.key), text_of(added.key)) != 0)
            append(uses_any(d, &moved) ? &moved : &kept, d);
        else
            append(*text_of(added.name) ? &moved : &kept, added); /* An #include does not move. */
        if (strcmp(text_of(d.key), text_of(added.key)) == 0)
            added.is_new = false;
    }
    if (added.is_new)
        append(&moved, added);
    for (size_t i = 0; i < moved.count; i++)
        append(&kept, moved.items[i]);
    release(added);
    clear(&moved);
    clear(&p->draft);
    p->draft = kept;
}

static char *join(const declarations *list, bool only_new)
{
    char *joined = NULL;
    size_t size;
    FILE *stream = checked(open_memstream(&joined, &size));
    for (size_t i = 0; i < list->count; i++) {
        const declaration *d = &list->items[i];
        if (!only_new || d->is_new)
            fprintf(stream, "#line 1 \"<pasted%s%s>\"\n%s", *text_of(d->name) ? ":" : "",
                    text_of(d->name), text_of(d->source));
    }
    fclose(stream);
    return joined;
}

pk_status paste_build(pasted *p, pk_context *context)
{
    if (!p->draft.count)
        return PK_OK;
    char *source = join(&p->draft, false), *new_source = join(&p->draft, true);
    pk_status status = kernels_define(context, source, new_source, ".");
    free(source);
    free(new_source);
    if (status == PK_OK) {
        declarations old = p->built;
        p->built = p->draft;
        p->draft = old;
        for (size_t i = 0; i < p->built.count; i++)
            p->built.items[i].is_new = false;
    }
    clear(&p->draft);
    return status;
}

void paste_forget(pasted *p)
{
    clear(&p->built);
    clear(&p->draft);
}
