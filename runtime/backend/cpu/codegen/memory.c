/* memory.c: loads, stores and atomics.
 *
 * Every access gets its address from memory_locate, which checks it. An address in the shared space
 * is an offset in the block's shared memory. Any other address is a host address. */
#include "backend/cpu/check/races.h"
#include "backend/cpu/codegen/emit.h"

#include <stdlib.h>
#include <string.h>

#define SIGNALLING ".async.mbarrier::complete_tx::bytes"

pk_status memory_find_origins(translator *t, const ptx_symbol *entry)
{
    /* PTX does not say which parameters are pointers. Any of 64 bits may be; bounds.c finds out. */
    size_t count = 0;
    for (const ptx_symbol *p = entry->params; p; p = p->next)
        count++;
    TRY(origins_open(&t->ir, &t->origins));
    bool *is_pointer = calloc(count + 1, sizeof *is_pointer), *next = is_pointer;
    if (!is_pointer)
        return error_no_memory();
    for (const ptx_symbol *p = entry->params; p; p = p->next)
        *next++ = p->size == sizeof(u64);
    const origins_summary *found;
    pk_status status = origins_solve(t->origins, entry, is_pointer, (ptx_slot_list){0}, &found);
    free(is_pointer);
    t->shared_origins = found->shared_bits;
    for (u32 bit = 0; bit < ORIGIN_BITS; bit++) {
        const ptx_symbol *s = found->owners[bit];
        if (s)
            t->layout->origins[bit] = (access_origin){s->kind == PTX_PARAM ? NULL : s->name,
                                                      t->symbols[s->id].offset, s->size};
    }
    return status;
}

u32 memory_site(translator *t, const ptx_operand *address, state_space space, u32 size, bool writes)
{
    kernel_layout *layout = t->layout;
    if (t->final_pass) {
        provenance from = origins_of(t->origins, t->instruction, address);
        bool is_unknown = from.flags & MAY_HAVE_WIDE_UNKNOWN || from.origins & t->shared_origins;
        layout->sites[layout->site_count] = (access_site){
            .origins = (from.origins & ~ORIGIN_SCRATCH) | (is_unknown ? ORIGIN_UNKNOWN : 0),
            .has_wide_parameter = from.flags & MAY_HAVE_WIDE_PARAMETER,
            .space = space,
            .size = size,
            .writes = writes,
            .frame_used = t->routine->variables_size,
            .place = layout->places.length,
            .traits = races_traits(&t->op),
        };
        const char *place = emit_place(t);
        text_append(&layout->places, place, strlen(place) + 1);
    }
    return layout->site_count++;
}

void memory_check(translator *t, const ptx_operand *address, state_space space, u32 size,
                  bool writes)
{
    u32 site = memory_site(t, address, space, size, writes);
    if (space == SPACE_LOCAL)
        emit(t, "CHECK(%u, %u, IN_FRAMES(%d));\n", site, size,
             (int)t->routine->variables_size - (int)size);
    else
        emit(t, "CHECK(%u, %u, IN_WINDOW(%u, at));\n", site, size, site);
}

/* Whether the access lies inside a named variable, and so needs no check. A global variable is
 * always checked, because a fault may have spoiled it. */
static bool is_within_variable(const ptx_symbol *symbol, const ptx_operand *offset, u32 size)
{
    if (!symbol || symbol->kind == PTX_REG || symbol->kind == PTX_GLOBAL ||
        (offset && offset->kind != PTX_INTEGER))
        return false;
    u64 at = offset ? offset->bits : 0;
    return at < symbol->size && at + size <= symbol->size &&
           (symbol->kind == PTX_PARAM || (at | symbol->alignment) % size == 0);
}

