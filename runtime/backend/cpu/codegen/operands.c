/* operands.c: registers, numbers and addresses as C expressions.
 *
 * A register's slot is little-endian, so a narrower read takes its low bits. A
 * narrower write fills the slot. A predicate is 0 or 1. */
#include "backend/cpu/codegen/emit.h"

#include <inttypes.h>
#include <string.h>

enum { GROUP_SCRATCH_BYTES = 288 };

static const struct {
    const char *name, *value;
} special_registers[] = {
    {"%tid.x", "TID(0)"},
    {"%tid.y", "TID(1)"},
    {"%tid.z", "TID(2)"},
    {"%ntid.x", "w->block_size[0]"},
    {"%ntid.y", "w->block_size[1]"},
    {"%ntid.z", "w->block_size[2]"},
    {"%ctaid.x", "w->block_index[0]"},
    {"%ctaid.y", "w->block_index[1]"},
    {"%ctaid.z", "w->block_index[2]"},
    {"%nctaid.x", "w->grid_size[0]"},
    {"%nctaid.y", "w->grid_size[1]"},
    {"%nctaid.z", "w->grid_size[2]"},
    {"%cluster_ctaid.x", "(w->block_index[0] % w->cluster_size[0])"},
    {"%cluster_ctaid.y", "(w->block_index[1] % w->cluster_size[1])"},
    {"%cluster_ctaid.z", "(w->block_index[2] % w->cluster_size[2])"},
    {"%cluster_nctaid.x", "w->cluster_size[0]"},
    {"%cluster_nctaid.y", "w->cluster_size[1]"},
    {"%cluster_nctaid.z", "w->cluster_size[2]"},
    {"%clusterid.x", "(w->block_index[0] / w->cluster_size[0])"},
    {"%clusterid.y", "(w->block_index[1] / w->cluster_size[1])"},
    {"%clusterid.z", "(w->block_index[2] / w->cluster_size[2])"},
    {"%nclusterid.x", "(w->grid_size[0] / w->cluster_size[0])"},
    {"%nclusterid.y", "(w->grid_size[1] / w->cluster_size[1])"},
    {"%nclusterid.z", "(w->grid_size[2] / w->cluster_size[2])"},
    {"%cluster_ctarank", "w->rank"},
    {"%cluster_nctarank", "CLUSTER_BLOCKS"},
    {"%is_explicit_cluster", "w->has_clusters"},
    {"%laneid", "lane"},
    {"%gridid", "w->grid_id"},
    {"%warpid", "w->index"},
    {"%nwarpid", "64"},
    {"%smid", "0"},
    {"%nsmid", "1"},
    {"%lanemask_eq", "bit"},
    {"%lanemask_lt", "(bit - 1)"},
    {"%lanemask_le", "(2 * bit - 1)"},
    {"%lanemask_ge", "(0 - bit)"},
    {"%lanemask_gt", "(0 - 2 * bit)"},
    {"%clock", "w->now"},
    {"%clock_hi", "(w->now >> 32)"},
    {"%clock64", "w->now"},
    {"%globaltimer", "w->now"},
    {"%globaltimer_lo", "w->now"},
    {"%globaltimer_hi", "(w->now >> 32)"},
    {"%dynamic_smem_size", "w->dynamic_shared_size"},
    {"%total_smem_size", "w->shared_size"},
    {"%aggr_smem_size", "w->shared_size"},
    {"%current_graph_exec", "0"},
    {"%envreg1", "(w->workspace >> 32)"},
    {"%envreg2", "(u32)w->workspace"},
    {"WARP_SZ", "32"},
};

const ptx_operand *operand_at(const translator *t, u32 index)
{
    const ptx_operand *o = t->instruction->operands;
    while (o && index--)
        o = o->next;
    return o;
}

const ptx_operand *operand_element(const ptx_operand *o, u32 index)
{
    if (!o || o->kind != PTX_VECTOR)
        return index ? NULL : o;
    for (o = o->items; o && index--;)
        o = o->next;
    return o;
}

static const char *malformed(translator *t)
{
    emit_malformed(t);
    return "0";
}

static const char *unavailable(translator *t, const char *name)
{
    emit_fail(t, PK_ERR_UNSUPPORTED, "'%s' is not available on the CPU back end", name);
    return "0";
}

static bool fits(translator *t, const ptx_operand *o, scalar_type type)
{
    if (!register_of(t, o))
        unavailable(t, o->name);
    else if (type.bits > register_bits(o->symbol))
        malformed(t);
    return t->status == PK_OK;
}

bool operand_is_number(const ptx_operand *o)
{
    return o && (o->kind == PTX_INTEGER || o->kind == PTX_FLOAT32 || o->kind == PTX_FLOAT64);
}

u64 translate_literal(const ptx_operand *o, u32 width)
{
    union {
        u64 bits;
        f32 narrow;
        f64 wide;
    } from = {o->bits}, to = {0};
    if (o->kind == PTX_FLOAT64 && width == 32)
        to.narrow = (f32)from.wide;
    else if (o->kind == PTX_FLOAT32 && width == 64)
        to.wide = from.narrow;
    else
        return o->bits;
    return to.bits;
}

/* The address is even, as a pointer to a member function must be. No memory can lie there. */
u64 translate_function_address(const ptx_symbol *function)
{
    return (UINT64_C(1) << 62) + 16 * (function->id + 1);
}

