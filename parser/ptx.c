/* ptx.c: reads PTX by recursive descent.
 *
 * Every allocation belongs to the module, so a failure just jumps out. Names
 * are resolved after the last line, because labels are used before they appear. */
#include "parser/ptx.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 128, CHUNK_BYTES = 1 << 16, MIN_BUCKETS = 64, BYTES_PER_BUCKET = 64 };
#define MAX_OBJECT_BYTES (UINT64_C(1) << 48)

typedef struct chunk {
    struct chunk *next;
    size_t used, size;
    uint64_t data[];
} chunk;
typedef struct scope {
    const struct scope *parent;
} scope;
typedef struct binding {
    struct binding *next;
    const scope *scope;
    ptx_symbol *symbol;
} binding;
typedef struct use {
    struct use *next;
    const scope *scope;
    ptx_operand *operand;
} use;
typedef struct source_file {
    struct source_file *next;
    uint32_t number;
    const char *name;
} source_file;
struct ptx_storage {
    source_file *files;
    chunk *chunks;
    binding **buckets;
    size_t bucket_count;
};

typedef struct {
    const char *token;
    size_t length; /* 0 at the end of the text */
    int line, depth;
    const scope *scope; /* NULL at module level */
    ptx_location source;
    use *uses;
    ptx_symbol **variables_end;
    ptx_instruction **body_end;
    ptx_module *module;
    ptx_error *error;
    jmp_buf failed;
} reader;

static _Noreturn void expected(reader *r, const char *what)
{
    const char *found = r->length ? r->token : "end of text";
    int shown = r->length && r->length < 40 ? (int)r->length : 40;
    r->error->line = r->line;
    snprintf(r->error->message, sizeof r->error->message, "expected %s, found '%.*s'", what, shown,
             found);
    longjmp(r->failed, 1);
}

static void *allocate(reader *r, size_t bytes)
{
    bytes = (bytes + 7) & ~(size_t)7;
    chunk *c = r->module->storage->chunks;
    if (!c || c->size - c->used < bytes) {
        size_t size = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
        c = calloc(1, sizeof *c + size);
        if (!c) {
            *r->error = (ptx_error){r->line, true, "out of host memory"};
            longjmp(r->failed, 1);
        }
        c->size = size;
        c->next = r->module->storage->chunks;
        r->module->storage->chunks = c;
    }
    c->used += bytes;
    return (char *)c->data + c->used - bytes;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}
static bool is_word(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_$%.", c));
}

static const char *skip_blanks(reader *r, const char *p)
{
    for (;;) {
        if (isspace((unsigned char)*p)) {
            r->line += *p++ == '\n';
        } else if (p[0] == '/' && p[1] == '/') {
            p += strcspn(p, "\n");
        } else if (p[0] == '/' && p[1] == '*') {
            for (p += 2; p[0] != '*' || p[1] != '/'; p++) {
                if (!*p)
                    expected(r, "the end of a comment");
                r->line += *p == '\n';
            }
            p += 2;
        } else {
            return p;
        }
    }
}

static const char *word_end(const char *start, bool split_at_dots)
{
    const char *p = start + 1;
    bool decimal = is_digit(start[0]) && !(start[0] == '0' && isalpha((unsigned char)start[1]));
    for (;;) {
        bool exponent_sign = decimal && (*p == '-' || *p == '+') && (p[-1] == 'e' || p[-1] == 'E');
        if (p[0] == ':' && p[1] == ':')
            p += 2;
        else if (exponent_sign || (is_word(*p) && !(split_at_dots && *p == '.')))
            p++;
        else
            return p;
    }
}

static void advance(reader *r)
{
    const char *p = r->token = skip_blanks(r, r->token + r->length);
    r->length = 0;
    if (is_word(*p)) {
        p = word_end(p, *p == '.');
    } else if (*p == '"') {
        for (p++; *p != '"'; p += p[0] == '\\' && p[1] ? 2 : 1)
            if (!*p)
                expected(r, "a closing quote");
        p++;
    } else if (*p) {
        p++;
    }
    r->length = (size_t)(p - r->token);
}

static bool at(const reader *r, const char *text)
{
    return strncmp(r->token, text, r->length) == 0 && text[r->length] == '\0';
}

static bool take(reader *r, const char *text)
{
    if (!at(r, text))
        return false;
    advance(r);
    return true;
}

static void require(reader *r, const char *text)
{
    if (!take(r, text))
        expected(r, text);
}

static void skip_past(reader *r, const char *text)
{
    while (r->length && !at(r, text))
        advance(r);
    require(r, text);
}

static void skip_rest_of_line(reader *r, int line)
{
    while (r->length && r->line == line)
        advance(r);
}

