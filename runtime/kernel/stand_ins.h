/* stand_ins.h: the standard headers that NVRTC lacks. Their texts are in headers/. */
#ifndef KERNEL_STAND_INS_H
#define KERNEL_STAND_INS_H

#include "kernel/nvrtc.h"

enum { STAND_IN_MAX = 32 };

/* Includes what nvcc includes in every source, unasked. */
#define STAND_IN_IMPLICIT "__pk_implicit.h"

/* Gives their count. One is left out if the user has a header of that name. */
size_t stand_ins_list(const nvrtc_request *, const char **names, const char **texts);

/* Whether a failed compile's log misses a name that STAND_IN_IMPLICIT declares. It is not
 * included from the start, since a source written for NVRTC may define such names itself. */
bool stand_ins_would_help(const char *log);

#endif
