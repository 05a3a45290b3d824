/* error.c: the per-thread failure message, of any length, freed with its thread. */
#include "core/error.h"

#include "core/text.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t message_key;
static bool have_key;
static _Thread_local bool message_lost;
static _Thread_local unsigned pauses;

static void create_key(void)
{
    have_key = pthread_key_create(&message_key, free) == 0;
}

static char *stored_message(void)
{
    pthread_once(&key_once, create_key);
    return have_key ? pthread_getspecific(message_key) : NULL;
}

/* Sets the message to the formatted text, followed by `rest`. */
__attribute__((format(printf, 1, 0))) static void set_message(const char *format, va_list args,
                                                              const char *rest)
{
    if (pauses)
        return;
    text message = {0};
    text_vformat(&message, format, args);
    text_add(&message, rest);
    char *old = stored_message();
    message_lost = message.failed || !have_key || pthread_setspecific(message_key, message.data);
    free(message_lost ? message.data : old);
}

const char *pk_last_error(void)
{
    if (message_lost)
        return "out of host memory";
    const char *message = stored_message();
    return message ? message : "";
}

pk_status pk_fail(pk_status status, const char *message)
{
    return error_set(status, "%s", message ? message : "");
}

void error_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_message(format, args, "");
    va_end(args);
}

void error_prepend(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_message(format, args, pk_last_error());
    va_end(args);
}

pk_status error_if_kept(pk_status status)
{
    return message_lost && !pauses ? PK_ERR_MEMORY : status;
}

void error_warn(const char *format, ...)
{
    text message = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&message, format, args);
    va_end(args);
    fprintf(stderr, "polykern: %s\n", text_string(&message));
    text_free(&message);
}

void error_pause(void)
{
    pauses++;
}

void error_resume(void)
{
    pauses--;
}

bool error_is_paused(void)
{
    return pauses > 0;
}
