/* routines.c: the parameters of each routine, and the one function that calls them all.
 *
 * Every parameter is an integer or an address, and so is passed as 64 bits. */
#include "ops/linalg/routines.h"

#include "library/load.h"

#include <ffi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PARAMETERS = 22, JACOBI_LIMIT = 32, BATCH_LIMIT = 512 };

struct routine_def {
    const char *name, *complex_name; /* '?' stands for the type's letter; the second is optional */
    uint8_t parameters[MAX_PARAMETERS];
    /* Those of NVIDIA's "_bufferSize" function. LAPACK's routines tell their own needs. */
    uint8_t size_parameters[MAX_PARAMETERS];
};

// clang-format off
/* Real types lack REAL_WORK and its size, and complex types lack IMAGINARY. */
static const routine_def in_lapack[] = {
    [SOLVER_GETRF] = {"?getrf_", NULL, {M, N, A, M, PIVOTS, INFO}},
    [SOLVER_GETRS] = {"?getrs_", NULL, {NO, N, K, A, N, PIVOTS, B, N, INFO}},
    [SOLVER_POTRF] = {"?potrf_", NULL, {LOWER, N, A, N, INFO}},
    [SOLVER_GEQRF] = {"?geqrf_", NULL, {M, N, A, M, B, WORK, WORK_SIZE, INFO}},
    [SOLVER_ORGQR] = {"?orgqr_", "?ungqr_", {M, N, K, A, M, B, WORK, WORK_SIZE, INFO}},
    [SOLVER_SYEVD] = {"?syevd_", "?heevd_", {VECTORS, LOWER, N, A, N, VALUES, WORK, WORK_SIZE,
                      REAL_WORK, REAL_WORK_SIZE, INT_WORK, INT_WORK_SIZE, INFO}},
    [SOLVER_GESVD] = {"?gesdd_", NULL, {SVD_VECTORS, M, N, A, M, VALUES, U, M, V, N, WORK,
                      WORK_SIZE, REAL_WORK, INT_WORK, INFO}},
    [SOLVER_GEEV] = {"?geev_", NULL, {NO, VECTORS, N, A, N, VALUES, IMAGINARY, NONE, N, V, N, WORK,
                     WORK_SIZE, REAL_WORK, INFO}},
};

#define ORGQR SOLVER, M, N, K, A, M, B
#define SYEV SOLVER, VECTORS, LOWER, N, A, N, VALUES
#define GESVDJ_BATCHED SOLVER, VECTORS, M, N, A, M, VALUES, U, M, V, N
#define GEEV SOLVER, PARAMS, NO, VECTORS, N, TYPE, A, N, TYPE, VALUES, TYPE, NONE, N, TYPE, V, N, TYPE

static const routine_def in_cusolver[] = {
    [SOLVER_GETRF] = {"cusolverDn?getrf", NULL, {SOLVER, M, N, A, M, WORK, PIVOTS, INFO},
                      {SOLVER, M, N, A, M, ASKED_SIZE}},
    [SOLVER_GETRS] = {"cusolverDn?getrs", NULL, {SOLVER, NO, N, K, A, N, PIVOTS, B, N, INFO}},
    [SOLVER_POTRF] = {"cusolverDn?potrf", NULL, {SOLVER, LOWER, N, A, N, WORK, WORK_SIZE, INFO},
                      {SOLVER, LOWER, N, A, N, ASKED_SIZE}},
    [SOLVER_GEQRF] = {"cusolverDn?geqrf", NULL, {SOLVER, M, N, A, M, B, WORK, WORK_SIZE, INFO},
                      {SOLVER, M, N, A, M, ASKED_SIZE}},
    [SOLVER_ORGQR] = {"cusolverDn?orgqr", "cusolverDn?ungqr", {ORGQR, WORK, WORK_SIZE, INFO},
                      {ORGQR, ASKED_SIZE}},
    [SOLVER_SYEVD] = {"cusolverDn?syevd", "cusolverDn?heevd", {SYEV, WORK, WORK_SIZE, INFO},
                      {SYEV, ASKED_SIZE}},
    [SOLVER_GESVD] = {"cusolverDn?gesvd", NULL, {SOLVER, SVD_VECTORS, SVD_VECTORS, M, N, A, M,
                      VALUES, U, M, V, N, WORK, WORK_SIZE, NONE, INFO}, {SOLVER, M, N, ASKED_SIZE}},
    [SOLVER_GEEV] = {"cusolverDnXgeev", NULL, {GEEV, WORK, WORK_SIZE, HOST_WORK, HOST_WORK_SIZE, INFO},
                     {GEEV, ASKED_SIZE, ASKED_HOST_SIZE}},
};

