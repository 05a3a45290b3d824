/* probe.c: C++ templates that make the compiler reveal a kernel's parameter types, and the code
 * that reads them from the resulting symbols.
 *
 * One symbol has the types' names. The other has the facts that a name does not give: an enum's
 * integer type, and the size and alignment of what a pointer points to. So a type whose name cannot
 * be demangled is still passed safely, as a struct. */
#include "compile/types/probe.h"

#include "compile/types/demangle.h"
#include "compile/types/named_types.h"
#include "core/element.h"

#include <stdlib.h>
#include <string.h>

/* The facts about a parameter, which the probe packs into one number. All but `passing` describe
 * its base type: the parameter's own type or what it points to, without array extents. */
typedef struct {
    enum { BY_VALUE, BY_POINTER, BY_REFERENCE } passing;
    enum { BASE_OTHER, BASE_BOOL, BASE_SIGNED, BASE_UNSIGNED, BASE_FLOAT, BASE_ADDRESS } base;
    bool is_plain_char;
    uint64_t size, alignment; /* 0 and 1 for an incomplete type */
} facts;

/* Written in C++11, because the user chooses the dialect. Its numbers must match the enums
 * above. */
const char probe_prelude[] =
    "template <unsigned long long...> struct __pk_list {};\n"
    "#ifdef __CUDACC_RTC__\n"
    "template <class> __global__ void __pk_facts();\n"
    "template <class> __global__ void __pk_types();\n"
    "#else\n" /* nvcc needs definitions, and these take one line of PTX each. */
    "template <class> __device__ char __pk_facts[1];\n"
    "template <class> __device__ char __pk_types[1];\n"
    "#endif\n"

    "template <int __pk_K, int __pk_C = 0> struct __pk_is {\n"
    "    enum { __pk_kind = __pk_K, __pk_char = __pk_C }; };\n"
    "template <class __pk_T, bool = __is_enum(__pk_T)> struct __pk_base : __pk_is<0> {};\n"
    "template <class __pk_T> struct __pk_base<__pk_T, true>\n"
    "    : __pk_base<__underlying_type(__pk_T)> {};\n"
    "template <class __pk_T> struct __pk_base<__pk_T *, false> : __pk_is<5> {};\n"
    "#define __pk_number(T) template <> struct __pk_base<T> : __pk_is<(T)-1 < (T)1 ? 2 : 3> {};\n"
    "__pk_number(signed char) __pk_number(unsigned char) __pk_number(wchar_t)\n"
    "__pk_number(short) __pk_number(unsigned short) __pk_number(char16_t)\n"
    "__pk_number(int) __pk_number(unsigned) __pk_number(char32_t)\n"
    "__pk_number(long) __pk_number(unsigned long)\n"
    "__pk_number(long long) __pk_number(unsigned long long)\n"
    "template <> struct __pk_base<char> : __pk_is<(char)-1 < (char)1 ? 2 : 3, 1> {};\n"
    "template <> struct __pk_base<bool> : __pk_is<1> {};\n"
    "template <> struct __pk_base<float> : __pk_is<4> {};\n"
    "template <> struct __pk_base<double> : __pk_is<4> {};\n"

    "template <class, class = decltype(sizeof 0)> struct __pk_extent {\n"
    "    enum : unsigned long long { __pk_size = 0, __pk_align = 1 }; };\n"
    "template <class __pk_T> struct __pk_extent<__pk_T, decltype(sizeof(__pk_T))> {\n"
    "    enum : unsigned long long {\n"
    "        __pk_size = sizeof(__pk_T), __pk_align = alignof(__pk_T) }; };\n"

    "template <class __pk_T> struct __pk_bare : __pk_base<__pk_T>, __pk_extent<__pk_T> {};\n"
    "template <> struct __pk_bare<void> : __pk_is<0>, __pk_extent<void, void> {};\n"
    "template <class __pk_T, decltype(sizeof 0) __pk_N> struct __pk_bare<__pk_T[__pk_N]>\n"
    "    : __pk_bare<__pk_T> {};\n"
    "template <class __pk_T> __device__ __pk_bare<__pk_T> __pk_strip(const volatile __pk_T *);\n"
    "__device__ __pk_bare<void> __pk_strip(...);\n"

    "template <int __pk_P, class __pk_T, class __pk_B = decltype(::__pk_strip((__pk_T *)0))>\n"
    "struct __pk_row { enum : unsigned long long {\n"
    "    __pk_facts = __pk_P | __pk_B::__pk_kind << 4 | __pk_B::__pk_char << 8 |\n"
    "        __pk_B::__pk_align << 12 | __pk_B::__pk_size << 32 }; };\n"
    "template <class __pk_T> struct __pk_param : __pk_row<0, __pk_T> {};\n"
    "template <class __pk_T> struct __pk_param<__pk_T *> : __pk_row<1, __pk_T> {};\n"
    "template <class __pk_T> struct __pk_param<__pk_T &> : __pk_row<2, __pk_T> {};\n"

    "template <class... __pk_P> struct __pk_kernel {\n"
    "    typedef void __pk_function(__pk_P...);\n"
    "    typedef __pk_list<__pk_param<__pk_P>::__pk_facts...> __pk_rows; };\n"
    "template <class... __pk_P> __device__ __pk_kernel<__pk_P...> __pk_of(void (*)(__pk_P...));\n";

