/* law_program.c: each action does one thing to polykern and the same to the model.
 * A new feature joins the law's test as a row of `actions`. */
#include "support/law_program.h"

#include "array/buffer.h"
#include "support/check.h"
#include "support/mix_kernel.h"
#include "support/random.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ARRAYS = 5, STEPS = 150, MAX_LENGTH = LAW_LONGEST_BYTES / sizeof(unsigned), TINY = 40 };

typedef struct {
    pk_value array;
    unsigned *model;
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
    unsigned scratch[MAX_LENGTH];
} program;

/* Element i of `array` is model[i * step]. */
typedef struct {
    pk_value array;
    unsigned *model;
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
    assert_non_null(v->model);
    assert_ok(pk_array_new(p->context, PK_TYPE_UINT32, &v->length, 1, PK_ORDER_C, &v->array));
}

static void destroy(variable *v)
{
    pk_release(v->array);
    free(v->model);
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
    view result = {.model = v->model + start, .count = count, .step = step};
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

static void read_element(program *p, const variable *v, int64_t i)
{
    pk_value element;
    assert_ok(pk_get(v->array, i, &element));
    expect(p, (unsigned)element.as.i, v->model[i]);
}

static void write_element(program *p, variable *v, int64_t i)
{
    v->model[i] = any_number(p);
    assert_ok(pk_set(v->array, i, pk_int(v->model[i])));
}

static pk_memory scratch_memory(program *p, const int64_t *count)
{
    return (pk_memory){sizeof(pk_memory), p->scratch, PK_TYPE_UINT32, .rank = 1, .shape = count};
}

static void read_view(program *p, view v)
{
    pk_memory to = scratch_memory(p, &v.count);
    assert_ok(pk_array_read(v.array, &to));
    for (int64_t i = 0; i < v.count; i++)
        expect(p, p->scratch[i], v.model[i * v.step]);
    pk_release(v.array);
}

/* ---- Actions ---- */

static void launch(program *p)
{
    view out = any_argument(p), a = any_argument(p), b = any_argument(p);
    mix_arguments arguments = {out.model,    a.model,      b.model,      (int)out.count,
                               (int)a.count, (int)b.count, any_number(p)};
    unsigned delay_ns = below(p, 4) == 0 ? (unsigned)below(p, 300000) : 0;
    if (p->loop_depth)
        delay_ns /= 20; /* A graph of slow kernels would be set aside. */
    mix_on_host(&arguments);
    assert_ok(mix_launch(p->mix, out.array, a.array, b.array, arguments.salt,
                         p->traits & LAW_DELAYS ? delay_ns : 0));
    pk_release(out.array);
    pk_release(a.array);
    pk_release(b.array);
}

static pk_status mix_as_library(void *data, void *stream)
{
    (void)stream;
    mix_on_host(data);
    return PK_OK;
}

/* The same routine as a library's call. A GPU has no such library, and launches instead. */
static void call_library(program *p)
{
    array_store *store = value_array(p->variables[0].array)->buffer->store;
    if (strcmp(store->sched->backend->ops->name, "cuda") == 0) {
        launch(p);
        return;
    }
    view out = any_argument(p), a = any_argument(p), b = any_argument(p);
    mix_arguments arguments = {out.model,    a.model,      b.model,      (int)out.count,
                               (int)a.count, (int)b.count, any_number(p)};
    mix_on_host(&arguments);
    array_use uses[] = {{value_array(out.array), true, (void *)&arguments.out},
                        {value_array(a.array), false, (void *)&arguments.a},
                        {value_array(b.array), false, (void *)&arguments.b}};
    array_call_request request = {
        {mix_as_library, &arguments, sizeof arguments}, uses, COUNT_OF(uses)};
    assert_ok(array_call(store, &request, NULL));
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        object_release(&uses[i].array->base);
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
    for (int64_t i = 0; i < v.count; i++)
        v.model[i * v.step] = p->scratch[i] = first + (unsigned)i;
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
    for (int64_t i = 0; i < count; i++)
        p->scratch[i] = from.model[i * from.step];
    for (int64_t i = 0; i < count; i++)
        to.model[i * to.step] = p->scratch[i];
    assert_ok(pk_assign(to.array, from.array));
    pk_release(to.array);
    pk_release(from.array);
}

static void use_mapped(program *p)
{
    view v = any_view(p, true);
    pk_access access = (pk_access)(1 + below(p, 3));
    pk_memory memory = {sizeof memory};
    pk_value mapping;
    assert_ok(pk_array_map(v.array, access, &memory, &mapping));
    unsigned *elements = memory.data, first = any_number(p);
    for (int64_t i = 0; i < v.count; i++) {
        if (access & PK_READ)
            expect(p, elements[i * v.step], v.model[i * v.step]);
        if (access & PK_WRITE)
            elements[i * v.step] = v.model[i * v.step] = first + (unsigned)i;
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
    assert_ok(pk_synchronize(p->context));
}

typedef struct {
    int weight;
    void (*run)(program *);
} action;

static void act(program *);
static void loop(program *);

static const action actions[] = {
    {160, launch},      {2, launch_many},    {25, read_one},     {40, write_one},
    {25, copy_in},      {4, copy_in_pieces}, {15, copy_out},     {20, loop_over_elements},
    {25, copy_between}, {15, use_mapped},    {30, replace},      {1, take_pointer},
    {2, synchronize},   {6, loop},           {20, call_library},
};

static const action loop_actions[] = {
    {100, launch}, {12, write_one}, {4, read_one},     {8, replace}, {4, copy_in},
    {3, copy_out}, {2, use_mapped}, {4, copy_between}, {3, loop},    {2, call_library},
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
    *p = (program){context, mix, random_seeded(seed), random_seeded(~seed), traits, .agrees = true};
    for (int i = 0; i < ARRAYS; i++)
        create(p, &p->variables[i]);
    for (int step = 0; step < STEPS; step++)
        act(p);
    for (variable *v = p->variables; v < p->variables + ARRAYS; v++) {
        read_view(p, view_of(p, v, v->length, false));
        destroy(v);
    }
    bool agrees = p->agrees;
    free(p);
    return agrees;
}

uint32_t law_program_count(void)
{
    const char *given = getenv("LAW_PROGRAMS");
    return given ? (uint32_t)strtoul(given, NULL, 10) : 60;
}
