/* unit.h: the result of one compile for one architecture. It belongs to no device.
 *
 * A unit owns everything that it points to, all from malloc(). All zeros is an empty unit, and a
 * function that fails to make a unit leaves it empty. No function here needs a lock. */
#ifndef COMPILE_UNIT_H
#define COMPILE_UNIT_H

#include "compile/types/parameter.h"

typedef struct unit unit;

typedef struct {
    const char *source, *path;
} unit_source;

/* All but `source` and `architecture` may be zero. */
typedef struct {
    const char *source;
    const char *path; /* of the source: named in messages, and "header.h" is sought beside it */
    const unit_source *others; /* to link with it, which only a cache does */
    size_t other_count;
    const char *const *kernels; /* C++ expressions, such as "a::k<int>" */
    size_t kernel_count;
    bool wants_all; /* describe every kernel, variable and struct layout in full */
    bool lists_all; /* list the other kernels too, typed from their symbols */
    /* Find the struct layouts of the named kernels, or of all if none is named. */
    bool wants_layouts;
    bool wants_targets;    /* find the targets of all the kernels' pointers too */
    bool may_lack_kernels; /* a cache may return a unit made for other kernel names */
    bool is_part;          /* relocatable code is left so, and not linked */
    /* If set, no code is generated. The result is a copy of this earlier unit, with a full
     * description of the named kernel, or of every kernel if none is named. */
    const unit *compiled;
    const char *const *options; /* as NVRTC or nvcc takes them; a define is "-DN=4" */
    size_t option_count;
    const char *const *include_dirs;
    size_t include_dir_count;
    const struct dependency_list *dependencies; /* saves a search, if the caller has made it */
    text *files_read; /* if nvcc compiles, this gets its headers' paths, each ending in a NUL */
    int architecture; /* 90 for sm_90 */
    bool for_gpu;     /* the code must run on that very architecture; asks for a cubin too */
} unit_request;

/* Returns the request's new list of options, which the caller frees, or NULL if memory ran out. */
const char **unit_request_add_option(unit_request *, const char *option);

/* A copy that has its strings in the same allocation, and no `compiled`. NULL if memory ran out. */
unit_request *unit_request_copy(const unit_request *);

enum { UNIT_MAX_RANK = 8 };

/* A __device__ or __constant__ variable. The constants of the toolkit's headers are left out. */
typedef struct {
    char *name; /* "a::table" */
    char *symbol;
    uint64_t size;
    bool is_constant;
    pk_type element; /* PK_TYPE_UINT8 for a struct, and where the type is unknown */
    uint32_t rank;   /* at least 1: a scalar has one element */
    int64_t shape[UNIT_MAX_RANK];
} unit_variable;

typedef struct {
    uint32_t variable; /* an index into the unit's variables */
    bool writes, escapes;
    bool is_named, is_changed; /* see access.h */
} unit_variable_use;

/* What the assembler reported. Only `shared_bytes` is known without a cubin. */
typedef struct {
    uint32_t registers;
    uint32_t shared_bytes; /* static */
    uint32_t stack_bytes;
    uint32_t spill_store_bytes, spill_load_bytes;
} unit_resources;

typedef struct {
    char *name; /* in C++, without parameters: "a::k<int>". Overloads share one. */
    char *symbol;
    parameter_list parameters; /* with their inferred accesses */
    bool is_typed;             /* probing could add nothing to the types, except layouts */
    unit_variable_use *uses;
    size_t use_count;
    bool leaves_arguments, hides_addresses; /* see access.h */
    bool spares_unknown_memory; /* a guess, for a cubin that has no heap; never stored */
    bool prints;
    bool syncs_grid, uses_device_runtime;
    unit_resources resources;
} unit_kernel;

/* Raise this whenever the analysis would describe the same PTX differently. */
enum { UNIT_REVISION = 3 };

struct unit {
    uint32_t revision; /* of the analysis that described the PTX */
    int architecture;
    int nvrtc_major, nvrtc_minor; /* 0 if another compiler made it */
    char *ptx;                    /* the PTX or the cubin may be NULL */
    void *cubin;
    size_t cubin_size;
    unit_kernel *kernels;
    size_t kernel_count;
    unit_variable *variables;
    size_t variable_count;
};

void unit_free(unit *);

/* "nvrtc" or "nvcc", for a unit that was made from a source. */
static inline const char *unit_compiler(const unit *self)
{
    return self->nvrtc_major ? "nvrtc" : "nvcc";
}

/* The first kernel with this symbol, which may come from another compile; or NULL. */
unit_kernel *unit_find_symbol(const unit *, const char *symbol);

/* Whether it takes a struct whose whole layout is not known. */
bool unit_kernel_lacks_layout(const unit_kernel *);

/* Whether debug information could tell more of what one of its pointers points to. */
bool unit_kernel_lacks_targets(const unit_kernel *);

/* A copy that owns its parts. Free *out even on failure. */
pk_status unit_kernel_copy(const unit_kernel *, unit_kernel *out);
void unit_kernel_free(unit_kernel *);

/* ---- Making one ---- */

/* Slow. The kernels that were named come first, in order. Fails with PK_ERR_COMPILE and
 * the compiler's log, with PK_ERR_NAME for a name that is no kernel, or with PK_ERR_DRIVER. */
pk_status unit_compile(const unit_request *, unit *out);

/* Every kernel and variable of the text, which is copied. Types come from a mangled name;
 * the parameters of an extern "C" kernel are PARAMETER_UNTYPED until a signature is declared. */
pk_status unit_from_ptx(const char *ptx, unit *out);

/* Infers a kernel's accesses anew from the unit's PTX, once its parameters have been typed. */
pk_status unit_infer_again(const unit *, unit_kernel *);

/* Brings a stored unit's description up to UNIT_REVISION, if it has PTX. */
pk_status unit_revise(unit *);

/* Where a parameter lies in the packed arguments. */
typedef struct {
    uint32_t offset, size;
} unit_slot;

/* These two describe code that has no PTX, with the types that unit_from_ptx() would give. They
 * assume the worst of a kernel: it reaches memory outside its arguments, prints, and writes every
 * argument that a signature does not declare `in`.
 *
 * Add the variables first, because a kernel is taken to use them all. Each function appends its
 * item. */
pk_status unit_add_variable(unit *, const char *symbol, uint64_t size, bool is_constant);
pk_status unit_add_kernel(unit *, const char *symbol, const unit_slot *, size_t slot_count);

/* ---- Serialization: docs/internals/formats.md has the format ---- */

/* Appends to `out`. */
pk_status unit_write(const unit *, text *out);

/* Safe on any bytes, which need no alignment and are not kept. A unit has no checksum, so damage
 * that leaves it well formed goes unnoticed here: the bundle or cache entry checks for that. Fails
 * with PK_ERR_VALUE if the bytes are malformed, and with PK_ERR_UNSUPPORTED if they need a newer
 * polykern. */
pk_status unit_read(const void *bytes, size_t size, unit *out);

#endif
