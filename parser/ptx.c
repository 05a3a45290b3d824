/* ptx.c: reads PTX declarations and statements, by recursive descent.
 *
 * Names are resolved at the end, because a label may be used before it is defined. */
#include "parser/ptx_reader.h"

#include <stdlib.h>
#include <string.h>

enum { MIN_BUCKETS = 64, BYTES_PER_BUCKET = 32, MAX_SPACED_OPCODE = 256 };
#define MAX_OBJECT_BYTES (UINT64_C(1) << 48)

static ptx_directive *add_directive(reader *r, const char *text)
{
    ptx_directive *d = *r->directives_end = ptx_allocate(r, sizeof *d);
    r->directives_end = &d->next;
    d->text = text;
    return d;
}

static ptx_directive *take_directives(reader *r)
{
    ptx_directive *first = r->directives;
    r->directives = NULL;
    r->directives_end = &r->directives;
    return first;
}

/* .file number "name" ... */
static void file_directive(reader *r)
{
    int line = r->line;
    ptx_advance(r);
    source_file *file = ptx_allocate(r, sizeof *file);
    file->number = ptx_count(r);
    if (*r->token != '"')
        ptx_expected(r, "a file name");
    file->name = memcpy(ptx_allocate(r, r->length), r->token + 1, r->length - 2);
    file->next = r->module->storage->files;
    r->module->storage->files = file;
    ptx_skip_rest_of_line(r, line);
}

/* .loc file line ... */
static void loc_directive(reader *r)
{
    int line = r->line;
    ptx_advance(r);
    r->source.file = ptx_count(r);
    r->source.line = ptx_count(r);
    while (r->length && r->line == line && !ptx_at(r, "inlined_at"))
        ptx_advance(r);
    if (r->line == line && ptx_take(r, "inlined_at")) {
        ptx_location call = {.file = ptx_count(r)};
        call.line = ptx_count(r);
        if (call.file == r->outer_file)
            r->caller = call;
    } else {
        r->outer_file = r->source.file;
    }
    if (r->source.file == r->outer_file)
        r->caller = (ptx_location){0};
    ptx_skip_rest_of_line(r, line);
}

/* Reads a directive that declares nothing, if one comes next, and keeps its text. */
static bool directive(reader *r)
{
    const char *start = r->token;
    if (*start != '.')
        return false;
    if (r->scope && ptx_at(r, ".loc"))
        loc_directive(r);
    else if (ptx_at(r, ".file"))
        file_directive(r);
    else if (ptx_at(r, ".pragma") || (!r->scope && ptx_at(r, ".alias")))
        ptx_skip_past(r, ";");
    else if (!r->scope && ptx_at(r, ".section"))
        ptx_skip_past(r, "}");
    else if (!r->scope && ptx_take(r, ".address_size"))
        ptx_count(r);
    else
        return false;
    add_directive(r, ptx_text_since(r, start));
    return true;
}

const char *ptx_space_name(ptx_symbol_kind kind)
{
    static const char *const names[] = {".reg", ".param", ".local", ".shared", ".const", ".global"};
    return names[kind];
}

static int state_space(const reader *r)
{
    for (int kind = PTX_REG; kind <= PTX_GLOBAL && *r->token == '.'; kind++)
        if (ptx_at(r, ptx_space_name((ptx_symbol_kind)kind)))
            return kind;
    return -1;
}

