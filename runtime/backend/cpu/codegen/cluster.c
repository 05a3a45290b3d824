/* cluster.c: the instructions with which the blocks of a cluster reach each other. */
#include "backend/cpu/codegen/emit.h"

#include <string.h>

_Static_assert((int)MAX_SHARED_BYTES < (int)CLUSTER_STRIDE, "shared memories must not overlap");

bool cluster_joins_blocks(const opcode *op)
{
    return op->operation == OP_MAPA || (op->operation == OP_BARRIER && op->modifiers & MOD_CLUSTER);
}

/* mapa and getctarank. */
void emit_cluster_address(translator *t)
{
    scalar_type type = TYPE_UNSIGNED(t->op.types[0].bits);
    const char *base = t->op.space == SPACE_SHARED ? "0" : "shared";
    emit(t, "at = %s - %s;\n", operand_read(t, operand_at(t, 1), type), base);
    if (t->op.operation == OP_GETCTARANK) {
        operand_write(t, operand_at(t, 0), TYPE_UNSIGNED(32),
                      phrase(t, "w->rank + (s32)(at & -%d) / %d", CLUSTER_STRIDE, CLUSTER_STRIDE));
        return;
    }
    const char *rank = operand_read(t, operand_at(t, 2), TYPE_UNSIGNED(32));
    operand_write(t, operand_at(t, 0), type,
                  phrase(t, "%s + at %% %d + ((u64)%s - w->rank) * %d", base, CLUSTER_STRIDE, rank,
                         CLUSTER_STRIDE));
}

void emit_cluster_barrier(translator *t)
{
    emit_for_warp(t);
    if (strcmp(t->op.form, "barrier.arrive") == 0) {
        emit(t, "cpu_cluster_arrive(w, lanes);\n");
    } else if (strcmp(t->op.form, "barrier.wait") == 0) {
        emit_point(t, t->resume);
        emit(t, "if (!cpu_cluster_wait(w, lanes)) WAIT(%u);\n", t->resume);
    } else {
        emit_unsupported(t);
    }
}
