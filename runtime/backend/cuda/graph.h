/* graph.h: the CUDA back end's slots for graphs. backend.h describes them. */
#ifndef BACKEND_CUDA_GRAPH_H
#define BACKEND_CUDA_GRAPH_H

#include "backend/backend.h"

pk_status cuda_prepare_fills(backend *);
pk_status cuda_graph_create(backend *, const backend_plan *, backend_graph **out);
void cuda_graph_destroy(backend *, backend_graph *);
pk_status cuda_graph_patch(backend *, backend_graph *, size_t index, const backend_node *);
pk_status cuda_graph_launch(backend *, backend_queue *, backend_graph *, bool timed);
bool cuda_graph_time(backend *, backend_graph *, uint64_t *ns);

#endif
