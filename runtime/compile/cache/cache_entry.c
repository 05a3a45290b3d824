/* cache_entry.c: an entry is a head, the dependencies, the unit, and a checksum of all three. */
#include "compile/cache/cache_entry.h"

#include <string.h>

enum { FORMAT_VERSION = 1 };

typedef struct {
    char magic[sizeof CACHE_ENTRY_MAGIC];
    uint64_t version;
    fingerprint key;
    uint64_t dependency_bytes;
} entry_head;

pk_status cache_entry_write(fingerprint key, const dependency_list *dependencies, const unit *code,
                            text *out)
{
    entry_head head = {CACHE_ENTRY_MAGIC, FORMAT_VERSION, key};
    text_append(out, (const char *)&head, sizeof head);
    TRY(dependencies_write(dependencies, out));
    head.dependency_bytes = out->length - sizeof head;
    memcpy(out->data, &head, sizeof head);
    TRY(unit_write(code, out));
    fingerprint checksum = fingerprint_bytes(out->data, out->length);
    text_append(out, (const char *)&checksum, sizeof checksum);
    return text_status(out);
}

bool cache_entry_read(const char *bytes, size_t size, fingerprint key,
                      dependency_list *dependencies, unit *code)
{
    *dependencies = (dependency_list){0};
    *code = (unit){0};
    entry_head head;
    fingerprint checksum;
    if (size < sizeof head + sizeof checksum)
        return false;
    size -= sizeof checksum;
    memcpy(&head, bytes, sizeof head);
    memcpy(&checksum, bytes + size, sizeof checksum);
    if (memcmp(head.magic, CACHE_ENTRY_MAGIC, sizeof head.magic) != 0 ||
        head.version != FORMAT_VERSION || !fingerprint_equals(head.key, key) ||
        head.dependency_bytes > size - sizeof head ||
        !fingerprint_equals(checksum, fingerprint_bytes(bytes, size)))
        return false;
    size_t unit_start = sizeof head + head.dependency_bytes;
    if (dependencies_read(bytes + sizeof head, head.dependency_bytes, dependencies) == PK_OK &&
        unit_read(bytes + unit_start, size - unit_start, code) == PK_OK)
        return true;
    dependencies_free(dependencies);
    return false;
}
