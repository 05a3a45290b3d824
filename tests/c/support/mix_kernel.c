#include "support/mix_kernel.h"

#include "abi/dlpack.h"
#include "support/check.h"

#include <string.h>

/* Up to 48 indices, spread from the first to the last. */
#define SAMPLES(count) ((count) < 48 ? (count) : 48)
#define SAMPLE(i, count) ((count) <= 48 ? (i) : (int)((long long)(i) * ((count)-1) / 47))

#define MIX_BODY                                                                                   \
    unsigned sum = salt;                                                                           \
    for (int i = 0; i < SAMPLES(a_count); i++)                                                     \
        sum = sum * 31 + a[SAMPLE(i, a_count)];                                                    \
    for (int i = 0; i < SAMPLES(b_count); i++)                                                     \
        sum = sum * 37 + b[SAMPLE(i, b_count)];                                                    \
    for (int i = 0; i < SAMPLES(out_count); i++)                                                   \
        out[SAMPLE(i, out_count)] = out[SAMPLE(i, out_count)] * (salt % 2 * 3) + sum++;

#define PARAMETERS                                                                                 \
    unsigned *out, const unsigned *a, const unsigned *b, int out_count, int a_count, int b_count,  \
        unsigned salt

#define QUOTE(...) #__VA_ARGS__
#define SOURCE(...) QUOTE(__VA_ARGS__)

/* clang-format off */
static const char source[] =
    "__device__ unsigned long long now() {\n"
    "    unsigned long long ns;\n"
    "    asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(ns) :: \"memory\");\n"
    "    return ns;\n"
    "}\n"
    "__device__ void mix_on_cluster_of(unsigned blocks, " SOURCE(PARAMETERS) ", unsigned delay_ns) {\n"
    "#if __CUDA_ARCH__ >= 900\n"
    "#define IN_PAIRS __cluster_dims__(2, 1, 1)\n"
    "    salt += __clusterSizeInBlocks() - blocks;\n"
    "#else\n"
    "#define IN_PAIRS\n"
    "#endif\n"
    "    if (delay_ns)\n"
    "        for (unsigned long long start = now(); now() - start < delay_ns;) {}\n"
    "    " SOURCE(MIX_BODY) "\n"
    "}\n"
    "#define ARGUMENTS out, a, b, out_count, a_count, b_count, salt, delay_ns\n"
    "extern \"C\" __global__ void mix(" SOURCE(PARAMETERS) ", unsigned delay_ns) {\n"
    "    mix_on_cluster_of(1, ARGUMENTS);\n"
    "}\n"
    "extern \"C\" __global__ void IN_PAIRS mix_in_pairs(" SOURCE(PARAMETERS) ", unsigned delay_ns) {\n"
    "    if (blockIdx.x == 0)\n"
    "        mix_on_cluster_of(2, ARGUMENTS);\n"
    "}\n"
    "struct Output { unsigned *to; const unsigned *from; };\n"
    "extern \"C\" __global__ void mix_in_tables(const Output *record, const unsigned *const *list,\n"
    "        const unsigned *unused, int out_count, int a_count, int b_count, unsigned salt,\n"
    "        unsigned delay_ns) {\n"
    "    mix_on_cluster_of(1, record->to, record->from, *list, out_count, a_count, b_count, salt,\n"
    "                      delay_ns);\n"
    "}\n"
    "extern \"C\" __global__ void crash(" SOURCE(PARAMETERS) ", unsigned delay_ns) {\n"
    "    *out = salt;\n"
    "    __trap();\n"
    "}\n";

static const char faulty_source[] =
    "extern \"C\" __global__ void stray(" SOURCE(PARAMETERS) ", unsigned delay_ns) {\n"
    "    out[-(1LL << 42)] = salt;\n"
    "}\n"
    "extern \"C\" __global__ void insist(" SOURCE(PARAMETERS) ", unsigned delay_ns) {\n"
    "    *out = salt;\n"
    "    assert(out_count < 0);\n"
    "}\n";
/* clang-format on */

static void mix(PARAMETERS)
{
    MIX_BODY
}

