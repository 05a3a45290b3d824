/* target.c: the checks that the targets share. */
#include "target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, condition, pk_last_error());
    abort();
}

bool fuzz_accepted(pk_status status, const char *call, const char *file, int line)
{
    if (status != PK_OK && !*pk_last_error())
        fuzz_fail(call, file, line);
    return status == PK_OK;
}

char *fuzz_string(const uint8_t *data, size_t size)
{
    char *string = strndup(size ? (const char *)data : "", size);
    REQUIRE(string);
    return string;
}

void *fuzz_copy(const void *data, size_t size)
{
    void *copy = malloc(size ? size : 1);
    REQUIRE(copy);
    return size ? memcpy(copy, data, size) : copy;
}

void fuzz_check_unit(const unit *code)
{
    text first = {0}, second = {0};
    unit again;
    REQUIRE(unit_write(code, &first) == PK_OK);
    REQUIRE(unit_read(first.data, first.length, &again) == PK_OK);
    REQUIRE(unit_write(&again, &second) == PK_OK);
    REQUIRE(first.length == second.length && memcmp(first.data, second.data, first.length) == 0);
    unit_free(&again);
    text_free(&first);
    text_free(&second);
}

static pk_status discard(void *user, const char *printed, size_t length)
{
    (void)user, (void)printed, (void)length;
    return PK_OK;
}

pk_context *fuzz_open_context(bool (*interrupted)(void *user), void *user)
{
    static const char *const settings[] = {"backend=cpu", "cache=off", NULL};
    pk_hooks hooks = {sizeof hooks, .user = user, .interrupted = interrupted, .print = discard};
    pk_context *context;
    REQUIRE(pk_open(settings, &hooks, &context) == PK_OK);
    return context;
}

pk_status fuzz_load(const uint8_t *data, size_t size, pk_value *out)
{
    static pk_context *context; /* `load` leaves nothing in it */
    if (!context)
        context = fuzz_open_context(NULL, NULL);
    int file = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(file >= 0 && write(file, data, size) == (ssize_t)size);
    char call[64];
    snprintf(call, sizeof call, "load(\"/proc/self/fd/%d\")", file);
    pk_status status = pk_eval(context, call, out);
    close(file);
    return status;
}
