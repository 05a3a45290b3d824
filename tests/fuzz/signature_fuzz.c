/* Signatures in their three forms, NIDL files, and symbols, mangled and demangled. */
#include "target.h"

#include "compile/types/demangle.h"
#include "core/value.h"
#include "parser/mangle.h"
#include "parser/nidl.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEMANGLED = 64 };

/* Gives the number of types that were read. */
static size_t free_types(demangled_type *types)
{
    size_t count = 0;
    for (size_t i = 0; i < MAX_DEMANGLED; i++) {
        REQUIRE(!types[i].spelling == !types[i].base);
        count += types[i].spelling != NULL;
        free(types[i].spelling);
        free(types[i].base);
        types[i] = (demangled_type){0};
    }
    return count;
}

static void demangle(const char *symbol)
{
    demangled_type types[MAX_DEMANGLED] = {0};
    char *name;
    REQUIRE(demangle_symbol(symbol, &name, types, MAX_DEMANGLED) == PK_OK);
    free(name);
    free_types(types);
    REQUIRE(demangle_parameters(symbol, types, MAX_DEMANGLED) == PK_OK);
    free_types(types);
}

/* The demangler must find the same pointers in the symbol that the mangler put there. */
static void check_mangling(const signature *parsed)
{
    enum { SURELY_READABLE = 1024 };
    text symbol = {0};
    if (ACCEPTS(mangle_symbol(parsed, &symbol)) && parsed->is_cxx &&
        symbol.length < SURELY_READABLE && !strstr(parsed->name, "_INTERNAL_")) {
        demangled_type types[MAX_DEMANGLED] = {0};
        size_t count = parsed->count < MAX_DEMANGLED ? parsed->count : MAX_DEMANGLED;
        char *name;
        REQUIRE(demangle_symbol(symbol.data, &name, types, count) == PK_OK);
        for (size_t i = 0; i < count; i++) {
            const signature_parameter *p = &parsed->parameters[i];
            unsigned pointers =
                (p->passing != SIGNATURE_VALUE) + (p->type->kind == SIGNATURE_STRING);
            REQUIRE(types[i].indirections == pointers);
        }
        REQUIRE(free_types(types) == count);
        free(name);
    }
    text_free(&symbol);
}

static void check_description(const signature *parsed)
{
    text list = {0}, whole = {0};
    signature again;
    signature_describe_list(parsed, &list);
    text_format(&whole, parsed->is_host ? "f(%s): void" : "f(%s)", text_string(&list));
    REQUIRE((parsed->is_host ? signature_parse_host : signature_parse)(whole.data, &again) ==
            PK_OK);
    REQUIRE(again.count == parsed->count);
    for (size_t i = 0; i < again.count; i++) {
        const signature_parameter *a = &parsed->parameters[i], *b = &again.parameters[i];
        REQUIRE(a->passing == b->passing && a->type == b->type && a->on_device == b->on_device);
    }
    signature_free(&again);
    text_free(&list);
    text_free(&whole);
}

static void check(const signature *parsed)
{
    check_description(parsed);
    if (parsed->name)
        check_mangling(parsed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static pk_status (*const readers[])(const char *, signature *) = {
        signature_parse, signature_parse_list, signature_parse_host};
    char *source = fuzz_string(data, size);
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        signature parsed;
        if (ACCEPTS(readers[i](source, &parsed))) {
            check(&parsed);
            signature_free(&parsed);
        }
    }
    nidl_file file;
    if (ACCEPTS(nidl_parse(source, &file))) {
        for (size_t i = 0; i < file.count; i++)
            check(&file.entries[i].signature);
        nidl_free(&file);
    }
    demangle(source);
    free(source);
    return 0;
}
