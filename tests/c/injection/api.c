/* api.c: scenarios that call polykern.h, beside a plain sequential model of their arrays.
 *
 * The model changes only once a call has succeeded. */
#include "core/value.h"
#include "injection/scenario.h"
#include "support/mix_kernel.h"

#include <string.h>

enum { MAX_ARRAYS = 16, LARGE = 600000, MODEL_ELEMENTS = 3 * LARGE };

/* Element i of `array` is model[i * step]. */
typedef struct {
    pk_value array;
    unsigned *model;
    int64_t count, step;
} view;

static struct {
    pk_value mix;
    view none, arrays[MAX_ARRAYS];
    size_t array_count, elements_used;
    unsigned salt;
} world;
static unsigned models[MODEL_ELEMENTS], scratch[LARGE];

static pk_memory scratch_memory(const view *v)
{
    return (pk_memory){sizeof(pk_memory), scratch, PK_TYPE_UINT32, .rank = 1, .shape = &v->count};
}

static void assert_scratch_holds(view v)
{
    for (int64_t i = 0; i < v.count; i++) {
        if (scratch[i] != v.model[i * v.step])
            fail_msg("element %d of %d is stale", (int)i, (int)v.count);
    }
}

/* Even after the host has given up, an array gives its right values or an error. */
static void check_all_arrays(void)
{
    for (size_t i = 0; i < world.array_count; i++) {
        pk_memory to = scratch_memory(&world.arrays[i]);
        pk_status status = pk_array_read(world.arrays[i].array, &to);
        if (status == PK_OK)
            assert_scratch_holds(world.arrays[i]);
        else
            scenario_accept_error(status, "pk_array_read");
    }
}

static view create(int64_t count)
{
    view v = {.model = models + world.elements_used, .count = count, .step = 1};
    world.elements_used += (size_t)count;
    assert_true(world.elements_used <= MODEL_ELEMENTS && world.array_count < MAX_ARRAYS);
    memset(v.model, 0, (size_t)count * sizeof *v.model);
    MUST(pk_array_new(context, PK_TYPE_UINT32, &count, 1, PK_ORDER_C, &v.array));
    scenario_keep(v.array);
    return world.arrays[world.array_count++] = v;
}

static void begin(void)
{
    memset(&world, 0, sizeof world);
    scenario_open();
    world.mix = scenario_keep(mix_build(context, "mix"));
    world.none = create(0);
    scenario_at_end(check_all_arrays);
    scenario_arm();
}

static view slice(view whole, int64_t start, int64_t count, int64_t step)
{
    view v = {.model = whole.model + start, .count = count, .step = step};
    MUST(pk_slice(whole.array, &(pk_range){start, count, step}, 1, &v.array));
    scenario_keep(v.array);
    return v;
}

/* An odd salt folds in the old output, so a launch that ran twice would show. */
static void launch_salted(view out, view a, view b, unsigned salt)
{
    MUST(mix_launch(world.mix, out.array, a.array, b.array, salt, 0));
    mix_on_host(&(mix_arguments){out.model, a.model, b.model, (int)out.count, (int)a.count,
                                 (int)b.count, salt});
}

static void launch(view out, view a, view b)
{
    launch_salted(out, a, b, 2 * ++world.salt + 1);
}

static void get(view v, int64_t i)
{
    pk_value element;
    MUST(pk_get(v.array, i, &element));
    assert_int_equal(element.as.i, v.model[i * v.step]);
}

static void set(view v, int64_t i)
{
    MUST(pk_set(v.array, i, pk_int(world.salt + 1)));
    v.model[i * v.step] = ++world.salt;
}

static void copy_out(view v)
{
    pk_memory to = scratch_memory(&v);
    MUST(pk_array_read(v.array, &to));
    assert_scratch_holds(v);
}

static void store_scratch(view v)
{
    for (int64_t i = 0; i < v.count; i++)
        v.model[i * v.step] = scratch[i];
}

