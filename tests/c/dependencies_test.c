/* dependencies_test.c: which changes to files make a recorded list stale. */
#include "support/check.h"
#include "support/folder.h"

#include "compile/cache/dependencies.h"
#include "compile/cache/fingerprint.h"
#include "compile/nvrtc/nvrtc.h"
#include "core/value.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[64];
static const char *const include_dirs[] = {"first", "second"};
static dependency_list list;

static int enter_new_folder(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/polykern-test-XXXXXX");
    return !mkdtemp(folder) || chdir(folder) || mkdir("first", 0700) || mkdir("second", 0700) ||
           mkdir("second/sub", 0700);
}

static int remove_folder(void **state)
{
    (void)state;
    dependencies_free(&list);
    return folder_leave_and_remove(folder);
}

static void put(const char *path, const char *contents)
{
    FILE *file = fopen(path, "we");
    assert_true(file && fputs(contents, file) >= 0 && fclose(file) == 0);
}

static void record(const char *source, const char *option)
{
    unit_request request = {.source = source,
                            .options = &option,
                            .option_count = option != NULL,
                            .include_dirs = include_dirs,
                            .include_dir_count = COUNT_OF(include_dirs)};
    dependencies_free(&list);
    assert_ok(dependencies_record(&request, &list));
}

/* Whether the source depends on second/a.h. */
static bool notices_edit(const char *source, const char *option)
{
    put("second/a.h", "int one;");
    record(source, option);
    if (!dependencies_are_current(&list))
        fail_msg("stale at once: %s", source);
    put("second/a.h", "int two;");
    return !dependencies_are_current(&list);
}

