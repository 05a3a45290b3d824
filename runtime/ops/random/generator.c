/* generator.c: the seeds of a context, and generator objects, whose methods are those of random. */
#include "ops/random/generator.h"

#include "core/element.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
    pk_object base;
    ops *ops;
    _Atomic uint64_t next_seed;
} generator;

typedef struct {
    pk_object base; /* its owner is the generator */
    const function_def *def;
} method;

static const object_class generator_class;

/* ---- Seeds ---- */

void generator_philox(uint64_t seed, uint64_t block, uint32_t attempt, uint64_t out[2])
{
    uint32_t k0 = (uint32_t)seed, k1 = (uint32_t)(seed >> 32);
    out[0] = block;
    out[1] = attempt;
    for (int round = 0; round < 10; round++, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
        uint64_t p0 = 0xD2511F53ULL * (uint32_t)out[0], p1 = 0xCD9E8D57ULL * (uint32_t)out[1];
        out[0] = p1 << 32 | ((p1 ^ out[0]) >> 32 ^ k0);
        out[1] = p0 << 32 | ((p0 ^ out[1]) >> 32 ^ k1);
    }
}

static pk_status read_seed(pk_value given, uint64_t *out)
{
    pk_status status = element_store(PK_TYPE_UINT64, given, out);
    return status == PK_OK ? PK_OK : error_prefix(status, "the seed: ");
}

/* No state is kept, so a forked process cannot repeat its parent's draws. */
static pk_status ask_host(const pk_hooks *hooks, uint64_t *out)
{
    if (hooks->random_seed)
        return hooks->random_seed(hooks->user, out);
    if (getentropy(out, sizeof *out) != 0)
        return error_set(PK_ERR_IO, "the system gave no seed: %s", strerror(errno));
    return PK_OK;
}

uint64_t generator_seed(op_call *c, pk_value given)
{
    uint64_t seed = 0;
    generator *stream =
        given.tag == PK_NIL ? (generator *)c->generator : value_as(given, &generator_class);
    if (call_ok(c) && stream)
        seed = stream->next_seed++;
    else if (given.tag != PK_NIL)
        (void)ATTEMPT(c, read_seed(given, &seed));
    else if (call_ok(c) && c->ops->is_seeded)
        seed = c->ops->next_seed++;
    else
        (void)ATTEMPT(c, ask_host(c->ops->kernels->scheduler->hooks, &seed));
    return seed;
}

/* Scrambles a number or a sequence of them, so that the counters of seeds 1 and 2 lie far apart. */
static uint64_t first_seed(op_call *c, pk_value given)
{
    size_t count = 1;
    const pk_value *parts = pk_traits(given) & PK_SEQUENCE ? call_items(c, given, &count) : &given;
    uint64_t words[2] = {0};
    for (size_t i = 0; i < count; i++)
        generator_philox(generator_seed(c, parts[i]), words[0], UINT32_MAX, words);
    return words[0];
}

static pk_value seed(op_call *c, const pk_value *args)
{
    generator *own = (generator *)c->generator;
    bool is_given = args[0].tag != PK_NIL;
    uint64_t first = 0;
    if (is_given)
        first = first_seed(c, args[0]);
    else if (own)
        (void)ATTEMPT(c, ask_host(c->ops->kernels->scheduler->hooks, &first));
    if (call_ok(c) && own) {
        own->next_seed = first;
    } else if (call_ok(c)) {
        c->ops->next_seed = first;
        c->ops->is_seeded = is_given;
    }
    return pk_nil();
}

/* ---- Objects ---- */

static pk_status call_method(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    ops *o = ((generator *)object->owner)->ops;
    TRY(kernel_context_check_open(o->kernels));
    return function_call_with(o, object->owner, ((method *)object)->def, args, count, out);
}

static pk_status describe_method(pk_object *object, text *out)
{
    const function_def *f = ((method *)object)->def;
    text_format(out, "<function %s", f->name);
    function_describe_signature(f, 0, out);
    text_format(out, ": %s>", f->row->help);
    return PK_OK;
}

static const object_class method_class = {
    .name = "function", .call = call_method, .describe = describe_method};

static pk_status member(pk_object *object, const char *name, pk_value *out)
{
    const function_def *def = function_find("random", name);
    if (!def)
        return value_no_member(object, name);
    method *m = object_new_owned(&method_class, sizeof *m, object);
    if (!m)
        return PK_ERR_MEMORY;
    m->def = def;
    *out = value_of(PK_OBJECT, m);
    return PK_OK;
}

static pk_status member_names(pk_object *object, pk_value *out)
{
    (void)object;
    return function_member_names("random", out);
}

static const object_class generator_class = {
    .name = "generator", .member = member, .member_names = member_names};

static pk_value new_generator(op_call *c, const pk_value *args)
{
    if (value_as(args[0], &generator_class))
        return args[0];
    uint64_t first = first_seed(c, args[0]);
    generator *g = object_new_owned(&generator_class, sizeof *g, c->ops->kernels->scheduler->owner);
    if (!g)
        return call_fail(c, PK_ERR_MEMORY, "out of memory");
    g->ops = c->ops;
    g->next_seed = first;
    return call_keep(c, value_of(PK_OBJECT, g));
}

const function_row generator_functions[] = {
    {"random.seed", "seed=nil", "makes the later draws repeatable", seed},
    {"random.default_rng|random.RandomState|random.Generator", "seed=nil",
     "makes a generator, whose methods are the functions of random", new_generator},
    {NULL},
};
