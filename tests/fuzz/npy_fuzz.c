/* .npy: the header's text by itself, and whole files through the builtin `load`. */
#include "target.h"

#include "array/array.h"
#include "parser/npy_header.h"

#include <stdlib.h>
#include <string.h>

static void check_header(const char *source)
{
    npy_header header, again;
    if (!ACCEPTS(npy_header_parse(source, &header)))
        return;
    text written = {0};
    REQUIRE(npy_header_format(&header, &written) == PK_OK);
    REQUIRE(npy_header_parse(written.data, &again) == PK_OK);
    REQUIRE(again.type == header.type && again.order == header.order && again.rank == header.rank);
    REQUIRE(memcmp(again.shape, header.shape, sizeof header.shape) == 0);
    text_free(&written);
}

static void load(const uint8_t *data, size_t size)
{
    pk_value loaded;
    if (ACCEPTS(fuzz_load(data, size, &loaded)) && loaded.tag == PK_ARRAY) {
        const array *a = value_array(loaded);
        REQUIRE((size_t)a->element_count <= size / pk_type_size(a->type));
    }
    pk_release(loaded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *brace = size ? memchr(data, '{', size) : NULL;
    if (brace) {
        const uint8_t *end = memchr(brace, '\n', size - (size_t)(brace - data));
        char *header = fuzz_string(brace, (size_t)((end ? end : data + size) - brace));
        check_header(header);
        free(header);
    }
    load(data, size);
    return 0;
}
