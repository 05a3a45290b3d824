/* jit.c: the only file that calls libtcc.
 *
 * Invariant: every call holds one global lock, because libtcc has global state. */
#include "backend/cpu/jit/jit.h"

#include "core/os/thread.h"
#include "core/text.h"

#include <libtcc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct jit_code {
    TCCState *state;
    text messages;
    void *image; /* NULL if libtcc allocated it */
    size_t image_size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static float unsigned_to_float(uint64_t value)
{
    return (float)value;
}

static double unsigned_to_double(uint64_t value)
{
    return (double)value;
}

static uint64_t float_to_unsigned(float value)
{
    return (uint64_t)value;
}

static uint64_t double_to_unsigned(double value)
{
    return (uint64_t)value;
}

/* Functions that tcc's code calls in tcc's run-time library, which may not be installed. */
static const jit_symbol compiler_support[] = {
    {"memset", (jit_function)memset},
    {"memcpy", (jit_function)memcpy},
    {"memmove", (jit_function)memmove},
    {"__floatundisf", (jit_function)unsigned_to_float},
    {"__floatundidf", (jit_function)unsigned_to_double},
    {"__fixunssfdi", (jit_function)float_to_unsigned},
    {"__fixunsdfdi", (jit_function)double_to_unsigned},
};

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* Hold the lock across fork(). Otherwise the child could inherit it locked by another thread. */
__attribute__((constructor)) static void survive_fork(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static void keep_message(void *messages, const char *message)
{
    text_format(messages, "\n%s", message);
    /* libtcc truncates long messages, and the cause comes last. */
    if (strstr(message, "In file included") && !strstr(message, "error: ") &&
        !strstr(message, "warning: "))
        text_add(messages, "...\nthe rest is cut off, as the includes nest too deep");
}

static void add_symbols(TCCState *state, const jit_symbol *symbols, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *address;
        memcpy(&address, &symbols[i].address, sizeof address);
        tcc_add_symbol(state, symbols[i].name, address);
    }
}

static void *map_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* libtcc exits the process if an allocation fails, so check first that there is ample memory. */
static bool has_memory_to_compile(const char *source)
{
    enum { BASE_BYTES = 8 << 20, BYTES_PER_CHARACTER = 16 };
    size_t size = BASE_BYTES + BYTES_PER_CHARACTER * strlen(source);
    void *probe = map_memory(size);
    return probe && munmap(probe, size) == 0;
}

static pk_status relocate(jit_code *code)
{
#ifdef TCC_RELOCATE_AUTO
    /* Allocate the image here, since a short source can need a huge one, and libtcc would exit. */
    int size = tcc_relocate(code->state, NULL);
    if (size < 0)
        return PK_ERR_COMPILE;
    code->image_size = (size_t)size + 1;
    if (!(code->image = map_memory(code->image_size)))
        return PK_ERR_MEMORY;
    return tcc_relocate(code->state, code->image) < 0 ? PK_ERR_COMPILE : PK_OK;
#else /* since 0.9.28 */
    return tcc_relocate(code->state) < 0 ? PK_ERR_COMPILE : PK_OK;
#endif
}

/* Sets no error message, because those are thread-local and this may run on another thread. */
static pk_status build(jit_code *code, const char *source, const jit_symbol *symbols, size_t count)
{
    TCCState *state = code->state = has_memory_to_compile(source) ? tcc_new() : NULL;
    if (!state)
        return PK_ERR_MEMORY;
    tcc_set_error_func(state, &code->messages, keep_message);
    tcc_set_options(state, "-nostdlib -nostdinc");
    if (tcc_set_output_type(state, TCC_OUTPUT_MEMORY) < 0 || tcc_compile_string(state, source) < 0)
        return PK_ERR_COMPILE;
    add_symbols(state, compiler_support, sizeof compiler_support / sizeof *compiler_support);
    add_symbols(state, symbols, count);
    return relocate(code);
}

typedef struct {
    jit_code *code;
    const char *source;
    const jit_symbol *symbols;
    size_t count;
    pk_status status;
} build_job;

static void *run_job(void *data)
{
    build_job *job = data;
    take_lock();
    job->status = build(job->code, job->source, job->symbols, job->count);
    drop_lock();
    return NULL;
}

pk_status jit_compile(const char *source, const jit_symbol *symbols, size_t count, jit_code **out)
{
    jit_code *code = *out = calloc(1, sizeof *code);
    if (!code)
        return error_no_memory();
    /* Use a thread with a large stack, because libtcc recurses as deeply as the source nests. */
    build_job job = {code, source, symbols, count};
    pthread_t thread;
    if (thread_start_deep(&thread, run_job, &job) == 0)
        pthread_join(thread, NULL);
    else
        run_job(&job);
    if (job.status == PK_OK && !code->messages.failed)
        return PK_OK;
    pk_status status =
        job.status == PK_ERR_MEMORY || code->messages.failed
            ? error_no_memory()
            : error_set(job.status, "the C compiler failed:%s", text_string(&code->messages));
    jit_free(code);
    *out = NULL;
    return error_if_kept(status);
}

const char *jit_warnings(const jit_code *code)
{
    return text_string(&code->messages);
}

jit_function jit_find(jit_code *code, const char *name)
{
    take_lock();
    void *address = tcc_get_symbol(code->state, name);
    drop_lock();
    jit_function function;
    memcpy(&function, &address, sizeof function);
    return function;
}

void jit_free(jit_code *code)
{
    if (!code)
        return;
    take_lock();
    if (code->state)
        tcc_delete(code->state);
    drop_lock();
    if (code->image)
        munmap(code->image, code->image_size);
    text_free(&code->messages);
    free(code);
}
