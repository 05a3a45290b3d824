/* The IR of PTX. Its passes are held to naive algorithms on random control-flow graphs. */
#include "ptx/access.h"
#include "ptx/print.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { GRAPHS = 1500, MAX_LABELS = 14, REGISTERS = 3, MAX_BLOCKS = 64, MAX_WRITES = 63 };

#define HEAD ".version 8.0\n.target sm_80\n.address_size 64\n"
#define BIT(i) ((uint64_t)1 << (i))

typedef struct {
    ptx_module *tree;
    ir_module ir;
    ir_function *f;
} kernel;

static void open_module(const char *ptx, kernel *out)
{
    ptx_error error;
    if (!(out->tree = ptx_read(ptx, &error)))
        fail_msg("line %d: %s", error.line, error.message);
    assert_ok(ir_open(&out->ir, out->tree, IR_LAST_PASS));
    assert_ok(ir_function_of(&out->ir, ptx_find(out->tree, "k"), &out->f));
}

/* Frees `body`. */
static void open_body(text *body, kernel *out)
{
    text ptx = {0};
    text_format(&ptx,
                HEAD ".entry k(.param .u64 x, .param .u64 y) {\n"
                     ".reg .b64 %%r<1000000>; .reg .pred %%p;\n%s}",
                text_string(body));
    open_module(text_string(&ptx), out);
    text_free(&ptx);
    text_free(body);
}

static void close_kernel(kernel *k)
{
    ir_close(&k->ir);
    ptx_free(k->tree);
}

static void expect_printed(kernel *k, const char *expected)
{
    text printed = {0};
    assert_ok(ir_print(&k->ir, &printed));
    assert_string_equal(text_string(&printed), expected);
    text_free(&printed);
}

/* ---- Opcodes, blocks and the printer ---- */

static void opcodes_are_decoded(void **state)
{
    (void)state;
    char form[64];
    opcode op = opcode_decode("ld.acquire.gpu.global.L2::128B.v2.f32", form);
    assert_true(op.operation == OP_LD && op.space == SPACE_GLOBAL && op.ordering == ORDER_FENCED);
    assert_true(op.vector == 2 && op.types[0].class == CLASS_F32 && op.result == RESULT_WRITTEN);
    assert_string_equal(op.form, "ld");
    op = opcode_decode("cp.async.ca.shared::cta.global", form);
    assert_true(op.first_space == SPACE_SHARED && op.space == SPACE_GLOBAL);
    op = opcode_decode("cvt.rzi.novel.sat.s8.f16", form);
    assert_true(op.rounding == ROUNDING_ZERO && op.modifiers == (MOD_INTEGRAL | MOD_SAT));
    assert_string_equal(op.form, "cvt.novel");
    assert_int_equal(opcode_decode("bar.sync", form).result, RESULT_NONE);
    assert_int_equal(opcode_decode("bar.red.popc.u32", form).result, RESULT_WRITTEN);
    assert_int_equal(opcode_decode("mad24.lo.s32", form).operation, OP_MAD24);
    assert_int_equal(opcode_decode("adder.s32", form).operation, OP_UNKNOWN);
    assert_int_equal(opcode_decode("tensormap.replace.global_address", form).space, SPACE_GENERIC);
}

static int index_of(const ir_block *b)
{
    return (int)(b - b->function->blocks);
}

static uint64_t successors_of(const ir_block *b)
{
    uint64_t set = 0;
    for (const ir_edge *edge = b->successors; edge; edge = edge->next_successor)
        set |= BIT(index_of(edge->to));
    return set;
}

static void blocks_end_at_labels_and_branches(void **state)
{
    (void)state;
    kernel k;
    open_module(HEAD ".entry k() { .reg .pred p; .reg .b32 r;"
                     "mov.b32 r, 0; @p bra a; t: .branchtargets a, b; a: brx.idx r, t;"
                     "mov.b32 r, 1; b: @p ret; novel r, a; trap; }",
                &k);
    const uint64_t expected[] = {BIT(1),          BIT(2) | BIT(3), BIT(3),
                                 BIT(3) | BIT(5), BIT(5),          BIT(6) | BIT(8),
                                 BIT(7) | BIT(3), BIT(8),          0};
    assert_int_equal(k.f->block_count, sizeof expected / sizeof *expected);
    for (uint32_t i = 0; i < k.f->block_count; i++) {
        assert_int_equal(successors_of(&k.f->blocks[i]), expected[i]);
        assert_int_equal(k.f->blocks[i].is_reachable, i != 4);
    }
    /* The unknown instruction may have written its register. */
    assert_non_null(k.f->blocks[6].first->operands->value->previous);
    assert_non_null(k.f->blocks[3].phis);
    close_kernel(&k);
}