static pk_status check_names(const text names[PROBE_NAME_COUNT])
{
    for (size_t i = 0; i < PROBE_NAME_COUNT; i++)
        TRY(text_status(&names[i]));
    return PK_OK;
}

/* A variable is probed as the parameter that would point to it. The compiler refuses decltype of
 * a __managed__ variable itself. */
pk_status probe_variable_names(const char *variable, text names[PROBE_NAME_COUNT])
{
    text_add(&names[PROBE_KERNEL], "__pk_types<void>");
    text_format(&names[PROBE_FACTS], "__pk_facts<__pk_kernel<decltype(&::%s)>::__pk_rows>",
                variable);
    text_format(&names[PROBE_TYPES], "__pk_types<void(decltype(&::%s))>", variable);
    return check_names(names);
}

pk_status probe_names(const char *kernel, text names[PROBE_NAME_COUNT])
{
    text_add(&names[PROBE_KERNEL], kernel);
    text_format(&names[PROBE_FACTS], "__pk_facts<decltype(::__pk_of(%s))::__pk_rows>", kernel);
    text_format(&names[PROBE_TYPES], "__pk_types<decltype(::__pk_of(%s))::__pk_function>", kernel);
    return check_names(names);
}

/* Each number is mangled as "Ly" DIGITS "E". */
static bool read_facts(const char **at, facts *out)
{
    const char *start = strstr(*at, "Ly");
    if (!start)
        return false;
    *at = start + 2;
    uint64_t bits = strtoull(*at, NULL, 10);
    *out = (facts){
        .passing = bits & 0xf,
        .base = bits >> 4 & 0xf,
        .is_plain_char = bits >> 8 & 1,
        .alignment = bits >> 12 & 0xfffff,
        .size = bits >> 32,
    };
    return true;
}

/* ---- What a base type holds ---- */

static type_contents contents_of(const facts *known, const char *name)
{
    static const type_contents opaque = {PARAMETER_STRUCT};
    type_contents found = {PARAMETER_SCALAR, PK_TYPE_BOOL, 1};
    if (known->base == BASE_OTHER)
        found = name ? named_type_contents(name) : opaque;
    else if (known->base == BASE_FLOAT)
        found.element = known->size == 4 ? PK_TYPE_FLOAT32 : PK_TYPE_FLOAT64;
    else if (known->base != BASE_BOOL)
        element_integer_type(known->size, known->base == BASE_SIGNED, &found.element);
    /* A user's own type may have a name like one of these. */
    return found.lanes * pk_type_size(found.element) == known->size ? found : opaque;
}

static type_set array_types_for(const facts *known, type_contents base)
{
    if (base.kind == PARAMETER_STRUCT)
        return EVERY_TYPE;
    /* The sign of a plain char or of an address has no meaning, so accept both. */
    if (known->is_plain_char)
        return TYPE_SET(PK_TYPE_INT8) | TYPE_SET(PK_TYPE_UINT8);
    if (known->base == BASE_ADDRESS)
        return TYPE_SET(PK_TYPE_INT64) | TYPE_SET(PK_TYPE_UINT64);
    return TYPE_SET(base.element);
}

