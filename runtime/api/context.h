/* context.h: opening a context on a back end of the caller's, as tests do. */
#ifndef API_CONTEXT_H
#define API_CONTEXT_H

#include "backend/backend.h"

/* Like pk_open(), but on `device` instead of the `backend` option. It owns `device` from now on,
 * even if it fails. */
pk_status context_open_on(backend *device, const char *const *settings, const pk_hooks *,
                          pk_context **out);

struct array_context *context_arrays(pk_context *);

#endif