static const char *word(reader *r)
{
    if (!is_word(*r->token))
        expected(r, "a name");
    const char *copy = memcpy(allocate(r, r->length + 1), r->token, r->length);
    advance(r);
    return copy;
}

static uint64_t integer(reader *r, size_t prefix, int base, uint64_t limit)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(r->token + prefix, &end, base);
    if (!is_digit(*r->token) || errno || value > limit ||
        end + (*end == 'U') != r->token + r->length)
        expected(r, "a number in range");
    advance(r);
    return value;
}

static uint32_t count(reader *r)
{
    return (uint32_t)integer(r, 0, 0, UINT32_MAX);
}

/* .file number "name" ... */
static void file_directive(reader *r)
{
    int line = r->line;
    advance(r);
    source_file *file = allocate(r, sizeof *file);
    file->number = count(r);
    if (*r->token != '"')
        expected(r, "a file name");
    file->name = memcpy(allocate(r, r->length), r->token + 1, r->length - 2);
    file->next = r->module->storage->files;
    r->module->storage->files = file;
    skip_rest_of_line(r, line);
}

/* .loc file line ... */
static void loc_directive(reader *r)
{
    int line = r->line;
    advance(r);
    r->source.file = count(r);
    r->source.line = count(r);
    skip_rest_of_line(r, line);
}

static void descend(reader *r)
{
    if (++r->depth > MAX_DEPTH)
        expected(r, "shallower nesting");
}

static void open_scope(reader *r)
{
    descend(r);
    scope *inner = allocate(r, sizeof *inner);
    inner->parent = r->scope;
    r->scope = inner;
}

static void close_scope(reader *r)
{
    r->scope = r->scope->parent;
    r->depth--;
}

static binding **bucket(const ptx_module *m, const scope *s, const char *name, size_t length)
{
    uint64_t hash = (uintptr_t)s;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)name[i]) * UINT64_C(0x100000001b3);
    return &m->storage->buckets[(hash ^ hash >> 32) % m->storage->bucket_count];
}

static binding *lookup(const ptx_module *m, const scope *s, const char *name, size_t length,
                       bool range)
{
    for (binding *b = *bucket(m, s, name, length); b; b = b->next)
        if (b->scope == s && (b->symbol->range != 0) == range &&
            strncmp(b->symbol->name, name, length) == 0 && !b->symbol->name[length])
            return b;
    return NULL;
}

static void declare(reader *r, ptx_symbol *symbol)
{
    symbol->id = r->module->symbol_count++;
    size_t length = strlen(symbol->name);
    binding *b = lookup(r->module, r->scope, symbol->name, length, symbol->range != 0);
    if (!b) {
        binding **head = bucket(r->module, r->scope, symbol->name, length);
        b = allocate(r, sizeof *b);
        *b = (binding){*head, r->scope, symbol};
        *head = b;
    } else if (!b->symbol->has_body && !symbol->is_extern) {
        b->symbol = symbol;
    }
}

static void resolve(const ptx_module *m, const scope *s, ptx_operand *o)
{
    size_t length = strcspn(o->name, "."), stem = length;
    while (stem && is_digit(o->name[stem - 1]))
        stem--;
    uint64_t index = stem < length ? strtoull(o->name + stem, NULL, 10) : UINT64_MAX;
    for (;; s = s->parent) {
        const binding *b = lookup(m, s, o->name, length, false);
        const binding *range = b ? NULL : lookup(m, s, o->name, stem, true);
        if (range && index < range->symbol->range) {
            b = range;
            o->index = (uint32_t)index;
        }
        if (b)
            o->symbol = b->symbol;
        if (b || !s)
            return;
    }
}

/* The application's locale may have another decimal point. */
static uint64_t decimal_bits(reader *r)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *end = NULL;
    double value = 0;
    if (plain) {
        value = strtod_l(r->token, &end, plain);
        freelocale(plain);
    }
    if (end != r->token + r->length)
        expected(r, "a number");
    advance(r);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void number(reader *r, ptx_operand *o)
{
    int form = r->token[0] == '0' ? tolower((unsigned char)r->token[1]) : 0;
    o->kind = PTX_INTEGER;
    if (form == 'f' || form == 'd') {
        o->kind = form == 'f' ? PTX_FLOAT32 : PTX_FLOAT64;
        o->bits = integer(r, 2, 16, form == 'f' ? UINT32_MAX : UINT64_MAX);
    } else if (form == 'b') {
        o->bits = integer(r, 2, 2, UINT64_MAX);
    } else if (form == 'x' || strspn(r->token, "0123456789U") >= r->length) {
        o->bits = integer(r, 0, 0, UINT64_MAX);
    } else {
        o->kind = PTX_FLOAT64;
        o->bits = decimal_bits(r);
    }
    if (o->negated && o->kind == PTX_INTEGER)
        o->bits = 0 - o->bits;
    else if (o->negated)
        o->bits ^= UINT64_C(1) << (o->kind == PTX_FLOAT32 ? 31 : 63);
    o->negated = false;
}

