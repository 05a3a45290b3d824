/* heap.h: the memory that kernels get from malloc. A device has one heap, of CUDA's default size.
 *
 * Its metadata lies outside the allocatable memory, and it is never unmapped while the device is
 * open. So a kernel that misuses it cannot corrupt the host. */
#ifndef CPU_DEVICE_HEAP_H
#define CPU_DEVICE_HEAP_H

#include "backend/cpu/abi.h"
#include "core/range.h"

#include <pthread.h>
#include <stdbool.h>

typedef struct {
    pthread_mutex_t lock;
    struct heap_pages *pages; /* NULL until the first malloc */
    u32 cursor;               /* where the next search starts */
} cpu_heap;

#define HEAP_EMPTY ((cpu_heap){.lock = PTHREAD_MUTEX_INITIALIZER})

void heap_destroy(cpu_heap *);

/* Returns the heap's address range, which is empty until the first malloc. */
byte_range heap_addresses(cpu_heap *);

/* Finds the allocation that contains an address, counting the padding after it. */
bool heap_find(cpu_heap *, u64 address, u64 *start, u64 *size);

#endif
