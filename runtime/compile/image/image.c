/* image.c: tells compiled files apart by content, and holds CUDA's rules of compatibility. */
#include "compile/image/image.h"

#include "compile/image/bundle.h"
#include "compile/stored_number.h"
#include "core/os/file.h"

#include <elf.h>
#include <string.h>

static bool starts_with(image_bytes bytes, const char *magic)
{
    return bytes.size >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

image_kind image_kind_of(image_bytes bytes)
{
    if (starts_with(bytes, BUNDLE_MAGIC))
        return IMAGE_BUNDLE;
    if (starts_with(bytes, ELFMAG))
        return IMAGE_CUBIN;
    if (starts_with(bytes, "\x50\xED\x55\xBA"))
        return IMAGE_FATBIN;
    /* NVRTC ends its PTX with a NUL, which programs often save with it. */
    while (bytes.size && bytes.data[bytes.size - 1] == '\0')
        bytes.size--;
    return bytes.size && memchr(bytes.data, '\0', bytes.size) ? IMAGE_OTHER : IMAGE_TEXT;
}

pk_status image_read_file(const char *path, text *out)
{
    return file_read(path, IMAGE_MAX_BYTES, out);
}

bool image_part(image_bytes whole, uint64_t offset, uint64_t size, image_bytes *out)
{
    bool fits = offset <= whole.size && size <= whole.size - offset;
    *out = fits ? (image_bytes){whole.data + offset, size} : (image_bytes){whole.data, 0};
    return fits;
}

uint64_t image_number(image_bytes bytes, uint64_t offset, size_t width)
{
    image_bytes part;
    image_part(bytes, offset, width, &part);
    return number_load(part.data, part.size);
}

int image_rank(gpu_target target, const backend_info *device)
{
    enum { TIER = 1 << 16 };
    if (target.number <= 0 || target.number >= TIER)
        return 0;
    int features = target.suffix == 'a' ? 2 : target.suffix == 'f';
    if (device->runs_binaries)
        return target_runs_on(target, device->architecture)
                   ? 3 * ((target.is_ptx ? 0 : TIER) + target.number) + features
                   : 0;
    /* The CPU back end reads any PTX, and names the instructions that it lacks. */
    int nearness = target.number > device->architecture ? -target.number : target.number;
    return target.is_ptx ? 3 * (TIER + nearness) - features : 0;
}

pk_status image_refuse_targets(const char *targets, const backend_info *device)
{
    if (!device->runs_binaries)
        return error_set(PK_ERR_UNSUPPORTED,
                         "it has only machine code for a GPU (%s), and the CPU back end needs "
                         "PTX: build it with 'polykern compile' or 'nvcc -ptx'",
                         targets);
    return error_set(PK_ERR_UNSUPPORTED,
                     "it has code for %s, none of which runs on %s: build it for sm_%d", targets,
                     device->name, device->architecture);
}
