/* memory.c: gives the runtime an address for the elements of a Java array or buffer.
 *
 * A direct buffer has a fixed address. A Java array can move, so one of two things happens. For a
 * bulk copy, the array is pinned. Otherwise the runtime gets a native copy of the elements, and any
 * changes are written back when the native method returns.
 *
 * Invariant: while an array is pinned, this thread makes no other JNI call. */
#include "binding.h"

#include <stdlib.h>
#include <string.h>

/* How many copies to search for one to reuse. The runtime asks for an argument's memory several
 * times in close succession, so a short search is enough. */
enum { RECENT_COPIES = 64 };

struct native_copy {
    native_copy *next;
    uint64_t serial; /* the host's; 0 once Java code has run, since the copy may then be stale */
    jobject peer, array;
    size_t offset, size, element_size; /* in bytes */
    /* a second copy after `elements`, to detect changes; NULL if read-only */
    char *original;
    _Alignas(16) char elements[];
};

static _Thread_local struct {
    native_copy *copies; /* newest first, so the stale ones come last */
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

/* ---- Native copies ---- */

static void free_copy(JNIEnv *env, native_copy *copy)
{
    if (copy->peer)
        (*env)->DeleteGlobalRef(env, copy->peer);
    if (copy->array)
        (*env)->DeleteGlobalRef(env, copy->array);
    free(copy);
}

static pk_status copy_in(JNIEnv *env, const host *self, jobject array, void **elements)
{
    size_t element_size = pk_type_size(self->type), size = (size_t)self->length * element_size;
    bool writable = !(self->flags & PK_MEMORY_READ_ONLY);
    native_copy *copy = malloc(sizeof *copy + (writable ? 2 * size : size));
    if (!copy)
        return marshal_no_memory();
    *copy = (native_copy){.next = thread.copies,
                          .serial = self->serial,
                          .peer = (*env)->NewGlobalRef(env, self->peer),
                          .array = (*env)->NewGlobalRef(env, array),
                          .offset = start_of(self),
                          .size = size,
                          .element_size = element_size,
                          .original = writable ? copy->elements + size : NULL};
    char *from =
        copy->peer && copy->array ? (*env)->GetPrimitiveArrayCritical(env, array, NULL) : NULL;
    if (!from) {
        free_copy(env, copy);
        return marshal_no_memory();
    }
    memcpy(copy->elements, from + copy->offset, size);
    (*env)->ReleasePrimitiveArrayCritical(env, array, from, JNI_ABORT);
    if (writable)
        memcpy(copy->original, copy->elements, size);
    thread.copies = copy;
    *elements = copy->elements;
    return PK_OK;
}

/* Writes back only the range from the first changed element to the last, because other threads may
 * be writing the rest of the array. */
static void write_back(JNIEnv *env, const native_copy *copy)
{
    if (!copy->original || memcmp(copy->elements, copy->original, copy->size) == 0)
        return;
    size_t begin = 0, end = copy->size;
    while (copy->elements[begin] == copy->original[begin])
        begin++;
    while (copy->elements[end - 1] == copy->original[end - 1])
        end--;
    begin -= begin % copy->element_size;
    end += (copy->size - end) % copy->element_size;

    jthrowable thrown = (*env)->ExceptionOccurred(env);
    (*env)->ExceptionClear(env);
    char *to = (*env)->GetPrimitiveArrayCritical(env, copy->array, NULL);
    if (to) {
        memcpy(to + copy->offset + begin, copy->elements + begin, end - begin);
        (*env)->ReleasePrimitiveArrayCritical(env, copy->array, to, 0);
        (*env)->CallVoidMethod(env, copy->peer, java.written, copy->array);
    }
    if (!(*env)->ExceptionCheck(env) && thrown)
        (*env)->Throw(env, thrown);
    (*env)->DeleteLocalRef(env, thrown);
}

native_copy *memory_begin(void)
{
    return thread.copies;
}

void memory_write_back(JNIEnv *env)
{
    for (native_copy *copy = thread.copies; copy && copy->serial; copy = copy->next) {
        write_back(env, copy);
        if (copy->original)
            memcpy(copy->original, copy->elements, copy->size);
        copy->serial = 0;
    }
}

void memory_end(JNIEnv *env, const native_copy *mark)
{
    while (thread.copies != mark) {
        native_copy *copy = thread.copies;
        thread.copies = copy->next;
        write_back(env, copy);
        free_copy(env, copy);
    }
}

static pk_status find_elements(const host *self, void **out)
{
    if (self == thread.pinned) {
        *out = thread.pinned_elements;
        return PK_OK;
    }
    native_copy *copy = thread.copies;
    for (int seen = 0; copy && seen < RECENT_COPIES; copy = copy->next, seen++) {
        if (copy->serial == self->serial) {
            *out = copy->elements;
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
        status = copy_in(env, self, storage, out);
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
