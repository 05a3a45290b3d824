/* demangle_tree.c: reads the grammar of the Itanium C++ ABI's symbols.
 *
 * Invariant: `seen` lists every substitutable component so far, in the ABI's order. After a failure
 * the text seems to have ended, so every rule returns soon. */
#include "compile/types/demangle_tree.h"

#include "core/text.h"
#include "core/value.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 256, NODES_PER_CHARACTER = 3 };

typedef const demangle_node *tree;

typedef struct {
    const char *at;
    demangle_node *nodes, *nodes_end;
    tree *seen;
    size_t seen_count, seen_limit;
    unsigned depth;
    bool failed;
} reader;

static const struct {
    const char *code, *name;
} builtins[] =
    {
        {"v", "void"},
        {"b", "bool"},
        {"c", "char"},
        {"a", "signed char"},
        {"h", "unsigned char"},
        {"s", "short"},
        {"t", "unsigned short"},
        {"i", "int"},
        {"j", "unsigned int"},
        {"l", "long"},
        {"m", "unsigned long"},
        {"x", "long long"},
        {"y", "unsigned long long"},
        {"n", "__int128"},
        {"o", "unsigned __int128"},
        {"f", "float"},
        {"d", "double"},
        {"e", "long double"},
        {"g", "__float128"},
        {"w", "wchar_t"},
        {"z", "..."},
        {"Du", "char8_t"},
        {"Ds", "char16_t"},
        {"Di", "char32_t"},
        {"Dn", "nullptr_t"},
        {"Da", "auto"},
        {"Dc", "decltype(auto)"},
        {"Dh", "__fp16"},
        {"DF16_", "_Float16"},
        {"DF16b", "__bf16"},
},
  abbreviations[] = {
      {"a", "std::allocator"}, {"b", "std::basic_string"}, {"s", "std::string"},
      {"i", "std::istream"},   {"o", "std::ostream"},      {"d", "std::iostream"},
};

/* The operators, by what follows them in an expression: e is an expression, t a type, n an
 * unresolved name, and E any number of expressions up to an 'E'. */
static const struct {
    const char *codes, *operands;
} operators[] = {
    {"ps ng ad de co nt pp_ mm_ pp mm sz az te nx sp sZ tw dl da aw", "e"},
    {"pl mi ml dv rm an or eo aS pL mI mL dV rM aN oR eO ls rs lS rS eq ne lt gt le ge ss aa oo cm "
     "pm ix ds",
     "ee"},
    {"qu", "eee"},
    {"st at ti", "t"},
    {"dc sc cc rc", "te"},
    {"dt pt", "en"},
    {"cl il", "E"},
    {"tl", "tE"},
    {"di", "ne"},
    {"tr", ""},
};

static tree read_type(reader *);
static tree read_expression(reader *);
static tree read_encoding(reader *);
static tree read_name(reader *);

static tree fail(reader *r)
{
    static const demangle_node nothing = {NODE_WORD, ""};
    r->failed = true;
    r->at = "";
    return &nothing;
}

static bool take(reader *r, const char *code)
{
    return string_take(&r->at, code);
}

static void require(reader *r, const char *code)
{
    if (!take(r, code))
        fail(r);
}

static bool is_at(const reader *r, const char *characters)
{
    return *r->at && strchr(characters, *r->at);
}

static tree make(reader *r, demangle_node node)
{
    if (r->nodes == r->nodes_end)
        return fail(r);
    node.is_dependent = node.kind == NODE_PARAMETER || node.kind == NODE_EXPRESSION ||
                        (node.kind != NODE_ENCODING && node.kind != NODE_UNNAMED &&
                         ((node.a && node.a->is_dependent) || (node.b && node.b->is_dependent)));
    *r->nodes = node;
    return r->nodes++;
}

static tree join(reader *r, node_kind kind, tree a, tree b)
{
    return make(r, (demangle_node){kind, .a = a, .b = b});
}

static tree word(reader *r, const char *name)
{
    return make(r, (demangle_node){NODE_WORD, name, strlen(name)});
}

static tree remember(reader *r, tree component)
{
    if (r->seen_count == r->seen_limit)
        return fail(r);
    return r->seen[r->seen_count++] = component;
}

static tree descend(reader *r, tree (*rule)(reader *))
{
    tree found = ++r->depth <= MAX_DEPTH ? rule(r) : fail(r);
    r->depth--;
    return found;
}

#define DIGITS "0123456789"

