/* print.c: printf for kernels.
 *
 * The arguments are in one buffer, each at its natural alignment. The host's printf sees only
 * conversions that were checked here. Each call makes one write, so threads' output does not
 * mix. */
#include "backend/cpu/abi.h"

#include "core/text.h"

#include <stdio.h>
#include <string.h>

enum { MAX_CONVERSION = 32, MAX_DIGITS = 6, MAX_WIDTH = 1000000 };

typedef struct {
    u64 next;
    s32 count;
} arguments;

static u64 take(arguments *args, size_t size)
{
    u64 value = 0;
    if (args->next) {
        args->next = cpu_align(args->next, size);
        memcpy(&value, cpu_pointer(args->next), size);
        args->next += size;
        args->count++;
    }
    return value;
}

/* Copies a width, or a precision if `prefix` is ".". A negative precision counts as none. */
static const char *copy_number(const char *prefix, const char *p, text *conversion, arguments *args)
{
    if (*p == '*') {
        s32 number = (s32)take(args, 4);
        if (number >= 0 || !*prefix)
            text_format(conversion, "%s%d", prefix, number % MAX_WIDTH);
        return p + 1;
    }
    size_t digits = strspn(p, "0123456789");
    text_add(conversion, prefix);
    text_append(conversion, p, digits < MAX_DIGITS ? digits : MAX_DIGITS);
    return p + digits;
}

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static void print_argument(text *out, const char *conversion, char kind, bool wide, arguments *args)
{
    if (strchr("diouxXc", kind) && !wide) {
        text_format(out, conversion, (s32)take(args, 4));
        return;
    }
    u64 bits = take(args, 8);
    f64 number;
    memcpy(&number, &bits, sizeof number);
    if (kind == 's')
        text_format(out, conversion, bits ? (const char *)cpu_pointer(bits) : "(null)");
    else if (kind == 'p')
        text_format(out, conversion, cpu_pointer(bits));
    else if (strchr("diouxX", kind))
        text_format(out, conversion, (long long)bits);
    else
        text_format(out, conversion, number);
}

/* Formats one conversion, %[flags][width][.precision][size]kind. An invalid one is printed as
 * is. */
static const char *convert(text *out, const char *start, arguments *args)
{
    text conversion = {0};
    const char *p = start + 1 + strspn(start + 1, "#0- +");
    text_append(&conversion, start, (size_t)(p - start));
    p = copy_number("", p, &conversion, args);
    if (*p == '.')
        p = copy_number(".", p + 1, &conversion, args);
    size_t shorts = strspn(p, "h"), longs = shorts ? 0 : strspn(p, "lzjt");
    p += shorts + longs;
    char kind = *p;
    if (kind && strchr("diouxXcspfFeEgGaA", kind) && conversion.length < MAX_CONVERSION) {
        bool integer = strchr("diouxX", kind) != NULL;
        if (integer)
            text_add(&conversion, longs ? "ll" : shorts > 1 ? "hh" : shorts ? "h" : "");
        text_append(&conversion, p, 1);
        if (!conversion.failed)
            print_argument(out, text_string(&conversion), kind, integer && longs, args);
    } else if (kind == '%') {
        text_add(out, "%");
    } else {
        text_append(out, start, (size_t)(p - start) + (kind != 0));
    }
    text_free(&conversion);
    return p + (kind != 0);
}

/* Returns the number of arguments used, as CUDA's printf does. */
s32 cpu_printf(u64 format, u64 args)
{
    if (!format)
        return -1;
    text out = {0};
    arguments rest = {.next = args};
    for (const char *p = cpu_pointer(format); *p;) {
        size_t plain = strcspn(p, "%");
        text_append(&out, p, plain);
        p = p[plain] ? convert(&out, p + plain, &rest) : p + plain;
    }
    fwrite(text_string(&out), 1, out.length, stdout);
    text_free(&out);
    return rest.count;
}
