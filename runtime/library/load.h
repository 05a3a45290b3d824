/* load.h: finds and opens the optional libraries, each once for the process. */
#ifndef LIBRARY_LOAD_H
#define LIBRARY_LOAD_H

#include "polykern.h"

/* A library comes after those that it needs. */
typedef enum {
    LIBRARY_JIT_LINK,
    LIBRARY_CUBLAS_LT,
    LIBRARY_CUBLAS,
    LIBRARY_CUSPARSE,
    LIBRARY_CUSOLVER,
    LIBRARY_CUFFT,
    LIBRARY_OPENBLAS,
    LIBRARY_FFTW,
    LIBRARY_FFTW_SINGLE,
    LIBRARY_ZIP
} library_id;

/* One function to look up, and the function pointer that receives it. */
typedef struct {
    const char *name;
    void *pointer;
} library_symbol;

/* Opens the library, unless it is open, and fills in the pointers. A copy that the process has
 * loaded comes first, then the places where NVRTC is looked for; never the working directory.
 * PK_ERR_DRIVER says what was tried and what to install. Slow, so call it with no lock held, as
 * from sched_call_now(). Any thread may call it. */
pk_status library_load(library_id, const library_symbol *, size_t count);

#endif
