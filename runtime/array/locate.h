/* locate.h: tells placement where a launch's arrays are. Private to runtime/array. Every function
 * needs the context's lock, and a context with several devices. */
#ifndef ARRAY_LOCATE_H
#define ARRAY_LOCATE_H

#include "array/memory/buffer.h"

/* Chooses the launch's device. Its arrays have passed the gate. */
unsigned locate_choose(array_context *, const array_launch_request *);

/* Call once the launch is queued. */
void locate_note_launch(array_context *, const array_launch_request *, unsigned device);

/* Whether the launch can run only on device 0. */
bool locate_is_fixed(const array_context *, const array_launch_request *);

#endif
