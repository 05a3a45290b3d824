/* compiler.c: builds generated C with the system compiler.
 *
 * The compiler runs in the root folder, because the linker looks for libgcc_s in its own working
 * directory. */
#include "backend/cpu/jit/compiler.h"

#include "core/os/clock.h"
#include "core/os/subprocess.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define TIME_LIMIT (300 * SECONDS)
enum { MAX_WORDS = 32 };

/* translate.h explains which of these the generated code relies on. */
static const char *const flags[] = {"-std=gnu11",
                                    "-O3",
                                    "-fwrapv",
                                    "-fno-strict-aliasing",
                                    "-ffp-contract=off",
                                    "-fno-math-errno",
                                    "-fno-trapping-math",
                                    "-fno-stack-protector",
                                    "-fPIC",
                                    "-nostdinc",
                                    "-pipe",
                                    "-w"};

typedef struct {
    const atomic_bool *cancelled;
    uint64_t deadline;
} limits;

static bool must_stop(void *data)
{
    const limits *self = data;
    return *self->cancelled || clock_now_ns() >= self->deadline;
}

static pk_status run(const compiler *cc, const char *const *extra, const char *folder,
                     const atomic_bool *cancelled, text *output)
{
    const char *argv[MAX_WORDS] = {cc->path};
    size_t count = 1 + sizeof flags / sizeof *flags;
    memcpy(argv + 1, flags, sizeof flags);
    if (cc->has_march_native)
        argv[count++] = "-march=native";
    while (*extra)
        argv[count++] = *extra++;
    limits until = {cancelled, clock_now_ns() + TIME_LIMIT};
    pk_status status =
        subprocess_run(&(subprocess){argv, "/", folder, NULL, must_stop, &until}, output);
    return status == PK_ERR_INTERRUPTED ? PK_ERR_COMPILE : status;
}

/* The predefined macros identify the compiler's version and every instruction set that it uses. */
pk_status compiler_open(const char *named, const atomic_bool *cancelled, compiler *out)
{
    static const char *const list_macros[] = {"-dM", "-E", "-x", "c", "/dev/null", NULL};
    *out = (compiler){.has_march_native = true};
    snprintf(out->path, sizeof out->path, "%s", named);
    if (!*named && !subprocess_find("cc", out->path))
        return error_set(PK_ERR_IO, "there is no cc on PATH");
    const char *folder = subprocess_temporary_root();
    if (run(out, list_macros, folder, cancelled, &out->identity) != PK_OK) {
        text_free(&out->identity);
        out->has_march_native = false;
        TRY(run(out, list_macros, folder, cancelled, &out->identity));
    }
    struct stat about = {0};
    stat(out->path, &about);
    text_format(&out->identity, "%s %lld %lld", out->path, (long long)about.st_size,
                (long long)about.st_mtime);
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        text_format(&out->identity, " %s", flags[i]);
    return text_status(&out->identity);
}

static pk_status build_in(const compiler *cc, const char *folder, const text *source,
                          const atomic_bool *cancelled, text *library)
{
    char input[PATH_MAX + 16], output[PATH_MAX + 16];
    snprintf(input, sizeof input, "%s/kernel.c", folder);
    snprintf(output, sizeof output, "%s/kernel.so", folder);
    TRY(subprocess_write(folder, "kernel.c", source));
    text messages = {0};
    pk_status status = run(cc, (const char *[]){"-shared", "-o", output, input, "-lm", NULL},
                           folder, cancelled, &messages);
    text_free(&messages);
    TRY(status);
    status = subprocess_read(folder, "kernel.so", library);
    return status == PK_ERR_IO ? error_set(PK_ERR_COMPILE, "%s made no library", cc->path) : status;
}

pk_status compiler_build(const compiler *cc, const text *source, const atomic_bool *cancelled,
                         text *library)
{
    char folder[PATH_MAX];
    TRY(subprocess_make_folder(folder));
    pk_status status = build_in(cc, folder, source, cancelled, library);
    subprocess_remove_folder(folder);
    return status;
}
