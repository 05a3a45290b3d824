/* PTX: the reader, access inference, a module's variables, and the translation to C.
 * Nothing that is translated runs. */
#include "target.h"

#include "backend/cpu/module.h"
#include "compile/unit_ptx.h"

#include <stdlib.h>

static void infer_accesses(const char *ptx)
{
    unit code;
    if (ACCEPTS(unit_from_ptx(ptx, &code)))
        fuzz_check_unit(&code);
    unit_free(&code);
}

static void translate_kernels(const ptx_module *module, bool watches_races)
{
    u64 *offsets = calloc(module->symbol_count + 1, sizeof *offsets);
    REQUIRE(offsets);
    for (const ptx_symbol *s = module->symbols; s; s = s->next) {
        if (!unit_is_kernel(s))
            continue;
        text source = {0};
        kernel_layout layout;
        if (ACCEPTS(translate_kernel(module, s, offsets, watches_races, &source, &layout))) {
            REQUIRE(source.length && layout.origin_count <= MAX_ORIGINS);
            REQUIRE(layout.stack_size <= MAX_STACK_BYTES);
        }
        translate_free_layout(&layout);
        text_free(&source);
    }
    free(offsets);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *ptx = fuzz_string(data, size);
    ptx_module *module;
    if (ACCEPTS(unit_parse_ptx(ptx, &module))) {
        infer_accesses(ptx);
        cpu_module *loaded;
        if (ACCEPTS(cpu_module_load(ptx, NULL, &loaded)))
            translate_kernels(module, size % 2);
        cpu_module_free(loaded);
    }
    ptx_free(module);
    free(ptx);
    return 0;
}
