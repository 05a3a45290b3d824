/* module.c: lays out and initialises a module's variables, and compiles its kernels. */
#include "backend/cpu/module.h"

#include "backend/cpu/jit/prelude.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MAX_GLOBALS (UINT64_C(1) << 40)

struct cpu_module {
    ptx_module *ptx;
    native_builder *builder;
    u64 *offsets;         /* of variables, by symbol id */
    cpu_kernel **kernels; /* by symbol id */
    char *globals;
    u64 globals_size;
    pthread_mutex_t lock; /* guards `kernels` */
};

static bool is_stored(const ptx_symbol *s)
{
    return (s->kind == PTX_GLOBAL || s->kind == PTX_CONST) && !s->is_extern;
}

/* Evaluates an initialiser: a number, an address, generic(address), a sum, or mask(address), which
 * picks one byte of the address. */
static u64 evaluate(const cpu_module *m, const ptx_operand *o, u32 size)
{
    switch (o->kind) {
    case PTX_NAME:
        if (o->symbol && translate_is_function(o->symbol))
            return translate_function_address(o->symbol);
        return o->symbol && is_stored(o->symbol) ? (uintptr_t)m->globals + m->offsets[o->symbol->id]
                                                 : 0;
    case PTX_SUM:
        return evaluate(m, o->items, size) + evaluate(m, o->items->next, size);
    case PTX_LIST:
        return o->items ? evaluate(m, o->items, size) : 0;
    case PTX_APPLY: {
        u64 value = evaluate(m, o->items->next, size), mask = o->items->bits;
        return mask ? (value & mask) >> __builtin_ctzll(mask) : value;
    }
    default:
        return translate_literal(o, size * 8);
    }
}

static pk_status initialise(cpu_module *m, const ptx_symbol *v, const ptx_operand *o, u64 *used)
{
    if (o->kind == PTX_VECTOR) {
        for (const ptx_operand *item = o->items; item; item = item->next)
            TRY(initialise(m, v, item, used));
        return PK_OK;
    }
    if (*used + v->element_size > v->size)
        return error_set(PK_ERR_COMPILE, "PTX line %d: '%s' has more values than elements", v->line,
                         v->name);
    u64 value = evaluate(m, o, v->element_size);
    memcpy(m->globals + m->offsets[v->id] + *used, &value,
           v->element_size < sizeof value ? v->element_size : sizeof value);
    *used += v->element_size;
    return PK_OK;
}

