/* sync.c: the instructions in which threads wait for each other.
 *
 * Each lane stores its operands in the warp's state, waits, and then reads its result there. A
 * meeting is such an instruction within one warp: a shuffle, vote, match, reduction or sync. */
#include "backend/cpu/codegen/emit.h"

#include <string.h>

static const struct {
    const char *form;
    cpu_meeting meeting;
} meetings[] = {
    {"bar.warp.sync", MEET_SYNC},       {"shfl.sync.up", MEET_UP},
    {"shfl.sync.down", MEET_DOWN},      {"shfl.sync.bfly", MEET_BUTTERFLY},
    {"shfl.sync.idx", MEET_INDEX},      {"vote.sync.ballot", MEET_BALLOT},
    {"vote.sync.all", MEET_ALL},        {"vote.sync.any", MEET_ANY},
    {"vote.sync", MEET_UNIFORM}, /* this is .uni, which the decoder drops as a hint */
    {"match.any.sync", MEET_MATCH_ANY}, {"match.all.sync", MEET_MATCH_ALL},
    {"elect.sync", MEET_ELECT},
};

/* Before sm_70, a shuffle or a vote had no mask, and was among the lanes that ran together. */
static bool lacks_mask(const opcode *op)
{
    return (op->operation == OP_SHFL || op->operation == OP_VOTE) && !strstr(op->form, ".sync");
}

static int find_meeting(translator *t)
{
    const opcode *op = &t->op;
    const char *form = lacks_mask(op) ? phrase(t, "%s.sync", op->form) : op->form;
    for (size_t i = 0; i < COUNT_OF(meetings); i++)
        if (opcode_same_form(form, meetings[i].form))
            return (int)meetings[i].meeting;
    const char *sync = strstr(form, ".sync");
    if (op->operation != OP_REDUX || !sync || op->types[0].class & CLASS_FLOAT)
        return -1;
    const char *rest = phrase(t, "%.*s%s", (int)(sync - form), form, sync + strlen(".sync"));
    int combination = memory_combination(rest + strlen("redux"), op->types[0]);
    return combination < 0 ? -1 : MEET_REDUCE + combination;
}

static void store_operand(translator *t, const char *field, u32 operand, scalar_type type)
{
    emit(t, "w->%s[lane] = %s;\n", field, operand_read(t, operand_at(t, operand), type));
}

void emit_meeting(translator *t)
{
    int meeting = find_meeting(t);
    bool has_value = meeting != MEET_SYNC && meeting != MEET_ELECT;
    if (meeting < 0 || (has_value && !t->op.types[0].class)) {
        emit_unsupported(t);
        return;
    }
    bool is_shuffle = t->op.operation == OP_SHFL, is_vote = t->op.operation == OP_VOTE;
    bool has_shortcut = vector_meet_at_once(t, meeting);
    emit_for_lanes(t, ACCESS_NONE);
    if (has_value)
        store_operand(t, "value", 1, is_vote ? TYPE_PREDICATE : TYPE_UNSIGNED(t->op.types[0].bits));
    if (is_shuffle) {
        store_operand(t, "selector", 2, TYPE_UNSIGNED(32));
        store_operand(t, "clamp", 3, TYPE_UNSIGNED(32));
    }
    if (lacks_mask(&t->op))
        emit(t, "w->members[lane] = lanes;\n");
    else
        store_operand(t, "members", is_shuffle ? 4 : has_value + (meeting != MEET_SYNC),
                      TYPE_UNSIGNED(32));
    emit_for_warp(t);
    emit(t, "cpu_meet(w, lanes, %d);\n", meeting);
    emit_wait(t);
    if (meeting != MEET_SYNC) {
        emit_for_lanes(t, ACCESS_NONE);
        operand_write_pair(t, operand_at(t, 0), TYPE_UNSIGNED(32), "w->result[lane]",
                           "w->flag[lane]");
    }
    if (has_shortcut) {
        emit_for_warp(t);
        emit(t, "}\n");
    }
}

static const struct {
    const char *modifiers;
    cpu_barrier_kind kind;
    const char *result;
} barriers[] = {
    {".sync", BARRIER_WAIT},
    {".arrive", BARRIER_PASS},
    {".red.popc", BARRIER_REDUCE, "w->result[lane]"},
    {".red.and", BARRIER_REDUCE, "w->flag[lane]"},
    {".red.or", BARRIER_REDUCE, "w->result[lane] != 0"},
};

/* The operands are [result,] number [, threads] [, vote]. */
static void arrive(translator *t, cpu_barrier_kind kind, const char *result)
{
    u32 reduces = result != NULL;
    bool counted = operand_at(t, 1 + 2 * reduces) != NULL;
    if (!reduces && !counted && operand_is_number(operand_at(t, 0)))
        emit_for_warp(t); /* __syncthreads reads no register */
    else
        emit_for_lanes(t, ACCESS_NONE);
    emit(t, "at = %s;\n", operand_read(t, operand_at(t, reduces), TYPE_UNSIGNED(32)));
    if (counted)
        emit(t, "held = %s;\n", operand_read(t, operand_at(t, reduces + 1), TYPE_UNSIGNED(32)));
    if (reduces)
        store_operand(t, "value", 2 + counted, TYPE_PREDICATE);
    emit_for_warp(t);
    emit(t, "cpu_barrier(w, lanes, %d, at, %s);\n", kind, counted ? "held" : "0");
    emit_wait(t);
    if (!reduces)
        return;
    emit_for_lanes(t, ACCESS_NONE);
    operand_write(t, operand_at(t, 0), TYPE_UNSIGNED(32), result);
}

void emit_barrier(translator *t)
{
    if (cluster_joins_blocks(&t->op)) {
        emit_cluster_barrier(t);
        return;
    }
    const char *modifiers = t->op.form + strcspn(t->op.form, ".");
    for (size_t i = 0; i < COUNT_OF(barriers); i++)
        if (opcode_same_form(modifiers, barriers[i].modifiers)) {
            arrive(t, barriers[i].kind, barriers[i].result);
            return;
        }
    emit_meeting(t);
}

void emit_active_mask(translator *t)
{
    emit_for_lanes(t, ACCESS_NONE);
    operand_write(t, operand_at(t, 0), TYPE_UNSIGNED(32), "lanes");
}

/* One full fence serves every scope and every proxy. */
void emit_fence(translator *t)
{
    emit_for_warp(t);
    emit(t, "cpu_fence();\n");
    if (t->layout->watches_races)
        emit(t, "cpu_watched_fence(w, lanes);\n");
}

void emit_sleep(translator *t)
{
    emit_for_lanes(t, ACCESS_NONE);
    emit(t, "held = %s;\n", operand_read(t, operand_at(t, 0), TYPE_UNSIGNED(32)));
    emit_for_warp(t);
    emit(t, "cpu_sleep(w, held);\n");
    emit_wait(t);
}
