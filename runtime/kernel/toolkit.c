/* toolkit.c: the search for NVRTC.
 *
 * Invariant: only absolute paths are opened, so the working directory plays no part.
 * Headers are looked for beside the library that was found, so the two match. */
#include "kernel/toolkit.h"

#include "backend/cuda/loader.h"
#include "core/value.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    int major;
    const char *soname;
} versions[] = {{13, "libnvrtc.so.13"}, {12, "libnvrtc.so.12"}};

/* Where a root may keep the library, as glob patterns. */
static const char *const library_folders[] = {
    "lib64",
    "lib",
    "targets/*/lib",
    "nvidia/cu13/lib",
    "nvidia/cuda_nvrtc/lib",
    "lib/python3*/site-packages/nvidia/cu13/lib",
    "lib/python3*/site-packages/nvidia/cuda_nvrtc/lib",
};

/* Where headers may be, from the library's folder, and a file that shows they are. */
static const struct {
    const char *folder, *marker;
} header_folders[] = {
    {"../include", "cuda_fp16.h"},
    {"../include/cccl", "cuda/std"},
    {"../../cuda_runtime/include", "cuda_fp16.h"}, /* CUDA 12's wheels */
    {"../../cuda_nvcc/include", "crt"},
    {"../../cuda_cccl/include", "cuda/std"},
    {"../../include", "cuda_fp16.h"}, /* Debian's /usr/lib/<triplet> */
};
_Static_assert(COUNT_OF(header_folders) <= TOOLKIT_MAX_INCLUDES, "all of them may exist");

/* ---- The roots ---- */

static void add_root(toolkit_search *search, const char *folder, size_t length, const char *suffix)
{
    text_append(&search->roots, folder, length);
    text_append(&search->roots, suffix, strlen(suffix) + 1);
}

void toolkit_add_root(toolkit_search *search, const char *folder)
{
    if (folder && *folder)
        add_root(search, folder, strlen(folder), "");
}

static void add_root_list(toolkit_search *search, const char *list)
{
    while (list && *list) {
        size_t length = strcspn(list, ":");
        if (length)
            add_root(search, list, length, "");
        list += length + (list[length] == ':');
    }
}

/* Removes the last component. False if only the root would be left. */
static bool go_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return false;
    *slash = '\0';
    return true;
}

/* The file that this code was mapped from. The loader's name for it may be
 * relative to a working directory that has since changed; the kernel's is not. */
static bool find_own_file(char path[PATH_MAX])
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    uintptr_t self = (uintptr_t)find_own_file;
    bool found = false;
    char line[PATH_MAX + 128];
    while (!found && fgets(line, sizeof line, maps)) {
        char *rest;
        uintptr_t begin = strtoull(line, &rest, 16);
        const char *file = strchr(rest, '/');
        found = file && begin <= self && self < strtoull(rest + 1, NULL, 16) &&
                snprintf(path, PATH_MAX, "%.*s", (int)strcspn(file, "\n"), file) < PATH_MAX;
    }
    fclose(maps);
    return found;
}

/* The library is in site-packages/polykern, PREFIX/lib, or a checkout's build/lib. */
static void add_own_roots(toolkit_search *search)
{
    char path[PATH_MAX];
    if (!find_own_file(path) || !go_up(path) || !go_up(path))
        return;
    add_root(search, path, strlen(path), "");
    add_root(search, path, strlen(path), "/venv");
}

void toolkit_add_usual_roots(toolkit_search *search)
{
    add_root_list(search, secure_getenv("POLYKERN_CUDA_PATH"));
    toolkit_add_root(search, secure_getenv("CUDA_HOME"));
    toolkit_add_root(search, secure_getenv("CUDA_PATH"));
    add_own_roots(search);
    toolkit_add_root(search, secure_getenv("VIRTUAL_ENV"));
    toolkit_add_root(search, secure_getenv("CONDA_PREFIX"));
    toolkit_add_root(search, "/usr/local/cuda");
    search->use_loader = true;
}

/* ---- The library ---- */

typedef struct {
    int max_major;
    text tried; /* a line for each place */
    pk_status status;
} search_pass;

static bool wanted(const search_pass *pass, size_t version)
{
    return versions[version].major <= pass->max_major;
}

static void *open_matching(search_pass *pass, const char *root, const char *folder,
                           const char *soname)
{
    text pattern = {0};
    for (; *root; root++)
        text_format(&pattern, "%s%c", strchr("*?[\\", *root) ? "\\" : "", *root);
    text_format(&pattern, "/%s/%s", folder, soname);
    glob_t found = {0};
    if (pattern.failed || glob(text_string(&pattern), 0, NULL, &found) == GLOB_NOSPACE)
        pass->status = error_no_memory();
    void *library = NULL;
    for (size_t i = 0; i < found.gl_pathc && !library; i++) {
        library = dlopen(found.gl_pathv[i], RTLD_NOW | RTLD_LOCAL);
        if (!library)
            text_format(&pass->tried, "\n    %s", dlerror());
    }
    globfree(&found);
    text_free(&pattern);
    return library;
}

