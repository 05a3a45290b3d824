/* generate.c: writes the part of a kernel that is particular to one form.
 *
 * In that code, `a` has the arguments and the reductions, xN is slot N, and vN is step N. */
#include "ops/codegen/generate.h"

#include "ops/nn/linear.h"

#include "operation_texts.inc"

#include <string.h>

static const char *const reach_names[] = {"STRIDED", "PACKED", "REPEATED", "SINGLE"};

/* ---- Expressions ---- */

static pk_type type_of_value(const kernel_form *form, size_t number)
{
    const step *s = &form->steps[number];
    return step_is_long(s) ? form->slots[s->slot].type : s->type;
}

static void add_value(const kernel_form *form, size_t number, text *out)
{
    text_format(out, step_is_long(&form->steps[number]) ? "a.r%zu.value" : "v%zu", number);
}

static void add_operand(const kernel_form *form, const step *s, size_t nth, text *out)
{
    type_rule rule = operations[s->op].rule;
    unsigned work = rule == RULE_CHOICE && nth == 0  ? PK_TYPE_BOOL
                    : rule == RULE_SCALE && nth == 1 ? NO_TYPE
                                                     : s->work;
    if (rule == RULE_COMPARE && work == NO_TYPE && nth == 1) {
        text_add(out, "0");
        return;
    }
    if (rule == RULE_COMPARE && work == NO_TYPE) {
        text_add(out, "order(");
        add_value(form, s->args[0], out);
        text_add(out, ", ");
        nth = 1;
    } else if (work == NO_TYPE || work == type_of_value(form, s->args[nth])) {
        text_add(out, "(");
    } else {
        text_format(out, "t_%s::from(", pk_type_name(work));
    }
    add_value(form, s->args[nth], out);
    text_add(out, ")");
}

/* The row's CUDA, with its $ signs filled in. */
static void add_code(const kernel_form *form, const step *s, text *out)
{
    const operation_def *def = &operations[s->op];
    const char *code =
        def->for_integers && !element_is_inexact(s->work) ? def->for_integers : def->for_floats;
    for (const char *sign; (sign = strchr(code, '$')); code = sign + 2) {
        text_append(out, code, (size_t)(sign - code));
        if (sign[1] == 'T')
            text_format(out, "t_%s", pk_type_name(s->type));
        else if (sign[1] == 'D')
            text_add(out, element_is_complex(s->work) ? "Complex<double>" : "double");
        else if (sign[1] == 'W')
            text_format(out, "t_%s::Value", pk_type_name(s->work));
        else
            add_operand(form, s, (size_t)(sign[1] - '1'), out);
    }
    text_add(out, code);
}

/* Adds the slot's offset, without the steps along the loops in `left_out`. */
static void add_offset(const kernel_form *form, size_t slot, unsigned left_out, text *out)
{
    const slot_form *own = &form->slots[slot];
    text_format(out, "(at.template offset<%zu, %s>(g, k)", slot, reach_names[own->reach]);
    for (unsigned loop = 0; loop < FORM_MAX_LOOPS; loop++) {
        if ((own->loops & ~left_out) >> loop & 1)
            text_format(out, " + j%u * (Offset)g.strides[%zu][RANK + %u]", loop, slot, loop);
    }
    text_add(out, ")");
}

static void add_element(const kernel_form *form, size_t slot, text *out)
{
    const slot_form *own = &form->slots[slot];
    if (!own->loops) {
        text_format(out, "x%zu.get(k)", slot);
        return;
    }
    text_format(out, "t_%s::load(%s(a.x%zu + ", pk_type_name(own->type),
                own->packed_loop ? "aligned" : "", slot);
    add_offset(form, slot, own->packed_loop, out);
    text_format(out, own->packed_loop ? ")[j%d])" : ")[0])", own->packed_loop >> 1);
}

/* ---- Phases ---- */

static void add_take(const kernel_form *form, size_t number, unsigned depth, text *out)
{
    const step *s = &form->steps[number];
    if (step_is_long(s))
        text_format(out, "a.r%zu.state = R%zu::take(a.r%zu.state, ", number, number, number);
    else
        text_format(out, "s%zu = R%zu::take(s%zu, ", number, number, number);
    for (size_t i = 0; i < operations[s->op].arity; i++) {
        text_format(out, "%s(R%zu::Item)", i ? " * " : "", number);
        add_operand(form, s, i, out);
    }
    text_format(out, step_is_long(s) ? ", position);\n" : ", j%u);\n", depth);
}