static ptx_operand *operand(reader *r);

static ptx_operand *operands_until(reader *r, const char *closer)
{
    ptx_operand *first = NULL;
    for (ptx_operand **end = &first; !take(r, closer); end = &(*end)->next) {
        if (first && !take(r, ","))
            expected(r, closer);
        *end = operand(r);
    }
    return first;
}

static ptx_operand *primary(reader *r)
{
    ptx_operand *o = allocate(r, sizeof *o);
    bool inverted = take(r, "!");
    o->negated = !inverted && take(r, "-");
    if (take(r, "[")) {
        o->kind = PTX_ADDRESS;
        o->items = operands_until(r, "]");
    } else if (take(r, "{")) {
        o->kind = PTX_VECTOR;
        o->items = operands_until(r, "}");
    } else if (take(r, "(")) {
        o->kind = PTX_LIST;
        o->items = operands_until(r, ")");
    } else if (is_digit(*r->token)) {
        number(r, o);
        if (inverted)
            o->bits = !o->bits;
    } else {
        o->negated |= inverted;
        o->name = word(r);
        use *u = allocate(r, sizeof *u);
        *u = (use){r->uses, r->scope, o};
        r->uses = u;
    }
    return o;
}

static ptx_operand *join(reader *r, ptx_operand_kind kind, ptx_operand *left, ptx_operand *right)
{
    ptx_operand *o = allocate(r, sizeof *o);
    o->kind = kind;
    o->items = left;
    left->next = right;
    return o;
}

static ptx_operand *operand(reader *r)
{
    descend(r);
    ptx_operand *o = primary(r);
    if (at(r, "("))
        o = join(r, PTX_APPLY, o, primary(r));
    if (take(r, "+") || at(r, "-"))
        o = join(r, PTX_SUM, o, operand(r));
    else if (take(r, "|"))
        o = join(r, PTX_PAIR, o, primary(r));
    r->depth--;
    return o;
}

static int state_space(const reader *r)
{
    static const char *const names[] = {".reg", ".param", ".local", ".shared", ".const", ".global"};
    for (int kind = PTX_REG; kind <= PTX_GLOBAL; kind++)
        if (at(r, names[kind]))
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
        if (at(r, types[i].name))
            return types[i].size;
    return 0;
}

/* Everything in a declaration that comes before the name. */
static ptx_symbol variable_head(reader *r)
{
    if (state_space(r) < 0)
        expected(r, "a declaration");
    ptx_symbol head = {.kind = (ptx_symbol_kind)state_space(r), .line = r->line};
    advance(r);
    uint32_t lanes = 1;
    bool pointee = false; /* after .ptr, .align is about the memory pointed to */
    while (*r->token == '.') {
        if (take(r, ".align")) {
            uint32_t alignment = count(r);
            if (!alignment || (alignment & (alignment - 1)))
                expected(r, "a power of two after .align");
            if (!pointee)
                head.alignment = alignment;
        } else if (take(r, ".attribute")) {
            skip_past(r, ")");
        } else if (at(r, ".v2") || at(r, ".v4")) {
            lanes = (uint32_t)(word(r)[2] - '0');
        } else if (type_size(r)) {
            head.size = head.element_size = type_size(r);
            head.type = word(r);
        } else if (take(r, ".ptr") || (pointee && state_space(r) >= 0 && word(r))) {
            pointee = true;
        } else {
            expected(r, "a type");
        }
    }
    if (!head.type)
        expected(r, "a type");
    head.size *= lanes;
    if (!head.alignment)
        head.alignment = (uint32_t)head.size;
    return head;
}

static ptx_symbol *declarator(reader *r, ptx_symbol head)
{
    ptx_symbol *v = allocate(r, sizeof *v);
    *v = head;
    v->name = word(r);
    if (take(r, "<")) {
        v->range = count(r);
        require(r, ">");
    }
    while (take(r, "[")) {
        v->size *= at(r, "]") ? 0 : integer(r, 0, 0, MAX_OBJECT_BYTES / (v->size ? v->size : 1));
        require(r, "]");
    }
    if (take(r, "="))
        v->initializer = operand(r);
    declare(r, v);
    return v;
}

static ptx_symbol **variables(reader *r, ptx_symbol **end, bool is_extern)
{
    ptx_symbol head = variable_head(r);
    head.is_extern = is_extern;
    do {
        *end = declarator(r, head);
        end = &(*end)->next;
    } while (take(r, ","));
    require(r, ";");
    return end;
}

