/* bundle_jobs.h: the compiles of one bundle. Private to bundle_build.c and bundle_jobs.c. */
#ifndef COMPILE_IMAGE_BUNDLE_JOBS_H
#define COMPILE_IMAGE_BUNDLE_JOBS_H

#include "compile/image/bundle.h"
#include "compile/image/bundle_build.h"

#include <stdatomic.h>

typedef struct {
    unit_request request;
    const char **options; /* if the request has a list of its own */
    unit result;
    text code, entry; /* the bodies of its records, in the bundle and in the build record */
    bool is_due, was_reused;
    pk_status status;
    text failure;
} bundle_job;

/* Leaves it all zeros. */
void bundle_job_free(bundle_job *);

/* All but the first two members start as zeros. */
typedef struct {
    const options *settings;
    const bundle_plan *plan;
    bundle_job *jobs;
    size_t job_count;
    atomic_size_t next_job;

    text old_bundle, old_deps;
    image_bytes old_entries;
    struct old_code *old_codes;
    size_t old_code_count;
} bundle_runner;

/* Whatever is missing or damaged is built again. */
void bundle_runner_read_last_build(bundle_runner *, const char *path, const char *deps_path);

/* Runs the jobs that are due. Each keeps its own outcome. */
void bundle_runner_run(bundle_runner *, bundle_job *, size_t count);
void bundle_runner_free(bundle_runner *);

#endif
