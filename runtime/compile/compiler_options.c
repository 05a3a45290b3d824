/* compiler_options.c: the table of options that polykern must understand. */
#include "compile/compiler_options.h"

#include "core/value.h"

#include <strings.h>

typedef enum { NO_VALUE, VALUE, JOINED_VALUE /* as in -DN */ } value_form;

/* A name matches after one dash or two, or after one alone if its value is joined to it. */
static const struct {
    const char *names; /* with blanks between */
    flag_kind kind;
    value_form form;
} flags[] = {
    {"compiler", FLAG_COMPILER, VALUE},
    {"arch gpu-architecture", FLAG_ARCH, VALUE},
    {"gencode generate-code", FLAG_GENCODE, VALUE},
    {"include-path", FLAG_FOLDER, VALUE},
    {"isystem system-include", FLAG_SYSTEM_FOLDER, VALUE},
    {"define-macro", FLAG_DEFINE, VALUE},
    {"undefine-macro", FLAG_UNDEFINE, VALUE},
    {"pre-include preinclude include", FLAG_PREINCLUDE, VALUE},
    {"options-file optf", FLAG_OPTIONS_FILE, VALUE},
    {"std", FLAG_DIALECT, VALUE},
    {"lineinfo generate-line-info G device-debug", FLAG_LINES},
    {"rdc relocatable-device-code", FLAG_RELOCATABLE, VALUE},
    {"dc device-c", FLAG_RELOCATABLE},
    {"dlto dlink-time-opt lto", FLAG_OPTIMIZED_LINK},
    {"maxrregcount", FLAG_REGISTERS, VALUE},
    {"Xptxas ptxas-options", FLAG_ASSEMBLER, VALUE},
    {"use-pch use_pch", FLAG_PRECOMPILED, VALUE},
    {"default-device device-as-default-execution-space device-int128 device-float128 minimal "
     "no-cache pch",
     FLAG_NVRTC_ONLY},
    {"builtin-move-forward builtin-initializer-list create-pch pch-dir pch-verbose pch-messages",
     FLAG_NVRTC_ONLY, VALUE},
    /* These affect only host code, or ask for what NVRTC does anyway. */
    {"extended-lambda expt-extended-lambda expt-relaxed-constexpr g debug m64 "
     "Wno-deprecated-gpu-targets allow-unsupported-compiler forward-unknown-to-host-compiler",
     FLAG_NVCC_ONLY},
    {"optimize Xcompiler compiler-options ccbin compiler-bindir threads t default-stream",
     FLAG_NVCC_ONLY, VALUE},
    /* These choose nvcc's input and output files, or concern the link of a host program. */
    {"c compile ptx cubin fatbin shared keep MD MMD MP", FLAG_UNUSED},
    {"code gpu-code o output-file x MF MT cudart library library-path Xlinker linker-options",
     FLAG_UNUSED, VALUE},
    {"l L", FLAG_UNUSED, JOINED_VALUE},
    {"I", FLAG_FOLDER, JOINED_VALUE},
    {"D", FLAG_DEFINE, JOINED_VALUE},
    {"U", FLAG_UNDEFINE, JOINED_VALUE},
    {"O0 O1 O2 O3 t0", FLAG_NVCC_ONLY},
};

/* Returns what follows the name that `option` starts with; NULL if there is none. */
static const char *match(const char *option, const char *names, value_form form)
{
    for (size_t length; (length = strcspn(names, " ")); names += length + !!names[length]) {
        if (strncmp(option, names, length) != 0)
            continue;
        const char *rest = option + length;
        if (!*rest || form == JOINED_VALUE || (form == VALUE && strchr("= \t", *rest)))
            return rest;
    }
    return NULL;
}

/* What -Xcompiler passes on also reaches the preprocessor of device code. */
static bool sets_up_preprocessor(const char *value)
{
    for (const char *at = value; *at; at++)
        if (*at == '-' && (at == value || strchr(", \"", at[-1])) && at[1] && strchr("DUIi", at[1]))
            return true;
    return false;
}

compiler_flag compiler_options_read(const char *const *options, size_t count)
{
    const char *option = *options + strspn(*options, " \t");
    size_t dashes = strspn(option, "-");
    for (size_t i = 0; i < COUNT_OF(flags) && dashes && dashes <= 2; i++) {
        const char *value = match(option + dashes, flags[i].names, flags[i].form);
        if (!value || (dashes == 2 && flags[i].form == JOINED_VALUE))
            continue;
        value += *value == '=';
        value += strspn(value, " \t");
        compiler_flag found = {flags[i].kind, value, 1};
        if (flags[i].form != NO_VALUE && !*value && count > 1 &&
            (found.kind != FLAG_RELOCATABLE || *options[1] != '-'))
            found = (compiler_flag){flags[i].kind, options[1], 2};
        /* The second is several options in one, which must not all be dropped. */
        if ((found.kind == FLAG_NVCC_ONLY && sets_up_preprocessor(found.value)) ||
            (found.kind == FLAG_UNUSED && strstr(found.value, " -")))
            found.kind = FLAG_OTHER;
        return found;
    }
    return (compiler_flag){FLAG_OTHER, "", 1};
}

/* The value of the last flag of this kind; NULL if there is none. */
static const char *find_last(const unit_request *request, flag_kind kind)
{
    const char *value = NULL;
    compiler_flag flag;
    for (size_t i = 0; i < request->option_count; i += flag.length) {
        flag = compiler_options_read(request->options + i, request->option_count - i);
        value = flag.kind == kind ? flag.value : value;
    }
    return value;
}

bool compiler_options_have(const unit_request *request, flag_kind kind)
{
    return find_last(request, kind) != NULL;
}

pk_status compiler_options_parse_choice(const char *name, compiler_choice *out)
{
    static const char *const names[] = {"auto", "nvrtc", "nvcc"};
    for (*out = COMPILER_EITHER; *out < COUNT_OF(names); ++*out)
        if (strcasecmp(name, names[*out]) == 0)
            return PK_OK;
    return error_set(PK_ERR_VALUE, "the compilers are nvrtc, nvcc and auto, not '%s'", name);
}

pk_status compiler_options_choice(const unit_request *request, compiler_choice *out)
{
    const char *name = find_last(request, FLAG_COMPILER);
    if (request->compiled)
        name = unit_compiler(request->compiled);
    return compiler_options_parse_choice(name ? name : "auto", out);
}

bool compiler_options_need_cxx14(const unit_request *request, const char *log)
{
    return (strstr(log, "\"register\" storage class") || strstr(log, "incrementing a bool") ||
            strstr(log, "dynamic exception specifications")) &&
           !compiler_options_have(request, FLAG_DIALECT);
}
