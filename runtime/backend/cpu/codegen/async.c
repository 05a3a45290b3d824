/* async.c: asynchronous copies, and the barriers that live in shared memory.
 *
 * A copy is done at once, so nothing ever waits for one. A block runs on one host thread at a time,
 * so its barriers need no atomics. */
#include "backend/cpu/codegen/emit.h"

#include <string.h>

enum { BARRIER_BYTES = 8, BULK_UNIT = 16 };

/* An mbarrier's 64 bits. An arrival returns them as they were before it. */
typedef union {
    u64 bits;
    struct {
        u64 pending : 20, expected : 20;
        u64 bytes : 23; /* expected and not yet copied; it wraps if a copy comes first */
        u64 phase : 1;
    };
} barrier_word;

u64 cpu_arrive(u64 address, u32 count, u32 drops, u32 bytes)
{
    barrier_word before;
    memcpy(&before, cpu_pointer(address), sizeof before);
    barrier_word after = before;
    after.expected -= drops ? count : 0;
    after.pending -= count;
    after.bytes += bytes;
    if (after.pending == 0 && after.bytes == 0) {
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

void async_complete_bytes(translator *t, const ptx_operand *barrier, const char *bytes)
{
    t->op.modifiers |= MOD_MBARRIER; /* for check=race, which treats a barrier as atomic */
    memory_locate(t, barrier, t->op.first_space ? SPACE_SHARED : SPACE_GENERIC, NULL, BARRIER_BYTES,
                  true);
    emit(t, "cpu_arrive(at, 0, 0, 0u - %s);\n", bytes);
}

static void test_phase(translator *t, bool by_parity)
{
    locate_barrier(t, 1, false);
    const char *phase =
        by_parity ? read_word(t, 2)
                  : phrase(t, "%s >> 63", operand_read(t, operand_at(t, 2), TYPE_UNSIGNED(64)));
    operand_write(t, operand_at(t, 0), TYPE_PREDICATE,
                  phrase(t, "(*(u64 *)at >> 63 ^ %s) & 1", phase));
}

/* The third operand, if any, counts arrivals; or with .expect_tx, bytes. */
static void arrive(translator *t, bool drops, bool expects)
{
    locate_barrier(t, 1, true);
    const char *count = operand_at(t, 2) && !expects ? read_word(t, 2) : "1";
    const char *bytes = expects ? read_word(t, 2) : "0";
    operand_write(t, operand_at(t, 0), TYPE_UNSIGNED(64),
                  phrase(t, "cpu_arrive(at, %s, %d, %s)", count, drops, bytes));
}

void emit_memory_barrier(translator *t)
{
    const char *action = t->op.form + strlen("mbarrier");
    action += *action == '.';
    bool drops = opcode_word_is(action, "arrive_drop");
    if (strcmp(action, "init") == 0) {
        locate_barrier(t, 0, true);
        emit(t, "*(u64 *)at = (u64)(%s & 0xfffff) * 0x100001;\n", read_word(t, 1));
    } else if (strcmp(action, "inval") == 0) {
        locate_barrier(t, 0, true);
    } else if (strcmp(action, "pending_count") == 0) {
        operand_write(t, operand_at(t, 0), TYPE_UNSIGNED(32),
                      phrase(t, "%s & 0xfffff", read_word(t, 1)));
    } else if (strcmp(action, "expect_tx") == 0) {
        locate_barrier(t, 0, true);
        emit(t, "cpu_arrive(at, 0, 0, %s);\n", read_word(t, 1));
    } else if (strcmp(action, "complete_tx") == 0) {
        async_complete_bytes(t, operand_at(t, 0), read_word(t, 1));
    } else if (opcode_word_is(action, "test_wait") || opcode_word_is(action, "try_wait")) {
        test_phase(t, strstr(action, ".parity"));
    } else if (drops || opcode_word_is(action, "arrive")) {
        arrive(t, drops, strstr(action, ".expect_tx"));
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

/* cp.async.bulk; and cp.reduce.async.bulk, which combines each element with its destination. */
static void copy_bulk(translator *t, const char *modifiers, bool reduces)
{
    bool signals = string_take(&modifiers, ".mbarrier::complete_tx::bytes");
    string_take(&modifiers, ".bulk_group");
    scalar_type type = t->op.types[0];
    int combination = reduces ? memory_combination(modifiers, type) : -1;
    if (reduces ? combination < 0 : *modifiers != '\0') {
        emit_unsupported(t);
        return;
    }
    const char *size = read_word(t, 2);
    emit(t, "for (u32 byte = 0; byte < %s; byte += %d) {\n", size, BULK_UNIT);
    memory_locate(t, operand_at(t, 1), t->op.space, "byte", BULK_UNIT, false);
    emit(t, "held = at;\n");
    memory_locate(t, operand_at(t, 0), t->op.first_space, "byte", BULK_UNIT, true);
    if (!reduces)
        emit(t, "cpu_copy_slots(at, 0, held, 0, %d, 1);\n", BULK_UNIT);
    for (u32 i = 0; reduces && i < BULK_UNIT; i += type.bits / 8)
        emit(t, "cpu_atomic(at + %u, %d, %u, *(u%u *)(held + %u), 0);\n", i, combination, type.bits,
             type.bits, i);
    emit(t, "}\n");
    if (signals)
        async_complete_bytes(t, operand_at(t, 3), size);
}

void emit_async_copy(translator *t)
{
    static const char *const without_effect[] = {
        "cp.async.commit_group",      "cp.async.wait_group",      "cp.async.wait_all",
        "cp.async.bulk.commit_group", "cp.async.bulk.wait_group", "cp.async.bulk.prefetch"};
    const char *form = t->op.form, *rest;
    for (size_t i = 0; i < COUNT_OF(without_effect); i++)
        if (opcode_word_is(form, without_effect[i]))
            return;
    if (strcmp(form, "cp.async") == 0) {
        copy(t);
    } else if (strcmp(form, "cp.async.mbarrier.arrive.noinc") == 0) {
        locate_barrier(t, 0, true);
        emit(t, "cpu_arrive(at, 1, 0, 0);\n");
    } else if (strstr(form, ".bulk.tensor")) {
        emit_tensor_copy(t);
    } else if ((rest = string_after(form, "cp.async.bulk"))) {
        copy_bulk(t, rest, false);
    } else if ((rest = string_after(form, "cp.reduce.async.bulk"))) {
        copy_bulk(t, rest, true);
    } else if (strcmp(form, "cp.async.mbarrier.arrive") != 0) {
        /* That one adds to the expected arrivals and then arrives, which cancels out. */
        emit_unsupported(t);
    }
}
