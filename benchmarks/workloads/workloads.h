/* workloads.h: each of these fills in a plan, with an answer computed on the host. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "suite/plan.h"

/* A multi-GPU workload has this many partitions, whatever the number of devices. */
enum { PARTITIONS = 16 };

void build_chain(plan *), build_four_chains(plan *), build_no_repeat(plan *);
void build_launch_read(plan *), build_elements(plan *), build_copy(plan *);
void build_b1(plan *), build_b5(plan *), build_b6(plan *), build_b7(plan *), build_b8(plan *);
void build_b9(plan *), build_b10(plan *), build_stencil(plan *);
void build_b1m(plan *), build_b5m(plan *), build_b6m(plan *), build_b9m(plan *), build_b11m(plan *);
void build_eviction(plan *);

#endif
