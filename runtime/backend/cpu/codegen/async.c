/* async.c: asynchronous copies, and the barriers that live in shared memory.
 *
 * A copy is done at once, so nothing ever waits for one. A block runs on one host thread at a time,
 * so its barriers need no atomics. */
#include "backend/cpu/codegen/emit.h"

#include <string.h>

enum { BARRIER_BYTES = 8 };

/* An mbarrier's 64 bits. An arrival returns them as they were before it. */
typedef union {
    u64 bits;
    struct {
        u32 pending;
        u32 expected : 31, phase : 1;
    };
} barrier_word;

u64 cpu_arrive(u64 address, u32 count, u32 drops)
{
    barrier_word before;
    memcpy(&before, cpu_pointer(address), sizeof before);
    barrier_word after = before;
    after.expected -= drops ? count : 0;
    after.pending -= count;
    if (after.pending == 0) {
        after.pending = after.expected;
        after.phase ^= 1;
    }
    memcpy(cpu_pointer(address), &after, sizeof after);
    return before.bits;
}

static const char *read_word(translator *t, u32 index)
{
    return operand_read(t, operand_at(t, index), TYPE_UNSIGNED(32));
}

static void locate_barrier(translator *t, u32 index, bool writes)
{
    memory_locate(t, operand_at(t, index), t->op.space, NULL, BARRIER_BYTES, writes);
}

void emit_memory_barrier(translator *t)
{
    const char *action = t->op.form + strlen("mbarrier");
    const ptx_operand *result = operand_at(t, 0);
    scalar_type state = TYPE_UNSIGNED(64);
    bool drops = strncmp(action, ".arrive_drop", strlen(".arrive_drop")) == 0;
    bool by_parity = strcmp(action, ".test_wait.parity") == 0;
    if (strcmp(action, ".init") == 0) {
        locate_barrier(t, 0, true);
        emit(t, "*(u64 *)at = (%s & 0xfffff) * 0x100000001u;\n", read_word(t, 1));
    } else if (strcmp(action, ".inval") == 0) {
        locate_barrier(t, 0, true);
    } else if (strcmp(action, ".pending_count") == 0) {
        operand_write(t, result, TYPE_UNSIGNED(32), read_word(t, 1));
    } else if (by_parity || strcmp(action, ".test_wait") == 0) {
        locate_barrier(t, 1, false);
        const char *phase = by_parity
                                ? read_word(t, 2)
                                : phrase(t, "%s >> 63", operand_read(t, operand_at(t, 2), state));
        operand_write(t, result, TYPE_PREDICATE, phrase(t, "(*(u64 *)at >> 63 ^ %s) & 1", phase));
    } else if (action[0] && (drops || opcode_word_is(action + 1, "arrive")) &&
               !strstr(action, "_tx")) {
        locate_barrier(t, 1, true);
        const char *count = operand_at(t, 2) ? read_word(t, 2) : "1";
        operand_write(t, result, state, phrase(t, "cpu_arrive(at, %s, %d)", count, drops));
    } else {
        emit_unsupported(t);
    }
}

/* How many bytes to read; or NULL for all. A fourth operand gives a smaller count, or is a
 * predicate that means none. */
static const char *source_size(translator *t, u32 size)
{
    bool has_policy = strstr(t->op.spelling, "cache_hint") != NULL;
    const ptx_operand *o = operand_at(t, 3);
    if (!o || (has_policy && !o->next))
        return NULL;
    if (o->symbol && o->symbol->type && strcmp(o->symbol->type, ".pred") == 0)
        return phrase(t, "(%s ? 0 : %u)", operand_read(t, o, TYPE_PREDICATE), size);
    return read_word(t, 3);
}

/* A short copy is padded with zeros. Its source may end with its array, so each byte is checked by
 * itself. */
static void copy(translator *t)
{
    const ptx_operand *from = operand_at(t, 1), *amount = operand_at(t, 2);
    u32 size = amount && amount->kind == PTX_INTEGER ? (u32)amount->bits : 0;
    if (size != 4 && size != 8 && size != 16) {
        emit_malformed(t);
        return;
    }
    const char *wanted = source_size(t, size);
    memory_locate(t, operand_at(t, 0), SPACE_SHARED, NULL, size, true);
    emit(t, "held = at;\n");
    if (wanted) {
        emit(t, "if (%s < %u) for (u32 byte = 0; byte < %u; byte++) {\n", wanted, size, size);
        emit(t, "((u8 *)held)[byte] = 0;\nif (byte < %s) {\n", wanted);
        memory_locate(t, from, SPACE_GLOBAL, "byte", 1, false);
        emit(t, "((u8 *)held)[byte] = *(u8 *)at;\n}\n} else ");
    }
    emit(t, "{\n");
    memory_locate(t, from, SPACE_GLOBAL, NULL, size, false);
    for (u32 i = 0; i < size / 4; i++)
        emit(t, "((u32 *)held)[%u] = ((u32 *)at)[%u];\n", i, i);
    emit(t, "}\n");
}

void emit_async_copy(translator *t)
{
    /* cp.async.mbarrier.arrive adds one to the expected arrivals and then arrives, which cancels
     * out. */
    static const char *const without_effect[] = {"cp.async.commit_group", "cp.async.wait_group",
                                                 "cp.async.wait_all", "cp.async.mbarrier.arrive"};
    for (size_t i = 0; i < COUNT_OF(without_effect); i++)
        if (strcmp(t->op.form, without_effect[i]) == 0)
            return;
    if (strcmp(t->op.form, "cp.async") == 0) {
        copy(t);
    } else if (strcmp(t->op.form, "cp.async.mbarrier.arrive.noinc") == 0) {
        locate_barrier(t, 0, true);
        emit(t, "cpu_arrive(at, 1, 0);\n");
    } else {
        emit_unsupported(t);
    }
}
