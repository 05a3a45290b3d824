/* routines.c: finds the functions that a kernel may call, and places their variables. */
#include "backend/cpu/codegen/emit.h"

#include <stdlib.h>

enum {
    MAX_CALL_DEPTH = 1000,
    MAX_REGISTERS = 1 << 22,
    MAX_ALIGNMENT = 1024,
    RECURSION_STACK = 64 << 10, /* CUDA's default is 1 KiB, but these frames are larger */
};

static pk_status too_much_stack(void)
{
    return error_set(PK_ERR_COMPILE, "a thread needs more than %d bytes of local memory",
                     MAX_STACK_BYTES);
}

static u32 register_count(const ptx_symbol *v)
{
    return v->range ? v->range : 1;
}

static u64 frame_bytes(const ptx_symbol *v)
{
    if (v->kind == PTX_REG)
        return v->size * register_count(v);
    return v->kind == PTX_PARAM && !v->size ? VARIADIC_BYTES : v->size;
}

static pk_status declare(translator *t, routine *r, const ptx_symbol *v)
{
    symbol_info *info = &t->symbols[v->id];
    if (v->kind == PTX_REG && v->size <= 8) {
        if ((t->register_count += register_count(v)) > MAX_REGISTERS)
            return error_set(PK_ERR_UNSUPPORTED, "it has more than %d registers", MAX_REGISTERS);
        info->registers = calloc(register_count(v), sizeof *info->registers);
        return info->registers ? PK_OK : error_no_memory();
    }
    if (v->kind != PTX_LOCAL && v->kind != PTX_PARAM && v->kind != PTX_REG)
        return PK_OK;
    if (v->alignment > MAX_ALIGNMENT)
        return error_set(PK_ERR_UNSUPPORTED, "'%s' is aligned to more than %d bytes", v->name,
                         MAX_ALIGNMENT);
    if (v->alignment > t->frame_alignment)
        t->frame_alignment = v->alignment;
    info->home = HOME_FRAME;
    info->offset = cpu_align(r->variables_size, v->alignment);
    r->variables_size = info->offset + frame_bytes(v);
    return r->variables_size > MAX_STACK_BYTES ? too_much_stack() : PK_OK;
}

static pk_status declare_all(translator *t, routine *r)
{
    for (const ptx_symbol *v = r->symbol->results; v; v = v->next)
        TRY(declare(t, r, v));
    for (const ptx_symbol *v = r->symbol->params; v; v = v->next)
        if (r->symbol->kind == PTX_ENTRY)
            t->symbols[v->id] = (symbol_info){HOME_ARGS, v->offset};
        else
            TRY(declare(t, r, v));
    for (const ptx_symbol *v = r->symbol->variables; v; v = v->next)
        TRY(declare(t, r, v));
    return PK_OK;
}

static pk_status collect(translator *t, const ptx_symbol *function, routine ***end, int depth)
{
    routine **slot = &t->symbols[function->id].routine, *r = *slot;
    if (r) {
        t->recursive |= r->open;
        return PK_OK;
    }
    if (depth > MAX_CALL_DEPTH)
        return error_set(PK_ERR_UNSUPPORTED, "its calls nest more than %d deep", MAX_CALL_DEPTH);
    if (!(r = *slot = malloc(sizeof *r)))
        return error_no_memory();
    *r = (routine){.symbol = function, .open = true, .variables_size = FRAME_HEADER};
    TRY(declare_all(t, r));
    ir_function *built;
    TRY(ir_function_of(&t->ir, function, &built));
    TRY(flow_build(built, &r->flow));
    for (u32 i = 0; i < built->block_count; i++) {
        for (const ir_instruction *in = built->blocks[i].first; in; in = in->next) {
            const ptx_symbol *callee = ir_call_of(in).callee;
            t->allocates |= in->op->operation == OP_ALLOCA;
            t->layout->joins_blocks |= cluster_joins_blocks(in->op);
            if (callee && callee->has_body)
                TRY(collect(t, callee, end, depth + 1));
            while (control_is_indirect(in) && (callee = control_next_candidate(t, in, callee)))
                TRY(collect(t, callee, end, depth + 1));
        }
    }
    r->open = false;
    **end = r;
    *end = &r->next;
    return PK_OK;
}

