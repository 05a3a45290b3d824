/* bandwidth_test.c: GrCUDA's CSV of transfer rates, however it was saved. */
#include "parser/bandwidth.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

#define ROWS "-1,0,11.25\n0,1,40\n1,0,50.5\n"
#define PLAIN "From,To,Bandwidth\n" ROWS

/* From a copy with nothing after it, so that a sanitizer sees a read past the end. */
static pk_status parse(const char *bytes, size_t size, bandwidth_table *out)
{
    char *copy = memcpy(malloc(size ? size : 1), bytes, size);
    pk_status status = bandwidth_parse(copy, size, out);
    free(copy);
    return status;
}

static void assert_like_plain(const char *bytes, size_t size)
{
    bandwidth_table table, expected = {.host = {11.25}, .peer = {{0, 45.25}, {45.25}}};
    assert_ok(parse(bytes, size, &table));
    assert_memory_equal(&table, &expected, sizeof table);
}

static void every_spelling_gives_the_same_table(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        PLAIN,
        ROWS,
        "\xEF\xBB\xBF" PLAIN "\x1A",
        "From,To,Bandwidth\r\n-1,0,11.25\r\n0,1,40\r\n1,0,50.5",
        "From,To,Bandwidth\r-1,0,11.25\r0,1,40\r1,0,50.5\r",
        "\"From\",\"To\",\"Bandwidth\"\n\"-1\",\"0\",\"11,25\"\n0, \"1\" ,40\n1,0,\"50,5\"\n",
        ";;\nFrom;To;Bandwidth;;\n-1;0;11,25;;\n;;;;\n0;1;40,00\n1,0;0,0;5,05E+01\n;;\n",
        "\t\nFrom\tTo\tBandwidth\n\xE2\x88\x92"
        "1\t0\t11,25\xC2\xA0\n0\t1\t40\n1\t0\t50,5\n",
        "sep=|\r\nFrom|To|Bandwidth\r\n-1|0|11,25\r\n0|1|40\r\n1|0|50,5\r\n",
        "\"SEP=,\"\n" PLAIN,
        "BANDWIDTH (GB/s), to ,from\n11.25,0,-1\n40,1,0\n50.5,0,1\n",
        ",Total,From,To,Bandwidth,Note\n0,,-1,0,11.25,\"a \"\"b\"\",\nc\"\n1,,0,1,40,caf\xE9\n"
        "2,,1,0,50.5\n",
        "Links of node 3,,\nMeasured,2024\n\n" PLAIN,
        "src,dst,GB/s\n" ROWS,
        PLAIN "8,0,1\n-1,8,1\n0,1e30,1\n",
    };
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        assert_like_plain(spellings[i], strlen(spellings[i]));
}

static void a_file_that_is_not_utf8_is_refused(void **state)
{
    (void)state;
    static const char utf16[] = "\xFF\xFE-\0001\0,\0000\0,\0009\0", workbook[] = "PK\3\4\x14\0";
    bandwidth_table table;
    assert_fails(parse(utf16, sizeof utf16 - 1, &table), PK_ERR_SYNTAX, "not UTF-8");
    assert_fails(parse(workbook, sizeof workbook - 1, &table), PK_ERR_SYNTAX, "not UTF-8");
    assert_fails(parse(PLAIN, sizeof PLAIN, &table), PK_ERR_SYNTAX, "line 5 has a NUL byte");
}

static void one_direction_stands_for_both_and_a_later_row_wins(void **state)
{
    (void)state;
    static const char rows[] = "7,2,3\n7,2,0.5\n3,-1,9\n4,4,700\n0,1,0\n1,0,6\n";
    bandwidth_table table;
    assert_ok(parse(rows, strlen(rows), &table));
    assert_true(table.peer[7][2] == 0.5 && table.peer[2][7] == 0.5);
    assert_true(table.host[3] == 9 && table.peer[4][4] == 700 && table.peer[0][1] == 6);
}

static void an_error_names_the_line_and_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "it has no rates"},
        {"From,To,Bandwidth\n,,\n", "it has no rates"},
        {"\nFrom,To\n0,1\n", "line 2: no column is named Bandwidth"},
        {"To,From,Speed\n0,1,2\n", "line 1: no column is named Bandwidth"},
        {PLAIN "-1,1,11,25\n", "line 5: expected 3 cells, found 4"},
        {PLAIN "\r\n\r-1,1\n", "line 7: Bandwidth is empty"},
        {PLAIN "-2,1,3\n", "line 5: From must be a device's number, or -1 for the host, not '-2'"},
        {PLAIN "0,1.5,3\n", "line 5: To must be a device's number"},
        {PLAIN "0,1,-3\n", "line 5: Bandwidth must be a number of GB/s, not '-3'"},
        {PLAIN "0,1,\"1,250\"\n", "line 5: '1,250' has ',', and earlier numbers have '.'"},
        {"From,To,Bandwidth\nhost,0,3\n" ROWS, "line 2: From must be a device's number"},
        {PLAIN "0,1,nan\n", "not 'nan'"},
        {PLAIN "0,1,1e999\n", "not '1e999'"},
        {PLAIN "0,1,0x10\n", "not '0x10'"},
        {PLAIN "0,1,\"1,234.5\"\n", "not '1,234.5'"},
        {PLAIN "0,1,\xFF\x1B\n", "not '?"},
        {PLAIN "0,1,1000000000000000000000000000000000000000000000000000000\n", "000...'"},
        {PLAIN "0,1,\"3\n\n", "line 5: a quote is never closed"},
    };
    bandwidth_table table, nothing = {0};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_fails(parse(cases[i][0], strlen(cases[i][0]), &table), PK_ERR_SYNTAX, cases[i][1]);
        assert_memory_equal(&table, &nothing, sizeof table);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_table),
        cmocka_unit_test(a_file_that_is_not_utf8_is_refused),
        cmocka_unit_test(one_direction_stands_for_both_and_a_later_row_wins),
        cmocka_unit_test(an_error_names_the_line_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
