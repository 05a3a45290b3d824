/* options.h: a context's settings. Each is one row of the table in options.c. */
#ifndef CORE_OPTIONS_H
#define CORE_OPTIONS_H

#include "polykern.h"

#include <limits.h>

/* Each enum follows the order of its row's choices; the first is the default. */
enum { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU };
enum { EXECUTION_ASYNC, EXECUTION_SYNC };
enum { REPLAY_ON, REPLAY_OFF };
enum { FUSION_AUTO, FUSION_EAGER, FUSION_OFF };
enum { MATMUL_AUTO, MATMUL_KERNEL, MATMUL_LIBRARY };
enum { DEPENDENCY_WITH_CONST, DEPENDENCY_NO_CONST };
enum { NEW_STREAM_REUSE, NEW_STREAM_ALWAYS_NEW };
enum {
    PARENT_STREAM_EARLY_DISJOINT,
    PARENT_STREAM_DISJOINT,
    PARENT_STREAM_SAME,
    PARENT_STREAM_MULTI_DISJOINT
};
enum {
    DEVICE_BALANCED,
    DEVICE_SINGLE,
    DEVICE_ROUND_ROBIN,
    DEVICE_STREAM_AWARE,
    DEVICE_MIN_SIZE,
    DEVICE_MINMIN_TIME,
    DEVICE_MINMAX_TIME
};
enum { CHECK_DEFAULT, CHECK_STRICT, CHECK_RACE };
enum { CPU_COMPILER_AUTO, CPU_COMPILER_LIBTCC, CPU_COMPILER_SYSTEM };
enum { CACHE_ON, CACHE_OFF };

enum { MAX_DEVICES = 8, ALL_DEVICES = 0, WHOLE_FRACTION = 1000000 };

typedef struct options {
    int backend;
    int execution;
    int replay;
    int fusion;
    int matmul;
    int dependency_policy;
    int new_stream_policy;
    int parent_stream_policy;
    int devices;
    bool wants_physical; /* limit `devices` to the number of GPUs, as GrCUDA does */
    int device_policy;
    int data_threshold; /* out of WHOLE_FRACTION */
    char bandwidth_matrix[PATH_MAX];
    uint64_t memory_limit; /* 0: none */
    int check;
    int cpu_compiler;
    char cc[PATH_MAX]; /* absolute, or empty */
    int cache;
    char cache_dir[PATH_MAX]; /* absolute; empty if the environment gives no home folder */
    uint64_t cache_limit;
    char trace[PATH_MAX], export_dag[PATH_MAX]; /* absolute, or empty */
} options;

void options_default(options *out);

/* Defaults, then the environment, then `settings`: see pk_open(). */
pk_status options_read(const char *const *settings, options *out);

/* See pk_options(). */
pk_status options_list(const options *, pk_value *out);
/* The record that getoptions() returns: all of GrCUDA's options, under its names. */
pk_status options_as_grcuda(const options *, pk_value *out);

#endif
