/* stack.c: compares the current frame with the end of the thread's stack.
 *
 * The check always passes in a coroutine, because the system does not know the coroutine's
 * stack. */
#include "core/os/stack.h"

#include <pthread.h>

enum { RESERVE = 64 << 10, UNKNOWN = 1 };

static uintptr_t find_end(void)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return UNKNOWN;
    void *end = NULL;
    size_t size;
    pthread_attr_getstack(&attributes, &end, &size);
    pthread_attr_destroy(&attributes);
    return end ? (uintptr_t)end : UNKNOWN;
}

pk_status stack_check(size_t extra)
{
    static _Thread_local uintptr_t end;
    if (!end)
        end = find_end();
    uintptr_t left = (uintptr_t)__builtin_frame_address(0) - end;
    if (left >= RESERVE + extra)
        return PK_OK;
    return error_set(PK_ERR_VALUE,
                     "this thread's stack has only %zu KiB left, and %zu are needed: nest less "
                     "deeply, or use a larger stack",
                     (size_t)left >> 10, (RESERVE + extra) >> 10);
}
