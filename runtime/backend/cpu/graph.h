/* graph.h: the CPU back end's graphs. backend.h describes the operations. */
#ifndef CPU_GRAPH_H
#define CPU_GRAPH_H

#include "backend/backend.h"
#include "backend/cpu/queue.h"

pk_status cpu_graph_create(backend *, const backend_plan *, backend_graph **out);
void cpu_graph_destroy(backend *, backend_graph *);
pk_status cpu_graph_patch(backend *, backend_graph *, size_t index, const backend_node *);
pk_status cpu_graph_launch(backend *, backend_queue *, backend_graph *, bool timed);
bool cpu_graph_time(backend *, backend_graph *, uint64_t *ns);

#endif