static void every_spelling_of_an_include_is_followed(void **state)
{
    (void)state;
    static const char *const sources[] = {
        "#include \"a.h\"",
        "\xEF\xBB\xBF#include<a.h>\r\n",
        "int x;\r\t# /* c\n */ inc\\\r\nlude <a.h> // c",
        "%:include_next <a.h>",
        "#if 0\ndon't\n#else\n#include <sub/../a.h>\n#endif",
        "char *s = \"/*\";\n#include <a.h>\n/* */",
        "int n = 1'0; auto s = \"' /*\";\n#include <a.h>\n/* */",
        "auto s = R\"x(\" )\" /*\n)x\";\n#include <a.h>\n/* */",
        "#define H <a.h>\n#include H",
        "#if A\n#define H \"b.h\"\n#else\n#define H G\n#endif\n#define G \"a.h\"\n#include H",
        "#define S_(x) #x\n#define S(x) S_(x)\n#define N a\n#include S(N.h)",
        "#define S_(x) #x\n#define S(x) S_(x)\n#define C(p, q) p ## q\n#include S(C(s,ub)/../a.h)",
        "#define IN(x) <x.h>\n#define ALIAS IN\n#include ALIAS(a)",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (!notices_edit(sources[i], NULL))
            fail_msg("missed: %s", sources[i]);
}

static void options_can_name_headers(void **state)
{
    (void)state;
    assert_true(notices_edit("#include H", "-DH=\"a.h\""));
    assert_true(notices_edit("#include H", "--define-macro=H=<a.h>"));
    assert_true(notices_edit("", "--pre-include=a.h"));
    assert_true(notices_edit("#include <second/a.h>", "-I."));
    assert_true(notices_edit("#include <second/a.h>", "--include-path=."));
}

static void macro_from_a_later_header_is_followed(void **state)
{
    (void)state;
    put("first/one.h", "#define TWO \"two.h\"\n#include TWO\n#include THREE");
    put("first/two.h", "#define THREE <a.h>");
    assert_true(notices_edit("#include <one.h>", NULL));
}

static void header_that_is_only_mentioned_is_ignored(void **state)
{
    (void)state;
    assert_false(notices_edit("// #include <a.h>\n/*\n#include <a.h>\n*/", NULL));
    assert_false(notices_edit("#ifdef CONFIG\n#include CONFIG\n#endif", NULL));
}

static void include_that_cannot_be_worked_out_is_never_current(void **state)
{
    (void)state;
    static const char *const sources[] = {
        "#include UNKNOWN(a.h)",
        "#define H H\n#include H",
        "#define S(...) #__VA_ARGS__\n#include S(a.h)",
        "#define IN(x) <x.h>\n#include IN(__CUDA_ARCH__)",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        record(sources[i], NULL);
        assert_false(dependencies_are_current(&list));
    }
}

static void headers_that_include_each_other_make_a_short_list(void **state)
{
    (void)state;
    put("first/b.h", "#include \"../first/b.h\"\n#include \"../second/a.h\"");
    assert_true(notices_edit("#include <b.h>", NULL));
    assert_true(list.count < 20);
}

static void new_file_matters_only_where_it_would_be_found(void **state)
{
    (void)state;
    static const char *const shadows[] = {"first/a.h", "first/maybe.h", "first/cuda_fp16.h"};
    put("second/a.h", "");
    for (size_t i = 0; i < COUNT_OF(shadows); i++) {
        record("#include <a.h>\n#if __has_include(<maybe.h>)\n#endif", NULL);
        put("first/other.h", "");
        assert_true(dependencies_are_current(&list));
        put(shadows[i], "");
        assert_false(dependencies_are_current(&list));
    }
}

static void same_text_with_a_new_time_is_current(void **state)
{
    (void)state;
    put("second/a.h", "int one;");
    record("#include <a.h>", NULL);
    assert_int_equal(unlink("second/a.h"), 0);
    assert_false(dependencies_are_current(&list));
    put("second/a.h", "int one;");
    assert_true(dependencies_are_current(&list));
}

static void old_file_edited_with_its_size_and_time_kept_is_noticed(void **state)
{
    (void)state;
    struct stat before;
    put("second/a.h", "int one;");
    sleep(3); /* until its stamp is trusted */
    record("#include <a.h>", NULL);
    assert_true(dependencies_are_current(&list));
    assert_int_equal(stat("second/a.h", &before), 0);
    put("second/a.h", "int two;");
    struct timespec times[] = {before.st_atim, before.st_mtim};
    assert_int_equal(utimensat(AT_FDCWD, "second/a.h", times, 0), 0);
    assert_false(dependencies_are_current(&list));
}

static void header_changed_and_changed_back_during_a_compile_spoils_the_list(void **state)
{
    (void)state;
    put("second/a.h", "int one;");
    record("#include <a.h>", NULL);
    dependencies_confirm(&list);
    assert_true(dependencies_are_current(&list));
    usleep(20000); /* a tick of the file system's clock */
    put("second/a.h", "int two;");
    put("second/a.h", "int one;");
    dependencies_confirm(&list);
    assert_false(dependencies_are_current(&list));
}

static void list_survives_as_bytes_and_any_truncation_is_refused(void **state)
{
    (void)state;
    text bytes = {0};
    put("second/a.h", "int one;");
    record("#include <a.h>", NULL);
    assert_ok(dependencies_write(&list, &bytes));
    dependencies_free(&list);
    for (size_t size = 0; size < bytes.length; size++)
        assert_int_equal(dependencies_read(bytes.data, size, &list), PK_ERR_VALUE);
    assert_ok(dependencies_read(bytes.data, bytes.length, &list));
    text_free(&bytes);
    assert_true(dependencies_are_current(&list));
    put("second/a.h", "int two;");
    assert_false(dependencies_are_current(&list));
}

static void every_part_of_a_request_is_in_its_fingerprint(void **state)
{
    (void)state;
    const char *const words[] = {"a", "b", "ab"};
    const unit_request requests[] = {
        {.source = ""},
        {.source = "a"},
        {.source = "", .path = "a"},
        {.source = "", .kernels = words, .kernel_count = 2},
        {.source = "", .kernels = words + 2, .kernel_count = 1},
        {.source = "", .options = words, .option_count = 2},
        {.source = "", .include_dirs = words, .include_dir_count = 2},
        {.source = "", .wants_all = true},
        {.source = "", .architecture = 90},
        {.source = "", .for_gpu = true},
    };
    fingerprint prints[COUNT_OF(requests)];
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        assert_ok(fingerprint_request(&requests[i], &prints[i]));
        for (size_t j = 0; j < i; j++)
            assert_false(fingerprint_equals(prints[i], prints[j]));
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_new_folder, remove_folder)

int main(void)
{
    const toolkit *kit;
    if (nvrtc_toolkit(false, &kit) != PK_OK) {
        puts(pk_last_error());
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        TEST(every_spelling_of_an_include_is_followed),
        TEST(options_can_name_headers),
        TEST(macro_from_a_later_header_is_followed),
        TEST(header_that_is_only_mentioned_is_ignored),
        TEST(include_that_cannot_be_worked_out_is_never_current),
        TEST(headers_that_include_each_other_make_a_short_list),
        TEST(new_file_matters_only_where_it_would_be_found),
        TEST(same_text_with_a_new_time_is_current),
        TEST(old_file_edited_with_its_size_and_time_kept_is_noticed),
        TEST(header_changed_and_changed_back_during_a_compile_spoils_the_list),
        TEST(list_survives_as_bytes_and_any_truncation_is_refused),
        TEST(every_part_of_a_request_is_in_its_fingerprint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
