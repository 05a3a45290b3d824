/* repl_print.c: prints values at the prompt. Arrays look as in NumPy: rows are aligned, and a large
 * array shows only the ends of each axis. */
#include "repl.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_RANK = 64, ELIDE_ABOVE = 1000, EDGE_ITEMS = 3, MAX_SHOWN = 5000 };
enum { PART_SIZE = 24, DIGITS_SIZE = 2 * PART_SIZE + 1 };

typedef struct {
    pk_value array;
    pk_memory layout;
    int64_t indices[MAX_RANK];
    bool is_elided, writes; /* `writes` is false in the first pass, which measures. */
    int width, column, line_width, shown;
} printer;

static void format_float(double number, size_t size, char digits[PART_SIZE])
{
    snprintf(digits, PART_SIZE, "%.*g", size == 8 ? 9 : size == 4 ? 7 : 4, number);
    if (!strpbrk(digits, ".en"))
        memcpy(digits + strlen(digits), ".0", sizeof ".0");
}

static void format_element(pk_value element, pk_type type, char digits[DIGITS_SIZE])
{
    const double *parts = pk_complex_parts(element);
    if (element.tag == PK_BOOL) {
        snprintf(digits, DIGITS_SIZE, "%s", element.as.i ? "true" : "false");
    } else if (element.tag == PK_INT) {
        snprintf(digits, DIGITS_SIZE, "%" PRId64, element.as.i);
    } else if (element.tag == PK_UINT) {
        snprintf(digits, DIGITS_SIZE, "%" PRIu64, element.as.u);
    } else if (parts) {
        char real[PART_SIZE], imaginary[PART_SIZE];
        format_float(parts[0], pk_type_size(type) / 2, real);
        format_float(parts[1], pk_type_size(type) / 2, imaginary);
        snprintf(digits, DIGITS_SIZE, "%s%s%sj", real, *imaginary == '-' ? "" : "+", imaginary);
    } else {
        format_float(element.as.f, pk_type_size(type), digits);
    }
}

static void put(printer *p, int width, const char *text)
{
    if (p->writes)
        p->column += printf("%*s", width, text);
}

static void separate(printer *p, size_t depth)
{
    bool is_innermost = depth + 1 == p->layout.rank;
    if (is_innermost && p->column + p->width + 3 + (int)depth < p->line_width) {
        put(p, 0, ", ");
        return;
    }
    put(p, 0, depth + 2 < p->layout.rank ? ",\n\n" : ",\n");
    p->column = 0;
    put(p, (int)depth + 1, "");
}

static pk_status print_axis(printer *p, size_t depth)
{
    if (depth == p->layout.rank) {
        pk_value element;
        char digits[DIGITS_SIZE];
        pk_status status = pk_array_get(p->array, p->indices, depth, &element);
        format_element(element, p->layout.type, digits);
        pk_release(element);
        p->width = (int)strlen(digits) > p->width ? (int)strlen(digits) : p->width;
        p->shown++;
        put(p, p->width, digits);
        return status;
    }
    int64_t length = p->layout.shape[depth];
    pk_status status = PK_OK;
    put(p, 0, "[");
    for (int64_t i = 0; i < length && status == PK_OK; i++) {
        if (i > 0)
            separate(p, depth);
        if (p->shown >= MAX_SHOWN || (p->is_elided && i == EDGE_ITEMS && length > 2 * EDGE_ITEMS)) {
            put(p, 0, "...");
            i = p->shown >= MAX_SHOWN ? length - 1 : length - EDGE_ITEMS - 1;
            continue;
        }
        p->indices[depth] = i;
        status = print_axis(p, depth + 1);
    }
    put(p, 0, "]");
    return status;
}

static void print_type(const pk_memory *layout)
{
    fputs(pk_type_name(layout->type), stdout);
    for (size_t i = 0; i < layout->rank; i++)
        printf("[%" PRId64 "]", layout->shape[i]);
}

static pk_status print_array(printer *p)
{
    double count = 1;
    for (size_t i = 0; i < p->layout.rank; i++)
        count *= (double)p->layout.shape[i];
    p->is_elided = count > ELIDE_ABOVE;
    pk_status status = count > 0 ? print_axis(p, 0) : PK_OK;
    if (status != PK_OK)
        return status;
    print_type(&p->layout);
    putchar('\n');
    p->writes = true;
    p->shown = 0;
    status = count > 0 ? print_axis(p, 0) : PK_OK;
    puts(count > 0 ? "" : "[]");
    return status;
}

/* Prints at most `limit` bytes, unless `limit` is 0. */
static pk_status print_description(pk_value value, int limit)
{
    pk_value description;
    pk_status status = pk_describe(value, &description);
    size_t length;
    const char *text = pk_string_text(description, &length);
    bool is_elided = limit && length > (size_t)limit;
    while (is_elided && limit > 0 && (text[limit] & 0xC0) == 0x80)
        limit--;
    if (status == PK_OK)
        printf("%.*s%s\n", is_elided ? limit : (int)length, text, is_elided ? "..." : "");
    pk_release(description);
    return status;
}

/* A launch gives its configured kernel back, which is of no interest at a prompt. */
static bool is_launch(pk_value value)
{
    pk_value description = pk_nil();
    bool is = value.tag == PK_OBJECT && pk_describe(value, &description) == PK_OK &&
              strstr(text_of(description), "<<<(");
    pk_release(description);
    return is;
}

pk_status repl_print(pk_value value)
{
    if (value.tag == PK_NIL || is_launch(value))
        return PK_OK;
    printer p = {value, {.size = sizeof p.layout}, .line_width = terminal_width()};
    if (value.tag == PK_ARRAY && pk_array_layout(value, &p.layout) == PK_OK)
        return print_array(&p);
    return print_description(value, 0);
}

/* Reads no elements, so it does not wait for kernels, except to show a result of rank 0. */
pk_status repl_print_variables(pk_context *context)
{
    pk_value names;
    pk_status status = session_call(context, "::TOOLS::variables", NULL, 0, &names);
    for (int64_t i = 0; i < length_of(names) && status == PK_OK; i++) {
        const char *name = text_of(item(names, i));
        pk_value value;
        pk_memory layout = {.size = sizeof layout};
        if (pk_eval(context, name, &value) != PK_OK)
            continue;
        printf("%-12s ", name);
        if (value.tag == PK_LIST || value.tag == PK_RECORD) {
            puts(value.tag == PK_LIST ? "list" : "record");
        } else if (value.tag == PK_ARRAY && pk_array_layout(value, &layout) == PK_OK) {
            print_type(&layout);
            putchar('\n');
        } else {
            status = print_description(value, 62);
        }
        pk_release(value);
    }
    pk_release(names);
    return status;
}
