/* law_program.c: each action does one thing to polykern and the same to the model.
 * A new feature joins the law's test as a row of `actions`. */
#include "support/law_program.h"

#include "abi/dlpack.h"
#include "array/memory/buffer.h"
#include "support/check.h"
#include "support/mix_library.h"
#include "support/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LAW_FAILURES = LAW_FAULTS | LAW_REFUSALS };
enum { ARRAYS = 5, STEPS = 150, MAX_LENGTH = LAW_LONGEST_BYTES / sizeof(unsigned), TINY = 40 };

typedef struct {
    pk_value array;
    unsigned *model;
    unsigned char *spoiled;
    int64_t length;
} variable;

typedef struct {
    pk_context *context;
    pk_value mix;
    /* A loop rewinds `random` for each round, and takes what drifts from `drift`. */
    random_source random, drift;
    unsigned traits;
    bool agrees, values_drift, slices_drift;
    int loop_depth;
    variable variables[ARRAYS];
    pk_value mix_in_pairs, mix_in_tables, crash;
    pk_value library;  /* the first `mix`, which is borrowed */
    bool has_failures; /* since the last synchronisation */
    unsigned scratch[MAX_LENGTH];
    unsigned char scratch_spoiled[MAX_LENGTH];
} program;

static _Atomic uint64_t spoiled_reads;

/* Element i of `array` is model[i * step]. */
typedef struct {
    pk_value array;
    unsigned *model;
    unsigned char *spoiled;
    int64_t count, step;
} view;

static int64_t below(program *p, int64_t bound)
{
    return random_below(&p->random, bound);
}

static unsigned any_number(program *p)
{
    return (unsigned)random_below(p->values_drift ? &p->drift : &p->random, UINT32_MAX);
}

static variable *any_variable(program *p)
{
    return &p->variables[below(p, ARRAYS)];
}

static void create(program *p, variable *v)
{
    /* Tiny, about a window, and many windows; few sizes, so that blocks are reused. */
    static const int64_t lengths[] = {1, 6, 6, TINY, TINY, 1500, 1500, MAX_LENGTH};
    v->length = lengths[below(p, sizeof lengths / sizeof *lengths)];
    if (p->traits & LAW_LARGE_ARRAYS && below(p, 4))
        v->length = below(p, 4) ? MAX_LENGTH : MAX_LENGTH / 3;
    v->model = calloc((size_t)v->length, sizeof *v->model);
    v->spoiled = calloc((size_t)v->length, 1);
    assert_true(v->model && v->spoiled);
    assert_ok(pk_array_new(p->context, PK_TYPE_UINT32, &v->length, 1, PK_ORDER_C, &v->array));
}

static void destroy(variable *v)
{
    pk_release(v->array);
    free(v->model);
    free(v->spoiled);
}

/* A view of exactly `count` elements, which must fit. */
static view view_of(program *p, const variable *v, int64_t count, bool strided)
{
    int64_t step = strided ? 1 + below(p, 3) : 1;
    if ((count - 1) * step >= v->length)
        step = 1;
    int64_t reach = count ? (count - 1) * step : 0;
    int64_t start = random_below(p->slices_drift ? &p->drift : &p->random, v->length - reach);
    if (strided && below(p, 3) == 0) {
        start += reach;
        step = -step;
    }
    view result = {
        .model = v->model + start, .spoiled = v->spoiled + start, .count = count, .step = step};
    assert_ok(pk_slice(v->array, &(pk_range){start, count, step}, 1, &result.array));
    return result;
}

static view any_view(program *p, bool may_stride)
{
    const variable *v = any_variable(p);
    int64_t count = below(p, 3) == 0 ? v->length : below(p, v->length + 1);
    return view_of(p, v, count, may_stride && below(p, 3) == 0);
}

static view any_argument(program *p)
{
    if (!(p->traits & LAW_SHORT_ARGUMENTS))
        return any_view(p, false);
    const variable *v = any_variable(p);
    return view_of(p, v, below(p, v->length / 8 + 2), false);
}

static void expect(program *p, unsigned actual, unsigned model)
{
    p->agrees &= actual == model;
}

static bool is_spoiled(view v)
{
    for (int64_t i = 0; i < v.count; i++) {
        if (v.spoiled[i * v.step])
            return true;
    }
    return false;
}

