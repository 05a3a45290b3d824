/* image_report.c: describes units. A figure that the file does not give is nil, and never 0. */
#include "compile/image/image_report.h"

#include "compile/unit_ptx.h"
#include "core/value.h"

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
    record_builder fields = {0};
    record_add_string(&fields, "name", p->name);
    record_add_string(&fields, "type", p->kind == PARAMETER_UNTYPED ? NULL : p->type);
    record_add_string(&fields, "access", access_of(p, code));
    record_add(&fields, "size", pk_int(p->size));
    return record_finish(&fields, out);
}

static pk_status report_kernel(const unit_kernel *k, const unit *code, bool is_ours, pk_value *out)
{
    pk_value parameters, *items = NULL;
    pk_status status = value_new_list(k->parameters.count, &items, &parameters);
    for (size_t i = 0; i < k->parameters.count && status == PK_OK; i++)
        status = report_parameter(&k->parameters.items[i], code, &items[i]);
    TRY(value_keep_if(status, &parameters));
    /* Only the assembler's log tells spills from other uses of the stack. */
    bool is_assembled = code->cubin != NULL, has_log = is_assembled && is_ours;
    record_builder fields = {0};
    record_add_string(&fields, "name", k->name);
    record_add_string(&fields, "symbol", k->symbol);
    record_add(&fields, "parameters", parameters);
    record_add(&fields, "registers", number_if(is_assembled, k->resources.registers));
    record_add(&fields, "shared_bytes", pk_int(k->resources.shared_bytes));
    record_add(&fields, "stack_bytes", number_if(is_assembled, k->resources.stack_bytes));
    record_add(&fields, "spill_store_bytes", number_if(has_log, k->resources.spill_store_bytes));
    record_add(&fields, "spill_load_bytes", number_if(has_log, k->resources.spill_load_bytes));
    return record_finish(&fields, out);
}

/* `is_ours` says that polykern compiled the code. */
static pk_status report_unit(const unit *code, bool is_ours, const char *source, gpu_target target,
                             int pass, pk_value *out)
{
    text printed = {0};
    pk_value kernels, *items = NULL;
    pk_status status = value_new_list(code->kernel_count, &items, &kernels);
    for (size_t i = 0; i < code->kernel_count && status == PK_OK; i++)
        status = report_kernel(&code->kernels[i], code, is_ours, &items[i]);
    if (status == PK_OK && pass != REPORT_NO_PASS && code->ptx)
        status = unit_print_pass(code, pass, &printed);
    if (value_keep_if(status, &kernels) == PK_OK) {
        target.is_ptx = false;
        record_builder fields = {0};
        record_add_string(&fields, "source", source);
        record_add_string(&fields, "architecture", target_spell(target).text);
        record_add_string(&fields, "compiler", is_ours ? unit_compiler(code) : NULL);
        record_add(&fields, "has_ptx", pk_bool(code->ptx));
        record_add(&fields, "has_cubin", pk_bool(code->cubin));
        record_add(&fields, "kernels", kernels);
        if (pass != REPORT_NO_PASS)
            record_add_string(&fields, "ir", code->ptx ? text_string(&printed) : NULL);
        status = record_finish(&fields, out);
    }
    text_free(&printed);
    return status;
}

/* Takes ownership of `units`, even if `status` is a failure. */
static pk_status report_file(pk_status status, const char *format, pk_value units, pk_value *out)
{
    TRY(value_keep_if(status, &units));
    record_builder fields = {0};
    record_add_string(&fields, "format", format);
    record_add(&fields, "units", units);
    return record_finish(&fields, out);
}

pk_status image_report_bytes(image_bytes bytes, int pass, pk_value *out)
{
    catalog file;
    pk_value list = pk_nil(), *items = NULL;
    pk_status status = catalog_read(bytes, &file);
    if (status == PK_OK)
        status = value_new_list(file.count, &items, &list);
    for (size_t i = 0; i < file.count && status == PK_OK; i++) {
        const catalog_entry *entry = &file.entries[i];
        unit code;
        if ((status = catalog_unit(entry, &code)) == PK_OK)
            status = unit_revise(&code);
        text sources = {0};
        catalog_describe_sources(entry, &sources);
        if (status == PK_OK)
            status = text_status(&sources);
        if (status == PK_OK)
            status = report_unit(&code, entry->is_unit, sources.data, catalog_target(entry), pass,
                                 &items[i]);
        text_free(&sources);
        unit_free(&code);
    }
    status = report_file(status, file.format, list, out);
    catalog_free(&file);
    return status;
}

pk_status image_report_compiled(const unit *units, size_t count, int pass, pk_value *out)
{
    pk_value list = pk_nil(), *items = NULL;
    pk_status status = value_new_list(count, &items, &list);
    for (size_t i = 0; i < count && status == PK_OK; i++)
        status = report_unit(&units[i], true, NULL, unit_target(&units[i]), pass, &items[i]);
    return report_file(status, "source", list, out);
}
