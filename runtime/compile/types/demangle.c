/* demangle.c: spells the names and parameter types in a symbol's tree. */
#include "compile/types/demangle.h"

#include "compile/types/demangle_tree.h"
#include "core/value.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Substitutions let a short symbol stand for an enormous name, so the work has a limit. */
enum { MAX_DEPTH = 512, MAX_STEPS = 1 << 20 };

typedef const demangle_node *tree;

/* What template parameters mean inside one function's signature. */
typedef struct scope {
    tree arguments;
    const struct scope *outer; /* the scope of those arguments */
    size_t element;            /* of the pack that is being expanded */
} scope;

typedef struct {
    tree node;
    const scope *in;
} term;

typedef struct {
    text out;
    bool names_anonymous; /* source code refers to a name without its anonymous namespace */
    size_t steps;
    unsigned depth;
} speller;

static void spell(speller *, term);

static bool is_anonymous(const char *name)
{
    return string_after(name, "_GLOBAL__N");
}

static bool is_file_scope(const char *name)
{
    return string_after(name, "_INTERNAL_");
}

static bool is_word(tree node, const char *word)
{
    return node->kind == NODE_WORD && node->length == strlen(word) &&
           memcmp(node->word, word, node->length) == 0;
}

static bool may_go_on(speller *s)
{
    if (s->depth > MAX_DEPTH)
        s->steps = MAX_STEPS;
    return ++s->steps < MAX_STEPS;
}

/* ---- Template parameters ---- */

static tree item_at(tree list, size_t index)
{
    while (list && index--)
        list = list->b;
    return list ? list->a : NULL;
}

static scope scope_of(tree encoding, const scope *outer)
{
    tree name = encoding->a;
    while (name->kind == NODE_NESTED)
        name = name->b;
    return (scope){name->kind == NODE_TEMPLATE ? name->b : NULL, outer};
}

/* Replaces a template parameter by its argument. One with no argument stays. */
static term resolve(term t)
{
    while (t.node->kind == NODE_PARAMETER && t.in) {
        tree argument = item_at(t.in->arguments, t.node->number);
        if (argument && argument->kind == NODE_PACK)
            argument = item_at(argument->b, t.in->element);
        if (!argument)
            break;
        t = (term){argument, t.in->outer};
    }
    return t;
}

static term part(term t, tree node)
{
    return resolve((term){node, t.in});
}

/* The pack that an expansion's pattern names; or NULL. */
static tree find_pack(speller *s, tree node, const scope *in)
{
    tree found = NULL;
    s->depth++;
    for (; node && !found && node->kind != NODE_ENCODING && may_go_on(s); node = node->b) {
        tree argument = node->kind == NODE_PARAMETER ? item_at(in->arguments, node->number) : NULL;
        found = argument && argument->kind == NODE_PACK ? argument : find_pack(s, node->a, in);
    }
    s->depth--;
    return found;
}

/* Visits a list's items, with its packs opened. `visit` returns false to stop. */
static bool each_item(speller *s, term list, bool (*visit)(speller *, term, void *), void *data)
{
    bool goes_on = true;
    s->depth++;
    for (tree cell = list.node; cell && goes_on && may_go_on(s); cell = cell->b) {
        tree item = cell->a;
        tree pack = item->kind == NODE_EXPANSION && list.in ? find_pack(s, item->a, list.in) : NULL;
        if (pack) {
            scope in = {list.in->arguments, list.in->outer};
            for (tree rest = pack->b; rest && goes_on && may_go_on(s); rest = rest->b, in.element++)
                goes_on = visit(s, resolve((term){item->a, &in}), data);
        } else if (item->kind == NODE_PACK) {
            goes_on = each_item(s, (term){item->b, list.in}, visit, data);
        } else {
            goes_on = visit(s, part(list, item), data);
        }
    }
    s->depth--;
    return goes_on;
}

/* ---- Spelling ---- */

static bool spell_item(speller *s, term item, void *count)
{
    text_add(&s->out, (*(size_t *)count)++ ? ", " : "");
    spell(s, item);
    return true;
}

static void spell_list(speller *s, const char *brackets, term list)
{
    text_append(&s->out, brackets, 1);
    each_item(s, list, spell_item, &(size_t){0});
    text_append(&s->out, brackets + 1, 1);
}

static void spell_parameters(speller *s, term list)
{
    spell_list(s, "()", (term){is_word(list.node->a, "void") ? NULL : list.node, list.in});
}

