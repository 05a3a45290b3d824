/* holders.h: keeps an array alive while another could hold its address. Private to runtime/array.
 *
 * When a kernel may store an argument's address, the arrays that it may store it in become
 * *holders*, and the argument becomes their *pointee*. An array that is computed or copied from a
 * holder gets the same pointees. The graph retains all these buffers, and drops those that the host
 * cannot reach through it. It cannot see an address being overwritten, so once it has grown it is
 * rebuilt by searching the holders' contents.
 *
 * Every function needs the context's lock. */
#ifndef ARRAY_HOLDERS_H
#define ARRAY_HOLDERS_H

#include "array/memory/buffer.h"

/* Call these before the task is submitted. */
pk_status holders_note_launch(const array_launch_request *);
pk_status holders_note_copy(buffer *to, buffer *from);

/* The host may keep an address for ever, so these keep the pointees until they are freed. The first
 * looks for addresses in the host copy. The others are for a holder whose reads cannot be seen,
 * because a host function or another library has it. */
void holders_note_host_read(buffer *, byte_range);
void holders_keep_pointees(buffer *);
void holders_keep_if_shared(buffer *);

/* These drop the buffers that cannot be reached, and may unlock. The second also searches the
 * holders' contents, and so waits for the device. The third calls one of them if the graph has
 * doubled. */
void holders_collect(array_context *);
pk_status holders_collect_fully(array_context *);
pk_status holders_collect_if_due(array_context *);

#endif
