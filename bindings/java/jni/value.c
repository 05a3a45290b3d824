/* value.c: the native methods that operate on values. */
#include "binding.h"

#include <stdlib.h>

enum { OPERANDS_ON_STACK = 32 };

typedef struct {
    pk_value *values;
    size_t count;
    pk_value on_stack[OPERANDS_ON_STACK];
} operands;

/* An operand from Java carries no element type or rank in its tag. So its two longs have exactly
 * the layout of a pk_value. */
static pk_status read_operands(JNIEnv *env, jlongArray words, jint count, operands *out)
{
    _Static_assert(sizeof(pk_value) == 2 * sizeof(jlong), "a value is two words");
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the tag is the low half of one");
    out->count = (size_t)count;
    out->values = count <= OPERANDS_ON_STACK ? out->on_stack : calloc(out->count, sizeof(pk_value));
    if (!out->values)
        return marshal_no_memory();
    (*env)->GetLongArrayRegion(env, words, 0, 2 * count, (jlong *)out->values);
    return PK_OK;
}

static void free_operands(operands *given)
{
    if (given->values != given->on_stack)
        free(given->values);
}

static pk_status member(const pk_value *in, pk_value *out)
{
    return pk_member(in[0], pk_string_text(in[1], NULL), out);
}

static pk_status member_or_missing(const pk_value *in, pk_value *out)
{
    pk_status status = member(in, out);
    if (status != PK_ERR_NAME)
        return status;
    out->tag = NATIVE(MISSING);
    return PK_OK;
}

static pk_status invoke(const pk_value *in, size_t count, pk_value *out)
{
    pk_value method;
    pk_status status = member(in, &method);
    if (status == PK_OK)
        status = pk_call(method, in + 2, count - 2, out);
    pk_release(method);
    return status;
}

static pk_status slice(const pk_value *in, size_t count, pk_value *out)
{
    size_t rank = count / 3;
    pk_range *ranges = calloc(rank + 1, sizeof *ranges);
    if (!ranges)
        return marshal_no_memory();
    for (size_t i = 0; i < rank; i++)
        ranges[i] = (pk_range){in[3 * i + 1].as.i, in[3 * i + 2].as.i, in[3 * i + 3].as.i};
    pk_status status = pk_slice(in[0], ranges, rank, out);
    free(ranges);
    return status;
}

/* Takes four values for each subscript, in the order of pk_subscript's fields. If there is one
 * more, it is stored in what they select. */
static pk_status index_array(pk_value array, const pk_value *in, size_t count, pk_value *out)
{
    pk_subscript *subscripts = calloc(count / 4 + 1, sizeof *subscripts);
    if (!subscripts)
        return marshal_no_memory();
    for (size_t i = 0; i < count / 4; i++, in += 4)
        subscripts[i] = (pk_subscript){(pk_subscript_kind)in[0].as.i, in[1], in[2], in[3]};
    pk_status status = count % 4 ? pk_index_set(array, subscripts, count / 4, *in)
                                 : pk_index_get(array, subscripts, count / 4, out);
    free(subscripts);
    return status;
}

/* The names come first, and then the values. */
static pk_status make_record(const pk_value *in, size_t count, pk_value *out)
{
    size_t fields = count / 2;
    const char **names = calloc(fields + 1, sizeof *names);
    if (!names)
        return marshal_no_memory();
    for (size_t i = 0; i < fields; i++)
        names[i] = pk_string_text(in[i], NULL);
    pk_status status = pk_record(names, in + fields, fields, out);
    free(names);
    return status;
}

static pk_status operate(jint operation, jlong context, const pk_value *in, size_t count,
                         pk_value *out)
{
    switch (operation) {
    case NATIVE(CALL):
        return pk_call(in[0], in + 1, count - 1, out);
    case NATIVE(INVOKE):
        return invoke(in, count, out);
    case NATIVE(MEMBER):
        return member_or_missing(in, out);
    case NATIVE(MEMBERS):
        return pk_members(in[0], out);
    case NATIVE(LENGTH):
        *out = pk_int(0);
        return pk_length(in[0], &out->as.i);
    case NATIVE(GET):
        return pk_get(in[0], in[1].as.i, out);
    case NATIVE(SET):
        return pk_set(in[0], in[1].as.i, in[2]);
    case NATIVE(SLICE):
        return slice(in, count, out);
    case NATIVE(INDEX):
        return index_array(in[0], in + 1, count - 1, out);
    case NATIVE(DESCRIBE):
        return pk_describe(in[0], out);
    case NATIVE(TRAITS):
        *out = pk_int(pk_traits(in[0]));
        return PK_OK;
    case NATIVE(RETAIN):
        *out = pk_retain(in[0]);
        return PK_OK;
    case NATIVE(MAKE_LIST):
        return pk_list(in, count, out);
    case NATIVE(MAKE_RECORD):
        return make_record(in, count, out);
    default:
        return context_operate(operation, context, in, out);
    }
}

JNIEXPORT void JNICALL Java_polykern_Native_operate(JNIEnv *env, jclass class, jint operation,
                                                    jlong context, jlongArray words, jint count)
{
    (void)class;
    operands given;
    pk_value result = pk_nil();
    const native_copy *mark = memory_begin();
    pk_status status = read_operands(env, words, count, &given);
    if (status == PK_OK)
        status = operate(operation, context, given.values, given.count, &result);
    free_operands(&given);
    memory_end(env, mark);
    if (!marshal_check(env, status)) {
        pk_release(result);
        return;
    }
    jlong encoded[2];
    marshal_words(result, encoded);
    (*env)->SetLongArrayRegion(env, words, 0, 2, encoded);
}

JNIEXPORT jboolean JNICALL Java_polykern_Native_copyPinned(JNIEnv *env, jclass class,
                                                           jlongArray words, jint count,
                                                           jboolean into_array)
{
    (void)class;
    operands given;
    pk_value method = pk_nil();
    bool done = false;
    pk_status status = read_operands(env, words, count, &given);
    if (status == PK_OK)
        status = member(given.values, &method);
    if (status == PK_OK)
        status =
            memory_call_pinned(env, method, given.values + 2, given.count - 2, into_array, &done);
    pk_release(method);
    free_operands(&given);
    return marshal_check(env, status) && done;
}

JNIEXPORT jlong JNICALL Java_polykern_Native_getElement(JNIEnv *env, jclass class, jlong array,
                                                        jlong index)
{
    (void)class;
    pk_value element;
    pk_status status = pk_array_get(marshal_value(PK_ARRAY, array), &index, 1, &element);
    if (status != PK_OK)
        marshal_check(env, status);
    return element.as.i;
}

JNIEXPORT void JNICALL Java_polykern_Native_setElement(JNIEnv *env, jclass class, jlong array,
                                                       jlong index, jint tag, jlong bits)
{
    (void)class;
    pk_status status =
        pk_array_set(marshal_value(PK_ARRAY, array), &index, 1, marshal_value(tag, bits));
    if (status != PK_OK)
        marshal_check(env, status);
}

JNIEXPORT void JNICALL Java_polykern_Native_release(JNIEnv *env, jclass class, jlong object)
{
    (void)env, (void)class;
    pk_release(marshal_value(PK_OBJECT, object)); /* The tag does not matter to a release. */
}