/* index := [NUMBER] '_', which counts 0, 1, 2 as "_", "0_", "1_" */
static size_t read_index(reader *r, size_t base)
{
    size_t index = 0;
    bool is_first = *r->at == '_';
    for (; is_at(r, base == 10 ? DIGITS : DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"); r->at++)
        index = index * base + (size_t)(*r->at <= '9' ? *r->at - '0' : *r->at - 'A' + 10);
    require(r, "_");
    return index + !is_first;
}

/* Reads items up to an 'E', which it leaves, or up to the end of the symbol. */
static tree read_items(reader *r, tree (*rule)(reader *))
{
    demangle_node *first = r->nodes, *last = NULL;
    while (*r->at && !is_at(r, "E.$") && !string_after(r->at, "RE") && !string_after(r->at, "OE")) {
        tree item = descend(r, rule);
        demangle_node *cell = r->nodes;
        join(r, NODE_LIST, item, NULL);
        if (r->failed)
            break;
        if (last)
            last->b = cell;
        else
            first = cell;
        first->is_dependent |= cell->is_dependent;
        last = cell;
    }
    return last ? first : NULL;
}

static tree read_list(reader *r, tree (*rule)(reader *))
{
    tree list = read_items(r, rule);
    r->at += is_at(r, "RO"); /* of a member function */
    require(r, "E");
    return list;
}

/* ---- Names ---- */

/* source-name := LENGTH CHARACTERS */
static tree read_identifier(reader *r)
{
    char *name;
    size_t length = is_at(r, DIGITS) ? strtoul(r->at, &name, 10) : 0;
    if (!length || strnlen(name, length) < length)
        return fail(r);
    r->at = name + length;
    return make(r, (demangle_node){NODE_WORD, name, length});
}

/* Takes an operator's code, and returns what follows it; or NULL. */
static const char *take_operator(reader *r)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        for (const char *code = operators[i].codes; *code; code += *code == ' ') {
            size_t length = strcspn(code, " ");
            if (strncmp(r->at, code, length) == 0) {
                r->at += length;
                return operators[i].operands;
            }
            code += length;
        }
    }
    return NULL;
}

/* A constructor, a destructor or an operator. It can only be the scope of a local type, so it is
 * not spelled out. */
static tree read_special_name(reader *r)
{
    if (is_at(r, "CD") && r->at[1] >= '0' && r->at[1] <= '5') {
        r->at += 2;
        return make(r, (demangle_node){NODE_WORD, "constructor", strlen("constructor"), true});
    }
    bool converts = take(r, "cv");
    if (converts)
        read_type(r);
    else if (!take_operator(r) && !take(r, "nw") && !take(r, "na"))
        return fail(r);
    return make(r, (demangle_node){NODE_WORD, "operator", strlen("operator"), converts});
}

/* unqualified := (['L'] source-name | 'Ul' type+ 'E' index | 'Ut' index | special) abi-tag* */
static tree read_unqualified(reader *r)
{
    tree name;
    take(r, "L");
    bool is_lambda = take(r, "Ul");
    if (is_lambda || take(r, "Ut")) {
        tree parameters = is_lambda ? read_list(r, read_type) : NULL;
        name = make(r, (demangle_node){NODE_UNNAMED, .number = read_index(r, 10), .b = parameters});
    } else {
        name = is_at(r, DIGITS) ? read_identifier(r) : read_special_name(r);
    }
    while (take(r, "B"))
        read_identifier(r);
    return name;
}

/* substitution := 'S' (index | LETTER), with the 'S' taken */
static tree read_substitution(reader *r)
{
    for (size_t i = 0; i < COUNT_OF(abbreviations); i++)
        if (take(r, abbreviations[i].code))
            return word(r, abbreviations[i].name);
    size_t index = read_index(r, 36);
    return index < r->seen_count ? r->seen[index] : fail(r);
}

/* argument := 'X' expression 'E' | 'J' argument* 'E' | literal | type */
static tree read_argument(reader *r)
{
    if (take(r, "J") || take(r, "I"))
        return join(r, NODE_PACK, NULL, read_list(r, read_argument));
    if (!take(r, "X"))
        return *r->at == 'L' ? read_expression(r) : read_type(r);
    tree value = read_expression(r);
    require(r, "E");
    return value;
}

static tree with_arguments(reader *r, tree name)
{
    return take(r, "I") ? join(r, NODE_TEMPLATE, name, read_list(r, read_argument)) : name;
}

/* Reads a template parameter or a decltype, if one comes next. Otherwise returns NULL. */
static tree read_placeholder(reader *r)
{
    if (take(r, "T"))
        return make(r, (demangle_node){NODE_PARAMETER, .number = read_index(r, 10)});
    if (!take(r, "DT") && !take(r, "Dt"))
        return NULL;
    read_list(r, read_expression);
    return join(r, NODE_EXPRESSION, NULL, NULL);
}

