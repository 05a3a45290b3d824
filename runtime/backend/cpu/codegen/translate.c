/* translate.c: walks a kernel's blocks, and hands each instruction to its emitter.
 *
 * Points are numbered in the order of the output, and lower points run first. Callees are emitted
 * before their callers, so lanes finish a call before the lanes that wait for them go on. */
#include "backend/cpu/codegen/emit.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    EACH_LANE,  /* it joins a run */
    READS,      /* it joins a run, and reads memory */
    WRITES,     /* it joins a run, and writes memory */
    WHOLE_WARP, /* the lanes that pass its guard execute it together, and may wait */
    BRANCHES,   /* it deals with its guard itself */
    NO_EFFECT,  /* it changes nothing on the CPU */
} instruction_kind;

typedef struct {
    instruction_kind kind;
    void (*emit)(translator *);
} instruction_rule;

/* An operation that has no row here is looked up in arithmetic.c. */
static const instruction_rule instructions[OP_COUNT] = {
    [OP_MOV] = {EACH_LANE, emit_move},
    [OP_CVT] = {EACH_LANE, emit_convert},
    [OP_SET] = {EACH_LANE, emit_compare},
    [OP_SETP] = {EACH_LANE, emit_compare},
    [OP_LOP3] = {EACH_LANE, emit_logic},
    [OP_ALLOCA] = {EACH_LANE, emit_stack},
    [OP_STACKSAVE] = {EACH_LANE, emit_stack},
    [OP_STACKRESTORE] = {EACH_LANE, emit_stack},
    [OP_CREATEPOLICY] = {EACH_LANE, emit_cache_policy},
    [OP_CVTA] = {EACH_LANE, emit_address_conversion},
    [OP_MAPA] = {EACH_LANE, emit_cluster_address},
    [OP_GETCTARANK] = {EACH_LANE, emit_cluster_address},
    [OP_ISSPACEP] = {EACH_LANE, emit_space_test},
    [OP_LD] = {READS, emit_load},
    [OP_LDU] = {READS, emit_load},
    [OP_ST] = {WRITES, emit_store},
    [OP_ATOM] = {WRITES, emit_atomic},
    [OP_RED] = {WRITES, emit_atomic},
    [OP_CP] = {WRITES, emit_async_copy},
    [OP_MBARRIER] = {WRITES, emit_memory_barrier},
    [OP_TEX] = {EACH_LANE, emit_texture_read},
    [OP_TLD4] = {EACH_LANE, emit_texture_read},
    [OP_TXQ] = {EACH_LANE, emit_texture_query},
    [OP_SUQ] = {EACH_LANE, emit_texture_query},
    [OP_SULD] = {READS, emit_surface_access},
    [OP_SUST] = {WRITES, emit_surface_access},
    [OP_APPLYPRIORITY] = {NO_EFFECT},
    [OP_DISCARD] = {NO_EFFECT},
    [OP_PREFETCH] = {NO_EFFECT},
    [OP_PREFETCHU] = {NO_EFFECT},
    [OP_PMEVENT] = {NO_EFFECT},
    [OP_SETMAXNREG] = {NO_EFFECT},
    [OP_GRIDDEPCONTROL] = {NO_EFFECT},
    [OP_SHFL] = {WHOLE_WARP, emit_meeting},
    [OP_VOTE] = {WHOLE_WARP, emit_meeting},
    [OP_MATCH] = {WHOLE_WARP, emit_meeting},
    [OP_REDUX] = {WHOLE_WARP, emit_meeting},
    [OP_ELECT] = {WHOLE_WARP, emit_meeting},
    [OP_BAR] = {WHOLE_WARP, emit_barrier},
    [OP_BARRIER] = {WHOLE_WARP, emit_barrier},
    [OP_MMA] = {WHOLE_WARP, emit_matrix},
    [OP_WMMA] = {WHOLE_WARP, emit_matrix},
    [OP_LDMATRIX] = {WHOLE_WARP, emit_matrix_load},
    [OP_STMATRIX] = {WHOLE_WARP, emit_matrix_store},
    [OP_MOVMATRIX] = {WHOLE_WARP, emit_matrix_move},
    [OP_ACTIVEMASK] = {WHOLE_WARP, emit_active_mask},
    [OP_MEMBAR] = {WHOLE_WARP, emit_fence},
    [OP_FENCE] = {WHOLE_WARP, emit_fence},
    [OP_NANOSLEEP] = {WHOLE_WARP, emit_sleep},
    [OP_CALL] = {WHOLE_WARP, emit_call},
    [OP_BRX] = {WHOLE_WARP, emit_indexed_branch},
    [OP_EXIT] = {WHOLE_WARP, emit_exit},
    [OP_TRAP] = {WHOLE_WARP, emit_trap},
    [OP_BRKPT] = {WHOLE_WARP, emit_trap},
    [OP_BRA] = {BRANCHES, emit_branch},
    [OP_RET] = {BRANCHES, emit_branch},
};

static lane_access access_of(const translator *t, instruction_kind kind)
{
    state_space space = t->op.space;
    if (kind == EACH_LANE || space == SPACE_LOCAL || space == SPACE_PARAM || space == SPACE_CONST)
        return ACCESS_NONE;
    return kind == READS ? ACCESS_READ : ACCESS_WRITE;
}

static void emit_in_run(translator *t, instruction_rule rule)
{
    const ptx_operand *guard = t->instruction->guard;
    if (flow_reads_clock(t->instruction)) {
        emit_for_warp(t);
        emit(t, "cpu_read_clock(w);\n");
    }
    emit_for_lanes(t, access_of(t, rule.kind));
    if (guard)
        emit(t, "if (%s) {\n", operand_read(t, guard, TYPE_PREDICATE));
    (rule.emit ? rule.emit : emit_arithmetic)(t);
    if (guard)
        emit(t, "}\n");
}