void mix_on_host(const mix_arguments *m)
{
    mix(m->out, m->a, m->b, m->out_count, m->a_count, m->b_count, m->salt);
}

bool mix_follow_tables(mix_arguments *m, bool (*is_memory)(void *, const void *, size_t),
                       void *data)
{
    void *record[2], *list[1];
    if (!is_memory(data, m->out, sizeof record) || !is_memory(data, m->a, sizeof list))
        return false;
    memcpy(record, m->out, sizeof record);
    memcpy(list, m->a, sizeof list);
    m->out = record[0];
    m->a = record[1];
    m->b = list[0];
    return (!m->out_count || is_memory(data, m->out, (size_t)m->out_count * sizeof *m->out)) &&
           (!m->a_count || is_memory(data, m->a, (size_t)m->a_count * sizeof *m->a)) &&
           (!m->b_count || is_memory(data, m->b, (size_t)m->b_count * sizeof *m->b));
}

bool mix_parameter(size_t index, size_t *offset, size_t *size)
{
    enum { POINTERS = 3, PARAMETER_COUNT = 8 };
    *size = index < POINTERS ? sizeof(void *) : sizeof(int);
    *offset = index * *size + (index < POINTERS ? 0 : POINTERS * (sizeof(void *) - sizeof(int)));
    return index < PARAMETER_COUNT;
}

bool mix_reads_any(const unsigned char *marks, int count)
{
    for (int i = 0; i < SAMPLES(count); i++) {
        if (marks[SAMPLE(i, count)])
            return true;
    }
    return false;
}

pk_value mix_build(pk_context *context, const char *name)
{
    const char *texts[] = {strstr(faulty_source, name) ? faulty_source : source, name,
                           MIX_SIGNATURE};
    pk_value buildkernel, args[3], kernel;
    for (int i = 0; i < 3; i++)
        assert_ok(pk_string(texts[i], strlen(texts[i]), &args[i]));
    assert_ok(pk_eval(context, "buildkernel", &buildkernel));
    assert_ok(pk_call(buildkernel, args, 3, &kernel));
    for (int i = 0; i < 3; i++)
        pk_release(args[i]);
    pk_release(buildkernel);
    return kernel;
}

static pk_value length_of(pk_value array)
{
    if (array.tag == PK_TENSOR)
        return pk_int(((const pk_tensor *)array.as.object)->tensor->tensor.shape[0]);
    int64_t length = 0;
    pk_length(array, &length);
    return pk_int(length);
}

pk_status mix_launch(pk_value kernel, pk_value out, pk_value a, pk_value b, unsigned salt,
                     unsigned delay_ns)
{
    return mix_launch_blocks(kernel, 1, out, a, b, salt, delay_ns);
}

pk_status mix_launch_blocks(pk_value kernel, uint32_t blocks, pk_value out, pk_value a, pk_value b,
                            unsigned salt, unsigned delay_ns)
{
    const pk_launch_config shape = {sizeof shape, {blocks, 1, 1}, {1, 1, 1}};
    pk_value args[] = {
        out, a, b, length_of(out), length_of(a), length_of(b), pk_int(salt), pk_int(delay_ns)};
    return pk_launch(kernel, &shape, args, sizeof args / sizeof *args);
}

pk_status mix_launch_in_tables(pk_value kernel, pk_value out, pk_value a, pk_value b, unsigned salt,
                               unsigned delay_ns)
{
    const pk_launch_config shape = {sizeof shape, {1, 1, 1}, {1, 1, 1}};
    pk_value args[] = {pk_nil(),     pk_nil(),     pk_nil(),     length_of(out),
                       length_of(a), length_of(b), pk_int(salt), pk_int(delay_ns)};
    assert_ok(pk_record((const char *[]){"from", "to"}, (pk_value[]){a, out}, 2, &args[0]));
    assert_ok(pk_list(&b, 1, &args[1]));
    pk_status status = pk_launch(kernel, &shape, args, sizeof args / sizeof *args);
    pk_release(args[0]);
    pk_release(args[1]);
    return status;
}