static void copy_in(view v)
{
    pk_memory from = scratch_memory(&v);
    for (int64_t i = 0; i < v.count; i++)
        scratch[i] = ++world.salt;
    MUST(pk_array_write(v.array, &from));
    store_scratch(v);
}

static void assign(view to, view from)
{
    MUST(pk_assign(to.array, from.array));
    for (int64_t i = 0; i < from.count; i++)
        scratch[i] = from.model[i * from.step];
    store_scratch(to);
}

static void use_mapped(view v, pk_access access)
{
    pk_memory memory = {sizeof memory};
    pk_value mapping;
    MUST(pk_array_map(v.array, access, &memory, &mapping));
    unsigned *elements = memory.data;
    for (int64_t i = 0; i < v.count; i++) {
        if (access & PK_READ)
            assert_int_equal(elements[i * v.step], v.model[i * v.step]);
        if (access & PK_WRITE)
            elements[i * v.step] = v.model[i * v.step] = ++world.salt;
    }
    pk_release(mapping);
}

static pk_value member(pk_value of, const char *name)
{
    pk_value found;
    MUST(pk_member(of, name, &found));
    return scenario_keep(found);
}

/* Frees the newest array. */
static void free_last(void)
{
    pk_value method = member(world.arrays[world.array_count - 1].array, "free"), nothing;
    MUST(pk_call(method, NULL, 0, &nothing));
    world.array_count--;
}

static void end(void)
{
    for (size_t i = 0; i < world.array_count; i++)
        copy_out(world.arrays[i]);
    MUST(pk_synchronize(context));
}

/* ---- The scenarios ---- */

static void expect_baseline_text(pk_value value)
{
    pk_value words;
    scenario_keep(value);
    MUST(pk_describe(value, &words));
    scenario_expect_baseline_text(pk_string_text(scenario_keep(words), NULL), "pk_describe");
}

static void open_and_close(void)
{
    scenario_arm();
    scenario_open();
    pk_value made, items[2];
    MUST(pk_stats(context, &items[0]));
    expect_baseline_text(items[0]);
    MUST(pk_string("text", 4, &items[1]));
    expect_baseline_text(items[1]);
    MUST(pk_list(items, 2, &made));
    expect_baseline_text(made);
    MUST(pk_record((const char *[]){"a", "b"}, items, 2, &made));
    expect_baseline_text(made);
    MUST(pk_members(items[0], &made));
    expect_baseline_text(made);
}

static void list_options(void)
{
    scenario_open();
    scenario_arm();
    pk_value options;
    MUST(pk_options(context, &options));
    expect_baseline_text(options);
}

static void use_elements(void)
{
    begin();
    view x = create(3000), y = create(6);
    set(x, 5);
    launch(x, y, y);
    for (int64_t i = 0; i < 12; i++)
        set(x, 240 * i);
    launch(y, x, world.none);
    get(y, 5);
    set(y, 0);
    launch(x, y, x);
    for (int64_t i = 0; i < x.count; i += 333) {
        get(x, i);
        set(x, i + 1);
    }
    launch(y, x, x);
    end();
}

static void use_copies(void)
{
    begin();
    view x = create(40), y = create(40), z = create(2000);
    copy_in(x);
    launch(y, x, world.none);
    copy_out(slice(y, 39, 13, -3));
    copy_in(slice(y, 1, 10, 2));
    launch(x, y, y);
    assign(slice(z, 100, 40, 1), x);
    assign(slice(x, 3, 30, 1), slice(x, 0, 30, 1));
    assign(slice(y, 0, 20, 2), slice(x, 20, 20, 1));
    for (int64_t i = 0; i < 8; i++)
        copy_in(slice(z, 200 * i + 50, 17, 1));
    for (pk_access access = PK_READ; access <= PK_READ_WRITE; access++) {
        launch(z, x, y);
        use_mapped(slice(z, 0, 90, access), access);
    }
    launch(x, z, world.none);
    end();
}

