/* control.c: branches and calls.
 *
 * All PTX functions share one C function, so lanes can wait anywhere in any of them. Each lane has
 * its own stack, and a frame starts with the point to return to, and what alloca had given by then.
 * A function has one set of registers, so in a recursive kernel a caller saves its own on the
 * stack. */
#include "backend/cpu/codegen/emit.h"

#include <inttypes.h>
#include <string.h>

void emit_go(translator *t, const flow_block *to)
{
    emit_for_warp(t);
    emit(t, "GO(%u);\n", flow_jump(t->block, to)->point);
}

/* Emits bra or ret. A ret is a branch to the function's exit. */
void emit_branch(translator *t)
{
    const flow_graph *flow = &t->routine->flow;
    const flow_block *to =
        t->op.operation == OP_RET ? flow_exit(flow) : flow_labelled(flow, operand_at(t, 0));
    if (!to) {
        emit_unsupported(t);
    } else if (!t->instruction->guard) {
        emit_go(t, to);
    } else {
        vector_take_if(t, t->instruction->guard, false);
        emit(t, "BRANCH(%u);\n", flow_jump(t->block, to)->point);
    }
}

static void fault(translator *t, cpu_fault_kind kind)
{
    emit(t, "{ cpu_fault(w, lane, %d, %s); return; }\n", kind, emit_where(t));
}

void emit_indexed_branch(translator *t)
{
    const flow_graph *flow = &t->routine->flow;
    const ptx_operand *label = ir_branch_table(t->instruction);
    emit_for_lanes(t, ACCESS_NONE);
    emit(t, "switch (%s) {\n", operand_read(t, operand_at(t, 0), TYPE_UNSIGNED(32)));
    for (u32 i = 0; label; label = label->next, i++)
        emit(t, "case %u: cpu_park(w, %u, bit); break;\n", i,
             flow_jump(t->block, flow_labelled(flow, label))->point);
    emit(t, "default: ");
    fault(t, FAULT_BRANCH);
    emit(t, "}\n");
    emit_for_warp(t);
    emit(t, "goto others;\n");
}

void emit_latch(translator *t)
{
    if (t->block->poll_cost)
        emit(t, "cpu_poll(w, lanes, %u);\n", t->block->poll_cost);
    emit(t, "REPEAT(%u);\n", t->block->header->point);
}

void emit_exit(translator *t)
{
    emit_for_warp(t);
    emit(t, "cpu_exit(w, lanes);\ngoto others;\n");
}

void emit_return(translator *t)
{
    if (t->routine->symbol->kind == PTX_ENTRY)
        emit_exit(t);
    else
        emit(t, "LANES cpu_park(w, *(u32 *)FRAME, bit);\ngoto others;\n");
}

void emit_trap(translator *t)
{
    emit_for_lanes(t, ACCESS_NONE);
    fault(t, FAULT_TRAP);
}

/* alloca, stacksave and stackrestore. */
void emit_stack(translator *t)
{
    const ptx_operand *first = operand_at(t, 0), *alignment = operand_at(t, 2);
    scalar_type type = TYPE_UNSIGNED(64);
    emit(t, "held = w->stacks + lane * w->stack_size + %" PRIu64 ";\n", t->alloca_offset);
    if (t->op.operation == OP_STACKRESTORE) {
        emit(t, "ALLOCATED = %s - held;\n", operand_read(t, first, type));
    } else if (t->op.operation == OP_STACKSAVE) {
        operand_write(t, first, type, "held + ALLOCATED");
    } else {
        const char *size = operand_read(t, operand_at(t, 1), type);
        const char *unit = alignment ? operand_read(t, alignment, type) : "(u64)16";
        emit(t, "at = (held + ALLOCATED + %s - 1) & (0 - %s);\n", unit, unit);
        emit(t, "if (%s > %d || at - held + %s > %d) ", size, ALLOCA_BYTES, size, ALLOCA_BYTES);
        fault(t, FAULT_STACK);
        emit(t, "ALLOCATED = at - held + %s;\n", size);
        operand_write(t, first, type, "at");
    }
}