static void spell_word(speller *s, tree node)
{
    if (is_anonymous(node->word))
        text_add(&s->out, s->names_anonymous ? "(anonymous)" : "");
    else if (!is_file_scope(node->word))
        text_append(&s->out, node->word, node->length);
}

static void spell_nested(speller *s, term t)
{
    size_t start = s->out.length;
    spell(s, part(t, t.node->a));
    size_t end = s->out.length;
    text_add(&s->out, end > start ? "::" : "");
    size_t rest = s->out.length;
    spell(s, part(t, t.node->b));
    if (s->out.length == rest && rest > end)
        s->out.data[s->out.length = end] = '\0';
}

static void spell_literal(speller *s, term t)
{
    tree type = part(t, t.node->a).node;
    size_t is_negative = t.node->length && *t.node->word == 'n';
    if (is_word(type, "bool"))
        text_add(&s->out, *t.node->word == '0' ? "false" : "true");
    else if (is_word(type, "nullptr_t"))
        text_add(&s->out, "nullptr");
    else
        text_format(&s->out, "%s%.*s", is_negative ? "-" : "", (int)(t.node->length - is_negative),
                    t.node->word + is_negative);
}

static void spell_name(speller *s, term t)
{
    tree node = t.node;
    switch (node->kind) {
    case NODE_WORD:
        spell_word(s, node);
        break;
    case NODE_NESTED:
        spell_nested(s, t);
        break;
    case NODE_TEMPLATE:
        spell(s, part(t, node->a));
        spell_list(s, "<>", (term){node->b, t.in});
        break;
    case NODE_ENCODING: {
        scope own = scope_of(node, t.in);
        spell(s, part(t, node->a));
        if (node->b)
            spell_parameters(s, (term){node->b, &own});
        break;
    }
    case NODE_UNNAMED:
        text_add(&s->out, node->b ? "{lambda" : "{unnamed type");
        if (node->b)
            spell_parameters(s, (term){node->b});
        text_format(&s->out, "#%zu}", node->number + 1);
        break;
    case NODE_LITERAL:
        spell_literal(s, t);
        break;
    case NODE_ADDRESS:
        text_add(&s->out, "&");
        spell(s, part(t, node->a->kind == NODE_ENCODING ? node->a->a : node->a));
        break;
    default:
        text_add(&s->out, node->kind == NODE_PARAMETER ? "auto" : "?");
    }
}

static bool is_compound(term t)
{
    return t.node->kind >= NODE_QUALIFIED;
}

/* The type under its qualifiers, and if `through_arrays`, under its extents. */
static term bare(speller *s, term t, bool through_arrays)
{
    while ((t.node->kind == NODE_QUALIFIED || (through_arrays && t.node->kind == NODE_ARRAY)) &&
           may_go_on(s))
        t = part(t, t.node->a);
    return t;
}

static bool needs_parentheses(speller *s, term pointer)
{
    node_kind target = bare(s, part(pointer, pointer.node->a), false).node->kind;
    return target == NODE_ARRAY || target == NODE_FUNCTION;
}

/* C writes a type around the declared name: "float(*" on its left and ")[4]" on its right. */
static void spell_left(speller *s, term t)
{
    if (!may_go_on(s))
        return;
    s->depth++;
    tree node = t.node;
    bool is_qualified = node->kind == NODE_QUALIFIED && node->length;
    bool follows = is_qualified && bare(s, t, true).node->kind == NODE_POINTER;
    if (is_qualified && !follows)
        text_format(&s->out, "%s ", node->word);
    if (is_compound(t))
        spell_left(s, part(t, node->a));
    else
        spell_name(s, t);
    if (follows)
        text_format(&s->out, " %s", node->word);
    if (node->kind == NODE_POINTER) {
        text_add(&s->out, needs_parentheses(s, t) ? "(" : node->b ? " " : "");
        if (node->b)
            spell(s, part(t, node->b));
        text_add(&s->out, node->word);
    }
    s->depth--;
}

static void spell(speller *s, term t)
{
    spell_left(s, t);
    s->depth++;
    for (; is_compound(t) && may_go_on(s); t = part(t, t.node->a)) {
        if (t.node->kind == NODE_POINTER && needs_parentheses(s, t))
            text_add(&s->out, ")");
        if (t.node->kind == NODE_FUNCTION)
            spell_list(s, "()", (term){t.node->b, t.in});
        if (t.node->kind == NODE_ARRAY) {
            text_add(&s->out, "[");
            spell(s, part(t, t.node->b));
            text_add(&s->out, "]");
        }
    }
    s->depth--;
}