static pk_status create_variables(cpu_module *m)
{
    for (const ptx_symbol *v = m->ptx->symbols; v; v = v->next) {
        if (!is_stored(v))
            continue;
        m->offsets[v->id] = cpu_align(m->globals_size, v->alignment);
        m->globals_size = m->offsets[v->id] + (v->size ? v->size : 1);
        if (m->globals_size > MAX_GLOBALS)
            return error_set(PK_ERR_MEMORY, "the variable '%s' is too large", v->name);
    }
    if (!m->globals_size)
        return PK_OK;
    void *pages =
        mmap(NULL, m->globals_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return error_set(PK_ERR_MEMORY, "out of device memory for %zu bytes of module variables",
                         (size_t)m->globals_size);
    m->globals = pages;
    for (const ptx_symbol *v = m->ptx->symbols; v; v = v->next)
        if (is_stored(v) && v->initializer)
            TRY(initialise(m, v, v->initializer, &(u64){0}));
    return PK_OK;
}

static pk_status load(cpu_module *m, const char *ptx)
{
    ptx_error error;
    if (!(m->ptx = ptx_read(ptx, &error)))
        return error.out_of_memory
                   ? error_no_memory()
                   : error_set(PK_ERR_COMPILE, "PTX line %d: %s", error.line, error.message);
    m->offsets = calloc(m->ptx->symbol_count + 1, sizeof *m->offsets);
    m->kernels = calloc(m->ptx->symbol_count + 1, sizeof(cpu_kernel *));
    return m->offsets && m->kernels ? create_variables(m) : error_no_memory();
}

pk_status cpu_module_load(const char *ptx, native_builder *builder, cpu_module **out)
{
    cpu_module *m = *out = malloc(sizeof *m);
    if (!m)
        return error_no_memory();
    *m = (cpu_module){.builder = builder, .lock = PTHREAD_MUTEX_INITIALIZER};
    pk_status status = load(m, ptx);
    if (status != PK_OK) {
        cpu_module_free(m);
        *out = NULL;
    }
    return status;
}

static void kernel_free(cpu_kernel *kernel)
{
    if (!kernel)
        return;
    native_free(&kernel->native);
    jit_free(kernel->code);
    translate_free_layout(&kernel->layout);
    free(kernel);
}

void cpu_module_free(cpu_module *m)
{
    if (!m)
        return;
    for (size_t id = 0; m->kernels && id < m->ptx->symbol_count; id++)
        kernel_free(m->kernels[id]);
    if (m->globals)
        munmap(m->globals, m->globals_size);
    free(m->kernels);
    free(m->offsets);
    ptx_free(m->ptx);
    pthread_mutex_destroy(&m->lock);
    free(m);
}

pk_status cpu_module_variable(const cpu_module *m, const char *name, u64 *address, size_t *size)
{
    const ptx_symbol *v = ptx_find(m->ptx, name);
    if (!v || !is_stored(v))
        return error_set(PK_ERR_NAME, "the module has no variable named '%s'", name);
    *address = (uintptr_t)m->globals + m->offsets[v->id];
    *size = v->size;
    return PK_OK;
}

static u32 thread_limit(const ptx_symbol *entry)
{
    const u32 *size = entry->rules.block[0] ? entry->rules.block : entry->max_threads;
    double threads = (double)size[0] * size[1] * size[2];
    return threads > 0 && threads < MAX_BLOCK_THREADS ? (u32)threads : MAX_BLOCK_THREADS;
}

static pk_status make_code(cpu_kernel *kernel)
{
    native_code *native = &kernel->native;
    if (native->builder->options->cpu_compiler == CPU_COMPILER_SYSTEM)
        return native_compile(native);
    TRY(prelude_compile_with_libtcc(text_string(&native->source), &kernel->code));
    native->entry = (cpu_entry)jit_find(kernel->code, TRANSLATED_ENTRY);
    return PK_OK;
}

static pk_status compile(const cpu_module *m, const ptx_symbol *entry, const char *name,
                         cpu_kernel **out)
{
    cpu_kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return error_no_memory();
    *kernel = (cpu_kernel){.name = name,
                           .globals = (uintptr_t)m->globals,
                           .globals_size = m->globals_size,
                           .max_threads = thread_limit(entry),
                           .rules = &entry->rules};
    for (const ptx_symbol *p = entry->params; p; p = p->next)
        kernel->args_size = p->offset + p->size;

    text source = {0};
    bool watches_races = m->builder->options->check == CHECK_RACE;
    pk_status status =
        translate_kernel(m->ptx, entry, m->offsets, watches_races, &source, &kernel->layout);
    native_init(&kernel->native, m->builder, source);
    if (status == PK_OK)
        status = make_code(kernel);
    if (status != PK_OK) {
        kernel_free(kernel);
        return error_prefix(status, "kernel '%s': ", name);
    }
    *out = kernel;
    return PK_OK;
}

pk_status cpu_module_kernel(cpu_module *m, const char *symbol, const char *name, cpu_kernel **out)
{
    const ptx_symbol *entry = ptx_find(m->ptx, symbol);
    *out = NULL;
    if (!entry || entry->kind != PTX_ENTRY || !entry->has_body)
        return error_set(PK_ERR_NAME, "the module has no kernel named '%s'", symbol);
    pthread_mutex_lock(&m->lock);
    pk_status status =
        m->kernels[entry->id] ? PK_OK : compile(m, entry, name, &m->kernels[entry->id]);
    *out = m->kernels[entry->id];
    pthread_mutex_unlock(&m->lock);
    return status;
}
