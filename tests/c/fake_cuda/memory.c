/* memory.c: allocations, pinned ranges, copies and fills. Device memory is the host's heap. */
#include "fake_cuda/state.h"

#include <stdlib.h>
#include <string.h>

typedef struct region {
    struct region *next;
    span bytes;
    CUcontext owner;
    bool is_host, is_portable;
    unsigned long long id;
} region;

static region *regions;

/* ---- Regions ---- */

static const region *region_touching(span bytes)
{
    const region *r = regions;
    while (r && !spans_overlap(r->bytes, bytes))
        r = r->next;
    return r;
}

static const region *region_holding(span bytes)
{
    const region *r = region_touching(bytes);
    bool holds = r && bytes.start >= r->bytes.start &&
                 bytes.start + bytes.size <= r->bytes.start + r->bytes.size;
    return holds ? r : NULL;
}

static void region_add(span bytes, bool is_host, bool is_portable)
{
    static unsigned long long last_id;
    region *added = must_allocate(sizeof *added);
    *added = (region){regions, bytes, context_current(), is_host, is_portable, ++last_id};
    regions = added;
    fake_cuda.alive++;
}

/* Its `owner` is NULL if none starts there. */
static region region_remove(const char *start, bool is_host)
{
    region **link = &regions;
    while (*link && ((*link)->bytes.start != start || (*link)->is_host != is_host))
        link = &(*link)->next;
    if (!*link)
        return (region){0};
    region removed = **link;
    free(*link);
    *link = removed.next;
    fake_cuda.alive--;
    if (streams_use(removed.bytes)) {
        misuse(DRIVER_OK, "queued work still uses the memory");
        sticky_fault = DRIVER_ILLEGAL_ADDRESS;
    }
    return removed;
}

bool memory_is_reachable(CUcontext context, span bytes)
{
    const region *r = region_holding(bytes);
    if (!r || r->owner == context)
        return r != NULL;
    return r->is_host ? r->is_portable : context->reaches[r->owner->ordinal];
}

static bool is_on(CUcontext context, span bytes)
{
    const region *r = region_holding(bytes);
    return r && !r->is_host && r->owner == context;
}

/* ---- Allocating ---- */

static size_t capacity(void)
{
    return fake_cuda.machine.memory_bytes ? fake_cuda.machine.memory_bytes : (size_t)1 << 30;
}

CUresult cuDeviceTotalMem_v2(size_t *out, CUdevice gpu)
{
    ENTER(CALL_QUESTION);
    REQUIRE(gpu >= 0 && gpu < fake_cuda.machine.gpu_count, INVALID_DEVICE, "no such GPU");
    *out = capacity();
    return DRIVER_OK;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total)
{
    ENTER(CALL_WORK);
    *total = capacity();
    *free_bytes = *total - fake_cuda.bytes_allocated[context_current()->ordinal];
    return DRIVER_OK;
}

void *memory_allocate(size_t size)
{
    int gpu = context_current()->ordinal;
    void *memory = NULL;
    if (size > capacity() - fake_cuda.bytes_allocated[gpu] ||
        posix_memalign(&memory, BACKEND_ALIGNMENT, size) != 0)
        return NULL;
    /* Spoiling the start shows a missing clear, and leaves most pages untouched. */
    enum { SPOILED_BYTES = 256 << 10 };
    memset(memory, 0xa5, size < SPOILED_BYTES ? size : SPOILED_BYTES);
    region_add((span){memory, size}, false, false);
    size_t held = fake_cuda.bytes_allocated[gpu] += size;
    if (held > fake_cuda.most_bytes_allocated[gpu])
        fake_cuda.most_bytes_allocated[gpu] = held;
    return memory;
}

CUresult memory_free(const char *start)
{
    region removed = region_remove(start, false);
    REQUIRE(removed.owner, INVALID_VALUE, "no allocation starts there");
    fake_cuda.bytes_allocated[removed.owner->ordinal] -= removed.bytes.size;
    free(removed.bytes.start);
    return sticky_fault;
}

CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t size)
{
    ENTER(CALL_WORK);
    REQUIRE(size, INVALID_VALUE, "the size is 0");
    *out = (uintptr_t)memory_allocate(size);
    return *out ? DRIVER_OK : DRIVER_OUT_OF_MEMORY;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER(CALL_RELEASE);
    return memory_free(span_at(address, 0).start);
}

CUresult cuMemHostRegister_v2(void *host, size_t size, unsigned flags)
{
    ENTER(CALL_WORK);
    REQUIRE(host && size, INVALID_VALUE, "the range is empty");
    if (region_touching((span){host, size}))
        return ALREADY_REGISTERED;
    region_add((span){host, size}, true, flags & DRIVER_REGISTER_PORTABLE);
    return DRIVER_OK;
}

CUresult cuMemHostUnregister(void *host)
{
    ENTER(CALL_RELEASE);
    return region_remove(host, true).owner ? sticky_fault : NOT_REGISTERED;
}

