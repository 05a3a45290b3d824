/* Compiled files and cache entries. Checksums are corrected or skipped, so that the damage reaches
 * the readers. The files that a list of dependencies names are never opened. */
#include "target.h"

#include "compile/cache/cache.h"
#include "compile/image/bundle.h"
#include "compile/image/image_report.h"
#include "core/digest.h"

#include <stdlib.h>
#include <string.h>

enum { BUNDLE_HEADER_BYTES = 32, ENTRY_HEAD_BYTES = 32 };

static void read_cache_entry(const uint8_t *data, size_t size)
{
    if (size < ENTRY_HEAD_BYTES + sizeof(fingerprint))
        return;
    size -= ENTRY_HEAD_BYTES + sizeof(fingerprint);
    char *entry = fuzz_copy(data + ENTRY_HEAD_BYTES, size);
    dependency_list dependencies;
    unit code;
    if (cache_entry_read(entry, size, &dependencies, &code))
        fuzz_check_unit(&code);
    dependencies_free(&dependencies);
    unit_free(&code);
    free(entry);
}

static void choose_for(const catalog *file, const backend_info *device)
{
    for (size_t first = 0; first < file->count; first = catalog_source_end(file, first)) {
        unit code;
        if (ACCEPTS(catalog_choose(file, first, device, &code))) {
            REQUIRE(code.ptx || device->runs_binaries);
            fuzz_check_unit(&code);
        }
        unit_free(&code);
    }
}

static void read_image(image_bytes bytes)
{
    catalog file;
    if (ACCEPTS(catalog_read(bytes, &file))) {
        choose_for(&file, &(backend_info){.name = "CPU", .architecture = 80});
        choose_for(&file,
                   &(backend_info){.name = "GPU", .architecture = 80, .runs_binaries = true});
        pk_value report = pk_nil();
        ACCEPTS(image_report_bytes(bytes, REPORT_NO_PASS, &report));
        pk_release(report);
    }
    catalog_free(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_cache_entry(data, size);
    uint8_t *file = fuzz_copy(data, size);
    image_bytes bytes = {file, size};
    if (image_kind_of(bytes) == IMAGE_BUNDLE && size >= BUNDLE_HEADER_BYTES)
        REQUIRE(bundle_end(&(text){(char *)file, size, size}) == PK_OK);
    read_image(bytes);
    free(file);
    return 0;
}
