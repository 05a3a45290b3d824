/* launch.c: configures a launch, packs its arguments and queues it.
 *
 * Invariant: nothing is queued until the shape and every argument have passed.
 * This path is hot: it allocates only for huge parameter lists, and takes no lock
 * of its own unless the kernel syncs its grid or has clusters. */
#include "kernel/launch.h"

#include "core/sized.h"
#include "kernel/argument.h"
#include "kernel/launch_shape.h"
#include "kernel/recipe.h"

#include <stdlib.h>
#include <string.h>

/* ---- Arguments ---- */

static pk_status blame_kernel(const kernel *self, pk_status status)
{
    return error_prefix(status, "kernel '%s': ", self->code.name);
}

static pk_status blame_parameter(const kernel *self, size_t index, pk_status status)
{
    const parameter *p = &self->code.parameters.items[index];
    return error_prefix(status, "kernel '%s', parameter %zu (%s %s): ", self->code.name, index + 1,
                        p->type, p->name);
}

static pk_status refuse_count(const kernel *self, size_t count)
{
    text list = {0};
    parameters_describe(&self->code.parameters, &list);
    error_format("kernel '%s' takes %zu argument%s (%s), not %zu", self->code.name,
                 self->code.parameters.count, self->code.parameters.count == 1 ? "" : "s",
                 text_string(&list), count);
    text_free(&list);
    return PK_ERR_TYPE;
}

/* The variables come first among the uses. */
static pk_status blame_use(const kernel *self, const array_use *uses, size_t culprit,
                           pk_status status)
{
    const array_use *use = &uses[culprit];
    if (use->is_nested && strcmp(use->name, self->code.parameters.items[use->number - 1].name) != 0)
        error_prepend("%.200s: ", use->name);
    if (culprit >= self->code.use_count)
        return blame_parameter(self, use->number - 1U, status);
    return error_prefix(status, "kernel '%s', variable '%s': ", self->code.name,
                        self->program->code->variables[self->code.uses[culprit].variable].name);
}

/* Code with no PTX cannot be analysed. If it writes an array that can hold addresses, assume that
 * it stores the address of every argument. What it stores in a list is lost with the launch. */
static void guess_accesses(array_use *uses, size_t count)
{
    bool can_store = false;
    for (size_t i = 0; i < count; i++)
        can_store |= uses[i].writes && !uses[i].contents && array_use_suits_addresses(&uses[i]);
    for (size_t i = 0; i < count; i++) {
        if (uses[i].encoder && !uses[i].writes) /* a texture, which no kernel can write */
            continue;
        uses[i].is_marked_const = !uses[i].writes && uses[i].number;
        uses[i].escapes |= can_store && uses[i].number;
    }
}

static bool has_foreign_address(const kernel *self, const unsigned char *bytes, size_t size)
{
    uint64_t word = 0;
    for (size_t at = 0; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if (array_context_is_foreign(self->kernels->arrays, word))
            return true;
    }
    return false;
}

static bool is_given_foreign_address(const kernel *self, const array_launch_request *request)
{
    for (size_t i = 0; i < self->code.parameters.count; i++) {
        const parameter *p = &self->code.parameters.items[i];
        if (p->kind != PARAMETER_POINTER &&
            has_foreign_address(self, (const unsigned char *)request->launch->args + p->offset,
                                p->size))
            return true;
    }
    for (const array_use *use = request->uses; use < request->uses + request->use_count; use++)
        if (use->contents && has_foreign_address(self, use->contents, use->array->element_count))
            return true;
    return false;
}

/* An address does not tell which library owns it, so the launch is ordered with every library that
 * the host knows. If an argument holds such an address, it is also ordered with the default stream,
 * which covers the libraries that the host does not know. */
static pk_status find_foreign_streams(const kernel *self, array_launch_request *request,
                                      void *streams[ARRAY_MAX_FOREIGN_STREAMS])
{
    const pk_hooks *hooks = self->kernels->scheduler->hooks;
    bool is_given = is_given_foreign_address(self, request);
    bool may_reach = is_given || !request->is_opaque;
    for (size_t i = 0; i < request->use_count; i++)
        may_reach |= array_use_suits_addresses(&request->uses[i]);
    request->spares_unknown_memory &= !may_reach;
    size_t first = request->foreign_count;
    size_t count = may_reach && hooks->current_streams ? ARRAY_MAX_FOREIGN_STREAMS - 1 - first : 0;
    if (count)
        TRY(hooks->current_streams(hooks->user, streams + first, &count));
    if (is_given)
        streams[first + count++] = NULL;
    request->foreign_streams = streams;
    request->foreign_count += count;
    request->reaches_foreign_memory = count > 0;
    return PK_OK;
}

