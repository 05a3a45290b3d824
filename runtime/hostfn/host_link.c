/* host_link.c: finds the symbols that a user's C needs.
 *
 * libtcc lists undefined symbols only in its errors. So the first compile fails and names them, and
 * the second is given those that exist. No other symbol of the process is visible, so a source
 * means the same in every host. */
#include "hostfn/host_function.h"

#include "core/value.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdlib.h>
#include <string.h>

/* ---- What tcc expects of libtcc1.a, beyond what jit.c supplies ---- */

#ifdef __x86_64__
/* The System V ABI's va_list. */
typedef struct {
    unsigned integer_offset, float_offset;
    char *stack, *registers;
} variadic_state;

enum { IN_INTEGER_REGISTERS, IN_FLOAT_REGISTERS };
enum { INTEGER_REGISTERS_END = 6 * 8, FLOAT_REGISTERS_END = INTEGER_REGISTERS_END + 8 * 16 };

static void *next_variadic(variadic_state *list, int place, unsigned size, unsigned alignment)
{
    unsigned words = (size + 7) / 8;
    if (place == IN_INTEGER_REGISTERS &&
        list->integer_offset + words * 8 <= INTEGER_REGISTERS_END) {
        char *found = list->registers + list->integer_offset;
        list->integer_offset += words * 8;
        return found;
    }
    if (place == IN_FLOAT_REGISTERS && list->float_offset + words * 16 <= FLOAT_REGISTERS_END) {
        char *found = list->registers + list->float_offset;
        list->float_offset += words * 16;
        if (words == 2) /* a struct's halves were saved 16 bytes apart */
            memcpy(found + 8, found + 16, 8);
        return found;
    }
    char *found = list->stack + (-(uintptr_t)list->stack & (alignment - 1));
    list->stack = found + (size_t)words * 8;
    return found;
}
#endif

static long double unsigned_to_extended(uint64_t value)
{
    return (long double)value;
}

static uint64_t extended_to_unsigned(long double value)
{
    return (uint64_t)value;
}

static int64_t extended_to_signed(long double value)
{
    return (int64_t)value;
}

static const jit_symbol compiler_support[] = {
#ifdef __x86_64__
    {"__va_arg", (jit_function)next_variadic},
#endif
    {"__floatundixf", (jit_function)unsigned_to_extended},
    {"__fixunsxfdi", (jit_function)extended_to_unsigned},
    {"__fixxfdi", (jit_function)extended_to_signed},
};

/* ---- Lookup ---- */

static const jit_symbol api[] = {
#define X(name) {#name, (jit_function)(name)},
#include "api_functions.inc"
#undef X
};

static jit_function find_in(const jit_symbol *table, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(table[i].name, name) == 0)
            return table[i].address;
    return NULL;
}

static jit_function find_in_libc(const char *name)
{
    void *libm = dlopen(LIBM_SO, RTLD_NOW | RTLD_NODELETE); /* a search of it covers libc */
    void *own = libm ? dlsym(libm, name) : NULL;
    /* Prefer the process's own definition: it may have replaced malloc, and has its own copy of
     * stdout. */
    void *in_use = own ? dlsym(RTLD_DEFAULT, name) : NULL;
    if (libm)
        dlclose(libm);
    jit_function found;
    memcpy((void *)&found, in_use ? (void *)&in_use : (void *)&own, sizeof found);
    return found;
}

static jit_function find(const char *name, bool *uses_api)
{
    jit_function found = find_in(api, COUNT_OF(api), name);
    *uses_api |= found != NULL;
    if (!found)
        found = find_in(compiler_support, COUNT_OF(compiler_support), name);
    return found ? found : find_in_libc(name);
}

/* Parses lines such as "tcc: error: undefined symbol 'puts'". The symbols' names point into
 * `log`. */
static size_t find_missing(char *log, jit_symbol *symbols, bool *uses_api)
{
    size_t count = 0;
    char *rest = NULL;
    for (char *line = strtok_r(log, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *open = strchr(line, '\''), *close = strrchr(line, '\'');
        if (!string_after(line, "tcc: ") || open == close)
            continue;
        *close = '\0';
        symbols[count] = (jit_symbol){open + 1, find(open + 1, uses_api)};
        count += symbols[count].address != NULL;
    }
    return count;
}

pk_status host_link(const char *source, jit_code **out, bool *uses_api)
{
    *uses_api = false;
    pk_status status = jit_compile(source, NULL, 0, out);
    if (status != PK_ERR_COMPILE)
        return status;
    size_t lines = 1;
    for (const char *at = pk_last_error(); *at; at++)
        lines += *at == '\n';
    char *log = strdup(pk_last_error());
    jit_symbol *symbols = calloc(lines, sizeof *symbols);
    if (log && symbols)
        status = jit_compile(source, symbols, find_missing(log, symbols, uses_api), out);
    else
        status = error_no_memory();
    free(symbols);
    free(log);
    return status;
}
