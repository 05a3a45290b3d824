/* bundle.h: the file that `polykern compile` writes. docs/internals/formats.md has the format.
 *
 * A bundle is a checksummed list of records. So is its build record, the .deps file beside it. */
#ifndef COMPILE_IMAGE_BUNDLE_H
#define COMPILE_IMAGE_BUNDLE_H

#include "compile/image/image.h"

/* As in PNG, a transfer in text mode changes these bytes, so the damage is detected. */
#define BUNDLE_MAGIC "\x89PKB\r\n\x1a\n"
#define BUNDLE_DEPS_MAGIC "\x89PKD\r\n\x1a\n"

/* The bundle's name when the user gives only a folder. */
#define BUNDLE_IN_FOLDER "kernels.pkb"

typedef enum {
    BUNDLE_SOURCE = 1, /* names, each ending in a NUL; the code after it is their link */
    BUNDLE_CODE = 2,   /* the architecture, the forms, and a unit */
    BUNDLE_KINDS_END,
} bundle_record_kind;

enum { BUNDLE_HAS_PTX = 1, BUNDLE_HAS_CUBIN = 2 };
enum { BUNDLE_CODE_ARCHITECTURE = 0, BUNDLE_CODE_FORMS = 4, BUNDLE_CODE_UNIT = 8 };

typedef struct {
    uint32_t kind;
    image_bytes body;
} bundle_record;

/* Checks the version, the checksum and the extent of every record. */
pk_status bundle_open(image_bytes file, const char *magic, image_bytes *records);

/* Takes the first record off *records. Returns false at the end. */
bool bundle_next(image_bytes *records, bundle_record *out);

/* These three build a file in `out`, which starts empty. */
void bundle_begin(text *out, const char *magic);
void bundle_add(text *out, uint32_t kind, image_bytes body);
pk_status bundle_end(text *out);

/* Appends the body of a BUNDLE_CODE record. */
pk_status bundle_write_code(const unit *, text *out);

/* Appends `path`, and BUNDLE_IN_FOLDER if it names a folder. */
pk_status bundle_resolve_path(const char *path, text *out);

/* ---- bundle_output.c ---- */

/* Fails if any path holds a file that `polykern compile` did not write.
 * `embed_path` may be NULL. */
pk_status bundle_check_outputs(const char *path, const char *deps_path, const char *embed_path);

/* Writes all the files before it replaces any. A file whose contents are unchanged is left
 * alone. */
pk_status bundle_save(const char *path, const text *bundle, const char *deps_path, const text *deps,
                      const char *embed_path);

#endif