static const routine_def batched[COUNT_OF(in_cusolver)] = {
    [SOLVER_GETRF] = {"cublas?getrfBatched", NULL, {BLAS, N, A_TABLE, N, PIVOTS, INFO, COUNT}},
    [SOLVER_GETRS] = {"cublas?getrsBatched", NULL,
                      {BLAS, NO, N, K, A_TABLE, N, PIVOTS, B_TABLE, N, HOST_INFO, COUNT}},
    [SOLVER_GETRI] = {"cublas?getriBatched", NULL,
                      {BLAS, N, A_TABLE, N, PIVOTS, B_TABLE, N, INFO, COUNT}},
    [SOLVER_POTRF] = {"cusolverDn?potrfBatched", NULL, {SOLVER, LOWER, N, A_TABLE, N, INFO, COUNT}},
    [SOLVER_GEQRF] = {"cublas?geqrfBatched", NULL,
                      {BLAS, M, N, A_TABLE, M, B_TABLE, HOST_INFO, COUNT}},
    [SOLVER_SYEVD] = {"cusolverDn?syevjBatched", "cusolverDn?heevjBatched",
                      {SYEV, WORK, WORK_SIZE, INFO, SYEVJ, COUNT}, {SYEV, ASKED_SIZE, SYEVJ, COUNT}},
    [SOLVER_GESVD] = {"cusolverDn?gesvdjBatched", NULL,
                      {GESVDJ_BATCHED, WORK, WORK_SIZE, INFO, GESVDJ, COUNT},
                      {GESVDJ_BATCHED, ASKED_SIZE, GESVDJ, COUNT}},
};

static const struct {
    const char *create, *set_stream, *destroy;
} handle_defs[HANDLES] = {
    {"cusolverDnCreate", "cusolverDnSetStream", "cusolverDnDestroy"},
    {"cublasCreate_v2", "cublasSetStream_v2", "cublasDestroy_v2"},
    {"cusolverDnCreateParams", NULL, "cusolverDnDestroyParams"},
    {"cusolverDnCreateSyevjInfo", NULL, "cusolverDnDestroySyevjInfo"},
    {"cusolverDnCreateGesvdjInfo", NULL, "cusolverDnDestroyGesvdjInfo"},
};
// clang-format on

/* ---- Calling ---- */

static uint64_t address_of(const void *memory)
{
    return (uintptr_t)memory;
}

static pk_status find(const char *name, void (**out)(void))
{
    library_id library = strstr(name, "cublas")     ? LIBRARY_CUBLAS
                         : strstr(name, "cusolver") ? LIBRARY_CUSOLVER
                                                    : LIBRARY_OPENBLAS;
    return library_load(library, &(library_symbol){name, (void *)out}, 1);
}

static int invoke(void (*function)(void), uint64_t *arguments, unsigned count)
{
    ffi_type *types[MAX_PARAMETERS];
    void *addresses[MAX_PARAMETERS];
    for (unsigned i = 0; i < count; i++) {
        types[i] = &ffi_type_uint64;
        addresses[i] = &arguments[i];
    }
    ffi_cif interface;
    ffi_arg result = 0;
    ffi_prep_cif(&interface, FFI_DEFAULT_ABI, count, &ffi_type_sint, types);
    ffi_call(&interface, function, &result, addresses);
    return (int)result;
}

static pk_status check(int status, const char *name)
{
    return status ? error_set(PK_ERR_DRIVER, "%s failed with status %d", name, status) : PK_OK;
}

static pk_status invoke_named(const char *name, const void *first, const void *second)
{
    void (*function)(void) = NULL;
    TRY(find(name, &function));
    return check(
        invoke(function, (uint64_t[]){address_of(first), address_of(second)}, second ? 2 : 1),
        name);
}

