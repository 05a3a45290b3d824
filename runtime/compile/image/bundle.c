/* bundle.c: reads and writes a bundle's header and records.
 *
 * Invariant: the bundles of every release stay readable. New data goes into a new kind of record,
 * or a longer header. Raise the version only if neither can carry it. */
#include "compile/image/bundle.h"

#include "compile/stored_number.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define damaged(...) image_damaged("bundle", __VA_ARGS__)

enum { VERSION = 1 };

/* Byte offsets in the header. The checksum covers everything after it. */
enum { MAGIC_BYTES = 8, AT_VERSION = 8, AT_CHECKSUM = 12, AT_HEADER_SIZE = 20, AT_FILE_SIZE = 24 };
enum { HEADER_BYTES = 32 };
enum { RECORD_KIND = 0, RECORD_FLAGS = 4, RECORD_SIZE = 8, RECORD_BODY = 16 };
enum { FLAG_MAY_SKIP = 1 };

static uint64_t checksum(image_bytes file)
{
    const unsigned char *covered = file.data ? file.data + AT_HEADER_SIZE : NULL;
    return covered ? XXH64(covered, file.size - AT_HEADER_SIZE, 0) : 0;
}

bool bundle_next(image_bytes *records, bundle_record *out)
{
    out->kind = (uint32_t)image_number(*records, RECORD_KIND, 4);
    if (!image_part(*records, RECORD_BODY, image_number(*records, RECORD_SIZE, 8), &out->body))
        return false;
    size_t size = RECORD_BODY + out->body.size;
    return image_part(*records, size, records->size - size, records);
}

static pk_status check_records(image_bytes rest)
{
    while (rest.size) {
        bool may_skip = image_number(rest, RECORD_FLAGS, 4) & FLAG_MAY_SKIP;
        bundle_record record;
        if (!bundle_next(&rest, &record))
            return damaged("a record ends outside it");
        if (!may_skip && (record.kind == 0 || record.kind >= BUNDLE_KINDS_END))
            return error_set(PK_ERR_UNSUPPORTED,
                             "the bundle has a record of kind %u, which needs a newer polykern "
                             "than %s",
                             record.kind, pk_version());
    }
    return PK_OK;
}

pk_status bundle_open(image_bytes file, const char *magic, image_bytes *records)
{
    *records = (image_bytes){file.data, 0};
    if (file.size < HEADER_BYTES || memcmp(file.data, magic, MAGIC_BYTES) != 0)
        return damaged("its header is incomplete");
    uint64_t version = image_number(file, AT_VERSION, 4);
    if (version > VERSION)
        return error_set(PK_ERR_UNSUPPORTED,
                         "the bundle has format %" PRIu64 ", and polykern %s reads up to format "
                         "%d: use a newer polykern, or compile it again with this one",
                         version, pk_version(), VERSION);
    uint64_t size = image_number(file, AT_FILE_SIZE, 8);
    if (size != file.size)
        return damaged("it has %zu bytes, and should have %" PRIu64, file.size, size);
    if (version == 0 || checksum(file) != image_number(file, AT_CHECKSUM, 8))
        return damaged("its checksum is wrong");
    uint64_t start = image_number(file, AT_HEADER_SIZE, 4);
    image_bytes rest;
    if (start < HEADER_BYTES || !image_part(file, start, size - start, &rest))
        return damaged("its header has an impossible size");
    TRY(check_records(rest));
    *records = rest;
    return PK_OK;
}

void bundle_begin(text *out, const char *magic)
{
    text_append(out, magic, MAGIC_BYTES);
    number_append(out, VERSION, 4);
    number_append(out, 0, 8); /* the checksum, which bundle_end() fills in */
    number_append(out, HEADER_BYTES, 4);
    number_append(out, 0, 8); /* the file's size, likewise */
}

void bundle_add(text *out, uint32_t kind, image_bytes body)
{
    number_append(out, kind, 4);
    number_append(out, 0, 4);
    number_append(out, body.size, 8);
    text_append(out, (const char *)body.data, body.size);
}

pk_status bundle_write_code(const unit *code, text *out)
{
    number_append(out, (uint64_t)code->architecture, 4);
    number_append(out, (code->ptx ? BUNDLE_HAS_PTX : 0) | (code->cubin ? BUNDLE_HAS_CUBIN : 0), 4);
    return unit_write(code, out);
}

pk_status bundle_end(text *out)
{
    TRY(text_status(out));
    if (out->length > IMAGE_MAX_BYTES)
        return error_set(PK_ERR_VALUE, "the bundle would be over 2 GiB: compile it in parts");
    number_patch(out, AT_FILE_SIZE, out->length, 8);
    number_patch(out, AT_CHECKSUM, checksum(image_of_text(out)), 8);
    return PK_OK;
}

pk_status bundle_resolve_path(const char *path, text *out)
{
    struct stat about;
    text_add(out, path);
    if (*path && path[strlen(path) - 1] == '/')
        text_add(out, BUNDLE_IN_FOLDER);
    else if (stat(path, &about) == 0 && S_ISDIR(about.st_mode))
        text_add(out, "/" BUNDLE_IN_FOLDER);
    return text_status(out);
}
