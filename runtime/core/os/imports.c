/* imports.c: rewrites one slot of a library's table of imported functions. */
#include "core/os/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as integers. */

static uintptr_t dynamic_entry(const struct link_map *map, Elf64_Sxword tag)
{
    const Elf64_Dyn *entry = map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* glibc has added the library's base to these, and musl has not. */
static const void *dynamic_table(const struct link_map *map, Elf64_Sxword tag)
{
    uintptr_t address = dynamic_entry(map, tag);
    return (const void *)(address < map->l_addr ? address + map->l_addr : address);
}

/* Whether the loader has made the page at *data read-only. */
static int is_protected(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    uintptr_t page = *(uintptr_t *)data, mask = ~((uintptr_t)getpagesize() - 1);
    for (const Elf64_Phdr *h = object->dlpi_phdr; h < object->dlpi_phdr + object->dlpi_phnum; h++) {
        uintptr_t start = object->dlpi_addr + h->p_vaddr;
        if (h->p_type == PT_GNU_RELRO && page >= (start & mask) &&
            page < ((start + h->p_memsz) & mask))
            return true;
    }
    return false;
}

static void write_slot(uintptr_t slot, any_function to)
{
    size_t size = (size_t)getpagesize();
    uintptr_t page = slot & ~(size - 1);
    bool was_protected = dl_iterate_phdr(is_protected, &page);
    if (was_protected && mprotect((void *)page, size, PROT_READ | PROT_WRITE) != 0)
        return;
    *(any_function *)slot = to;
    if (was_protected)
        mprotect((void *)page, size, PROT_READ);
}

/* NOLINTEND(performance-no-int-to-ptr) */

void imports_redirect(void *library, const char *name, any_function to)
{
    struct link_map *map = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return;
    const Elf64_Rela *slots = dynamic_table(map, DT_JMPREL);
    const Elf64_Sym *symbols = dynamic_table(map, DT_SYMTAB);
    const char *names = dynamic_table(map, DT_STRTAB);
    for (size_t i = 0; i < dynamic_entry(map, DT_PLTRELSZ) / sizeof *slots; i++) {
        if (strcmp(names + symbols[ELF64_R_SYM(slots[i].r_info)].st_name, name) == 0)
            write_slot(map->l_addr + slots[i].r_offset, to);
    }
}
