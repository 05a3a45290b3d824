/* text.c: a growing string, NUL-terminated whenever it has storage. */
#include "core/text.h"

#include <argz.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(text *t, size_t extra)
{
    if (t->failed)
        return false;
    if (extra < t->capacity - t->length)
        return true;
    size_t capacity = 2 * (t->length + extra) + 64;
    char *data = extra < SIZE_MAX / 4 ? realloc(t->data, capacity) : NULL;
    if (!data) {
        t->failed = true;
        return false;
    }
    t->data = data;
    t->capacity = capacity;
    return true;
}

void text_append(text *t, const char *bytes, size_t length)
{
    if (!reserve(t, length))
        return;
    if (length)
        memcpy(t->data + t->length, bytes, length);
    t->length += length;
    t->data[t->length] = '\0';
}

void text_add(text *t, const char *string)
{
    text_append(t, string, strlen(string));
}

void text_vformat(text *t, const char *format, va_list args)
{
    if (!reserve(t, 1))
        return;
    va_list again;
    va_copy(again, args);
    size_t available = t->capacity - t->length;
    int length = vsnprintf(t->data + t->length, available, format, args);
    if (length < 0)
        t->failed = true;
    else if ((size_t)length >= available && reserve(t, (size_t)length))
        vsnprintf(t->data + t->length, (size_t)length + 1, format, again);
    va_end(again);
    if (!t->failed)
        t->length += (size_t)length;
    t->data[t->length] = '\0';
}

void text_format(text *t, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_vformat(t, format, args);
    va_end(args);
}

const char *text_string(const text *t)
{
    return t->data ? t->data : "";
}

pk_status text_status(const text *t)
{
    return t->failed ? error_no_memory() : PK_OK;
}

void text_free(text *t)
{
    free(t->data);
    *t = (text){0};
}

void text_push(text *list, const char *string)
{
    text_append(list, string, strlen(string) + 1);
}

const char *text_next(const text *list, const char *previous)
{
    return argz_next(list->data, list->length, previous);
}
