/* graph_cache.h: a bounded set of graphs, and whether each one pays. */
#ifndef SCHEDULE_REPLAY_GRAPH_CACHE_H
#define SCHEDULE_REPLAY_GRAPH_CACHE_H

#include "schedule/replay/batch.h"

enum { CACHED_GRAPHS = 64, CANDIDATES = 128 };

typedef struct cached_graph cached_graph;

/* All zeros is an empty one. */
typedef struct {
    uint64_t keys[CACHED_GRAPHS];
    cached_graph *graphs[CACHED_GRAPHS];
    uint64_t candidates[CANDIDATES]; /* a ring of the keys of batches that get a graph next time */
    size_t candidate_count;
    size_t debt; /* see graph_cache.c */
} graph_cache;

/* Returns a graph that now does exactly what the batch does, or NULL if the batch is better queued
 * task by task. */
cached_graph *graph_cache_prepare(graph_cache *, backend *, const batch *);

/* Gives the batch with this key a graph when it next comes. A batch with one end needs no such
 * call. One with several needs it, once it was timed and found short: see timed_batch.h. */
void graph_cache_add_candidate(graph_cache *, uint64_t key);

/* The duration of its last timed run; 0 before the first. */
uint64_t graph_cache_duration(const cached_graph *);

/* Sets the task's `graph` and `is_timed` for the next run. */
void graph_cache_describe(const cached_graph *, sched_task *);

/* Call once that task was submitted, or has failed. */
void graph_cache_note_run(graph_cache *, backend *, cached_graph *, bool succeeded);

/* Drops the graphs that launch this function. A library's routine has none, and drops all. */
void graph_cache_forget(graph_cache *, backend *, const backend_function *);

void graph_cache_close(graph_cache *, backend *);

#endif
