/* imports.h: changes which function a loaded library calls by some name. */
#ifndef CORE_OS_IMPORTS_H
#define CORE_OS_IMPORTS_H

typedef void (*any_function)(void);

/* `library` is dlopen's handle, of a library that was loaded with RTLD_NOW or has not made the
 * call yet. Does nothing if it makes no such call, or if the system forbids the change. */
void imports_redirect(void *library, const char *name, any_function to);

#endif
