/* image_catalog.c: turns PTX, cubins, fatbins and bundles into units.
 *
 * Invariant: a cubin's accesses are inferred only from PTX for the same architecture. With another
 * __CUDA_ARCH__, the code may write other memory. */
#include "compile/image/image_catalog.h"

#include "compile/image/bundle.h"
#include "parser/ptx.h"
#include "parser/utf8.h"

#include <stdlib.h>
#include <string.h>

static bool is_present(const fatbin_entry *form)
{
    return form->stored.data != NULL;
}

static pk_status reserve(catalog *self, const char *format, size_t count)
{
    self->format = format;
    self->entries = calloc(count + 1, sizeof *self->entries);
    return self->entries ? PK_OK : error_no_memory();
}

/* ---- PTX ---- */

/* Replaces bytes outside ASCII, which the driver refuses even in comments. */
static pk_status unpack_ptx(const fatbin_entry *form, text *out)
{
    TRY(fatbin_unpack(form, out));
    out->length = strlen(text_string(out)); /* NULs may pad the end. */
    TRY(utf8_normalize(out));
    for (size_t i = 0; i < out->length; i++)
        if (out->data[i] & 0x80)
            out->data[i] = '?';
    return PK_OK;
}

static pk_status read_ptx_target(const char *ptx, gpu_target *out)
{
    if (!strstr(ptx, ".version"))
        return error_set(PK_ERR_VALUE, "%s",
                         !*ptx ? "it is empty"
                               : "it is text, but no PTX; CUDA source needs buildkernel or "
                                 "'polykern compile'");
    ptx_error error;
    ptx_module *tree = ptx_read(ptx, &error);
    if (!tree)
        return error_set(error.out_of_memory ? PK_ERR_MEMORY : PK_ERR_VALUE,
                         "the PTX is damaged or cut short, at line %d: %s", error.line,
                         error.message);
    bool is_known = tree->target && target_parse(tree->target, out);
    out->is_ptx = true;
    ptx_free(tree);
    return is_known ? PK_OK : error_set(PK_ERR_VALUE, "the PTX has no .target such as sm_80");
}

static pk_status list_ptx(image_bytes bytes, catalog *out)
{
    TRY(reserve(out, "ptx", 1));
    fatbin_entry *form = &out->entries[out->count++].ptx;
    form->stored = bytes;
    text ptx = {0};
    pk_status status = unpack_ptx(form, &ptx);
    if (status == PK_OK)
        status = read_ptx_target(text_string(&ptx), &form->target);
    text_free(&ptx);
    return status;
}

static pk_status unit_of_ptx(const fatbin_entry *form, unit *out)
{
    text ptx = {0};
    pk_status status = unpack_ptx(form, &ptx);
    if (status == PK_OK)
        status = unit_from_ptx(text_string(&ptx), out);
    text_free(&ptx);
    return status;
}

/* ---- Cubins ---- */

static pk_status list_cubin(image_bytes bytes, catalog *out)
{
    TRY(reserve(out, "cubin", 1));
    cubin binary;
    pk_status status = cubin_read(bytes, &binary);
    out->entries[out->count++].cubin = (fatbin_entry){binary.target, bytes};
    cubin_free(&binary);
    return status;
}

static bool describes(const unit *code, const cubin *binary)
{
    if (!code->ptx || code->kernel_count != binary->kernel_count)
        return false;
    for (size_t i = 0; i < code->kernel_count; i++) {
        const parameter_list *parameters = &code->kernels[i].parameters;
        const cubin_kernel *match = cubin_find(binary, code->kernels[i].symbol);
        if (!match || match->slot_count != parameters->count)
            return false;
        for (size_t j = 0; j < parameters->count; j++)
            if (match->slots[j].size != parameters->items[j].size)
                return false;
    }
    return true;
}

static pk_status describe_from_cubin(const cubin *binary, unit *out)
{
    for (size_t i = 0; i < binary->variable_count; i++) {
        const cubin_variable *variable = &binary->variables[i];
        TRY(unit_add_variable(out, variable->symbol, variable->size, variable->is_constant));
    }
    for (size_t i = 0; i < binary->kernel_count; i++) {
        const cubin_kernel *kernel = &binary->kernels[i];
        TRY(unit_add_kernel(out, kernel->symbol, kernel->slots, kernel->slot_count));
        out->kernels[i].prints = binary->prints;
        out->kernels[i].uses_device_runtime = binary->uses_device_runtime;
        out->kernels[i].spares_unknown_memory = !binary->uses_heap && !binary->uses_device_runtime;
    }
    return PK_OK;
}