/* Gives whether the read has succeeded, which it must unless it was of something spoiled. */
static bool expect_read(program *p, pk_status status, bool of_spoiled)
{
    if (status != PK_ERR_FAULT)
        assert_ok(status);
    p->agrees &= (status == PK_ERR_FAULT) == of_spoiled;
    spoiled_reads += of_spoiled;
    return status == PK_OK;
}

static void read_element(program *p, const variable *v, int64_t i)
{
    pk_value element;
    if (expect_read(p, pk_get(v->array, i, &element), v->spoiled[i]))
        expect(p, (unsigned)element.as.i, v->model[i]);
}

static void write_element(program *p, variable *v, int64_t i)
{
    v->model[i] = any_number(p);
    v->spoiled[i] = false;
    assert_ok(pk_set(v->array, i, pk_int(v->model[i])));
}

static pk_memory scratch_memory(program *p, const int64_t *count)
{
    return (pk_memory){sizeof(pk_memory), p->scratch, PK_TYPE_UINT32, .rank = 1, .shape = count};
}

static void read_view(program *p, view v)
{
    pk_memory to = scratch_memory(p, &v.count);
    bool has_read = expect_read(p, pk_array_read(v.array, &to), is_spoiled(v));
    for (int64_t i = 0; has_read && i < v.count; i++)
        expect(p, p->scratch[i], v.model[i * v.step]);
    pk_release(v.array);
}

/* ---- Actions ---- */

static void spoil(view v)
{
    memset(v.spoiled, true, (size_t)v.count);
}

/* The CPU sees which elements a kernel reads. Elsewhere it counts as reading all. */
static bool reads_spoiled(const program *p, view v)
{
    if (!(p->traits & LAW_FAILURES))
        return false;
    return p->traits & LAW_FAULTS ? mix_reads_any(v.spoiled, (int)v.count) : is_spoiled(v);
}

static void launch_with(program *p, bool in_tables)
{
    view out = any_argument(p), a = any_argument(p), b = any_argument(p);
    mix_arguments arguments = {out.model,    a.model,      b.model,      (int)out.count,
                               (int)a.count, (int)b.count, any_number(p)};
    unsigned delay_ns = below(p, 4) == 0 ? (unsigned)below(p, 300000) : 0;
    if (p->loop_depth)
        delay_ns /= 20; /* A graph of slow kernels would be set aside. */
    if (reads_spoiled(p, out) || reads_spoiled(p, a) || reads_spoiled(p, b))
        spoil(out);
    mix_on_host(&arguments);
    bool in_pairs = below(p, 24) == 0;
    delay_ns = p->traits & LAW_DELAYS ? delay_ns : 0;
    assert_ok(in_tables ? mix_launch_in_tables(p->mix_in_tables, out.array, a.array, b.array,
                                               arguments.salt, delay_ns)
                        : mix_launch_blocks(in_pairs ? p->mix_in_pairs : p->mix, 1 + in_pairs,
                                            out.array, a.array, b.array, arguments.salt, delay_ns));
    pk_release(out.array);
    pk_release(a.array);
    pk_release(b.array);
}

static void launch(program *p)
{
    launch_with(p, false);
}

static void launch_in_tables(program *p)
{
    launch_with(p, true);
}

/* A launch that is refused at its call changes nothing. Any other failure spoils its output. */
static void fail_to_launch(program *p)
{
    if (!(p->traits & LAW_FAILURES))
        return;
    view out = any_argument(p), a = any_argument(p);
    bool traps = p->traits & LAW_FAULTS;
    pk_status status =
        mix_launch(traps ? p->crash : p->mix, out.array, a.array, a.array, 0, MIX_REFUSED);
    if (status != (traps ? PK_ERR_FAULT : PK_ERR_DRIVER))
        assert_ok(status);
    if (status != PK_ERR_DRIVER)
        spoil(out);
    p->has_failures = true;
    pk_release(out.array);
    pk_release(a.array);
}

