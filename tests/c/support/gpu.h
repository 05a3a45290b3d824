/* gpu.h: for tests that need a GPU. */
#ifndef SUPPORT_GPU_H
#define SUPPORT_GPU_H

#include "backend/backend.h"
#include "support/check.h"

/* Fails the test where the driver is broken. */
static inline bool has_gpu(void)
{
    backend *device = NULL;
    bool absent = false;
    pk_status status = cuda_backend_open(&device, &absent);
    if (absent)
        return false;
    assert_ok(status);
    device->ops->close(device);
    return true;
}

static inline void require_gpu(void)
{
    if (!has_gpu())
        skip();
}

#endif
