/* memory.c: gives the runtime an address for the elements of a Java array or buffer.
 *
 * A direct buffer has one. A Java array may move, so it is either pinned for one bulk
 * copy, or copied into a loan, whose changes go back when the native method ends.
 *
 * Invariant: while an array is pinned, this thread makes no other JNI call. */
#include "binding.h"

#include <stdlib.h>
#include <string.h>

/* The runtime asks about one argument several times, with few others in between. */
enum { RECENT_LOANS = 64 };

struct loan {
    loan *next;
    uint64_t serial; /* of the host; 0 once settled */
    jobject peer, array;
    size_t offset, size, element_size; /* in bytes */
    char *original;                    /* after the elements; NULL if they are read-only */
    _Alignas(16) char elements[];
};

static _Thread_local struct {
    loan *loans; /* newest first, so the settled ones are last */
    const host *pinned;
    char *pinned_elements;
    bool wants_collection;
} thread;

static size_t start_of(const host *self)
{
    return (size_t)self->offset * pk_type_size(self->type);
}

static pk_status find_storage(JNIEnv *env, const host *self, jobject *out)
{
    *out = (*env)->CallObjectMethod(env, self->peer, java.storage);
    return (*env)->ExceptionCheck(env) ? marshal_callback_failed() : PK_OK;
}

/* ---- Loans ---- */

static void free_loan(JNIEnv *env, loan *l)
{
    if (l->peer)
        (*env)->DeleteGlobalRef(env, l->peer);
    if (l->array)
        (*env)->DeleteGlobalRef(env, l->array);
    free(l);
}

static pk_status borrow(JNIEnv *env, const host *self, jobject array, void **elements)
{
    size_t element_size = pk_type_size(self->type), size = (size_t)self->length * element_size;
    bool writable = !(self->flags & PK_MEMORY_READ_ONLY);
    loan *l = malloc(sizeof *l + (writable ? 2 * size : size));
    if (!l)
        return marshal_no_memory();
    *l = (loan){.next = thread.loans,
                .serial = self->serial,
                .peer = (*env)->NewGlobalRef(env, self->peer),
                .array = (*env)->NewGlobalRef(env, array),
                .offset = start_of(self),
                .size = size,
                .element_size = element_size,
                .original = writable ? l->elements + size : NULL};
    char *from = l->peer && l->array ? (*env)->GetPrimitiveArrayCritical(env, array, NULL) : NULL;
    if (!from) {
        free_loan(env, l);
        return marshal_no_memory();
    }
    memcpy(l->elements, from + l->offset, size);
    (*env)->ReleasePrimitiveArrayCritical(env, array, from, JNI_ABORT);
    if (writable)
        memcpy(l->original, l->elements, size);
    thread.loans = l;
    *elements = l->elements;
    return PK_OK;
}

/* Writes only from the first changed element to the last: other threads may own the rest. */
static void give_back(JNIEnv *env, const loan *l)
{
    if (!l->original || memcmp(l->elements, l->original, l->size) == 0)
        return;
    size_t begin = 0, end = l->size;
    while (l->elements[begin] == l->original[begin])
        begin++;
    while (l->elements[end - 1] == l->original[end - 1])
        end--;
    begin -= begin % l->element_size;
    end += (l->size - end) % l->element_size;

    jthrowable thrown = (*env)->ExceptionOccurred(env);
    (*env)->ExceptionClear(env);
    char *to = (*env)->GetPrimitiveArrayCritical(env, l->array, NULL);
    if (to) {
        memcpy(to + l->offset + begin, l->elements + begin, end - begin);
        (*env)->ReleasePrimitiveArrayCritical(env, l->array, to, 0);
        (*env)->CallVoidMethod(env, l->peer, java.written, l->array);
    }
    if (!(*env)->ExceptionCheck(env) && thrown)
        (*env)->Throw(env, thrown);
    (*env)->DeleteLocalRef(env, thrown);
}

loan *memory_begin(void)
{
    return thread.loans;
}

void memory_settle(JNIEnv *env)
{
    for (loan *l = thread.loans; l && l->serial; l = l->next) {
        give_back(env, l);
        if (l->original)
            memcpy(l->original, l->elements, l->size);
        l->serial = 0;
    }
}

void memory_end(JNIEnv *env, const loan *begun)
{
    while (thread.loans != begun) {
        loan *l = thread.loans;
        thread.loans = l->next;
        give_back(env, l);
        free_loan(env, l);
    }
}

static pk_status find_elements(const host *self, void **out)
{
    if (self == thread.pinned) {
        *out = thread.pinned_elements;
        return PK_OK;
    }
    loan *l = thread.loans;
    for (int seen = 0; l && seen < RECENT_LOANS; l = l->next, seen++) {
        if (l->serial == self->serial) {
            *out = l->elements;
            return PK_OK;
        }
    }
    JNIEnv *env = marshal_callback_env();
    jobject storage = NULL;
    if (!env || find_storage(env, self, &storage) != PK_OK)
        return marshal_callback_failed();
    pk_status status = PK_OK;
    if ((*env)->GetDirectBufferCapacity(env, storage) >= 0)
        *out = (*env)->GetDirectBufferAddress(env, storage);
    else
        status = borrow(env, self, storage, out);
    (*env)->DeleteLocalRef(env, storage);
    return status;
}

pk_status memory_describe(void *data, pk_memory *out)
{
    const host *self = data;
    out->type = self->type;
    out->flags = self->flags;
    out->rank = 1;
    out->shape = &self->length;
    out->strides = NULL;
    return find_elements(self, &out->data);
}

/* ---- Pinning ---- */

bool memory_is_pinned(void)
{
    return thread.pinned;
}

bool memory_defers_collection(void)
{
    thread.wants_collection = thread.pinned;
    return thread.pinned;
}

pk_status memory_call_pinned(JNIEnv *env, pk_value method, const pk_value *args, size_t count,
                             bool only_reads, bool *done)
{
    const host *self = host_of(args[0]);
    jobject array = NULL;
    pk_status status = find_storage(env, self, &array);
    char *elements = status == PK_OK ? (*env)->GetPrimitiveArrayCritical(env, array, NULL) : NULL;
    if (!elements)
        return status;
    thread.pinned = self;
    thread.pinned_elements = elements + start_of(self);
    thread.wants_collection = false;
    pk_value nothing;
    status = pk_call(method, args, count, &nothing);
    thread.pinned = NULL;
    (*env)->ReleasePrimitiveArrayCritical(env, array, elements, only_reads ? JNI_ABORT : 0);

    *done = status == PK_OK;
    if (status != PK_OK && status != PK_ERR_INTERRUPTED && status != PK_ERR_MEMORY)
        return status;
    if (*done && !only_reads)
        (*env)->CallVoidMethod(env, self->peer, java.written, array);
    if (!(*env)->ExceptionCheck(env) && thread.wants_collection)
        (*env)->CallStaticVoidMethod(env, java.native, java.collect);
    return PK_OK;
}
