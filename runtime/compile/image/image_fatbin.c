/* image_fatbin.c: extracts the PTX and the cubins from a fatbin.
 *
 * The driver never gets the fatbin itself. It gets one entry, checked like a file of that kind. */
#include "compile/image/image.h"

#include "backend/cuda/loader.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define damaged(...) image_damaged("fatbin", __VA_ARGS__)

/* Offsets in the file's header, and in an entry's. */
enum { FILE_HEADER_SIZE = 6, FILE_BODY_SIZE = 8, FILE_HEADER_BYTES = 16 };
enum {
    ENTRY_KIND = 0,
    ENTRY_HEADER_SIZE = 4,
    ENTRY_PADDED_SIZE = 8,
    ENTRY_PACKED_SIZE = 16,
    ENTRY_ARCHITECTURE = 28,
    ENTRY_FLAGS = 40,
    ENTRY_UNPACKED_SIZE = 56,
    ENTRY_HEADER_BYTES = 64,
};

enum { KIND_PTX = 1, KIND_CUBIN = 2 };
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_ONE_GPU = 0x100000, FLAG_FAMILY = 0x200000 };

/* Rejects a size that the compressed bytes cannot produce, so a damaged file cannot claim much
 * memory. */
static bool can_unpack_to_its_size(const fatbin_entry *entry)
{
    enum { LZ4_BEST_RATIO = 255, ZSTD_BEST_RATIO = 32768 };
    uint64_t ratio = entry->flags & FLAG_ZSTD ? ZSTD_BEST_RATIO : LZ4_BEST_RATIO;
    return entry->unpacked_size <= IMAGE_MAX_BYTES &&
           entry->unpacked_size <= ratio * entry->stored.size;
}

/* Takes the first entry off *rest. *count grows only for PTX or a cubin, and not for other kinds
 * such as LTO IR. */
static pk_status read_entry(image_bytes *rest, fatbin_entry *out, size_t *count)
{
    uint64_t kind = image_number(*rest, ENTRY_KIND, 2), flags = image_number(*rest, ENTRY_FLAGS, 8);
    uint64_t start = image_number(*rest, ENTRY_HEADER_SIZE, 4);
    image_bytes padded;
    if (start < ENTRY_HEADER_BYTES ||
        !image_part(*rest, start, image_number(*rest, ENTRY_PADDED_SIZE, 8), &padded))
        return damaged("an entry ends outside it");
    *out = (fatbin_entry){
        .target = {.number = (int)image_number(*rest, ENTRY_ARCHITECTURE, 2),
                   .suffix = (char)(flags & FLAG_ONE_GPU  ? 'a'
                                    : flags & FLAG_FAMILY ? 'f'
                                                          : 0),
                   .is_ptx = kind == KIND_PTX},
        .stored = padded,
        .flags = flags,
        .unpacked_size = image_number(*rest, ENTRY_UNPACKED_SIZE, 8),
    };
    if (flags & (FLAG_LZ4 | FLAG_ZSTD) &&
        (!image_part(padded, 0, image_number(*rest, ENTRY_PACKED_SIZE, 4), &out->stored) ||
         !can_unpack_to_its_size(out)))
        return damaged("a compressed entry has impossible sizes");
    *count += kind == KIND_PTX || kind == KIND_CUBIN;
    image_part(*rest, start + padded.size, rest->size - start - padded.size, rest);
    return PK_OK;
}

pk_status fatbin_read(image_bytes bytes, fatbin_entry **entries, size_t *count)
{
    *entries = NULL;
    *count = 0;
    uint64_t start = image_number(bytes, FILE_HEADER_SIZE, 2);
    image_bytes rest;
    if (bytes.size < FILE_HEADER_BYTES || start < FILE_HEADER_BYTES ||
        !image_part(bytes, start, image_number(bytes, FILE_BODY_SIZE, 8), &rest))
        return damaged("it is shorter than its header says");
    if (!(*entries = calloc(rest.size / ENTRY_HEADER_BYTES + 1, sizeof **entries)))
        return error_no_memory();
    while (rest.size)
        TRY(read_entry(&rest, *entries + *count, count));
    if (!*count)
        return error_set(PK_ERR_UNSUPPORTED, "the fatbin has neither PTX nor a cubin");
    return PK_OK;
}

/* Each returns the number of bytes that it produced. A failure gives a number other than
 * `capacity`. */
static uint64_t run_zstd(void *address, image_bytes from, char *to, size_t capacity)
{
    size_t (*decompress)(void *, size_t, const void *, size_t);
    memcpy((void *)&decompress, (void *)&address, sizeof address);
    return decompress(to, capacity, from.data, from.size);
}

static uint64_t run_lz4(void *address, image_bytes from, char *to, size_t capacity)
{
    int (*decompress)(const void *, char *, int, int);
    memcpy((void *)&decompress, (void *)&address, sizeof address);
    return (uint64_t)decompress(from.data, to, (int)from.size, (int)capacity);
}

typedef struct {
    const char *library, *symbol;
    uint64_t (*run)(void *address, image_bytes from, char *to, size_t capacity);
} codec;

static pk_status decompress_with(const codec *method, const fatbin_entry *entry, char *to)
{
    const char *why;
    void *library = loader_open(method->library, &why);
    void *address = library ? dlsym(library, method->symbol) : NULL;
    pk_status status = PK_OK;
    if (!address)
        status = error_set(PK_ERR_UNSUPPORTED,
                           "the fatbin is compressed, and %s is missing: install it, or build "
                           "with 'nvcc --no-compress'",
                           method->library);
    else if (method->run(address, entry->stored, to, entry->unpacked_size) != entry->unpacked_size)
        status = damaged("an entry does not decompress");
    if (library)
        dlclose(library);
    return status;
}

pk_status fatbin_unpack(const fatbin_entry *entry, text *out)
{
    static const codec zstd = {"libzstd.so.1", "ZSTD_decompress", run_zstd};
    static const codec lz4 = {"liblz4.so.1", "LZ4_decompress_safe", run_lz4};
    if (!(entry->flags & (FLAG_LZ4 | FLAG_ZSTD))) {
        text_append(out, (const char *)entry->stored.data, entry->stored.size);
        return text_status(out);
    }
    char *unpacked = malloc(entry->unpacked_size + 1);
    if (!unpacked)
        return error_no_memory();
    pk_status status = decompress_with(entry->flags & FLAG_ZSTD ? &zstd : &lz4, entry, unpacked);
    if (status == PK_OK)
        text_append(out, unpacked, entry->unpacked_size);
    free(unpacked);
    return status == PK_OK ? text_status(out) : status;
}
