/* image_cubin.c: reads a cubin, which is an ELF file with NVIDIA's attributes in it.
 *
 * Invariant: once check_extents() has passed, every section lies within the file. The driver is not
 * told a cubin's size, so only this check keeps it from reading past the end. */
#include "compile/image/image.h"

#include <elf.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define damaged(...) image_damaged("cubin", __VA_ARGS__)

enum {
    SECTION_INFO = SHT_LOPROC,
    SECTION_GLOBAL = SHT_LOPROC + 0x07,
    SECTION_LOCAL = SHT_LOPROC + 0x09,
    SECTION_SHARED = SHT_LOPROC + 0x0a,
    SECTION_RESERVED_SHARED = SHT_LOPROC + 0x15,
    SYMBOL_IS_ENTRY = 0x10, /* in st_other */
    RESERVED_SHARED_BYTES = 1024,
    MAX_ARGUMENT_BYTES = 32768,
};

enum {
    FORMAT_SIZED = 4, /* the other formats keep their value where this one keeps its size */
    ATTRIBUTE_ONE_GPU = 0x09,
    ATTRIBUTE_STACK = 0x12,
    ATTRIBUTE_PARAMETER = 0x17,
    ATTRIBUTE_ARGUMENT_BYTES = 0x19,
    ATTRIBUTE_REGISTERS = 0x2f,
    ATTRIBUTE_LARGE_PARAMETER = 0x45,
};

typedef struct {
    image_bytes file;
    Elf64_Ehdr header;
} elf;

typedef struct {
    unsigned name, value;
    image_bytes body;
} attribute;

/* All zeros if there is no such section. */
static Elf64_Shdr section_at(const elf *e, size_t index)
{
    Elf64_Shdr section = {0};
    if (index < e->header.e_shnum)
        memcpy(&section, e->file.data + e->header.e_shoff + index * sizeof section, sizeof section);
    return section;
}

static bool has_no_contents(Elf64_Word type)
{
    return type == SHT_NOBITS || type == SECTION_GLOBAL || type == SECTION_LOCAL ||
           type == SECTION_SHARED || type == SECTION_RESERVED_SHARED;
}

static bool contents(const elf *e, Elf64_Shdr section, image_bytes *out)
{
    return image_part(e->file, section.sh_offset, section.sh_size, out);
}

/* Empty if there is no such string. */
static const char *string_at(const elf *e, size_t table, size_t offset)
{
    image_bytes strings;
    contents(e, section_at(e, table), &strings);
    bool ends = offset < strings.size && memchr(strings.data + offset, 0, strings.size - offset);
    return ends ? (const char *)strings.data + offset : "";
}

static const char *section_name(const elf *e, Elf64_Shdr section)
{
    return string_at(e, e->header.e_shstrndx, section.sh_name);
}

static Elf64_Shdr section_named(const elf *e, const char *prefix, const char *rest)
{
    for (size_t i = 0; i < e->header.e_shnum; i++) {
        const char *name = section_name(e, section_at(e, i));
        if (string_after(name, prefix) && strcmp(name + strlen(prefix), rest) == 0)
            return section_at(e, i);
    }
    return (Elf64_Shdr){0};
}

static pk_status read_header(elf *e)
{
    if (e->file.size < sizeof e->header)
        return damaged("its header is incomplete");
    memcpy(&e->header, e->file.data, sizeof e->header);
    if (memcmp(e->header.e_ident, ELFMAG, SELFMAG) != 0)
        return damaged("it is no ELF file");
    if (e->header.e_machine != EM_CUDA || e->header.e_ident[EI_CLASS] != ELFCLASS64)
        return error_set(PK_ERR_VALUE, "it is an ELF file, but no 64-bit cubin: "
                                       "build one with 'nvcc -cubin' or 'nvcc -fatbin'");
    if (e->header.e_type == ET_REL)
        return error_set(PK_ERR_UNSUPPORTED, "the cubin is relocatable: link it with nvlink, "
                                             "or build it without -rdc");
    return PK_OK;
}

