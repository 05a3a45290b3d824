/* native.h: replaces libtcc's code for a kernel with the system compiler's, if it runs long enough.
 *
 * Both are compiled from the same source and keep their state in the same places. So a warp can
 * switch from one to the other between any two turns. */
#ifndef CPU_JIT_NATIVE_H
#define CPU_JIT_NATIVE_H

#include "backend/cpu/abi.h"
#include "backend/cpu/jit/compiler.h"
#include "core/options.h"

#include <pthread.h>

typedef struct native_code native_code;

/* A device's compiler, and the thread that runs it. */
typedef struct {
    const options *options;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    native_code *waiting, *current;
    pthread_t thread;
    bool has_thread, is_closing, lacks_compiler;

    pthread_mutex_t compiler_lock; /* guards the fields below */
    compiler compiler;
    bool has_compiler;
} native_builder;

struct native_code {
    _Atomic(cpu_entry) entry; /* libtcc's code, until the system compiler's replaces it */
    native_builder *builder;
    text source;
    _Atomic u64 spent;      /* nanoseconds spent in libtcc's code */
    _Atomic u64 upgrade_at; /* the value of `spent` that triggers the next step */
    atomic_bool is_cancelled;
    native_code *next;
    void *library;
};

void native_builder_init(native_builder *, const options *);
/* Free all its native_code first. */
void native_builder_destroy(native_builder *);

/* Compiles at once, for cpu_compiler=system. With other settings, the caller sets `entry`. */
pk_status native_compile(native_code *);

/* While native_needs_timing() is true, report the kernel's run time to native_add_time(). */
static inline bool native_needs_timing(const native_code *code)
{
    return atomic_load_explicit(&code->upgrade_at, memory_order_relaxed) != UINT64_MAX;
}
void native_add_time(native_code *, u64 ns);

/* Takes ownership of `source`. */
void native_init(native_code *, native_builder *, text source);
/* Also cancels a compile that is in progress. */
void native_free(native_code *);

#endif
