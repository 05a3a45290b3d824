/* image_test.c: which code a GPU gets, and how a bundle grows. No GPU is needed. */
#include "compile/image/bundle.h"
#include "compile/image/image_catalog.h"
#include "support/check.h"

#include <string.h>

static int rank(int number, char suffix, bool is_ptx, int gpu)
{
    backend_info device = {.architecture = gpu, .runs_binaries = true};
    return image_rank((gpu_target){number, suffix, is_ptx}, &device);
}

static void cubin_runs_on_later_gpus_of_its_major_version(void **state)
{
    (void)state;
    assert_true(rank(80, 0, false, 89) > 0);
    assert_int_equal(rank(86, 0, false, 80), 0);
    assert_int_equal(rank(89, 0, false, 90), 0);
    assert_true(rank(86, 0, false, 89) > rank(80, 0, false, 89));
}

static void ptx_runs_on_any_later_gpu_but_yields_to_a_cubin(void **state)
{
    (void)state;
    assert_true(rank(75, 0, true, 120) > 0);
    assert_int_equal(rank(90, 0, true, 89), 0);
    assert_true(rank(80, 0, false, 86) > rank(86, 0, true, 86));
}

static void suffixes_narrow_where_code_runs(void **state)
{
    (void)state;
    assert_true(rank(90, 'a', true, 90) > rank(90, 0, true, 90));
    assert_int_equal(rank(100, 'a', true, 103), 0);
    assert_true(rank(100, 'f', true, 103) > 0);
    assert_int_equal(rank(100, 'f', true, 120), 0);
}

static pk_status read_with_unknown_record(bool may_skip)
{
    text file = {0};
    bundle_begin(&file, BUNDLE_MAGIC);
    size_t flags_at = file.length + 4;
    bundle_add(&file, 1000, (image_bytes){(const unsigned char *)"new", 3});
    file.data[flags_at] = (char)may_skip;
    assert_int_equal(bundle_end(&file), PK_OK);
    catalog contents;
    pk_status status = catalog_read(image_of_text(&file), &contents);
    catalog_free(&contents);
    text_free(&file);
    return status;
}

static void unknown_record_is_skipped_only_if_it_says_so(void **state)
{
    (void)state;
    assert_int_equal(read_with_unknown_record(true), PK_OK);
    assert_int_equal(read_with_unknown_record(false), PK_ERR_UNSUPPORTED);
    assert_non_null(strstr(pk_last_error(), "newer polykern"));
}

/* One compressed entry, of 8 bytes. */
static pk_status read_fatbin_that_claims(uint64_t unpacked_size, uint64_t codec_flag)
{
    enum { ENTRY_HEADER = 64, PACKED = 8 };
    uint64_t file[] = {
        0x00100001BA55ED50,
        ENTRY_HEADER + PACKED,
        (uint64_t)ENTRY_HEADER << 32 | 1,
        PACKED,
        PACKED,
        [7] = codec_flag,
        [9] = unpacked_size,
        0,
    };
    catalog contents;
    pk_status status = catalog_read((image_bytes){(unsigned char *)file, sizeof file}, &contents);
    catalog_free(&contents);
    return status;
}

static void fatbin_cannot_claim_more_than_its_bytes_could_give(void **state)
{
    (void)state;
    enum { LZ4 = 0x2000, ZSTD = 0x8000 };
    assert_ok(read_fatbin_that_claims(2000, LZ4));
    assert_ok(read_fatbin_that_claims(200000, ZSTD));
    assert_fails(read_fatbin_that_claims(200000, LZ4), PK_ERR_VALUE, "impossible sizes");
    assert_fails(read_fatbin_that_claims(2000000000, ZSTD), PK_ERR_VALUE, "impossible sizes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cubin_runs_on_later_gpus_of_its_major_version),
        cmocka_unit_test(ptx_runs_on_any_later_gpu_but_yields_to_a_cubin),
        cmocka_unit_test(suffixes_narrow_where_code_runs),
        cmocka_unit_test(unknown_record_is_skipped_only_if_it_says_so),
        cmocka_unit_test(fatbin_cannot_claim_more_than_its_bytes_could_give),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
