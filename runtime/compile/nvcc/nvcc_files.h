/* nvcc_files.h: the files that nvcc is given, and those that it writes. */
#ifndef COMPILE_NVCC_NVCC_FILES_H
#define COMPILE_NVCC_NVCC_FILES_H

#include "compile/job.h"

/* The source, between its prelude and a variable for each name. */
void nvcc_write_source(const compile_job *, text *out);

/* A response file with the preprocessor's options. It makes that write its headers to `list`. */
void nvcc_write_preprocessor_options(const unit_request *, const char *list, text *out);

/* Adds the files of such a list to `out`, each ending in a NUL. */
void nvcc_read_headers(const char *list, text *out);

/* Fills in the symbols and the PTX. The PTX loses the names' variables, and mentions of `folder`.
 */
pk_status nvcc_read_ptx(const compile_job *, const char *ptx, const char *folder,
                        compile_output *out);

/* Quotes each name that the log rejects, as NVRTC would. */
void nvcc_quote_names(const compile_job *, text *log);

/* With -rdc, nvcc starts each private symbol with a name for its file. The first returns what
 * follows that, or else all of the symbol. The second removes it throughout some PTX. */
const char *nvcc_skip_static_prefix(const char *symbol);
void nvcc_drop_static_prefixes(text *ptx);

#endif
