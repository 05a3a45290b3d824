/* overlap.cuh: lets a kernel start while the one before it still runs.
 *
 * A source that has this file places its own wait. Each of its kernels must call
 * wait_for_parents() before it reads or writes memory, or replay starts it only after its parents.
 * The exception is an array whose use is marked `is_early`. */
#undef __pk_wait
#define __pk_wait

/* Later kernels may now start, and run as far as their own waits. */
INLINE void release_dependents()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

INLINE void wait_for_parents()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
