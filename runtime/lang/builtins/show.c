/* show.c: draws a vector as a plot and a matrix as a heat map, in characters.
 *
 * Invariant: every element is read, so a plot misses no spike and the printed range is exact. */
#include "lang/builtin.h"

#include "core/element.h"
#include "core/hooks.h"
#include "lang/console.h"
#include "parser/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_WIDTH = 64,
    MIN_WIDTH = 8,
    MARGIN = 12, /* for a plot's labels and axis */
    PLOT_LINES = 8,
    DOTS_ACROSS = 2, /* in one Braille character */
    DOTS_DOWN = 4,
    PLOT_DOTS = PLOT_LINES * DOTS_DOWN,
    MAP_PIXELS_DOWN = 48, /* two pixels to a line of text, so that they look square */
    MAX_ZOOM = 4,
    BRAILLE = 0x2800,
    ELEMENTS_BETWEEN_CHECKS = 1 << 20
};

/* Statistics of the finite elements that share one position in the picture. */
typedef struct {
    double min, max;
    long double sum;
    int64_t count;
} cell;

typedef struct {
    int64_t array_rows, array_columns; /* the array's size; a vector has one row */
    int64_t rows, columns;             /* the size of `cells`, never more than the array's */
    cell *cells, all;
    int64_t width; /* in characters */
    bool has_colour;
} picture;

static void add_to_cell(cell *c, double number)
{
    c->min = c->count ? fmin(c->min, number) : number;
    c->max = c->count ? fmax(c->max, number) : number;
    c->sum += number;
    c->count++;
}

static pk_status bin_elements(const pk_hooks *hooks, const pk_memory *memory, picture *p)
{
    int64_t seen = 0;
    for (int64_t i = 0; i < p->array_rows; i++) {
        const char *row = (const char *)memory->data + i * memory->strides[0];
        cell *cells = p->cells + i * p->rows / p->array_rows * p->columns;
        for (int64_t j = 0; j < p->array_columns; j++) {
            if (++seen % ELEMENTS_BETWEEN_CHECKS == 0 && hooks_interrupted(hooks))
                return error_set(PK_ERR_INTERRUPTED, "interrupted");
            const char *element = row + j * memory->strides[memory->rank - 1];
            double parts[2];
            element_load_parts(memory->type, element, parts);
            double number = element_is_complex(memory->type) ? hypot(parts[0], parts[1]) : parts[0];
            if (isfinite(number)) {
                add_to_cell(&cells[j * p->columns / p->array_columns], number);
                add_to_cell(&p->all, number);
            }
        }
    }
    return PK_OK;
}

/* Divides the range of all elements into `levels` equal steps, and returns the step of `number`. */
static int level_of(const picture *p, long double number, int levels)
{
    long double span = (long double)p->all.max - p->all.min;
    int level = span > 0 ? (int)((number - p->all.min) / span * levels) : levels / 2;
    return MAX(0, MIN(level, levels - 1));
}

/* ---- Plots ---- */

/* Sets the dots of one column, from level `from` to level `to`. */
static void draw_stroke(uint8_t dots[PLOT_LINES][MAX_WIDTH], size_t x, int from, int to)
{
    static const uint8_t bits[DOTS_ACROSS][DOTS_DOWN] = {{1, 2, 4, 64}, {8, 16, 32, 128}};
    for (int level = MIN(from, to); level <= MAX(from, to); level++) {
        size_t y = (size_t)(PLOT_DOTS - 1 - level);
        dots[y / DOTS_DOWN][x / DOTS_ACROSS] |= bits[x % DOTS_ACROSS][y % DOTS_DOWN];
    }
}

static void draw_plot(const picture *p, text *out)
{
    uint8_t dots[PLOT_LINES][MAX_WIDTH] = {{0}};
    int64_t across = p->width * DOTS_ACROSS;
    for (int64_t x = 0; x < across; x++) {
        const cell *c = &p->cells[x * p->columns / across];
        const cell *before = &p->cells[MAX(x - 1, 0) * p->columns / across];
        if (!c->count)
            continue;
        int low = level_of(p, c->min, PLOT_DOTS), high = level_of(p, c->max, PLOT_DOTS);
        if (before->count) { /* Extend the stroke to meet the previous column. */
            low = MIN(low, level_of(p, before->max, PLOT_DOTS) + 1);
            high = MAX(high, level_of(p, before->min, PLOT_DOTS) - 1);
        }
        draw_stroke(dots, (size_t)x, low, high);
    }
    for (int line = 0; line < PLOT_LINES; line++) {
        if (line == 0 || line == PLOT_LINES - 1)
            text_format(out, "%*.3g ┤", MARGIN - 2, line ? p->all.min : p->all.max);
        else
            text_format(out, "%*s │", MARGIN - 2, "");
        int64_t used = p->width;
        while (used > 0 && !dots[line][used - 1])
            used--;
        text_add(out, p->has_colour ? "\033[36m" : "");
        for (int64_t x = 0; x < used; x++)
            utf8_append(out, dots[line][x] ? BRAILLE + dots[line][x] : ' ');
        text_add(out, p->has_colour ? "\033[0m\n" : "\n");
    }
    text_format(out, "%*s0%*" PRId64 "\n", MARGIN, "", (int)p->width - 1, p->array_columns - 1);
}

/* ---- Heat maps ---- */

