/* trace_files.h: recordings in files. These take the context's lock themselves. */
#ifndef SCHEDULE_TRACE_TRACE_FILES_H
#define SCHEDULE_TRACE_TRACE_FILES_H

#include "schedule/trace/trace_views.h"

/* Chooses the view by the path's extension. A path with none gets the Trace Event format. */
pk_status trace_view_for(const char *path, trace_view **out);

/* Waits for queued work, unless the view needs no times, and appends the view. */
pk_status trace_render(scheduler *, recording *, trace_view *, text *out);

/* Starts the recording for the options `trace` and `export_dag`. It is written when the context
 * closes, or else at exit. */
pk_status trace_files_open(scheduler *);
pk_status trace_files_close(scheduler *);

#endif