static void call_library(program *p)
{
    static const mix_routine routines[] = {ROUTINE_ONE_KERNEL, ROUTINE_ONE_KERNEL,
                                           ROUTINE_WITH_ZEROING, ROUTINE_WITH_ZEROING,
                                           ROUTINE_WITH_WRITE};
    mix_routine routine = routines[below(p, COUNT_OF(routines))];
    view out = any_argument(p), a = any_argument(p), b = any_argument(p);
    mix_arguments arguments = {out.model,    a.model,      b.model,      (int)out.count,
                               (int)a.count, (int)b.count, any_number(p)};
    if (is_spoiled(out) || is_spoiled(a) || is_spoiled(b))
        spoil(out);
    mix_routine_on_host(routine, &arguments);
    assert_ok(mix_routine_call(routine, p->library, out.array, a.array, b.array, arguments.salt));
    pk_release(out.array);
    pk_release(a.array);
    pk_release(b.array);
}

static void delete_tensor(void *tensor)
{
    ((dlpack_managed *)tensor)->deleter(tensor);
}

/* The output leaves as a tensor and comes back, so the launch goes on another library's stream. */
static void launch_on_tensor(program *p)
{
    const variable *v = any_variable(p);
    if (p->traits & LAW_FAILURES || (p->traits & LAW_LARGE_ARRAYS && v->length > TINY))
        return;
    view out = view_of(p, v, 1 + below(p, v->length), false), a = any_argument(p);
    mix_arguments arguments = {out.model,    a.model,      a.model,      (int)out.count,
                               (int)a.count, (int)a.count, any_number(p)};
    mix_on_host(&arguments);
    dlpack_managed *exported = NULL;
    assert_ok(pk_array_to_dlpack(out.array, NULL, &exported));
    pk_tensor tensor = {sizeof tensor, exported, .release = delete_tensor, .owner = exported};
    assert_ok(mix_launch(p->mix, pk_tensor_value(&tensor), a.array, a.array, arguments.salt, 0));
    if (!tensor.is_kept)
        delete_tensor(exported);
    pk_release(out.array);
    pk_release(a.array);
}

static void launch_many(program *p)
{
    for (int64_t n = below(p, 150); n > 0; n--)
        launch(p);
}

static void read_one(program *p)
{
    const variable *v = any_variable(p);
    read_element(p, v, below(p, 2) ? 0 : below(p, v->length));
}

static void write_one(program *p)
{
    variable *v = any_variable(p);
    write_element(p, v, below(p, 2) ? 0 : below(p, v->length));
}

/* Forwards, backwards or with gaps; reading, writing or both. */
static void loop_over_elements(program *p)
{
    static const int64_t steps[] = {1, 1, 1, -1, 2, 97, 2111};
    variable *v = any_variable(p);
    int64_t step = steps[below(p, sizeof steps / sizeof *steps)] + v->length;
    int64_t i = below(p, v->length), what = 1 + below(p, 3);
    for (int64_t n = below(p, below(p, 4) ? 20 : 1500); n > 0; n--, i = (i + step) % v->length) {
        if (what & PK_READ)
            read_element(p, v, i);
        if (what & PK_WRITE)
            write_element(p, v, i);
    }
}

static void write_view(program *p, view v)
{
    unsigned first = any_number(p);
    for (int64_t i = 0; i < v.count; i++) {
        v.model[i * v.step] = p->scratch[i] = first + (unsigned)i;
        v.spoiled[i * v.step] = false;
    }
    pk_memory from = scratch_memory(p, &v.count);
    assert_ok(pk_array_write(v.array, &from));
    memset(p->scratch, 0xee, (size_t)v.count * sizeof *p->scratch); /* the snapshot was taken */
    pk_release(v.array);
}

static void copy_in(program *p)
{
    write_view(p, any_view(p, true));
}

/* Enough separate pieces to overflow the list of valid ranges. */
static void copy_in_pieces(program *p)
{
    const variable *v = any_variable(p);
    for (int n = 0; n < 300 && v->length == MAX_LENGTH; n++)
        write_view(p, view_of(p, v, 17, false));
}

static void copy_out(program *p)
{
    read_view(p, any_view(p, true));
}

