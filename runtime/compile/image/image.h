/* image.h: reads compiled files, and chooses the code in them that suits a device.
 *
 * Every function checks its input, so a damaged file is safe. Error messages do not name the file:
 * the caller adds that as a prefix. */
#ifndef COMPILE_IMAGE_IMAGE_H
#define COMPILE_IMAGE_IMAGE_H

#include "backend/backend.h"
#include "compile/target.h"

enum { IMAGE_MAX_BYTES = INT32_MAX };

typedef struct {
    const unsigned char *data;
    size_t size;
} image_bytes;

typedef enum { IMAGE_TEXT, IMAGE_CUBIN, IMAGE_FATBIN, IMAGE_BUNDLE, IMAGE_OTHER } image_kind;

image_kind image_kind_of(image_bytes);

/* Appends the file's contents. The message names the file. */
pk_status image_read_file(const char *path, text *out);

static inline image_bytes image_of_text(const text *contents)
{
    return (image_bytes){(const unsigned char *)text_string(contents), contents->length};
}

/* False if the part does not lie within the whole. */
bool image_part(image_bytes whole, uint64_t offset, uint64_t size, image_bytes *out);

/* A little-endian number of `width` bytes; 0 if it does not lie within the bytes. */
uint64_t image_number(image_bytes, uint64_t offset, size_t width);

#define image_damaged(format, ...)                                                                 \
    error_set(PK_ERR_VALUE, "the " format " is damaged or cut short: " __VA_ARGS__)

/* ---- Architectures ---- */

/* How well the code suits the device: more is better, and 0 means that it cannot run. */
int image_rank(gpu_target, const backend_info *device);

/* Fails, saying what the file has and what the device needs. */
pk_status image_refuse_targets(const char *targets, const backend_info *device);

/* ---- image_cubin.c ---- */

typedef struct {
    const char *symbol;
    unit_slot *slots; /* one for each parameter */
    size_t slot_count;
    uint32_t registers, shared_bytes, stack_bytes;
} cubin_kernel;

typedef struct {
    const char *symbol;
    uint64_t size;
    bool is_constant;
} cubin_variable;

/* Its strings point into the bytes that it was read from. */
typedef struct {
    gpu_target target;
    cubin_kernel *kernels;
    size_t kernel_count;
    cubin_variable *variables;
    size_t variable_count;
    bool prints, uses_heap, uses_device_runtime;
} cubin;

/* Checks that every part that the headers refer to is inside the file. Free *out even on
 * failure. */
pk_status cubin_read(image_bytes, cubin *out);
void cubin_free(cubin *);

/* Whether it must be linked before it can be loaded. */
bool cubin_is_relocatable(image_bytes);

const cubin_kernel *cubin_find(const cubin *, const char *symbol);

/* Whether every thread of the kernel runs `griddepcontrol.wait` before it uses any memory but its
 * own and the constant banks. False for a damaged cubin, and for an unknown instruction set. */
bool cubin_waits_first(image_bytes, const char *symbol);

/* ---- image_fatbin.c ---- */

typedef struct {
    gpu_target target;
    image_bytes stored;
    uint64_t flags, unpacked_size;
} fatbin_entry;

/* Lists the PTX and the cubins. The caller frees *entries even on failure. */
pk_status fatbin_read(image_bytes, fatbin_entry **entries, size_t *count);

/* Appends the entry's code. Returns PK_ERR_UNSUPPORTED if the library to decompress it is
 * missing. */
pk_status fatbin_unpack(const fatbin_entry *, text *out);

#endif