static uint32_t type_size(const reader *r)
{
    static const struct {
        const char *name;
        uint32_t size;
    } types[] = {
        {".pred", 1},    {".b8", 1},         {".u8", 1},    {".s8", 1},    {".b16", 2},
        {".u16", 2},     {".s16", 2},        {".f16", 2},   {".bf16", 2},  {".b32", 4},
        {".u32", 4},     {".s32", 4},        {".f32", 4},   {".f16x2", 4}, {".bf16x2", 4},
        {".b64", 8},     {".u64", 8},        {".s64", 8},   {".f64", 8},   {".texref", 8},
        {".surfref", 8}, {".samplerref", 8}, {".b128", 16},
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (ptx_at(r, types[i].name))
            return types[i].size;
    return 0;
}

/* What follows .attribute, as in (.managed) or (.unified(19, 95)). */
static void skip_attribute(reader *r)
{
    ptx_require(r, "(");
    for (size_t open = 1; open && r->length; ptx_advance(r)) {
        open += ptx_at(r, "(");
        open -= ptx_at(r, ")");
    }
}

/* Everything in a declaration that comes before the name. */
static ptx_symbol variable_head(reader *r)
{
    if (state_space(r) < 0)
        ptx_expected(r, "a declaration");
    ptx_symbol head = {.kind = (ptx_symbol_kind)state_space(r), .line = r->line};
    ptx_advance(r);
    const char *start = r->token;
    uint32_t lanes = 1;
    bool pointee = false; /* after .ptr, .align is about the memory pointed to */
    while (*r->token == '.') {
        if (ptx_take(r, ".align")) {
            uint32_t alignment = ptx_count(r);
            if (!alignment || (alignment & (alignment - 1)))
                ptx_expected(r, "a power of two after .align");
            if (!pointee)
                head.alignment = alignment;
        } else if (ptx_take(r, ".attribute")) {
            skip_attribute(r);
        } else if (ptx_at(r, ".v2") || ptx_at(r, ".v4")) {
            lanes = (uint32_t)(ptx_word(r)[2] - '0');
        } else if (type_size(r)) {
            head.size = head.element_size = type_size(r);
            head.type = ptx_word(r);
        } else if (ptx_take(r, ".ptr") || (pointee && state_space(r) >= 0 && ptx_word(r))) {
            pointee = true;
        } else {
            ptx_expected(r, "a type");
        }
    }
    if (!head.type)
        ptx_expected(r, "a type");
    head.qualifiers = ptx_text_since(r, start);
    head.size *= lanes;
    if (!head.alignment)
        head.alignment = (uint32_t)head.size;
    return head;
}

static ptx_symbol *declarator(reader *r, ptx_symbol head)
{
    ptx_symbol *v = ptx_allocate(r, sizeof *v);
    *v = head;
    v->name = ptx_name(r);
    if (ptx_take(r, "<")) {
        v->range = ptx_count(r);
        ptx_require(r, ">");
    }
    const char *start = r->token;
    while (ptx_take(r, "[")) {
        v->size *=
            ptx_at(r, "]") ? 0 : ptx_integer(r, 0, 0, MAX_OBJECT_BYTES / (v->size ? v->size : 1));
        ptx_require(r, "]");
    }
    v->suffix = ptx_text_since(r, start);
    if (ptx_take(r, "="))
        v->initializer = ptx_expression(r);
    ptx_declare(r, v);
    return v;
}

/* Returns a symbol that has only its linkage filled in. */
static ptx_symbol linkage(reader *r)
{
    const char *start = r->token;
    bool is_extern = false;
    do
        is_extern |= ptx_at(r, ".extern");
    while (ptx_take(r, ".extern") || ptx_take(r, ".visible") || ptx_take(r, ".weak") ||
           ptx_take(r, ".common"));
    return (ptx_symbol){.is_extern = is_extern, .linkage = ptx_text_since(r, start)};
}

static ptx_symbol **variables(reader *r, ptx_symbol **end, ptx_symbol linked)
{
    ptx_symbol head = variable_head(r);
    head.is_extern = linked.is_extern;
    head.linkage = linked.linkage;
    do {
        *end = declarator(r, head);
        if (r->scope)
            add_directive(r, NULL)->declared = *end;
        else
            (*end)->before = take_directives(r);
        end = &(*end)->next;
    } while (ptx_take(r, ","));
    ptx_require(r, ";");
    return end;
}

static ptx_symbol *parameters(reader *r)
{
    ptx_symbol *first = NULL;
    uint64_t used = 0;
    if (!ptx_take(r, "("))
        return NULL;
    for (ptx_symbol **end = &first; !ptx_take(r, ")"); end = &(*end)->next) {
        if (first)
            ptx_require(r, ",");
        ptx_symbol *p = *end = declarator(r, variable_head(r));
        p->offset = (used + p->alignment - 1) & ~((uint64_t)p->alignment - 1);
        used = p->offset + p->size;
        if (used > MAX_OBJECT_BYTES)
            ptx_expected(r, "smaller parameters");
    }
    return first;
}

/* Inline assembly may put blanks before a modifier. */
static const char *with_modifiers(reader *r, const char *name)
{
    if (*r->token != '.' || *name == '.')
        return name;
    char *whole = ptx_allocate(r, MAX_SPACED_OPCODE);
    for (size_t used = 0;; name = ptx_word(r)) {
        size_t length = strlen(name);
        if (used + length >= MAX_SPACED_OPCODE)
            ptx_expected(r, "a shorter opcode");
        memcpy(whole + used, name, length + 1);
        used += length;
        if (*r->token != '.')
            return whole;
    }
}

static void instruction(reader *r)
{
    ptx_instruction *in = *r->body_end = ptx_allocate(r, sizeof *in);
    r->body_end = &in->next;
    in->line = r->line;
    in->source = r->source;
    in->caller = r->caller;
    in->before = take_directives(r);
    if (ptx_take(r, "@"))
        in->guard = ptx_primary(r);
    const char *name = ptx_word(r);
    if (!in->guard && ptx_take(r, ":")) {
        ptx_symbol *label = ptx_allocate(r, sizeof *label);
        *label = (ptx_symbol){.kind = PTX_LABEL, .name = name, .line = in->line};
        ptx_declare(r, label);
        in->label = label;
        return;
    }
    in->opcode = with_modifiers(r, name);
    r->in_call = strncmp(name, "call", strlen("call")) == 0;
    if (strcmp(name, ".callprototype") == 0) {
        const char *start = r->token;
        while (r->length && !ptx_at(r, ";"))
            ptx_advance(r);
        in->prototype = ptx_text_since(r, start);
    }
    in->operands = ptx_operands_until(r, ";");
    r->in_call = false;
}

static void block(reader *r)
{
    ptx_require(r, "{");
    ptx_open_scope(r);
    while (!ptx_take(r, "}")) {
        if (ptx_at(r, "{")) {
            add_directive(r, "{");
            block(r);
            add_directive(r, "}");
        } else if (state_space(r) >= 0 || ptx_at(r, ".extern")) {
            r->variables_end = variables(r, r->variables_end, linkage(r));
        } else if (!directive(r)) {
            instruction(r);
        }
    }
    ptx_close_scope(r);
}

static void function_directive(reader *r, ptx_symbol *f)
{
    if (ptx_take(r, ".pragma")) {
        ptx_skip_past(r, ";");
        return;
    }
    uint32_t ignored[3], *values = ignored;
    if (ptx_at(r, ".maxntid"))
        values = f->max_threads;
    else if (ptx_at(r, ".reqntid"))
        values = f->rules.block;
    else if (ptx_at(r, ".reqnctapercluster"))
        values = f->rules.cluster;
    else if (ptx_at(r, ".maxclusterrank"))
        values = f->rules.max_cluster;
    f->rules.needs_clusters |= ptx_at(r, ".explicitcluster");
    f->rules.grid_counts_clusters |= ptx_at(r, ".blocksareclusters");
    ptx_advance(r);
    if (!is_digit(*r->token))
        return;
    values[0] = ptx_count(r);
    for (int i = 1; i < 3; i++)
        values[i] = ptx_take(r, ",") ? ptx_count(r) : 1;
}

static ptx_symbol *function(reader *r, ptx_symbol linked)
{
    ptx_symbol *f = ptx_allocate(r, sizeof *f);
    *f = linked;
    f->kind = ptx_at(r, ".entry") ? PTX_ENTRY : PTX_FUNC;
    f->line = r->line;
    f->before = take_directives(r);
    ptx_advance(r);
    const char *start = r->token;
    if (ptx_take(r, ".attribute"))
        skip_attribute(r);
    f->qualifiers = ptx_text_since(r, start);
    ptx_open_scope(r);
    f->results = parameters(r);
    f->name = ptx_name(r);
    f->params = parameters(r);
    start = r->token;
    while (*r->token == '.')
        function_directive(r, f);
    f->suffix = ptx_text_since(r, start);
    f->has_body = !ptx_take(r, ";");
    if (f->has_body) {
        r->variables_end = &f->variables;
        r->body_end = &f->body;
        r->source = r->caller = (ptx_location){0};
        block(r);
        f->after_body = take_directives(r);
    }
    ptx_close_scope(r);
    ptx_declare(r, f);
    return f;
}

static void module(reader *r)
{
    ptx_module *m = r->module;
    m->storage->bucket_count = MIN_BUCKETS + strlen(r->token) / BYTES_PER_BUCKET;
    m->storage->buckets = ptx_allocate(r, m->storage->bucket_count * sizeof(binding *));
    r->directives_end = &r->directives;
    ptx_advance(r);
    ptx_require(r, ".version");
    m->version = ptx_word(r);
    ptx_require(r, ".target");
    const char *start = r->token;
    m->target = ptx_word(r);
    while (ptx_take(r, ","))
        m->is_debug |= strcmp(ptx_word(r), "debug") == 0;
    m->target_list = ptx_text_since(r, start);
    for (ptx_symbol **end = &m->symbols; r->length;) {
        if (directive(r))
            continue;
        ptx_symbol linked = linkage(r);
        if (ptx_at(r, ".entry") || ptx_at(r, ".func")) {
            *end = function(r, linked);
            end = &(*end)->next;
        } else {
            end = variables(r, end, linked);
        }
    }
    m->after_symbols = take_directives(r);
    for (const use *u = r->uses; u; u = u->next)
        ptx_resolve(m, u->scope, u->operand);
}

static bool try_module(reader *r)
{
    if (setjmp(r->failed))
        return false;
    module(r);
    return true;
}

ptx_module *ptx_read(const char *text, ptx_error *error)
{
    ptx_module *m = calloc(1, sizeof *m);
    if (m)
        m->storage = calloc(1, sizeof *m->storage);
    reader r = {.token = text, .line = 1, .module = m, .error = error};
    *error = (ptx_error){0};
    if (!m || !m->storage)
        *error = (ptx_error){0, true, "out of host memory"};
    else if (try_module(&r))
        return m;
    ptx_free(m);
    return NULL;
}

void ptx_free(ptx_module *m)
{
    if (!m)
        return;
    if (m->storage)
        ptx_arena_free(&m->storage->arena);
    free(m->storage);
    free(m);
}

const char *ptx_file_name(const ptx_module *m, uint32_t file)
{
    for (const source_file *f = m->storage->files; f; f = f->next)
        if (f->number == file)
            return f->name;
    return NULL;
}

int ptx_architecture(const ptx_module *m)
{
    const char *number = strpbrk(m->target, "0123456789");
    return number ? (int)strtol(number, NULL, 10) : 0;
}