static void copy_between(program *p)
{
    const variable *target = any_variable(p), *source = any_variable(p);
    int64_t count = below(p, 1 + (target->length < source->length ? target : source)->length);
    view to = view_of(p, target, count, below(p, 4) == 0);
    view from = view_of(p, source, count, below(p, 4) == 0);
    for (int64_t i = 0; i < count; i++) {
        p->scratch[i] = from.model[i * from.step];
        p->scratch_spoiled[i] = from.spoiled[i * from.step];
    }
    /* A copy through the host is a read. One on the device carries spoiled elements along. */
    pk_status status = pk_assign(to.array, from.array);
    if (status != PK_OK)
        expect_read(p, status, is_spoiled(from));
    for (int64_t i = 0; status == PK_OK && i < count; i++) {
        to.model[i * to.step] = p->scratch[i];
        to.spoiled[i * to.step] = p->scratch_spoiled[i];
    }
    pk_release(to.array);
    pk_release(from.array);
}

static void use_mapped(program *p)
{
    view v = any_view(p, true);
    pk_access access = (pk_access)(1 + below(p, 3));
    pk_memory memory = {sizeof memory};
    pk_value mapping;
    bool is_mapped = expect_read(p, pk_array_map(v.array, access, &memory, &mapping),
                                 access & PK_READ && is_spoiled(v));
    unsigned *elements = memory.data, first = any_number(p);
    int64_t written = access & PK_WRITE ? (below(p, 2) ? v.count : v.count / 2) : 0;
    for (int64_t i = 0; is_mapped && i < v.count; i++) {
        if (!v.spoiled[i * v.step])
            expect(p, elements[i * v.step], v.model[i * v.step]);
        if (i < written) {
            elements[i * v.step] = v.model[i * v.step] = first + (unsigned)i;
            v.spoiled[i * v.step] = false;
        }
    }
    if (below(p, 4) == 0 && is_mapped) {
        assert_ok(pk_array_unmap(mapping));
        for (int64_t i = 0; i < written; i++)
            elements[i * v.step] = 0xdead; /* too late to count */
    }
    pk_release(mapping);
    pk_release(v.array);
}

/* By free(), or by dropping the last reference. */
static void replace(program *p)
{
    variable *v = any_variable(p);
    if (below(p, 2)) {
        pk_value method, nothing;
        assert_ok(pk_member(v->array, "free", &method));
        assert_ok(pk_call(method, NULL, 0, &nothing));
        pk_release(method);
    }
    destroy(v);
    create(p, v);
}

static void take_pointer(program *p)
{
    const variable *v = any_variable(p);
    pk_value address;
    if (!(p->traits & LAW_LARGE_ARRAYS) || v->length <= TINY)
        assert_ok(pk_member(v->array, "pointer", &address));
}

static void synchronize(program *p)
{
    pk_status status = pk_synchronize(p->context);
    if (status != PK_ERR_FAULT || !p->has_failures)
        assert_ok(status);
    p->has_failures = false;
}

static pk_status memory_of_text(void *code, pk_memory *out)
{
    static int64_t length;
    length = (int64_t)strlen(code);
    *out = (pk_memory){out->size, code, PK_TYPE_UINT8, .rank = 1, .shape = &length};
    return PK_OK;
}

/* A comment makes the code another, which must be loaded afresh. */
static void replace_kernel(program *p)
{
    static const pk_host_ops text_ops = {sizeof text_ops, "text", free, .memory = memory_of_text};
    static const char signature[] = "mix(" MIX_SIGNATURE ")";
    static unsigned serial;
    if (!(p->traits & LAW_NEW_KERNELS))
        return;
    pk_value ptx, bindkernel, args[2];
    char *code = NULL;
    assert_ok(pk_member(p->mix_in_pairs, "ptx", &ptx));
    assert_true(asprintf(&code, "%s// %u\n", pk_string_text(ptx, NULL), serial++) > 0);
    assert_ok(pk_host(&text_ops, code, &args[0]));
    assert_ok(pk_string(signature, strlen(signature), &args[1]));
    assert_ok(pk_eval(p->context, "bindkernel", &bindkernel));
    pk_release(p->mix);
    assert_ok(pk_call(bindkernel, args, 2, &p->mix));
    pk_value used[] = {ptx, bindkernel, args[0], args[1]};
    for (size_t i = 0; i < COUNT_OF(used); i++)
        pk_release(used[i]);
}

typedef struct {
    int weight;
    void (*run)(program *);
} action;

static void act(program *);
static void loop(program *);

