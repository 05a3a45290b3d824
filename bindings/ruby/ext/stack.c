/* stack.c: switches stacks in assembly. swapcontext() makes a system call each time, which would be
 * most of the cost of reading an element. */
#include "stack.h"

#include <stddef.h>
#include <sys/mman.h>

#ifndef __x86_64__
#error "polykern runs on x86-64 only"
#endif

/* The usual size of a main thread's stack. Only the pages that are touched take memory. */
enum { STACK_BYTES = 8 << 20, GUARD_BYTES = 1 << 20 };

/* A new stack's contents: what stack_switch() pops, then a null return address for `entry`. */
typedef struct {
    void *saved_registers[6];
    void (*entry)(void);
    void *no_caller;
} first_frame;

stack_point stack_new(void (*entry)(void))
{
    char *base = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (base == MAP_FAILED)
        return NULL;
    if (mprotect(base + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) != 0) {
        munmap(base, GUARD_BYTES + STACK_BYTES);
        return NULL;
    }
    first_frame *frame = (first_frame *)(base + GUARD_BYTES + STACK_BYTES) - 1;
    frame->entry = entry;
    return frame;
}

/* stack_switch() is called like any function, so it saves only the ABI's callee-saved registers. */
__asm__(".pushsection .text\n"
        ".globl stack_switch\n"
        ".hidden stack_switch\n"
        ".type stack_switch, @function\n"
        ".p2align 4\n"
        "stack_switch:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".size stack_switch, . - stack_switch\n"
        ".popsection\n");