/* Floats are read from a table of bits, since C cannot spell every one of them. */
static const char *literal(translator *t, const ptx_operand *o, scalar_type type)
{
    if (type.class == CLASS_PREDICATE)
        return o->bits ? "1" : "0";
    u64 bits = translate_literal(o, type.bits) & UINT64_MAX >> (64 - type.bits);
    if (!(type.class & (CLASS_F32 | CLASS_F64)))
        return phrase(t, "((%s)0x%" PRIx64 "u)", emit_c_type(type), bits);
    if (!t->final_pass)
        return "";
    text_format(&t->constants, "0x%" PRIx64 "u,\n", bits);
    return phrase(t, "(*(const %s *)(constants + %u))", emit_c_type(type), t->constant_count++);
}

const char *operand_symbol_address(translator *t, const ptx_symbol *symbol)
{
    static const char *const bases[] = {
        [HOME_ARGS] = "args",
        [HOME_FRAME] = "FRAME",
        [HOME_SHARED] = "(u64)0",
        [HOME_GLOBALS] = "globals",
    };
    symbol_info *info = &t->symbols[symbol->id];
    kernel_layout *layout = t->layout;
    if (translate_is_function(symbol))
        return phrase(t, "((u64)%" PRIu64 ")", translate_function_address(symbol));
    if (symbol->kind == PTX_SHARED && symbol->is_extern) {
        u64 start = layout->dynamic_shared_offset;
        layout->dynamic_shared_offset = cpu_align(start, symbol->alignment);
        return phrase(t, "((u64)%" PRIu64 ")", layout->dynamic_shared_offset);
    }
    /* A shared variable takes space only in the kernels that use it. */
    if (symbol->kind == PTX_SHARED && !info->home) {
        info->home = HOME_SHARED;
        info->offset = cpu_align(layout->static_shared_size, symbol->alignment);
        layout->static_shared_size = info->offset + symbol->size;
        if (layout->static_shared_size > MAX_STATIC_SHARED_BYTES)
            emit_fail(t, PK_ERR_COMPILE,
                      "'%s' takes static shared memory past its limit of %d bytes", symbol->name,
                      MAX_STATIC_SHARED_BYTES);
    }
    if (!info->home)
        return unavailable(t, symbol->name);
    return phrase(t, "(%s + %" PRIu64 ")", bases[info->home], info->offset);
}

static const char *named_value(translator *t, const ptx_operand *o)
{
    if (o->symbol)
        return operand_symbol_address(t, o->symbol);
    if (strcmp(o->name, "%reserved_smem_offset_1") == 0) {
        t->layout->group_scratch_size = GROUP_SCRATCH_BYTES;
        return phrase(t, "%" PRIu64, t->layout->group_scratch);
    }
    for (size_t i = 0; i < COUNT_OF(special_registers); i++)
        if (strcmp(o->name, special_registers[i].name) == 0)
            return special_registers[i].value;
    /* Only a profiler starts these counters, and only the driver fills these registers. */
    if (string_after(o->name, "%pm") || string_after(o->name, "%envreg"))
        return "0";
    return unavailable(t, o->name);
}

static bool is_register(const ptx_operand *o)
{
    return o && o->symbol && o->symbol->kind == PTX_REG;
}

const char *operand_read(translator *t, const ptx_operand *o, scalar_type type)
{
    if (!o || !type.class || (o->negated && type.class != CLASS_PREDICATE))
        return malformed(t);
    if (is_register(o)) {
        const char *slot = fits(t, o, type) ? register_slot(t, o, type, false) : "0";
        return o->negated ? phrase(t, "(%s ^ 1)", slot) : slot;
    }
    switch (o->kind) {
    case PTX_INTEGER:
    case PTX_FLOAT32:
    case PTX_FLOAT64:
        return literal(t, o, type);
    case PTX_NAME:
        return phrase(t, "((%s)%s)", emit_c_type(type), named_value(t, o));
    case PTX_SUM:
        return phrase(t, "(%s + %s)", operand_read(t, o->items, type),
                      operand_read(t, o->items->next, type));
    default:
        return malformed(t);
    }
}

void operand_write(translator *t, const ptx_operand *o, scalar_type type, const char *value)
{
    if (o && o->kind == PTX_NAME && strcmp(o->name, "_") == 0) {
        emit(t, "(void)(%s);\n", value);
    } else if (!is_register(o) || !type.class) {
        emit_malformed(t);
    } else if (!fits(t, o, type)) {
        return;
    } else if (type.bits < register_bits(o->symbol) && type.class != CLASS_F32) {
        scalar_type whole = {type.class == CLASS_SIGNED ? CLASS_SIGNED : CLASS_UNSIGNED,
                             register_bits(o->symbol)};
        register_assign(t, o, whole, phrase(t, "(%s)(%s)", emit_c_type(type), value));
    } else {
        register_assign(t, o, type, value);
    }
}

void operand_write_pair(translator *t, const ptx_operand *o, scalar_type type, const char *value,
                        const char *flag)
{
    bool is_pair = o && o->kind == PTX_PAIR;
    operand_write(t, is_pair ? o->items : o, type, value);
    if (is_pair)
        operand_write(t, o->items->next, TYPE_PREDICATE, flag);
}
