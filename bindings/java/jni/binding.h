/* binding.h: what the files of the JNI library share. Native.java describes the border.
 *
 * Invariant: an exception that a callback throws stays pending, and no more Java runs
 * on that thread until the native method returns with it. */
#ifndef POLYKERN_JAVA_BINDING_H
#define POLYKERN_JAVA_BINDING_H

#include "polykern_Native.h"

#include <polykern.h>

#define NATIVE(name) polykern_Native_##name

/* ---- marshal.c ---- */

typedef struct {
    JavaVM *vm;
    jclass native;
    jmethodID fail, is_interrupted, collect, print; /* of Native */
    jmethodID answer;                               /* of Host */
    jmethodID layout, storage, written;             /* of DenseHost */
} java_names;

extern java_names java;

/* The runtime calls back only on threads that Java called it on. */
JNIEnv *marshal_env(void);

/* NULL if Java may not be called now, because an exception is pending or an array is pinned. */
JNIEnv *marshal_callback_env(void);

/* What a callback returns when Java threw, or could not be called. */
pk_status marshal_callback_failed(void);

/* Throws for a failure, unless a callback has. True if all is well. */
bool marshal_check(JNIEnv *env, pk_status status);

pk_status marshal_no_memory(void);
jbyteArray marshal_bytes(JNIEnv *env, const char *text, size_t length);

/* A NUL-terminated copy, to be freed; NULL if memory ran out. */
char *marshal_text(JNIEnv *env, jbyteArray bytes);

/* The two words of `value`. */
void marshal_words(pk_value value, jlong words[2]);

static inline pk_value marshal_value(jlong tag, jlong bits)
{
    return (pk_value){.tag = (uint32_t)tag, .as.i = bits};
}

/* ---- context.c ---- */

pk_status context_operate(jint operation, jlong context, const pk_value *operands, pk_value *out);

/* ---- host.c ---- */

typedef struct {
    jobject peer;    /* a Host */
    uint64_t serial; /* never 0, and unlike the address never used again */
    /* These only with memory: */
    pk_type type;
    uint32_t flags;
    int64_t length, offset;
} host;

void host_init(void);
host *host_of(pk_value value);

/* ---- memory.c ---- */

typedef struct loan loan;

/* The `memory` slot. */
pk_status memory_describe(void *data, pk_memory *out);

/* These bracket a call during which the runtime may ask for a Java array's memory. */
loan *memory_begin(void);
void memory_end(JNIEnv *env, const loan *begun);

/* Brings the Java arrays up to date, before Java code that may use them. */
void memory_settle(JNIEnv *env);

bool memory_is_pinned(void);

/* Calls `method` with the Java array of args[0] in place. If *done is false, nothing has been
 * thrown, and the call is to be made again in the ordinary way. */
pk_status memory_call_pinned(JNIEnv *env, pk_value method, const pk_value *args, size_t count,
                             bool only_reads, bool *done);

/* Whether garbage collection has to wait for the end of a pinned call, which then sees to it. */
bool memory_defers_collection(void);

#endif
