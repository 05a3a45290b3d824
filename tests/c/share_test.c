/* Memory that other libraries share: the sequential result in any order of the queues, and
 * who keeps it alive. */
#include "abi/dlpack.h"
#include "support/fixture.h"
#include "support/random.h"

#include <stdlib.h>
#include <string.h>

enum { WORDS = 96, PARTNERS = 2, STEPS = 120, CONTEXTS = 8, PROGRAMS = 25 /* in each */ };

/* ---- Another library's tensor ---- */

typedef struct {
    dlpack_managed managed;
    int64_t length;
    int deletions;
} tensor;

static void count_deletion(dlpack_managed *managed)
{
    ((tensor *)managed)->deletions++;
}

static void tensor_allocate(fixture *f, int64_t length, tensor *out)
{
    backend_ptr address = 0;
    size_t bytes = ((size_t)length * 4 / BACKEND_ALIGNMENT + 1) * BACKEND_ALIGNMENT;
    assert_ok(f->device->ops->alloc(f->device, bytes, &address));
    void *data = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    memset(data, 0, bytes);
    *out = (tensor){{.major = 1,
                     .deleter = count_deletion,
                     .tensor = {data, DLPACK_CUDA, 0, 1, {DLPACK_UINT, 32, 1}, &out->length}},
                    length};
}

static void tensor_free(fixture *f, const tensor *t)
{
    f->device->ops->free(f->device, (uintptr_t)t->managed.tensor.data);
}

static pk_value import(fixture *f, dlpack_managed *managed, void *stream)
{
    pk_value array;
    assert_ok(pk_array_from_dlpack(f->context, managed, stream, &array));
    return array;
}

static dlpack_managed *export(pk_value array, void *stream)
{
    dlpack_managed *managed = NULL;
    assert_ok(pk_array_to_dlpack(array, stream, &managed));
    return managed;
}

/* Sets word i to `salt` + i, for an even salt and up to 48 words. */
static void foreign_fill(fixture *f, void *stream, const dlpack_managed *managed, unsigned salt)
{
    int count = (int)managed->tensor.shape[0];
    unruly_foreign_mix(f->device, stream,
                       &(mix_arguments){managed->tensor.data, .out_count = count, .salt = salt});
}

static pk_memory words_at(unsigned *data, const int64_t *count)
{
    return (pk_memory){sizeof(pk_memory), data, PK_TYPE_UINT32, 0, 1, count};
}

/* ---- Random programs ---- */

typedef struct {
    void *stream;
    dlpack_managed *held; /* NULL while it has let go */
    pk_value alias;       /* the same memory, come back as an import */
} partner;

typedef struct {
    fixture *f;
    random_source random;
    pk_value array;
    partner partners[PARTNERS];
    const partner *last_to_work;
    unsigned expected[WORDS];
    bool differs;
} program;

typedef struct {
    int start;
    int64_t count;
    pk_value view;
} part;

static int below(program *p, int64_t bound)
{
    return (int)random_below(&p->random, bound);
}

/* Of the array or one of its aliases. A `count` of 0 is any. */
static part choose_part(program *p, int64_t count)
{
    pk_value alias = p->partners[below(p, PARTNERS)].alias;
    part chosen = {.count = count ? count : 1 + below(p, WORDS)};
    chosen.start = below(p, WORDS - chosen.count + 1);
    assert_ok(pk_slice(alias.tag && below(p, 2) ? alias : p->array,
                       &(pk_range){chosen.start, chosen.count, 1}, 1, &chosen.view));
    return chosen;
}

static mix_arguments mix_over(unsigned *memory, part out, part in, unsigned salt)
{
    return (mix_arguments){
        memory + out.start, memory + in.start, NULL, (int)out.count, (int)in.count, 0, salt};
}

static void toggle_partner(program *p)
{
    partner *other = &p->partners[below(p, PARTNERS)];
    if (other->held) {
        other->held->deleter(other->held);
        other->held = NULL;
    } else if (other->alias.tag) {
        pk_release(other->alias);
        other->alias = pk_nil();
    } else {
        other->held = export(p->array, other->stream);
        if (below(p, 2))
            other->alias = import(p->f, export(p->array, other->stream), other->stream);
    }
}

