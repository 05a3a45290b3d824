/* target.h: the architecture that code is built for, and which GPUs it runs on. */
#ifndef COMPILE_TARGET_H
#define COMPILE_TARGET_H

#include "compile/unit.h"

typedef struct {
    int number;  /* 90 for sm_90 */
    char suffix; /* 'a': for that GPU alone; 'f': for its family; else 0 */
    bool is_ptx; /* PTX alone, with no cubin */
} gpu_target;

typedef struct {
    char text[24];
} target_spelling;

/* "sm_90a" or "compute_80". */
target_spelling target_spell(gpu_target);

/* Reads "90", "9.0", "sm_90a" or "compute_100f". Returns the text after it, or NULL if there is no
 * such target. */
const char *target_parse(const char *string, gpu_target *out);

/* Reads the first .target in these bytes. Gives all zeros if there is none. */
gpu_target target_of_ptx(const char *bytes, size_t size);

/* The major version of the CUDA toolkit that writes this version of PTX. */
int target_cuda_major(const char *ptx);

/* Of a unit that has PTX. */
gpu_target unit_target(const unit *);

bool target_runs_on(gpu_target, int architecture);

enum { TARGET_LIST_MAX = 64 };

/* Ascending and distinct. All zeros is empty. */
typedef struct {
    gpu_target items[TARGET_LIST_MAX];
    size_t count;
} gpu_target_list;

pk_status target_list_add(gpu_target_list *, gpu_target);

/* Moves the targets of -arch, -gencode and their other spellings to `asked`, and copies the other
 * options to `rest`, which may be NULL or `options` itself. */
pk_status target_take_options(const char *const *options, size_t count, gpu_target_list *asked,
                              const char **rest, size_t *rest_count);

typedef struct {
    const char *name;         /* for messages: "NVRTC 13.0 in /usr/local/cuda/lib64" */
    const int *architectures; /* ascending, and at least one */
    size_t architecture_count;
} target_compiler;

/* Chooses what to compile a request for: its own architecture, or the best that its options name.
 * The target gets the suffix 'a' if the source or the user's headers use what only that has. Pass
 * the compiler target_spell() of it, in place of the request's own options for a target. */
pk_status target_resolve(const unit_request *, const target_compiler *, gpu_target *out);

/* Adds the suffix 'a' if the log of a failed compile shows the need. Returns whether it did. */
bool target_adjust_for_retry(const char *log, int architecture, gpu_target *);

/* Moves a target of the CPU back end up to sm_90, if the log of a failed compile names a feature of
 * that. Returns whether it did. */
bool target_raise_for_retry(const unit_request *, const char *log, gpu_target *);

#endif
