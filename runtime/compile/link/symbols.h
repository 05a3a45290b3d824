/* symbols.h: resolves the symbols of several relocatable PTX modules, as a linker does. */
#ifndef COMPILE_LINK_SYMBOLS_H
#define COMPILE_LINK_SYMBOLS_H

#include "compile/unit.h"
#include "parser/ptx.h"
#include "parser/ptx_arena.h"

/* What the link makes of one module-level symbol. */
typedef struct link_symbol {
    struct link_part *part;
    const ptx_symbol *source;
    struct link_symbol *next_queued;
    const char *name;     /* in the linked code; NULL if it is left out */
    bool is_referred_to;  /* by code or by an initializer */
    bool is_needed_early; /* an initializer in an earlier part has its address */
} link_symbol;

/* One source's share of a link. */
typedef struct link_part {
    const char *name; /* for messages */
    const unit *code;
    ptx_module *tree;
    link_symbol *symbols; /* by id */
} link_part;

/* All zeros is an empty set. */
typedef struct {
    link_part *parts;
    size_t count;
    ptx_arena arena;
} link_set;

/* Borrows the name and the unit, whose PTX is relocatable. Add every part before resolving. */
pk_status link_set_add(link_set *, const char *name, const unit *);
void link_set_free(link_set *);

/* Keeps the kernels, the units' variables and all that they refer to, and gives each a name of its
 * own. Operands are changed to those names. Fails with PK_ERR_COMPILE, listing the symbols that are
 * undefined, defined twice, or declared otherwise than they are defined. */
pk_status link_set_resolve(link_set *);

/* What a module-level symbol of this part stands for: a definition, or else the first declaration.
 */
link_symbol *link_set_find(const link_set *, const link_part *, const ptx_symbol *);

/* Whether the symbol is a declaration that only another source can satisfy. */
bool link_symbol_is_import(const ptx_module *, const ptx_symbol *);

/* Whether the part defines this name for other sources. */
bool link_part_exports(const link_part *, const char *name);

#endif
