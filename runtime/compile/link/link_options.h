/* link_options.h: the options that ask for a link, and those that the linker needs too. */
#ifndef COMPILE_LINK_LINK_OPTIONS_H
#define COMPILE_LINK_LINK_OPTIONS_H

#include "compile/unit.h"

#define LINK_RELOCATABLE_OPTION "-rdc=true"
#define LINK_OPTIMIZED_OPTION "-dlto"

typedef struct {
    bool is_decided; /* an option asks for relocatable code, or forbids it */
    bool is_relocatable, is_optimized;
} link_options;

link_options link_options_read(const unit_request *);

/* Puts `option` in place of all those options. Returns the request's new list, which the caller
 * frees, or NULL if memory ran out. */
const char **link_options_replace(unit_request *, const char *option);

/* Appends the assembler's options, as nvJitLink takes them. Each ends in a NUL. */
void link_options_for_assembler(const unit_request *, text *out);

/* Whether a failed compile's log shows a launch from a kernel, or a symbol of another source. */
bool link_options_log_needs_relocation(const char *log);

#endif