/* Indices into the terminal's 256 colours, from dark purple through green to light yellow. */
static const int palette[] = {53, 54, 60, 61, 25, 31, 30, 36, 35, 71, 77, 113, 149, 184, 220, 226};
static const char *const shades[] = {"·", "░", "▒", "▓", "█"};
enum { COLOURS = COUNT_OF(palette), SHADES = COUNT_OF(shades), MISSING_COLOUR = 244 };

static int colour_of(const picture *p, const cell *c)
{
    return c->count ? palette[level_of(p, c->sum / c->count, COLOURS)] : MISSING_COLOUR;
}

/* One character shows two pixels. In colour each has its own half; otherwise it shows their
 * mean. */
static void draw_pixels(const picture *p, const cell *upper, const cell *lower, text *out)
{
    int64_t count = upper->count + lower->count;
    if (p->has_colour)
        text_format(out, "\033[38;5;%d;48;5;%dm▀", colour_of(p, upper), colour_of(p, lower));
    else
        text_add(out, count ? shades[level_of(p, (upper->sum + lower->sum) / count, SHADES)] : "?");
}

static void draw_map(const picture *p, text *out)
{
    int64_t zoom = MIN(MIN(p->width / p->columns, MAP_PIXELS_DOWN / p->rows), MAX_ZOOM);
    zoom -= zoom > 1 ? zoom % 2 : 0; /* so that no character straddles two rows */
    int64_t down = p->rows * zoom;
    for (int64_t y = 0; y < down; y += 2) {
        const cell *upper = p->cells + y / zoom * p->columns;
        const cell *lower = p->cells + MIN(y + 1, down - 1) / zoom * p->columns;
        for (int64_t x = 0; x < p->columns * zoom; x++)
            draw_pixels(p, upper + x / zoom, lower + x / zoom, out);
        text_add(out, p->has_colour ? "\033[0m\n" : "\n");
    }
    text_format(out, "%.3g ", p->all.min);
    for (int i = 0; p->has_colour && i < COLOURS; i++)
        text_format(out, "\033[38;5;%dm█\033[0m", palette[i]);
    for (int i = 0; !p->has_colour && i < SHADES; i++)
        text_add(out, shades[i]);
    text_format(out, " %.3g\n", p->all.max);
}

/* ---- The builtin ---- */

static void fit_to_terminal(const pk_hooks *hooks, bool is_matrix, picture *p)
{
    /* If the host's `print` hook takes the output, it may not reach a terminal. */
    bool is_terminal = !hooks->print && isatty(STDOUT_FILENO);
    const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
    p->has_colour = is_terminal && !(no_colour && *no_colour) && term && strcmp(term, "dumb") != 0;
    struct winsize window;
    p->width = MAX_WIDTH;
    if (is_terminal && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col)
        p->width = MAX(MIN_WIDTH, MIN(MAX_WIDTH, window.ws_col - (is_matrix ? 0 : MARGIN)));
    if (!is_matrix) {
        p->rows = 1;
        p->columns = MIN(p->array_columns, p->width * DOTS_ACROSS);
        return;
    }
    /* Keep the aspect ratio, but do not shrink either side below MIN_WIDTH. */
    double scale = fmin(1, fmin((double)p->width / (double)p->array_columns,
                                (double)MAP_PIXELS_DOWN / (double)p->array_rows));
    p->rows = MAX(llround(scale * (double)p->array_rows), MIN(p->array_rows, MIN_WIDTH));
    p->columns = MAX(llround(scale * (double)p->array_columns), MIN(p->array_columns, MIN_WIDTH));
}

static pk_status bin_array(lang *l, pk_value value, picture *p)
{
    pk_memory memory = {.size = sizeof memory};
    pk_value mapping;
    TRY(pk_array_map(value, PK_READ, &memory, &mapping));
    pk_status status = PK_OK;
    if (p->array_rows && p->array_columns) {
        fit_to_terminal(l->sched->hooks, memory.rank == 2, p);
        p->cells = calloc((size_t)(p->rows * p->columns), sizeof *p->cells);
        status = p->cells ? bin_elements(l->sched->hooks, &memory, p) : error_no_memory();
    }
    pk_release(mapping);
    return status;
}

pk_status show_array(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)count, (void)out;
    const array *a = value_array(args[0]);
    if (!a)
        return error_set(PK_ERR_TYPE, "show needs an array (got %s)", value_kind(args[0]));
    if (a->rank != 1 && a->rank != 2)
        return error_set(PK_ERR_VALUE,
                         "show draws a vector or a matrix, not %zu dimensions: "
                         "pick a part, as in show(a[0])",
                         a->rank);
    picture p = {.array_rows = a->rank == 2 ? a->shape[0] : 1,
                 .array_columns = a->shape[a->rank - 1]};
    pk_status status = bin_array(l, args[0], &p);
    text drawing = {0};
    if (status == PK_OK && p.all.count)
        (a->rank == 2 ? draw_map : draw_plot)(&p, &drawing);
    free(p.cells);
    size_t left_out = a->element_count - (size_t)p.all.count;
    if (left_out)
        text_format(&drawing, "(not drawn: %zu of %zu, which are NaN or infinite)\n", left_out,
                    a->element_count);
    if (!a->element_count)
        text_add(&drawing, "(no elements)\n");
    if (status == PK_OK)
        status = console_write(l, &drawing);
    text_free(&drawing);
    return status;
}
