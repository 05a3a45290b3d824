/* toolkit.c: the search for NVRTC, and for NVIDIA's other libraries and programs.
 *
 * Invariant: only absolute paths are opened, so the working directory cannot supply a library.
 * Other users cannot either, even if a guessed root or a folder beside it is /tmp.
 *
 * Headers are sought beside the library that was found, so that their versions match. */
#include "compile/nvrtc/toolkit.h"

#include "backend/cuda/loader.h"
#include "core/os/subprocess.h"
#include "core/value.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const toolkit_version nvrtc_versions[] = {{13, "libnvrtc.so.13"}, {12, "libnvrtc.so.12"}};

/* Where a root may keep the library, as glob patterns. */
static const char *const library_folders[] = {
    "lib64",
    "lib",
    "targets/*/lib",
    "nvidia/cu13/lib",
    "nvidia/*/lib",
    "lib/python3*/site-packages/nvidia/cu13/lib",
    "lib/python3*/site-packages/nvidia/*/lib",
};

static const char *const program_folders[] = {
    "bin",
    "nvidia/cu13/bin",
    "lib/python3*/site-packages/nvidia/cu13/bin",
};

/* Where headers may be, relative to the library's folder, and a file to look for there. */
static const struct {
    const char *folder, *marker;
} header_folders[] = {
    {"../include", "cuda_fp16.h"},
    {"../include/cccl", "cuda/std"},
    {"../../cuda_runtime/include", "cuda_fp16.h"}, /* CUDA 12's wheels */
    {"../../cuda_nvcc/include", "crt"},
    {"../../cuda_cccl/include", "cuda/std"},
    {"../../curand/include", "curand_kernel.h"},
    {"../../include", "cuda_fp16.h"}, /* Debian's /usr/lib/<triplet> */
};
_Static_assert(COUNT_OF(header_folders) <= TOOLKIT_MAX_INCLUDES, "all of them may exist");

/* ---- The roots ---- */

