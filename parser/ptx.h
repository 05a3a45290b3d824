/* ptx.h: PTX text as a tree.
 *
 * The reader knows the grammar and no opcodes, so it reads code for any
 * architecture. The tree keeps all that is needed to print the module again.
 * It owns all its strings. Lists are in source order. */
#ifndef PARSER_PTX_H
#define PARSER_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ptx_symbol ptx_symbol;
typedef struct ptx_operand ptx_operand;
typedef struct ptx_instruction ptx_instruction;

typedef enum {
    PTX_NAME,
    PTX_INTEGER,
    PTX_FLOAT32,
    PTX_FLOAT64,
    PTX_ADDRESS, /* [items] */
    PTX_VECTOR,  /* {items} */
    PTX_LIST,    /* (items) */
    PTX_APPLY,   /* generic(x) or 0xFF(x): the head, then a list */
    PTX_SUM,     /* a+b */
    PTX_PAIR,    /* a|b */
} ptx_operand_kind;

struct ptx_operand {
    ptx_operand *next;
    ptx_operand_kind kind;
    char negated;  /* the '!' or '-' before a name, or 0; a number has its sign in `bits` */
    uint64_t bits; /* of a number */
    ptx_operand *items;
    const char *name;         /* with any component, as in "%tid.x" */
    const ptx_symbol *symbol; /* NULL if undeclared, as special registers are */
    uint32_t index;           /* within a range of registers */
    struct ir_value *value;   /* of a register, in the IR's copy of the operand: see ptx/ir.h */
};

/* A line that is not executed: a declaration, a brace, .loc, .pragma, .section and so on. */
typedef struct ptx_directive {
    struct ptx_directive *next;
    const ptx_symbol *declared; /* a variable of a function; otherwise NULL */
    const char *text;           /* of any other directive, as it was written */
} ptx_directive;

/* A place in the CUDA source, from .loc; `line` is 0 where there is none. */
typedef struct {
    uint32_t file, line;
} ptx_location;

struct ptx_instruction {
    ptx_instruction *next;
    int line;
    ptx_location source;
    ptx_location caller; /* if `source` was inlined from another file: the call that led there */
    const char *opcode;  /* with its modifiers; NULL for a label. ".branchtargets" is one too */
    const ptx_symbol *label;
    ptx_operand *guard, *operands;
    const char *prototype; /* what follows the opcode .callprototype, as it was written */
    ptx_directive *before;
};

typedef enum {
    PTX_REG,
    PTX_PARAM,
    PTX_LOCAL,
    PTX_SHARED,
    PTX_CONST,
    PTX_GLOBAL,
    PTX_LABEL,
    PTX_FUNC,
    PTX_ENTRY,
} ptx_symbol_kind;

/* What a kernel requires of its launches. Sizes that are not given are all 0. */
typedef struct {
    uint32_t block[3], cluster[3];
    uint32_t max_cluster[3]; /* the first is the most blocks in a cluster */
    bool needs_clusters;
    bool grid_counts_clusters; /* and not blocks */
} ptx_launch_rules;

struct ptx_symbol {
    ptx_symbol *next;
    ptx_symbol_kind kind;
    const char *name;
    int line;
    bool is_extern;
    size_t id;             /* below the module's symbol_count; labels and locals have one too */
    ptx_directive *before; /* of a module-level symbol */

    /* These parts of the declaration are kept as they were written. Each may be NULL. */
    const char *linkage;    /* ".visible" */
    const char *qualifiers; /* ".align 4 .b8", or a function's .attribute */
    const char *suffix;     /* "[2][4]", or a function's ".maxntid 64" */

    /* Variables and parameters. */
    const char *type; /* ".u64" */
    uint64_t size;    /* bytes; 0 for an array of open length */
    uint64_t offset;  /* of a parameter among its function's */
    uint32_t alignment, element_size;
    uint32_t range; /* 8 for %r<8>; otherwise 0 */
    ptx_operand *initializer;

    /* Functions. */
    bool has_body;
    ptx_symbol *results, *params;
    ptx_symbol *variables; /* of all its scopes */
    ptx_instruction *body;
    ptx_directive *after_body; /* between the last instruction and the closing brace */
    uint32_t max_threads[3];   /* all 0 if not given */
    ptx_launch_rules rules;
};

typedef struct {
    const char *version, *target;
    const char *target_list; /* "sm_80, debug" */
    bool is_debug;           /* it was compiled with -G */
    ptx_symbol *symbols;     /* a prototype and its definition are both listed */
    size_t symbol_count;
    ptx_directive *after_symbols;
    struct ptx_storage *storage;
} ptx_module;

typedef struct {
    int line;
    bool out_of_memory;
    char message[160];
} ptx_error;

/* Returns NULL and fills `error` on failure. */
ptx_module *ptx_read(const char *text, ptx_error *error);
void ptx_free(ptx_module *);

/* A module-level symbol, a definition before a prototype; or NULL. */
const ptx_symbol *ptx_find(const ptx_module *, const char *name);

/* The name that .file gave this number, as written between the quotes; or NULL. */
const char *ptx_file_name(const ptx_module *, uint32_t file);

/* 90 for sm_90; 0 if the target has no number. */
int ptx_architecture(const ptx_module *);

/* ".reg" for PTX_REG, and so on up to PTX_GLOBAL. */
const char *ptx_space_name(ptx_symbol_kind);

#endif
