/* safetensors.c: maps a file's tensors and sends them to the device, or writes such a file.
 *
 * Invariant: the whole header is checked before any array takes memory. */
#include "lang/builtins/safetensors.h"

#include "core/element.h"
#include "core/hooks.h"
#include "core/os/file.h"
#include "ops/arguments.h"
#include "parser/safetensors_header.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* The format limits the header. WINDOW is the most data that is mapped at a time, which bounds the
 * process's memory and the wait for Ctrl-C. */
enum { SIZE_BYTES = 8, LONGEST_HEADER = 100000000, WINDOW = 128 << 20 };

_Static_assert((int)SAFETENSORS_MAX_RANK == ARRAY_MAX_RANK, "an entry holds any array's shape");

/* ---- Reading ---- */

typedef struct {
    lang *lang;
    int file;
    struct stat opened;
    int64_t data_start;
    record_builder arrays;
} reader;

static pk_status refuse_errno(void)
{
    return errno == ENOMEM ? error_no_memory() : error_set(PK_ERR_IO, "%s", strerror(errno));
}

static pk_status check_unchanged(const reader *r)
{
    struct stat now;
    if (fstat(r->file, &now) != 0)
        return refuse_errno();
    if (now.st_size != r->opened.st_size || now.st_mtim.tv_sec != r->opened.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != r->opened.st_mtim.tv_nsec)
        return error_set(PK_ERR_IO, "it changed while it was being read");
    return PK_OK;
}

static pk_status read_window(const reader *r, const array *a, size_t offset, int64_t position,
                             size_t size)
{
    if (hooks_interrupted(r->lang->sched->hooks))
        return error_set(PK_ERR_INTERRUPTED, "interrupted");
    TRY(check_unchanged(r));
    size_t before = (size_t)(position % sysconf(_SC_PAGESIZE));
    bool is_bool = a->type == PK_TYPE_BOOL;
    unsigned char *mapped = mmap(NULL, before + size, is_bool ? PROT_READ | PROT_WRITE : PROT_READ,
                                 MAP_PRIVATE, r->file, position - (int64_t)before);
    if (mapped == MAP_FAILED)
        return refuse_errno();
    /* Kernels expect true to be 1. Only a page that changes is copied. */
    for (size_t i = before; is_bool && i < before + size; i++) {
        if (mapped[i] > 1)
            mapped[i] = 1;
    }
    pk_status status = array_upload(a, offset, mapped + before, size);
    munmap(mapped, before + size);
    return status;
}

static pk_status read_tensor(void *user, const safetensors_entry *e)
{
    reader *r = user;
    pk_value made = pk_nil();
    pk_status status =
        array_new_result(r->lang->arrays, e->type, e->shape, e->rank, PK_ORDER_C, &made);
    size_t size = (size_t)(e->end - e->begin);
    for (size_t at = 0; status == PK_OK && at < size; at += WINDOW)
        status = read_window(r, value_array(made), at, r->data_start + e->begin + (int64_t)at,
                             MIN(size - at, WINDOW));
    record_add(&r->arrays, e->name, made);
    return status == PK_OK ? PK_OK : error_prefix(status, "the tensor '%s': ", e->name);
}

static pk_status read_exactly(const reader *r, void *to, size_t size, int64_t position)
{
    void *wait_token = hooks_before_wait(r->lang->sched->hooks);
    ssize_t got = pread(r->file, to, size, position);
    pk_status status = got < 0 ? refuse_errno() : PK_OK;
    hooks_after_wait(r->lang->sched->hooks, wait_token);
    if (status == PK_OK && (size_t)got < size)
        return error_set(PK_ERR_VALUE, "it is cut short: it ends before its header does");
    return status;
}

static pk_status read_file(reader *r)
{
    uint64_t length = 0;
    if (fstat(r->file, &r->opened) != 0)
        return refuse_errno();
    TRY(read_exactly(r, &length, SIZE_BYTES, 0));
    if (length > LONGEST_HEADER)
        return error_set(
            PK_ERR_VALUE,
            "it is no .safetensors file, or its header is damaged: that claims %" PRIu64 " bytes",
            length);
    r->data_start = SIZE_BYTES + (int64_t)length;
    if (r->data_start > r->opened.st_size)
        return error_set(PK_ERR_VALUE,
                         "it is cut short: its header has %" PRId64 " of %" PRIu64 " bytes",
                         r->opened.st_size - SIZE_BYTES, length);
    char *json = malloc(length + 1);
    pk_status status = json ? read_exactly(r, json, length, SIZE_BYTES) : error_no_memory();
    if (status == PK_OK)
        status = safetensors_header_parse(json, length, r->opened.st_size - r->data_start,
                                          read_tensor, r);
    free(json);
    return status == PK_OK ? check_unchanged(r) : status;
}