static void add_root(toolkit_search *search, const char *folder, size_t length, const char *suffix)
{
    text_append(&search->roots, folder, length);
    text_push(&search->roots, suffix);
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
    /* If the file was deleted, its folders may be gone too, and anyone could recreate them. */
    return found && !strstr(path, " (deleted)");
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

/* Whether the path goes through another user's entry in a world-writable folder, such as /tmp. The
 * first `trusted` characters are not checked. */
static bool is_untrusted(const char *path, size_t trusted)
{
    char part[PATH_MAX];
    for (const char *slash = path + trusted; *slash; slash = strchrnul(slash + 1, '/')) {
        struct stat folder, entry;
        snprintf(part, sizeof part, "%.*s/", (int)(slash - path), path);
        if (stat(part, &folder) != 0 || !(folder.st_mode & S_IWOTH) ||
            strncmp(slash, "/../", 4) == 0)
            continue;
        snprintf(part, sizeof part, "%.*s", (int)(strchrnul(slash + 1, '/') - path), path);
        if (lstat(part, &entry) == 0 && entry.st_uid != 0 && entry.st_uid != geteuid() &&
            entry.st_uid != folder.st_uid)
            return true;
    }
    return false;
}

/* ---- The library ---- */

typedef struct {
    const toolkit_version *versions;
    int max_major;
    text tried; /* a line for each place */
    pk_status status;
    char *located; /* if not NULL, it takes the first file's path, and nothing is loaded */
} search_pass;

static void *open_file(search_pass *pass, const char *path)
{
    if (!pass->located)
        return dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return snprintf(pass->located, PATH_MAX, "%s", path) < PATH_MAX ? pass->located : NULL;
}

static bool wanted(const search_pass *pass, size_t version)
{
    return pass->versions[version].major <= pass->max_major;
}

static void *open_matching(search_pass *pass, const char *root, const char *folder,
                           const char *soname)
{
    text pattern = {0};
    for (const char *c = root; *c; c++)
        text_format(&pattern, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    text_format(&pattern, "/%s/%s", folder, soname);
    glob_t found = {0};
    if (pattern.failed || glob(text_string(&pattern), 0, NULL, &found) == GLOB_NOSPACE)
        pass->status = error_no_memory();
    void *library = NULL;
    for (size_t i = 0; i < found.gl_pathc && !library; i++) {
        const char *file = found.gl_pathv[i];
        if (is_untrusted(file, strnlen(file, strlen(root))))
            text_format(&pass->tried, "\n    %s (skipped: another user put it there)", file);
        else if (!(library = open_file(pass, file)) && !pass->located)
            text_format(&pass->tried, "\n    %s", dlerror());
    }
    globfree(&found);
    text_free(&pattern);
    return library;
}

/* Returns whether the root may be searched. */
static bool note_root(search_pass *pass, const char *root)
{
    text_format(&pass->tried, "\n  %s%s", root,
                *root == '/' ? "" : " (skipped: not an absolute path)");
    return *root == '/';
}

static void *open_in_root(search_pass *pass, const char *root)
{
    if (!note_root(pass, root))
        return NULL;
    void *library = NULL;
    for (size_t v = 0; v < TOOLKIT_VERSIONS; v++)
        for (size_t f = 0; f < COUNT_OF(library_folders) && wanted(pass, v) && !library; f++)
            library = open_matching(pass, root, library_folders[f], pass->versions[v].soname);
    return library;
}

static void *open_by_name(search_pass *pass)
{
    text_add(&pass->tried, "\n  the loader's search path");
    void *library = NULL;
    for (size_t v = 0; v < TOOLKIT_VERSIONS && !library; v++) {
        const char *why = NULL;
        if (wanted(pass, v))
            library = loader_open(pass->versions[v].soname, &why);
        if (why)
            text_format(&pass->tried, "\n    %s: %s", pass->versions[v].soname, why);
    }
    return library;
}

static void *locate_by_name(search_pass *pass)
{
    void *program = dlopen(NULL, RTLD_LAZY), *found = NULL;
    Dl_serinfo size, *list = NULL;
    if (program && dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0 &&
        (list = calloc(1, sizeof size + size.dls_size))) {
        list->dls_size = size.dls_size;
        list->dls_cnt = size.dls_cnt;
        size_t count = dlinfo(program, RTLD_DI_SERINFO, list) == 0 ? size.dls_cnt : 0;
        const Dl_serpath *folders = list->dls_serpath;
        for (size_t v = 0; v < TOOLKIT_VERSIONS; v++)
            for (size_t f = 0; f < count && wanted(pass, v) && !found; f++)
                if (*folders[f].dls_name == '/')
                    found = open_matching(pass, folders[f].dls_name, ".", pass->versions[v].soname);
    }
    free(list);
    if (program)
        dlclose(program);
    return found;
}

static void *open_first(const toolkit_search *search, search_pass *pass)
{
    for (const char *root = NULL; (root = text_next(&search->roots, root));) {
        void *library = open_in_root(pass, root);
        if (library)
            return library;
    }
    if (!search->use_loader)
        return NULL;
    return pass->located ? locate_by_name(pass) : open_by_name(pass);
}

/* ---- The headers ---- */

static pk_status add_headers(toolkit *kit, const char *library_folder)
{
    for (size_t i = 0; i < COUNT_OF(header_folders); i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s/%s", library_folder, header_folders[i].folder,
                     header_folders[i].marker) >= PATH_MAX ||
            access(path, F_OK) != 0 || is_untrusted(path, strlen(library_folder)))
            continue;
        path[strlen(path) - strlen(header_folders[i].marker)] = '\0';
        if (!(kit->includes[kit->include_count] = realpath(path, NULL)))
            return error_no_memory();
        kit->include_count++;
    }
    return PK_OK;
}

void toolkit_identify(text *out, const char *path, const char *rest)
{
    char whole[PATH_MAX];
    struct stat about;
    if (snprintf(whole, sizeof whole, "%s%s", path, rest) < PATH_MAX && stat(whole, &about) == 0)
        text_format(out, "%s %jd %jd.%ld\n", whole, (intmax_t)about.st_size,
                    (intmax_t)about.st_mtim.tv_sec, about.st_mtim.tv_nsec);
}

/* A few files are enough to notice a new installation. An installer either replaces files, which
 * changes their folder's time, or rewrites all of them. */
static pk_status identify_all(toolkit *kit, const char *real_file)
{
    static const char *const sample_files[] = {"", "/cuda_fp16.h", "/cuda/std/__cccl/version.h"};
    toolkit_identify(&kit->identity, real_file, "");
    for (size_t i = 0; i < kit->include_count; i++)
        for (size_t w = 0; w < COUNT_OF(sample_files); w++)
            toolkit_identify(&kit->identity, kit->includes[i], sample_files[w]);
    return text_status(&kit->identity);
}

static pk_status describe_file(toolkit *kit, const char *file)
{
    if (!(kit->folder = strdup(file)))
        return error_no_memory();
    go_up(kit->folder);
    TRY(add_headers(kit, kit->folder));
    char real[PATH_MAX], real_folder[PATH_MAX];
    if (!realpath(file, real))
        return errno == ENOMEM ? error_no_memory()
                               : error_set(PK_ERR_DRIVER, "cannot locate NVRTC: %s has gone", file);
    /* conda links lib/libnvrtc.so.N to targets/<platform>/lib, and keeps the headers there. */
    memcpy(real_folder, real, strlen(real) + 1);
    if (kit->include_count == 0 && go_up(real_folder))
        TRY(add_headers(kit, real_folder));
    return identify_all(kit, real);
}

