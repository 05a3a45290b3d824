/* machine_test.c: a container's memory limit, read from made-up control groups. */
#include "core/os/machine.h"
#include "support/check.h"
#include "support/folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void the_lowest_limit_of_any_ancestor_counts(void **state)
{
    (void)state;
    assert_int_equal(machine_memory_limit("absent", "."), SIZE_MAX);
    assert_int_equal(mkdir("pod", 0700) | mkdir("pod/job", 0700), 0);
    write_file("membership", "0::/pod/job\n");
    write_file("pod/job/memory.max", "max\n");
    assert_int_equal(machine_memory_limit("membership", "."), SIZE_MAX);
    write_file("pod/memory.max", "2000000\n");
    assert_int_equal(machine_memory_limit("membership", "."), 2000000);
    write_file("pod/job/memory.max", "1000000\n");
    assert_int_equal(machine_memory_limit("membership", "."), 1000000);
}

/* There the group that the process names is mounted as the root. */
static void version_1_is_read_inside_a_container(void **state)
{
    (void)state;
    assert_int_equal(mkdir("memory", 0700), 0);
    write_file("membership", "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n");
    write_file("memory/memory.limit_in_bytes", "3000000\n");
    assert_int_equal(machine_memory_limit("membership", "."), 3000000);
}

int main(void)
{
    char folder[] = "/tmp/polykern-machine-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lowest_limit_of_any_ancestor_counts),
        cmocka_unit_test(version_1_is_read_inside_a_container),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) + folder_leave_and_remove(folder);
}
