/* .safetensors: the header by itself, and whole files through the builtin `load`. */
#include "target.h"

#include "array/array.h"
#include "parser/safetensors_header.h"

#include <stdlib.h>
#include <string.h>

static pk_status require_same(void *expected, const safetensors_entry *e)
{
    const safetensors_entry *other = expected;
    REQUIRE(strcmp(e->name, other->name) == 0 && e->type == other->type && e->rank == other->rank);
    REQUIRE(memcmp(e->shape, other->shape, e->rank * sizeof *e->shape) == 0);
    return PK_OK;
}

static pk_status check_entry(void *total, const safetensors_entry *e)
{
    *(int64_t *)total += e->end - e->begin;
    safetensors_entry moved = *e;
    moved.end -= moved.begin;
    moved.begin = 0;
    text written = {0};
    REQUIRE(safetensors_header_format(&moved, 1, &written) == PK_OK && written.length % 8 == 0);
    REQUIRE(safetensors_header_parse(written.data, written.length, moved.end, require_same,
                                     &moved) == PK_OK);
    text_free(&written);
    return PK_OK;
}

static void check_file(const uint8_t *data, size_t size)
{
    pk_value loaded;
    (void)ACCEPTS(fuzz_load(data, size, &loaded));
    size_t total = 0;
    const char *name;
    for (size_t i = 0; loaded.tag == PK_RECORD && (name = value_field_name(loaded, i)); i++) {
        const array *a = value_array(*value_field(loaded, name));
        total += a ? a->element_count * a->element_size : 0;
    }
    REQUIRE(total <= size || memcmp(data, "PK", 2) == 0);
    pk_release(loaded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_file(data, size);
    /* Few mutations leave the header's size right, so also try it up to the last brace. */
    uint64_t length = 0;
    const uint8_t *json = size > sizeof length ? data + sizeof length : NULL;
    const uint8_t *brace = json ? memrchr(json, '}', size - sizeof length) : NULL;
    if (!brace)
        return 0;
    length = (uint64_t)(brace + 1 - json);
    uint8_t *mended = fuzz_copy(data, size);
    check_file(memcpy(mended, &length, sizeof length), size);
    free(mended);

    char *header = fuzz_copy(json, length);
    int64_t data_size = data + size - (brace + 1), total = 0;
    if (ACCEPTS(safetensors_header_parse(header, length, data_size, check_entry, &total)))
        REQUIRE(total == data_size);
    free(header);
    return 0;
}