static pk_status make_parameter(const facts *known, const demangled_type *type,
                                const ptx_symbol *slot, parameter *out)
{
    type_contents base = contents_of(known, type->base);
    *out = (parameter){
        .kind = base.kind,
        .offset = (uint32_t)slot->offset,
        .size = (uint32_t)slot->size,
        .element = base.element,
        .lanes = base.lanes,
        .alignment = (uint32_t)known->alignment,
    };
    if (known->passing != BY_VALUE) {
        out->kind = PARAMETER_POINTER;
        out->array_types = array_types_for(known, base);
        out->is_reference = known->passing == BY_REFERENCE;
        out->reads = out->writes = true;
    }
    text spelling = {0};
    if (type->spelling)
        text_add(&spelling, type->spelling);
    else
        text_format(&spelling, "%s%s",
                    base.kind == PARAMETER_STRUCT ? "struct" : pk_type_name(base.element),
                    known->passing == BY_VALUE ? "" : "*");
    out->type = spelling.data;
    TRY(text_status(&spelling));
    if (slot->size != (known->passing == BY_VALUE ? known->size : sizeof(uint64_t)))
        return error_set(PK_ERR_UNSUPPORTED, "a parameter of type %s has an unexpected size, %u",
                         out->type, out->size);
    return named_type_refine(out);
}

static pk_status make_parameters(const char *fact_list, const demangled_type *types,
                                 const ptx_symbol *entry, parameter_list *out)
{
    facts known;
    const ptx_symbol *slot = entry->params;
    for (; read_facts(&fact_list, &known); slot = slot->next) {
        if (!slot)
            return error_set(PK_ERR_UNSUPPORTED, "its PTX has fewer parameters than its source");
        size_t index = out->count++;
        TRY(make_parameter(&known, &types[index], slot, &out->items[index]));
    }
    if (slot)
        return error_set(PK_ERR_UNSUPPORTED, "its PTX has more parameters than its source");
    return PK_OK;
}

static pk_status allocate_parameters(const ptx_symbol *entry, size_t *count, demangled_type **types,
                                     parameter_list *out)
{
    *count = 0;
    *types = NULL;
    *out = (parameter_list){0};
    for (const ptx_symbol *slot = entry->params; slot; slot = slot->next, ++*count)
        if (slot->offset + slot->size > PARAMETERS_MAX_BYTES)
            return error_set(PK_ERR_COMPILE, "the parameters of '%s' take more than %d bytes",
                             entry->name, PARAMETERS_MAX_BYTES);
    *out = (parameter_list){calloc(*count + 1, sizeof *out->items)};
    *types = calloc(*count + 1, sizeof **types);
    return out->items && *types ? PK_OK : error_no_memory();
}

static void free_types(demangled_type *types, size_t count)
{
    for (size_t i = 0; types && i < count; i++) {
        free(types[i].spelling);
        free(types[i].base);
    }
    free(types);
}

pk_status probe_read(char *const symbols[PROBE_NAME_COUNT], const ptx_symbol *entry,
                     parameter_list *out)
{
    size_t count;
    demangled_type *types;
    pk_status status = allocate_parameters(entry, &count, &types, out);
    if (status == PK_OK)
        status = demangle_parameters(symbols[PROBE_TYPES], types, count);
    if (status == PK_OK)
        status = make_parameters(symbols[PROBE_FACTS], types, entry, out);
    free_types(types, count);
    return status;
}

/* ---- Variables ---- */

/* `spelling` is like "float(*)[4][2]". A vector's components are one more axis. */
static void shape_variable(const char *spelling, type_contents base, unit_variable *v)
{
    if (base.kind == PARAMETER_STRUCT || v->size % pk_type_size(base.element))
        return;
    uint64_t count = v->size / pk_type_size(base.element), product = base.lanes;
    const char *at = spelling ? strstr(spelling, "(*)[") : NULL;
    uint32_t rank = 0;
    for (; at && (at = strchr(at, '[')) && rank + 1 < UNIT_MAX_RANK; at++) {
        v->shape[rank] = strtoll(at + 1, NULL, 10);
        product *= (uint64_t)v->shape[rank++];
    }
    if (base.lanes > 1)
        v->shape[rank++] = base.lanes;
    if (!rank || product != count) {
        v->shape[0] = (int64_t)count;
        rank = 1;
    }
    v->element = base.element;
    v->rank = rank;
}

pk_status probe_read_variable(char *const symbols[PROBE_NAME_COUNT], unit_variable *v)
{
    facts known;
    demangled_type type = {0};
    const char *fact_list = symbols[PROBE_FACTS];
    pk_status status = demangle_parameters(symbols[PROBE_TYPES], &type, 1);
    if (status == PK_OK && read_facts(&fact_list, &known))
        shape_variable(type.spelling, contents_of(&known, type.base), v);
    free(type.spelling);
    free(type.base);
    return status;
}

