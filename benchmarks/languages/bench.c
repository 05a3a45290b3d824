/* bench.c: what launches, elements and copies cost from C. See docs/internals/benchmarks.md. */
#include <polykern.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

static pk_context *context;
static pk_value bump;

static void must(pk_status status)
{
    if (status == PK_OK)
        return;
    fprintf(stderr, "%s\n", pk_last_error());
    exit(EXIT_FAILURE);
}

static void check(const char *measure, double actual, int64_t expected)
{
    if (actual == (double)expected)
        return;
    fprintf(stderr, "%s: got %.17g, not %.17g\n", measure, actual, (double)expected);
    exit(EXIT_FAILURE);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void report(const char *measure, double start)
{
    printf("%s %.9f\n", measure, now() - start);
}

static pk_value doubles(int64_t count)
{
    pk_value x;
    must(pk_array_new(context, PK_TYPE_FLOAT64, &count, 1, PK_ORDER_C, &x));
    return x;
}

static double element(pk_value x, int64_t index)
{
    pk_value item;
    must(pk_array_get(x, &index, 1, &item));
    return item.as.f;
}

static void launch_and_wait(pk_value x, int64_t launches)
{
    static const pk_launch_config config = {sizeof config, {1, 1, 1}, {32, 1, 1}};
    while (launches--)
        must(pk_launch(bump, &config, &x, 1));
    must(pk_synchronize(context));
}

static void time_launches(int64_t rounds, int64_t launches)
{
    pk_value x = doubles(32);
    for (int64_t round = 0; round < rounds; round++) {
        double start = now();
        launch_and_wait(x, launches);
        report("launch", start);
        check("launch", element(x, 31), (round + 1) * launches);
    }
    pk_release(x);
}

static void time_elements(int64_t rounds, int64_t count)
{
    pk_value x = doubles(count);
    for (int64_t round = 0; round < rounds; round++) {
        double start = now(), total = 0;
        for (int64_t i = 0; i < count; i++)
            must(pk_array_set(x, &i, 1, pk_float((double)(i + round))));
        report("set", start);
        check("set", element(x, count - 1), count - 1 + round);
        start = now();
        for (int64_t i = 0; i < count; i++)
            total += element(x, i);
        report("get", start);
        check("get", total, count * (count - 1) / 2 + count * round);
    }
    pk_release(x);
}

/* Asks for huge pages, as NumPy does, so that C is a fair baseline for the other languages. */
static double *dense_ramp(int64_t count)
{
    size_t bytes = (size_t)count * sizeof(double);
    double *ramp = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (ramp == MAP_FAILED)
        must(pk_fail(PK_ERR_MEMORY, "out of host memory"));
    madvise(ramp, bytes, MADV_HUGEPAGE);
    for (int64_t i = 0; i < count; i++)
        ramp[i] = (double)i;
    return ramp;
}

static void time_copies(int64_t rounds, int64_t count)
{
    pk_value x = doubles(count);
    pk_memory dense = {sizeof dense, dense_ramp(count), PK_TYPE_FLOAT64, 0, 1, &count};
    for (int64_t round = 0; round < rounds; round++) {
        double start = now();
        must(pk_array_write(x, &dense));
        launch_and_wait(x, 1);
        report("copy-in", start);
        check("copy-in", element(x, 0), 1);
        check("copy-in", element(x, count - 1), count - 1);
    }
    double *target = dense.data = dense_ramp(count);
    for (int64_t round = 0; round < rounds; round++) {
        target[count - 1] = -1;
        launch_and_wait(x, 1);
        double start = now();
        must(pk_array_read(x, &dense));
        report("copy-out", start);
        check("copy-out", target[0], round + 2);
        check("copy-out", target[count - 1], count - 1);
    }
    pk_release(x);
}

static void build(const char *source)
{
    pk_value builder, arguments[2];
    must(pk_eval(context, "buildkernel", &builder));
    must(pk_string(source, strlen(source), &arguments[0]));
    must(pk_string("bump", strlen("bump"), &arguments[1]));
    must(pk_call(builder, arguments, 2, &bump));
    pk_release(arguments[1]);
    pk_release(arguments[0]);
    pk_release(builder);
}

int main(int count, char **words)
{
    if (count != 6)
        must(pk_fail(PK_ERR_TYPE, "arguments: SOURCE ROUNDS LAUNCHES ELEMENTS DOUBLES"));
    must(pk_open(NULL, NULL, &context));
    build(words[1]);
    int64_t rounds = strtoll(words[2], NULL, 10);
    time_launches(rounds, strtoll(words[3], NULL, 10));
    time_elements(rounds, strtoll(words[4], NULL, 10));
    time_copies(rounds, strtoll(words[5], NULL, 10));
    pk_release(bump);
    must(pk_close(context));
    return EXIT_SUCCESS;
}
