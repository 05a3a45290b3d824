/* fixture.h: a context on the unruly back end, with helpers for uint32 arrays. */
#ifndef SUPPORT_FIXTURE_H
#define SUPPORT_FIXTURE_H

#include "support/check.h"
#include "support/mix_kernel.h"
#include "support/unruly_backend.h"

typedef struct {
    pk_context *context;
    backend *device;
    pk_value mix;
    pk_value none; /* an empty array, for the arguments that a test does not need */
    size_t kept_count;
    pk_value kept[64];
} fixture;

/* It takes over the device. `settings` ends in NULL. */
fixture *fixture_on(backend *device, const char *const *settings, const pk_hooks *hooks);
/* `option` and `hooks` may be NULL. */
fixture *fixture_open(unruly_settings, const char *option, const pk_hooks *hooks);
/* On "backend=cpu" or "backend=cuda"; `device` is NULL. */
fixture *fixture_open_real(const char *option);
/* The same, with a list of options that ends in NULL. */
fixture *fixture_open_with(const char *const *settings);
/* The test may have closed the context, and set it to NULL. */
void fixture_close(fixture *);

/* For cmocka: a fixture whose back end runs only what a wait depends on. */
int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define fixture_test(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)

/* The fixture releases these. */
pk_value fixture_keep(fixture *, pk_value);
pk_value fixture_array(fixture *, int64_t length);
pk_value fixture_slice(fixture *, pk_value array, int64_t start, int64_t count);

/* Launches a kernel that sets out[i] to `salt` + i, if it has no input and `salt` is even. */
void fixture_launch(fixture *, pk_value out, pk_value in, unsigned salt);

int64_t fixture_get(pk_value array, int64_t index);
int64_t context_stat(pk_context *, const char *name);
int64_t fixture_stat(fixture *, const char *name);
size_t fixture_launches_run(fixture *);

#endif
