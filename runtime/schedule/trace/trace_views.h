/* trace_views.h: a recording as text, in each of its forms. These need the context's lock. */
#ifndef SCHEDULE_TRACE_TRACE_VIEWS_H
#define SCHEDULE_TRACE_TRACE_VIEWS_H

#include "schedule/trace/recording.h"

/* Each reports a lack of memory through `out`. */
typedef void trace_view(recording *, text *out);

void view_dag(recording *, text *out);      /* Graphviz */
void view_timeline(recording *, text *out); /* Trace Event JSON */
void view_svg(recording *, text *out);
void view_summary(recording *, text *out);

/* How long at least one task ran. */
pk_status view_device_time(recording *, int64_t *ns);

/* ---- trace_labels.c: what the views share ---- */

typedef enum { AS_PLAIN, AS_JSON, AS_DOT, AS_XML } quoting;

typedef enum { KIND_KERNEL, KIND_UPLOAD, KIND_DOWNLOAD, KIND_FILL, KIND_HOST } span_kind;

span_kind kind_of_span(const span *);

/* What the span's bytes were moved for. */
const char *reason_of_span(const span *);

void put_quoted(text *, const char *string, quoting);
void put_array(text *, const recording *, uint32_t array, quoting);
void put_span(text *, const recording *, const span *, quoting);
void put_lane(text *, const recording *, unsigned lane);
void put_shape(text *, const node *); /* writes nothing unless the node is a launch */
void put_duration(text *, int64_t ns);
void put_bytes(text *, uint64_t bytes);

/* Says what the recording has dropped, in words that need no quoting. False if it dropped
 * nothing. */
bool put_losses(text *, const recording *);

#endif
