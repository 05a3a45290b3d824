/* element_type_test.c: each row of the table agrees with how its type behaves. */
#include "core/element.h"
#include "core/half.h"
#include "support/check.h"

static bool keeps(pk_type type, pk_value number)
{
    char bytes[ELEMENT_MAX_SIZE];
    if (element_store(type, number, bytes) != PK_OK)
        return false;
    pk_value loaded = element_load(type, bytes);
    pk_release(loaded);
    return loaded.tag == number.tag && loaded.as.u == number.as.u;
}

static void kind_and_digits_match_the_values_that_a_type_keeps(void **state)
{
    (void)state;
    for (pk_type type = 0; pk_type_name(type); type++) {
        pk_kind kind = pk_type_kind(type);
        assert_int_equal(kind == PK_KIND_BOOL, keeps(type, pk_bool(true)));
        assert_int_equal(kind == PK_KIND_SIGNED, keeps(type, pk_int(-1)));
        assert_int_equal(kind == PK_KIND_FLOAT, keeps(type, pk_float(0.5)));
        assert_int_equal(element_is_integer(type), keeps(type, pk_int(1)));
        const element_type_info *row = &element_types[type];
        if (element_is_integer(type))
            assert_int_equal(row->digits + (kind == PK_KIND_SIGNED), 8 * row->size);
        assert_int_equal(kind == PK_KIND_COMPLEX,
                         2 * pk_type_size(element_real_type(type)) == row->size);
        if (kind == PK_KIND_FLOAT) {
            assert_int_equal(row->digits + row->exponent_bits, 8 * row->size);
            assert_true(keeps(type, pk_float(ldexp(1, row->digits) - 1)));
            assert_true(row->size == 8 || !keeps(type, pk_float(ldexp(1, row->digits) + 1)));
        }
    }
}

static void a_number_past_the_table_is_no_type(void **state)
{
    (void)state;
    pk_type next = (pk_type)ELEMENT_TYPE_COUNT;
    assert_int_equal(pk_type_kind(next), PK_KIND_NONE);
    assert_int_equal(pk_type_size(next), 0);
    assert_null(pk_type_name(next));
    assert_int_equal(pk_typed_number(next, &(double){1}).tag, PK_NIL);
}

static void every_name_finds_its_own_row(void **state)
{
    (void)state;
    for (pk_type type = 0, found; pk_type_name(type); type++) {
        for (size_t n = 0; n < ELEMENT_MAX_NAMES && *element_types[type].names[n]; n++) {
            assert_int_equal(element_type_parse(element_types[type].names[n], &found), PK_OK);
            assert_int_equal(found, type);
        }
    }
}

/* The Python tests compare the other types' promotion with NumPy's. */
static void promotion_is_symmetric_and_covers_bfloat16(void **state)
{
    (void)state;
    for (pk_type a = 0; pk_type_name(a); a++) {
        for (pk_type b = 0; pk_type_name(b); b++) {
            assert_non_null(pk_type_name(element_promote(a, b)));
            assert_int_equal(element_promote(a, b), element_promote(b, a));
        }
    }
    assert_int_equal(element_promote(PK_TYPE_BFLOAT16, PK_TYPE_UINT8), PK_TYPE_BFLOAT16);
    assert_int_equal(element_promote(PK_TYPE_BFLOAT16, PK_TYPE_INT16), PK_TYPE_FLOAT32);
    assert_int_equal(element_promote(PK_TYPE_BFLOAT16, PK_TYPE_FLOAT16), PK_TYPE_FLOAT32);
    assert_int_equal(element_promote(PK_TYPE_BFLOAT16, PK_TYPE_UINT64), PK_TYPE_FLOAT64);
}

static void check_rounding_between_neighbours(int fraction_bits)
{
    for (uint32_t bits = 0; bits + 1 < half_infinity(fraction_bits); bits++) {
        double low = half_to_double(bits, fraction_bits);
        double tie = (low + half_to_double(bits + 1, fraction_bits)) / 2,
               above = nextafter(tie, INFINITY);
        assert_int_equal(half_from_double(-low, fraction_bits, HALF_AWAY_FROM_ZERO),
                         bits | HALF_SIGN);
        assert_int_equal(half_from_double(tie, fraction_bits, HALF_TO_NEAREST_EVEN),
                         bits + bits % 2);
        assert_int_equal(half_from_double(above, fraction_bits, HALF_TO_NEAREST_EVEN), bits + 1);
        assert_int_equal(half_from_double(above, fraction_bits, HALF_TOWARD_ZERO), bits);
        assert_int_equal(half_from_double(tie, fraction_bits, HALF_AWAY_FROM_ZERO), bits + 1);
    }
}

static void every_16_bit_float_rounds_to_the_right_neighbour(void **state)
{
    (void)state;
    assert_true(half_to_double(1, FLOAT16_FRACTION_BITS) == 0x1p-24);
    assert_true(half_to_double(0x7bff, FLOAT16_FRACTION_BITS) == 65504);
    assert_true(half_to_double(1, BFLOAT16_FRACTION_BITS) == 0x1p-133);
    assert_true(half_to_double(0xbfc0, BFLOAT16_FRACTION_BITS) == -1.5);
    assert_int_equal(half_from_double(65520, FLOAT16_FRACTION_BITS, HALF_TO_NEAREST_EVEN), 0x7c00);
    assert_int_equal(half_from_double(1e300, FLOAT16_FRACTION_BITS, HALF_TOWARD_ZERO), 0x7bff);
    assert_int_equal(half_from_double(NAN, FLOAT16_FRACTION_BITS, HALF_TO_NEAREST_EVEN), 0x7e00);
    check_rounding_between_neighbours(FLOAT16_FRACTION_BITS);
    check_rounding_between_neighbours(BFLOAT16_FRACTION_BITS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kind_and_digits_match_the_values_that_a_type_keeps),
        cmocka_unit_test(a_number_past_the_table_is_no_type),
        cmocka_unit_test(every_name_finds_its_own_row),
        cmocka_unit_test(promotion_is_symmetric_and_covers_bfloat16),
        cmocka_unit_test(every_16_bit_float_rounds_to_the_right_neighbour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