static void work_as_partner(program *p, part out, part in, unsigned salt)
{
    const partner *other = &p->partners[below(p, PARTNERS)];
    if (!other->held)
        return;
    /* Two libraries are ordered only by a use of the memory between them. */
    if (p->last_to_work != other)
        fixture_launch(p->f, p->f->none, p->array, 0);
    p->last_to_work = other;
    mix_arguments real = mix_over(other->held->tensor.data, out, in, salt);
    mix_arguments model = mix_over(p->expected, out, in, salt);
    unruly_foreign_mix(p->f->device, other->stream, &real);
    mix_on_host(&model);
}

static void launch(program *p, part out, part in, unsigned salt)
{
    mix_arguments model = mix_over(p->expected, out, in, salt);
    for (int repeats = below(p, 8) ? 1 : 12; repeats--;) {
        fixture_launch(p->f, out.view, in.view, salt);
        mix_on_host(&model);
    }
}

static void read_part(program *p, part in)
{
    unsigned words[WORDS];
    pk_memory to = words_at(words, &in.count);
    assert_ok(pk_array_read(in.view, &to));
    p->differs |= memcmp(words, p->expected + in.start, (size_t)in.count * 4) != 0;
}

static void write_part(program *p, part out, unsigned salt)
{
    for (int i = 0; i < out.count; i++)
        p->expected[out.start + i] = salt + (unsigned)i;
    pk_memory from = words_at(p->expected + out.start, &out.count);
    assert_ok(pk_array_write(out.view, &from));
}

static void map_part(program *p, part out)
{
    pk_memory memory = {sizeof memory};
    pk_value mapping;
    assert_ok(pk_array_map(out.view, PK_READ_WRITE, &memory, &mapping));
    for (int i = 0; i < out.count; i++)
        p->differs |= ++((unsigned *)memory.data)[i] != ++p->expected[out.start + i];
    if (below(p, 2))
        assert_ok(pk_array_unmap(mapping));
    pk_release(mapping);
}

static void take_step(program *p)
{
    part out = choose_part(p, 0), in = choose_part(p, out.count);
    unsigned salt = (unsigned)below(p, 1000);
    switch (below(p, 13)) {
    case 0:
    case 1:
        toggle_partner(p);
        break;
    case 2:
    case 3:
        launch(p, out, in, salt);
        break;
    case 4:
        p->differs |= fixture_get(in.view, 0) != p->expected[in.start];
        break;
    case 5:
        assert_ok(pk_set(out.view, 0, pk_int(p->expected[out.start] = salt)));
        break;
    case 6:
        read_part(p, in);
        break;
    case 7:
        write_part(p, out, salt);
        break;
    case 8:
        map_part(p, out);
        break;
    case 9:
        assert_ok(pk_assign(out.view, in.view));
        memmove(p->expected + out.start, p->expected + in.start, (size_t)out.count * 4);
        break;
    default:
        work_as_partner(p, out, in, salt);
    }
    pk_release(out.view);
    pk_release(in.view);
}

static bool program_differs(fixture *f, void *const *streams, uint32_t seed)
{
    program p = {f, random_seeded(seed)};
    for (int i = 0; i < PARTNERS; i++)
        p.partners[i].stream = streams[i];
    tensor foreign;
    tensor_allocate(p.f, WORDS, &foreign);
    p.array = seed % 3 ? pk_retain(fixture_array(p.f, WORDS))
                       : import(p.f, &foreign.managed, p.partners[0].stream);
    for (int step = 0; step < STEPS; step++)
        take_step(&p);
    read_part(&p, (part){0, WORDS, p.array});
    for (partner *other = p.partners; other < p.partners + PARTNERS; other++) {
        if (other->held)
            other->held->deleter(other->held);
        pk_release(other->alias);
        unruly_foreign_finish(p.f->device, other->stream);
    }
    pk_release(p.array);
    assert_ok(pk_synchronize(p.f->context)); /* ends the aliases, and so their exports */
    assert_ok(pk_synchronize(p.f->context));
    assert_int_equal(foreign.deletions, seed % 3 == 0);
    tensor_free(p.f, &foreign);
    return p.differs;
}