CUresult cuPointerGetAttribute(void *out, CUpointer_attribute which, CUdeviceptr address)
{
    ENTER(CALL_BOOKKEEPING);
    const region *r = region_holding(span_at(address, 1));
    if (!r)
        return INVALID_VALUE;
    REQUIRE(which == DRIVER_POINTER_BUFFER_ID || which == DRIVER_POINTER_DEVICE, INVALID_VALUE,
            "the stand-in lacks that attribute");
    if (which == DRIVER_POINTER_BUFFER_ID)
        *(unsigned long long *)out = r->id;
    else
        *(int *)out = r->owner->ordinal;
    return DRIVER_OK;
}

/* ---- Copying. Only cuMemcpyPeerAsync() may leave its stream's GPU. ---- */

CUresult memory_run_copy(const step *s, CUcontext context)
{
    (void)context;
    memcpy(s->uses[0].start, s->uses[1].start, s->uses[0].size);
    return DRIVER_OK;
}

static CUresult transfer(span to, span from, bool is_upload, CUstream stream)
{
    span host = is_upload ? from : to;
    REQUIRE((stream = stream_find(stream)), INVALID_HANDLE, "that is no stream");
    REQUIRE(is_on(stream->base.owner, is_upload ? to : from), INVALID_VALUE,
            "the bytes are not in one allocation on the stream's GPU");
    const region *pinned = region_touching(host);
    REQUIRE(!pinned || (pinned->is_host && memory_is_reachable(stream->base.owner, host)),
            INVALID_VALUE, "the host's bytes are partly pinned, or pinned for another context");
    stream_push(stream, (step){.run = memory_run_copy, .uses = {to, from}});
    if (pinned)
        return DRIVER_OK;
    stream_finish(stream);
    return sticky_fault;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    ENTER(CALL_WORK);
    return transfer(span_at(to, size), span_at((uintptr_t)from, size), true, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    ENTER(CALL_WORK);
    return transfer((span){to, size}, span_at(from, size), false, stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    ENTER(CALL_WORK);
    step copy = {.run = memory_run_copy, .uses = {span_at(to, size), span_at(from, size)}};
    REQUIRE((stream = stream_find(stream)), INVALID_HANDLE, "that is no stream");
    REQUIRE(memory_is_reachable(stream->base.owner, copy.uses[0]) &&
                memory_is_reachable(stream->base.owner, copy.uses[1]),
            INVALID_VALUE, "an end is not in one allocation that the stream's GPU reaches");
    REQUIRE(!spans_overlap(copy.uses[0], copy.uses[1]), INVALID_VALUE, "the ends overlap");
    stream_push(stream, copy);
    return DRIVER_OK;
}

/* Without peer access the real one goes through the host, so it needs none. */
CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t size, CUstream stream)
{
    ENTER(CALL_WORK);
    step copy = {.run = memory_run_copy, .uses = {span_at(to, size), span_at(from, size)}};
    REQUIRE((stream = stream_find(stream)), INVALID_HANDLE, "that is no stream");
    REQUIRE(to_context != from_context, INVALID_CONTEXT, "the copy is not between two contexts");
    REQUIRE(is_on(to_context, copy.uses[0]) && is_on(from_context, copy.uses[1]), INVALID_VALUE,
            "an end is not in one allocation of the context given for it");
    stream_push(stream, copy);
    fake_cuda.peer_copies++;
    return DRIVER_OK;
}

/* ---- Filling ---- */

static CUresult run_fill(const step *s, CUcontext context)
{
    (void)context;
    for (size_t i = 0; i < s->uses[0].size; i++)
        s->uses[0].start[i] = (char)s->with.bytes[i % sizeof(uint32_t)];
    return DRIVER_OK;
}

/* `word` is the value, repeated to fill four bytes. */
static CUresult fill(CUdeviceptr to, uint32_t word, size_t width, size_t count, CUstream stream)
{
    step s = {.run = run_fill, .uses = {span_at(to, width * count)}};
    memcpy(s.with.bytes, &word, sizeof word);
    REQUIRE((stream = stream_find(stream)), INVALID_HANDLE, "that is no stream");
    REQUIRE(to % width == 0, INVALID_VALUE, "the address is misaligned");
    REQUIRE(is_on(stream->base.owner, s.uses[0]), INVALID_VALUE,
            "the bytes are not in one allocation on the stream's GPU");
    if (stream->captured)
        capture_memset(stream->captured,
                       (driver_memset_node){to, 0, word, (unsigned)width, count, 1});
    else
        stream_push(stream, s);
    return DRIVER_OK;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    ENTER(CALL_WORK);
    return fill(to, value * 0x01010101U, sizeof value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream)
{
    ENTER(CALL_WORK);
    return fill(to, value * 0x00010001U, sizeof value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    ENTER(CALL_WORK);
    return fill(to, value, sizeof value, count, stream);
}