static pk_status check_extents(const elf *e)
{
    const Elf64_Ehdr *h = &e->header;
    image_bytes part, segments;
    if (h->e_shentsize != sizeof(Elf64_Shdr) || h->e_shstrndx >= h->e_shnum ||
        !image_part(e->file, h->e_shoff, h->e_shnum * sizeof(Elf64_Shdr), &part))
        return damaged("its table of sections is incomplete");
    if ((h->e_phnum && h->e_phentsize != sizeof(Elf64_Phdr)) ||
        !image_part(e->file, h->e_phoff, h->e_phnum * sizeof(Elf64_Phdr), &segments))
        return damaged("its table of segments is incomplete");
    for (size_t i = 0; i < h->e_shnum; i++) {
        Elf64_Shdr section = section_at(e, i);
        if (!has_no_contents(section.sh_type) && !contents(e, section, &part))
            return damaged("section %zu ends outside it", i);
        if (section.sh_link >= h->e_shnum || (i && !*section_name(e, section)))
            return damaged("section %zu has a bad name or link", i);
    }
    for (size_t i = 0; i < h->e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, segments.data + i * sizeof segment, sizeof segment);
        if (!image_part(e->file, segment.p_offset, segment.p_filesz, &part))
            return damaged("segment %zu ends outside it", i);
    }
    return PK_OK;
}

/* Takes the first attribute off *list. Returns false at the end. If bytes are left then, the list
 * is damaged. */
static bool next_attribute(image_bytes *list, attribute *out)
{
    out->name = (unsigned)image_number(*list, 1, 1);
    out->value = (unsigned)image_number(*list, 2, 2);
    size_t size = image_number(*list, 0, 1) == FORMAT_SIZED ? out->value : 0;
    return image_part(*list, 4, size, &out->body) &&
           image_part(*list, 4 + size, list->size - 4 - size, list);
}

static gpu_target read_target(const elf *e)
{
    /* Version 8 of the ABI moved the fields of e_flags. */
    Elf64_Word flags = e->header.e_flags;
    bool is_old = e->header.e_ident[EI_ABIVERSION] < 8;
    bool is_for_one_gpu = flags & (is_old ? 0x800 : 0x8);
    image_bytes list;
    contents(e, section_named(e, ".nv.compat", ""), &list);
    for (attribute a; next_attribute(&list, &a);)
        is_for_one_gpu |= a.name == ATTRIBUTE_ONE_GPU && (a.value & 0xff);
    return (gpu_target){(int)((is_old ? flags : flags >> 8) & 0xff), is_for_one_gpu ? 'a' : 0};
}

static bool is_parameter(const attribute *a)
{
    return a->name == ATTRIBUTE_PARAMETER || a->name == ATTRIBUTE_LARGE_PARAMETER;
}

static pk_status read_slots(const elf *e, cubin_kernel *kernel)
{
    Elf64_Shdr section = section_named(e, ".nv.info.", kernel->symbol);
    image_bytes all, list;
    contents(e, section, &all);
    attribute a;
    uint32_t total = 0, end = 0;
    for (list = all; next_attribute(&list, &a);) {
        kernel->slot_count += is_parameter(&a);
        if (a.name == ATTRIBUTE_ARGUMENT_BYTES)
            total = a.value;
    }
    if (list.size || section.sh_type != SECTION_INFO)
        return damaged("the attributes of '%s' are incomplete", kernel->symbol);
    if (!(kernel->slots = calloc(kernel->slot_count + 1, sizeof *kernel->slots)))
        return error_no_memory();
    for (list = all; next_attribute(&list, &a);) {
        uint64_t index = image_number(a.body, 4, 2), bits = image_number(a.body, 8, 4);
        if (is_parameter(&a) && index < kernel->slot_count)
            kernel->slots[index] =
                (unit_slot){(uint32_t)image_number(a.body, 6, 2),
                            (uint32_t)(a.name == ATTRIBUTE_PARAMETER ? bits >> 18 : bits & 0xffff)};
    }
    for (size_t i = 0; i < kernel->slot_count; i++) {
        unit_slot slot = kernel->slots[i];
        if (!slot.size || slot.offset < end || slot.offset + slot.size > MAX_ARGUMENT_BYTES)
            return damaged("parameter %zu of '%s' has no proper place", i + 1, kernel->symbol);
        end = slot.offset + slot.size;
    }
    if (end > total || (total && !end))
        return damaged("the parameters of '%s' do not add up", kernel->symbol);
    return PK_OK;
}

static void read_resources(const elf *e, size_t symbol_index, int architecture, cubin_kernel *out)
{
    image_bytes list;
    contents(e, section_named(e, ".nv.info", ""), &list);
    for (attribute a; next_attribute(&list, &a);) {
        if (image_number(a.body, 0, 4) != symbol_index)
            continue;
        if (a.name == ATTRIBUTE_REGISTERS)
            out->registers = (uint32_t)image_number(a.body, 4, 4);
        else if (a.name == ATTRIBUTE_STACK)
            out->stack_bytes = (uint32_t)image_number(a.body, 4, 4);
    }
    out->shared_bytes = (uint32_t)section_named(e, ".nv.shared.", out->symbol).sh_size;
    /* From sm_90 on, the section includes shared memory that the system reserves. */
    if (architecture >= 90 && out->shared_bytes >= RESERVED_SHARED_BYTES)
        out->shared_bytes -= RESERVED_SHARED_BYTES;
}

