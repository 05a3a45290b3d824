/* stand_in.h: the unruly back end and the stand-in for libcuda run no generated kernel. */
#ifndef SUPPORT_STAND_IN_H
#define SUPPORT_STAND_IN_H

#include "polykern.h"

/* If the context is on one of them, its strided copies go through the host from now on. */
void stand_in_adapt(pk_context *);

#endif