void memory_locate(translator *t, const ptx_operand *address, state_space space, const char *beyond,
                   u32 size, bool writes)
{
    if (!address || address->kind != PTX_ADDRESS || !address->items || address->items->next) {
        emit_malformed(t);
        return;
    }
    const ptx_operand *base = address->items, *offset = NULL;
    if (base->kind == PTX_SUM) {
        offset = base->items->next;
        base = base->items;
    }
    const ptx_symbol *symbol = base->symbol;
    bool shared = space == SPACE_SHARED || (symbol && symbol->kind == PTX_SHARED);
    scalar_type type = TYPE_UNSIGNED(shared ? 32 : 64);
    const char *value = operand_read(t, base, type);
    if (offset)
        value = phrase(t, "(%s + %s)", value, operand_read(t, offset, type));
    const char *start = !shared                        ? ""
                        : has_modifier(t, MOD_CLUSTER) ? "shared + (s32)"
                                                       : "shared + ";
    emit(t, "at = %s%s;\n", start, value);
    if (beyond)
        emit(t, "at += %s;\n", beyond);
    bool is_watched = t->layout->watches_races && (shared || !symbol || symbol->kind != PTX_PARAM);
    if (beyond || is_watched || !is_within_variable(symbol, offset, size))
        memory_check(t, address, shared ? SPACE_SHARED : space, size, writes);
}

/* Floats are loaded and stored as raw bits. */
static scalar_type moved_type(const translator *t)
{
    scalar_type type = t->op.types[0];
    return type.class & CLASS_FLOAT ? TYPE_UNSIGNED(type.bits) : type;
}

static void transfer(translator *t, const ptx_operand *address, const ptx_operand *data, bool store)
{
    scalar_type type = moved_type(t);
    if (strchr(t->op.form, '.') || !type.class) {
        emit_unsupported(t);
        return;
    }
    memory_locate(t, address, t->op.space, NULL, type.bits / 8 * t->op.vector, store);
    if (store && t->op.ordering == ORDER_FENCED)
        emit(t, "cpu_fence();\n");
    for (u32 i = 0; i < t->op.vector; i++) {
        const ptx_operand *item = operand_element(data, i);
        const char *element =
            phrase(t, "((%s%s *)at)[%u]", t->op.ordering ? "volatile " : "", emit_c_type(type), i);
        if (store)
            emit(t, "%s = %s;\n", element, operand_read(t, item, type));
        else
            operand_write(t, item, type, element);
    }
    if (!store && t->op.ordering == ORDER_FENCED)
        emit(t, "cpu_fence();\n");
}

void emit_load(translator *t)
{
    transfer(t, operand_at(t, 1), operand_at(t, 0), false);
}

/* st.async and red.async are done at once, and then tell the barrier in their last operand. */
static void signal_barrier(translator *t)
{
    async_complete_bytes(t, operand_at(t, 2),
                         phrase(t, "%u", t->op.types[0].bits / 8 * t->op.vector));
}

void emit_store(translator *t)
{
    bool signals = strcmp(t->op.form, "st" SIGNALLING) == 0;
    if (signals)
        t->op.form = "st";
    transfer(t, operand_at(t, 0), operand_at(t, 1), true);
    if (signals)
        signal_barrier(t);
}

int memory_combination(const char *modifier, scalar_type type)
{
    static const struct {
        const char *modifier;
        unsigned classes;
        cpu_combination combination;
    } combinations[] = {
        {".add", CLASS_INTEGER, COMBINE_ADD},
        {".add", CLASS_F32 | CLASS_F64, COMBINE_ADD_FLOAT},
        {".add", CLASS_HALF, COMBINE_ADD_F16},
        {".min", CLASS_HALF, COMBINE_MIN_F16},
        {".max", CLASS_HALF, COMBINE_MAX_F16},
        {".and", CLASS_INTEGER, COMBINE_AND},
        {".or", CLASS_INTEGER, COMBINE_OR},
        {".xor", CLASS_INTEGER, COMBINE_XOR},
        {".min", CLASS_UNSIGNED, COMBINE_MIN},
        {".max", CLASS_UNSIGNED, COMBINE_MAX},
        {".min", CLASS_SIGNED, COMBINE_MIN_SIGNED},
        {".max", CLASS_SIGNED, COMBINE_MAX_SIGNED},
        {".inc", CLASS_INTEGER, COMBINE_INC},
        {".dec", CLASS_INTEGER, COMBINE_DEC},
        {".exch", CLASS_INTEGER, COMBINE_EXCHANGE},
        {".cas", CLASS_INTEGER, COMBINE_CAS},
    };
    for (size_t i = 0; i < COUNT_OF(combinations); i++)
        if (combinations[i].classes & type.class && strcmp(modifier, combinations[i].modifier) == 0)
            return (int)combinations[i].combination +
                   (type.class == CLASS_HALF && type.format == FLOAT_BF16);
    return -1;
}