static void the_printer_keeps_all_that_ptxas_needs(void **state)
{
    (void)state;
    static const char ptx[] =
        ".version 8.0\n.target sm_80, debug\n.address_size 64\n"
        ".visible .global .attribute(.managed) .align 8 .b8 v[2][4] = "
        "{{0xFF(generic(v)+4), -1}};\n"
        "\n.extern .func (.param .b32 r) f(.param .b32 a)\n.noreturn;\n"
        "\n.weak .entry k(.param .u64 .ptr .global .align 16 x)\n.maxntid 64, 1, 1\n{\n"
        "\t.reg .pred %p<2>;\n\t.loc 1 2 3, function_name n, inlined_at 1 4 5\n"
        "L:\n\t.pragma \"nounroll\";\n\t{\n\t.reg .b32 t;\n"
        "\t@!%p0 novel.x t|%p1, {-t, _}, [v+-8], 0f3F800000, 0d4000000000000000;\n"
        "P:\n\t.callprototype (.param .b32 _) _ ();\n\tcall (t), f, (t);\n\t}\n}\n"
        ".file 1 \"a.cu\"\n.section .debug_str {\nn: .b8 0\n}\n";
    kernel k;
    open_module(ptx, &k);
    expect_printed(&k, ptx);
    close_kernel(&k);
}

static void the_printer_shows_a_rewrite(void **state)
{
    (void)state;
    kernel k;
    open_module(HEAD ".entry k() { .reg .b32 r; add.s32 r, r, 1 + 1; }", &k);
    ir_block *b = &k.f->blocks[1];
    b->first->op = ir_opcode(&k.ir, "sub.s32");
    b->first->operands->next->next->bits = 7;
    ir_instruction added = {.block = b, .op = ir_opcode(&k.ir, "griddepcontrol.wait")};
    b->last = b->last->next = &added;
    expect_printed(&k, HEAD "\n.entry k()\n{\n\t.reg .b32 r;\n\tsub.s32 r, r, 7;\n"
                            "\tgriddepcontrol.wait;\n}\n");
    close_kernel(&k);
}

/* ---- Random graphs ---- */

static unsigned pick(unsigned *seed, unsigned count)
{
    return (unsigned)rand_r(seed) % count;
}

/* Each write is an add whose last operand is its number, from 1. */
static void add_random_body(unsigned seed, text *out)
{
    unsigned labels = 1 + pick(&seed, MAX_LABELS), writes = 0;
    for (unsigned i = 0; i < labels; i++) {
        text_format(out, "L%u:\n", i);
        for (unsigned n = pick(&seed, 3); n > 0; n--) {
            text_add(out, pick(&seed, 4) ? "" : "@%p ");
            text_format(out, "add.s64 %%r%u, ", pick(&seed, REGISTERS));
            text_format(out, "%%r%u, %u;\n", pick(&seed, REGISTERS), ++writes);
        }
        unsigned ending = pick(&seed, 12), target = pick(&seed, labels);
        if (ending < 8)
            text_format(out, "%sbra L%u;\n", ending ? "@%p " : "", target);
        else if (ending == 8)
            text_format(out, "T%u: .branchtargets L%u, L%u, L%u; brx.idx %%p, T%u;\n", i, target,
                        pick(&seed, labels), (i + 1) % labels, i);
        else if (ending == 9)
            text_add(out, "@%p ret;\n");
    }
}

static void for_random_graphs(void (*check)(const ir_function *))
{
    for (unsigned seed = 0; seed < GRAPHS; seed++) {
        text body = {0};
        kernel k;
        add_random_body(seed, &body);
        open_body(&body, &k);
        assert_true(k.f->block_count <= MAX_BLOCKS);
        check(k.f);
        close_kernel(&k);
    }
}

/* The blocks that `start` leads to, itself included, on paths that stay within `allowed`. */
static uint64_t reached_from(const ir_block *start, uint64_t allowed)
{
    uint64_t set = BIT(index_of(start)) & allowed;
    for (uint64_t before = 0; set != before;) {
        before = set;
        for (uint32_t i = 0; i < start->function->block_count; i++)
            set |= set & BIT(i) ? successors_of(&start->function->blocks[i]) & allowed : 0;
    }
    return set;
}

static void check_dominators(const ir_function *f)
{
    uint64_t reachable = reached_from(f->blocks, UINT64_MAX);
    assert_int_equal(f->reachable_count, __builtin_popcountll(reachable));
    for (uint32_t i = 0; i < f->reachable_count; i++) {
        const ir_block *a = f->order[i];
        assert_true(reachable & BIT(index_of(a)));
        uint64_t without = reached_from(f->blocks, ~BIT(index_of(a)));
        for (uint32_t j = 0; j < f->reachable_count; j++) {
            const ir_block *b = f->order[j];
            bool dominates = !(without & BIT(index_of(b)));
            assert_int_equal(ir_dominates(a, b), dominates);
            if (j > 0)
                assert_int_equal(ir_dominates(a, b->dominator), dominates && a != b);
        }
    }
}