static const action actions[] = {
    {160, launch},          {2, launch_many},
    {25, read_one},         {40, write_one},
    {25, copy_in},          {4, copy_in_pieces},
    {15, copy_out},         {20, loop_over_elements},
    {25, copy_between},     {15, use_mapped},
    {30, replace},          {1, take_pointer},
    {2, synchronize},       {6, loop},
    {20, call_library},     {4, fail_to_launch},
    {12, replace_kernel},   {3, launch_on_tensor},
    {15, launch_in_tables},
};

static const action loop_actions[] = {
    {100, launch}, {12, write_one},    {4, read_one},         {8, replace},
    {4, copy_in},  {3, copy_out},      {2, use_mapped},       {4, copy_between},
    {3, loop},     {12, call_library}, {5, launch_in_tables},
};

static void choose(program *p, const action *choices, size_t count)
{
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += choices[i].weight;
    size_t chosen = 0;
    for (int64_t left = below(p, total); left >= choices[chosen].weight; chosen++)
        left -= choices[chosen].weight;
    choices[chosen].run(p);
}

static void act(program *p)
{
    choose(p, actions, sizeof actions / sizeof *actions);
}

/* ---- Loops ---- */

/* Does something else, and leaves the loop's own choices as they were. */
static void interrupt(program *p)
{
    random_source kept = p->random;
    p->random = random_seeded((uint32_t)random_below(&p->drift, UINT32_MAX));
    if (below(p, 8) == 0)
        usleep(1000);
    else if (p->traits & LAW_FAILURES && below(p, 3) == 0)
        fail_to_launch(p);
    else
        act(p);
    p->random = kept;
}

static void swap_two(program *p, int64_t first)
{
    variable *a = &p->variables[first], *b = &p->variables[(first + 1) % ARRAYS], kept = *a;
    *a = *b;
    *b = kept;
}

static void loop(program *p)
{
    if (p->loop_depth == 2)
        return;
    int64_t length = 1 + below(p, p->loop_depth ? 3 : 12);
    int64_t steps = below(p, p->loop_depth ? 12 : 500); /* so the last round breaks off */
    int64_t swapped = below(p, 3 * (int64_t)ARRAYS), interruptions = below(p, 3);
    bool values_drifted = p->values_drift, slices_drifted = p->slices_drift;
    p->values_drift |= below(p, 3) != 0;
    p->slices_drift |= below(p, 4) == 0;
    p->loop_depth++;
    random_source start = p->random;
    for (int64_t step = 0; step < steps; step++) {
        if (step % length == 0) {
            p->random = start;
            if (swapped < ARRAYS)
                swap_two(p, swapped);
        }
        if (random_below(&p->drift, 200) < interruptions)
            interrupt(p);
        choose(p, loop_actions, sizeof loop_actions / sizeof *loop_actions);
    }
    p->loop_depth--;
    p->values_drift = values_drifted;
    p->slices_drift = slices_drifted;
}

bool law_program_holds(pk_context *context, pk_value mix, uint32_t seed, unsigned traits)
{
    program *p = malloc(sizeof *p);
    assert_non_null(p);
    *p = (program){context, pk_retain(mix), random_seeded(seed), random_seeded(~seed),
                   traits,  .agrees = true, .library = mix};
    p->mix_in_pairs = mix_build(context, "mix_in_pairs");
    p->mix_in_tables = mix_build(context, "mix_in_tables");
    if (traits & LAW_FAULTS)
        p->crash = mix_build(context, "crash");
    for (int i = 0; i < ARRAYS; i++)
        create(p, &p->variables[i]);
    for (int step = 0; step < STEPS; step++)
        act(p);
    for (variable *v = p->variables; v < p->variables + ARRAYS; v++) {
        read_view(p, view_of(p, v, v->length, false));
        destroy(v);
    }
    if (p->has_failures)
        synchronize(p);
    pk_release(p->mix);
    pk_release(p->mix_in_pairs);
    pk_release(p->mix_in_tables);
    pk_release(p->crash);
    bool agrees = p->agrees;
    free(p);
    return agrees;
}

uint64_t law_spoiled_reads(void)
{
    return spoiled_reads;
}

uint32_t law_program_count(void)
{
    const char *given = getenv("LAW_PROGRAMS");
    return given ? (uint32_t)strtoul(given, NULL, 10) : 60;
}
