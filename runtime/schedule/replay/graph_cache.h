/* graph_cache.h: a bounded set of graphs, and whether each one pays. */
#ifndef SCHEDULE_REPLAY_GRAPH_CACHE_H
#define SCHEDULE_REPLAY_GRAPH_CACHE_H

#include "schedule/replay/batch.h"

enum { CACHED_GRAPHS = 64, SIGHTINGS = 128 };

typedef struct cached_graph cached_graph;

/* All zeros is an empty one. */
typedef struct {
    uint64_t keys[CACHED_GRAPHS];
    cached_graph *graphs[CACHED_GRAPHS];
    uint64_t sightings[SIGHTINGS]; /* the keys of batches that will get a graph next time; a ring */
    size_t sighting_count;
    size_t debt; /* what building has cost and replay has not yet won back */
} graph_cache;

/* A graph that now does just what the batch does, or NULL if the batch is better
 * submitted task by task. */
cached_graph *graph_cache_prepare(graph_cache *, backend *, const batch *);

/* A batch with several ends counts as seen only through this, once it has passed a trial. */
void graph_cache_note_sighting(graph_cache *, uint64_t key);

/* Of its last timed run; 0 before the first. */
uint64_t graph_cache_duration(const cached_graph *);

/* The task's `graph` and `is_timed`, for the next run. */
void graph_cache_describe(const cached_graph *, sched_task *);

/* Call once that task was submitted, or has failed. */
void graph_cache_note_run(graph_cache *, backend *, cached_graph *, bool succeeded);

/* Drops the graphs that launch this function. */
void graph_cache_forget(graph_cache *, backend *, const backend_function *);

void graph_cache_close(graph_cache *, backend *);

#endif
