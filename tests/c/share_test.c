/* Memory that other libraries share: the sequential result in any order of the queues, and
 * who keeps it alive. */
#include "abi/dlpack.h"
#include "support/fixture.h"
#include "support/random.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORDS = 96, PARTNERS = 2, STEPS = 120, CONTEXTS = 8, PROGRAMS = 25 /* in each */ };

/* ---- Another library's tensor ---- */

typedef struct {
    dlpack_managed managed;
    int64_t length;
    int deletions;
    int launches; /* each gives away a reference, which a deletion gives back */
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

static void release_tensor(void *owner)
{
    count_deletion(owner);
}

static pk_status launch_as_argument(pk_value kernel, tensor *t, void *stream, pk_value in,
                                    unsigned salt)
{
    pk_tensor given = {sizeof given, &t->managed, stream, release_tensor, t};
    pk_status status = mix_launch(kernel, pk_tensor_value(&given), in, pk_nil(), salt, 0);
    t->launches++;
    t->deletions += !given.is_kept;
    return status;
}

static bool passes_arrays; /* in place of tensors */

static void launch_on_tensor(fixture *f, tensor *t, void *stream, pk_value in, unsigned salt)
{
    if (!passes_arrays) {
        assert_ok(launch_as_argument(f->mix, t, stream, in, salt));
        return;
    }
    pk_value array = import(f, &t->managed, stream);
    t->launches++;
    fixture_launch(f, array, in, salt);
    pk_release(array);
}

static bool is_kept(const tensor *t)
{
    assert_true(t->deletions <= t->launches);
    return t->deletions < t->launches;
}

static unsigned first_word(const tensor *t)
{
    return *(unsigned *)t->managed.tensor.data;
}

static void launch_on_one_librarys_tensor_needs_no_fence(void **state)
{
    (void)state;
    fixture *f = fixture_open((unruly_settings){.dropped_fences = ~0U}, NULL, NULL);
    void *stream = unruly_foreign_stream(f->device);
    pk_value own = fixture_array(f, 1);
    tensor t;
    tensor_allocate(f, 1, &t);
    fixture_launch(f, own, f->none, 4);
    foreign_fill(f, stream, &t.managed, 10);
    launch_on_tensor(f, &t, stream, own, 1);
    fixture_launch(f, own, f->none, 6);
    foreign_fill(f, stream, &t.managed, 3);
    assert_int_equal(fixture_get(own, 0), 6);
    unruly_foreign_finish(f->device, stream);
    assert_int_equal(first_word(&t), 3 * (3 * 10 + 31 + 4) + 3);
    assert_ok(pk_synchronize(f->context));
    assert_int_equal(fixture_stat(f, "launches"), 3);
    tensor_free(f, &t);
    fixture_close(f);
}

/* Each stream of ours then has unfinished tasks of its own and of both libraries, in turn. */
static void tensors_keep_order_when_every_stream_is_busy(void **state)
{
    fixture *f = *state;
    void *streams[] = {unruly_foreign_stream(f->device), NULL};
    enum { ARRAYS = 40 };
    pk_value own[ARRAYS];
    tensor t[2];
    unsigned expected[2] = {0};
    for (unsigned i = 0; i < ARRAYS; i++)
        fixture_launch(f, own[i] = fixture_array(f, 1), f->none, 2 * i);
    tensor_allocate(f, 1, &t[0]);
    tensor_allocate(f, 1, &t[1]);
    for (unsigned i = 0; i < ARRAYS; i++) {
        launch_on_tensor(f, &t[i % 2], streams[i / 3 % 2], own[i], 1);
        expected[i % 2] = 3 * expected[i % 2] + 31 + 2 * i;
        fixture_launch(f, own[i], f->none, 100);
    }
    assert_ok(pk_synchronize(f->context));
    for (int i = 0; i < 2; i++) {
        assert_int_equal(first_word(&t[i]), expected[i]);
        assert_false(is_kept(&t[i]));
        tensor_free(f, &t[i]);
    }
}

static void finished_tensor_is_released_by_a_later_exchange(void **state)
{
    fixture *f = *state;
    void *stream = unruly_foreign_stream(f->device);
    tensor done, busy;
    tensor_allocate(f, 1, &done);
    tensor_allocate(f, 1, &busy);
    launch_on_tensor(f, &done, stream, f->none, 10);
    unruly_foreign_finish(f->device, stream);
    for (int i = 0; i < 20; i++)
        launch_on_tensor(f, &busy, stream, f->none, 10);
    usleep(1000);
    launch_on_tensor(f, &busy, stream, f->none, 10);
    assert_false(is_kept(&done));
    assert_true(is_kept(&busy));
    assert_ok(pk_synchronize(f->context));
    tensor_free(f, &done);
    tensor_free(f, &busy);
}

static void dropped_tensors_cannot_fill_the_device(void **state)
{
    (void)state;
    enum { TENSORS = 40, LENGTH = 1 << 16 };
    fixture *f = fixture_open((unruly_settings){.memory_bytes = 16 << 20}, NULL, NULL);
    void *stream = unruly_foreign_stream(f->device);
    tensor t[TENSORS];
    for (int i = 0; i < TENSORS; i++)
        tensor_allocate(f, LENGTH, &t[i]);
    for (int i = 0; i < TENSORS; i++)
        launch_on_tensor(f, &t[0], stream, f->none, 10);
    assert_int_equal(fixture_launches_run(f), 0); /* One tensor counts once. */
    for (int i = 1; i < TENSORS; i++)
        launch_on_tensor(f, &t[i], stream, f->none, 10);
    assert_false(is_kept(&t[TENSORS / 2]));
    assert_true(is_kept(&t[TENSORS - 4]));
    assert_ok(pk_synchronize(f->context));
    for (int i = 0; i < TENSORS; i++)
        tensor_free(f, &t[i]);
    fixture_close(f);
}

static void tensor_is_kept_until_its_last_launch_ends(void **state)
{
    fixture *f = *state;
    void *first = unruly_foreign_stream(f->device), *second = unruly_foreign_stream(f->device);
    tensor t, other;
    tensor_allocate(f, 1, &t);
    tensor_allocate(f, 1, &other);
    launch_on_tensor(f, &t, first, f->none, 10);
    launch_on_tensor(f, &t, second, f->none, 1);
    unruly_foreign_finish(f->device, first);
    usleep(1000);
    launch_on_tensor(f, &other, first, f->none, 10);
    assert_true(is_kept(&t));
    assert_ok(pk_synchronize(f->context));
    assert_false(is_kept(&t));
    assert_int_equal(first_word(&t), 31);
    tensor_free(f, &t);
    tensor_free(f, &other);
}

static void launch_on_a_tensor_keeps_order_with_an_import_of_it(void **state)
{
    fixture *f = *state;
    void *first = unruly_foreign_stream(f->device), *second = unruly_foreign_stream(f->device);
    tensor t;
    tensor_allocate(f, 1, &t);
    pk_value array = import(f, &t.managed, second);
    foreign_fill(f, second, &t.managed, 10);
    launch_on_tensor(f, &t, first, f->none, 1);
    foreign_fill(f, second, &t.managed, 3);
    assert_int_equal(fixture_get(array, 0), 3 * (3 * 10 + 1) + 3);
    pk_release(array);
    assert_ok(pk_synchronize(f->context));
    tensor_free(f, &t);
}

static void launch_on_a_tensor_is_recorded_and_blamed_for_its_fault(void **state)
{
    fixture *f = *state;
    tensor t;
    tensor_allocate(f, 1, &t);
    pk_value summary, nothing;
    assert_ok(pk_eval(f->context, "r = record()", &nothing));
    pk_release(nothing);
    launch_on_tensor(f, &t, unruly_foreign_stream(f->device), f->none, 10);
    assert_ok(pk_eval(f->context, "r.stop().summary()", &summary));
    assert_non_null(strstr(pk_string_text(fixture_keep(f, summary), NULL), "mix"));
    f->mix = fixture_keep(f, mix_build(f->context, "crash"));
    launch_on_tensor(f, &t, NULL, f->none, 10);
    assert_fails(pk_synchronize(f->context), PK_ERR_FAULT, "The unfinished kernel was crash");
    tensor_free(f, &t);
    assert_ok(pk_close(f->context));
    f->context = NULL;
    assert_false(is_kept(&t));
}

static void launches_on_the_default_stream_get_events_only_when_needed(void **state)
{
    fixture *f = *state;
    tensor t[2];
    tensor_allocate(f, 1, &t[0]);
    tensor_allocate(f, 1, &t[1]);
    for (unsigned i = 0; i < 20; i++) {
        pk_tensor given = {sizeof given, &t[i % 2].managed};
        fixture_launch(f, pk_tensor_value(&given), f->none, 2 * i);
    }
    assert_int_equal(fixture_stat(f, "events"), 0);
    void *side = unruly_foreign_stream(f->device);
    launch_on_tensor(f, &t[0], side, f->none, 1);
    unruly_foreign_finish(f->device, side);
    assert_int_equal(first_word(&t[0]), 3 * 36 + 1);
    assert_ok(pk_synchronize(f->context));
    assert_int_equal(first_word(&t[1]), 38);
    tensor_free(f, &t[0]);
    tensor_free(f, &t[1]);
}

static void unfit_argument_is_refused_as_its_array_would_be(void **state)
{
    fixture *f = *state;
    tensor t;
    tensor_allocate(f, 4, &t);
#define assert_unfit(change, status, fragment)                                                     \
    do {                                                                                           \
        tensor bad = t;                                                                            \
        bad.managed.change;                                                                        \
        assert_fails(launch_as_argument(f->mix, &bad, NULL, f->none, 0), status, fragment);        \
        assert_false(is_kept(&bad));                                                               \
    } while (0)
    assert_unfit(major = 2, PK_ERR_UNSUPPORTED, "DLPack 2.0");
    assert_unfit(flags = DLPACK_READ_ONLY, PK_ERR_VALUE, "read-only");
    assert_unfit(tensor.device_id = 1, PK_ERR_UNSUPPORTED, "parameter 1");
    assert_unfit(tensor.byte_offset = 2, PK_ERR_VALUE, "multiple of its element size");
    assert_unfit(tensor.data = NULL, PK_ERR_VALUE, "NULL");
    assert_unfit(tensor.strides = &(int64_t){2}, PK_ERR_VALUE, "strided");
    pk_tensor unsized = {0, &t.managed};
    assert_fails(mix_launch(f->mix, pk_tensor_value(&unsized), f->none, f->none, 0, 0),
                 PK_ERR_VALUE, "`size`");
    assert_false(pk_takes_tensors(f->mix));
    assert_int_equal(fixture_stat(f, "launches"), 0);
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
        fixture_test(launches_on_the_default_stream_get_events_only_when_needed),
        fixture_test(unfit_argument_is_refused_as_its_array_would_be),
        fixture_test(exported_memory_is_reused_only_after_the_partners_work),
        fixture_test(large_copies_are_fenced_too),
        fixture_test(export_outlives_its_context),
        fixture_test(deleter_may_close_the_context),
        cmocka_unit_test(export_during_an_element_access_is_honoured),
        fixture_test(refused_tensor_stays_with_its_caller),
    };
    const struct CMUnitTest launches[] = {
        cmocka_unit_test(launch_on_one_librarys_tensor_needs_no_fence),
        fixture_test(tensors_keep_order_when_every_stream_is_busy),
        fixture_test(finished_tensor_is_released_by_a_later_exchange),
        cmocka_unit_test(dropped_tensors_cannot_fill_the_device),
        fixture_test(tensor_is_kept_until_its_last_launch_ends),
        fixture_test(launch_on_a_tensor_keeps_order_with_an_import_of_it),
        fixture_test(launch_on_a_tensor_is_recorded_and_blamed_for_its_fault),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    failures += cmocka_run_group_tests_name("tensors as arguments", launches, NULL, NULL);
    passes_arrays = true;
    return failures + cmocka_run_group_tests_name("imported tensors", launches, NULL, NULL);
}
