/* trace_svg.c: a recording's timeline as a picture, with no scripts and no style sheet.
 *
 * Lengths are whole tenths of a pixel, so that no locale can change a number. */
#include "schedule/trace/trace_views.h"

#include <string.h>

enum {
    WIDTH = 10000,
    LEFT = 760,
    PLOT = WIDTH - LEFT - 240,
    TOP = 400,
    ROW = 280,
    BAR = 220,
    LETTER = 60, /* about the width of one letter */
    FEWEST_LETTERS = 5,
    THINNEST = 8,
    MOST_TICKS = 10
};

static const struct {
    const char *name, *colour;
} kinds[] = {[KIND_KERNEL] = {"kernel", "#9cc3f0"},
             [KIND_UPLOAD] = {"upload", "#f6bf7a"},
             [KIND_DOWNLOAD] = {"download", "#8fd6b0"},
             [KIND_FILL] = {"copy or zero", "#cfb5ea"},
             [KIND_HOST] = {"host waits or copies", "#d5d8dd"}};

typedef struct {
    const recording *recording;
    text *out;
    int64_t origin, length;
    int tops[LANE_COUNT];        /* 0 for a lane with nothing in it */
    int drawn_until[LANE_COUNT]; /* bars that would be hidden are left out */
    int bottom;
} picture;

static int x_of(const picture *p, int64_t ns)
{
    return LEFT + (int)((double)(ns - p->origin) / (double)p->length * PLOT);
}

static void lay_out(picture *p, int64_t end)
{
    p->origin = end;
    for (size_t i = 0; i < p->recording->spans.count; i++) {
        const span *s = &p->recording->spans.items[i];
        p->tops[s->lane] |= s->is_timed;
        if (s->is_timed && s->begin < p->origin)
            p->origin = s->begin;
    }
    p->length = end > p->origin ? end - p->origin : 1000;
    p->bottom = TOP;
    for (unsigned i = 0; i < LANE_COUNT; i++) {
        int *top = &p->tops[(LANE_HOST + i) % LANE_COUNT];
        if (*top) {
            *top = p->bottom;
            p->bottom += ROW;
        }
    }
}

static void draw_heading(const picture *p)
{
    text_add(p->out, "<text x=\"100\" y=\"230\" font-weight=\"bold\">");
    put_quoted(p->out, p->recording->device, AS_XML);
    text_add(p->out, ": ");
    put_duration(p->out, p->length);
    text_add(p->out, "</text>\n");
    int x = LEFT + PLOT;
    for (size_t i = COUNT_OF(kinds); i-- > 0;) {
        x -= (int)strlen(kinds[i].name) * LETTER + 280;
        text_format(p->out,
                    "<rect x=\"%d\" y=\"130\" width=\"120\" height=\"120\" fill=\"%s\"/>"
                    "<text x=\"%d\" y=\"230\">%s</text>\n",
                    x + 100, kinds[i].colour, x + 270, kinds[i].name);
    }
}

static void draw_axes(const picture *p)
{
    int64_t step = 100;
    for (int i = 0; p->length / step > MOST_TICKS; i++)
        step = i % 3 == 1 ? step / 2 * 5 : step * 2;
    for (int64_t at = 0; at <= p->length; at += step) {
        int x = x_of(p, p->origin + at);
        text_format(p->out,
                    "<path d=\"M%d %dV%d\" stroke=\"#e4e7ec\" stroke-width=\"10\"/>"
                    "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\" fill=\"#667085\">",
                    x, TOP - 40, p->bottom, x, p->bottom + 150);
        if (at)
            put_duration(p->out, at);
        text_format(p->out, "%s</text>\n", at ? "" : "0");
    }
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        if (!p->tops[lane])
            continue;
        text_format(p->out, "<text x=\"100\" y=\"%d\">", p->tops[lane] + 150);
        put_lane(p->out, p->recording, lane);
        text_add(p->out, "</text>\n");
    }
}

/* Returns false if too little of the label would be left. */
static bool shorten(text *label, size_t room)
{
    if (label->length <= room)
        return true;
    if (room < FEWEST_LETTERS)
        return false;
    label->length = room - 2;
    while ((label->data[label->length] & 0xc0) == 0x80) /* inside a character */
        label->length--;
    text_add(label, "…");
    return true;
}

static void draw_span(picture *p, const span *s)
{
    int x = x_of(p, s->begin), end = x_of(p, s->begin + s->duration), top = p->tops[s->lane];
    if (end <= p->drawn_until[s->lane])
        return;
    int width = end - x > THINNEST ? end - x : THINNEST;
    p->drawn_until[s->lane] = x + width;
    text_add(p->out, "<g><title>");
    put_span(p->out, p->recording, s, AS_XML);
    text_add(p->out, ": ");
    put_duration(p->out, s->duration);
    text_format(p->out,
                "</title><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"%s/>", x,
                top, width, BAR, kinds[kind_of_span(s)].colour,
                width > 4 * THINNEST ? " stroke=\"#fff\" stroke-width=\"8\"" : "");
    text label = {0};
    put_span(&label, p->recording, s, AS_PLAIN);
    if (shorten(&label, (size_t)width / LETTER)) {
        text_format(p->out, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">", x + width / 2,
                    top + 150);
        put_quoted(p->out, text_string(&label), AS_XML);
        text_add(p->out, "</text>");
    }
    text_free(&label);
    text_add(p->out, "</g>\n");
}

void view_svg(recording *r, text *out)
{
    picture p = {r, out};
    lay_out(&p, recording_align(r));
    text losses = {0};
    int height = p.bottom + (put_losses(&losses, r) ? 2 : 1) * ROW;
    text_format(out,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                "viewBox=\"0 0 %d %d\" font-family=\"Helvetica,Arial,sans-serif\" "
                "font-size=\"110\" fill=\"#1d2939\" role=\"img\">\n"
                "<desc>polykern timeline, version 1</desc>\n"
                "<rect width=\"%d\" height=\"%d\" fill=\"#fff\"/>\n",
                WIDTH / 10, height / 10, WIDTH, height, WIDTH, height);
    draw_heading(&p);
    draw_axes(&p);
    for (size_t i = 0; i < r->spans.count; i++) {
        if (r->spans.items[i].is_timed)
            draw_span(&p, &r->spans.items[i]);
    }
    if (losses.length)
        text_format(out, "<text x=\"100\" y=\"%d\">%s</text>\n", height - 130, losses.data);
    text_free(&losses);
    text_add(out, "</svg>\n");
}
