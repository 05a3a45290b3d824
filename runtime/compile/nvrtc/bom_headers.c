/* bom_headers.c: NVRTC matches an in-memory header only by the exact name in the #include.
 *
 * So the text of /a/b/c.h is registered under that path. "a/b/c.h", "b/c.h" and "c.h" are
 * registered too, as headers that include the full path, unless they could also mean another
 * header. */
#include "compile/nvrtc/bom_headers.h"

#include "compile/cache/dependencies.h"
#include "parser/utf8.h"

#include <string.h>
#include <sys/stat.h>

static bool ends_with(const char *path, const char *tail)
{
    size_t length = strlen(path), size = strlen(tail);
    return length >= size && strcmp(path + length - size, tail) == 0 &&
           (length == size || path[length - size - 1] == '/');
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static bool matches_another(const dependency_list *list, const char *path, const char *tail)
{
    for (const dependency *d = list->items; d < list->items + list->count; d++)
        if (d->state.exists && ends_with(d->path, tail) && !is_same_file(d->path, path))
            return true;
    return false;
}

static void add_header(const dependency_list *list, const char *path, const char *body, text *out)
{
    text_push(out, path);
    text_push(out, body);
    for (const char *tail = path; (tail = strchr(tail, '/'));) {
        if (matches_another(list, path, ++tail))
            return;
        text_push(out, tail);
        text_format(out, "#include \"%s\"\n", path);
        text_append(out, "", 1);
    }
}

pk_status bom_headers_collect(const unit_request *request, text *out)
{
    dependency_list list = {0};
    pk_status status = dependencies_record(request, &list);
    for (size_t i = 0; i < list.count && status == PK_OK; i++) {
        dependency header = list.items[i];
        text contents = {0};
        if (header.state.kind == DEPENDENCY_HEADER && dependency_observe(&header, &contents)) {
            const char *body = utf8_skip_bom(text_string(&contents));
            if (body != text_string(&contents))
                add_header(&list, header.path, body, out);
        }
        text_free(&contents);
    }
    dependencies_free(&list);
    return status == PK_OK ? text_status(out) : status;
}