/* ---- From a symbol alone ---- */

/* Returns false unless the base type's name determines all its facts. */
static bool read_base(const demangled_type *type, facts *out)
{
    pk_type element;
    if (type->indirections > 1) {
        *out = (facts){.base = BASE_ADDRESS, .size = 8, .alignment = 8};
        return true;
    }
    if (!named_type_element(type->base, &element)) {
        *out = (facts){.alignment = 1};
        return strcmp(type->base, "void") == 0;
    }
    uint64_t size = pk_type_size(element);
    *out =
        (facts){.is_plain_char = strcmp(type->base, "char") == 0, .size = size, .alignment = size};
    if (element_is_integer(element))
        out->base = element_is_signed_integer(element) ? BASE_SIGNED : BASE_UNSIGNED;
    else if (element_is_float(element))
        out->base = BASE_FLOAT;
    else
        out->base = element == PK_TYPE_BOOL ? BASE_BOOL : BASE_OTHER;
    return true;
}

static facts guess_base(const demangled_type *type, const ptx_symbol *slot)
{
    if (!type->indirections) {
        /* A struct is an array of bytes. */
        bool is_enum = strcmp(slot->type, ".b8") != 0 && slot->type[1] != 'f';
        return (facts){.base = is_enum ? BASE_SIGNED : BASE_OTHER,
                       .size = slot->size,
                       .alignment = slot->alignment};
    }
    type_contents base = named_type_contents(type->base);
    if (base.kind == PARAMETER_STRUCT)
        return (facts){.alignment = 1};
    uint64_t lane = pk_type_size(base.element), size = lane * base.lanes;
    bool is_aligned = base.kind == PARAMETER_VECTOR && base.lanes != 3;
    return (facts){.size = size, .alignment = !is_aligned ? lane : size < 16 ? size : 16};
}

/* The parameter's `type` is the PTX type, such as ".u32", if that says more than the size. */
static pk_status make_untyped(const ptx_symbol *slot, parameter *out)
{
    *out = (parameter){.kind = PARAMETER_UNTYPED,
                       .offset = (uint32_t)slot->offset,
                       .size = (uint32_t)slot->size,
                       .alignment = slot->alignment};
    text spelling = {0};
    if (strcmp(slot->type, ".f32") == 0 || strcmp(slot->type, ".f64") == 0) {
        out->kind = PARAMETER_SCALAR;
        out->element = slot->element_size == 4 ? PK_TYPE_FLOAT32 : PK_TYPE_FLOAT64;
        out->lanes = 1;
        text_add(&spelling, slot->element_size == 4 ? "float" : "double");
    } else if (slot->type[1] == 'u' || slot->type[1] == 's') {
        text_add(&spelling, slot->type);
    } else {
        text_format(&spelling, "byte[%u]", out->size);
    }
    out->type = spelling.data;
    return text_status(&spelling);
}

static pk_status guess_parameter(const demangled_type *type, const ptx_symbol *slot, parameter *out,
                                 bool *is_exact)
{
    facts known;
    *is_exact = type->spelling && read_base(type, &known);
    if (!type->spelling)
        return make_untyped(slot, out);
    if (!*is_exact)
        known = guess_base(type, slot);
    known.passing = !type->indirections ? BY_VALUE : type->is_reference ? BY_REFERENCE : BY_POINTER;
    if (slot->size != (type->indirections ? sizeof(uint64_t) : known.size))
        return make_untyped(slot, out);
    return make_parameter(&known, type, slot, out);
}

pk_status probe_symbol(const ptx_symbol *entry, unit_kernel *kernel)
{
    size_t count;
    demangled_type *types;
    parameter_list *list = &kernel->parameters;
    pk_status status = allocate_parameters(entry, &count, &types, list);
    if (status == PK_OK)
        status = demangle_symbol(entry->name, &kernel->name, types, count);
    kernel->is_typed = true;
    for (const ptx_symbol *slot = entry->params; slot && status == PK_OK; slot = slot->next) {
        size_t index = list->count++;
        bool is_exact;
        status = guess_parameter(&types[index], slot, &list->items[index], &is_exact);
        kernel->is_typed &= is_exact && list->items[index].kind != PARAMETER_UNTYPED;
    }
    free_types(types, count);
    return status;
}
