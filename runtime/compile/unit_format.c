/* unit_format.c: writes and reads a unit as bytes. docs/internals/formats.md has the format.
 *
 * Invariant: the numbers stored here, including those of pk_type and parameter_kind, never change
 * their meaning. A unit that was read is safe to launch: every index and offset is in range. */
#include "compile/unit.h"

#include "compile/stored_number.h"

#include <stdlib.h>
#include <string.h>

#define MAGIC "PKUNIT\r\n"
enum { MAGIC_SIZE = 8, FORMAT_VERSION = 1 };

enum { TAG_END, TAG_TARGET, TAG_PTX, TAG_CUBIN, TAG_VARIABLE, TAG_KERNEL };
/* A reader skips a section that it does not know, unless its tag has this bit. */
#define TAG_IS_REQUIRED UINT32_C(0x80000000)

_Static_assert(PARAMETER_SCALAR == 0 && PARAMETER_POINTER == 4 && PARAMETER_UNTYPED == 5,
               "these numbers are stored");

/* ---- Writing ---- */

static void put32(text *out, uint64_t value)
{
    number_append(out, value, 4);
}

static void put_string(text *out, const char *string)
{
    put32(out, strlen(string));
    text_add(out, string);
}

/* A block is its length, then its fields. Returns the offset to pass to end_block(). */
static size_t begin_block(text *out)
{
    number_append(out, 0, 8);
    return out->length;
}

static void end_block(text *out, size_t start)
{
    number_patch(out, start - 8, out->length - start, 8);
}

static size_t begin_section(text *out, uint32_t tag)
{
    put32(out, tag);
    return begin_block(out);
}

static void put_bytes_section(text *out, uint32_t tag, const char *bytes, size_t size)
{
    size_t start = begin_section(out, tag);
    text_append(out, bytes, size);
    end_block(out, start);
}

static void put_variable(text *out, const unit_variable *v)
{
    size_t start = begin_section(out, TAG_VARIABLE);
    put_string(out, v->name);
    put_string(out, v->symbol);
    number_append(out, v->size, 8);
    put32(out, v->is_constant);
    put32(out, v->element);
    put32(out, v->rank);
    for (uint32_t axis = 0; axis < v->rank; axis++)
        number_append(out, (uint64_t)v->shape[axis], 8);
    end_block(out, start);
}

static void put_parameter(text *out, const parameter *p)
{
    size_t start = begin_block(out);
    put_string(out, p->name);
    put_string(out, p->type);
    put32(out, p->kind);
    put32(out, p->offset);
    put32(out, p->size);
    put32(out, p->element);
    put32(out, p->lanes);
    put32(out, p->alignment);
    put32(out, p->array_types);
    put32(out, p->reads | p->writes << 1 | p->escapes << 2 | p->is_reference << 3 |
                   (p->layout != NULL) << 4 | p->has_whole_layout << 5 | (p->targets != NULL) << 6);
    if (p->layout)
        put_string(out, p->layout);
    if (p->targets)
        put_string(out, p->targets);
    end_block(out, start);
}

static void put_kernel(text *out, const unit_kernel *k)
{
    size_t start = begin_section(out, TAG_KERNEL);
    put_string(out, k->name);
    put_string(out, k->symbol);
    put32(out, k->leaves_arguments | k->prints << 1 | k->syncs_grid << 2 | k->is_typed << 3 |
                   k->hides_addresses << 4 | k->uses_device_runtime << 5);
    put32(out, k->resources.registers);
    put32(out, k->resources.shared_bytes);
    put32(out, k->resources.stack_bytes);
    put32(out, k->resources.spill_store_bytes);
    put32(out, k->resources.spill_load_bytes);
    put32(out, k->parameters.count);
    for (size_t i = 0; i < k->parameters.count; i++)
        put_parameter(out, &k->parameters.items[i]);
    put32(out, k->use_count);
    for (size_t i = 0; i < k->use_count; i++) {
        put32(out, k->uses[i].variable);
        put32(out, k->uses[i].writes << 1 | k->uses[i].escapes << 2 | k->uses[i].is_named << 3 |
                       k->uses[i].is_changed << 4);
    }
    end_block(out, start);
}

