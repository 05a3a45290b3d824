/* trace_files.h: recordings in files. These take the scheduler's lock themselves. */
#ifndef SCHEDULE_TRACE_TRACE_FILES_H
#define SCHEDULE_TRACE_TRACE_FILES_H

#include "schedule/trace/trace_views.h"

/* By the path's extension, which must be a view's. With none, it is the Trace Event format. */
pk_status trace_view_for(const char *path, trace_view **out);

/* Waits for queued work, unless the view needs no times, and appends the view. */
pk_status trace_render(scheduler *, recording *, trace_view *, text *out);

/* The recording behind the options `trace` and `export_dag`, written at close or else at exit. */
pk_status trace_files_open(scheduler *);
pk_status trace_files_close(scheduler *);

#endif