bool control_is_indirect(const ir_instruction *in)
{
    const ptx_operand *target = ir_call_of(in).target;
    return target && target->symbol && target->symbol->kind == PTX_REG;
}

static bool fits(const ptx_operand *actual, const ptx_symbol *formal)
{
    for (; formal && actual; formal = formal->next, actual = actual->next)
        if (!actual->symbol || (formal->size && actual->symbol->size != formal->size))
            return false;
    return !(formal && formal->size) && !actual;
}

const ptx_symbol *control_next_candidate(const translator *t, const ir_instruction *in,
                                         const ptx_symbol *previous)
{
    const ptx_symbol *f = previous ? previous->next : t->module->symbols;
    while (f &&
           !(f->has_body && t->symbols[f->id].is_pointed_to &&
             fits(ir_call_of(in).results, f->results) && fits(ir_call_of(in).arguments, f->params)))
        f = f->next;
    return f;
}

static const char *parameter_address(translator *t, const ptx_operand *o, u64 size)
{
    if (o && o->symbol && o->symbol->kind == PTX_PARAM && o->symbol->size >= size)
        return operand_symbol_address(t, o->symbol);
    emit_malformed(t);
    return "0";
}

static const char *argument(translator *t, u32 index, u32 bits)
{
    const ptx_operand *o = ir_call_of(t->instruction).arguments;
    while (o && index--)
        o = o->next;
    return phrase(t, "*(u%u *)%s", bits, parameter_address(t, o, bits / 8));
}

static void call_builtin(translator *t, const char *name)
{
    const ptx_operand *result = ir_call_of(t->instruction).results;
    emit_for_lanes(t, ACCESS_WRITE);
    if (strcmp(name, "vprintf") == 0) {
        if (result)
            emit(t, "*(s32 *)%s = ", parameter_address(t, result, 4));
        emit(t, "cpu_printf(%s, %s);\n", argument(t, 0, 64), argument(t, 1, 64));
    } else if (strcmp(name, "__assertfail") == 0) {
        emit(t, "cpu_assert_failed(w, lane, %s, %s, %s);\nreturn;\n", argument(t, 0, 64),
             argument(t, 1, 64), argument(t, 2, 32));
    } else if (strcmp(name, "malloc") == 0 || strcmp(name, "__cuda_syscall_aligned_malloc") == 0) {
        emit(t, "*(u64 *)%s = cpu_malloc(w, %s, %s);\n", parameter_address(t, result, 8),
             argument(t, 0, 64), name[0] == '_' ? argument(t, 1, 64) : "1");
    } else if (strcmp(name, "free") == 0) {
        emit(t, "if (!cpu_free(w, %s)) ", argument(t, 0, 64));
        fault(t, FAULT_FREE);
    } else {
        emit_fail(t, PK_ERR_UNSUPPORTED,
                  "the function '%s' is not in the module, and the CPU back end does not supply it",
                  name);
    }
}

/* Copies between the caller's .param variables and the callee's frame, which comes next. */
static void pass(translator *t, const ptx_operand *actual, const ptx_symbol *formal, bool inwards)
{
    for (; formal && actual; formal = formal->next, actual = actual->next) {
        u64 size = formal->size || !actual->symbol ? formal->size : actual->symbol->size;
        if (!formal->size && size > VARIADIC_BYTES)
            emit_fail(t, PK_ERR_UNSUPPORTED, "its variadic arguments take more than %d bytes",
                      VARIADIC_BYTES);
        const char *ours = parameter_address(t, actual, size);
        const char *theirs = phrase(t, "(%s + %" PRIu64 ")", operand_symbol_address(t, formal),
                                    t->routine->frame_size);
        const char *to = inwards ? theirs : ours, *from = inwards ? ours : theirs;
        int bits = size == 4 ? 32 : size == 8 ? 64 : 0;
        if (bits)
            emit(t, "*(u%d *)%s = *(u%d *)%s;\n", bits, to, bits, from);
        else
            emit(t, "cpu_copy_slots(%s, 0, %s, 0, %" PRIu64 ", 1);\n", to, from, size);
    }
    if ((formal && formal->size) || actual)
        emit_malformed(t);
}

