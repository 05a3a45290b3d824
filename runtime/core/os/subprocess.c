/* subprocess.c: starts a child process, collects its output, and keeps its files. */
#include "core/os/subprocess.h"

#include "core/os/file.h"

#include <argz.h>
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

enum { POLL_MILLISECONDS = 20, MAX_OUTPUT = 1 << 20 };

/* ---- Running ---- */

/* Returns "PATH=" and the absolute folders of PATH, where the child finds its other tools. */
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

/* Returns a list of strings that end in NULs. */
static text environment_of(const subprocess *self)
{
    text all = safe_search_path();
    text_push(&all, "");
    text_add(&all, "TMPDIR=");
    text_push(&all, self->temporary_folder);
    text_push(&all, "LC_ALL=C");
    text_push(&all, "CCACHE_DISABLE=1");
    for (const char *const *name = self->inherited; name && *name; name++) {
        const char *value = secure_getenv(*name);
        if (value) {
            text_format(&all, "%s=", *name);
            text_push(&all, value);
        }
    }
    return all;
}

/* Returns 0 or an errno value. The child gets its own process group, so that one signal can stop it
 * and its children. */
static int start(const subprocess *self, int output, int lifeline, pid_t *child)
{
    text variables = environment_of(self);
    char **environment = variables.failed
                             ? NULL
                             : (char **)calloc(argz_count(variables.data, variables.length) + 1,
                                               sizeof *environment);
    if (environment)
        argz_extract(variables.data, variables.length, environment);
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
    posix_spawn_file_actions_addchdir_np(&actions, self->working_folder);
    int error = !environment ? ENOMEM
                             : posix_spawn(child, self->argv[0], &actions, &attributes,
                                           (char *const *)self->argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free((void *)environment);
    text_free(&variables);
    return error;
}

/* Makes the child die with the host. The process group holds this end of a pipe, and the kernel
 * sends it SIGKILL when the host's end closes. PR_SET_PDEATHSIG would miss the child's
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

static bool has_exited(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

/* Returns false if the child must be stopped. The pipe may outlive the child, if another thread
 * forked while this process had both ends. */
static bool read_output(const subprocess *self, int file, pid_t child, text *out)
{
    char bytes[4096];
    for (bool has_ended = false; !self->must_stop(self->data);) {
        int ready = poll(&(struct pollfd){file, POLLIN}, 1, has_ended ? 0 : POLL_MILLISECONDS);
        if (ready == 0 && has_ended)
            return true;
        if (ready <= 0) {
            has_ended = has_exited(child);
            continue;
        }
        ssize_t count = TEMP_FAILURE_RETRY(read(file, bytes, sizeof bytes));
        if (count <= 0)
            return true;
        if (out->length < MAX_OUTPUT)
            text_append(out, bytes, (size_t)count);
    }
    return false;
}

pk_status subprocess_run(const subprocess *self, text *output)
{
    int ends[2] = {-1, -1}, lifeline[2] = {-1, -1}, status = 0;
    pid_t child = 0;
    int error = pipe2(ends, O_CLOEXEC) == 0 && pipe2(lifeline, O_CLOEXEC) == 0
                    ? start(self, ends[1], lifeline[0], &child)
                    : errno;
    if (!error)
        tie_to_host(lifeline[0], child);
    close_if_open(lifeline[0]);
    close_if_open(ends[1]);
    bool has_ended = !error && read_output(self, ends[0], child, output);
    close_if_open(ends[0]);
    if (!error && !has_ended)
        kill(-child, SIGKILL);
    /* If the host reaps children itself, the status stays 0. Then a failure shows only as missing
     * output. */
    if (!error)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    close_if_open(lifeline[1]);
    if (error)
        return error_set(PK_ERR_IO, "cannot run %s: %s", self->argv[0], strerror(error));
    if (!has_ended)
        return error_set(PK_ERR_INTERRUPTED, "%s did not finish", self->argv[0]);
    if (status != 0)
        return error_set(PK_ERR_COMPILE, "%s failed: %.2000s", self->argv[0], text_string(output));
    return text_status(output);
}

/* ---- Finding a program ---- */

bool subprocess_is_program(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && eaccess(path, X_OK) == 0;
}

bool subprocess_find(const char *name, char out[PATH_MAX])
{
    text path = safe_search_path();
    bool found = false;
    for (const char *rest = strchr(text_string(&path), '='); rest && !found;
         rest = strchr(rest, ':')) {
        rest++;
        found =
            snprintf(out, PATH_MAX, "%.*s/%s", (int)strcspn(rest, ":"), rest, name) < PATH_MAX &&
            subprocess_is_program(out);
    }
    text_free(&path);
    return found;
}

/* ---- Files ---- */

const char *subprocess_temporary_root(void)
{
    const char *root = getenv("TMPDIR");
    return root && *root == '/' ? root : "/tmp";
}

pk_status subprocess_make_folder(char out[PATH_MAX])
{
    char root[PATH_MAX];
    if (!realpath(subprocess_temporary_root(), root) ||
        snprintf(out, PATH_MAX, "%s/polykern-XXXXXX", root) >= PATH_MAX || !mkdtemp(out))
        return error_set(PK_ERR_IO, "cannot make a folder in %s: %s", subprocess_temporary_root(),
                         strerror(errno));
    return PK_OK;
}

void subprocess_remove_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *file; (file = readdir(folder));)
        unlinkat(dirfd(folder), file->d_name, 0);
    closedir(folder);
    rmdir(path);
}

pk_status subprocess_write(const char *folder, const char *name, const text *contents)
{
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    TRY(text_status(contents));
    /* A write past `ulimit -f` would kill the process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && contents->length > limit.rlim_cur)
        return error_set(PK_ERR_IO, "cannot write %s: %s", path, strerror(EFBIG));
    FILE *file = fopen(path, "we");
    bool is_written = file && fwrite(contents->data, 1, contents->length, file) == contents->length;
    if ((file && fclose(file) != 0) || !is_written)
        return error_set(PK_ERR_IO, "cannot write %s: %s", path, strerror(errno));
    return PK_OK;
}

pk_status subprocess_read(const char *folder, const char *name, text *out)
{
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return file_read(path, SIZE_MAX / 2, out);
}
