/* gpu.h: for tests that need a GPU. */
#ifndef SUPPORT_GPU_H
#define SUPPORT_GPU_H

#include "backend/backend.h"
#include "support/check.h"

/* Skips the test where there is no GPU, and fails it where the driver is broken. */
static inline void require_gpu(void)
{
    backend *device = NULL;
    bool absent = false;
    pk_status status = cuda_backend_open(&device, &absent);
    if (absent)
        skip();
    assert_ok(status);
    device->ops->close(device);
}

#endif
