/* compiler.c: runs the system compiler as a child process.
 *
 * Invariant: no shell is involved, and nothing is found through the working directory. The child
 * gets absolute paths, an environment built here, and a private folder for its files. It runs in
 * the root folder, because the linker looks for libgcc_s in its own working directory. */
#include "backend/cpu/jit/compiler.h"

#include "core/os/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_LIMIT (300 * SECONDS)
enum { POLL_MILLISECONDS = 20, MAX_OUTPUT = 1 << 20, MAX_WORDS = 32 };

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

/* ---- Running it ---- */

/* Returns "PATH=" and the absolute folders of PATH, where the compiler finds its other tools. */
static text safe_search_path(void)
{
    const char *rest = getenv("PATH"), *separator = "";
    text path = {0};
    text_add(&path, "PATH=");
    for (rest = rest ? rest : "/usr/bin:/bin"; *rest; rest += *rest == ':') {
        int length = (int)strcspn(rest, ":");
        if (*rest == '/') {
            text_format(&path, "%s%.*s", separator, length, rest);
            separator = ":";
        }
        rest += length;
    }
    if (!*separator)
        text_add(&path, "/dev/null"); /* An empty list would mean the working directory. */
    return path;
}

/* Returns 0 or an errno value. The child gets its own process group, so that one signal can stop it
 * and its children. */