/* On entry, *out is the unit of the matching PTX, or empty. */
static pk_status add_cubin(const fatbin_entry *form, unit *out)
{
    text bytes = {0};
    cubin binary = {0};
    pk_status status = fatbin_unpack(form, &bytes);
    if (status == PK_OK)
        status = cubin_read(image_of_text(&bytes), &binary);
    if (status == PK_OK && !describes(out, &binary)) {
        unit_free(out);
        status = describe_from_cubin(&binary, out);
    }
    for (size_t i = 0; i < out->kernel_count && status == PK_OK; i++) {
        const cubin_kernel *match = cubin_find(&binary, out->kernels[i].symbol);
        out->kernels[i].resources =
            (unit_resources){match->registers, match->shared_bytes, match->stack_bytes};
    }
    cubin_free(&binary);
    out->architecture = form->target.number;
    out->cubin = bytes.data;
    out->cubin_size = bytes.length;
    return status;
}

/* ---- Containers ---- */

static void add_form(catalog *self, const fatbin_entry *form)
{
    catalog_entry *entry = self->entries;
    for (; entry < self->entries + self->count; entry++) {
        gpu_target other = catalog_target(entry);
        if (other.number == form->target.number && other.suffix == form->target.suffix &&
            !is_present(form->target.is_ptx ? &entry->ptx : &entry->cubin))
            break;
    }
    self->count += entry == self->entries + self->count;
    *(form->target.is_ptx ? &entry->ptx : &entry->cubin) = *form;
}

static pk_status list_fatbin(image_bytes bytes, catalog *out)
{
    fatbin_entry *forms;
    size_t count;
    pk_status status = fatbin_read(bytes, &forms, &count);
    if (status == PK_OK)
        status = reserve(out, "fatbin", count);
    for (size_t i = 0; i < count && status == PK_OK; i++)
        add_form(out, &forms[i]);
    free(forms);
    return status;
}

static pk_status list_code(image_bytes sources, image_bytes body, catalog_entry *out)
{
    uint64_t number = image_number(body, BUNDLE_CODE_ARCHITECTURE, 4);
    uint64_t forms = image_number(body, BUNDLE_CODE_FORMS, 4);
    image_bytes stored;
    if (!sources.size || sources.data[sources.size - 1] || number > UINT16_MAX ||
        !image_part(body, BUNDLE_CODE_UNIT, body.size - BUNDLE_CODE_UNIT, &stored) ||
        !(forms & (BUNDLE_HAS_PTX | BUNDLE_HAS_CUBIN)))
        return image_damaged("bundle", "a record of code makes no sense");
    const char *source = (const char *)sources.data;
    *out = (catalog_entry){source, source + sources.size, .is_unit = true};
    char suffix = target_of_ptx((const char *)stored.data, stored.size).suffix;
    if (forms & BUNDLE_HAS_PTX)
        out->ptx = (fatbin_entry){{(int)number, suffix, true}, stored};
    if (forms & BUNDLE_HAS_CUBIN)
        out->cubin = (fatbin_entry){{(int)number, suffix, false}, stored};
    return PK_OK;
}

static pk_status list_bundle(image_bytes bytes, catalog *out)
{
    image_bytes records;
    TRY(bundle_open(bytes, BUNDLE_MAGIC, &records));
    size_t count = 0;
    bundle_record record;
    for (image_bytes rest = records; bundle_next(&rest, &record);)
        count += record.kind == BUNDLE_CODE;
    TRY(reserve(out, "bundle", count));
    image_bytes sources = {0};
    while (bundle_next(&records, &record)) {
        if (record.kind == BUNDLE_SOURCE)
            sources = record.body;
        else if (record.kind == BUNDLE_CODE)
            TRY(list_code(sources, record.body, &out->entries[out->count++]));
    }
    return PK_OK;
}

