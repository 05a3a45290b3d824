/* Expressions and scripts: the parser, the interpreter, and `fuse`.
 *
 * A script gets only the builtins that stay inside its context, few steps and little memory.
 * Array operations are planned and their source is generated, but nothing is compiled. */
#include "target.h"

#include "array/layout.h"
#include "compile/cache/cache.h"
#include "lang/builtins/array_functions.h"
#include "lang/builtins/string_tools.h"
#include "lang/namespace.h"
#include "ops/functions/call.h"
#include "ops/fusion/window.h"
#include "ops/run.h"
#include "parser/script.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_STEPS = 100, MAX_OPERATIONS = 1000, MAX_ELEMENTS = 1 << 14, MAX_STRING_BYTES = 1 << 14 };

static int operations_left;

/* ---- Functions that the linker substitutes for the library's ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define WRAP(name) __typeof__(name) __wrap_##name, __real_##name
WRAP(cache_compile_tracked);
WRAP(run_alone);
WRAP(kernel_table_count_use);
WRAP(window_submit);
WRAP(array_new);
WRAP(array_new_result);
WRAP(array_from_layout);
WRAP(call_room);
WRAP(strings_join);
WRAP(layout_place_at);

pk_status __wrap_cache_compile_tracked(const options *settings, const unit_request *request,
                                       unit *out, bool *compiled, dependency_list *dependencies)
{
    (void)settings, (void)request;
    *out = (unit){0};
    *dependencies = (dependency_list){0};
    *compiled = false;
    return error_set(PK_ERR_COMPILE, "nothing is compiled here");
}

pk_status __wrap_run_alone(ops *o, draft *d, const op_node *n, run_progress *progress)
{
    pk_status status = __real_run_alone(o, d, n, progress);
    progress->has_stored = progress->has_reduced = status == PK_ERR_COMPILE;
    return status == PK_ERR_COMPILE ? PK_OK : status;
}

/* Generates the source of every fused kernel, and starts no thread. */
unsigned __wrap_kernel_table_count_use(kernel_table *table, const kernel_form *form)
{
    const generated *unused;
    (void)kernel_table_build(table, form, "fused", &unused);
    return 0;
}

/* One step of a script may make an operation for each element, as `diff` does with a large n. */
pk_status __wrap_window_submit(window *w, const node_request *request)
{
    return --operations_left < 0 ? error_no_memory() : __real_window_submit(w, request);
}

static pk_status refuse_if(bool is_too_large, pk_value *made)
{
    return value_keep_if(is_too_large ? error_no_memory() : PK_OK, made);
}

/* A view takes no memory, and nor does an empty array, but a function may loop along their axes. */
static pk_status refuse_if_large(pk_value *made)
{
    const array *a = value_array(*made);
    double count = 1;
    for (size_t d = 0; d < a->rank; d++)
        count *= a->shape[d] ? (double)a->shape[d] : 1;
    return refuse_if(count > MAX_ELEMENTS, made);
}

pk_status __wrap_array_new(array_context *store, pk_type type, const int64_t *shape, size_t rank,
                           pk_order order, pk_value *out)
{
    TRY(__real_array_new(store, type, shape, rank, order, out));
    return refuse_if_large(out);
}

pk_status __wrap_array_new_result(array_context *store, pk_type type, const int64_t *shape,
                                  size_t rank, pk_order order, pk_value *out)
{
    TRY(__real_array_new_result(store, type, shape, rank, order, out));
    return refuse_if_large(out);
}

pk_status __wrap_array_from_layout(const layout *l, bool is_view, pk_value *out)
{
    TRY(__real_array_from_layout(l, is_view, out));
    return refuse_if_large(out);
}

pk_value *__wrap_call_room(op_call *c, size_t count)
{
    return __real_call_room(c, count > MAX_ELEMENTS ? SIZE_MAX : count);
}

pk_status __wrap_strings_join(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    TRY(__real_strings_join(l, args, count, out));
    return refuse_if(strlen(pk_string_text(*out, NULL)) > MAX_STRING_BYTES, out);
}

/* A script may copy to any address, by design. */
pk_status __wrap_layout_place_at(layout *place, array_context *store, pk_value address, size_t size)
{
    (void)place, (void)store, (void)address, (void)size;
    return error_set(PK_ERR_VALUE, "no address is taken here");
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* ---- The context ---- */

static bool stays_inside(const char *name)
{
    static const char *const names[] = {"CU",   "DeviceArray", "Map",   "shred",  "len",  "print",
                                        "show", "str",         "split", "number", "fail", "help"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return function_find(NULL, name) != NULL;
}

static void remove_other_builtins(pk_context *context)
{
    pk_value root, names, name;
    int64_t count;
    REQUIRE(pk_eval(context, SCRIPT_ROOT_NAMESPACE, &root) == PK_OK);
    scope *members = namespace_members(root);
    REQUIRE(scope_names(members, &names) == PK_OK && pk_length(names, &count) == PK_OK);
    for (int64_t i = 0; i < count; i++) {
        REQUIRE(pk_get(names, i, &name) == PK_OK);
        if (!stays_inside(pk_string_text(name, NULL)))
            REQUIRE(scope_set(members, pk_string_text(name, NULL), pk_nil()) == PK_OK);
        pk_release(name);
    }
    pk_release(names);
    pk_release(root);
}

static bool has_run_too_long(void *steps_left)
{
    return --*(int *)steps_left < 0;
}

static void run(const char *source)
{
    int steps_left = INT32_MAX;
    pk_context *context = fuzz_open_context(has_run_too_long, &steps_left);
    remove_other_builtins(context);
    steps_left = MAX_STEPS;
    operations_left = MAX_OPERATIONS;
    pk_value result;
    if (!ACCEPTS(pk_eval(context, source, &result)))
        REQUIRE(result.tag == PK_NIL);
    pk_release(result);
    steps_left = INT32_MAX;
    REQUIRE(pk_close(context) == PK_OK);
}

/* ---- The tree ---- */

/* The parser bounds its depth. NOLINTNEXTLINE(misc-no-recursion) */
static size_t check_nodes(const node *first, const char *source, const char *end)
{
    size_t count = 0;
    for (const node *n = first; n; n = n->next, count++) {
        REQUIRE(n->at >= source && n->at <= end);
        REQUIRE(check_nodes(n->first, source, end) == n->child_count);
    }
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *source = fuzz_string(data, size);
    script parsed;
    if (ACCEPTS(script_parse(source, &parsed))) {
        check_nodes(parsed.statements, source, source + strlen(source));
        script_free(&parsed);
        run(source);
    }
    free(source);
    return 0;
}