/* The seed of the first program that differs, or -1. */
static int64_t first_difference(unsigned dropped_fences)
{
    int64_t found = -1;
    for (uint32_t n = 0; found < 0 && n < CONTEXTS; n++) {
        unruly_settings settings = {n, (int)(n % 4 * 25), .dropped_fences = dropped_fences};
        fixture *f = fixture_open(settings, NULL, NULL);
        void *streams[PARTNERS] = {unruly_foreign_stream(f->device),
                                   unruly_foreign_stream(f->device)};
        for (uint32_t seed = n * PROGRAMS; found < 0 && seed < (n + 1) * PROGRAMS; seed++)
            found = program_differs(f, streams, seed) ? (int64_t)seed : -1;
        fixture_close(f);
    }
    return found;
}

static void programs_give_the_sequential_result(void **state)
{
    (void)state;
    assert_int_equal(first_difference(0), -1);
}

static void dropping_either_fence_changes_a_result(void **state)
{
    (void)state;
    assert_true(first_difference(1U << FENCE_FOLLOW) >= 0);
    assert_true(first_difference(1U << FENCE_LEAD) >= 0);
}

/* ---- Single behaviours ---- */

static void imports_of_one_tensor_keep_order_across_streams(void **state)
{
    fixture *f = *state;
    tensor t;
    tensor_allocate(f, 4, &t);
    pk_value first = import(f, &t.managed, unruly_foreign_stream(f->device));
    fixture_launch(f, first, f->none, 10);
    pk_release(first);
    pk_value second = import(f, &t.managed, unruly_foreign_stream(f->device));
    assert_int_equal(fixture_get(second, 3), 13);
    pk_release(second);
    tensor_free(f, &t);
}

static void import_is_kept_until_its_work_ends_without_a_wait(void **state)
{
    fixture *f = *state;
    tensor t;
    tensor_allocate(f, 4, &t);
    pk_value array = import(f, &t.managed, unruly_foreign_stream(f->device));
    fixture_launch(f, array, f->none, 10);
    pk_release(array);
    assert_int_equal(fixture_launches_run(f), 0);
    assert_int_equal(t.deletions, 0);
    assert_ok(pk_synchronize(f->context));
    assert_int_equal(t.deletions, 1);
    tensor_free(f, &t);
}

static void exported_memory_is_reused_only_after_the_partners_work(void **state)
{
    fixture *f = *state;
    void *stream = unruly_foreign_stream(f->device);
    pk_value array;
    assert_ok(pk_array_new(f->context, PK_TYPE_UINT32, &(int64_t){4}, 1, PK_ORDER_C, &array));
    dlpack_managed *held = export(array, stream);
    pk_release(array);
    assert_ok(pk_synchronize(f->context));
    foreign_fill(f, stream, held, 50);
    held->deleter(held);
    pk_value next = fixture_array(f, 4);
    fixture_launch(f, next, f->none, 10);
    assert_ok(pk_synchronize(f->context));
    unruly_foreign_finish(f->device, stream);
    assert_int_equal(fixture_get(next, 0), 10);
}

static void large_copies_are_fenced_too(void **state)
{
    fixture *f = *state;
    static unsigned words[1 << 20];
    int64_t count = sizeof words / sizeof *words;
    void *stream = unruly_foreign_stream(f->device);
    pk_value array = fixture_array(f, count);
    dlpack_managed *held = export(array, stream);
    pk_memory memory = words_at(words, &count);
    foreign_fill(f, stream, held, 50);
    assert_ok(pk_array_read(array, &memory));
    assert_int_equal(words[count - 1], 50 + 47);
    foreign_fill(f, stream, held, 60);
    words[0] = 7;
    assert_ok(pk_array_write(array, &memory));
    unruly_foreign_finish(f->device, stream);
    assert_int_equal(*(unsigned *)held->tensor.data, 7);
    held->deleter(held);
}

static void export_outlives_its_context(void **state)
{
    fixture *f = *state;
    pk_value array = fixture_array(f, 4);
    fixture_launch(f, array, f->none, 10);
    dlpack_managed *held = export(array, unruly_foreign_stream(f->device));
    assert_ok(pk_close(f->context));
    f->context = NULL;
    assert_true(unruly_count(f->device).bytes_allocated > 0);
    assert_int_equal(((unsigned *)held->tensor.data)[3], 13);
    held->deleter(held);
}

