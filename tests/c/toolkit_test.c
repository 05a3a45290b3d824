/* toolkit_test.c: the search for NVRTC, in folders laid out as each installer does.
 * A copy of the C maths library stands in for NVRTC. */
#include "backend/cuda/loader.h"
#include "compile/nvrtc/toolkit.h"
#include "support/check.h"
#include "support/folder.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char top[PATH_MAX], any_library[PATH_MAX];
static toolkit_search search;
static toolkit found;

/* Valid until the next call. */
static char *in_top(const char *relative)
{
    static char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", top, relative);
    return path;
}

static FILE *create(const char *relative)
{
    char *path = in_top(relative);
    for (char *slash = path + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    return file;
}

static void add_file(const char *relative)
{
    fclose(create(relative));
}

static void add_library(const char *relative)
{
    FILE *from = fopen(any_library, "r"), *to = create(relative);
    assert_non_null(from);
    char block[4096];
    for (size_t size; (size = fread(block, 1, sizeof block, from));)
        assert_int_equal(fwrite(block, 1, size, to), size);
    fclose(from);
    fclose(to);
}

static int set_up(void **state)
{
    (void)state;
    char made[] = "/tmp/polykern [toolkit] \xC3\xA9 XXXXXX";
    Dl_info info;
    void *maths = dlopen("libm.so.6", RTLD_NOW);
    bool ok = maths && dladdr(dlsym(maths, "cbrt"), &info) &&
              realpath(info.dli_fname, any_library) && mkdtemp(made) && realpath(made, top);
    return ok ? chdir(top) : -1;
}

static int tear_down(void **state)
{
    (void)state;
    toolkit_free(&found);
    text_free(&search.roots);
    search = (toolkit_search){0};
    return folder_leave_and_remove(top);
}

static void assert_finds(const char *folder, size_t include_count)
{
    toolkit_free(&found);
    assert_ok(toolkit_find(&search, &found));
    assert_string_equal(found.folder, in_top(folder));
    assert_int_equal(found.include_count, include_count);
}

static void finds_cuda_13_wheels_in_an_environment(void **state)
{
    (void)state;
    add_library("lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13");
    add_file("lib/python3.12/site-packages/nvidia/cu13/include/cuda_fp16.h");
    add_file("lib/python3.12/site-packages/nvidia/cu13/include/cccl/cuda/std/array");
    toolkit_add_root(&search, top);
    assert_finds("lib/python3.12/site-packages/nvidia/cu13/lib", 2);
}

static void finds_cuda_12_wheels_with_their_own_headers(void **state)
{
    (void)state;
    add_library("nvidia/cuda_nvrtc/lib/libnvrtc.so.12");
    add_file("nvidia/cuda_runtime/include/cuda_fp16.h");
    add_file("nvidia/cu13/include/cuda_fp16.h");
    toolkit_add_root(&search, top);
    assert_finds("nvidia/cuda_nvrtc/lib", 1);
    assert_string_equal(found.includes[0], in_top("nvidia/cuda_runtime/include"));
}

static void what_another_user_left_in_a_shared_folder_is_passed_over(void **state)
{
    (void)state;
    add_library("lib/libnvrtc.so.13");
    add_library("mine/lib/libnvrtc.so.13");
    add_file("include/cuda_fp16.h");
    uid_t other = geteuid() + 1;
    if (chown("lib", other, other) != 0 || chown("include", other, other) != 0)
        skip(); /* Only root can give files away. */
    toolkit_add_root(&search, top);
    assert_finds("lib", 1);
    toolkit_free(&found);

    assert_int_equal(chmod(top, 01777), 0);
    assert_fails(toolkit_find(&search, &found), PK_ERR_DRIVER, "another user put it there");
    assert_fails(toolkit_locate(&search, &found), PK_ERR_DRIVER, "another user put it there");
    toolkit_add_root(&search, in_top("mine"));
    assert_finds("mine/lib", 0);
    assert_int_equal(chown("include", geteuid(), getegid()), 0);
    assert_finds("mine/lib", 1);
}

static void follows_condas_link_to_the_headers(void **state)
{
    (void)state;
    add_library("targets/x86_64-linux/lib/libnvrtc.so.12.9");
    add_file("targets/x86_64-linux/include/cuda_fp16.h");
    add_file("lib/other");
    assert_int_equal(symlink("../targets/x86_64-linux/lib/libnvrtc.so.12.9", "lib/libnvrtc.so.12"),
                     0);
    toolkit_add_root(&search, top);
    assert_finds("lib", 1);
}

static void first_root_wins_unless_it_is_newer_than_the_driver(void **state)
{
    (void)state;
    add_library("new/lib64/libnvrtc.so.13");
    add_library("old/lib64/libnvrtc.so.12");
    toolkit_add_root(&search, in_top("new"));
    toolkit_add_root(&search, in_top("old"));
    assert_finds("new/lib64", 0);
    search.driver_major = 12;
    assert_finds("old/lib64", 0);
    search.driver_major = 11;
    assert_finds("new/lib64", 0);
}

static void own_variable_comes_first(void **state)
{
    (void)state;
    add_library("mine/lib/libnvrtc.so.12");
    add_library("home/lib/libnvrtc.so.13");
    char list[3 * PATH_MAX];
    snprintf(list, sizeof list, "%s/none::%s/mine", top, top);
    setenv("POLYKERN_CUDA_PATH", list, 1);
    setenv("CUDA_HOME", in_top("home"), 1);
    toolkit_add_usual_roots(&search);
    assert_finds("mine/lib", 0);
}

static void error_lists_each_place_and_the_fix(void **state)
{
    (void)state;
    add_library("here/lib/libnvrtc.so.13");
    add_file("damaged/lib/libnvrtc.so.13");
    toolkit_add_root(&search, "here");
    toolkit_add_root(&search, in_top("empty"));
    toolkit_add_root(&search, in_top("damaged"));
    assert_fails(toolkit_find(&search, &found), PK_ERR_DRIVER, "pip install nvidia-cuda-nvrtc ");
    assert_non_null(strstr(pk_last_error(), "here (skipped: not an absolute path)"));
    assert_non_null(strstr(pk_last_error(), in_top("empty\n")));
    assert_non_null(strstr(pk_last_error(), in_top("damaged/lib/libnvrtc.so.13: ")));
    search.driver_major = 12;
    assert_fails(toolkit_find(&search, &found), PK_ERR_DRIVER, "nvidia-cuda-nvrtc-cu12");
}

static void loader_tells_missing_from_broken_and_shuns_the_working_directory(void **state)
{
    (void)state;
    const char *why;
    assert_null(loader_open("libpolykern-none.so.1", &why));
    assert_null(why);
    add_library("libpolykern-none.so.1");
    setenv("LD_LIBRARY_PATH", "/nowhere:", 1);
    assert_null(loader_open("libpolykern-none.so.1", &why));
    assert_non_null(strstr(why, "relative entry"));
    add_file("damaged/libpolykern-none.so.1");
    setenv("LD_LIBRARY_PATH", in_top("damaged:."), 1);
    assert_null(loader_open("libpolykern-none.so.1", &why));
    assert_non_null(strstr(why, "damaged/"));
}

static void add_program(const char *relative)
{
    add_file(relative);
    assert_int_equal(chmod(in_top(relative), 0700), 0);
}

static void program_comes_from_the_first_root_that_suits_the_driver(void **state)
{
    (void)state;
    static const char wheel[] = "venv/lib/python3.12/site-packages/nvidia/cu13/bin/nvcc";
    add_file("broken/bin/nvcc");
    add_program(wheel);
    add_file("venv/lib/python3.12/site-packages/nvidia/cu13/lib/libcudart.so.13");
    toolkit_add_root(&search, in_top("broken"));
    toolkit_add_root(&search, in_top("venv"));
    toolkit_add_root(&search, in_top("cuda12"));
    char path[PATH_MAX];
    text tried = {0};
    assert_true(toolkit_find_program(&search, "nvcc", path, &tried));
    assert_string_equal(path, in_top(wheel));
    search.driver_major = 12;
    assert_false(toolkit_find_program(&search, "nvcc", path, &tried));
    assert_non_null(strstr(text_string(&tried), "newer than the driver"));
    add_program("cuda12/bin/nvcc");
    assert_true(toolkit_find_program(&search, "nvcc", path, &tried));
    assert_string_equal(path, in_top("cuda12/bin/nvcc"));
    text_free(&tried);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(program_comes_from_the_first_root_that_suits_the_driver),
        TEST(finds_cuda_13_wheels_in_an_environment),
        TEST(finds_cuda_12_wheels_with_their_own_headers),
        TEST(what_another_user_left_in_a_shared_folder_is_passed_over),
        TEST(follows_condas_link_to_the_headers),
        TEST(first_root_wins_unless_it_is_newer_than_the_driver),
        TEST(own_variable_comes_first),
        TEST(error_lists_each_place_and_the_fix),
        TEST(loader_tells_missing_from_broken_and_shuns_the_working_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
