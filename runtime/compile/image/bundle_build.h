/* bundle_build.h: compiles sources into a bundle, reusing the code of those that did not change. */
#ifndef COMPILE_IMAGE_BUNDLE_BUILD_H
#define COMPILE_IMAGE_BUNDLE_BUILD_H

#include "compile/target.h"
#include "core/options.h"

typedef struct {
    const char *const *paths, *const *names; /* of the sources: on disk, and in the bundle */
    size_t source_count;
    gpu_target_list targets;
    bool needs_cubins;   /* false: PTX will do for a GPU that is newer than NVRTC */
    unit_request common; /* all but the source, its path and the target */
    size_t thread_count;
    const char *output, *embed; /* `embed` may be NULL */
} bundle_plan;

/* Free `path` and `warnings` even on failure. */
typedef struct {
    text path;
    text warnings; /* each ends in a newline */
    size_t kernels;
    size_t built, reused; /* units: a source, or a group of linked ones, has one for each target */
} bundle_outcome;

/* Slow, and needs no lock. If any source fails, no file changes. */
pk_status bundle_build(const options *, const bundle_plan *, bundle_outcome *out);

/* The plan's request for one target, but for the source. It owns its list of options. */
typedef struct {
    unit_request request;
    const char **options;
    char *target_option;
} bundle_request;

/* Free *out even on failure. */
pk_status bundle_request_make(const bundle_plan *, gpu_target, bundle_request *out);
void bundle_request_free(bundle_request *);

/* Fails if NVRTC fell back to an older architecture, and the plan does not allow that. */
pk_status bundle_check_unit(const bundle_plan *, const unit_request *, const unit *);

/* Reads a source file into `out`, which starts empty. An error names the file. */
pk_status bundle_read_source(const char *path, text *out);

#endif