static pk_status invoke_listed(routine_call *call, void (*function)(void), const uint8_t *list)
{
    uint64_t arguments[MAX_PARAMETERS];
    unsigned count = 0, letters = 0;
    bool is_complex = element_is_complex(call->type);
    for (const uint8_t *p = list; p < list + MAX_PARAMETERS && *p != END; p++) {
        if (is_complex ? *p == IMAGINARY : *p == REAL_WORK || *p == REAL_WORK_SIZE)
            continue;
        bool is_indirect = call->is_lapack && *p >= M;
        arguments[count++] = is_indirect ? address_of(&call->arguments[*p]) : call->arguments[*p];
        letters += is_indirect && *p >= NO;
    }
    while (letters--) /* Fortran takes the length of each string last. */
        arguments[count++] = 1;
    int status = invoke(function, arguments, count);
    return call->is_lapack ? PK_OK : check(status, call->name);
}

/* ---- Handles ---- */

pk_status routine_open_handles(void *handles[HANDLES], void *stream)
{
    for (size_t i = 0; i < HANDLES; i++) {
        void *handle = NULL;
        if (handles[i])
            continue;
        TRY(invoke_named(handle_defs[i].create, (void *)&handle, NULL));
        pk_status status = handle_defs[i].set_stream
                               ? invoke_named(handle_defs[i].set_stream, handle, stream)
                               : PK_OK;
        if (status != PK_OK) {
            invoke_named(handle_defs[i].destroy, handle, NULL);
            return status;
        }
        handles[i] = handle;
    }
    return PK_OK;
}

void routine_close_handles(void *handles[HANDLES])
{
    for (size_t i = 0; i < HANDLES; i++) {
        if (handles[i])
            invoke_named(handle_defs[i].destroy, handles[i], NULL);
        handles[i] = NULL;
    }
}

/* ---- Preparing ---- */

/* A batched routine gives each matrix few threads, so it needs enough of them to fill the GPU. */
bool routine_is_batched(const solver_job *job, int64_t count)
{
    int64_t side = job->m > job->n ? job->m : job->n;
    if (job->routine == SOLVER_SYEVD || job->routine == SOLVER_GESVD)
        return count > 1 && side <= JACOBI_LIMIT;
    return batched[job->routine].name && count > 1 && side <= BATCH_LIMIT && side <= 16 * count &&
           job->k <= 256 * count;
}

static void choose_name(routine_call *call)
{
    bool is_complex = element_is_complex(call->type);
    bool is_double = element_real_type(call->type) == PK_TYPE_FLOAT64;
    snprintf(call->name, sizeof call->name, "%s",
             is_complex && call->def->complex_name ? call->def->complex_name : call->def->name);
    char *letter = strchr(call->name, '?');
    if (letter)
        *letter = (call->is_lapack ? "sdcz" : "SDCZ")[2 * is_complex + is_double];
}

static pk_status ask_cusolver(routine_call *call)
{
    void (*ask)(void) = NULL;
    uint64_t *x = call->arguments;
    x[ASKED_SIZE] = address_of(&x[WORK_SIZE]);
    x[ASKED_HOST_SIZE] = address_of(&x[HOST_WORK_SIZE]);
    char name[sizeof call->name + sizeof "_bufferSize"];
    snprintf(name, sizeof name, "%s_bufferSize", call->name);
    TRY(find(name, &ask));
    TRY(invoke_listed(call, ask, call->def->size_parameters));
    /* The routines with a letter count elements in an int, and the others count bytes. */
    bool counts_elements = strchr(call->def->name, '?');
    if (counts_elements && x[WORK_SIZE] > INT32_MAX)
        return error_set(PK_ERR_VALUE, "the matrices are too large for cuSOLVER");
    call->work_bytes = x[WORK_SIZE] * (counts_elements ? pk_type_size(call->type) : 1);
    return PK_OK;
}

/* LAPACK gives a size as a float, which it may have rounded down. */
static uint64_t read_size(const routine_call *call, const void *answer)
{
    float single;
    double size;
    memcpy(&single, answer, sizeof single);
    memcpy(&size, answer, sizeof size);
    return (uint64_t)(element_real_type(call->type) == PK_TYPE_FLOAT32 ? single * (1 + 0x1p-23)
                                                                       : size);
}