static pk_status unit_of_record(const catalog_entry *entry, unit *out)
{
    image_bytes stored = is_present(&entry->ptx) ? entry->ptx.stored : entry->cubin.stored;
    TRY(unit_read(stored.data, stored.size, out));
    /* With -rdc, earlier releases stored a cubin that they had not linked. */
    if (!is_present(&entry->cubin) ||
        (out->ptx && cubin_is_relocatable((image_bytes){out->cubin, out->cubin_size}))) {
        free(out->cubin);
        out->cubin = NULL;
        out->cubin_size = 0;
    }
    if (!out->cubin)
        return out->ptx ? PK_OK : image_damaged("bundle", "a unit has no code");
    cubin binary;
    pk_status status = cubin_read((image_bytes){out->cubin, out->cubin_size}, &binary);
    cubin_free(&binary);
    return status;
}

/* ---- The catalog ---- */

pk_status catalog_read(image_bytes bytes, catalog *out)
{
    *out = (catalog){0};
    switch (image_kind_of(bytes)) {
    case IMAGE_BUNDLE:
        return list_bundle(bytes, out);
    case IMAGE_FATBIN:
        return list_fatbin(bytes, out);
    case IMAGE_CUBIN:
        return list_cubin(bytes, out);
    case IMAGE_TEXT:
        return list_ptx(bytes, out);
    default:
        return error_set(PK_ERR_VALUE, "it is no bundle, cubin or fatbin, nor PTX in UTF-8");
    }
}

void catalog_free(catalog *self)
{
    free(self->entries);
    *self = (catalog){0};
}

gpu_target catalog_target(const catalog_entry *entry)
{
    return is_present(&entry->cubin) ? entry->cubin.target : entry->ptx.target;
}

size_t catalog_source_end(const catalog *self, size_t first)
{
    size_t end = first;
    while (end < self->count && self->entries[end].source == self->entries[first].source)
        end++;
    return end;
}

bool catalog_has_source(const catalog_entry *entry, const char *name)
{
    for (const char *at = entry->source; at != entry->sources_end; at += strlen(at) + 1)
        if (strcmp(at, name) == 0)
            return true;
    return false;
}

void catalog_describe_sources(const catalog_entry *entry, text *out)
{
    for (const char *at = entry->source; at != entry->sources_end; at += strlen(at) + 1)
        text_format(out, "%s%s", at == entry->source ? "" : " + ", at);
}

pk_status catalog_unit(const catalog_entry *entry, unit *out)
{
    *out = (unit){0};
    pk_status status = PK_OK;
    if (entry->is_unit)
        status = unit_of_record(entry, out);
    else if (is_present(&entry->ptx))
        status = unit_of_ptx(&entry->ptx, out);
    /* The cubin is usable even if its PTX is unsupported or cannot be decompressed. */
    if (!entry->is_unit && is_present(&entry->cubin) &&
        (status == PK_OK || status == PK_ERR_UNSUPPORTED))
        status = add_cubin(&entry->cubin, out);
    if (status != PK_OK)
        unit_free(out);
    return status;
}

static pk_status refuse(const catalog *self, size_t first, const backend_info *device)
{
    text targets = {0};
    for (size_t i = first, end = catalog_source_end(self, first); i < end; i++) {
        const fatbin_entry *forms[] = {&self->entries[i].cubin, &self->entries[i].ptx};
        for (size_t j = 0; j < 2; j++) {
            if (!is_present(forms[j]))
                continue;
            text_add(&targets, targets.length ? ", " : "");
            text_add(&targets, target_spell(forms[j]->target).text);
        }
    }
    pk_status status = image_refuse_targets(text_string(&targets), device);
    text_free(&targets);
    return status;
}

pk_status catalog_choose(const catalog *self, size_t first, const backend_info *device, unit *out)
{
    *out = (unit){0};
    catalog_entry best = {0};
    int best_rank = 0;
    for (size_t i = first, end = catalog_source_end(self, first); i < end; i++) {
        catalog_entry entry = self->entries[i];
        if (!image_rank(entry.cubin.target, device))
            entry.cubin = (fatbin_entry){0};
        int rank = image_rank(catalog_target(&entry), device);
        if (rank > best_rank) {
            best = entry;
            best_rank = rank;
        }
    }
    return best_rank ? catalog_unit(&best, out) : refuse(self, first, device);
}