static void use_bulk_copies(void)
{
    begin();
    view x = create(LARGE), y = create(40);
    copy_in(x);
    launch(x, y, x);
    copy_out(x);
    launch(y, x, world.none);
    copy_in(x);
    launch(y, x, y);
    get(y, 0);
}

static void use_streams(void)
{
    begin();
    view a = create(40), b = create(1500), c = create(6), d = create(40);
    copy_in(a);
    copy_in(b);
    launch(c, a, world.none);
    launch(d, b, world.none);
    launch(slice(b, 0, 700, 1), c, a);
    launch(slice(b, 700, 800, 1), d, a);
    launch(a, b, c);
    get(a, 39);
    view dropped = create(40);
    launch(dropped, a, b);
    launch(d, dropped, c);
    free_last();
    view reused = create(40);
    member(reused.array, "pointer");
    launch(reused, d, b);
    end();
}

/* Here a launch may fail in its wait, once it has run. So each may run twice. */
static void use_sync(void)
{
    begin();
    view a = create(40), b = create(40);
    scenario_at_end(NULL);
    copy_in(a);
    launch_salted(b, a, world.none, 2);
    launch_salted(a, b, b, 4);
    end();
}

static void use_replay(void)
{
    begin();
    view a = create(40), b = create(40), norm = create(1);
    for (int round = 0; round < 24; round++) {
        set(norm, 0);
        launch(a, b, norm);
        launch(b, a, world.none);
        launch(norm, a, b);
        launch(a, norm, world.none);
        get(norm, 0);
    }
    end();
}

/* So that a scenario cannot drift away from what it is for. */
static void assert_some(const char *counter)
{
    pk_value stats;
    MUST(pk_stats(context, &stats));
    assert_true(member(scenario_keep(stats), counter).as.u > 0);
}

static void use_devices(void)
{
    begin();
    view a = create(40), b = create(1500), c = create(6);
    copy_in(a);
    launch(b, a, world.none);
    launch(c, b, a);
    launch(slice(b, 0, 700, 1), c, a);
    launch(slice(b, 700, 800, 1), c, a);
    set(b, 699);
    launch(a, b, c);
    assign(slice(b, 680, 40, 1), a);
    get(b, 700);
    view dropped = create(40);
    launch(dropped, a, b);
    launch(c, dropped, c);
    free_last();
    member(c.array, "pointer");
    launch(a, c, b);
    end();
    assert_some("bytes_between_devices");
}

/* Each of two loops stays on a device of its own. */
static void use_replay_on_devices(void)
{
    begin();
    view a = create(40), b = create(40);
    for (int round = 0; round < 24; round++) {
        launch(a, world.none, world.none);
        launch(b, world.none, world.none);
    }
    launch(a, b, world.none);
    end();
    assert_some("device1_launches");
}

/* A device has room for three arrays of PART elements. */
enum { PART = 2000, SMALL_GPU = 30000 };
#define SMALL_LIMIT "memory_limit=26000"

static void use_eviction(void)
{
    begin();
    /* It is small, since it stays on the device even if the scenario begins again. */
    view kept = create(40), arrays[5];
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        arrays[i] = create(PART);
    copy_in(arrays[0]);
    for (size_t i = 1; i < COUNT_OF(arrays); i++)
        launch(arrays[i], arrays[i - 1], world.none);
    set(arrays[4], 7);
    launch(arrays[0], arrays[1], arrays[2]);
    assign(arrays[3], arrays[0]);
    use_mapped(slice(arrays[3], 0, 90, 1), PK_READ_WRITE);
    member(kept.array, "pointer");
    launch(arrays[4], arrays[3], kept);
    free_last();
    launch(arrays[2], arrays[0], arrays[1]);
    end();
    assert_some("bytes_evicted");
}

