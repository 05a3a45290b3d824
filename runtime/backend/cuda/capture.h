/* capture.h: the CUDA back end's slots that capture a call, or must never overlap a capture.
 * backend.h describes them. */
#ifndef BACKEND_CUDA_CAPTURE_H
#define BACKEND_CUDA_CAPTURE_H

#include "backend/backend.h"

pk_status cuda_capture(backend *, const backend_call *, backend_capture **out);
pk_status cuda_synchronize(backend *);

#endif
