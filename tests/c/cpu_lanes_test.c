/* The CPU back end's registers, which start out with whatever an earlier kernel left in memory. */
#include "backend/cpu/abi.h"
#include "backend/cpu/device/lanes.h"
#include "support/check.h"

#include <string.h>

static jit_function find(const char *name)
{
    const jit_symbol *symbol = lanes_portable;
    while (strcmp(symbol->name, name) != 0)
        symbol++;
    return symbol->address;
}

static void a_first_write_to_some_lanes_trusts_no_old_lane(void **state)
{
    (void)state;
    cpu_register narrow = {.base = 2, .form = FORM_BOTH, .lanes.narrow = {77, 77}};
    cpu_register wide = {.base = 2, .form = FORM_BOTH, .lanes.wide = {77, 77}};
    ((void (*)(cpu_register *, u32, u32, u32))find("lane_line32"))(&narrow, 2, 0, 1U << 1);
    ((void (*)(cpu_register *, u64, u64, u32))find("lane_line64"))(&wide, 2, 0, 1U << 1);
    ((void (*)(cpu_register *))find("lane_fill32"))(&narrow);
    ((void (*)(cpu_register *))find("lane_fill64"))(&wide);
    assert_int_equal(narrow.lanes.narrow[1], 2);
    assert_int_equal(wide.lanes.wide[1], 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_first_write_to_some_lanes_trusts_no_old_lane),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
