/* compiler_options.h: reads a request's options, which may be spelled for NVRTC or for nvcc. */
#ifndef COMPILE_COMPILER_OPTIONS_H
#define COMPILE_COMPILER_OPTIONS_H

#include "compile/unit.h"

/* polykern's own option. The keyword `compiler` becomes this, so that it is part of every key and
 * every pickle that holds the options. */
#define COMPILER_OPTION "--compiler="

typedef enum {
    FLAG_OTHER, /* either compiler gets it unchanged */
    FLAG_COMPILER,
    FLAG_ARCH, /* target.h reads these two */
    FLAG_GENCODE,
    FLAG_FOLDER,
    FLAG_SYSTEM_FOLDER,
    FLAG_DEFINE,
    FLAG_UNDEFINE,
    FLAG_PREINCLUDE,
    FLAG_OPTIONS_FILE, /* nvcc reads more options from it */
    FLAG_DIALECT,
    FLAG_LINES,       /* it puts source lines in the code */
    FLAG_PRECOMPILED, /* NVRTC reads a precompiled header */
    FLAG_RELOCATABLE,
    FLAG_OPTIMIZED_LINK,
    FLAG_REGISTERS, /* the linker needs these two as well */
    FLAG_ASSEMBLER,
    FLAG_NVRTC_ONLY, /* nvcc does without it */
    FLAG_NVCC_ONLY,  /* NVRTC does without it */
    FLAG_UNUSED,     /* both do without it */
} flag_kind;

typedef struct {
    flag_kind kind;
    const char *value; /* "" if it has none */
    size_t length;     /* 2 if the value is the next option, and otherwise 1 */
} compiler_flag;

/* Reads the first of `count` options. A value follows its flag at once, after a blank or "=", or as
 * the next option. */
compiler_flag compiler_options_read(const char *const *options, size_t count);

/* Whether neither compiler is given this flag. */
static inline bool compiler_options_is_withheld(compiler_flag flag)
{
    return flag.kind == FLAG_COMPILER || flag.kind == FLAG_ARCH || flag.kind == FLAG_GENCODE ||
           flag.kind == FLAG_UNUSED;
}

bool compiler_options_have(const unit_request *, flag_kind);

typedef enum { COMPILER_EITHER, COMPILER_NVRTC, COMPILER_NVCC } compiler_choice;

/* Reads "auto", "nvrtc" or "nvcc", in any case. */
pk_status compiler_options_parse_choice(const char *name, compiler_choice *out);

/* A later pass over a source takes the compiler that generated its code, since their types and
 * symbols differ. */
pk_status compiler_options_choice(const unit_request *, compiler_choice *out);

/* Whether a failed compile's log objects to something that C++17, the default, removed. */
bool compiler_options_need_cxx14(const unit_request *, const char *log);

#endif
