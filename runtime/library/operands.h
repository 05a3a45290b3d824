/* operands.h: reads and checks the arguments of a BLAS or SPARSE routine, and queues it.
 *
 * The readers do nothing once one has failed, and operands_finish() gives that failure. */
#ifndef LIBRARY_OPERANDS_H
#define LIBRARY_OPERANDS_H

#include "array/launch.h"
#include "library/number.h"
#include "library/state.h"

typedef struct {
    const library_request *request;
    number_type type;
    pk_status status;
    /* Each is a view of just the elements that the routine may touch. */
    array_use uses[ARRAY_CALL_MAX_USES];
    size_t use_count;
} operands;

/* For a routine whose name has its type's letter at this index. */
operands operands_begin(const library_request *, size_t letter_at);

/* In all of these, `index` is that of the argument, and `name` is for messages. */
int64_t operands_integer(operands *, size_t index, const char *name, int64_t min, int64_t max);
int operands_size(operands *, size_t index, const char *name);
int operands_increment(operands *, size_t index, const char *name);
int operands_leading(operands *, size_t index, const char *name, int rows);
/* With a real type, a conjugate transpose comes back as a transpose. */
unsigned operands_operation(operands *, size_t index, const char *name);

/* `address` will receive the device address of `count` numbers, of the operands' type. */
void operands_input(operands *, size_t index, const char *name, uint64_t count, void *address);
void operands_indices(operands *, size_t index, const char *name, pk_type, uint64_t count,
                      void *address);
/* Reads alpha or beta: an array, or a number, which may be complex. */
void operands_scalar(operands *, size_t index, const char *name, void *address);
/* Call it after the inputs. An input that overlaps the output is replaced by a copy. */
void operands_output(operands *, size_t index, const char *name, uint64_t count, void *address);

/* Call this if the routine computes every element of the output's view. If beta is then 0, the
 * output's old contents are not needed. */
void operands_note_beta(operands *, size_t index);

/* Queues the call, unless a reader failed, its body is NULL or the output is empty. It releases
 * the views in any case, and gives the routine's result, which is 0. */
pk_status operands_finish(operands *, backend_call, size_t workspace_size, void *workspace);

/* How many numbers a strided vector or matrix spans, gaps included. */
static inline uint64_t vector_span(int length, int increment)
{
    uint64_t step = (uint64_t)(increment < 0 ? -(int64_t)increment : increment);
    return length ? 1 + (uint64_t)(length - 1) * step : 0;
}

static inline uint64_t matrix_span(int rows, int columns, int leading)
{
    return rows && columns ? (uint64_t)(columns - 1) * (uint64_t)leading + (uint64_t)rows : 0;
}

#endif
