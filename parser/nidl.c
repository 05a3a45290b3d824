/* nidl.c: reads NIDL files. Every error points at its place in the text. */
#include "parser/nidl.h"

#include "parser/signature_reader.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *keyword;
    bool is_host, is_cxx;
} group_kind;

static const group_kind group_kinds[] = {
    {"kernels", false, true},
    {"hostfuncs", true, true},
    {"ckernels", false, false},
    {"chostfuncs", true, false},
};

typedef struct {
    lexer lexer;
    nidl_file *file;
    const group_kind *group;
    text prefix; /* the group's namespace, as "a::b::" */
    void *names; /* of the entries so far, for tsearch() */
} reader;

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void keep_name(void *name)
{
    (void)name;
}

static pk_status add_entry(nidl_file *file, nidl_entry **out)
{
    if ((file->count & (file->count - 1)) == 0) { /* full at each power of two */
        void *grown = realloc(file->entries, (2 * file->count + 1) * sizeof *file->entries);
        if (!grown)
            return error_no_memory();
        file->entries = grown;
    }
    *out = &file->entries[file->count++];
    **out = (nidl_entry){0};
    return PK_OK;
}

static pk_status name_entry(reader *r, nidl_entry *entry)
{
    const token *name = &r->lexer.token;
    text full = {0};
    text_format(&full, "%s%.*s", text_string(&r->prefix), (int)name->length, name->start);
    entry->signature.name = full.data;
    TRY(text_status(&full));
    entry->name = full.data + r->prefix.length;
    entry->at = name->start;
    const char **found = (const char **)tsearch(entry->name, &r->names, compare_names);
    if (!found)
        return error_no_memory();
    if (*found != entry->name)
        return lexer_fail(&r->lexer, name->start, "'%s' is declared twice", entry->name);
    return lexer_next(&r->lexer);
}

/* entry := NAME '(' list ')' [':' result] */
static pk_status read_entry(reader *r)
{
    lexer *lx = &r->lexer;
    if (lx->token.kind != TOKEN_NAME)
        return lexer_expected(lx, "a name or '}'");
    nidl_entry *entry;
    TRY(add_entry(r->file, &entry));
    entry->signature.is_host = r->group->is_host;
    entry->signature.is_cxx = r->group->is_cxx;
    TRY(name_entry(r, entry));
    TRY(signature_read(lx, &entry->signature));
    if (!r->group->is_host && lexer_at(lx, ":"))
        return lexer_fail(lx, lx->token.start, "a kernel has no result type");
    return PK_OK;
}

/* namespace := NAME ('::' NAME)* */
static pk_status read_namespace(reader *r)
{
    lexer *lx = &r->lexer;
    if (!r->group->is_cxx)
        return lexer_fail(lx, lx->token.start, "%s takes no namespace; %s does", r->group->keyword,
                          r->group->keyword + 1);
    for (;;) {
        if (lx->token.kind != TOKEN_NAME)
            return lexer_expected(lx, "the name of a namespace");
        text_format(&r->prefix, "%.*s::", (int)lx->token.length, lx->token.start);
        TRY(lexer_next(lx));
        if (!lexer_at(lx, "::"))
            return text_status(&r->prefix);
        TRY(lexer_next(lx));
    }
}

/* group := KEYWORD [namespace] '{' entry* '}' */
static pk_status read_group(reader *r)
{
    lexer *lx = &r->lexer;
    r->group = NULL;
    for (size_t i = 0; i < sizeof group_kinds / sizeof *group_kinds; i++)
        if (lexer_at(lx, group_kinds[i].keyword))
            r->group = &group_kinds[i];
    if (!r->group)
        return lexer_expected(lx, "'kernels', 'ckernels', 'hostfuncs' or 'chostfuncs'");
    const char *keyword = lx->token.start;
    TRY(lexer_next(lx));
    text_free(&r->prefix);
    if (lx->token.kind == TOKEN_NAME)
        TRY(read_namespace(r));
    TRY(lexer_expect(lx, "{", NULL));
    if (!lexer_at(lx, "}") && r->file->count &&
        r->file->entries[0].signature.is_host != r->group->is_host)
        return lexer_fail(lx, keyword, "one file cannot mix kernels and host functions");
    while (!lexer_at(lx, "}"))
        TRY(read_entry(r));
    return lexer_next(lx);
}

pk_status nidl_parse(const char *source, nidl_file *out)
{
    *out = (nidl_file){0};
    reader r = {.file = out};
    pk_status status = lexer_start(&r.lexer, source);
    while (status == PK_OK && r.lexer.token.kind != TOKEN_END)
        status = read_group(&r);
    tdestroy(r.names, keep_name);
    text_free(&r.prefix);
    if (status != PK_OK)
        nidl_free(out);
    return status;
}

void nidl_free(nidl_file *file)
{
    for (size_t i = 0; i < file->count; i++)
        signature_free(&file->entries[i].signature);
    free(file->entries);
    *file = (nidl_file){0};
}
