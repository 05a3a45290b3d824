/* ptx_scope.c: the PTX reader's names, in one table keyed by scope and spelling. */
#include "parser/ptx_reader.h"

#include <stdlib.h>
#include <string.h>

void ptx_open_scope(reader *r)
{
    ptx_descend(r);
    scope *inner = ptx_allocate(r, sizeof *inner);
    inner->parent = r->scope;
    r->scope = inner;
}

void ptx_close_scope(reader *r)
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

void ptx_declare(reader *r, ptx_symbol *symbol)
{
    symbol->id = r->module->symbol_count++;
    size_t length = strlen(symbol->name);
    binding *b = lookup(r->module, r->scope, symbol->name, length, symbol->range != 0);
    if (!b) {
        binding **head = bucket(r->module, r->scope, symbol->name, length);
        b = ptx_allocate(r, sizeof *b);
        *b = (binding){*head, r->scope, symbol};
        *head = b;
    } else if (!b->symbol->has_body && !symbol->is_extern) {
        b->symbol = symbol;
    }
}

void ptx_resolve(const ptx_module *m, const scope *s, ptx_operand *o)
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

const ptx_symbol *ptx_find(const ptx_module *m, const char *name)
{
    const binding *b = lookup(m, NULL, name, strlen(name), false);
    return b ? b->symbol : NULL;
}
