/* gather.h: walks a launch's arguments. It stores their numbers, and lists the arrays in them. */
#ifndef KERNEL_ARGUMENTS_GATHER_H
#define KERNEL_ARGUMENTS_GATHER_H

#include "kernel/arguments/cache.h"

enum { NO_SLOT = -1 };

/* Memory that the kernel gets an address or a handle for. */
typedef struct {
    /* Owned. An array, a host buffer or an indirect argument; nil for a table. */
    pk_value value;
    const parameter *pointer; /* which it is given for; NULL for a table or an indirect argument */
    bool is_checked;          /* against the pointer's type; else that is left to the caller */
    uint32_t parameter;
    int32_t slot; /* NO_SLOT if it is simply a pointer parameter's argument */
    size_t name;  /* an offset in `names` */
    unsigned char *to;
    bool is_in_table;        /* else `to` is among the launch's arguments */
    unsigned char *contents; /* of a table; owned */
    size_t size;
    uint64_t key; /* of a table: see cache_take_table() */
} array_reference;

/* Set `kernel`, and leave the rest zero. */
typedef struct {
    kernel *kernel;
    text references; /* of array_reference */
    text slots;      /* of ptx_slot */
    text names;      /* such as "p.rows[2]". Each ends in a NUL */

    /* Of the current argument. */
    uint32_t parameter, depth;
    const target_list *targets;
    text path; /* the name of the current field or item */
} gathering;

/* Whether the argument needs gathering. If not, kernel/argument.h takes it or refuses it. */
bool gather_is_needed(const parameter *, pk_value);

/* Takes any argument but a PK_TENSOR. `to` is the parameter's bytes, which are zero. A message
 * names the field or item at fault, and is ready for a prefix that names the parameter. */
pk_status gather_argument(gathering *, size_t index, pk_value, unsigned char *to);

void gather_free(gathering *);

static inline array_reference *gather_references(const gathering *g, size_t *count)
{
    *count = g->references.length / sizeof(array_reference);
    return (array_reference *)g->references.data;
}

static inline ptx_slot_list gather_slots(const gathering *g)
{
    return (ptx_slot_list){(const ptx_slot *)g->slots.data, g->slots.length / sizeof(ptx_slot)};
}

#endif