pk_status unit_write(const unit *self, text *out)
{
    text_append(out, MAGIC, MAGIC_SIZE);
    put32(out, FORMAT_VERSION);
    size_t start = begin_section(out, TAG_TARGET);
    put32(out, (uint32_t)self->architecture);
    put32(out, (uint32_t)self->nvrtc_major);
    put32(out, (uint32_t)self->nvrtc_minor);
    put32(out, self->revision);
    end_block(out, start);
    if (self->ptx)
        put_bytes_section(out, TAG_PTX, self->ptx, strlen(self->ptx));
    if (self->cubin)
        put_bytes_section(out, TAG_CUBIN, self->cubin, self->cubin_size);
    for (size_t i = 0; i < self->variable_count; i++)
        put_variable(out, &self->variables[i]);
    for (size_t i = 0; i < self->kernel_count; i++)
        put_kernel(out, &self->kernels[i]);
    put_bytes_section(out, TAG_END, "", 0);
    return text_status(out);
}

/* ---- Reading ---- */

/* After the first failure every read gives zeros, so callers need not check each one. */
typedef struct {
    const unsigned char *at;
    size_t left;
    pk_status *status;
} reader;

static bool is_ok(const reader *r)
{
    return *r->status == PK_OK;
}

static bool require(reader *r, bool condition)
{
    if (!condition && is_ok(r))
        *r->status = error_set(PK_ERR_VALUE, "the compiled unit is damaged");
    return is_ok(r);
}

/* Allocates `count` zeroed items, and one more as a terminator. */
static void *allocate(reader *r, size_t count, size_t size)
{
    void *memory = is_ok(r) ? calloc(count + 1, size) : NULL;
    if (!memory && is_ok(r))
        *r->status = error_no_memory();
    return memory;
}

static reader take(reader *r, uint64_t size)
{
    reader part = {r->at, require(r, size <= r->left) ? size : 0, r->status};
    r->at += part.left;
    r->left -= part.left;
    return part;
}

static uint64_t get_number(reader *r, size_t size)
{
    reader bytes = take(r, size);
    return number_load(bytes.at, bytes.left);
}

static uint32_t get32(reader *r)
{
    return (uint32_t)get_number(r, 4);
}

static reader get_block(reader *r)
{
    return take(r, get_number(r, 8));
}

static char *copy_bytes(reader *r)
{
    char *copy = allocate(r, r->left, 1);
    return copy ? memcpy(copy, r->at, r->left) : NULL;
}

static char *copy_string(reader *r)
{
    require(r, !memchr(r->at, '\0', r->left));
    return copy_bytes(r);
}

static char *get_string(reader *r)
{
    reader bytes = take(r, get32(r));
    return copy_string(&bytes);
}

/* Each item takes at least 8 bytes. Checking that keeps a damaged count from claiming much
 * memory. */
static size_t get_count(reader *r)
{
    size_t count = get32(r);
    return require(r, count <= r->left / 8) ? count : 0;
}

static pk_type get_type(reader *r)
{
    uint32_t type = get32(r);
    return require(r, type < 32 && pk_type_name((pk_type)type)) ? (pk_type)type : PK_TYPE_UINT8;
}

static void get_variable(reader *r, unit_variable *v)
{
    v->name = get_string(r);
    v->symbol = get_string(r);
    v->size = get_number(r, 8);
    v->is_constant = get32(r) & 1;
    v->element = get_type(r);
    v->rank = get32(r);
    uint64_t bytes = pk_type_size(v->element);
    require(r, v->rank >= 1 && v->rank <= UNIT_MAX_RANK);
    for (uint32_t axis = 0; axis < v->rank && is_ok(r); axis++) {
        v->shape[axis] = (int64_t)get_number(r, 8);
        require(r, v->shape[axis] >= 0 && !__builtin_mul_overflow(bytes, v->shape[axis], &bytes));
    }
    require(r, bytes == v->size);
}

static bool has_valid_size(const parameter *p)
{
    if (p->kind == PARAMETER_POINTER)
        return p->size == sizeof(uint64_t) && p->alignment && !(p->alignment & (p->alignment - 1));
    if (p->kind == PARAMETER_STRUCT || p->kind == PARAMETER_UNTYPED)
        return true;
    return p->lanes && (uint64_t)p->lanes * pk_type_size(p->element) == p->size;
}

