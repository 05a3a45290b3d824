/* scenario.h: one run of a scenario, in a process of its own, in which one planned call fails.
 *
 * A scenario repeats each call that fails, and goes on. So it shows that the failure changed
 * nothing, and that the context still works. */
#ifndef INJECTION_SCENARIO_H
#define INJECTION_SCENARIO_H

#include "injection/failure.h"
#include "support/check.h"

enum { MAX_OPTIONS = 4, MAX_TEXTS = 256 };

typedef struct {
    const char *name;
    void (*run)(void);         /* or else: */
    const char *const *script; /* see scripts.c */
    int gpu_count;             /* of the stand-in; 0 for the CPU back end */
    bool has_peers;            /* its GPUs can copy to each other */
    size_t gpu_bytes;          /* 0: plenty */
    const char *options[MAX_OPTIONS];
    bool compiles; /* so that its runs are slow */
} scenario;

/* Each ends in a row with no name. */
extern const scenario api_scenarios[], script_scenarios[];

/* What runs with no failure have shown, in memory that all the processes share. */
typedef struct {
    uint64_t calls;
    block_counts lasting; /* blocks that the process never frees */
    uint64_t text_hashes[MAX_TEXTS];
} baseline;

typedef struct {
    const scenario *scenario;
    failure_plan plan; /* with no `nth`, the run fills in the baseline */
    baseline *baseline;
} scenario_job;

/* The body of a child process, given a scenario_job. It writes files in the working folder. */
void scenario_run(void *data);

/* ---- For scenarios ---- */

extern pk_context *context;

/* The failure may occur from here on. */
void scenario_arm(void);

/* Opens `context`, unless the scenario is beginning again. */
void scenario_open(void);

/* Makes the call until it succeeds. Where the host gives up instead, this does not return. */
#define MUST(call)                                                                                 \
    while (scenario_must_repeat((call), #call)) {                                                  \
    }
bool scenario_must_repeat(pk_status, const char *call);

/* The error must be the planned failure's, and must say so. */
void scenario_accept_error(pk_status, const char *call);

/* The value is released when the scenario ends. */
pk_value scenario_keep(pk_value);

/* Called before the kept values go, however the scenario ends. */
void scenario_at_end(void (*)(void));

/* The text, and all that was printed since the last failure or such call, must be the same in
 * every run. */
void scenario_expect_baseline_text(const char *text, const char *source);

void script_run(const char *const *statements);

#endif