void launch_add_variables(const kernel *self, const unit_kernel *code, packer *packed)
{
    for (size_t i = 0; i < code->use_count; i++)
        packer_add_use(packed, (array_use){value_array(self->variables[i]), code->uses[i].writes,
                                           NULL, code->uses[i].escapes, .takes_any_type = true});
}

static pk_status pack(const kernel *self, const pk_value *args, packer *packed)
{
    launch_add_variables(self, &self->code, packed);
    for (size_t i = 0; i < self->code.parameters.count; i++) {
        const parameter *p = &self->code.parameters.items[i];
        array *given = NULL;
        if (args[i].tag == PK_TENSOR)
            continue;
        pk_status status = p->kind == PARAMETER_POINTER
                               ? argument_array(p, args[i], &given)
                               : argument_store(p, args[i], packer_argument(packed, i));
        if (status != PK_OK)
            return blame_parameter(self, i, status);
        if (given)
            packer_add_array(packed, i, given)->takes_any_type = p->array_types == EVERY_TYPE;
    }
    return PK_OK;
}

static void add_tensors(const launch_setting *setting, packer *packed, void **streams)
{
    for (const array_tensor *t = setting->tensors; t < setting->tensors + setting->tensor_count;
         t++)
        memcpy(packer_argument(packed, t->index), &t->addresses.begin, sizeof t->addresses.begin);
    streams[0] = setting->tensors->given->stream;
    packed->request.tensors = setting->tensors;
    packed->request.tensor_count = setting->tensor_count;
    packed->request.foreign_streams = streams;
    packed->request.foreign_count = 1;
}

pk_status launch_submit(const kernel *self, const launch_setting *setting, packer *packed)
{
    void **streams = packed->foreign_streams;
    packed->launch.is_cooperative = self->code.syncs_grid;
    packed->launch.arg_offsets = self->offsets;
    packed->launch.arg_count = (uint32_t)self->code.parameters.count;
    array_launch_request *request = &packed->request;
    request->may_overrun = true;
    request->is_opaque = !self->program->code->ptx;
    request->stream = setting->stream ? &setting->stream->order : NULL;
    if (setting->tensor_count)
        add_tensors(setting, packed, streams);
    if (request->is_opaque)
        guess_accesses(packed->uses, request->use_count);
    if (!request->stays_in_arguments && !self->kernels->device.is_host_memory)
        TRY(find_foreign_streams(self, request, streams));

    size_t culprit = request->use_count;
    pk_status status = array_launch(self->kernels->arrays, request, &culprit);
    if (status != PK_OK && culprit < request->use_count)
        return blame_use(self, packed->uses, culprit, status);
    /* A fault comes from earlier work, and its message already names the kernels. */
    return status == PK_OK || status == PK_ERR_FAULT ? status : blame_kernel(self, status);
}

pk_status launch_queue(kernel *self, const launch_setting *setting, const pk_value *args)
{
    packer packed;
    TRY(packer_begin(&packed, &self->code, self->function, &setting->shape));
    pk_status status = pack(self, args, &packed);
    if (status == PK_OK)
        status = launch_submit(self, setting, &packed);
    packer_end(&packed);
    return status;
}

static pk_status run(kernel *self, const launch_setting *setting, const pk_value *args,
                     size_t count)
{
    /* As under GrCUDA, a launch counts even if its arguments are refused. */
    atomic_fetch_add_explicit(&self->launch_count, 1, memory_order_relaxed);
    if (count != self->code.parameters.count)
        return refuse_count(self, count);
    size_t at = 0;
    while (at < count && (args[at].tag < PK_TENSOR || args[at].tag == PK_ARRAY))
        at++;
    if (at == count)
        return launch_queue(self, setting, args);
    pk_status status = launch_with_tensors(self, setting, args, &at);
    return at < count ? blame_parameter(self, at, status) : status;
}

