/* registers.c: decides where each register is stored, and which lanes a write must preserve.
 *
 * The first pass only records uses. A register that is used within one run is a C variable. One
 * that is used within one stretch is a temporary, which shares its storage with others. All other
 * registers are lasting, and each has a horizon. No lane that waits at or after that point will
 * read the register. So while all waiting lanes are past the horizon, a write may overwrite every
 * lane.
 *
 * Unless the kernel is recursive, a register is a cpu_register and a predicate is a mask. */
#include "backend/cpu/codegen/emit.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Storage in the register file that temporaries share. */
typedef struct {
    u32 place, size, last_step;
} file_slot;

bool register_is_predicate(const ptx_symbol *reg)
{
    return strcmp(reg->type, ".pred") == 0;
}

u32 register_bits(const ptx_symbol *reg)
{
    return reg->size > 4 ? 64 : 32;
}

register_info *register_of(const translator *t, const ptx_operand *o)
{
    register_info *registers = o && o->symbol ? t->symbols[o->symbol->id].registers : NULL;
    register_info *info = registers && !strchr(o->name, '.') ? &registers[o->index] : NULL;
    return info && info->original ? info->original : info;
}

static void note_use(translator *t, register_info *info, bool writing)
{
    bool defines = writing && !t->instruction->guard;
    if (!info->step) {
        info->run = t->in_run ? t->run : 0;
        info->stretch = t->stretch;
        info->step = t->step;
        info->lasting = !defines;
    }
    if (!t->in_run || info->run != t->run)
        info->run = 0;
    info->lasting |= info->stretch != t->stretch || (!writing && info->step == t->step) ||
                     (t->recursive && !info->run);
    info->last_step = t->step;

    flow_mention *last =
        info->mentions ? (flow_mention *)t->mentions.data + info->mentions - 1 : NULL;
    if (last && last->block == t->block) {
        last->defines &= writing || last->step != t->step;
        return;
    }
    flow_mention next = {(flow_block *)t->block, info->mentions, t->step, defines};
    text_append(&t->mentions, (const char *)&next, sizeof next);
    if (!t->mentions.failed)
        info->mentions = (u32)(t->mentions.length / sizeof next);
}

static u32 take_place(translator *t, u32 size)
{
    t->layout->registers_size = cpu_align(t->layout->registers_size, size < 32 ? size : 32) + size;
    return (u32)t->layout->registers_size - size;
}

static u32 size_in_file(const translator *t, const ptx_symbol *reg)
{
    u32 lanes = register_bits(reg) / 8 * WARP_SIZE;
    return t->recursive ? lanes : register_is_predicate(reg) ? 4 : REGISTER_HEADER + lanes;
}

void register_place(translator *t, const ptx_symbol *reg, register_info *info)
{
    info->place = take_place(t, size_in_file(t, reg));
    if (!t->recursive && !register_is_predicate(reg))
        info->horizon =
            flow_horizon(&t->routine->flow, (const flow_mention *)t->mentions.data, info->mentions);
}

static u32 find_slot(translator *t, u32 size, u32 last_step)
{
    file_slot *slots = (file_slot *)t->slots.data;
    u32 now = t->in_run ? t->run_step : t->step;
    for (size_t i = 0; i < t->slots.length / sizeof *slots; i++)
        if (slots[i].size == size && slots[i].last_step < now) {
            slots[i].last_step = last_step;
            return slots[i].place;
        }
    file_slot added = {take_place(t, size), size, last_step};
    text_append(&t->slots, (const char *)&added, sizeof added);
    return added.place;
}

/* In the first pass, records the use and returns false. In the second, places the register. */
static bool use(translator *t, const ptx_symbol *reg, register_info *info, bool writing)
{
    if (!t->final_pass) {
        note_use(t, info, writing);
        return false;
    }
    if (info->lasting || info->numbered)
        return true;
    info->numbered = true;
    if (info->run) {
        info->place = t->run_variables++;
        if (t->run_variables > t->variable_count)
            t->variable_count = t->run_variables;
    } else if (register_is_predicate(reg)) {
        info->place = t->mask_count++;
        if (t->in_run)
            text_format(&t->before_run, "m%u = 0;\n", info->place);
    } else {
        info->place = find_slot(t, size_in_file(t, reg), info->last_step);
    }
    return true;
}

static const char *mask_of(translator *t, const register_info *info)
{
    return info->lasting ? phrase(t, "MASK(%u)", info->place) : phrase(t, "m%u", info->place);
}

