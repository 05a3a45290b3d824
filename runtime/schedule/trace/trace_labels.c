/* trace_labels.c: how the views name things. A recording's names are printable UTF-8 already. */
#include "schedule/trace/trace_views.h"

#include <inttypes.h>
#include <string.h>

span_kind kind_of_span(const span *s)
{
    if (s->lane >= LANE_HOST)
        return KIND_HOST;
    if (s->operation == TASK_LAUNCH || s->operation == TASK_CALL)
        return KIND_KERNEL;
    if (s->operation == TASK_UPLOAD || s->operation == TASK_WRITE || s->operation == TASK_PEER_COPY)
        return KIND_UPLOAD;
    return s->operation == TASK_DOWNLOAD ? KIND_DOWNLOAD : KIND_FILL;
}

const char *reason_of_span(const span *s)
{
    static const char *const reasons[CAUSE_COUNT][2] = {
        [CAUSE_NEEDED] = {"to the host, which read them", "to the device, which needed them"},
        [CAUSE_PREFETCHED] = {"to the host, ahead of a likely read",
                              "to the device, ahead of a likely use"},
        [CAUSE_BULK_COPY] = {"to the host, in a bulk copy", "to the device, in a bulk copy"},
        [CAUSE_SCATTERED] = {"to the host, to join scattered ranges",
                             "to the device, to join scattered ranges"},
        [CAUSE_EVICTED] = {"to the host, to make room"},
        [CAUSE_SEARCHED] = {"to the host, to find which arrays it still points to"},
        [CAUSE_RELAYED] = {"to the host, on the way to another device"}};
    if (s->operation == TASK_PEER_COPY)
        return "to the device, from another";
    if (s->operation == TASK_WRITE)
        return "to the device, as element writes";
    if (s->operation == TASK_ZERO)
        return "zeroed on the device, for a new array";
    if (s->operation == TASK_COPY)
        return "copied on the device";
    return reasons[s->cause][s->operation == TASK_UPLOAD];
}

void put_quoted(text *out, const char *string, quoting how)
{
    /* Graphviz reads entities even in plain labels. */
    static const char *const special[] = {
        [AS_PLAIN] = "", [AS_JSON] = "\"\\", [AS_DOT] = "\"\\&", [AS_XML] = "\"'&<>"};
    for (;; string++) {
        size_t length = strcspn(string, special[how]);
        text_append(out, string, length);
        string += length;
        if (!*string)
            return;
        if (how == AS_XML || *string == '&')
            text_format(out, "&#%d;", *string);
        else
            text_format(out, "\\%c", *string);
    }
}

void put_array(text *out, const recording *r, uint32_t array, quoting how)
{
    const recorded_array *a = &r->arrays.items[array - 1];
    put_quoted(out, a->name ? a->name : a->subject.type, how);
    if (a->name || !a->subject.rank)
        return;
    for (size_t d = 0; d < a->subject.rank && d < SUBJECT_RANK; d++)
        text_format(out, "[%" PRId64 "]", a->subject.shape[d]);
    text_format(out, "%s #%u", a->subject.rank > SUBJECT_RANK ? "..." : "", a->number);
}

void put_span(text *out, const recording *r, const span *s, quoting how)
{
    span_kind kind = kind_of_span(s);
    if (kind == KIND_KERNEL) {
        put_quoted(out, r->nodes.items[s->node - 1].name, how);
        return;
    }
    text_add(out, kind == KIND_HOST ? activity_name(s->activity) : operation_name(s->operation));
    if (kind == KIND_HOST && s->activity == HOST_AWAITS_ARRAY)
        text_add(out, s->array ? " for" : " for a stream");
    else if (s->array && (kind == KIND_HOST || s->operation == TASK_COPY))
        text_add(out, kind == KIND_HOST ? " of" : " to");
    if (s->array) {
        text_add(out, " ");
        put_array(out, r, s->array, how);
    }
}

void put_lane(text *out, const recording *r, unsigned lane)
{
    if (lane < LANE_DIRECT && r->has_several_devices)
        text_format(out, "dev %u / %u", r->lane_devices[lane], lane);
    else if (lane < LANE_DIRECT)
        text_format(out, "stream %u", lane);
    else if (lane <= LANE_HOST)
        text_add(out, lane == LANE_HOST ? "host" : "direct");
    else
        text_format(out, "host %u", lane - LANE_HOST + 1);
}

static void put_extents(text *out, const uint32_t extents[3])
{
    text_format(out, "%u", extents[0]);
    for (int axis = 1; axis < 3 && (extents[axis] > 1 || extents[2] > 1); axis++)
        text_format(out, "×%u", extents[axis]);
}

void put_shape(text *out, const node *n)
{
    if (!n->grid[0])
        return;
    text_add(out, "grid ");
    put_extents(out, n->grid);
    text_add(out, ", block ");
    put_extents(out, n->block);
}

void put_duration(text *out, int64_t ns)
{
    static const char *const units[] = {"µs", "ms", "s"};
    size_t unit = 0;
    double amount = (double)ns / 1000;
    for (; amount >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1000;
    /* By hand, since the host may have set a locale with a decimal comma. */
    int64_t hundredths = (int64_t)(amount * 100 + 0.5);
    if (amount >= 100)
        text_format(out, "%" PRId64, (hundredths + 50) / 100);
    else
        text_format(out, "%" PRId64 ".%02d", hundredths / 100, (int)(hundredths % 100));
    text_format(out, " %s", units[unit]);
}

void put_bytes(text *out, uint64_t bytes)
{
    int shift = 0;
    while (bytes >> shift >= 1024 && shift < 40)
        shift += 10;
    uint64_t tenths = (bytes * 10 + (UINT64_C(1) << shift) / 2) >> shift;
    if (shift)
        text_format(out, "%" PRIu64 ".%d %ciB", tenths / 10, (int)(tenths % 10),
                    " KMGT"[shift / 10]);
    else
        text_format(out, "%" PRIu64 " B", bytes);
}

bool put_losses(text *out, const recording *r)
{
    size_t untimed = 0;
    for (size_t i = 0; i < r->spans.count; i++)
        untimed += !r->spans.items[i].is_timed;
    if (r->is_full)
        text_format(out,
                    "The recording filled up, and dropped the last %" PRIu64 " tasks and %" PRIu64
                    " waits and host accesses.%s",
                    r->dropped_tasks, r->dropped_others, untimed ? " " : "");
    if (untimed)
        text_format(out, "Tasks that were not seen to end, and have no time: %zu.", untimed);
    return r->is_full || untimed;
}
