#include "support/fake_driver.h"

#include "backend/cuda/driver.h"
#include "support/check.h"

#include <dlfcn.h>

static fake_driver *installed;

/* From now on, the loader answers a request for libcuda.so.1 with the library of that soname. */
fake_driver *fake_driver_install(fake_machine machine)
{
    void *library = dlopen(FAKE_CUDA_PATH, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        fail_msg("%s", dlerror());
    assert_ptr_equal(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), library);
    installed = dlsym(library, "fake_cuda");
    assert_non_null(installed);
    installed->machine = machine;
    return installed;
}

bool fake_driver_is_installed(void)
{
    return installed != NULL;
}

void fake_driver_assert_clean(void)
{
    const driver_api *api;
    bool absent;
    CUcontext current = NULL;
    assert_int_equal(installed->misuses, 0);
    assert_int_equal(installed->alive, 0);
    assert_ok(driver_load(&api, &absent));
    api->context_current(&current);
    assert_null(current);
}
