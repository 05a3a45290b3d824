/* host_bind.c: finds functions in shared libraries.
 *
 * A library is never unloaded: it may have left threads, exit handlers or results behind. */
#include "hostfn/host_function.h"

#include "core/hooks.h"
#include "kernel/programs.h"
#include "parser/mangle.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

static pk_status open_library(const char *library, void **out)
{
    if (!*library)
        return error_set(PK_ERR_VALUE, "the library's name is empty");
    /* RTLD_LAZY would end the process at the first call of something that is missing. */
    if ((*out = dlopen(library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)))
        return PK_OK;
    error_format("cannot load the library '%s': %s", library, dlerror());
    if (!strchr(library, '/') && access(library, F_OK) == 0)
        error_format("%s. For the one in the working directory, write ./%s", pk_last_error(),
                     library);
    return PK_ERR_IO;
}

static bool is_variable(void *address)
{
    Dl_info info;
    void *entry = NULL;
    return dladdr1(address, &info, &entry, RTLD_DL_SYMENT) && entry &&
           ELF64_ST_TYPE(((const ElfW(Sym) *)entry)->st_info) == STT_OBJECT;
}

static pk_status fail_missing(void *handle, const char *library, const signature *declared,
                              const char *symbol)
{
    if (declared->is_cxx)
        return error_set(PK_ERR_NAME,
                         "'%s' has no C++ function %s with these parameter types (symbol %s)%s",
                         library, declared->name, symbol,
                         dlsym(handle, declared->name) ? "; it has a C function of that name" : "");
    return error_set(PK_ERR_NAME,
                     "'%s' has no symbol '%s'; a C++ function needs `cxx` before its name", library,
                     symbol);
}

static pk_status find(const char *library, const signature *declared, const char *symbol,
                      jit_function *out)
{
    void *handle;
    TRY(open_library(library, &handle));
    void *address = dlsym(handle, symbol);
    pk_status status = PK_OK;
    if (!address)
        status = fail_missing(handle, library, declared, symbol);
    else if (is_variable(address))
        status =
            error_set(PK_ERR_TYPE, "'%s' in '%s' is a variable, not a function", symbol, library);
    memcpy((void *)out, (void *)&address, sizeof address);
    dlclose(handle);
    return status;
}

/* On success it takes ownership of *declared. */
static pk_status bind_owned(kernel_context *kernels, const char *library, signature *declared,
                            pk_value *out)
{
    text symbol = {0};
    native_code code = {0};
    pk_status status = mangle_symbol(declared, &symbol);
    if (status == PK_OK) {
        void *token = hooks_before_wait(kernels->scheduler->hooks);
        status = find(library, declared, text_string(&symbol), &code.address);
        hooks_after_wait(kernels->scheduler->hooks, token);
    }
    text_free(&symbol);
    return status == PK_OK ? host_function_new(kernels, declared, code, out) : status;
}

/* Frees `source`. */
static pk_status bind_text(kernel_context *kernels, const char *library, text *source,
                           pk_value *out)
{
    signature declared = {0};
    pk_status status = text_status(source);
    if (status == PK_OK)
        status = signature_parse_host(text_string(source), &declared);
    if (status == PK_OK)
        status = bind_owned(kernels, library, &declared, out);
    signature_free(&declared);
    text_free(source);
    return status;
}

pk_status host_bind(kernel_context *kernels, const pk_value *args, size_t count, pk_value *out)
{
    const char *library, *head, *rest = "";
    TRY(value_read_string(args[0], "bind: the library", &library));
    TRY(value_read_string(args[1], count == 3 ? "bind: the name" : "bind: the signature", &head));
    if (count == 3)
        TRY(value_read_string(args[2], "bind: the signature", &rest));
    text source = {0};
    text_format(&source, "%s%s", head, rest);
    return bind_text(kernels, library, &source, out);
}

pk_status host_bind_declared(kernel_context *kernels, const char *library,
                             const signature *declared, pk_value *out)
{
    text source = {0};
    text_add(&source, declared->is_cxx ? "cxx " : "");
    host_describe_signature(declared, &source);
    return bind_text(kernels, library, &source, out);
}
