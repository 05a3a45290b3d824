/* trace_summary.c: a recording's totals, as a few short tables. */
#include "schedule/trace/trace_views.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 20, COLUMN = 11 };

typedef enum { TABLE_KERNELS, TABLE_BYTES, TABLE_HOST } table;

/* ---- Overlap ---- */

typedef struct {
    int64_t time;
    int change;
    bool is_kernel;
} turn;

typedef struct {
    int64_t work;            /* the sum of all tasks' times */
    int64_t busy;            /* with at least one running */
    int64_t moving, covered; /* with a copy running; and with both a copy and a kernel running */
} overlap;

static int compare_turns(const void *a, const void *b)
{
    const turn *first = a, *second = b;
    return (first->time > second->time) - (first->time < second->time);
}

static pk_status measure_overlap(recording *r, overlap *out)
{
    turn *turns = calloc(2 * r->spans.count + 1, sizeof *turns);
    if (!turns)
        return error_no_memory();
    *out = (overlap){0};
    size_t count = 0;
    for (size_t i = 0; i < r->spans.count; i++) {
        const span *s = &r->spans.items[i];
        if (!s->is_timed || kind_of_span(s) == KIND_HOST)
            continue;
        turns[count++] = (turn){s->begin, 1, kind_of_span(s) == KIND_KERNEL};
        turns[count++] = (turn){s->begin + s->duration, -1, kind_of_span(s) == KIND_KERNEL};
        out->work += s->duration;
    }
    qsort(turns, count, sizeof *turns, compare_turns);
    int kernels = 0, copies = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        *(turns[i].is_kernel ? &kernels : &copies) += turns[i].change;
        int64_t length = turns[i + 1].time - turns[i].time;
        out->busy += kernels || copies ? length : 0;
        out->moving += copies ? length : 0;
        out->covered += kernels && copies ? length : 0;
    }
    free(turns);
    return PK_OK;
}

pk_status view_device_time(recording *r, int64_t *ns)
{
    overlap measured;
    recording_align(r);
    TRY(measure_overlap(r, &measured));
    *ns = measured.busy;
    return PK_OK;
}

static void put_overlap(text *out, const overlap *o)
{
    text_add(out, "Overlap: ");
    put_duration(out, o->work);
    text_add(out, " of tasks in ");
    put_duration(out, o->busy);
    int64_t hundredths = (o->work * 100 + o->busy / 2) / o->busy;
    text_format(out, ", so %" PRId64 ".%02d at a time", hundredths / 100, (int)(hundredths % 100));
    if (o->moving)
        text_format(out, "; kernels ran during %" PRId64 "%% of the copying",
                    o->covered * 100 / o->moving);
    text_add(out, ".\n");
}

/* ---- Tables ---- */

/* The spans that share a `name` and an `array`. */
typedef struct {
    const char *name;
    uint32_t array;
    const span *example;
    uint64_t count, bytes;
    int64_t time;
} row;

static int compare_keys(const void *a, const void *b)
{
    const row *first = a, *second = b;
    if (first->array != second->array)
        return first->array < second->array ? -1 : 1;
    return first->name == second->name ? 0 : strcmp(first->name, second->name);
}

static int compare_times(const void *a, const void *b)
{
    const row *first = a, *second = b;
    return (first->time < second->time) - (first->time > second->time);
}

static table table_of(const span *s)
{
    span_kind kind = kind_of_span(s);
    return kind == KIND_KERNEL ? TABLE_KERNELS : kind == KIND_HOST ? TABLE_HOST : TABLE_BYTES;
}

static row row_of(const recording *r, const span *s)
{
    row one = {NULL, 0, s, 1, s->bytes, s->duration};
    if (table_of(s) == TABLE_HOST) {
        one.name = activity_name(s->activity);
        one.array = s->array;
    } else {
        one.name =
            table_of(s) == TABLE_BYTES ? reason_of_span(s) : r->nodes.items[s->node - 1].name;
    }
    return one;
}

static void add_to(row *total, const row *part)
{
    total->count += part->count;
    total->bytes += part->bytes;
    total->time += part->time;
}

/* Gives the number of rows, which come longest first. */
static size_t gather(const recording *r, table which, row *rows)
{
    size_t count = 0, kept = 0;
    for (size_t i = 0; i < r->spans.count; i++) {
        if (r->spans.items[i].is_timed && table_of(&r->spans.items[i]) == which)
            rows[count++] = row_of(r, &r->spans.items[i]);
    }
    qsort(rows, count, sizeof *rows, compare_keys);
    for (size_t i = 0; i < count; i++) {
        if (kept && compare_keys(&rows[kept - 1], &rows[i]) == 0)
            add_to(&rows[kept - 1], &rows[i]);
        else
            rows[kept++] = rows[i];
    }
    qsort(rows, kept, sizeof *rows, compare_times);
    return kept;
}

/* Aligns the cell to the right, and empties it. */
static void put_cell(text *out, text *cell)
{
    const char *string = text_string(cell);
    text_format(out, "%*s", COLUMN + (strstr(string, "µ") != NULL), string);
    text_free(cell);
}

static void put_numbers(text *out, table which, const row *totals)
{
    text cell = {0};
    put_duration(&cell, totals->time);
    put_cell(out, &cell);
    text_format(out, "%8" PRIu64, totals->count);
    if (which == TABLE_BYTES)
        put_bytes(&cell, totals->bytes);
    else
        put_duration(&cell, totals->time / (int64_t)totals->count);
    put_cell(out, &cell);
    text_add(out, "  ");
}

static void put_table(text *out, const recording *r, table which, row *rows)
{
    static const char *const headings[][2] = {[TABLE_KERNELS] = {"mean", "kernel"},
                                              [TABLE_BYTES] = {"bytes", "moved"},
                                              [TABLE_HOST] = {"mean", "on the host"}};
    size_t count = gather(r, which, rows);
    if (count)
        text_format(out, "\n%*s%8s%*s  %s\n", COLUMN, "time", "count", COLUMN, headings[which][0],
                    headings[which][1]);
    row rest = {0};
    for (size_t i = 0; i < count; i++) {
        if (i >= MOST_ROWS) {
            add_to(&rest, &rows[i]);
            continue;
        }
        put_numbers(out, which, &rows[i]);
        if (which == TABLE_HOST)
            put_span(out, r, rows[i].example, AS_PLAIN);
        text_format(out, "%s\n", which == TABLE_HOST ? "" : rows[i].name);
    }
    if (rest.count) {
        put_numbers(out, which, &rest);
        text_format(out, "(%zu more)\n", count - MOST_ROWS);
    }
}

void view_summary(recording *r, text *out)
{
    int64_t end = recording_align(r);
    overlap measured;
    row *rows = calloc(r->spans.count + 1, sizeof *rows);
    if (!rows || measure_overlap(r, &measured) != PK_OK) {
        out->failed = true;
        free(rows);
        return;
    }
    text_format(out, "%s: ", r->device);
    if (measured.busy) {
        text_add(out, "busy for ");
        put_duration(out, measured.busy);
        text_add(out, " of ");
        put_duration(out, end);
        text_add(out, ", recorded without replay.\n");
        put_overlap(out, &measured);
    } else {
        text_add(out, "no task was timed.\n");
    }
    if (put_losses(out, r))
        text_add(out, "\n");
    for (int which = TABLE_KERNELS; which <= TABLE_HOST; which++)
        put_table(out, r, (table)which, rows);
    free(rows);
}
