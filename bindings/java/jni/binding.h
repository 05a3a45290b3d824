/* binding.h: declarations shared by the JNI library's files. Native.java describes how values cross
 * between Java and C.
 *
 * Invariant: if a callback throws, the exception stays pending. No more Java code runs on that
 * thread until the native method returns and throws it. */
#ifndef POLYKERN_JAVA_BINDING_H
#define POLYKERN_JAVA_BINDING_H

#include "polykern_Native.h"

#include <polykern.h>

#define NATIVE(name) polykern_Native_##name

/* ---- marshal.c ---- */

typedef struct {
    JavaVM *vm;
    jclass native;
    jmethodID fail, is_interrupted, collect, print; /* methods of Native */
    jmethodID dispatch;                             /* a method of Host */
    jmethodID layout, storage, written;             /* methods of MemoryHost */
} java_names;

extern java_names java;

/* Returns this thread's JNIEnv. The runtime calls back only on threads that entered from Java. */
JNIEnv *marshal_env(void);

/* Like marshal_env(), but returns NULL if Java must not be called: an exception is pending, or an
 * array is pinned. */
JNIEnv *marshal_callback_env(void);

/* What a callback returns when Java threw, or could not be called. */
pk_status marshal_callback_failed(void);

/* Returns true if `status` is PK_OK and no exception is pending. Otherwise it leaves an exception
 * pending: the callback's if there is one, or else a PolyglotException. */
bool marshal_check(JNIEnv *env, pk_status status);

pk_status marshal_no_memory(void);
jbyteArray marshal_bytes(JNIEnv *env, const char *text, size_t length);

/* Returns a NUL-terminated copy that the caller frees, or NULL if memory ran out. */
char *marshal_text(JNIEnv *env, jbyteArray bytes);

/* Encodes `value` as the two longs that Native.java describes. */
void marshal_words(pk_value value, jlong words[2]);

static inline pk_value marshal_value(jlong tag, jlong bits)
{
    return (pk_value){.tag = (uint32_t)tag, .as.i = bits};
}

/* ---- context.c ---- */

pk_status context_operate(jint operation, jlong context, const pk_value *operands, pk_value *out);

/* ---- host.c ---- */

typedef struct {
    jobject peer;    /* the Java side, a Host */
    uint64_t serial; /* a unique id, never 0; an address could be reused after free() */
    /* These are set only for a Java array or buffer. */
    pk_type type;
    uint32_t flags;
    int64_t length, offset;
} host;

void host_init(void);
host *host_of(pk_value value);

/* ---- memory.c ---- */

typedef struct native_copy native_copy;

/* Implements pk_host_ops.memory. */
pk_status memory_describe(void *data, pk_memory *out);

/* Call these around any call in which the runtime may ask for a Java array's memory. memory_end()
 * writes back and frees the copies made since memory_begin(). */
native_copy *memory_begin(void);
void memory_end(JNIEnv *env, const native_copy *mark);

/* Writes changes back to the Java arrays. Call it before running Java code that may read them. */
void memory_write_back(JNIEnv *env);

bool memory_is_pinned(void);

/* Calls `method` with the Java array of args[0] pinned. If it returns PK_OK and *done is false, the
 * caller must repeat the call without pinning. */
pk_status memory_call_pinned(JNIEnv *env, pk_value method, const pk_value *args, size_t count,
                             bool only_reads, bool *done);

/* Returns true if an array is pinned, which rules out a garbage collection. The request is then
 * noted, and memory_call_pinned() collects after it unpins. */
bool memory_defers_collection(void);

#endif