/* Widening a small float and rounding it again would turn every NaN into the same one. So such a
 * load also leaves its bits, for a store that only copies them. */
static bool leaves_bits(const kernel_form *form, const step *s)
{
    return s->op == OP_input && !form->slots[s->slot].loops && element_is_float(s->type) &&
           element_types[s->type].size <= 2;
}

static void add_store(const kernel_form *form, const step *s, text *out)
{
    const step *origin = &form->steps[s->args[0]];
    while (origin->op == OP_cast && origin->type == s->type)
        origin = &form->steps[origin->args[0]];
    if (origin->type == s->type && leaves_bits(form, origin)) {
        text_format(out, "x%u.bits(k) = bits%td;\n", s->slot, origin - form->steps);
        return;
    }
    text_format(out, "x%u.set(k, ", s->slot);
    add_value(form, s->args[0], out);
    text_add(out, ");\n");
}

static void add_displaced(const kernel_form *form, const step *s, text *out)
{
    text_format(out, "t_%s::load(a.x%u[", pk_type_name(s->type), s->slot);
    add_offset(form, s->slot, 0, out);
    text_format(out, " + (Offset)v%u])", s->args[0]);
}

static void add_plain_step(const kernel_form *form, size_t number, text *out)
{
    const step *s = &form->steps[number];
    if (leaves_bits(form, s))
        text_format(out, "const auto bits%zu = x%u.bits(k);\n", number, s->slot);
    text_format(out, "const auto v%zu = ", number);
    if (s->op != OP_input)
        text_format(out, "t_%s::from", pk_type_name(s->type));
    text_add(out, "(");
    if (s->op == OP_input)
        add_element(form, s->slot, out);
    else if (s->op == OP_displaced)
        add_displaced(form, s, out);
    else if (s->op == OP_index)
        add_offset(form, s->slot, 0, out);
    else if (s->op == OP_linear)
        text_format(out, "a.products[%u]", s->slot);
    else if (s->op == OP_number)
        text_format(out, s->type == PK_TYPE_FLOAT32 ? "__uint_as_float(a.n%u)" : "a.n%u", s->slot);
    else
        add_code(form, s, out);
    text_add(out, ");\n");
}

static void add_steps(const kernel_form *form, size_t first, size_t end, text *out)
{
    unsigned lengths[FORM_MAX_LOOPS] = {0}, depth = 0;
    for (size_t i = first; i < end; i++) {
        const step *s = &form->steps[i];
        if (s->op == OP_loop) {
            text_format(out,
                        "auto s%u = R%u::start();\n#pragma unroll\n"
                        "for (int j%u = 0; j%u < %u; j%u++) {\n",
                        s->args[0], s->args[0], depth, depth, s->slot, depth);
            lengths[depth++] = s->slot;
        } else if (s->op == OP_store) {
            add_store(form, s, out);
        } else if (step_is_long(s)) {
            add_take(form, i, 0, out);
        } else if (operation_reduces(s->op) && depth) {
            add_take(form, i, --depth, out);
            text_format(out, "}\nconst auto v%zu = t_%s::from(R%zu::finish(s%zu, %u));\n", i,
                        pk_type_name(s->type), i, i, lengths[depth]);
        } else {
            add_plain_step(form, i, out);
        }
    }
}

/* Adds the method that loads or stores the packs of these slots. */
static void add_transfers(const char *method, uint64_t slots, text *out)
{
    text_format(out, "INLINE void %s(Kernel &a, const Geometry &g, const Places<N> &at)\n{\n",
                method);
    for (; slots; slots &= slots - 1)
        text_format(out, "x%d.%s(a.x%d, g, at);\n", __builtin_ctzll(slots), method,
                    __builtin_ctzll(slots));
    text_add(out, "}\n");
}

static void add_phase(const kernel_form *form, size_t first, size_t end, text *out)
{
    uint64_t loaded = 0, stored = 0;
    for (const step *s = form->steps + first; s < form->steps + end; s++) {
        if (s->op == OP_input && !form->slots[s->slot].loops)
            loaded |= UINT64_C(1) << s->slot;
        if (s->op == OP_store)
            stored |= UINT64_C(1) << s->slot;
    }
    text_format(out, "template <int N> struct Phase%zu {\n", first);
    for (size_t slot = 0; slot < form->slot_count; slot++) {
        if ((loaded | stored) >> slot & 1)
            text_format(out, "Elements<t_%s, %zu, %s, N> x%zu;\n",
                        pk_type_name(form->slots[slot].type), slot,
                        reach_names[form->slots[slot].reach], slot);
    }
    add_transfers("load", loaded, out);
    add_transfers("store", stored, out);
    text_add(out, "INLINE void compute(Kernel &a, const Geometry &g, const Places<N> &at, int k, "
                  "Index position)\n{\n");
    add_steps(form, first, end, out);
    text_add(out, "}\n};\n");
}