static void emit_for_passing_lanes(translator *t, instruction_rule rule)
{
    const ptx_operand *guard = t->instruction->guard;
    t->resume = t->point_count++;
    if (!guard) {
        rule.emit(t);
        return;
    }
    u32 after = t->point_count++;
    vector_take_if(t, guard, true);
    emit(t, "BRANCH(%u);\n", after);
    rule.emit(t);
    emit_for_warp(t);
    emit(t, "GO(%u);\n", after);
    emit_point(t, after);
}

static void emit_instruction(translator *t, const ir_instruction *in)
{
    instruction_rule rule = instructions[in->op->operation];
    t->instruction = in;
    t->op = *in->op;
    t->step++;
    if (has_modifier(t, MOD_B128) && rule.kind != NO_EFFECT)
        rule.emit = emit_wide;
    if (rule.kind == BRANCHES)
        rule.emit(t);
    else if (rule.kind == WHOLE_WARP)
        emit_for_passing_lanes(t, rule);
    else if (rule.kind != NO_EFFECT && !copies_skip_move(t) && !vector_emit(t))
        emit_in_run(t, rule);
    emit_forget_phrases(t);
}

static void emit_block(translator *t, flow_block *block)
{
    t->block = block;
    block->point = t->point_count++;
    emit_point(t, block->point);
    if (block->header) {
        emit_latch(t);
        return;
    }
    if (block == flow_exit(&t->routine->flow)) {
        emit_return(t);
        return;
    }
    for (const ir_instruction *in = block->ir->first; in && !t->status; in = in->next)
        if (in->op->operation != OP_DIRECTIVE && in != t->absorbed)
            emit_instruction(t, in);
    const ir_instruction *last = block->ir->last;
    if (!last || last->guard || !ir_is_jump(last))
        emit_go(t, block + 1);
    emit_for_warp(t);
}

static pk_status emit_pass(translator *t)
{
    t->absorbed = NULL;
    t->point_count = t->step = t->layout->site_count = 0;
    for (t->routine = t->routines; t->routine; t->routine = t->routine->next)
        for (u32 i = 0; i < t->routine->flow.order_count && !t->status; i++) {
            emit_block(t, t->routine->flow.order[i]);
            t->routine->flow.order[i]->end_point = t->point_count;
        }
    return t->status;
}

static pk_status assemble(const translator *t, text *out)
{
    TRY(text_status(&t->code));
    TRY(text_status(&t->cases));
    TRY(text_status(&t->constants));
    TRY(text_status(&t->layout->places));
    TRY(text_status(&t->statics));
    TRY(text_status(&t->before_run));
    TRY(text_status(&t->slots));
    text_add(out, text_string(&t->statics));
    text_format(out, "static const u64 constants[] = {\n%s0};\n", text_string(&t->constants));
    text_add(out, "void " TRANSLATED_ENTRY "(cpu_warp *w)\n{\n"
                  "u32 lanes, taken, lane, bit, point = 0;\n"
                  "u8 *lane4, *lane8, *file = (u8 *)w->registers;\n"
                  "cpu_window *windows = (cpu_window *)w->windows;\n"
                  "u64 at, held, parts[8];\n"
                  "u64 args = w->args, globals = w->globals, shared = w->shared;\n");
    for (u32 i = 0; i < t->variable_count; i++)
        text_format(out, "u64 v%u;\n", i);
    for (u32 i = 0; i < t->mask_count; i++)
        text_format(out, "u32 m%u;\n", i);
    text_format(out,
                "others:\nlanes = 0;\n"
                "park:\npoint = cpu_switch(w, point, lanes);\nlanes = w->active;\n"
                "switch (point) {\n%sdefault: return;\n}\n%s}\n",
                text_string(&t->cases), text_string(&t->code));
    return text_status(out);
}

static pk_status translate(translator *t, const ptx_symbol *entry, const u64 *offsets, text *out)
{
    TRY(ir_open(&t->ir, t->module, IR_LAST_PASS));
    TRY(routines_collect(t, entry, offsets));
    /* The race checker follows only the threads of one block. */
    t->layout->watches_races &= !t->layout->joins_blocks;
    TRY(memory_find_origins(t, entry));
    copies_find(t);
    TRY(emit_pass(t));
    TRY(text_status(&t->mentions));
    routines_allocate(t);
    if (!(t->layout->sites = calloc(t->layout->site_count + 1, sizeof(access_site))))
        return error_no_memory();
    t->final_pass = true;
    TRY(emit_pass(t));
    t->layout->registers_size = cpu_align(t->layout->registers_size, REGISTER_HEADER);
    t->layout->moves_stack = t->routines->next || t->allocates;
    t->layout->start = t->symbols[entry->id].routine->flow.order[0]->point;
    return assemble(t, out);
}

void translate_free_layout(kernel_layout *layout)
{
    free(layout->sites);
    text_free(&layout->places);
}

pk_status translate_kernel(const ptx_module *module, const ptx_symbol *entry,
                           const u64 *global_offsets, bool watches_races, text *source,
                           kernel_layout *layout)
{
    *layout = (kernel_layout){.watches_races = watches_races};
    translator t = {.module = module, .layout = layout};
    pk_status status = translate(&t, entry, global_offsets, source);
    routines_free(&t);
    origins_close(t.origins);
    ir_close(&t.ir);
    text_free(&t.code);
    text_free(&t.cases);
    text_free(&t.constants);
    text_free(&t.statics);
    tdestroy(t.static_names, free);
    text_free(&t.before_run);
    text_free(&t.mentions);
    text_free(&t.slots);
    return status;
}