static pk_status ask_lapack(routine_call *call, solver_routine routine)
{
    uint64_t *x = call->arguments, work[2] = {0}, reals = 0, integers = 0, info = 0;
    uint64_t m = x[M], n = x[N];
    x[WORK] = address_of(work);
    x[REAL_WORK] = address_of(&reals);
    x[INT_WORK] = address_of(&integers);
    x[INFO] = address_of(&info);
    x[WORK_SIZE] = x[REAL_WORK_SIZE] = x[INT_WORK_SIZE] = UINT64_MAX;
    TRY(invoke_listed(call, call->function, call->def->parameters));
    x[WORK_SIZE] = read_size(call, work);
    /* The last two routines do not tell these sizes, which LAPACK's manual gives. */
    x[INT_WORK_SIZE] = routine == SOLVER_GESVD ? 8 * n : integers;
    x[REAL_WORK_SIZE] = !element_is_complex(call->type) ? 0
                        : routine == SOLVER_GEEV        ? 2 * n
                        : routine != SOLVER_GESVD       ? read_size(call, &reals)
                        : x[SVD_VECTORS] == 'N'         ? 7 * n
                                                        : n * (3 * n + 2 * m + 5);
    if (info || !x[WORK_SIZE] || (x[WORK_SIZE] | x[REAL_WORK_SIZE]) > INT32_MAX)
        return error_set(PK_ERR_VALUE, "the matrices are too large for LAPACK");
    call->work_bytes = x[WORK_SIZE] * pk_type_size(call->type) +
                       x[REAL_WORK_SIZE] * pk_type_size(element_real_type(call->type)) +
                       x[INT_WORK_SIZE] * sizeof(int32_t);
    return PK_OK;
}

bool routine_takes(const routine_call *call, routine_parameter p)
{
    return memchr(call->def->parameters, (int)p, MAX_PARAMETERS);
}

pk_status routine_prepare(const solver_job *job, int64_t count, void *const *handles,
                          routine_call *out)
{
    enum { CUDA_DOUBLE = 1, CUDA_COMPLEX = 4 }; /* bits of a cudaDataType */
    pk_type type = value_array(job->a)->type;
    bool is_batched = handles && routine_is_batched(job, count);
    const routine_def *table = is_batched ? batched : handles ? in_cusolver : in_lapack;
    *out = (routine_call){&table[job->routine], .type = type, !handles, is_batched};
    uint64_t *x = out->arguments;
    x[M] = (uint64_t)job->m;
    x[N] = (uint64_t)job->n;
    x[K] = (uint64_t)job->k;
    x[COUNT] = (uint64_t)count;
    x[SVD_VECTORS] = !job->wants_vectors ? 'N' : job->k == job->m ? 'A' : 'S';
    choose_name(out);
    TRY(find(out->name, &out->function));
    if (!handles) {
        x[NO] = 'N';
        x[LOWER] = 'L';
        x[VECTORS] = job->wants_vectors ? 'V' : 'N';
        return routine_takes(out, WORK) ? ask_lapack(out, job->routine) : PK_OK;
    }
    for (size_t i = 0; i < HANDLES; i++)
        x[SOLVER + i] = address_of(handles[i]);
    x[VECTORS] = job->wants_vectors; /* NO and LOWER are 0. */
    x[TYPE] = (element_is_complex(type) ? CUDA_COMPLEX : 0) |
              (element_real_type(type) == PK_TYPE_FLOAT64 ? CUDA_DOUBLE : 0);
    return routine_takes(out, WORK) ? ask_cusolver(out) : PK_OK;
}

/* ---- Running ---- */

pk_status routine_run(routine_call *call)
{
    uint64_t *x = call->arguments, real_size = pk_type_size(element_real_type(call->type));
    int info = 0;
    void *host_work = x[HOST_WORK_SIZE] ? malloc(x[HOST_WORK_SIZE]) : NULL;
    pk_status status = x[HOST_WORK_SIZE] && !host_work ? error_no_memory() : PK_OK;
    x[HOST_WORK] = address_of(host_work);
    x[HOST_INFO] = address_of(&info);
    x[REAL_WORK] = x[WORK] + x[WORK_SIZE] * pk_type_size(call->type);
    x[INT_WORK] = x[REAL_WORK] + x[REAL_WORK_SIZE] * real_size;
    for (uint64_t left = call->is_batched ? 1 : x[COUNT]; left && status == PK_OK; left--) {
        x[IMAGINARY] = x[VALUES] + x[N] * real_size;
        status = invoke_listed(call, call->function, call->def->parameters);
        for (routine_parameter p = A; p <= INFO; p++)
            x[p] += call->strides[p];
    }
    free(host_work);
    return status;
}