pk_status pk_launch(pk_value value, const pk_launch_config *config, const pk_value *args,
                    size_t count)
{
    kernel *self = value_as(value, &kernel_class);
    if (!self)
        return error_set(PK_ERR_TYPE, "pk_launch needs a kernel, not a value of type %s",
                         value_kind(value));
    pk_launch_config given;
    TRY(sized_read(&given, sizeof given, config, SIZE_THROUGH(pk_launch_config, shared_bytes),
                   "pk_launch_config"));
    if (!given.grid[2] || !given.block[2])
        return blame_kernel(self, error_set(PK_ERR_VALUE,
                                            "the %s's z size is 0: set the unused dimensions of "
                                            "pk_launch_config, y and z, to 1",
                                            given.grid[2] ? "block" : "grid"));
    launch_setting setting = {.shape.shared_bytes = given.shared_bytes};
    memcpy(setting.shape.grid, given.grid, sizeof given.grid);
    memcpy(setting.shape.block, given.block, sizeof given.block);
    pk_status status = shape_check(self, given.cluster, &setting.shape);
    return status == PK_OK ? run(self, &setting, args, count) : blame_kernel(self, status);
}

/* ---- Configured kernels ---- */

typedef struct {
    pk_object base;
    kernel *kernel;
    launch_setting setting;
} configured_kernel;

static void configured_destroy(pk_object *object)
{
    configured_kernel *self = (configured_kernel *)object;
    if (self->setting.stream)
        object_release(&self->setting.stream->base);
    object_release(&self->kernel->base);
    free(object);
}

static pk_status check_stream(const kernel *self, const user_stream *stream)
{
    pk_status status = user_stream_check(stream, self->kernels->scheduler);
    return status == PK_OK ? PK_OK : blame_kernel(self, status);
}

static pk_status configured_call(pk_object *object, const pk_value *args, size_t count,
                                 pk_value *out)
{
    configured_kernel *self = (configured_kernel *)object;
    if (self->setting.stream)
        TRY(check_stream(self->kernel, self->setting.stream));
    TRY(run(self->kernel, &self->setting, args, count));
    object_retain(object);
    *out = value_of(PK_OBJECT, object);
    return PK_OK;
}

static pk_status configured_describe(pk_object *object, text *out)
{
    const configured_kernel *self = (configured_kernel *)object;
    const backend_launch *shape = &self->setting.shape;
    const uint32_t *grid = shape->grid, *block = shape->block;
    text_format(out, "kernel %s<<<(%u, %u, %u), (%u, %u, %u), %u>>>", self->kernel->code.name,
                grid[0], grid[1], grid[2], block[0], block[1], block[2], shape->shared_bytes);
    if (shape->cluster[0])
        text_format(out, " in clusters of (%u, %u, %u)", shape->cluster[0], shape->cluster[1],
                    shape->cluster[2]);
    return PK_OK;
}

static pk_status configured_member(pk_object *object, const char *name, pk_value *out)
{
    const configured_kernel *self = (configured_kernel *)object;
    if (strcmp(name, RECIPE_MEMBER) != 0)
        return value_no_member(object, name);
    if (self->setting.stream)
        return error_set(
            PK_ERR_UNSUPPORTED,
            "its stream belongs to this context; configure the kernel where it is to run");
    return recipe_record_of_launch(value_of(PK_OBJECT, self->kernel), &self->setting.shape, out);
}

static const object_class configured_class = {
    .name = "configured kernel",
    .destroy = configured_destroy,
    .member = configured_member,
    .call = configured_call,
    .describe = configured_describe,
};

bool pk_takes_tensors(pk_value callee)
{
    return value_as(callee, &configured_class) != NULL;
}

pk_status launch_configure(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    kernel *self = (kernel *)object;
    TRY(kernel_context_check_open(self->kernels));
    pk_value keywords = count > 2 && args[count - 1].tag == PK_RECORD ? args[--count] : pk_nil();
    launch_setting setting = {.stream = count > 2 ? user_stream_of(args[count - 1]) : NULL};
    if (setting.stream)
        TRY(check_stream(self, setting.stream));
    pk_status status =
        shape_read(self, args, count - (setting.stream != NULL), keywords, &setting.shape);
    if (status != PK_OK)
        return blame_kernel(self, status);
    configured_kernel *configured = object_new(&configured_class, sizeof *configured);
    if (!configured)
        return PK_ERR_MEMORY;
    object_retain(object);
    configured->kernel = self;
    configured->setting = setting;
    if (setting.stream)
        object_retain(&setting.stream->base);
    *out = value_of(PK_OBJECT, configured);
    return PK_OK;
}