static pk_status read_symbol(const elf *e, const Elf64_Sym *symbol, size_t index, const char *name,
                             cubin *out)
{
    const char *home = section_name(e, section_at(e, symbol->st_shndx));
    bool is_constant = strcmp(home, ".nv.constant3") == 0;
    out->prints |= strcmp(name, "vprintf") == 0;
    out->uses_device_runtime |= string_after(name, "__cudaCDP") != NULL;
    out->uses_heap |= strcmp(name, "malloc") == 0 || strcmp(name, "free") == 0;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_other & SYMBOL_IS_ENTRY) {
        cubin_kernel *kernel = &out->kernels[out->kernel_count++];
        kernel->symbol = name;
        read_resources(e, index, out->target.number, kernel);
        return read_slots(e, kernel);
    }
    if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && *name &&
        (is_constant || string_after(home, ".nv.global")))
        out->variables[out->variable_count++] =
            (cubin_variable){name, symbol->st_size, is_constant};
    return PK_OK;
}

bool cubin_is_relocatable(image_bytes bytes)
{
    return image_number(bytes, offsetof(Elf64_Ehdr, e_type), sizeof(Elf64_Half)) == ET_REL;
}

pk_status cubin_read(image_bytes bytes, cubin *out)
{
    *out = (cubin){0};
    elf e = {.file = bytes};
    TRY(read_header(&e));
    TRY(check_extents(&e));
    out->target = read_target(&e);

    Elf64_Shdr table = section_named(&e, ".symtab", "");
    image_bytes symbols;
    if (table.sh_type != SHT_SYMTAB || !contents(&e, table, &symbols))
        return damaged("it has no table of symbols");
    size_t count = symbols.size / sizeof(Elf64_Sym);
    out->kernels = calloc(count + 1, sizeof *out->kernels);
    out->variables = calloc(count + 1, sizeof *out->variables);
    if (!out->kernels || !out->variables)
        return error_no_memory();
    for (size_t i = 1; i < count; i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, symbols.data + i * sizeof symbol, sizeof symbol);
        TRY(read_symbol(&e, &symbol, i, string_at(&e, table.sh_link, symbol.st_name), out));
    }
    return PK_OK;
}

void cubin_free(cubin *self)
{
    for (size_t i = 0; i < self->kernel_count; i++)
        free(self->kernels[i].slots);
    free(self->kernels);
    free(self->variables);
    *self = (cubin){0};
}

const cubin_kernel *cubin_find(const cubin *self, const char *symbol)
{
    for (size_t i = 0; i < self->kernel_count; i++)
        if (strcmp(self->kernels[i].symbol, symbol) == 0)
            return &self->kernels[i];
    return NULL;
}

/* ---- Machine code ---- */

/* From sm_90 to sm_121, an instruction has 16 bytes, and its low 9 bits name the operation. The
 * names are those of nvdisasm. */
enum { FIRST_DECODED = 90, LAST_DECODED = 121, INSTRUCTION_BYTES = 16, OPERATION_MASK = 0x1ff };
enum {
    SASS_S2R = 0x119, /* this and all lower ones only compute in registers */
    SASS_LDC = 0x182,
    SASS_LDL = 0x183,
    SASS_STL = 0x187,
    SASS_LDCU = 0x1ac,
    SASS_S2UR = 0x1c3,
    SASS_WAIT = 0x782e /* ACQBULK, with the predicate that is always true */
};

static bool may_precede_wait(uint64_t instruction)
{
    uint64_t op = instruction & OPERATION_MASK;
    return op <= SASS_S2R || op == SASS_LDC || op == SASS_LDL || op == SASS_STL ||
           op == SASS_LDCU || op == SASS_S2UR;
}

bool cubin_waits_first(image_bytes bytes, const char *symbol)
{
    elf e = {.file = bytes};
    error_pause();
    bool is_sound = read_header(&e) == PK_OK && check_extents(&e) == PK_OK;
    error_resume();
    int architecture = is_sound ? read_target(&e).number : 0;
    image_bytes code;
    if (architecture < FIRST_DECODED || architecture > LAST_DECODED ||
        !contents(&e, section_named(&e, ".text.", symbol), &code))
        return false;
    for (size_t at = 0; at < code.size; at += INSTRUCTION_BYTES) {
        uint64_t instruction = image_number(code, at, sizeof instruction);
        if (instruction == SASS_WAIT || !may_precede_wait(instruction))
            return instruction == SASS_WAIT;
    }
    return false;
}
