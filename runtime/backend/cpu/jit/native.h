/* native.h: replaces libtcc's code for a kernel with the system compiler's, where that pays.
 *
 * Both are made from one text and keep their state in the same places, so a warp can change
 * from one to the other between any two turns. */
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

    pthread_mutex_t compiler_lock; /* of the rest */
    compiler compiler;
    bool has_compiler;
} native_builder;

struct native_code {
    _Atomic(cpu_entry) entry; /* the best code so far */
    native_builder *builder;
    text source;
    _Atomic u64 spent;  /* nanoseconds, in libtcc's code */
    _Atomic u64 review; /* what `spent` must reach for the next step */
    atomic_bool is_cancelled;
    native_code *next;
    void *library;
};

void native_builder_init(native_builder *, const options *);
/* All its code has been freed. */
void native_builder_destroy(native_builder *);

/* Compiles now, for cpu_compiler=system. Otherwise the caller sets `entry`. */
pk_status native_compile(native_code *);

/* Whether the time in this code is worth counting; and the count. */
static inline bool native_is_watching(const native_code *code)
{
    return atomic_load_explicit(&code->review, memory_order_relaxed) != UINT64_MAX;
}
void native_note_time(native_code *, u64 ns);

/* The code takes `source` over. */
void native_init(native_code *, native_builder *, text source);
/* Stops its compile, if one is under way. */
void native_free(native_code *);

#endif
