/* program.c: see program.h. */
#include "suite/program.h"

#include "suite/host.h"

#include <errno.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHARED_FD = 3, TIMEOUT_MS = 300 * 1000, READ_BYTES = 4096 };

bool program_nearby_path(const char *relative, char path[PATH_MAX])
{
    char self[PATH_MAX];
    const char *folder = realpath("/proc/self/exe", self) ? dirname(self) : NULL;
    /* The parent folder may be /tmp, where anyone can leave a file, so check the owner. */
    struct stat own, found;
    return folder && snprintf(path, PATH_MAX, "%s/%s", folder, relative) < PATH_MAX &&
           stat(folder, &own) == 0 && lstat(path, &found) == 0 && access(path, F_OK) == 0 &&
           (found.st_uid == own.st_uid || found.st_uid == geteuid());
}

void program_drop_relative_folders(void)
{
    const char *rest = getenv("PATH");
    if (!rest)
        return;
    char *kept = host_alloc(strlen(rest) + 2, 1), *end = kept;
    for (; *rest; rest += *rest == ':') {
        int length = (int)strcspn(rest, ":");
        if (*rest == '/')
            end += sprintf(end, ":%.*s", length, rest);
        rest += length;
    }
    setenv("PATH", end > kept ? kept + 1 : "/dev/null", true);
    free(kept);
}

bool program_is_on_path(const char *name)
{
    char path[PATH_MAX];
    for (const char *rest = getenv("PATH"); rest && *rest; rest += *rest == ':') {
        int length = (int)strcspn(rest, ":");
        if (snprintf(path, PATH_MAX, "%.*s/%s", length, rest, name) < PATH_MAX &&
            access(path, X_OK) == 0)
            return true;
        rest += length;
    }
    return false;
}

int program_start(program *out, const char *const *words, int channel_fd, int shared_fd)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], channel_fd);
    if (shared_fd != -1)
        posix_spawn_file_actions_adddup2(&actions, shared_fd, SHARED_FD);
    pid_t process = 0;
    int error = posix_spawnp(&process, words[0], &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error)
        close(ends[0]);
    else
        *out = (program){process, ends[0]};
    return error;
}

/* This waits in poll(), because a read with a timeout fails after Ctrl-Z. */
char *program_read(const program *self, bool is_one_line)
{
    char *text = NULL;
    size_t length = 0;
    while (poll(&(struct pollfd){.fd = self->channel, .events = POLLIN}, 1, TIMEOUT_MS) > 0) {
        text = host_resize(text, length + READ_BYTES + 1, 1);
        ssize_t count = read(self->channel, text + length, READ_BYTES);
        length += count > 0 ? (size_t)count : 0;
        text[length] = '\0';
        if (count <= 0 || (is_one_line && text[length - 1] == '\n'))
            return text;
    }
    free(text);
    return NULL;
}

int program_end(program *self, bool kills)
{
    int status = 0;
    if (!self->process)
        return status;
    close(self->channel);
    if (kills)
        kill(self->process, SIGKILL);
    waitpid(self->process, &status, 0);
    self->process = 0;
    return status;
}