static void a_dominator_lies_on_every_path_from_the_entry(void **state)
{
    (void)state;
    for_random_graphs(check_dominators);
}

static uint64_t descendants_of(const ir_block *a)
{
    uint64_t set = 0;
    for (uint32_t i = 0; i < a->function->reachable_count; i++)
        for (const ir_block *up = a->function->order[i]; up; up = up->search_parent)
            set |= up == a ? BIT(index_of(a->function->order[i])) : 0;
    return set;
}

static bool is_in_loop(const ir_block *b, const ir_loop *loop)
{
    const ir_loop *around = b->loop;
    while (around && around != loop)
        around = around->parent;
    return around != NULL;
}

static unsigned irreducible_count, nested_count, phi_count;

static void check_loop_at(const ir_block *header)
{
    const ir_function *f = header->function;
    uint64_t below = descendants_of(header), members = 0, entered = 0;
    bool has_back_edge = false;
    for (const ir_edge *edge = header->predecessors; edge; edge = edge->next_predecessor) {
        bool is_back = below & BIT(index_of(edge->from));
        assert_int_equal(ir_is_back_edge(edge->from, header), is_back);
        has_back_edge |= is_back;
    }
    assert_int_equal(ir_is_header(header), has_back_edge);
    if (!has_back_edge)
        return;
    for (uint32_t i = 0; i < f->reachable_count; i++) {
        const ir_block *b = f->order[i];
        bool is_member = reached_from(b, below) & BIT(index_of(header));
        assert_int_equal(is_in_loop(b, header->loop), is_member);
        members |= is_member ? BIT(index_of(b)) : 0;
        entered |= is_member ? 0 : successors_of(b);
    }
    const ir_loop *loop = header->loop;
    assert_int_equal(loop->is_irreducible, (entered & members) != BIT(index_of(header)));
    assert_int_equal(loop->depth, loop->parent ? loop->parent->depth + 1 : 1);
    irreducible_count += loop->is_irreducible;
    nested_count += loop->depth > 2;
}

static void check_loops(const ir_function *f)
{
    for (uint32_t i = 0; i < f->reachable_count; i++)
        check_loop_at(f->order[i]);
}

static void a_loop_has_the_descendants_that_lead_back_to_its_header(void **state)
{
    (void)state;
    for_random_graphs(check_loops);
    assert_true(irreducible_count > 100 && nested_count > 100);
}

/* A set of writes, by number. Bit 0 stands for no write at all. */
typedef uint64_t write_set;

static write_set write_of(const ir_instruction *add)
{
    return BIT(add->operands->next->next->bits);
}

/* The writes that a value stands for, through phis and merges. NOLINTNEXTLINE(misc-no-recursion) */
static write_set writes_behind(const ir_value *value, bool *seen)
{
    if (seen[value->id])
        return 0;
    seen[value->id] = true;
    write_set set = value->kind == IR_UNDEFINED ? BIT(0) : 0;
    if (value->kind == IR_RESULT)
        set = write_of(value->definition);
    if (value->previous)
        set |= writes_behind(value->previous, seen);
    for (uint32_t i = 0; value->kind == IR_PHI && i < value->block->predecessor_count; i++)
        set |= writes_behind(value->inputs[i], seen);
    return set;
}

static void check_value(const ir_value *value, const ir_block *use, write_set expected)
{
    bool seen[MAX_WRITES + REGISTERS * (MAX_BLOCKS + 1)] = {false};
    assert_int_equal(writes_behind(value, seen), expected);
    assert_true(value->kind == IR_UNDEFINED || ir_dominates(value->block, use));
}

/* Carries the writes that reach a block over its instructions, and may check its values by them. */
static write_set run_block(const ir_block *b, uint32_t reg, write_set reaching, bool checks)
{
    for (const ir_instruction *in = b->first; in; in = in->next) {
        if (in->op->operation != OP_ADD)
            continue;
        if (checks && in->operands->next->index == reg)
            check_value(in->operands->next->value, b, reaching);
        if (in->operands->index != reg)
            continue;
        reaching = write_of(in) | (in->guard ? reaching : 0);
        if (checks)
            check_value(in->operands->value, b, reaching);
    }
    for (const ir_edge *edge = b->successors; edge && checks; edge = edge->next_successor) {
        for (const ir_value *phi = edge->to->phis; phi; phi = phi->next_phi, phi_count++)
            if (phi->name->index == reg)
                check_value(phi->inputs[edge->index], b, reaching);
    }
    return reaching;
}

