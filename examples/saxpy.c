/* saxpy.c: y = a x + y, once through the typed calls and once through the value protocol. */
#include <polykern.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 1000 };

#define TRY(call)                                                                                  \
    do {                                                                                           \
        if ((status = (call)) != PK_OK)                                                            \
            goto done;                                                                             \
    } while (0)

static const char source[] = "__global__ void saxpy(float *y, const float *x, float a, int n) {"
                             "    int i = blockIdx.x * blockDim.x + threadIdx.x;"
                             "    if (i < n) y[i] += a * x[i];"
                             "}";

static pk_status build_kernel(pk_context *context, pk_value *out)
{
    const char *texts[] = {source, "saxpy", "pointer, const pointer, float, sint32"};
    pk_value buildkernel = pk_nil(), args[3] = {pk_nil(), pk_nil(), pk_nil()};
    pk_status status;

    TRY(pk_eval(context, "buildkernel", &buildkernel));
    for (int i = 0; i < 3; i++)
        TRY(pk_string(texts[i], strlen(texts[i]), &args[i]));
    TRY(pk_call(buildkernel, args, 3, out));
done:
    for (int i = 0; i < 3; i++)
        pk_release(args[i]);
    pk_release(buildkernel);
    return status;
}

int main(void)
{
    pk_context *context = NULL;
    pk_value kernel = pk_nil(), x = pk_nil(), y = pk_nil();
    pk_value configured = pk_nil(), result = pk_nil(), last = pk_nil();
    pk_status status;

    float numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = (float)i;
    const int64_t shape[] = {COUNT};
    pk_memory host = {
        .size = sizeof host, .data = numbers, .type = PK_TYPE_FLOAT32, .rank = 1, .shape = shape};

    TRY(pk_open(NULL, NULL, &context));
    TRY(build_kernel(context, &kernel));

    /* The typed calls. */
    TRY(pk_array_new(context, PK_TYPE_FLOAT32, shape, 1, PK_ORDER_C, &x));
    TRY(pk_array_new(context, PK_TYPE_FLOAT32, shape, 1, PK_ORDER_C, &y));
    TRY(pk_array_write(x, &host));
    pk_launch_config config = {.size = sizeof config, .grid = {8, 1, 1}, .block = {128, 1, 1}};
    pk_value args[] = {y, x, pk_float(2), pk_int(COUNT)};
    TRY(pk_launch(kernel, &config, args, 4));

    /* The same launch as any binding makes it: kernel(8, 128)(y, x, 2.0, COUNT). */
    pk_value grid_and_block[] = {pk_int(8), pk_int(128)};
    TRY(pk_call(kernel, grid_and_block, 2, &configured));
    TRY(pk_call(configured, args, 4, &result));

    /* The read waits for both launches. */
    TRY(pk_get(y, COUNT - 1, &last));
    printf("y[%d] = %g\n", COUNT - 1, last.as.f);
done:
    if (status != PK_OK)
        fprintf(stderr, "saxpy: %s\n", pk_last_error());
    pk_release(result);
    pk_release(configured);
    pk_release(y);
    pk_release(x);
    pk_release(kernel);
    if (pk_close(context) != PK_OK) {
        fprintf(stderr, "saxpy: %s\n", pk_last_error());
        return 1;
    }
    return status == PK_OK ? 0 : 1;
}