/* Emits atom, or red, which is the same without a result. In a vector, each element is atomic by
 * itself. */
void emit_atomic(translator *t)
{
    const char *modifier = t->op.form + strcspn(t->op.form, ".");
    bool signals = string_take(&modifier, SIGNALLING);
    int combination = memory_combination(modifier, t->op.types[0]);
    scalar_type type = TYPE_UNSIGNED(t->op.types[0].bits);
    if (combination < 0 || type.bits < 16) {
        emit_unsupported(t);
        return;
    }
    u32 first = t->op.operation == OP_ATOM, size = type.bits / 8;
    memory_locate(t, operand_at(t, first), t->op.space, NULL, size * t->op.vector, true);
    const char *how = phrase(t, "%d", combination);
    if (t->op.types[0].class == CLASS_F32)
        how = phrase(t, "IS_SHARED(at) ? %s : %d", how, COMBINE_ADD_FLUSHING);
    const char *c =
        combination == COMBINE_CAS ? operand_read(t, operand_at(t, first + 2), type) : "0";
    /* All the inputs are read first, since a result may be one of them. */
    for (u32 i = 0; i < t->op.vector; i++)
        emit(t, "parts[%u] = cpu_atomic(at + %u, %s, %u, %s, %s);\n", i, i * size, how, type.bits,
             operand_read(t, operand_element(operand_at(t, first + 1), i), type), c);
    for (u32 i = 0; first && i < t->op.vector; i++)
        operand_write(t, operand_element(operand_at(t, 0), i), type, phrase(t, "parts[%u]", i));
    if (signals)
        signal_barrier(t);
}

void emit_address_conversion(translator *t)
{
    bool to_space = strcmp(t->op.form, "cvta.to") == 0;
    if ((!to_space && strcmp(t->op.form, "cvta") != 0) || t->op.types[0].bits != 64) {
        emit_unsupported(t);
        return;
    }
    const char *address = operand_read(t, operand_at(t, 1), TYPE_UNSIGNED(64));
    if (t->op.space == SPACE_SHARED)
        address =
            to_space ? phrase(t, "%s - shared", address) : phrase(t, "shared + (s32)%s", address);
    operand_write(t, operand_at(t, 0), TYPE_UNSIGNED(64), address);
}

/* Constants and parameters have no address range of their own, so each variable is tested. */
static const char *is_in_variables(translator *t, ptx_symbol_kind kind)
{
    const routine *kernel = t->routines;
    while (kernel->next)
        kernel = kernel->next;
    const char *test = "0";
    const ptx_symbol *v = kind == PTX_PARAM ? kernel->symbol->params : t->module->symbols;
    for (; v; v = v->next)
        if (v->kind == kind && !v->is_extern)
            test = phrase(t, "%s | (at - %s < %zu)", test, operand_symbol_address(t, v),
                          (size_t)v->size);
    return test;
}

void emit_space_test(translator *t)
{
    state_space space = t->op.space;
    if (strchr(t->op.form, '.') || space == SPACE_GENERIC) {
        emit_unsupported(t);
        return;
    }
    emit(t, "at = %s;\n", operand_read(t, operand_at(t, 1), TYPE_UNSIGNED(64)));
    const char *test = space == SPACE_SHARED ? "IS_SHARED(at)"
                       : space == SPACE_LOCAL
                           ? "IS_LOCAL(at)"
                           : is_in_variables(t, space == SPACE_PARAM ? PTX_PARAM : PTX_CONST);
    const char *in_cluster = "IS_SHARED(at)";
    if (t->layout->joins_blocks)
        in_cluster = phrase(t, "(at - shared + (u64)w->rank * %d < CLUSTER_BLOCKS * %d)",
                            CLUSTER_STRIDE, CLUSTER_STRIDE);
    if (space == SPACE_GLOBAL)
        test = phrase(t, "(%s | IS_LOCAL(at) | %s) ^ 1", in_cluster, test);
    else if (has_modifier(t, MOD_CLUSTER))
        test = in_cluster;
    operand_write(t, operand_at(t, 0), TYPE_PREDICATE, test);
}
