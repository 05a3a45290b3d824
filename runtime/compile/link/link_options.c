/* link_options.c: reads -rdc, -dlto and their other spellings. */
#include "compile/link/link_options.h"

#include "compile/compiler_options.h"
#include "core/value.h"

#include <stdlib.h>

static compiler_flag flag_at(const unit_request *request, size_t index)
{
    return compiler_options_read(request->options + index, request->option_count - index);
}

link_options link_options_read(const unit_request *request)
{
    link_options found = {0};
    compiler_flag flag;
    for (size_t i = 0; i < request->option_count; i += flag.length) {
        flag = flag_at(request, i);
        found.is_decided |= flag.kind == FLAG_RELOCATABLE || flag.kind == FLAG_OPTIMIZED_LINK;
        found.is_optimized |= flag.kind == FLAG_OPTIMIZED_LINK;
        if (flag.kind == FLAG_RELOCATABLE)
            found.is_relocatable = strcmp(flag.value, "false") != 0;
    }
    return found;
}

const char **link_options_replace(unit_request *request, const char *option)
{
    const char **options = (const char **)calloc(request->option_count + 1, sizeof *options);
    if (!options)
        return NULL;
    size_t count = 0;
    for (size_t i = 0; i < request->option_count;) {
        compiler_flag flag = flag_at(request, i);
        for (size_t end = i + flag.length; i < end; i++)
            if (flag.kind != FLAG_RELOCATABLE && flag.kind != FLAG_OPTIMIZED_LINK)
                options[count++] = request->options[i];
    }
    options[count++] = option;
    request->options = options;
    request->option_count = count;
    return options;
}

void link_options_for_assembler(const unit_request *request, text *out)
{
    compiler_flag flag;
    for (size_t i = 0; i < request->option_count; i += flag.length) {
        flag = flag_at(request, i);
        if (flag.kind == FLAG_REGISTERS) {
            text_add(out, "-maxrregcount=");
            text_push(out, flag.value);
        }
        /* nvJitLink takes one word at a time. */
        for (const char *word = flag.value; flag.kind == FLAG_ASSEMBLER && *word;) {
            size_t length = strcspn(word, ", ");
            text_format(out, "-Xptxas=%.*s", (int)length, word);
            text_push(out, "");
            word += length + strspn(word + length, ", ");
        }
    }
}

bool link_options_log_needs_relocation(const char *log)
{
    /* Without -rdc, NVRTC does not declare the device runtime. */
    static const char *const signs[] = {
        "Unresolved extern",
        "Cannot take address of function",
        "device-side kernel launch",
        "requires separate compilation mode",
        "identifier \"cudaStreamTailLaunch\"",
        "identifier \"cudaStreamFireAndForget\"",
        "identifier \"cudaStreamCreateWithFlags\"",
        "identifier \"cudaGetLastError\"",
        "identifier \"cudaMemcpyAsync\"",
        "identifier \"cudaMemsetAsync\"",
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(log, signs[i]))
            return true;
    return false;
}
