/* libedit.h: the part of libedit's ABI that the REPL uses, so that the build needs no libedit
 * header. tests/c/libedit_abi_test.c checks it against histedit.h. */
#ifndef CLI_LIBEDIT_H
#define CLI_LIBEDIT_H

#include <stdio.h>

struct editline;
struct history;
struct lineinfo;
struct HistEvent;

typedef struct {
    const char *buffer, *cursor, *lastchar;
} libedit_line; /* struct lineinfo */

typedef struct {
    int num;
    const char *str;
} libedit_event; /* struct HistEvent */

#define LIBEDIT_CONSTANTS(X)                                                                       \
    X(CC_REFRESH, 4)                                                                               \
    X(CC_ERROR, 6)                                                                                 \
    X(CC_REDISPLAY, 8)                                                                             \
    X(EL_EDITOR, 2)                                                                                \
    X(EL_BIND, 4)                                                                                  \
    X(EL_ADDFN, 9)                                                                                 \
    X(EL_HIST, 10)                                                                                 \
    X(EL_GETCFN, 13)                                                                               \
    X(EL_PROMPT_ESC, 21)                                                                           \
    X(H_SETSIZE, 1)                                                                                \
    X(H_ENTER, 10)                                                                                 \
    X(H_SETUNIQUE, 20)

#define X(name, value) LIB_##name = (value),
enum { LIBEDIT_CONSTANTS(X) };
#undef X

#define LIBEDIT_FUNCTIONS(X)                                                                       \
    X(struct editline *, el_init, (const char *, FILE *, FILE *, FILE *))                          \
    X(void, el_end, (struct editline *))                                                           \
    X(const char *, el_gets, (struct editline *, int *))                                           \
    X(int, el_set, (struct editline *, int, ...))                                                  \
    X(int, el_source, (struct editline *, const char *))                                           \
    X(void, el_resize, (struct editline *))                                                        \
    X(const struct lineinfo *, el_line, (struct editline *))                                       \
    X(int, el_insertstr, (struct editline *, const char *))                                        \
    X(struct history *, history_init, (void))                                                      \
    X(void, history_end, (struct history *))                                                       \
    X(int, history, (struct history *, struct HistEvent *, int, ...))

typedef struct {
#define X(result, name, parameters) result(*name) parameters;
    LIBEDIT_FUNCTIONS(X)
#undef X
} libedit_api;

#endif
