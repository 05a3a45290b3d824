/* init.c: registers the routines that R calls. Those that can own a pk_value run inside a scope. */
#include "binding.h"

#include <R_ext/Rdynload.h>

#define PLAIN_ROUTINES(X)                                                                          \
    X(array_read, 1)                                                                               \
    X(array_shape, 1)                                                                              \
    X(array_type, 1)                                                                               \
    X(context_close, 1)                                                                            \
    X(context_open, 1)                                                                             \
    X(context_synchronize, 1)                                                                      \
    X(index_get, 2)                                                                                \
    X(index_get_cell, 3)                                                                           \
    X(index_range, 2)                                                                              \
    X(index_set, 4)                                                                                \
    X(index_set_cell, 5)                                                                           \
    X(index_writes, 2)                                                                             \
    X(int64_canonical, 1)                                                                          \
    X(value_context, 1)                                                                            \
    X(value_is_same, 2)                                                                            \
    X(value_length, 1)

#define SCOPED_ROUTINES(X)                                                                         \
    X(array_copy_from, 3)                                                                          \
    X(array_copy_to, 4)                                                                            \
    X(array_write, 2)                                                                              \
    X(context_builtins, 1)                                                                         \
    X(context_eval, 2)                                                                             \
    X(context_options, 1)                                                                          \
    X(context_stats, 1)                                                                            \
    X(index_gather, 2)                                                                             \
    X(index_scatter, 3)                                                                            \
    X(index_slice, 2)                                                                              \
    X(index_span, 2)                                                                               \
    X(value_describe, 1)                                                                           \
    X(value_item, 2)                                                                               \
    X(value_member, 2)                                                                             \
    X(value_members, 1)

#define EACH_1(F) F(0)
#define EACH_2(F) F(0), F(1)
#define EACH_3(F) F(0), F(1), F(2)
#define EACH_4(F) F(0), F(1), F(2), F(3)
#define PARAMETER(i) SEXP argument##i
#define ARGUMENT(i) argument##i
#define PACKED(i) ((SEXP *)packed)[i]

#define DEFINE_SCOPED(name, arity)                                                                 \
    static SEXP name##_body(void *packed)                                                          \
    {                                                                                              \
        return name(EACH_##arity(PACKED));                                                         \
    }                                                                                              \
    static SEXP name##_scoped(EACH_##arity(PARAMETER))                                             \
    {                                                                                              \
        return scope_run(name##_body, (SEXP[]){EACH_##arity(ARGUMENT)});                           \
    }

SCOPED_ROUTINES(DEFINE_SCOPED)

static SEXP value_call_body(void *arguments)
{
    return value_call(arguments);
}

static SEXP value_call_scoped(SEXP call)
{
    return scope_run(value_call_body, CDR(call));
}

#define ADDRESS(function) ((DL_FUNC)(void (*)(void))(function))
#define PLAIN_ROW(name, arity) {#name, ADDRESS(name), arity},
#define SCOPED_ROW(name, arity) {#name, ADDRESS(name##_scoped), arity},

static const R_CallMethodDef calls[] = {PLAIN_ROUTINES(PLAIN_ROW)
                                            SCOPED_ROUTINES(SCOPED_ROW){NULL, NULL, 0}};

static const R_ExternalMethodDef externals[] = {SCOPED_ROW(value_call, -1){NULL, NULL, 0}};

__attribute__((visibility("default"))) void R_init_polykern(DllInfo *library);

void R_init_polykern(DllInfo *library)
{
    R_registerRoutines(library, NULL, calls, NULL, externals);
    R_useDynamicSymbols(library, FALSE);
    R_forceSymbols(library, TRUE);
    scope_init();
    host_init();
    value_init();
}