static pk_status describe_library(toolkit *kit)
{
    struct link_map *map;
    if (dlinfo(kit->library, RTLD_DI_LINKMAP, &map) != 0)
        return error_set(PK_ERR_DRIVER, "cannot locate NVRTC: %s", dlerror());
    return describe_file(kit, map->l_name);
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

static void *open_best(const toolkit_search *search, search_pass *pass)
{
    pass->max_major = search->driver_major;
    void *library = search->driver_major ? open_first(search, pass) : NULL;
    if (library)
        return library;
    text_free(&pass->tried);
    *pass = (search_pass){pass->versions, INT_MAX, .located = pass->located};
    return open_first(search, pass);
}

pk_status toolkit_locate(const toolkit_search *search, toolkit *out)
{
    *out = (toolkit){0};
    TRY(text_status(&search->roots));
    char file[PATH_MAX];
    search_pass pass = {nvrtc_versions, .located = file};
    pk_status status =
        open_best(search, &pass) ? describe_file(out, file) : report_missing(search, &pass);
    if (status != PK_OK)
        toolkit_free(out);
    text_free(&pass.tried);
    return status;
}

pk_status toolkit_find(const toolkit_search *search, toolkit *out)
{
    *out = (toolkit){0};
    TRY(text_status(&search->roots));
    search_pass pass = {nvrtc_versions};
    out->library = open_best(search, &pass);
    pk_status status = out->library ? describe_library(out) : pass.status;
    if (status == PK_OK && !out->library)
        status = report_missing(search, &pass);
    if (status != PK_OK)
        toolkit_free(out);
    text_free(&pass.tried);
    return status;
}

void *toolkit_open(const toolkit_search *search, const toolkit_version versions[TOOLKIT_VERSIONS],
                   text *tried)
{
    search_pass pass = {versions};
    void *library = search->roots.failed ? NULL : open_best(search, &pass);
    text_add(tried, text_string(&pass.tried));
    text_free(&pass.tried);
    return library;
}

/* A program's name tells no version, but the runtime library beside it does. */
static bool is_too_new(const char *program, int driver_major)
{
    static const char *const folders[] = {"lib64", "lib"};
    for (size_t v = 0; v < TOOLKIT_VERSIONS && nvrtc_versions[v].major > driver_major; v++) {
        for (size_t f = 0; f < COUNT_OF(folders); f++) {
            char path[2 * PATH_MAX];
            snprintf(path, sizeof path, "%.*s/../%s/libcudart.so.%d",
                     (int)(strrchr(program, '/') - program), program, folders[f],
                     nvrtc_versions[v].major);
            if (access(path, F_OK) == 0)
                return true;
        }
    }
    return false;
}

/* The program is one that the driver's CUDA version can run the code of, if there is a driver. */
static bool is_usable(search_pass *pass, const char *program)
{
    if (!subprocess_is_program(program))
        return false;
    if (!pass->max_major || !is_too_new(program, pass->max_major))
        return true;
    text_format(&pass->tried, "\n    %s (skipped: it is newer than the driver)", program);
    return false;
}

bool toolkit_find_program(const toolkit_search *search, const char *name, char out[PATH_MAX],
                          text *tried)
{
    search_pass pass = {.max_major = search->driver_major, .located = out};
    bool is_found = false;
    for (const char *root = NULL; !is_found && (root = text_next(&search->roots, root));) {
        if (!note_root(&pass, root))
            continue;
        for (size_t f = 0; f < COUNT_OF(program_folders) && !is_found; f++)
            is_found =
                open_matching(&pass, root, program_folders[f], name) && is_usable(&pass, out);
    }
    if (!is_found && search->use_loader) {
        text_add(&pass.tried, "\n  the folders of PATH");
        is_found = subprocess_find(name, out) && is_usable(&pass, out);
    }
    text_add(tried, text_string(&pass.tried));
    text_free(&pass.tried);
    return is_found;
}

bool toolkit_locate_library(const toolkit_search *search, const char *soname, char out[PATH_MAX],
                            text *tried)
{
    const toolkit_version only[TOOLKIT_VERSIONS] = {{0, soname}, {INT_MAX}};
    search_pass pass = {only, .located = out};
    bool is_found = !search->roots.failed && open_first(search, &pass);
    text_add(tried, text_string(&pass.tried));
    text_free(&pass.tried);
    return is_found;
}

void toolkit_free(toolkit *kit)
{
    for (size_t i = 0; i < kit->include_count; i++)
        free(kit->includes[i]);
    free(kit->folder);
    text_free(&kit->identity);
    if (kit->library)
        dlclose(kit->library);
    *kit = (toolkit){0};
}