static ptx_symbol *parameters(reader *r)
{
    ptx_symbol *first = NULL;
    uint64_t used = 0;
    if (!take(r, "("))
        return NULL;
    for (ptx_symbol **end = &first; !take(r, ")"); end = &(*end)->next) {
        if (first)
            require(r, ",");
        ptx_symbol *p = *end = declarator(r, variable_head(r));
        p->offset = (used + p->alignment - 1) & ~((uint64_t)p->alignment - 1);
        used = p->offset + p->size;
        if (used > MAX_OBJECT_BYTES)
            expected(r, "smaller parameters");
    }
    return first;
}

static void instruction(reader *r)
{
    ptx_instruction *in = *r->body_end = allocate(r, sizeof *in);
    r->body_end = &in->next;
    in->line = r->line;
    in->source = r->source;
    if (take(r, "@"))
        in->guard = primary(r);
    const char *name = word(r);
    if (take(r, ":")) {
        ptx_symbol *label = allocate(r, sizeof *label);
        *label = (ptx_symbol){.kind = PTX_LABEL, .name = name, .line = in->line};
        declare(r, label);
        in->label = label;
        return;
    }
    in->opcode = name;
    if (strcmp(name, ".callprototype") == 0)
        skip_past(r, ";");
    else
        in->operands = operands_until(r, ";");
}

static void block(reader *r)
{
    require(r, "{");
    open_scope(r);
    while (!take(r, "}")) {
        bool is_extern = take(r, ".extern");
        if (at(r, "{"))
            block(r);
        else if (at(r, ".loc"))
            loc_directive(r);
        else if (at(r, ".file"))
            file_directive(r);
        else if (at(r, ".pragma"))
            skip_past(r, ";");
        else if (state_space(r) >= 0)
            r->variables_end = variables(r, r->variables_end, is_extern);
        else
            instruction(r);
    }
    close_scope(r);
}

static void function_directive(reader *r, ptx_symbol *f)
{
    if (take(r, ".pragma")) {
        skip_past(r, ";");
        return;
    }
    uint32_t ignored[3], *values = ignored;
    if (at(r, ".maxntid"))
        values = f->max_threads;
    else if (at(r, ".reqntid"))
        values = f->required_threads;
    advance(r);
    if (!is_digit(*r->token))
        return;
    values[0] = count(r);
    for (int i = 1; i < 3; i++)
        values[i] = take(r, ",") ? count(r) : 1;
}

static ptx_symbol *function(reader *r, bool is_extern)
{
    ptx_symbol *f = allocate(r, sizeof *f);
    *f = (ptx_symbol){
        .kind = at(r, ".entry") ? PTX_ENTRY : PTX_FUNC, .line = r->line, .is_extern = is_extern};
    advance(r);
    open_scope(r);
    f->results = parameters(r);
    f->name = word(r);
    f->params = parameters(r);
    while (*r->token == '.')
        function_directive(r, f);
    f->has_body = !take(r, ";");
    if (f->has_body) {
        r->variables_end = &f->variables;
        r->body_end = &f->body;
        r->source = (ptx_location){0};
        block(r);
    }
    close_scope(r);
    declare(r, f);
    return f;
}

static void module(reader *r)
{
    ptx_module *m = r->module;
    m->storage->bucket_count = MIN_BUCKETS + strlen(r->token) / BYTES_PER_BUCKET;
    m->storage->buckets = allocate(r, m->storage->bucket_count * sizeof(binding *));
    advance(r);
    require(r, ".version");
    m->version = word(r);
    require(r, ".target");
    m->target = word(r);
    while (take(r, ","))
        word(r);
    for (ptx_symbol **end = &m->symbols; r->length;) {
        bool is_extern = take(r, ".extern");
        if (take(r, ".visible") || take(r, ".weak") || take(r, ".common"))
            continue;
        if (take(r, ".address_size")) {
            count(r);
        } else if (at(r, ".file")) {
            file_directive(r);
        } else if (at(r, ".section")) {
            skip_past(r, "}");
        } else if (at(r, ".pragma") || at(r, ".alias")) {
            skip_past(r, ";");
        } else if (at(r, ".entry") || at(r, ".func")) {
            *end = function(r, is_extern);
            end = &(*end)->next;
        } else {
            end = variables(r, end, is_extern);
        }
    }
    for (const use *u = r->uses; u; u = u->next)
        resolve(m, u->scope, u->operand);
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
    for (chunk *c = m->storage ? m->storage->chunks : NULL, *next; c; c = next) {
        next = c->next;
        free(c);
    }
    free(m->storage);
    free(m);
}

const ptx_symbol *ptx_find(const ptx_module *m, const char *name)
{
    const binding *b = lookup(m, NULL, name, strlen(name), false);
    return b ? b->symbol : NULL;
}

const char *ptx_file_name(const ptx_module *m, uint32_t file)
{
    for (const source_file *f = m->storage->files; f; f = f->next)
        if (f->number == file)
            return f->name;
    return NULL;
}
