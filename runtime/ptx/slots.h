/* slots.h: the addresses that a launch puts inside a kernel's arguments, and what a load finds.
 *
 * An address that a kernel loads is foreign, unless the launch says that it put it there. It then
 * names each such place, as a *slot*, and the inference holds only for launches with those slots.
 *
 * A slot lies in a *container*: the bytes of a parameter, or a *table*. That is memory which the
 * launch has filled with elements of one type, and another slot points to it. One slot stands for
 * the same place in every element. The tables of linked records count as one container. */
#ifndef PTX_SLOTS_H
#define PTX_SLOTS_H

#include "ptx/ir.h"
#include "ptx/provenance.h"

enum { SLOT_IN_PARAMETER = -1, SLOTS_MAX_CONTAINERS = 32 };

/* Eight bytes that hold null, an array's address, or the start of a handle or a tensor map. It has
 * no padding, so lists of slots compare as bytes. */
typedef struct {
    uint32_t parameter;  /* its index */
    int32_t parent;      /* the earlier slot that points to its table; or SLOT_IN_PARAMETER */
    uint32_t offset;     /* in the parameter, or in an element of the table */
    uint32_t stride;     /* the size of an element, if it points to a table; else 0 */
    uint32_t is_foreign; /* it may also hold an address that the launch knows nothing of */
    /* If its table is of the same type as one that leads to it: the earlier slot that points to
     * that one, counted from 1. The slots in its table then have that `parent` too. */
    uint32_t repeats;
} ptx_slot;

/* The caller lists every place that may hold an address in a container that has slots. There are
 * no more than SLOTS_MAX_CONTAINERS of those. */
typedef struct {
    const ptx_slot *items;
    size_t count;
} ptx_slot_list;

typedef struct {
    origin_set origin;        /* of its own address. No other origin shares the bit */
    const ptx_symbol *symbol; /* of its parameter */
    uint32_t parameter;
    int32_t pointer; /* the `parent` of its slots */
    uint32_t size;   /* of the parameter, or of one element */
    /* A compiler copies a parameter to local memory in order to index it. While nothing else is
     * stored there, that variable counts as the parameter itself. Optional. */
    const ptx_symbol *copy;
} slot_container;

typedef struct {
    ptx_slot_list list;
    origin_set *origins; /* of each slot */
    origin_set all_slots, all_containers, shared_bits;
    uint32_t bit_count; /* it has this many origins, from the one after ORIGIN_SCRATCH */
    slot_container containers[SLOTS_MAX_CONTAINERS];
    size_t container_count;
} slot_map;

/* Fills in a map that has only its memory for `origins`. */
void slots_map(slot_map *, const ptx_symbol *entry, ptx_slot_list);

/* Takes a local variable that is as large as a parameter for its `copy`, and returns that
 * container; or NULL. The caller must check every store to it with slots_fill_copy(). */
const slot_container *slots_guess_copy(slot_map *, const ptx_symbol *entry);

/* The container of the slots that lie in a parameter itself; or NULL. */
const slot_container *slots_in_parameter(const slot_map *, const ptx_symbol *);

/* Whether the instruction stores some of a parameter's bytes at the same offset in its `copy`. */
bool slots_fill_copy(const slot_container *, const ir_instruction *);

/* What a load of `width` bytes finds in the containers that the address may lead to. Unless
 * slots_contain() the address, it may find anything else too. If it may read an address other than
 * as a whole one, the result has MAY_BE_PIECE and that origin is added to *pieces. */
provenance slots_load(const slot_map *, provenance address, uint32_t width, origin_set *pieces);

/* Whether the address can lead only into containers. */
bool slots_contain(const slot_map *, provenance address);

/* Adds the origins of all that can be reached from the containers among `origins`. */
origin_set slots_reachable(const slot_map *, origin_set origins);

#endif
