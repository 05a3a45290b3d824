#include "support/mix_library.h"

#include "array/launch.h"
#include "kernel/launch.h"

#include <string.h>

enum { FIRST_WITH_CLUSTERS = 90 };

typedef struct {
    mix_arguments mix;
    backend *device;
    backend_function *function;
    const unsigned *workspace;
    mix_routine routine;
} routine_call;

static unsigned number_of(mix_routine routine)
{
    return routine == ROUTINE_WITH_WRITE ? 7 : 0;
}

static mix_arguments second_mix(const mix_arguments *first, const unsigned *number)
{
    return (mix_arguments){first->out, number, NULL, first->out_count, 1, .salt = 1};
}

void mix_routine_on_host(mix_routine routine, const mix_arguments *first)
{
    unsigned number = number_of(routine);
    mix_arguments second = second_mix(first, &number);
    mix_on_host(first);
    if (routine != ROUTINE_ONE_KERNEL)
        mix_on_host(&second);
}

static pk_status launch(const routine_call *c, backend_queue *queue, const mix_arguments *mix)
{
    uint8_t cluster = c->device->info.architecture >= FIRST_WITH_CLUSTERS && mix != &c->mix;
    backend_launch shape = {
        c->function, {1, 1, 1},
        {1, 1, 1},   .args_size = offsetof(mix_arguments, delay_ns) + sizeof mix->delay_ns,
        .args = mix, .cluster = {cluster, cluster, cluster}};
    return c->device->ops->launch(c->device, queue, &shape);
}

static pk_status run_routine(void *data, void *stream)
{
    const routine_call *c = data;
    if (!stream) {
        mix_routine_on_host(c->routine, &c->mix);
        return PK_OK;
    }
    if (c->routine == ROUTINE_ONE_KERNEL)
        return launch(c, stream, &c->mix);
    const backend_ops *ops = c->device->ops;
    unsigned number = number_of(c->routine);
    backend_ptr workspace = (uintptr_t)c->workspace;
    TRY(number ? ops->write(c->device, stream, workspace, &number, sizeof number)
               : ops->zero(c->device, stream, workspace, sizeof number));
    TRY(launch(c, stream, &c->mix));
    mix_arguments second = second_mix(&c->mix, c->workspace);
    return launch(c, stream, &second);
}

pk_status mix_routine_call(mix_routine routine, pk_value mix, pk_value out, pk_value a, pk_value b,
                           unsigned salt)
{
    const kernel *code = value_as(mix, &kernel_class);
    routine_call c;
    memset(&c, 0, sizeof c);
    c.device = code->kernels->scheduler->backend;
    c.function = code->function->function;
    c.routine = routine;
    c.mix.salt = salt;
    array_use uses[] = {{value_array(out), true, (void *)&c.mix.out},
                        {value_array(a), false, (void *)&c.mix.a},
                        {value_array(b), false, (void *)&c.mix.b}};
    c.mix.out_count = (int)uses[0].array->element_count;
    c.mix.a_count = (int)uses[1].array->element_count;
    c.mix.b_count = (int)uses[2].array->element_count;
    array_call_request request = {{run_routine, &c, sizeof c},
                                  uses,
                                  COUNT_OF(uses),
                                  routine == ROUTINE_ONE_KERNEL ? 0 : sizeof *c.workspace,
                                  (void *)&c.workspace,
                                  &code->function->scheduled};
    return array_call(code->kernels->arrays, &request, NULL);
}