static size_t end_of_phase(const kernel_form *form, size_t first)
{
    while (first < form->step_count && form->steps[first].op != OP_phase)
        first++;
    return first;
}

/* ---- Kernels ---- */

/* Declares the slots and the numbers, each followed by `end`. */
static void add_arguments(const kernel_form *form, const char *end, text *out)
{
    for (size_t slot = 0; slot < form->slot_count; slot++) {
        unsigned type = form->slots[slot].type;
        text_format(out, "t_%s::Stored *x%zu%s",
                    pk_type_name(type == NO_TYPE ? PK_TYPE_INT64 : type), slot, end);
    }
    for (const step *s = form->steps; s < form->steps + form->step_count; s++) {
        if (s->op == OP_number)
            text_format(out, "%s n%u%s",
                        element_is_float(s->type) && s->type != PK_TYPE_FLOAT32 ? "double" : "u64",
                        s->slot, end);
    }
}

static void add_state(const kernel_form *form, text *out)
{
    for (size_t i = 0; i < form->step_count; i++) {
        if (!operation_reduces(form->steps[i].op))
            continue;
        text_add(out, "typedef ");
        add_code(form, &form->steps[i], out);
        text_format(out, " R%zu;\n", i);
    }
    text_add(out, "struct Kernel {\n");
    add_arguments(form, ";\n", out);
    for (size_t i = 0, nth = 0; i < form->step_count; i++) {
        const step *s = &form->steps[i];
        if (step_is_long(s))
            text_format(out, "Reduction<%zu, R%zu, t_%s, t_%s, %u> r%zu;\n", nth++, i,
                        pk_type_name(s->type), pk_type_name(type_of_value(form, i)), s->slot, i);
    }
    text_add(out, form_is_linear(&form->linear) ? "float products[MATRICES];\n};\n" : "};\n");
}

static void open_kernel(const kernel_form *form, const char *name, text *out)
{
    bool is_linear = form_is_linear(&form->linear);
    text_format(out, "extern \"C\" __global__ void __launch_bounds__(BLOCK%s) %s(char *partials, ",
                is_linear ? ", RESIDENT_BLOCKS" : "", name);
    add_arguments(form, ", ", out);
    text_format(out, "const Geometry g%s)\n{\nKernel a{", is_linear ? ", const LinearShape s" : "");
    for (size_t slot = 0; slot < form->slot_count; slot++)
        text_format(out, "x%zu, ", slot);
    for (size_t number = 0; number < form->number_count; number++)
        text_format(out, "n%zu, ", number);
    text_add(out, form_reduces(form) ? "};\nShare my(g);\n" : "};\n");
}

static void add_reducing_kernels(const kernel_form *form, const char *const names[2], text *out)
{
    const step *steps = form->steps;
    open_kernel(form, names[0], out);
    for (size_t first = 0, end; first < form->step_count; first = end + 1) {
        end = end_of_phase(form, first);
        for (size_t i = first; i < end; i++) {
            if (step_is_long(&steps[i]))
                text_format(out, "a.r%zu.start();\n", i);
        }
        text_format(out, "traverse<Phase%zu>(a, g, my);\n", first);
        for (size_t i = first; i < end; i++) {
            if (step_is_long(&steps[i]))
                text_format(out, "a.r%zu.conclude<%s>(x%u, partials, g, my);\n", i,
                            end < form->step_count ? "true" : "false", steps[i].slot);
        }
    }
    text_add(out, "}\n");
    open_kernel(form, names[1], out);
    /* A kernel with phases is never split into parts. */
    for (size_t i = 0; end_of_phase(form, 0) == form->step_count && i < form->step_count; i++) {
        if (step_is_long(&steps[i]))
            text_format(out, "a.r%zu.merge(x%u, partials, g, my);\n", i, steps[i].slot);
    }
    text_add(out, "}\n");
}