static void keep_registers(translator *t, bool saving)
{
    const routine *r = t->routine;
    if (!t->recursive || r->symbol->kind == PTX_ENTRY)
        return;
    u64 offset = r->variables_size;
    for (u32 i = 0; i < COUNT_OF(r->saved); i++) {
        u32 size = 4U << i;
        const char *stack = phrase(t, "FRAME + %" PRIu64 ", %u", offset, size);
        const char *file =
            phrase(t, "(u64)lane%u + %u, %u", size, r->saved[i].offset, size * WARP_SIZE);
        emit(t, "cpu_copy_slots(%s, %s, %u, %u);\n", saving ? stack : file, saving ? file : stack,
             size, r->saved[i].count);
        offset += (u64)size * r->saved[i].count;
    }
}

static void push_frame(translator *t, const routine *callee)
{
    u64 frame_size = t->routine->frame_size;
    if (t->recursive) {
        emit(t, "if (FRAME + %" PRIu64 " > STACK_END) ", frame_size + callee->frame_size);
        fault(t, FAULT_STACK);
    }
    pass(t, ir_call_of(t->instruction).arguments, callee->symbol->params, true);
    keep_registers(t, true);
    emit(t, "FRAME += %" PRIu64 ";\n*(u32 *)FRAME = %u;\n", frame_size, t->resume);
    if (t->allocates)
        emit(t, "((u32 *)FRAME)[1] = ALLOCATED;\n");
}

static void pop_frame(translator *t, const ptx_symbol *function)
{
    emit_point(t, t->resume);
    emit_for_lanes(t, ACCESS_NONE);
    if (t->allocates)
        emit(t, "ALLOCATED = ((u32 *)FRAME)[1];\n");
    emit(t, "FRAME -= %" PRIu64 ";\n", t->routine->frame_size);
    keep_registers(t, false);
    pass(t, ir_call_of(t->instruction).results, function->results, false);
}

/* Results come first in a frame, so every possible callee leaves them in the same place. */
static void call_through_pointer(translator *t)
{
    const ir_instruction *in = t->instruction;
    const ptx_symbol *first = control_next_candidate(t, in, NULL);
    emit_for_lanes(t, ACCESS_NONE);
    emit(t, "at = %s;\n", operand_read(t, ir_call_of(in).target, TYPE_UNSIGNED(64)));
    for (const ptx_symbol *f = first; f; f = control_next_candidate(t, in, f)) {
        const routine *callee = t->symbols[f->id].routine;
        emit(t, "if (at == %s) {\n", operand_symbol_address(t, f));
        push_frame(t, callee);
        emit(t, "cpu_park(w, %u, bit);\n} else ", callee->flow.order[0]->point);
    }
    fault(t, FAULT_CALL);
    emit_for_warp(t);
    emit(t, "goto others;\n");
    if (first)
        pop_frame(t, first);
}

void emit_call(translator *t)
{
    const ptx_symbol *function = ir_call_of(t->instruction).callee;
    if (control_is_indirect(t->instruction)) {
        call_through_pointer(t);
    } else if (!function) {
        emit_malformed(t);
    } else if (!t->symbols[function->id].routine) {
        call_builtin(t, function->name);
    } else {
        const routine *callee = t->symbols[function->id].routine;
        emit_for_lanes(t, ACCESS_NONE);
        push_frame(t, callee);
        emit_for_warp(t);
        emit(t, "WAIT(%u);\n", callee->flow.order[0]->point);
        pop_frame(t, function);
    }
}
