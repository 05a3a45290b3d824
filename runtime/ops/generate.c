/* generate.c: writes the part of a kernel that is particular to one expression. */
#include "ops/generate.h"

#include "operation_texts.inc"

#include <string.h>

static void add_operand(const kernel_key *key, const term *t, size_t nth, text *out)
{
    const term *operand = &key->terms[t->args[nth]];
    type_rule rule = operations[t->op].rule;
    unsigned work = rule == RULE_CHOICE && nth == 0 ? PK_TYPE_BOOL : t->work;
    if (rule == RULE_COMPARE && work == NO_TYPE && nth == 0)
        text_format(out, "order(v%u, v%u)", t->args[0], t->args[1]);
    else if (rule == RULE_COMPARE && work == NO_TYPE)
        text_add(out, "0");
    else if (work == NO_TYPE || work == operand->type)
        text_format(out, "v%u", t->args[nth]);
    else
        text_format(out, "t_%s::from(v%u)", pk_type_name(work), t->args[nth]);
}

/* Whether device code treats a type as a float or as an integer. A new kind needs a column of its
 * own in table.h, and a way to pass its numbers, so this switch has no default. */
static bool uses_float_code(pk_type type)
{
    switch (element_types[type].kind) {
    case PK_KIND_FLOAT:
        return true;
    case PK_KIND_NONE:
    case PK_KIND_BOOL:
    case PK_KIND_UNSIGNED:
    case PK_KIND_SIGNED:
        break;
    }
    return false;
}

/* The row's CUDA, with its $ signs filled in. */
static void add_code(const kernel_key *key, const term *t, text *out)
{
    const operation_def *def = &operations[t->op];
    const char *code =
        def->for_integers && !uses_float_code(t->work) ? def->for_integers : def->for_floats;
    for (const char *sign; (sign = strchr(code, '$')); code = sign + 2) {
        text_append(out, code, (size_t)(sign - code));
        if (sign[1] == 'T')
            text_format(out, "t_%s", pk_type_name(t->type));
        else if (sign[1] == 'W')
            text_format(out, "t_%s::Value", pk_type_name(t->work));
        else
            add_operand(key, t, (size_t)(sign[1] - '1'), out);
    }
    text_add(out, code);
}

static bool is_array(const kernel_key *key, size_t input)
{
    return !(key->inputs[input] & INPUT_IS_NUMBER);
}

/* Declares each input, followed by `end`. */
static void add_inputs(const kernel_key *key, const char *end, text *out)
{
    for (size_t i = 0; i < key->input_count; i++) {
        pk_type type = key->inputs[i] & ~INPUT_IS_NUMBER;
        if (is_array(key, i))
            text_format(out, "const t_%s::Stored *x%zu%s", pk_type_name(type), i, end);
        else
            text_format(out, "%s x%zu%s", uses_float_code(type) ? "double" : "u64", i, end);
    }
}

static void add_loads(const kernel_key *key, text *out)
{
    text_add(out, "\n    template <int N> struct Inputs {\n");
    for (size_t i = 0, number = 1; i < key->input_count; i++) {
        if (!is_array(key, i))
            continue;
        text_format(out, "        Input<t_%s, %zu, %s, N> x%zu;\n", pk_type_name(key->inputs[i]),
                    number, key->class.repeated >> number & 1 ? "true" : "false", i);
        number++;
    }
    text_add(out, "    };\n    template <int N>\n"
                  "    INLINE void load(Inputs<N> &in, const Geometry &g, const Place &at) const\n"
                  "    {\n");
    for (size_t i = 0; i < key->input_count; i++) {
        if (is_array(key, i))
            text_format(out, "        in.x%zu.load(x%zu, g, at);\n", i, i);
    }
    text_add(out, "    }\n");
}

static void add_term(const kernel_key *key, size_t number, text *out)
{
    const term *t = &key->terms[number];
    text_format(out, "        const auto v%zu = ", number);
    if (t->op == OP_input && is_array(key, t->args[0])) {
        text_format(out, "in.x%u[k];\n", t->args[0]);
        return;
    }
    text_format(out, "t_%s::from(", pk_type_name(t->type));
    if (t->op == OP_input)
        text_format(out, "x%u", t->args[0]);
    else
        add_code(key, t, out);
    text_add(out, ");\n");
}

/* For a reduction, the value is what its reducer takes. */
static void add_value(const kernel_key *key, const term *root, text *out)
{
    size_t count = key->term_count - (size_t)operation_reduces(root->op);
    text_add(out, "    template <int N>\n"
                  "    INLINE auto value(const Inputs<N> &in, int k, u64 index) const\n    {\n");
    for (size_t i = 0; i < count; i++)
        add_term(key, i, out);
    text_add(out, "        return ");
    if (count < key->term_count) {
        text_add(out, root->op == OP_dot ? "(Reducer::State)" : "");
        for (size_t i = 0; i < operations[root->op].arity; i++) {
            text_add(out, i ? " * " : "");
            add_operand(key, root, i, out);
        }
    } else {
        text_format(out, root->type == key->stored ? "v%zu" : "Out::from(v%zu)", count - 1);
    }
    text_add(out, ";\n    }\n");
}

static void open_kernel(const char *name, text *out)
{
    text_format(out, "extern \"C\" __global__ void __launch_bounds__(BLOCK) %s(Out::Stored *out, ",
                name);
}

static void add_kernels(const kernel_key *key, bool reduces, const char *const names[2], text *out)
{
    open_kernel(names[0], out);
    text_add(out, reduces ? "Reducer::State *partials, " : "");
    add_inputs(key, ", ", out);
    text_format(out, "const Geometry g)\n{\n    %s, Expression{",
                reduces ? "reduce<Reducer, Result, Out>(out, partials" : "map<Out>(out");
    for (size_t i = 0; i < key->input_count; i++)
        text_format(out, "x%zu, ", i);
    text_add(out, "}, g);\n}\n");
    if (!reduces)
        return;
    open_kernel(names[1], out);
    text_add(out, "const Reducer::State *partials, const Geometry g)\n"
                  "{\n    merge<Reducer, Result, Out>(out, partials, g);\n}\n");
}

static bool draws_random_numbers(const kernel_key *key)
{
    for (size_t i = 0; i < key->term_count; i++) {
        if (key->terms[i].op == OP_uniform || key->terms[i].op == OP_normal)
            return true;
    }
    return false;
}

pk_status generate_source(const kernel_key *key, const char *const names[2], text *out)
{
    const term *root = &key->terms[key->term_count - 1];
    bool reduces = operation_reduces(root->op);
    text_format(
        out, "const int BLOCK = %d, RANK = %u, KEPT = %u, ARRAYS = %u, WIDTH = %u, UNROLL = %u;\n",
        PLAN_BLOCK, key->class.rank, key->class.kept_rank, key->class.array_count, key->class.width,
        plan_unroll(&key->class));
    text_add(out, (const char *)types_text);
    text_add(out, (const char *)device_text);
    if (draws_random_numbers(key))
        text_add(out, (const char *)random_text);
    if (reduces) {
        text_format(out, "%stypedef t_%s Result;\ntypedef ", (const char *)reduce_text,
                    pk_type_name(root->type));
        add_code(key, root, out);
        text_add(out, " Reducer;\n");
    }
    text_format(out, "typedef t_%s Out;\nstruct Expression {\n    ", pk_type_name(key->stored));
    add_inputs(key, "; ", out);
    add_loads(key, out);
    add_value(key, root, out);
    text_add(out, "};\n");
    add_kernels(key, reduces, names, out);
    return text_status(out);
}
