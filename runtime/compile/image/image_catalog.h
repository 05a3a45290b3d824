/* image_catalog.h: lists the units that can be made from a compiled file of any format. Error
 * messages do not name the file: the caller adds that as a prefix. */
#ifndef COMPILE_IMAGE_IMAGE_CATALOG_H
#define COMPILE_IMAGE_IMAGE_CATALOG_H

#include "compile/image/image.h"
#include "compile/unit.h"

/* One source's code for one architecture. If the PTX or the cubin is absent, its `stored.data` is
 * NULL. */
typedef struct {
    const char *source; /* its name in a bundle, where a source's entries share one pointer */
    const char
        *sources_end; /* The names of the sources that were linked with it follow that one. */
    fatbin_entry ptx, cubin;
    bool is_unit; /* both forms are stored as one unit */
} catalog_entry;

/* It points into the bytes that it was read from. */
typedef struct {
    const char *format; /* "bundle", "ptx", "cubin" or "fatbin" */
    catalog_entry *entries;
    size_t count;
} catalog;

/* Free *out even on failure. */
pk_status catalog_read(image_bytes, catalog *out);
void catalog_free(catalog *);

/* The index after the last entry of the source that entry `first` belongs to. */
size_t catalog_source_end(const catalog *, size_t first);

/* Whether one of the entry's sources has this name. */
bool catalog_has_source(const catalog_entry *, const char *name);

/* Appends "a.cu + b.cu"; nothing unless the file is a bundle. */
void catalog_describe_sources(const catalog_entry *, text *out);

/* The unit that suits the device best, among the entries of one source. */
pk_status catalog_choose(const catalog *, size_t first, const backend_info *device, unit *out);

pk_status catalog_unit(const catalog_entry *, unit *out);

/* Returns the cubin's target if there is a cubin, and else the PTX's. */
gpu_target catalog_target(const catalog_entry *);

#endif
