/* foreign_graph.h: launches that join another library's CUDA graph. Private to runtime/array. */
#ifndef ARRAY_INTEROP_FOREIGN_GRAPH_H
#define ARRAY_INTEROP_FOREIGN_GRAPH_H

#include "array/launch.h"

/* Call when a launch could not be submitted, with PK_ERR_STATE. If a stream that it was given is
 * capturing a graph, this adds the launch to that graph, or else says why not and leaves the graph
 * as it was. If none is, the first error stands. *culprit is as for array_launch(). Needs the lock.
 */
step_status foreign_graph_add(array_context *, const array_launch_request *, size_t *culprit);

#endif
