/* launches.h: recognizes a launch from a kernel.
 *
 * `child<<<...>>>(a, b)` compiles to a call that takes the child's address and gives a buffer, a
 * store of each argument into that buffer, and a call that launches it. */
#ifndef PTX_LAUNCHES_H
#define PTX_LAUNCHES_H

#include "ptx/ir.h"

/* Whether a name that starts like this is a function of the CUDA device runtime. */
bool launches_is_device_runtime(const char *name);

typedef enum {
    RUNTIME_CALL_UNKNOWN,  /* it may do anything, and launch any kernel */
    RUNTIME_CALL_HARMLESS, /* it touches none of the program's memory */
    RUNTIME_CALL_CREATES,  /* it stores a handle through its first argument */
} runtime_call;

/* For a call of the device runtime. One that prepares a launch is harmless if its child is known.
 */
runtime_call launches_classify(const ir_instruction *call);

/* The kernel whose launch this call prepares; or NULL. */
const ptx_symbol *launches_child_of(const ir_instruction *call);

/* The child's parameter that this instruction stores an argument for; or NULL. */
const ptx_symbol *launches_parameter_at(const ir_instruction *, const ptx_operand *address);

#endif
