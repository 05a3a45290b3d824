/* imports.h: redirects a loaded library's calls of an imported function. */
#ifndef CORE_OS_IMPORTS_H
#define CORE_OS_IMPORTS_H

typedef void (*any_function)(void);

/* `library` is dlopen's handle. The library must have been loaded with RTLD_NOW, or not have called
 * the function yet. Does nothing if it has no such import, or if the system forbids the change. */
void imports_redirect(void *library, const char *name, any_function to);

#endif
