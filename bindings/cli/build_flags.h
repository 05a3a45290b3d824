/* build_flags.h: what `compile` and `inspect` share: the flags that say how source is
 * compiled, and the record that carries a request to the library. */
#ifndef CLI_BUILD_FLAGS_H
#define CLI_BUILD_FLAGS_H

#include "cli.h"

// clang-format off
#define BUILD_FLAGS                                                                                \
    {"arch", 0, "LIST", "Architectures, such as 80,86,90a. Default: the GPUs present, else 80."},  \
    {"include-dir", 'I', "DIR", "Look for headers in DIR too."},                                   \
    {"define", 'D', "NAME[=VALUE]", "Define a macro."},                                            \
    {"compiler", 0, "NAME", "Use nvrtc or nvcc alone. By default, nvcc builds what NVRTC cannot."}, \
    {"nvrtc-option", 0, "OPTION", "Pass an option to the compiler, such as --use_fast_math."}
// clang-format on

enum { REQUEST_MAX_FIELDS = 8 };

/* All zeros is an empty request. */
typedef struct {
    const char *names[REQUEST_MAX_FIELDS];
    pk_value values[REQUEST_MAX_FIELDS];
    size_t count;
    int exit_status; /* set by a bad flag; request_send() then calls nothing */
} request;

/* Takes ownership of `value`. */
void request_add(request *, const char *name, pk_value value);

/* A NULL `string` adds nothing. */
void request_add_string(request *, const char *name, const char *string);
void request_add_build_flags(request *, const command_line *);

/* Calls a tool, such as "TOOLS::compile", and frees the request. Returns an exit status. */
int request_send(request *, const command_line *, const char *tool, pk_value *out);

#endif
