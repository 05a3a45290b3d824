/* program.c: loads a unit, and finds its functions and variables.
 *
 * A look-up may block, so it runs outside the lock. If two threads race, the first result is kept.
 */
#include "kernel/program.h"

#include "compile/dependent_launch.h"
#include "compile/image/image.h"
#include "compile/link/device_runtime.h"
#include "schedule/devices/topology.h"

#include <stdlib.h>
#include <string.h>

static void unload_modules(const scheduler *sched, program *self)
{
    for (unsigned i = 0; i < sched->device_count; i++) {
        if (self->modules[i])
            sched->backend->ops->module_unload(sched->devices[i], self->modules[i]);
        self->modules[i] = NULL;
    }
}

/* Loads on every device at once, so that no launch has to wait for a load. */
static pk_status load_modules(const scheduler *sched, const backend_image *image, program *self)
{
    for (unsigned i = 0; i < sched->device_count; i++) {
        backend_module *module = NULL;
        if (topology_owner(sched, i) == i)
            TRY(sched->backend->ops->module_load(sched->devices[i], image, &module));
        self->modules[i] = module;
    }
    return PK_OK;
}

static pk_status load_assembled(const scheduler *sched, const char *ptx, const text *library,
                                program *self)
{
    backend *device = sched->backend;
    TRY(device->ops->assemble(device, ptx, library->data, library->length, &self->assembled,
                              &self->assembled_size));
    return load_modules(sched, &(backend_image){NULL, self->assembled, self->assembled_size}, self);
}

static pk_status load_with_device_runtime(const scheduler *sched, program *self)
{
    text library = {0};
    pk_status status = device_runtime_read(self->code->ptx, &library);
    if (status == PK_OK)
        status = load_assembled(sched, self->code->ptx, &library, self);
    text_free(&library);
    return status;
}

/* Loads a unit that has only PTX, with a wait in each kernel. It is assembled first, since its
 * machine code must be checked. That goes through the driver's linker, which need not keep a
 * module's variables visible. */
static bool load_with_waits(const scheduler *sched, program *self)
{
    backend *device = sched->backend;
    if (!device->info.has_dependent_launch || self->code->cubin || self->code->variable_count)
        return false;
    text ptx = {0};
    error_pause();
    bool is_loaded = dependent_launch_rewrite_ptx(self->code->ptx, &ptx) && !ptx.failed &&
                     load_assembled(sched, ptx.data, &(text){0}, self) == PK_OK;
    error_resume();
    text_free(&ptx);
    if (!is_loaded) {
        unload_modules(sched, self);
        free(self->assembled);
        self->assembled = NULL;
    }
    return is_loaded;
}

/* A GPU may fill its cache of constants as a kernel starts, which is before the wait. */
static bool waits_first(const program *self, const unit_kernel *kernel)
{
    const unit *code = self->code;
    for (size_t i = 0; i < kernel->use_count; i++) {
        if (code->variables[kernel->uses[i].variable].is_constant)
            return false;
    }
    image_bytes loaded = self->assembled ? (image_bytes){self->assembled, self->assembled_size}
                                         : (image_bytes){code->cubin, code->cubin_size};
    return cubin_waits_first(loaded, kernel->symbol);
}

/* Few modules declare launch rules, so only those are parsed. The back end reports malformed PTX.
 */
static pk_status read_launch_rules(program *self)
{
    const char *ptx = self->code->ptx;
    if (!ptx || !(strstr(ptx, ".reqn") || strstr(ptx, ".explicitcluster") ||
                  strstr(ptx, ".maxclusterrank")))
        return PK_OK;
    ptx_error error;
    ptx_module *module = ptx_read(ptx, &error);
    if (!module)
        return error.out_of_memory ? error_no_memory() : PK_OK;
    for (size_t i = 0; i < self->code->kernel_count; i++) {
        const ptx_symbol *entry = ptx_find(module, self->code->kernels[i].symbol);
        if (entry)
            self->functions[i].rules = entry->rules;
    }
    ptx_free(module);
    return PK_OK;
}

pk_status program_load(const scheduler *sched, const unit *code, program *out)
{
    *out = (program){.code = code,
                     .functions = calloc(code->kernel_count + 1, sizeof *out->functions),
                     .variables = calloc(code->variable_count + 1, sizeof *out->variables),
                     .claims = calloc(code->variable_count + 1, sizeof *out->claims)};
    backend_image image = {code->ptx, code->cubin, code->cubin_size};
    pk_status status = out->functions && out->variables && out->claims ? read_launch_rules(out)
                                                                       : error_no_memory();
    if (status == PK_OK && sched->backend->info.runs_binaries && !code->cubin &&
        device_runtime_is_needed(code->ptx))
        status = load_with_device_runtime(sched, out);
    else if (status == PK_OK && !load_with_waits(sched, out))
        status = load_modules(sched, &image, out);
    if (status == PK_OK)
        return PK_OK;
    if (code->nvrtc_major)
        error_prepend("code compiled by NVRTC %d.%d: ", code->nvrtc_major, code->nvrtc_minor);
    unload_modules(sched, out);
    program_free(out);
    return status;
}

