/* fingerprint.c: hashes a request together with the tools that would compile it.
 *
 * Invariant: different requests give different text to hash, because each string and list is
 * prefixed with its length. */
#include "compile/cache/fingerprint.h"

#include "compile/link/link.h"
#include "compile/nvrtc/nvrtc.h"

#include <link.h>
#include <string.h>

/* ---- This build of polykern ---- */

static bool holds_this_code(const struct dl_phdr_info *object)
{
    uintptr_t self = (uintptr_t)holds_this_code - object->dlpi_addr;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && self - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

static void find_build_id(const char *notes, size_t size, size_t alignment, text *out)
{
    ElfW(Nhdr) note;
    for (size_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        size_t body = (at + sizeof note + note.n_namesz + alignment - 1) / alignment * alignment;
        if (note.n_type == NT_GNU_BUILD_ID && body + note.n_descsz <= size)
            text_append(out, notes + body, note.n_descsz);
        at = (body + note.n_descsz + alignment - 1) / alignment * alignment;
    }
}

static int add_build_id(struct dl_phdr_info *object, size_t size, void *out)
{
    (void)size;
    if (!holds_this_code(object))
        return 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE)
            find_build_id((const char *)(object->dlpi_addr + segment->p_vaddr), segment->p_memsz,
                          segment->p_align == 8 ? 8 : 4, out);
    }
    return 1;
}

/* ---- The request ---- */

static void add_string(text *all, const char *string)
{
    text_format(all, " %zu:", string ? strlen(string) + 1 : 0);
    text_add(all, string ? string : "");
}

static void add_list(text *all, const char *const *strings, size_t count)
{
    text_format(all, " %zu", count);
    for (size_t i = 0; i < count; i++)
        add_string(all, strings[i]);
}

_Static_assert(sizeof(unit_request) == 15 * sizeof(size_t), "add the new member below");

static void add_request(text *all, const unit_request *request)
{
    add_string(all, request->source);
    add_string(all, request->path);
    text_format(all, " %d %zu", request->is_part, request->other_count);
    for (size_t i = 0; i < request->other_count; i++) {
        add_string(all, request->others[i].source);
        add_string(all, request->others[i].path);
    }
    add_list(all, request->kernels, request->may_lack_kernels ? 0 : request->kernel_count);
    add_list(all, request->options, request->option_count);
    add_list(all, request->include_dirs, request->include_dir_count);
    add_string(all, request->compiled ? request->compiled->ptx : NULL);
    text_format(all, " %d %d %d %d %d %d %d", request->wants_all, request->lists_all,
                request->wants_layouts, request->wants_targets, request->may_lack_kernels,
                request->architecture, request->for_gpu);
}

pk_status fingerprint_request(const unit_request *request, fingerprint *out)
{
    const toolkit *kit;
    TRY(nvrtc_toolkit(false, &kit));
    text all = {0};
    dl_iterate_phdr(add_build_id, &all);
    if (!all.length && !all.failed)
        return error_set(PK_ERR_UNSUPPORTED, "polykern was linked without a build ID");
    add_string(&all, text_string(&kit->identity));
    add_request(&all, request);
    if (link_is_wanted(request))
        link_identify_tools(&all);
    *out = fingerprint_bytes(all.data, all.length);
    pk_status status = text_status(&all);
    text_free(&all);
    return status;
}
