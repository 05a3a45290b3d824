/* mutate.c: each change replaces one span of the input. */
#include "mutate.h"

#include "core/value.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MAX_INSERTED = 512 };

typedef struct {
    size_t start, end;
} span;

typedef bool byte_test(int byte);

static bool is_in_word(int byte)
{
    return isalnum(byte) || byte == '_' || byte == '%' || byte == '$';
}

static bool is_in_item(int byte)
{
    return !isspace(byte) && byte != ',' && byte != ';';
}

static bool is_in_line(int byte)
{
    return byte != '\n';
}

/* Picks a run of bytes that pass the test, or else one byte that does not. */
static span pick(const fuzz_input *input, byte_test *belongs, random_source *random)
{
    size_t at = (size_t)random_below(random, (int64_t)input->size);
    span run = {at, at};
    while (run.start && belongs(input->data[run.start - 1]))
        run.start--;
    while (run.end < input->size && belongs(input->data[run.end]))
        run.end++;
    run.end += run.start == run.end && run.end < input->size;
    return run;
}

static void replace(fuzz_input *input, span old, const void *bytes, size_t size)
{
    uint8_t copy[MAX_INSERTED]; /* the bytes may be the input's own */
    size_t kept = input->size - (old.end - old.start);
    if (size > sizeof copy || size > input->capacity - kept)
        return;
    memcpy(copy, bytes, size);
    memmove(input->data + old.start + size, input->data + old.end, input->size - old.end);
    memcpy(input->data + old.start, copy, size);
    input->size = kept + size;
}

/* Picks a number next to a power of two, or its negative. */
static int64_t edge_number(random_source *random)
{
    static const int bits[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 48, 62, 63};
    uint64_t number = UINT64_C(1) << bits[random_below(random, COUNT_OF(bits))];
    number += (uint64_t)(random_below(random, 3) - 1);
    return (int64_t)(random_below(random, 4) ? number : 0 - number);
}

static void put_decimal(fuzz_input *input, random_source *random)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%lld", (long long)edge_number(random));
    replace(input, pick(input, is_in_word, random), digits, (size_t)length);
}

static void put_binary(fuzz_input *input, random_source *random)
{
    int64_t number = edge_number(random);
    size_t width = (size_t)1 << random_below(random, 4);
    size_t at = (size_t)random_below(random, (int64_t)input->size);
    if (width <= input->size - at)
        replace(input, (span){at, at + width}, &number, width);
}

void fuzz_mutate(fuzz_input *input, const fuzz_input *donor, random_source *random)
{
    static byte_test *const units[] = {is_in_word, is_in_word, is_in_item, is_in_line};
    byte_test *unit = units[random_below(random, COUNT_OF(units))];
    span old = pick(input, unit, random), given = pick(donor, unit, random);
    switch (random_below(random, 8)) {
    case 0:
        put_decimal(input, random);
        return;
    case 1:
        put_binary(input, random);
        return;
    case 2: /* remove it, with what separates it from the one before */
        old.start -= old.start > 0;
        given.end = given.start;
        break;
    case 3: /* insert after it */
        old.start = old.end;
        given.start -= given.start > 0;
        break;
    default:
        break;
    }
    replace(input, old, donor->data + given.start, given.end - given.start);
}
