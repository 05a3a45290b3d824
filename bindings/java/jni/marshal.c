/* marshal.c: initialises the library, and converts errors, text and values between C and Java. */
#include "binding.h"

#include <stdlib.h>
#include <string.h>

#define SAME(name) (NATIVE(name) == PK_##name)
_Static_assert(SAME(NIL) && SAME(BOOL) && SAME(INT) && SAME(UINT) && SAME(FLOAT) && SAME(STRING) &&
                   SAME(RECORD) && SAME(ARRAY) && SAME(HOST) && SAME(OBJECT) &&
                   SAME(KIND_COMPLEX) && SAME(TYPE_BOOL) && SAME(TYPE_INT8) && SAME(TYPE_UINT8) &&
                   SAME(TYPE_INT16) && SAME(TYPE_UINT16) && SAME(TYPE_INT32) && SAME(TYPE_INT64) &&
                   SAME(KIND_BOOL) && SAME(KIND_UNSIGNED) && SAME(KIND_SIGNED) &&
                   SAME(KIND_FLOAT) && SAME(TYPE_FLOAT32) && SAME(TYPE_FLOAT64) &&
                   SAME(MEMORY_READ_ONLY) && SAME(MEMORY_SWAPPED) && SAME(SUBSCRIPT_VALUE) &&
                   SAME(SUBSCRIPT_SLICE) && SAME(SUBSCRIPT_ELLIPSIS) && SAME(CALLABLE) &&
                   SAME(SEQUENCE),
               "Native.java must agree with polykern.h");

java_names java;

static bool find_names(JNIEnv *env)
{
    static const struct {
        jmethodID *id;
        const char *class, *name, *signature;
    } methods[] = {
        {&java.dispatch, "polykern/Host", "dispatch", "(I[J)[J"},
        {&java.layout, "polykern/MemoryHost", "layout", "()[J"},
        {&java.storage, "polykern/MemoryHost", "storage", "()Ljava/lang/Object;"},
        {&java.written, "polykern/MemoryHost", "written", "(Ljava/lang/Object;)V"},
        {&java.fail, NULL, "fail", "(I[B)V"},
        {&java.is_interrupted, NULL, "isInterrupted", "()Z"},
        {&java.collect, NULL, "collect", "()V"},
        {&java.print, NULL, "print", "([B)V"},
    };
    jclass native = (*env)->FindClass(env, "polykern/Native");
    if (!native || !(java.native = (*env)->NewGlobalRef(env, native)))
        return false;
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        const char *name = methods[i].name, *signature = methods[i].signature;
        jclass class = methods[i].class ? (*env)->FindClass(env, methods[i].class) : native;
        if (!class)
            return false;
        *methods[i].id = methods[i].class ? (*env)->GetMethodID(env, class, name, signature)
                                          : (*env)->GetStaticMethodID(env, class, name, signature);
        if (!*methods[i].id)
            return false;
    }
    return true;
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved)
{
    (void)reserved;
    java.vm = vm;
    host_init();
    return find_names(marshal_env()) ? JNI_VERSION_10 : JNI_ERR;
}

JNIEnv *marshal_env(void)
{
    void *env = NULL;
    (*java.vm)->GetEnv(java.vm, &env, JNI_VERSION_10);
    return env;
}

JNIEnv *marshal_callback_env(void)
{
    JNIEnv *env = memory_is_pinned() ? NULL : marshal_env();
    return env && !(*env)->ExceptionCheck(env) ? env : NULL;
}

/* ---- Errors ---- */

pk_status marshal_callback_failed(void)
{
    return pk_fail(PK_ERR_HOST, "Java threw an exception");
}

pk_status marshal_no_memory(void)
{
    return pk_fail(PK_ERR_MEMORY, "out of host memory");
}

bool marshal_check(JNIEnv *env, pk_status status)
{
    if ((*env)->ExceptionCheck(env))
        return false;
    if (status == PK_OK)
        return true;
    const char *text = pk_last_error();
    jbyteArray message = marshal_bytes(env, text, strlen(text));
    if (message)
        (*env)->CallStaticVoidMethod(env, java.native, java.fail, (jint)status, message);
    return false;
}

/* ---- Text ---- */

jbyteArray marshal_bytes(JNIEnv *env, const char *text, size_t length)
{
    /* For longer text, ask for INT32_MAX bytes. Java refuses that size, and throws. */
    jsize size = length < INT32_MAX ? (jsize)length : INT32_MAX;
    jbyteArray bytes = (*env)->NewByteArray(env, size);
    if (bytes)
        (*env)->SetByteArrayRegion(env, bytes, 0, size, (const jbyte *)text);
    return bytes;
}

char *marshal_text(JNIEnv *env, jbyteArray bytes)
{
    jsize length = (*env)->GetArrayLength(env, bytes);
    char *text = malloc((size_t)length + 1);
    if (text) {
        (*env)->GetByteArrayRegion(env, bytes, 0, length, (jbyte *)text);
        text[length] = '\0';
    }
    return text;
}

JNIEXPORT jlong JNICALL Java_polykern_Native_newString(JNIEnv *env, jclass class, jbyteArray bytes)
{
    (void)class;
    pk_value string = pk_nil();
    char *text = marshal_text(env, bytes);
    size_t length = (size_t)(*env)->GetArrayLength(env, bytes);
    marshal_check(env, text ? pk_string(text, length, &string) : marshal_no_memory());
    free(text);
    return string.as.i;
}

JNIEXPORT jbyteArray JNICALL Java_polykern_Native_stringBytes(JNIEnv *env, jclass class,
                                                              jlong string)
{
    (void)class;
    size_t length = 0;
    const char *text = pk_string_text(marshal_value(PK_STRING, string), &length);
    return marshal_bytes(env, text, length);
}

JNIEXPORT jbyteArray JNICALL Java_polykern_Native_typeName(JNIEnv *env, jclass class, jint type)
{
    (void)class;
    const char *name = pk_type_name((pk_type)type);
    return marshal_bytes(env, name, strlen(name));
}

/* ---- Values ---- */

JNIEXPORT jlong JNICALL Java_polykern_Native_newComplex(JNIEnv *env, jclass class, jdouble real,
                                                        jdouble imaginary)
{
    (void)class;
    pk_value number;
    marshal_check(env, pk_complex(real, imaginary, &number));
    return number.as.i;
}

JNIEXPORT jdouble JNICALL Java_polykern_Native_complexPart(JNIEnv *env, jclass class, jlong number,
                                                           jint part)
{
    (void)env, (void)class;
    return pk_complex_parts(marshal_value(PK_OBJECT, number))[part];
}

void marshal_words(pk_value value, jlong words[2])
{
    pk_memory layout = {.size = sizeof layout};
    words[0] = pk_complex_parts(value) ? NATIVE(COMPLEX) : value.tag;
    words[1] = value.as.i;
    if (value.tag == PK_ARRAY && pk_array_layout(value, &layout) == PK_OK)
        words[0] |= (jlong)layout.type << NATIVE(TYPE_SHIFT) |
                    (jlong)pk_type_kind(layout.type) << NATIVE(KIND_SHIFT) |
                    (jlong)layout.rank << NATIVE(RANK_SHIFT);
}