static void check_values(const ir_function *f)
{
    for (uint32_t reg = 0; reg < REGISTERS; reg++) {
        write_set reaching[MAX_BLOCKS] = {BIT(0)};
        for (uint32_t round = 0; round <= f->reachable_count; round++) {
            for (uint32_t i = 0; i < f->reachable_count; i++) {
                const ir_block *b = f->order[i];
                write_set out =
                    run_block(b, reg, reaching[index_of(b)], round == f->reachable_count);
                for (const ir_edge *edge = b->successors; edge; edge = edge->next_successor)
                    reaching[index_of(edge->to)] |= out;
            }
        }
    }
}

static void a_value_stands_for_the_writes_that_reach_its_use(void **state)
{
    (void)state;
    for_random_graphs(check_values);
    assert_true(phi_count > 1000);
}

static void a_phi_is_placed_only_where_its_register_is_live(void **state)
{
    (void)state;
    text body = {0};
    kernel k;
    text_add(&body, "mov.b64 %r0, 0; mov.b64 %r1, 0; mov.b64 %r2, 0; @%p bra L;"
                    "mov.b64 %r0, 1; mov.b64 %r1, 1; L: add.s64 %r1, %r0, %r2;");
    open_body(&body, &k);
    const ir_value *phi = k.f->blocks[3].phis;
    assert_true(phi && phi->name->index == 0 && !phi->next_phi);
    close_kernel(&k);
}

/* ---- Size ---- */

static void add_deep_nest(int size, text *out)
{
    for (int i = 0; i < size; i++)
        text_format(out, "L%d: add.s64 %%r1, %%r1, 8; @%%p ret;\n", i);
    for (int i = size; i-- > 0;)
        text_format(out, "@%%p bra L%d;\n", i);
}

static void add_irreducible_nest(int size, text *out)
{
    for (int i = 0; i < size; i++)
        text_format(out, "@%%p bra L%d;\n", i ? size - 1 : 0);
    add_deep_nest(size, out);
}

static void add_many_live_registers(int size, text *out)
{
    for (int i = 2; i < size; i++)
        text_format(out, "@%%p bra L%d; add.s64 %%r%d, %%r%d, 8; L%d:\n", i, i, i - 1, i);
    for (int i = 2; i < size; i++)
        text_format(out, "mov.b64 %%r1, %%r%d;\n", i);
}

static void add_long_rotation(int size, text *out)
{
    text_format(out, "mov.b64 %%r%d, %%r1; L:\n", size);
    for (int i = 1; i < size; i++)
        text_format(out, "mov.b64 %%r%d, %%r%d;\n", i, i + 1);
    text_add(out, "@%p bra L;\n");
}

typedef void shape(int size, text *out);

/* In each shape, y travels in %r1 to a store, and x is only read. */
static clock_t time_inference(shape *add_shape, int size)
{
    text body = {0};
    text_add(&body, "ld.param.u64 %r0, [x]; ld.param.u64 %r1, [y];\n");
    add_shape(size, &body);
    text_add(&body, "ld.u64 %r999999, [%r0]; st.u64 [%r1], %r999999;");
    kernel k;
    access_analysis *analysis;
    const access_report *report;
    clock_t start = clock();
    open_body(&body, &k);
    assert_ok(access_open(&k.ir, &analysis));
    assert_ok(access_infer(analysis, k.f->symbol, (bool[]){true, true}, &report));
    clock_t taken = clock() - start;
    const ptx_symbol *x = k.f->symbol->params;
    assert_int_equal(report->uses[x->id], ACCESS_READS);
    assert_int_equal(report->uses[x->next->id], ACCESS_READS | ACCESS_WRITES);
    access_close(analysis);
    close_kernel(&k);
    return taken;
}

/* Times vary on a busy machine, but a quadratic pass fails every attempt. */
static void awkward_functions_take_linear_time_and_stay_precise(void **state)
{
    (void)state;
    shape *const shapes[] = {add_deep_nest, add_irreducible_nest, add_many_live_registers,
                             add_long_rotation};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        int attempts = 0;
        while (time_inference(shapes[i], 20000) > 25 * time_inference(shapes[i], 2000))
            assert_true(++attempts < 5);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opcodes_are_decoded),
        cmocka_unit_test(blocks_end_at_labels_and_branches),
        cmocka_unit_test(the_printer_keeps_all_that_ptxas_needs),
        cmocka_unit_test(the_printer_shows_a_rewrite),
        cmocka_unit_test(a_dominator_lies_on_every_path_from_the_entry),
        cmocka_unit_test(a_loop_has_the_descendants_that_lead_back_to_its_header),
        cmocka_unit_test(a_value_stands_for_the_writes_that_reach_its_use),
        cmocka_unit_test(a_phi_is_placed_only_where_its_register_is_live),
        cmocka_unit_test(awkward_functions_take_linear_time_and_stay_precise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