static bool is_variable(const register_info *info)
{
    return !info->lasting && info->run;
}

/* ---- In a run ---- */

const char *register_slot(translator *t, const ptx_operand *o, scalar_type type, bool writing)
{
    register_info *info = register_of(t, o);
    u32 bits = register_bits(o->symbol);
    if (!use(t, o->symbol, info, writing))
        return "";
    if (is_variable(info))
        return phrase(t, "(*(%s *)&v%u)", emit_c_type(type), info->place);
    if (t->recursive)
        return phrase(t, "(*(%s *)(lane%u + %u))", emit_c_type(type), bits / 8, info->place);
    if (register_is_predicate(o->symbol))
        return phrase(t, "(%s >> lane & 1)", mask_of(t, info));
    if (info->prepared[writing] != t->run)
        text_format(&t->before_run, "lane_%s%u(R(%u));\n", writing ? "spread" : "fill", bits,
                    info->place);
    info->prepared[writing] = t->run;
    return phrase(t, "(*(%s *)(lane%u + %u))", emit_c_type(type), bits / 8,
                  info->place + REGISTER_HEADER);
}

void register_assign(translator *t, const ptx_operand *o, scalar_type type, const char *value)
{
    const char *slot = register_slot(t, o, type, true);
    const register_info *info = register_of(t, o);
    if (register_is_predicate(o->symbol) && !t->recursive && !is_variable(info))
        emit(t, "SET_BIT(%s, %s);\n", mask_of(t, info), value);
    else if (type.class & (CLASS_F32 | CLASS_F64))
        emit(t, "%s = %s;\nTIDY(%u, %s);\n", slot, value, type.bits, slot);
    else
        emit(t, "%s = %s;\n", slot, value);
}

/* ---- For the whole warp ---- */

const char *register_whole(translator *t, const ptx_operand *o, bool writing)
{
    register_info *info = register_of(t, o);
    u32 bits = register_bits(o->symbol);
    if (info->number)
        return register_constant(t, translate_literal(info->number, bits), bits);
    if (!use(t, o->symbol, info, writing))
        return "";
    if (register_is_predicate(o->symbol))
        return phrase(t, "%s%s", o->negated ? "~" : "", mask_of(t, info));
    return phrase(t, "R(%u)", info->place);
}

const char *register_running(translator *t)
{
    const ptx_operand *guard = t->instruction->guard;
    return guard ? phrase(t, "(lanes & %s)", register_whole(t, guard, false)) : "lanes";
}

/* No lane can be waiting before a kernel's second point. */
static bool is_at_start(const translator *t)
{
    return t->routine->symbol->kind == PTX_ENTRY && t->block == t->routine->flow.order[0] &&
           !t->block->latch && t->point_count == t->block->point + 1;
}

const char *register_write_mask(translator *t, const ptx_operand *o)
{
    const register_info *info = register_of(t, o);
    const ptx_operand *guard = t->instruction->guard;
    const char *mask =
        info->lasting && !is_at_start(t) ? phrase(t, "SPARING(%u)", info->horizon) : "~0u";
    return guard ? phrase(t, "%s & (%s | ~lanes)", mask, register_whole(t, guard, false)) : mask;
}

void register_set_mask(translator *t, const ptx_operand *o, const char *value)
{
    const char *running = register_running(t), *mask = register_whole(t, o, true);
    if (register_of(t, o)->lasting || t->instruction->guard)
        emit(t, "%s ^= (%s ^ (%s)) & %s;\n", mask, mask, value, running);
    else
        emit(t, "%s = %s;\n", mask, value);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static bool is_new_static(translator *t, const char *name)
{
    if (tfind(name, &t->static_names, compare_names))
        return false;
    char *copy = strdup(name);
    if (!copy || !tsearch(copy, &t->static_names, compare_names)) {
        free(copy);
        t->statics.failed = true;
    }
    return true;
}

const char *register_constant(translator *t, u64 value, u32 bits)
{
    value &= UINT64_MAX >> (64 - bits);
    const char *name = phrase(t, "K%u_%" PRIx64 "_", bits, value);
    if (t->final_pass && is_new_static(t, name))
        text_format(&t->statics, "CONSTANT(%s, %s, 0x%" PRIx64 "u);\n", name,
                    bits == 32 ? "narrow" : "wide", value);
    return phrase(t, "&%s", name);
}
