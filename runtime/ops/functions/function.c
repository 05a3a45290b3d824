/* function.c: indexes the rows by name, and reads their signatures. */
#include "ops/functions/function.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

enum { MAX_FUNCTIONS = 1024 };

static function_def functions[MAX_FUNCTIONS];
static size_t function_count;

/* ---- Signatures ---- */

/* The item after the one at `at`, or NULL. */
static const char *next_item(const char *at)
{
    at = strchr(at, ',');
    return at ? at + 2 : NULL;
}

static const char *first_item(const function_row *row)
{
    return row->signature && *row->signature ? row->signature : NULL;
}

static bool is_bare_star(const char *item)
{
    return item[0] == '*' && item[1] == ',';
}

static const char *name_of(const char *item)
{
    return item + strspn(item, "@*");
}

static size_t name_length(const char *name)
{
    return strcspn(name, "|=,");
}

static pk_value read_default(const char *at)
{
    if (string_after(at, "true") || string_after(at, "false"))
        return pk_bool(*at == 't');
    char *end;
    double number = (double)strtoll(at, &end, 10);
    if (end == at)
        return pk_nil();
    if (*end != '.' && *end != 'e')
        return pk_int((int64_t)number);
    /* strtod would follow the host's locale. */
    double scale = 1;
    for (end += *end == '.'; *end >= '0' && *end <= '9'; end++, scale *= 10)
        number = number * 10 + (*at == '-' ? '0' - *end : *end - '0');
    for (long exponent = *end == 'e' ? strtol(end + 1, NULL, 10) : 0; exponent < 0; exponent++)
        scale *= 10;
    return pk_float(number / scale);
}

static void read_signature(function_def *f)
{
    f->positional = f->rest = NO_PARAMETER;
    f->count = !f->row->signature; /* a property gets its array */
    for (const char *item = first_item(f->row); item; item = next_item(item)) {
        if (*item == '*')
            f->positional = f->count;
        if (is_bare_star(item))
            continue;
        assert(f->count < FUNCTION_MAX_PARAMETERS);
        const char *end = item + strcspn(item, "=,");
        if (*item == '*')
            f->rest = f->count;
        else if (*end == '=')
            f->defaults[f->count] = read_default(end + 1);
        else
            f->required |= (uint16_t)(1U << f->count);
        f->arrays |= (uint16_t)((unsigned)(*item == '@') << f->count++);
    }
    if (f->positional == NO_PARAMETER)
        f->positional = f->count;
    f->out = (uint8_t)function_parameter(f, "out");
    f->device = (uint8_t)function_parameter(f, "device");
}

unsigned function_parameter(const function_def *f, const char *keyword)
{
    size_t length = strlen(keyword);
    unsigned number = 0;
    for (const char *item = first_item(f->row); item; item = next_item(item)) {
        for (const char *name = name_of(item); *item != '*'; name++) {
            if (*name == *keyword && name_length(name) == length && !memcmp(name, keyword, length))
                return number;
            if (*(name += name_length(name)) != '|')
                break;
        }
        number += !is_bare_star(item);
    }
    return NO_PARAMETER;
}

void function_describe_parameter(const function_def *f, unsigned number, text *out)
{
    for (const char *item = first_item(f->row); item; item = next_item(item)) {
        if (!is_bare_star(item) && number-- == 0)
            text_append(out, name_of(item), name_length(name_of(item)));
    }
}

void function_describe_signature(const function_def *f, unsigned skipped, text *out)
{
    const char *item = first_item(f->row), *separator = "";
    for (; item && skipped && *item != '*'; skipped--)
        item = next_item(item);
    text_add(out, "(");
    for (; item; item = next_item(item), separator = ", ") {
        const char *name = item + (*item == '@'), *rest = name + strcspn(name, "=,");
        text_format(out, "%s%.*s%.*s", separator, (int)name_length(name), name,
                    (int)strcspn(rest, ","), rest);
    }
    text_add(out, ")");
}

/* ---- The index ---- */

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b); /* A function_def starts with its name. */
}

static void add_row(const function_row *row)
{
    for (const char *name = row->names;; name++) {
        size_t length = strcspn(name, "|");
        assert(function_count < MAX_FUNCTIONS && length < FUNCTION_MAX_NAME);
        function_def *f = &functions[function_count++];
        memcpy(f->name, name, length);
        f->row = row;
        read_signature(f);
        if (!*(name += length))
            return;
    }
}

static void build_index(void)
{
#define X(name) name##_functions,
    static const function_row *const tables[] = {FUNCTION_TABLES(X)};
#undef X
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const function_row *row = tables[i]; row->names; row++)
            add_row(row);
    }
    qsort(functions, function_count, sizeof *functions, compare_names);
}

const function_def *function_list(size_t *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_index);
    *count = function_count;
    return functions;
}

const function_def *function_find(const char *owner, const char *name)
{
    char path[FUNCTION_MAX_NAME];
    if (owner) {
        if (strlen(owner) + strlen(name) + 2 > sizeof path)
            return NULL;
        stpcpy(stpcpy(stpcpy(path, owner), "."), name);
    }
    size_t count;
    const function_def *all = function_list(&count);
    return bsearch(owner ? path : name, all, count, sizeof *all, compare_names);
}

const char *function_name_within(const function_def *f, const char *owner)
{
    const char *rest = string_after(f->name, owner);
    return rest ? string_after(rest, ".") : NULL;
}

const function_def *function_members(const char *owner, size_t *count)
{
    size_t total;
    const function_def *f = function_list(&total), *end = f + total;
    while (f < end && !function_name_within(f, owner))
        f++;
    *count = 0;
    while (f + *count < end && function_name_within(f + *count, owner))
        ++*count;
    return f;
}

pk_status function_member_names(const char *owner, pk_value *out)
{
    size_t count;
    const function_def *f = function_members(owner, &count);
    pk_value *items = NULL;
    pk_status status = value_new_list(count, &items, out);
    for (size_t i = 0; i < count && status == PK_OK; i++)
        status = value_string(function_name_within(f + i, owner), &items[i]);
    return value_keep_if(status, out);
}
