/* module.h: a loaded PTX module, with its variables and the kernels compiled from it so far.
 *
 * A kernel is translated when it is first requested. So an unsupported kernel does not prevent the
 * others in its module from running. */
#ifndef CPU_MODULE_H
#define CPU_MODULE_H

#include "backend/cpu/codegen/translate.h"
#include "backend/cpu/jit/jit.h"
#include "backend/cpu/jit/native.h"

#include <stdatomic.h>

typedef struct cpu_module cpu_module;

typedef struct cpu_kernel {
    const char *name;
    native_code native; /* holds the entry point */
    kernel_layout layout;
    u64 globals, globals_size; /* the module's variables */
    size_t args_size;
    u32 max_threads;
    const ptx_launch_rules *rules;
    jit_code *code;
    atomic_bool has_warned; /* about an access to an array's slack */
} cpu_kernel;

pk_status cpu_module_load(const char *ptx, native_builder *, cpu_module **out);
void cpu_module_free(cpu_module *);

/* The module owns the kernel. `name` is used in messages, and must outlive the kernel. */
pk_status cpu_module_kernel(cpu_module *, const char *symbol, const char *name, cpu_kernel **out);

pk_status cpu_module_variable(const cpu_module *, const char *name, u64 *address, size_t *size);

#endif
