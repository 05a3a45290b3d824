/* kernel_table.h: a context's generated kernels, by form. These functions take the lock. */
#ifndef OPS_CODEGEN_KERNEL_TABLE_H
#define OPS_CODEGEN_KERNEL_TABLE_H

#include "kernel/programs.h"
#include "ops/codegen/form.h"

typedef struct kernel_table kernel_table;

/* The second function merges the parts of a sum. Both live as long as the context. */
typedef struct {
    const unit *code;
    program_function *functions[2];
} generated;

/* Compiles a request for one or two kernels, and finds their functions. */
pk_status generated_build(kernel_context *, const unit_request *, generated *out);

/* kernel_table_close() follows sched_close(). The last two accept NULL. */
pk_status kernel_table_open(kernel_context *, kernel_table **out);
void kernel_table_close(kernel_table *);
void kernel_table_destroy(kernel_table *);

/* NULL unless the kernel is ready. */
const generated *kernel_table_find(kernel_table *, const kernel_form *);

/* Compiles the kernel, and waits. `name` is a C identifier. */
pk_status kernel_table_build(kernel_table *, const kernel_form *, const char *name,
                             const generated **out);

/* Whether NVRTC is there. */
bool kernel_table_can_compile(kernel_table *);

/* Counts one more use of a form that is not ready, and gives the count. That is 0 after
 * kernel_table_build_later(). Only one thread at a time may call these two. */
unsigned kernel_table_count_use(kernel_table *, const kernel_form *);

/* Compiles on a thread of its own. If that fails, the kernel just never becomes ready. */
void kernel_table_build_later(kernel_table *, const kernel_form *, const char *name);

#endif