/* *end is where the parameters so far end. */
static void get_parameter(reader *r, parameter *p, uint64_t *end)
{
    p->name = get_string(r);
    p->type = get_string(r);
    uint32_t kind = get32(r);
    p->kind = require(r, kind <= PARAMETER_UNTYPED) ? (parameter_kind)kind : PARAMETER_UNTYPED;
    p->offset = get32(r);
    p->size = get32(r);
    p->element = get_type(r);
    p->lanes = get32(r);
    p->alignment = get32(r);
    p->array_types = get32(r);
    uint32_t flags = get32(r);
    p->reads = flags & 1;
    p->writes = flags & 2;
    p->escapes = flags & 4;
    p->is_reference = flags & 8;
    p->layout = flags & 16 ? get_string(r) : NULL;
    p->has_whole_layout = p->layout && flags & 32;
    p->targets = flags & 64 ? get_string(r) : NULL;
    require(r, p->offset >= *end && has_valid_size(p));
    *end = (uint64_t)p->offset + p->size;
    require(r, *end <= PARAMETERS_MAX_BYTES);
}

static void get_kernel(reader *r, size_t variable_count, unit_kernel *k)
{
    k->name = get_string(r);
    k->symbol = get_string(r);
    uint32_t flags = get32(r);
    k->leaves_arguments = flags & 1;
    k->prints = flags & 2;
    k->syncs_grid = flags & 4;
    k->is_typed = flags & 8;
    k->hides_addresses = flags & 16;
    k->uses_device_runtime = flags & 32;
    k->resources.registers = get32(r);
    k->resources.shared_bytes = get32(r);
    k->resources.stack_bytes = get32(r);
    k->resources.spill_store_bytes = get32(r);
    k->resources.spill_load_bytes = get32(r);

    size_t count = get_count(r);
    k->parameters.items = allocate(r, count, sizeof(parameter));
    for (uint64_t end = 0; k->parameters.items && k->parameters.count < count && is_ok(r);) {
        reader block = get_block(r);
        get_parameter(&block, &k->parameters.items[k->parameters.count++], &end);
    }
    count = get_count(r);
    k->uses = allocate(r, count, sizeof *k->uses);
    while (k->uses && k->use_count < count) {
        uint32_t variable = get32(r), use = get32(r);
        require(r, variable < variable_count);
        k->uses[k->use_count++] =
            (unit_variable_use){variable, use & 2, use & 4, use & 8, use & 16};
    }
}

static size_t count_sections(reader r, uint32_t wanted)
{
    size_t count = 0;
    for (uint32_t tag; (tag = get32(&r)) != TAG_END; get_block(&r))
        count += tag == wanted;
    return count;
}

static pk_status refuse_newer(void)
{
    return error_set(PK_ERR_UNSUPPORTED, "the compiled unit needs a newer polykern");
}

static void get_section(reader *r, uint32_t tag, unit *self)
{
    if (tag == TAG_TARGET) {
        self->architecture = (int)get32(r);
        self->nvrtc_major = (int)get32(r);
        self->nvrtc_minor = (int)get32(r);
        self->revision = r->left >= 4 ? get32(r) : 0;
    } else if (tag == TAG_PTX) {
        if (require(r, !self->ptx))
            self->ptx = copy_string(r);
    } else if (tag == TAG_CUBIN) {
        if (require(r, !self->cubin))
            self->cubin = copy_bytes(r);
        self->cubin_size = r->left;
    } else if (tag == TAG_VARIABLE) {
        get_variable(r, &self->variables[self->variable_count++]);
    } else if (tag == TAG_KERNEL) {
        get_kernel(r, self->variable_count, &self->kernels[self->kernel_count++]);
    } else if (tag & TAG_IS_REQUIRED) {
        *r->status = refuse_newer();
    }
}

pk_status unit_read(const void *bytes, size_t size, unit *out)
{
    *out = (unit){0};
    if (size < MAGIC_SIZE || memcmp(bytes, MAGIC, MAGIC_SIZE) != 0)
        return error_set(PK_ERR_VALUE, "the compiled unit is damaged, or is none");
    pk_status status = PK_OK;
    reader r = {(const unsigned char *)bytes + MAGIC_SIZE, size - MAGIC_SIZE, &status};
    uint32_t version = get32(&r);
    if (version > FORMAT_VERSION)
        return refuse_newer();
    require(&r, version > 0);
    out->variables = allocate(&r, count_sections(r, TAG_VARIABLE), sizeof *out->variables);
    out->kernels = allocate(&r, count_sections(r, TAG_KERNEL), sizeof *out->kernels);
    for (bool has_more = out->variables && out->kernels; has_more;) {
        uint32_t tag = get32(&r);
        reader section = get_block(&r);
        if ((has_more = tag != TAG_END && is_ok(&r)))
            get_section(&section, tag, out);
    }
    if (!require(&r, r.left == 0 && (out->ptx || out->cubin)))
        unit_free(out);
    return status;
}
