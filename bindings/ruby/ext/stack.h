/* stack.h: creates extra machine stacks, and switches between them. */
#ifndef POLYKERN_RUBY_STACK_H
#define POLYKERN_RUBY_STACK_H

/* The saved stack pointer of a stack that is not running. */
typedef void *stack_point;

/* Maps a stack that lasts as long as the process. The first switch to it calls `entry`, which must
 * not return. Returns NULL if there is no memory. */
stack_point stack_new(void (*entry)(void));

/* Saves the current point in *from and resumes `to`. Returns when something resumes *from. */
void stack_switch(stack_point *from, stack_point to);

#endif
