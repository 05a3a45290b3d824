/* loader.h: opens NVIDIA's libraries by name, but never from the working directory. */
#ifndef BACKEND_CUDA_LOADER_H
#define BACKEND_CUDA_LOADER_H

/* dlopen() through the loader's search path. On failure it returns NULL and sets *why to the
 * loader's message, which is valid until this thread next uses the loader. *why is NULL if there is
 * no such library at all. */
void *loader_open(const char *soname, const char **why);

#endif
