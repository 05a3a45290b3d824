/* fake_driver.h: puts the stand-in in libcuda's place, for the rest of the process. */
#ifndef SUPPORT_FAKE_DRIVER_H
#define SUPPORT_FAKE_DRIVER_H

#include "fake_cuda/fake_cuda.h"

/* Call it before anything loads the driver. */
fake_driver *fake_driver_install(fake_machine);
bool fake_driver_is_installed(void);

/* No rule was broken, all was given back, and this thread has no current context. */
void fake_driver_assert_clean(void);

#endif
