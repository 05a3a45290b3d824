/* image_report.c: describes units. A figure that the file does not give is nil, and never 0. */
#include "compile/image/image_report.h"

#include "compile/unit_ptx.h"
#include "core/value.h"

pk_status image_report_record(pk_status status, const char *const *names, pk_value *fields,
                              size_t count, pk_value *out)
{
    if (status == PK_OK)
        status = pk_record(names, fields, count, out);
    for (size_t i = 0; i < count; i++)
        pk_release(fields[i]);
    return status;
}

/* Fills the first fields; a NULL string leaves one nil. */
static pk_status fill_strings(const char *const *strings, size_t count, pk_value *fields)
{
    for (size_t i = 0; i < count; i++)
        if (strings[i])
            TRY(value_string(strings[i], &fields[i]));
    return PK_OK;
}

static pk_value number_if(bool is_known, uint32_t number)
{
    return is_known ? pk_int(number) : pk_nil();
}

static const char *access_of(const parameter *p, const unit *code)
{
    bool reaches_memory = p->kind == PARAMETER_UNTYPED && (p->reads || p->writes);
    if (!code->ptx || (p->kind != PARAMETER_POINTER && !reaches_memory))
        return NULL;
    return p->writes ? "inout" : "in";
}

static pk_status report_parameter(const parameter *p, const unit *code, pk_value *out)
{
    static const char *const names[] = {"name", "type", "access", "size"};
    const char *strings[] = {p->name, p->kind == PARAMETER_UNTYPED ? NULL : p->type,
                             access_of(p, code)};
    pk_value fields[COUNT_OF(names)] = {[3] = pk_int(p->size)};
    pk_status status = fill_strings(strings, COUNT_OF(strings), fields);
    return image_report_record(status, names, fields, COUNT_OF(names), out);
}

static pk_status report_kernel(const unit_kernel *k, const unit *code, pk_value *out)
{
    static const char *const names[] = {
        "name",         "symbol",      "parameters",        "registers",
        "shared_bytes", "stack_bytes", "spill_store_bytes", "spill_load_bytes",
    };
    /* Only the assembler's log tells spills from other uses of the stack. */
    bool is_assembled = code->cubin != NULL, has_log = is_assembled && code->nvrtc_major;
    pk_value fields[COUNT_OF(names)] = {
        [3] = number_if(is_assembled, k->resources.registers),
        pk_int(k->resources.shared_bytes),
        number_if(is_assembled, k->resources.stack_bytes),
        number_if(has_log, k->resources.spill_store_bytes),
        number_if(has_log, k->resources.spill_load_bytes),
    };
    pk_value *items = NULL;
    pk_status status = fill_strings((const char *[]){k->name, k->symbol}, 2, fields);
    if (status == PK_OK)
        status = value_new_list(k->parameters.count, &items, &fields[2]);
    for (size_t i = 0; i < k->parameters.count && status == PK_OK; i++)
        status = report_parameter(&k->parameters.items[i], code, &items[i]);
    return image_report_record(status, names, fields, COUNT_OF(names), out);
}

static pk_status report_unit(const unit *code, const char *source, image_target target, int pass,
                             pk_value *out)
{
    static const char *const names[] = {"source",    "architecture", "has_ptx",
                                        "has_cubin", "kernels",      "ir"};
    pk_value fields[COUNT_OF(names)] = {[2] = pk_bool(code->ptx), pk_bool(code->cubin)};
    text architecture = {0}, printed = {0};
    target.is_ptx = false;
    image_describe_target(target, &architecture);
    pk_value *items = NULL;
    pk_status status = value_from_text(&architecture, &fields[1]);
    if (status == PK_OK)
        status = fill_strings(&source, 1, fields);
    if (status == PK_OK)
        status = value_new_list(code->kernel_count, &items, &fields[4]);
    for (size_t i = 0; i < code->kernel_count && status == PK_OK; i++)
        status = report_kernel(&code->kernels[i], code, &items[i]);
    bool prints = pass != REPORT_NO_PASS;
    if (status == PK_OK && prints && code->ptx &&
        (status = unit_print_pass(code, pass, &printed)) == PK_OK)
        status = value_string(text_string(&printed), &fields[5]);
    text_free(&printed);
    return image_report_record(status, names, fields, COUNT_OF(names) - !prints, out);
}

static const char *const report_names[] = {"format", "units"};

pk_status image_report_bytes(image_bytes bytes, int pass, pk_value *out)
{
    catalog file;
    pk_value fields[2] = {0}, *items = NULL;
    pk_status status = catalog_read(bytes, &file);
    if (status == PK_OK)
        status = value_string(file.format, &fields[0]);
    if (status == PK_OK)
        status = value_new_list(file.count, &items, &fields[1]);
    for (size_t i = 0; i < file.count && status == PK_OK; i++) {
        const catalog_entry *entry = &file.entries[i];
        unit code;
        if ((status = catalog_unit(entry, &code)) == PK_OK)
            status = unit_revise(&code);
        if (status == PK_OK)
            status = report_unit(&code, entry->source, catalog_target(entry), pass, &items[i]);
        unit_free(&code);
    }
    catalog_free(&file);
    return image_report_record(status, report_names, fields, 2, out);
}

pk_status image_report_compiled(const unit *units, size_t count, int pass, pk_value *out)
{
    pk_value fields[2] = {0}, *items = NULL;
    pk_status status = value_string("source", &fields[0]);
    if (status == PK_OK)
        status = value_new_list(count, &items, &fields[1]);
    for (size_t i = 0; i < count && status == PK_OK; i++)
        status =
            report_unit(&units[i], NULL, (image_target){units[i].architecture}, pass, &items[i]);
    return image_report_record(status, report_names, fields, 2, out);
}
