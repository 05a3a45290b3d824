/* link.h: compiles sources to relocatable code, and links them into one ordinary unit. */
#ifndef COMPILE_LINK_LINK_H
#define COMPILE_LINK_LINK_H

#include "compile/cache/dependencies.h"
#include "core/options.h"

/* Whether the request has several sources, or an option such as -rdc=true or -dlto. */
bool link_is_wanted(const unit_request *);

/* Like unit_compile(), for such a request. Each source goes through the cache. Appends to
 * `dependencies`. */
pk_status link_compile(const options *, const unit_request *, unit *out, dependency_list *);

/* Links a unit from unit_compile() if its cubin turned out relocatable. Frees it on failure. */
pk_status link_finish(const unit_request *, unit *);

/* Appends what changes when nvJitLink or the device runtime is installed or replaced. */
void link_identify_tools(text *out);

/* Whether a unit that was compiled with `is_part` cannot be loaded as it is. */
bool link_is_pending(const unit *);

#endif
