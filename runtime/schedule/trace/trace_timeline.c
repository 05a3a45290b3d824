/* trace_timeline.c: a recording in the Trace Event format, which Perfetto opens. */
#include "schedule/trace/trace_views.h"

#include <inttypes.h>

enum { HOST_PROCESS = 1, DEVICE_PROCESS = 2 };

static void open_event(text *out, const char *phase, unsigned lane)
{
    /* Thread ids must differ from the process id, or a viewer takes that thread for the main
     * one. */
    text_format(out, ",\n{\"ph\":\"%s\",\"pid\":%d,\"tid\":%u,", phase,
                lane >= LANE_HOST ? HOST_PROCESS : DEVICE_PROCESS, 100 + lane);
}

static void put_microseconds(text *out, const char *key, int64_t ns)
{
    text_format(out, "\"%s\":%" PRId64 ".%03d,", key, ns / 1000, (int)(ns % 1000));
}

static void put_event(text *out, const recording *r, const span *s)
{
    static const char *const categories[] = {[KIND_KERNEL] = "kernel",
                                             [KIND_UPLOAD] = "upload",
                                             [KIND_DOWNLOAD] = "download",
                                             [KIND_FILL] = "fill",
                                             [KIND_HOST] = "host"};
    span_kind kind = kind_of_span(s);
    open_event(out, "X", s->lane);
    put_microseconds(out, "ts", s->begin);
    put_microseconds(out, "dur", s->duration);
    text_format(out, "\"cat\":\"%s\",\"name\":\"", categories[kind]);
    put_span(out, r, s, AS_JSON);
    text_add(out, "\",\"args\":{");
    if (kind != KIND_HOST)
        put_microseconds(out, "queued", (int64_t)(s->queued_at - r->started_at));
    if (s->node)
        text_format(out, "\"node\":\"n%u\",", s->node);
    if (kind == KIND_KERNEL) {
        text_add(out, "\"shape\":\"");
        put_shape(out, &r->nodes.items[s->node - 1]);
        text_add(out, "\"");
    } else if (kind != KIND_HOST) {
        text_format(out, "\"bytes\":%zu,\"why\":\"%s\"", s->bytes, reason_of_span(s));
    }
    text_add(out, "}}");
}

void view_timeline(recording *r, text *out)
{
    recording_align(r);
    text_add(out, "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"version\":1,\"dropped\":\"");
    put_losses(out, r);
    text_format(
        out,
        "\"},\"traceEvents\":[\n"
        "{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"host\"}},\n"
        "{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"",
        HOST_PROCESS, DEVICE_PROCESS);
    put_quoted(out, r->device, AS_JSON);
    text_add(out, "\"}}");
    bool is_named[LANE_COUNT] = {false};
    for (size_t i = 0; i < r->spans.count; i++) {
        const span *s = &r->spans.items[i];
        if (!s->is_timed)
            continue;
        if (!is_named[s->lane]) {
            is_named[s->lane] = true;
            open_event(out, "M", s->lane);
            text_add(out, "\"name\":\"thread_name\",\"args\":{\"name\":\"");
            put_lane(out, r, s->lane);
            text_add(out, "\"}}");
        }
        put_event(out, r, s);
    }
    text_add(out, "\n]}\n");
}
