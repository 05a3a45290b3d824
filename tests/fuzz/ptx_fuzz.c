/* PTX: the reader, the IR and its printer, access inference, a module's variables, and the
 * translation to C. Nothing that is translated runs. */
#include "target.h"

#include "backend/cpu/module.h"
#include "compile/unit_ptx.h"
#include "ptx/dump.h"
#include "ptx/print.h"

#include <stdlib.h>
#include <string.h>

/* Runs every pass on every function. The PTX must be readable. */
static bool print(const char *ptx, text *out)
{
    ptx_module *tree;
    REQUIRE(unit_parse_ptx(ptx, &tree) == PK_OK);
    ir_module ir;
    bool printed = ACCEPTS(ir_open(&ir, tree, IR_LAST_PASS)) && ACCEPTS(ir_print(&ir, out));
    ir_close(&ir);
    ptx_free(tree);
    return printed;
}

static void require_printed_as(const char *ptx, const text *expected)
{
    text again = {0};
    REQUIRE(print(ptx, &again) && strcmp(text_string(&again), text_string(expected)) == 0);
    text_free(&again);
}

/* A pass's notes are only comments, so its text reads as the same module too. */
static void infer_accesses(const char *ptx, int pass, const text *printed)
{
    unit code;
    text noted = {0};
    if (ACCEPTS(unit_from_ptx(ptx, &code))) {
        fuzz_check_unit(&code);
        if (ACCEPTS(unit_print_pass(&code, pass, &noted)))
            require_printed_as(text_string(&noted), printed);
    }
    text_free(&noted);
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
            REQUIRE(source.length);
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
        text printed = {0};
        if (print(ptx, &printed))
            require_printed_as(text_string(&printed), &printed);
        infer_accesses(ptx, (int)(size % (DUMP_ACCESSES + 1)), &printed);
        text_free(&printed);
        cpu_module *loaded;
        if (ACCEPTS(cpu_module_load(ptx, NULL, &loaded)))
            translate_kernels(module, size % 2);
        cpu_module_free(loaded);
    }
    ptx_free(module);
    free(ptx);
    return 0;
}