pk_status safetensors_read(lang *l, int file, pk_value *out)
{
    reader r = {l, file};
    pk_status status = read_file(&r), finished = record_finish(&r.arrays, out);
    return value_keep_if(status == PK_OK ? finished : status, out);
}

/* ---- Writing ---- */

typedef struct {
    size_t count;
    safetensors_entry *entries;
    pk_value *sources; /* each an array or a number */
    uint64_t header_size;
    text header, data;
} writer;

/* A host's sequence may have members too, but not one for each item. */
static pk_status names_of(pk_value arrays, pk_value *names)
{
    int64_t count = 0, length = 0;
    bool has_names =
        arrays.tag == PK_RECORD || (arrays.tag == PK_HOST && !value_has_memory(arrays));
    if (has_names) {
        TRY(pk_members(arrays, names));
        TRY(pk_length(*names, &count));
        length = count;
    }
    if (has_names && arrays.as.object->class->length)
        TRY(pk_length(arrays, &length));
    if (!has_names || length != count)
        return error_set(PK_ERR_TYPE, "a .safetensors file holds arrays by name (got %s)",
                         value_kind(arrays));
    return PK_OK;
}

static pk_status describe(lang *l, pk_value arrays, safetensors_entry *e, pk_value *source)
{
    pk_value given;
    TRY(pk_member(arrays, e->name, &given));
    pk_status status = arguments_operand(l->arrays, given, source);
    pk_release(given);
    if (status != PK_OK)
        return error_prefix(status, "cannot save the tensor '%s': ", e->name);
    const array *a = value_array(*source);
    e->type = type_of_input(*source);
    if (a)
        memcpy(e->shape, a->shape, (e->rank = a->rank) * sizeof *a->shape);
    return PK_OK;
}

/* The widest types come first, so that every tensor is aligned with no hole. */
static pk_status place_tensors(writer *w)
{
    for (size_t width = ELEMENT_MAX_SIZE; width; width /= 2) {
        for (size_t i = 0; i < w->count; i++) {
            const array *a = value_array(w->sources[i]);
            if (pk_type_size(w->entries[i].type) != width)
                continue;
            w->entries[i].begin = (int64_t)w->data.length;
            if (__builtin_add_overflow(w->data.length, width * (a ? a->element_count : 1),
                                       &w->entries[i].end))
                return error_no_memory();
            w->data.length = (size_t)w->entries[i].end;
        }
    }
    return PK_OK;
}

static pk_status encode(lang *l, pk_value arrays, const pk_value *names, writer *w)
{
    for (size_t i = 0; i < w->count; i++) {
        TRY(value_read_string(names[i], "a tensor's name", &w->entries[i].name));
        TRY(describe(l, arrays, &w->entries[i], &w->sources[i]));
    }
    TRY(place_tensors(w));
    TRY(safetensors_header_format(w->entries, w->count, &w->header));
    w->header_size = w->header.length;
    if (!(w->data.data = malloc(w->data.length + 1)))
        return error_no_memory();
    for (size_t i = 0; i < w->count; i++) {
        const safetensors_entry *e = &w->entries[i];
        pk_memory to = {.size = sizeof to,
                        .data = w->data.data + e->begin,
                        .type = e->type,
                        .rank = e->rank,
                        .shape = e->shape};
        TRY(value_array(w->sources[i]) ? pk_array_read(w->sources[i], &to)
                                       : element_store(e->type, w->sources[i], to.data));
    }
    return PK_OK;
}

pk_status safetensors_write(lang *l, const char *path, pk_value arrays)
{
    writer w = {0};
    pk_value list = pk_nil(), sources = pk_nil();
    pk_status status = names_of(arrays, &list);
    const pk_value *names = status == PK_OK ? value_list_items(list, &w.count) : NULL;
    if (status == PK_OK)
        status = value_new_list(w.count, &w.sources, &sources);
    if (status == PK_OK) {
        w.entries = calloc(w.count + 1, sizeof *w.entries);
        status = w.entries ? encode(l, arrays, names, &w) : error_no_memory();
    }
    if (status == PK_OK) {
        text parts[] = {{(char *)&w.header_size, SIZE_BYTES}, w.header, w.data};
        void *wait_token = hooks_before_wait(l->sched->hooks);
        status = file_replace_parts(path, parts, COUNT_OF(parts));
        hooks_after_wait(l->sched->hooks, wait_token);
    }
    free(w.entries);
    free(w.data.data);
    text_free(&w.header);
    pk_release(sources);
    pk_release(list);
    return status;
}
