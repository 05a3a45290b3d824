/* host.c: exposes Java objects to the runtime through pk_host_ops. Host.java implements the calls.
 *
 * The runtime learns what a value can do from which slots are filled in. So there is one
 * pk_host_ops for each combination of abilities. */
#include "binding.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COMBINATIONS = 2 * NATIVE(HAS_MEMBERS) };

static pk_host_ops all_ops[COMBINATIONS];

static void host_release(void *data)
{
    host *self = data;
    JNIEnv *env = marshal_env();
    if (env)
        (*env)->DeleteGlobalRef(env, self->peer);
    free(self);
}

/* Calls Host.dispatch(). Returns PK_ERR_NAME, without setting a message, for a missing member. */
static pk_status call_java(const host *self, jint operation, const pk_value *args, size_t count,
                           pk_value *out)
{
    *out = pk_nil();
    JNIEnv *env = marshal_callback_env();
    jlongArray words = env ? (*env)->NewLongArray(env, (jsize)(2 * count)) : NULL;
    if (!words)
        return marshal_callback_failed();
    jlong pair[2];
    for (size_t i = 0; i < count; i++) {
        marshal_words(pk_retain(args[i]), pair);
        (*env)->SetLongArrayRegion(env, words, (jsize)(2 * i), 2, pair);
    }
    jobject result = (*env)->CallObjectMethod(env, self->peer, java.dispatch, operation, words);
    (*env)->DeleteLocalRef(env, words);
    if ((*env)->ExceptionCheck(env))
        return marshal_callback_failed();
    if (!result)
        return PK_ERR_NAME;
    (*env)->GetLongArrayRegion(env, result, 0, 2, pair);
    (*env)->DeleteLocalRef(env, result);
    *out = marshal_value(pair[0] == NATIVE(COMPLEX) ? PK_OBJECT : pair[0], pair[1]);
    return PK_OK;
}

static pk_status host_length(void *self, int64_t *out)
{
    pk_value length;
    pk_status status = call_java(self, NATIVE(LENGTH), NULL, 0, &length);
    *out = length.as.i;
    return status;
}

static pk_status host_get(void *self, int64_t index, pk_value *out)
{
    return call_java(self, NATIVE(GET), (pk_value[]){pk_int(index)}, 1, out);
}

static pk_status host_set(void *self, int64_t index, pk_value item)
{
    pk_value nothing;
    return call_java(self, NATIVE(SET), (pk_value[]){pk_int(index), item}, 2, &nothing);
}

static pk_status host_member(void *self, const char *name, pk_value *out)
{
    pk_value string;
    *out = pk_nil();
    pk_status status = pk_string(name, strlen(name), &string);
    if (status == PK_OK)
        status = call_java(self, NATIVE(MEMBER), &string, 1, out);
    pk_release(string);
    if (status != PK_ERR_NAME)
        return status;
    char message[256];
    snprintf(message, sizeof message, "this Java object has no member '%.200s'", name);
    return pk_fail(status, message);
}

static pk_status host_members(void *self, pk_value *out)
{
    return call_java(self, NATIVE(MEMBERS), NULL, 0, out);
}

static pk_status host_call(void *self, const pk_value *args, size_t count, pk_value *out)
{
    JNIEnv *env = marshal_callback_env();
    if (env)
        memory_write_back(env);
    return call_java(self, NATIVE(CALL), args, count, out);
}

static const char *kind_name(unsigned abilities)
{
    if (abilities & NATIVE(HAS_MEMORY))
        return "Java array or buffer";
    if (abilities & NATIVE(READS))
        return "Java sequence";
    return abilities & NATIVE(CALLS) ? "Java function" : "Java object";
}

void host_init(void)
{
    for (unsigned abilities = 0; abilities < COMBINATIONS; abilities++) {
        bool reads = abilities & NATIVE(READS), has_members = abilities & NATIVE(HAS_MEMBERS);
        all_ops[abilities] = (pk_host_ops){
            .size = sizeof(pk_host_ops),
            .kind = kind_name(abilities),
            .release = host_release,
            .length = reads ? host_length : NULL,
            .get = reads ? host_get : NULL,
            .set = abilities & NATIVE(WRITES) ? host_set : NULL,
            .member = has_members ? host_member : NULL,
            .members = has_members ? host_members : NULL,
            .call = abilities & NATIVE(CALLS) ? host_call : NULL,
            .memory = abilities & NATIVE(HAS_MEMORY) ? memory_describe : NULL,
        };
    }
}

host *host_of(pk_value value)
{
    host *self = NULL;
    for (unsigned abilities = 0; !self && abilities < COMBINATIONS; abilities++)
        self = pk_host_self(value, &all_ops[abilities]);
    return self;
}

static pk_status read_layout(JNIEnv *env, host *self)
{
    jobject result = (*env)->CallObjectMethod(env, self->peer, java.layout);
    if ((*env)->ExceptionCheck(env))
        return marshal_callback_failed();
    jlong layout[4];
    (*env)->GetLongArrayRegion(env, result, 0, 4, layout);
    self->type = (pk_type)layout[0];
    self->flags = (uint32_t)layout[1];
    self->length = layout[2];
    self->offset = layout[3];
    return PK_OK;
}

JNIEXPORT jlong JNICALL Java_polykern_Native_newHost(JNIEnv *env, jclass class, jobject peer,
                                                     jint abilities)
{
    (void)class;
    static _Atomic uint64_t last_serial;
    host *self = calloc(1, sizeof *self);
    if (!self || !(self->peer = (*env)->NewGlobalRef(env, peer))) {
        free(self);
        marshal_check(env, marshal_no_memory());
        return 0;
    }
    self->serial = ++last_serial;
    pk_value value = pk_nil();
    pk_status status = abilities & NATIVE(HAS_MEMORY) ? read_layout(env, self) : PK_OK;
    if (status == PK_OK)
        status = pk_host(&all_ops[abilities], self, &value);
    if (status != PK_OK)
        host_release(self);
    marshal_check(env, status);
    return value.as.i;
}

JNIEXPORT jobject JNICALL Java_polykern_Native_hostOf(JNIEnv *env, jclass class, jlong object)
{
    (void)class;
    const host *self = host_of(marshal_value(PK_HOST, object));
    return self ? (*env)->NewLocalRef(env, self->peer) : NULL;
}