static void close_fixture_context(dlpack_managed *managed)
{
    fixture *f = managed->manager;
    tensor_free(f, (tensor *)managed);
    count_deletion(managed);
    assert_ok(pk_close(f->context));
    f->context = NULL;
}

static void deleter_may_close_the_context(void **state)
{
    fixture *f = *state;
    tensor t;
    tensor_allocate(f, 4, &t);
    t.managed.manager = f;
    t.managed.deleter = close_fixture_context;
    pk_value array = import(f, &t.managed, unruly_foreign_stream(f->device));
    fixture_launch(f, fixture_array(f, 4), array, 10);
    pk_release(array);
    assert_ok(pk_synchronize(f->context));
    assert_int_equal(t.deletions, 1);
}

/* Stands for a thread that exports an array while another has let go of the lock. */
typedef struct {
    pk_value array;
    void *stream;
    dlpack_managed *held;
} exporter;

static void *export_once(void *user)
{
    exporter *other = user;
    pk_value array = other->array;
    other->array = pk_nil();
    if (array.tag != PK_NIL)
        other->held = export(array, other->stream);
    return NULL;
}

static void end_wait(void *user, void *token)
{
    (void)user, (void)token;
}

static void export_during_an_element_access_is_honoured(void **state)
{
    (void)state;
    for (int writes = 0; writes < 2; writes++) {
        exporter other = {0};
        pk_hooks hooks = {sizeof hooks, &other, .before_wait = export_once, .after_wait = end_wait};
        fixture *f = fixture_open((unruly_settings){0}, NULL, &hooks);
        pk_value array = fixture_array(f, 4);
        if (!writes)
            fixture_launch(f, array, f->none, 10);
        other = (exporter){array, unruly_foreign_stream(f->device)};
        if (writes)
            assert_ok(pk_set(array, 1, pk_int(11)));
        else
            assert_int_equal(fixture_get(array, 1), 11);
        if (!other.held)
            abort(); /* the access never let go of the lock */
        assert_ok(pk_synchronize(f->context));
        assert_int_equal(((unsigned *)other.held->tensor.data)[1], 11);
        foreign_fill(f, other.stream, other.held, 50);
        assert_int_equal(fixture_get(array, 1), 51);
        other.held->deleter(other.held);
        fixture_close(f);
    }
}

static void refused_tensor_stays_with_its_caller(void **state)
{
    fixture *f = *state;
    tensor t;
    tensor_allocate(f, 4, &t);
    pk_value out;
#define assert_refused(change, status, fragment)                                                   \
    do {                                                                                           \
        tensor bad = t;                                                                            \
        bad.managed.change;                                                                        \
        assert_fails(pk_array_from_dlpack(f->context, &bad.managed, NULL, &out), status,           \
                     fragment);                                                                    \
        assert_int_equal(bad.deletions, 0);                                                        \
    } while (0)
    assert_refused(major = 2, PK_ERR_UNSUPPORTED, "DLPack 2.0");
    assert_refused(tensor.device_id = 1, PK_ERR_UNSUPPORTED, "on GPU 1");
    assert_refused(tensor.device_type = DLPACK_CPU, PK_ERR_UNSUPPORTED, "host memory");
    assert_refused(tensor.type.lanes = 2, PK_ERR_UNSUPPORTED, "2 lanes");
    assert_refused(tensor.byte_offset = 2, PK_ERR_VALUE, "multiple of its element size");
    assert_refused(tensor.data = NULL, PK_ERR_VALUE, "NULL");
    assert_refused(tensor.strides = &(int64_t){INT64_MAX}, PK_ERR_VALUE, "overflow");
    tensor_free(f, &t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_give_the_sequential_result),
        cmocka_unit_test(dropping_either_fence_changes_a_result),
        fixture_test(imports_of_one_tensor_keep_order_across_streams),
        fixture_test(import_is_kept_until_its_work_ends_without_a_wait),
        fixture_test(exported_memory_is_reused_only_after_the_partners_work),
        fixture_test(large_copies_are_fenced_too),
        fixture_test(export_outlives_its_context),
        fixture_test(deleter_may_close_the_context),
        cmocka_unit_test(export_during_an_element_access_is_honoured),
        fixture_test(refused_tensor_stays_with_its_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