static void add_linear_constants(const linear_form *f, text *out)
{
    text_format(out,
                "typedef t_%s Element;\ntypedef t_%s Scale;\n#define USES_MMA %u\n"
                "const int IS_STAGED = %u, HAS_NORM = %u, HAS_GAIN = %u, PRODUCTS = %u, BITS = %u, "
                "TOKENS = %u, MAX_STAGED_TOKENS = %d;\n",
                pk_type_name(f->type), pk_type_name(f->products ? f->scale_type : f->type),
                f->uses_mma, f->is_staged, f->has_norm, f->has_norm && f->gain != NO_SLOT,
                f->products, f->bits, f->products ? f->tokens : 1, LINEAR_MAX_STAGED_TOKENS);
}

static void add_pointer(bool exists, uint8_t slot, text *out)
{
    text_format(out, exists && slot != NO_SLOT ? "x%u, " : "nullptr, ", slot);
}

static void add_linear_kernel(const kernel_form *form, const char *name, text *out)
{
    const linear_form *f = &form->linear;
    open_kernel(form, name, out);
    text_format(out, "linear<Phase0>(a, g, s, {x%u, ", f->input);
    add_pointer(f->has_norm, f->gain, out);
    add_pointer(f->has_norm, f->normalized, out);
    for (size_t i = 0; i < FORM_MAX_PRODUCTS; i++)
        add_pointer(i < f->products, f->weights[i], out);
    for (size_t i = 0; i < FORM_MAX_PRODUCTS; i++)
        add_pointer(i < f->products, f->scales[i], out);
    text_add(out, "});\n}\n");
}

static void add_headers(const kernel_form *form, text *out)
{
    bool has_loops = false, is_random = false, is_complex = false;
    for (const step *s = form->steps; s < form->steps + form->step_count; s++) {
        has_loops |= s->op == OP_loop;
        is_random |= operation_is_random(s->op);
        is_complex |= element_is_complex(s->type);
    }
    text_add(out, (const char *)types_text);
    text_format(out,
                "const int BLOCK = %d, BLOCK_BITS = %d, STATE_BYTES = %d, RANK = %u, KEPT = %u, "
                "SLOTS = %u, LOOPS = %d, WIDTH = %u, UNROLL = %u, RAGGED = %u;\n"
                "typedef %s Index;\ntypedef %s Offset;\n",
                FORM_BLOCK, __builtin_ctz(FORM_BLOCK), REDUCER_STATE_BYTES, form->rank,
                form->kept_rank, form->slot_count, has_loops ? FORM_MAX_LOOPS : 0, form->width,
                form->unroll, form->is_ragged, form->is_wide ? "u64" : "u32",
                form->is_wide ? "i64" : "int");
    text_add(out, (const char *)device_text);
    text_add(out, (const char *)walk_text);
    if (is_complex)
        text_add(out, (const char *)complex_text);
    if (is_random)
        text_add(out, (const char *)random_text);
    if (has_loops || form_reduces(form))
        text_add(out, (const char *)reduce_text);
    if (form_is_linear(&form->linear)) {
        add_linear_constants(&form->linear, out);
        linear_add_source(out);
    }
}

void generate_operation(operation op, pk_type work, pk_type type, text *out)
{
    kernel_form form;
    form.steps[0] = form.steps[1] = (step){.op = OP_input, .type = (uint8_t)work};
    text_add(out, (const char *)device_text);
    if (element_is_complex(work) || element_is_complex(type))
        text_add(out, (const char *)complex_text);
    text_format(out, "INLINE auto operate(t_%s::Value v0, t_%s::Value v1)\n{\nreturn ",
                pk_type_name(work), pk_type_name(work));
    add_code(&form, &(step){{0, 1}, (uint8_t)op, (uint8_t)type, (uint8_t)work}, out);
    text_add(out, ";\n}\n");
}

pk_status generate_source(const kernel_form *form, const char *const names[2], text *out)
{
    add_headers(form, out);
    add_state(form, out);
    for (size_t first = 0; !first || first < form->step_count;
         first = end_of_phase(form, first) + 1)
        add_phase(form, first, end_of_phase(form, first), out);
    if (form_reduces(form)) {
        add_reducing_kernels(form, names, out);
    } else if (form_is_linear(&form->linear)) {
        add_linear_kernel(form, names[0], out);
    } else {
        open_kernel(form, names[0], out);
        text_add(out, "map<Phase0>(a, g);\n}\n");
    }
    return text_status(out);
}

const char *generate_types_source(void)
{
    return (const char *)types_text;
}
