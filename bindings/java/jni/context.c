/* context.c: opens and closes contexts, and implements their hooks. */
#include "binding.h"

#include <stdlib.h>

/* While an array is pinned this reports an interrupt, so that a wait ends at once. Waiting would
 * block the garbage collector. */
static bool interrupted(void *user)
{
    (void)user;
    JNIEnv *env = marshal_callback_env();
    if (!env)
        return true;
    jboolean result = (*env)->CallStaticBooleanMethod(env, java.native, java.is_interrupted);
    return (*env)->ExceptionCheck(env) || result;
}

static void collect(void *user)
{
    (void)user;
    JNIEnv *env = memory_defers_collection() ? NULL : marshal_callback_env();
    if (!env)
        return;
    (*env)->CallStaticVoidMethod(env, java.native, java.collect);
    (*env)->ExceptionClear(env); /* Carry on with the memory that is free. */
}

static pk_status print(void *user, const char *text, size_t length)
{
    (void)user;
    JNIEnv *env = marshal_callback_env();
    jbyteArray bytes = env ? marshal_bytes(env, text, length) : NULL;
    if (!bytes)
        return marshal_callback_failed();
    (*env)->CallStaticVoidMethod(env, java.native, java.print, bytes);
    (*env)->DeleteLocalRef(env, bytes);
    return (*env)->ExceptionCheck(env) ? marshal_callback_failed() : PK_OK;
}

static pk_context *context_at(jlong address)
{
    return (pk_context *)(intptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

JNIEXPORT jlong JNICALL Java_polykern_Native_open(JNIEnv *env, jclass class, jobjectArray options)
{
    (void)class;
    static const pk_hooks hooks = {
        .size = sizeof hooks, .interrupted = interrupted, .collect = collect, .print = print};
    jsize count = (*env)->GetArrayLength(env, options);
    char **settings = calloc((size_t)count + 1, sizeof *settings);
    bool complete = settings;
    for (jsize i = 0; complete && i < count; i++) {
        jobject option = (*env)->GetObjectArrayElement(env, options, i);
        complete = (settings[i] = marshal_text(env, option));
        (*env)->DeleteLocalRef(env, option);
    }
    pk_context *context = NULL;
    marshal_check(env, complete ? pk_open((const char *const *)settings, &hooks, &context)
                                : marshal_no_memory());
    for (jsize i = 0; settings && i < count; i++)
        free(settings[i]);
    free(settings);
    return (intptr_t)context;
}

JNIEXPORT void JNICALL Java_polykern_Native_finish(JNIEnv *env, jclass class, jlong context)
{
    (void)env, (void)class;
    pk_finish(context_at(context));
}

JNIEXPORT void JNICALL Java_polykern_Native_close(JNIEnv *env, jclass class, jlong context)
{
    (void)class;
    marshal_check(env, pk_close(context_at(context)));
}

pk_status context_operate(jint operation, jlong context, const pk_value *operands, pk_value *out)
{
    if (operation == NATIVE(EVAL))
        return pk_eval(context_at(context), pk_string_text(operands[0], NULL), out);
    if (operation == NATIVE(STATS))
        return pk_stats(context_at(context), out);
    return pk_synchronize(context_at(context));
}
