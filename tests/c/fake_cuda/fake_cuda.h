/* fake_cuda.h: a stand-in for libcuda.so.1, which the real CUDA back end loads like the real one.
 *
 * It has several GPUs, whose streams run in any order that their events allow. It knows which
 * context owns each handle and allocation. A call that breaks the driver's rules fails as the
 * driver documents, and is also reported on stderr and counted.
 *
 * Kernels go by name. `mix` is that of support/mix_kernel.h, and the back end's fills do their
 * work. `crash` traps, `stray` uses an illegal address, `insist` fails an assert, and any other
 * does nothing. */
#ifndef FAKE_CUDA_H
#define FAKE_CUDA_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FAKE_MAX_GPUS = 4 };

typedef struct {
    int gpu_count;
    int version;                      /* 0: CUDA 13.0 */
    int architectures[FAKE_MAX_GPUS]; /* 0: sm_80 */
    size_t memory_bytes;              /* of each GPU; 0: 1 GiB */
    bool allows_peer_access;
    /* The chance, in percent, of running one more step unasked. At 0, nothing runs but what a
     * wait depends on. */
    int eagerness;
    uint32_t seed;
    unsigned init_result, load_result; /* what cuInit() and cuModuleLoadDataEx() give */
    /* What the linker makes of any PTX. If NULL, it fails. */
    const void *linked;
    size_t linked_size;
} fake_machine;

/* The library exports one of these, as `fake_cuda`. */
typedef struct {
    fake_machine machine; /* set it while nothing uses the driver */
    /* If set, each call that gives nothing back first asks this for a result to fail with.
     * The result of a kernel's fault stays, as the real one does. */
    unsigned (*inject)(void);
    /* If set, another library is capturing this stream, in the global mode. */
    void *_Atomic capturing_stream;
    /* Queues the launches that were captured so far on this stream. Setting the count to 0 forgets
     * them. */
    void (*replay_capture)(void *stream);
    size_t captured_launches;

    atomic_size_t misuses;
    atomic_size_t alive; /* handles, allocations and pinned ranges */
    atomic_size_t calls_after_shutdown;
    atomic_size_t peer_copies, graph_launches, programmatic_edges;
    atomic_size_t launches[FAKE_MAX_GPUS];
    atomic_size_t bytes_allocated[FAKE_MAX_GPUS], most_bytes_allocated[FAKE_MAX_GPUS];
} fake_driver;

#endif