/* Returns NULL if that took too long, or if memory ran out. */
static char *spelling_of(speller *s, term t)
{
    s->out.length = 0;
    text_add(&s->out, "");
    spell(s, t);
    char *copy = may_go_on(s) ? strndup(text_string(&s->out), s->out.length) : NULL;
    s->out.failed |= !copy && may_go_on(s);
    return copy;
}

/* ---- Parameters ---- */

/* Whether the symbol tells which type this is. It does not for `typename T::size_type`. */
static bool is_known(term t)
{
    tree name = t.node->kind == NODE_TEMPLATE ? t.node->a : t.node;
    return name->kind == NODE_NESTED
               ? !name->is_dependent
               : name->kind != NODE_EXPRESSION && name->kind != NODE_EXPANSION &&
                     (name->kind != NODE_PARAMETER || name != t.node);
}

typedef struct {
    demangled_type *next, *end;
} parameter_slots;

static bool describe_parameter(speller *s, term type, void *data)
{
    parameter_slots *slots = data;
    /* A pack of unknown length would shift the parameters after it. */
    if (slots->next == slots->end || type.node->kind == NODE_EXPANSION)
        return false;
    demangled_type found = {0};
    term base = bare(s, type, true);
    for (; base.node->kind == NODE_POINTER && !base.node->b && may_go_on(s);
         base = bare(s, part(base, base.node->a), true))
        if (!found.indirections++)
            found.is_reference = *base.node->word == '&';
    if (is_known(base) || found.indirections) {
        bool is_named = is_known(base) && base.node->kind != NODE_FUNCTION;
        found.base = is_named ? spelling_of(s, base) : strdup("");
        found.spelling = found.base ? spelling_of(s, type) : NULL;
        s->out.failed |= !is_named && !found.base;
    }
    if (found.spelling)
        *slots->next = found;
    else
        free(found.base);
    slots->next++;
    return true;
}

static pk_status describe_parameters(term list, demangled_type *types, size_t count)
{
    speller s = {.names_anonymous = true};
    if (count)
        each_item(&s, list, describe_parameter, &(parameter_slots){types, types + count});
    pk_status status = text_status(&s.out);
    text_free(&s.out);
    return status;
}

pk_status demangle_parameters(const char *symbol, demangled_type *types, size_t count)
{
    demangle_tree read;
    pk_status status = demangle_read(symbol, &read);
    tree function = read.root ? item_at(scope_of(read.root, NULL).arguments, 0) : NULL;
    if (function && function->kind == NODE_FUNCTION)
        status = describe_parameters((term){function->b}, types, count);
    free(read.nodes);
    return status;
}

pk_status demangle_symbol(const char *symbol, char **name, demangled_type *types, size_t count)
{
    demangle_tree read;
    speller s = {0};
    pk_status status = demangle_read(symbol, &read);
    *name = read.root ? spelling_of(&s, (term){read.root->a}) : NULL;
    if (!*name || !**name) {
        free(*name);
        *name = strdup(symbol);
    }
    if (!*name || s.out.failed) {
        status = error_no_memory();
    } else if (read.root) {
        scope own = scope_of(read.root, NULL);
        status = describe_parameters((term){read.root->b, &own}, types, count);
    }
    text_free(&s.out);
    free(read.nodes);
    return status;
}

/* If an anonymous namespace or a file scope is named here, returns the end of its name; else
 * NULL. */
static const char *skip_private_scope(const char *at)
{
    char *name;
    size_t length = isdigit((unsigned char)*at) ? strtoul(at, &name, 10) : 0;
    return length && (is_anonymous(name) || is_file_scope(name)) && strnlen(name, length) == length
               ? name + length
               : NULL;
}

bool demangle_same_symbol(const char *a, const char *b)
{
    while (*a && *b) {
        const char *rest_of_a = skip_private_scope(a), *rest_of_b = skip_private_scope(b);
        if (rest_of_a && rest_of_b) {
            a = rest_of_a;
            b = rest_of_b;
        } else if (*a++ != *b++) {
            return false;
        }
    }
    return *a == *b;
}