/* nested := 'N' QUALIFIERS ['St' | substitution | placeholder] (unqualified | arguments)+ 'E' */
static tree read_nested(reader *r)
{
    r->at += strspn(r->at, "rVKRO");
    bool is_new = *r->at != 'S';
    tree name = take(r, "St") ? word(r, "std") : take(r, "S") ? read_substitution(r) : NULL;
    name = name ? name : read_placeholder(r);
    for (; !r->failed && !(name && take(r, "E")); is_new = true) {
        if (name && is_new)
            remember(r, name);
        take(r, "M"); /* a lambda in the initialiser of a member */
        if (name && *r->at == 'I')
            name = with_arguments(r, name);
        else
            name = name ? join(r, NODE_NESTED, name, read_unqualified(r)) : read_unqualified(r);
    }
    return r->failed ? fail(r) : name;
}

/* local := 'Z' encoding 'E' ['d' index] name [discriminator], with the 'Z' taken */
static tree read_local(reader *r)
{
    tree function = descend(r, read_encoding);
    require(r, "E");
    if (*r->at == 'd' && r->at[1] && strchr("_" DIGITS, r->at[1]) && take(r, "d"))
        read_index(r, 10);
    size_t first = r->seen_count;
    tree name = descend(r, read_name);
    /* The prefixes of that name are local too. */
    for (tree prefix = name; prefix->kind == NODE_NESTED || prefix->kind == NODE_TEMPLATE;) {
        prefix = prefix->a;
        for (size_t i = first; i < r->seen_count; i++)
            if (r->seen[i] == prefix)
                r->seen[i] = join(r, NODE_NESTED, function, prefix);
    }
    if (take(r, "__"))
        read_index(r, 10);
    else if (*r->at == '_' && r->at[1] && strchr(DIGITS, r->at[1]))
        r->at += 2;
    return join(r, NODE_NESTED, function, name);
}

/* name := nested | local | (['St'] unqualified | substitution) [arguments]
 * The whole name is not remembered, because a function's is not substitutable. */
static tree read_name(reader *r)
{
    if (take(r, "N"))
        return read_nested(r);
    if (take(r, "Z"))
        return read_local(r);
    tree scope = take(r, "St") ? word(r, "std") : NULL;
    if (!scope && take(r, "S"))
        return with_arguments(r, read_substitution(r));
    tree name = scope ? join(r, NODE_NESTED, scope, read_unqualified(r)) : read_unqualified(r);
    return *r->at == 'I' ? with_arguments(r, remember(r, name)) : name;
}

/* Only a template has its result in its symbol, unless it is a constructor or a conversion. */
static bool has_result(tree name)
{
    while (name->kind == NODE_NESTED)
        name = name->b;
    if (name->kind != NODE_TEMPLATE)
        return false;
    tree last = name->a->kind == NODE_NESTED ? name->a->b : name->a;
    return last->kind != NODE_WORD || !last->number;
}

/* encoding := name [[type] type+] */
static tree read_signature(reader *r, tree name)
{
    if (*r->at && *r->at != 'E' && has_result(name))
        read_type(r);
    return join(r, NODE_ENCODING, name, read_items(r, read_type));
}

static tree read_encoding(reader *r)
{
    return read_signature(r, read_name(r));
}

/* ---- Expressions ---- */

/* literal := 'L' ('_Z' encoding | type VALUE) 'E', with the 'L' taken */
static tree read_literal(reader *r)
{
    tree value;
    if (take(r, "_Z")) {
        value = read_encoding(r);
    } else {
        tree type = read_type(r);
        size_t length = strcspn(r->at, "E");
        value = make(r, (demangle_node){NODE_LITERAL, r->at, length, .a = type});
        r->at += r->failed ? 0 : length;
    }
    require(r, "E");
    return value;
}

/* simple-id := (source-name | 'on' operator | 'dn' type) [arguments] */
static tree read_simple_id(reader *r)
{
    if (take(r, "dn") && !is_at(r, DIGITS))
        return read_type(r);
    return with_arguments(r, take(r, "on") ? read_special_name(r) : read_identifier(r));
}

/* unresolved := ['sr' (type | ['N' type] simple-id* 'E')] simple-id */
static void read_unresolved(reader *r)
{
    if (take(r, "sr")) {
        bool has_levels = is_at(r, "N" DIGITS);
        if (take(r, "N") || !has_levels)
            read_type(r);
        if (has_levels)
            read_list(r, read_simple_id);
    }
    read_simple_id(r);
}

/* Takes the start of an expression that has no row in `operators`, and returns what follows it. */
static const char *take_unusual(reader *r)
{
    if (take(r, "cv")) {
        read_type(r);
        return take(r, "_") ? "E" : "e";
    }
    if (take(r, "sP")) {
        read_list(r, read_argument);
        return "";
    }
    if (*r->at != 'f' || !r->at[1])
        return "n";
    char form = r->at[1];
    r->at += 2;
    if (form != 'p' && !is_at(r, DIGITS)) /* a fold */
        return !take_operator(r) ? "n" : form == 'l' || form == 'r' ? "e" : "ee";
    if (!take(r, "T")) { /* a function's parameter, other than `this` */
        r->at += strspn(r->at, DIGITS "prVK");
        require(r, "_");
    }
    return "";
}