static void note_pointers(translator *t, const ptx_operand *o)
{
    for (; o; o = o->next) {
        if (o->symbol && o->symbol->kind == PTX_FUNC)
            t->symbols[o->symbol->id].is_pointed_to = true;
        note_pointers(t, o->items);
    }
}

/* Searches the whole module, since one kernel may make a function pointer, or an object with
 * virtual functions, for another kernel to use. */
static void find_pointed_functions(translator *t)
{
    for (const ptx_symbol *s = t->module->symbols; s; s = s->next) {
        note_pointers(t, s->initializer);
        for (const ptx_instruction *in = s->body; in; in = in->next)
            if (in->opcode && !opcode_word_is(in->opcode, "call"))
                note_pointers(t, in->operands);
    }
}

pk_status routines_collect(translator *t, const ptx_symbol *entry, const u64 *global_offsets)
{
    if (!(t->symbols = calloc(t->module->symbol_count, sizeof *t->symbols)))
        return error_no_memory();
    for (const ptx_symbol *v = t->module->symbols; v; v = v->next)
        if ((v->kind == PTX_GLOBAL || v->kind == PTX_CONST) && !v->is_extern)
            t->symbols[v->id] = (symbol_info){HOME_GLOBALS, global_offsets[v->id]};
    find_pointed_functions(t);
    t->frame_alignment = FRAME_HEADER;
    /* Each use rounds this up, so it ends as the strictest alignment of the dynamic variables. */
    t->layout->dynamic_shared_offset = 16;
    routine **end = &t->routines;
    TRY(collect(t, entry, &end, 0));
    routine *kernel = t->symbols[entry->id].routine;
    t->alloca_offset = kernel->variables_size;
    kernel->variables_size += t->allocates ? ALLOCA_BYTES : 0;
    return PK_OK;
}

/* Returns how many it placed. */
static u32 place_registers(translator *t, const routine *r, bool wide)
{
    u32 count = 0;
    for (const ptx_symbol *v = r->symbol->variables; v; v = v->next) {
        register_info *registers = t->symbols[v->id].registers;
        for (u32 i = 0; registers && (v->size > 4) == wide && i < register_count(v); i++) {
            if (!registers[i].lasting)
                continue;
            register_place(t, v, &registers[i]);
            count++;
        }
    }
    return count;
}

void routines_allocate(translator *t)
{
    kernel_layout *layout = t->layout;
    layout->registers_size = REGISTERS_RESERVED;
    layout->group_scratch = cpu_align(layout->static_shared_size, sizeof(u64));
    layout->dynamic_shared_offset = cpu_align(layout->group_scratch + layout->group_scratch_size,
                                              layout->dynamic_shared_offset);
    layout->stack_size = t->recursive ? RECURSION_STACK : 0;
    for (routine *r = t->routines; r; r = r->next) {
        t->routine = r;
        u64 size = r->variables_size;
        for (u32 wide = 0; wide < COUNT_OF(r->saved); wide++) {
            r->saved[wide].offset = (u32)layout->registers_size;
            r->saved[wide].count = place_registers(t, r, wide);
            if (t->recursive && r->symbol->kind != PTX_ENTRY)
                size += (u64)r->saved[wide].count * (4U << wide);
        }
        r->frame_size = cpu_align(size, t->frame_alignment);
        layout->stack_size += r->frame_size;
    }
}

void routines_free(translator *t)
{
    for (size_t id = 0; t->symbols && id < t->module->symbol_count; id++) {
        if (t->symbols[id].routine)
            flow_free(&t->symbols[id].routine->flow);
        free(t->symbols[id].routine);
        free(t->symbols[id].registers);
    }
    free(t->symbols);
}