static int start(const char *const *argv, const char *folder, int output, int lifeline,
                 pid_t *child)
{
    text path = safe_search_path(), temporary = {0};
    text_format(&temporary, "TMPDIR=%s", folder);
    const char *environment[] = {text_string(&path), text_string(&temporary), "LC_ALL=C",
                                 "CCACHE_DISABLE=1", NULL};
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, lifeline, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    int error = path.failed || temporary.failed
                    ? ENOMEM
                    : posix_spawn(child, argv[0], &actions, &attributes, (char *const *)argv,
                                  (char *const *)environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    text_free(&temporary);
    text_free(&path);
    return error;
}

/* Makes the compiler die with the host. The process group holds this end of a pipe, and the kernel
 * sends it SIGKILL when the host's end closes. PR_SET_PDEATHSIG would miss the compiler's
 * children. */
static void tie_to_host(int lifeline, pid_t group)
{
    if (fcntl(lifeline, F_SETOWN, -group) == 0 && fcntl(lifeline, F_SETSIG, SIGKILL) == 0)
        fcntl(lifeline, F_SETFL, O_ASYNC);
}

static void close_if_open(int file)
{
    if (file >= 0)
        close(file);
}

/* Returns whether it reached the end of the file. Output past about `limit` bytes is discarded. */
static bool read_all(int file, size_t limit, const atomic_bool *cancelled, text *out)
{
    char bytes[4096];
    for (uint64_t deadline = clock_now_ns() + TIME_LIMIT;
         !*cancelled && clock_now_ns() < deadline;) {
        if (poll(&(struct pollfd){file, POLLIN}, 1, POLL_MILLISECONDS) <= 0)
            continue;
        ssize_t count = TEMP_FAILURE_RETRY(read(file, bytes, sizeof bytes));
        if (count <= 0)
            return count == 0;
        if (out->length < limit)
            text_append(out, bytes, (size_t)count);
    }
    return false;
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

    int ends[2] = {-1, -1}, lifeline[2] = {-1, -1}, status = 0;
    pid_t child = 0;
    int error = pipe2(ends, O_CLOEXEC) == 0 && pipe2(lifeline, O_CLOEXEC) == 0
                    ? start(argv, folder, ends[1], lifeline[0], &child)
                    : errno;
    if (!error)
        tie_to_host(lifeline[0], child);
    close_if_open(lifeline[0]);
    close_if_open(ends[1]);
    bool has_ended = !error && read_all(ends[0], MAX_OUTPUT, cancelled, output);
    close_if_open(ends[0]);
    if (!error && !has_ended)
        kill(-child, SIGKILL);
    /* If the host reaps children itself, the status stays 0. Then a failure shows only as missing
     * output. */
    if (!error)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    close_if_open(lifeline[1]);
    if (error)
        return error_set(PK_ERR_IO, "cannot run %s: %s", cc->path, strerror(error));
    if (!has_ended)
        return error_set(PK_ERR_COMPILE, "%s did not finish", cc->path);
    if (status != 0)
        return error_set(PK_ERR_COMPILE, "%s failed: %.2000s", cc->path, text_string(output));
    return text_status(output);
}

/* ---- Finding it ---- */

static bool is_program(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && eaccess(path, X_OK) == 0;
}

static pk_status find(char out[PATH_MAX])
{
    text path = safe_search_path();
    bool found = false;
    for (const char *rest = strchr(text_string(&path), '='); rest && !found;
         rest = strchr(rest, ':')) {
        rest++;
        found = snprintf(out, PATH_MAX, "%.*s/cc", (int)strcspn(rest, ":"), rest) < PATH_MAX &&
                is_program(out);
    }
    text_free(&path);
    return found ? PK_OK : error_set(PK_ERR_IO, "there is no cc on PATH");
}

static const char *temporary_root(void)
{
    const char *root = getenv("TMPDIR");
    return root && *root == '/' ? root : "/tmp";
}

/* The predefined macros identify the compiler's version and every instruction set that it uses. */
pk_status compiler_open(const char *named, const atomic_bool *cancelled, compiler *out)
{
    static const char *const list_macros[] = {"-dM", "-E", "-x", "c", "/dev/null", NULL};
    *out = (compiler){.has_march_native = true};
    snprintf(out->path, sizeof out->path, "%s", named);
    if (!*named)
        TRY(find(out->path));
    if (run(out, list_macros, temporary_root(), cancelled, &out->identity) != PK_OK) {
        text_free(&out->identity);
        out->has_march_native = false;
        TRY(run(out, list_macros, temporary_root(), cancelled, &out->identity));
    }
    struct stat about = {0};
    stat(out->path, &about);
    text_format(&out->identity, "%s %lld %lld", out->path, (long long)about.st_size,
                (long long)about.st_mtime);
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        text_format(&out->identity, " %s", flags[i]);
    return text_status(&out->identity);
}

/* ---- Building ---- */

static pk_status write_file(const char *path, const text *contents)
{
    /* A write past `ulimit -f` would kill the process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && contents->length > limit.rlim_cur)
        return error_set(PK_ERR_IO, "cannot write %s: %s", path, strerror(EFBIG));
    FILE *file = fopen(path, "wxe");
    bool is_written = file && fwrite(contents->data, 1, contents->length, file) == contents->length;
    if ((file && fclose(file) != 0) || !is_written)
        return error_set(PK_ERR_IO, "cannot write %s: %s", path, strerror(errno));
    return PK_OK;
}

static pk_status build_in(const compiler *cc, const char *folder, const text *source,
                          const atomic_bool *cancelled, text *library)
{
    char input[PATH_MAX + 16], output[PATH_MAX + 16];
    snprintf(input, sizeof input, "%s/kernel.c", folder);
    snprintf(output, sizeof output, "%s/kernel.so", folder);
    TRY(write_file(input, source));
    text messages = {0};
    pk_status status = run(cc, (const char *[]){"-shared", "-o", output, input, "-lm", NULL},
                           folder, cancelled, &messages);
    text_free(&messages);
    TRY(status);
    int file = open(output, O_RDONLY | O_CLOEXEC);
    bool is_read = file >= 0 && read_all(file, SIZE_MAX, cancelled, library);
    close_if_open(file);
    return is_read ? text_status(library)
                   : error_set(PK_ERR_COMPILE, "%s made no library", cc->path);
}

static void remove_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *file; (file = readdir(folder));)
        unlinkat(dirfd(folder), file->d_name, 0);
    closedir(folder);
    rmdir(path);
}

pk_status compiler_build(const compiler *cc, const text *source, const atomic_bool *cancelled,
                         text *library)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/polykern-XXXXXX", temporary_root());
    if (!mkdtemp(folder))
        return error_set(PK_ERR_IO, "cannot make a folder in %s: %s", temporary_root(),
                         strerror(errno));
    pk_status status = build_in(cc, folder, source, cancelled, library);
    remove_folder(folder);
    return status;
}
