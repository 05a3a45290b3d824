/* template.c: keeps the compiled instances of hand-written kernels, and launches them. */
#include "ops/codegen/template.h"

#include "core/digest.h"
#include "kernel/packer.h"
#include "ops/codegen/generate.h"
#include "ops/codegen/kernel_table.h"
#include "schedule/bad_index.h"

#include "template_texts.inc"

struct template_kernel {
    template_kernel *next;
    const unsigned char *source;
    generated built;
    int32_t constants[TEMPLATE_CONSTANTS];
    char key[]; /* the name and the definitions, each with its NUL */
};

static void add_definitions(const template_launch *t, text *out)
{
    const char *at = t->definitions;
    for (const char *mark; (mark = strpbrk(at, "$@")); at = mark + 2) {
        assert(mark[1] >= '0' && mark[1] < '0' + TEMPLATE_CONSTANTS);
        int32_t constant = t->constants[mark[1] - '0'];
        text_append(out, at, (size_t)(mark - at));
        if (*mark == '$')
            text_format(out, "%d", constant);
        else
            text_format(out, "t_%s", pk_type_name((pk_type)constant));
    }
    text_add(out, at);
}

static pk_status build(ops *o, const template_launch *t, generated *out)
{
    static const char *const flags[] = {"--std=c++17", "--fmad=false"};
    text source = {0};
    text_format(&source, "%s%s%s", generate_types_source(), (const char *)bad_index_text,
                t->header ? (const char *)t->header : "");
    add_definitions(t, &source);
    text_format(&source, "\n%s", (const char *)t->source);
    unit_request request = {.source = text_string(&source),
                            .kernels = &t->name,
                            .kernel_count = 1,
                            .options = flags,
                            .option_count = t->contracts ? 1 : 2};
    pk_status status = text_status(&source);
    if (status == PK_OK)
        status = generated_build(o->kernels, &request, out);
    text_free(&source);
    return status;
}

/* Two threads may add the same kernel at once, which is harmless. */
static pk_status find_or_build(ops *o, const template_launch *t, const generated **out)
{
    size_t name_size = strlen(t->name) + 1, size = strlen(t->definitions) + 1;
    template_kernel *_Atomic *list =
        &o->templates[fingerprint_bytes(t->definitions, size).words[0] % COUNT_OF(o->templates)];
    template_kernel *k = atomic_load(list);
    while (k && (k->source != t->source ||
                 memcmp(k->constants, t->constants, sizeof k->constants) != 0 ||
                 strcmp(k->key, t->name) != 0 || strcmp(k->key + name_size, t->definitions) != 0))
        k = k->next;
    if (!k) {
        generated built;
        TRY(build(o, t, &built));
        if (!(k = malloc(sizeof *k + name_size + size)))
            return error_no_memory();
        *k = (template_kernel){NULL, t->source, built};
        memcpy(k->constants, t->constants, sizeof k->constants);
        memcpy(mempcpy(k->key, t->name, name_size), t->definitions, size);
        while (!atomic_compare_exchange_weak(list, &k->next, k))
            continue;
    }
    *out = &k->built;
    return PK_OK;
}

static pk_status add_report(ops *o, packer *packed, size_t index)
{
    bad_index *report;
    TRY(bad_index_open(o->kernels->scheduler, &report));
    memcpy(packer_argument(packed, index), &(uint64_t){(uintptr_t)report}, sizeof(uint64_t));
    packed->request.report_number = (uint16_t)(index + 1);
    packed->request.report_offset = (uint16_t)packed->parameters[index].offset;
    return PK_OK;
}

pk_status template_run(ops *o, const template_launch *t, const template_argument *args,
                       size_t count)
{
    const generated *kernel;
    TRY(kernel_context_check_open(o->kernels));
    TRY(find_or_build(o, t, &kernel));
    packer packed;
    TRY(packer_begin(&packed, kernel->code->kernels, kernel->functions[0], &t->shape));
    pk_status status = PK_OK;
    for (size_t i = 0; i < count; i++) {
        if (args[i].array)
            packer_add_array(&packed, i, (array *)args[i].array)->overwrites = args[i].overwrites;
        else if (args[i].bytes)
            memcpy(packer_argument(&packed, i), args[i].bytes, packed.parameters[i].size);
        else if (args[i].is_report)
            status = add_report(o, &packed, i);
    }
    size_t culprit;
    if (status == PK_OK)
        status = array_launch(o->arrays, &packed.request, &culprit);
    packer_end(&packed);
    return status;
}

void template_forget_kernels(ops *o)
{
    for (size_t i = 0; i < COUNT_OF(o->templates); i++) {
        for (template_kernel *k = atomic_load(&o->templates[i]), *next; k; k = next) {
            next = k->next;
            free(k);
        }
    }
}
