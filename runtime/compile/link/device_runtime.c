/* device_runtime.c: finds the library. Its name has no version, so it is sought beside the
 * libcudart of the PTX's version. */
#include "compile/link/device_runtime.h"

#include "compile/image/image.h"
#include "compile/nvrtc/toolkit.h"
#include "ptx/launches.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARY "libcudadevrt.a"

bool device_runtime_is_needed(const char *ptx)
{
    for (const char *at = ptx; (at = strstr(at, ".extern .func"));) {
        at += strlen(".extern .func");
        at += strspn(at, " \t\n");
        if (*at == '(')
            at += strcspn(at, ")");
        if (launches_is_device_runtime(at + strspn(at, ") \t\n")))
            return true;
    }
    return false;
}

/* Puts the library's name in place of the last part of the path. Returns whether it is there. */
static bool is_beside(char path[PATH_MAX])
{
    char *name = strrchr(path, '/') + 1;
    size_t room = PATH_MAX - (size_t)(name - path);
    return (size_t)snprintf(name, room, LIBRARY) < room && access(path, R_OK) == 0;
}

/* conda links lib/libcudart.so.N to the folder that has the static libraries. */
static bool locate(const toolkit_search *search, int major, char out[PATH_MAX], text *tried)
{
    char shared[PATH_MAX];
    if (!toolkit_locate_library(search, major == 12 ? "libcudart.so.12" : "libcudart.so.13", shared,
                                tried))
        return false;
    if (realpath(shared, out) && is_beside(out))
        return true;
    memcpy(out, shared, sizeof shared);
    return is_beside(out);
}

pk_status device_runtime_read(const char *ptx, text *out)
{
    toolkit_search search = {0};
    toolkit_add_usual_roots(&search);
    text tried = {0}, ignored = {0};
    char path[PATH_MAX];
    int major = target_cuda_major(ptx) <= 12 ? 12 : 13;
    pk_status status =
        locate(&search, major, path, &tried) || (major == 12 && locate(&search, 13, path, &ignored))
            ? image_read_file(path, out)
            : error_set(PK_ERR_DRIVER,
                        "a launch from a kernel needs " LIBRARY
                        ", which cannot be found. Tried:%s\nInstall it with\n"
                        "  pip install --upgrade nvidia-cuda-runtime%s\n"
                        "or set POLYKERN_CUDA_PATH to a CUDA toolkit.",
                        text_string(&tried), major == 12 ? "-cu12" : "");
    text_free(&tried);
    text_free(&ignored);
    text_free(&search.roots);
    return status;
}