static pk_status find_on_all_devices(const scheduler *sched, const program *self,
                                     const char *symbol, program_function *out)
{
    for (unsigned i = sched->device_count; i-- > 0;) {
        TRY(sched->backend->ops->module_function(
            sched->devices[i], self->modules[topology_owner(sched, i)], symbol, out->scheduled.name,
            &out->scheduled.functions[i], &out->limits));
    }
    out->function = out->scheduled.functions[0];
    out->scheduled.has_clusters = out->limits.has_clusters;
    out->scheduled.may_refuse_shapes = out->limits.has_clusters || !self->code->ptx;
    return PK_OK;
}

pk_status program_find_function(scheduler *sched, program *self, size_t index,
                                program_function **out)
{
    const unit_kernel *wanted = &self->code->kernels[index];
    program_function *slot = *out = &self->functions[index];
    TRY(sched_lock_if_open(sched));
    pk_status status = PK_OK;
    if (wanted->uses_device_runtime && !sched->backend->info.runs_binaries) {
        status = error_set(PK_ERR_UNSUPPORTED,
                           "kernel '%s' launches kernels, or calls the CUDA runtime otherwise, and "
                           "only a GPU can do that, not the CPU back end",
                           wanted->name);
    } else if (!slot->function) {
        program_function found = {.rules = slot->rules, .scheduled.name = wanted->name};
        found.scheduled.has_children = wanted->uses_device_runtime;
        found.scheduled.waits_first = waits_first(self, wanted);
        unsigned round = 0;
        do {
            void *token = sched_begin_wait(sched);
            status = find_on_all_devices(sched, self, wanted->symbol, &found);
            sched_end_wait(sched, token);
        } while (sched_should_retry(sched, &status, &round));
        if (status == PK_OK && !slot->function)
            *slot = found;
    }
    sched_unlock(sched);
    return status;
}

/* The assembler may hide or drop a variable that is private to the code. */
static pk_status make_variable(backend *device, array_context *arrays, const program *self,
                               const unit_variable *wanted, program_variable *out)
{
    backend_ptr address = 0;
    size_t size = 0;
    pk_status status = PK_ERR_NAME;
    if (device->ops->module_variable)
        status =
            device->ops->module_variable(device, self->modules[0], wanted->symbol, &address, &size);
    if (status != PK_OK && status != PK_ERR_NAME)
        return status;
    out->has_address = status == PK_OK && size >= wanted->size;
    if (out->has_address)
        return array_over_device(arrays, address, wanted->element, wanted->shape, wanted->rank,
                                 &out->array);
    /* A placeholder address, which no real memory and no other variable has. */
    const backend_ptr nowhere =
        (uintptr_t)&self->variables[wanted - self->code->variables] | UINT64_C(1) << 63;
    return array_over_device(arrays, nowhere, PK_TYPE_UINT8, &(int64_t){1}, 1, &out->array);
}

pk_status program_find_variable(scheduler *sched, array_context *arrays, program *self,
                                size_t index, program_variable *out)
{
    program_variable *slot = &self->variables[index], made = {0};
    TRY(sched_lock_if_open(sched));
    pk_status status = PK_OK;
    if (slot->array.tag == PK_NIL) {
        void *token = sched_begin_wait(sched);
        status = make_variable(sched->backend, arrays, self, &self->code->variables[index], &made);
        sched_end_wait(sched, token);
    }
    if (status == PK_OK && slot->array.tag == PK_NIL) {
        *slot = made;
        made.array = pk_nil();
    }
    if (status == PK_OK) {
        *out = *slot;
        object_retain(out->array.as.object);
    }
    sched_unlock(sched);
    pk_release(made.array);
    return status;
}

bool program_retire(scheduler *sched, program *self)
{
    for (size_t i = 0; self->code && i < self->code->kernel_count; i++) {
        if (!sched_forget_kernel(sched, &self->functions[i].scheduled))
            return false;
    }
    for (size_t i = 0; self->code && i < self->code->variable_count; i++) {
        const array *variable = value_array(self->variables[i].array);
        if (variable && !array_variable_is_idle(variable))
            return false;
    }
    return true;
}

static bool is_captured(const program *self)
{
    for (size_t i = 0; i < self->code->kernel_count; i++) {
        if (self->functions[i].scheduled.is_captured)
            return true;
    }
    return false;
}

void program_unload(const scheduler *sched, program *self)
{
    if (!self->modules[0])
        return;
    for (size_t i = 0; i < self->code->variable_count; i++)
        array_end_variable(self->variables[i].array);
    if (is_captured(self)) /* The other library's graph may outlive the context. */
        self->modules[0] = NULL;
    unload_modules(sched, self);
}

void program_free(program *self)
{
    free(self->functions);
    free(self->variables);
    free(self->claims);
    free(self->assembled);
    *self = (program){0};
}
