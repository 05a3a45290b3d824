/* locate.h: tells placement where a launch's arrays are. Private to this folder.
 * Both functions need the scheduler's lock, in a context with several devices. */
#ifndef ARRAY_LOCATE_H
#define ARRAY_LOCATE_H

#include "array/memory/buffer.h"

/* The arrays have been checked. */
unsigned locate_choose(array_context *, const array_launch_request *);

/* Call once the launch is queued. */
void locate_note_launch(array_context *, const array_launch_request *, unsigned device);

/* Whether the launch can run only on device 0. */
bool locate_is_fixed(const array_context *, const array_launch_request *);

#endif