static void *open_in_root(search_pass *pass, const char *root)
{
    text_format(&pass->tried, "\n  %s", root);
    if (*root != '/') {
        text_add(&pass->tried, " (skipped: not an absolute path)");
        return NULL;
    }
    void *library = NULL;
    for (size_t v = 0; v < COUNT_OF(versions); v++)
        for (size_t f = 0; f < COUNT_OF(library_folders) && wanted(pass, v) && !library; f++)
            library = open_matching(pass, root, library_folders[f], versions[v].soname);
    return library;
}

static void *open_by_name(search_pass *pass)
{
    text_add(&pass->tried, "\n  the loader's search path");
    void *library = NULL;
    for (size_t v = 0; v < COUNT_OF(versions) && !library; v++) {
        const char *why = NULL;
        if (wanted(pass, v))
            library = loader_open(versions[v].soname, &why);
        if (why)
            text_format(&pass->tried, "\n    %s: %s", versions[v].soname, why);
    }
    return library;
}

static void *open_first(const toolkit_search *search, search_pass *pass)
{
    const text *roots = &search->roots;
    for (size_t at = 0; at < roots->length; at += strlen(roots->data + at) + 1) {
        void *library = open_in_root(pass, roots->data + at);
        if (library)
            return library;
    }
    return search->use_loader ? open_by_name(pass) : NULL;
}

/* ---- The headers ---- */

static pk_status add_headers(toolkit *kit, const char *library_folder)
{
    for (size_t i = 0; i < COUNT_OF(header_folders); i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s/%s", library_folder, header_folders[i].folder,
                     header_folders[i].marker) >= PATH_MAX ||
            access(path, F_OK) != 0)
            continue;
        path[strlen(path) - strlen(header_folders[i].marker)] = '\0';
        if (!(kit->includes[kit->include_count] = realpath(path, NULL)))
            return error_no_memory();
        kit->include_count++;
    }
    return PK_OK;
}

static pk_status describe_library(toolkit *kit)
{
    struct link_map *map;
    if (dlinfo(kit->library, RTLD_DI_LINKMAP, &map) != 0)
        return error_set(PK_ERR_DRIVER, "cannot locate NVRTC: %s", dlerror());
    if (!(kit->folder = strdup(map->l_name)))
        return error_no_memory();
    go_up(kit->folder);
    TRY(add_headers(kit, kit->folder));
    /* conda links lib/libnvrtc.so.N to targets/<platform>/lib, and keeps the headers there. */
    char real[PATH_MAX];
    if (kit->include_count == 0 && realpath(map->l_name, real) && go_up(real))
        return add_headers(kit, real);
    return PK_OK;
}

static pk_status report_missing(const toolkit_search *search, const search_pass *pass)
{
    return error_set(
        PK_ERR_DRIVER,
        "cannot find NVRTC (libnvrtc.so.13 or .12), which compiles kernels. Tried:%s\n"
        "Install it with\n  pip install %s\n"
        "or set POLYKERN_CUDA_PATH to a CUDA toolkit, or to a site-packages folder that has it.",
        text_string(&pass->tried),
        search->driver_major == 12
            ? "nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12 nvidia-cuda-cccl-cu12 "
              "nvidia-cuda-nvcc-cu12"
            : "nvidia-cuda-nvrtc nvidia-cuda-runtime nvidia-cuda-cccl nvidia-cuda-crt");
}

pk_status toolkit_find(const toolkit_search *search, toolkit *out)
{
    *out = (toolkit){0};
    TRY(text_status(&search->roots));
    search_pass pass = {.max_major = search->driver_major};
    if (search->driver_major)
        out->library = open_first(search, &pass);
    if (!out->library) {
        text_free(&pass.tried);
        pass = (search_pass){.max_major = INT_MAX};
        out->library = open_first(search, &pass);
    }
    pk_status status = out->library ? describe_library(out) : pass.status;
    if (status == PK_OK && !out->library)
        status = report_missing(search, &pass);
    if (status != PK_OK)
        toolkit_free(out);
    text_free(&pass.tried);
    return status;
}

void toolkit_free(toolkit *kit)
{
    for (size_t i = 0; i < kit->include_count; i++)
        free(kit->includes[i]);
    free(kit->folder);
    if (kit->library)
        dlclose(kit->library);
    *kit = (toolkit){0};
}
