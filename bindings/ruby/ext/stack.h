/* stack.h: machine stacks beside a thread's own, and switching between them. */
#ifndef POLYKERN_RUBY_STACK_H
#define POLYKERN_RUBY_STACK_H

/* Where a stack that is not running will go on. */
typedef void *stack_point;

/* Maps a stack on which `entry`, which must not return, starts at the first switch.
 * It lasts as long as the process. NULL if there is no memory. */
stack_point stack_new(void (*entry)(void));

/* Goes on at `to`, and returns when something switches to what it left in `from`. */
void stack_switch(stack_point *from, stack_point to);

#endif
