/* holders.h: keeps an array alive while another could hold its address. Private to this folder.
 *
 * When a kernel may store an argument's address, the arrays that it may store it in become
 * *holders*, and the argument their *pointee*. What is computed or copied from a holder holds the
 * same. The graph retains all these buffers, and drops those that the host cannot reach through it.
 * It does not see an address being overwritten, so once it has grown it is rebuilt from a search
 * of the holders' contents.
 *
 * Every function needs the scheduler's lock. */
#ifndef ARRAY_HOLDERS_H
#define ARRAY_HOLDERS_H

#include "array/memory/buffer.h"

/* Call these before the task is submitted. */
pk_status holders_note_launch(const array_launch_request *);
pk_status holders_note_copy(buffer *to, buffer *from);

/* The host may keep an address for any time. The first looks for them in the host copy. The
 * others are for a holder that a host function or another library reads, unseen. */
void holders_note_host_read(buffer *, byte_range);
void holders_keep_pointees(buffer *);
void holders_keep_if_shared(buffer *);

/* These drop what cannot be reached, and may unlock. The second also searches, for which it waits
 * for the device. The third does either once the graph has doubled. */
void holders_collect(array_context *);
pk_status holders_collect_fully(array_context *);
pk_status holders_collect_if_due(array_context *);

#endif