static void use_windows(void)
{
    begin();
    view whole = create(5 * (int64_t)PART), small = create(40);
    copy_in(slice(whole, 100, 2 * (int64_t)PART, 1));
    for (int64_t i = 0; i < 4; i++)
        launch(slice(whole, i * PART, PART + 100, 1), small, world.none);
    get(whole, PART);
    launch(small, slice(whole, 0, PART, 1), slice(whole, PART, PART, 1));
    end();
    assert_some("bytes_evicted");
}

static pk_status host_memory(void *self, pk_memory *out)
{
    *out = scratch_memory(self);
    return PK_OK;
}

static pk_status host_length(void *self, int64_t *out)
{
    *out = ((view *)self)->count;
    return PK_OK;
}

static pk_status host_get(void *self, int64_t index, pk_value *out)
{
    *out = pk_int(((view *)self)->model[index]);
    return PK_OK;
}

static void use_host_values(void)
{
    static const pk_host_ops buffer_ops = {sizeof buffer_ops, "buffer", .length = host_length,
                                           .memory = host_memory};
    static const pk_host_ops list_ops = {sizeof list_ops, "list", .length = host_length,
                                         .get = host_get};
    static view buffer, list;
    begin();
    view x = create(40), y = create(40);
    list = create(40);
    copy_in(list);
    MUST(pk_host(&list_ops, &list, &list.array));
    scenario_keep(list.array);
    assign(x, list);
    buffer = (view){.model = models + world.elements_used, .count = 40, .step = 1};
    store_scratch(buffer);
    MUST(pk_host(&buffer_ops, &buffer, &buffer.array));
    scenario_keep(buffer.array);
    launch(y, buffer, x);
    launch_salted(buffer, y, world.none, 2);
    assert_scratch_holds(buffer);
    end();
}

// clang-format off
#define ON_BOTH(name, run, ...)                                                                    \
    {name " on the CPU", run, .options = {__VA_ARGS__}},                                           \
    {name " on a GPU", run, .gpu_count = 1, .options = {__VA_ARGS__}}
#define ON_SEVERAL(name, run, ...)                                                                 \
    {name " on the CPU", run, .options = {"devices=2", __VA_ARGS__}},                              \
    {name " on peers", run, .gpu_count = 2, .has_peers = true, .options = {"devices=2", __VA_ARGS__}}, \
    {name " on GPUs that are no peers", run, .gpu_count = 2, .options = {"devices=2", __VA_ARGS__}}
#define IN_TURN "device_policy=round-robin"

const scenario api_scenarios[] = {
    ON_BOTH("opening", open_and_close, NULL),
    {"options", list_options},
    ON_BOTH("elements", use_elements, NULL),
    ON_BOTH("copies and mappings", use_copies, NULL),
    ON_BOTH("bulk copies", use_bulk_copies, NULL),
    ON_BOTH("streams", use_streams, NULL),
    ON_BOTH("execution=sync", use_sync, "execution=sync"),
    ON_BOTH("replay", use_replay, NULL),
    ON_BOTH("host values", use_host_values, NULL),
    ON_BOTH("a traced run", use_streams, "trace=run.json", "export_dag=run.dot"),
    ON_SEVERAL("several devices: opening", open_and_close, NULL),
    ON_SEVERAL("several devices: taking turns", use_devices, IN_TURN),
    ON_SEVERAL("several devices: loops", use_replay_on_devices, NULL),
    ON_SEVERAL("several devices: eviction", use_eviction, IN_TURN, SMALL_LIMIT),
    {"several devices: a traced run", use_devices, .gpu_count = 2, .has_peers = true,
     .options = {"devices=3", IN_TURN, "trace=run.json", "export_dag=run.dot"}},
    ON_BOTH("eviction at a limit", use_eviction, SMALL_LIMIT),
    ON_BOTH("eviction of windows", use_windows, SMALL_LIMIT),
    {"eviction from a full GPU", use_eviction, .gpu_count = 1, .gpu_bytes = SMALL_GPU},
    {NULL},
};
// clang-format on