/* Only an address and a literal have a value here. Others are read to keep `seen` right. */
static tree read_expression(reader *r)
{
    if (take(r, "L"))
        return read_literal(r);
    if (*r->at == 'T')
        return read_placeholder(r);
    if (take(r, "adL"))
        return join(r, NODE_ADDRESS, descend(r, read_literal), NULL);
    take(r, "gs");
    const char *operands = take_operator(r);
    for (operands = operands ? operands : take_unusual(r); *operands; operands++) {
        if (*operands == 'E')
            read_list(r, read_expression);
        else if (*operands == 'n' && *r->at != 'L')
            read_unresolved(r);
        else
            descend(r, *operands == 't' ? read_type : read_expression);
    }
    return join(r, NODE_EXPRESSION, NULL, NULL);
}

/* ---- Types ---- */

static tree wrap(reader *r, node_kind kind, const char *mark, tree outer)
{
    return make(r, (demangle_node){kind, mark, strlen(mark), .a = read_type(r), .b = outer});
}

/* qualified := ['r'] ['V'] ['K'] type */
static tree read_qualified(reader *r)
{
    static const char *const words[2][2] = {{"", "const"}, {"volatile", "const volatile"}};
    take(r, "r");
    bool is_volatile = take(r, "V");
    return wrap(r, NODE_QUALIFIED, words[is_volatile][take(r, "K")], NULL);
}

/* array := 'A' [DIGITS | expression] '_' type, with the 'A' taken */
static tree read_array(reader *r)
{
    size_t length = strspn(r->at, DIGITS);
    tree extent = length || *r->at == '_' ? make(r, (demangle_node){NODE_WORD, r->at, length})
                                          : read_expression(r);
    r->at += r->failed ? 0 : length;
    require(r, "_");
    return wrap(r, NODE_ARRAY, "", extent);
}

/* function := ['Do'] 'F' ['Y'] type type+ 'E', with the 'F' taken */
static tree read_function(reader *r)
{
    take(r, "Y");
    tree result = read_type(r);
    return join(r, NODE_FUNCTION, result, read_list(r, read_type));
}

static tree read_compound(reader *r)
{
    if (is_at(r, "rVK"))
        return read_qualified(r);
    if (is_at(r, "PRO")) {
        char code = *r->at++;
        return wrap(r, NODE_POINTER, code == 'P' ? "*" : code == 'R' ? "&" : "&&", NULL);
    }
    if (take(r, "M"))
        return wrap(r, NODE_POINTER, "::*", read_type(r));
    if (take(r, "A") || take(r, "Dv"))
        return read_array(r);
    if (take(r, "F") || take(r, "DoF"))
        return read_function(r);
    if (take(r, "Dp"))
        return wrap(r, NODE_EXPANSION, "", NULL);
    if (take(r, "u")) /* a compiler's own type, or a trait such as __remove_cv(T) */
        return (read_simple_id(r), join(r, NODE_EXPRESSION, NULL, NULL));
    tree placeholder = read_placeholder(r);
    if (!placeholder)
        return is_at(r, "NZSLU" DIGITS) ? read_name(r) : fail(r);
    return *r->at == 'I' ? with_arguments(r, remember(r, placeholder)) : placeholder;
}

static tree read_any_type(reader *r)
{
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        if (take(r, builtins[i].code))
            return word(r, builtins[i].name);
    if (string_after(r->at, "St") || !take(r, "S"))
        return remember(r, read_compound(r));
    tree repeated = read_substitution(r);
    return *r->at == 'I' ? remember(r, with_arguments(r, repeated)) : repeated;
}

static tree read_type(reader *r)
{
    return descend(r, read_any_type);
}

pk_status demangle_read(const char *symbol, demangle_tree *out)
{
    size_t length = strlen(symbol) + 1, limit = NODES_PER_CHARACTER * length;
    *out = (demangle_tree){.nodes = malloc(limit * sizeof *out->nodes)};
    tree *seen = (tree *)calloc(length, sizeof(const demangle_node *));
    if (out->nodes && seen) {
        reader r = {symbol, out->nodes, out->nodes + limit, seen, .seen_limit = length};
        tree name = take(&r, "_Z") ? read_name(&r) : fail(&r);
        tree root = r.failed ? NULL : read_signature(&r, name);
        out->root = root && root->kind == NODE_ENCODING ? root : NULL;
    }
    free((void *)seen);
    return out->nodes && seen ? PK_OK : error_no_memory();
}
