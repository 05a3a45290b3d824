/* access.h: infers from PTX what a kernel does to memory. When in doubt, it writes. */
#ifndef PTX_ACCESS_H
#define PTX_ACCESS_H

#include "ptx/ir.h"
#include "ptx/slots.h"

enum {
    ACCESS_READS = 1,
    ACCESS_WRITES = 2,
    ACCESS_ESCAPES = 4, /* the address may be stored, for a later launch to find */
    /* These two are for variables. They say whether a second copy of one could be told from the
     * first, so they leave out what is only assumed of an unknown address. */
    ACCESS_NAMED = 8,    /* the code finds its address in the module */
    ACCESS_CHANGED = 16, /* and writes through that address, or stores it */
    /* This one is certain: the parameter is converted to a global address just as it was loaded.
     * Arithmetic is not followed, because an offset reaches an address that way too. */
    ACCESS_IS_ADDRESS = 32,
    /* For a slot that points to a table: the code plainly stores into that table. */
    ACCESS_STORES = 64,
};

typedef struct {
    /* ACCESS_ bits for each symbol, by its id: for the entry's pointer parameters,
     * and for the module's .global and .const variables. 0 is a variable not used. */
    unsigned char *uses;
    const ptx_symbol **variables; /* those that are used, in no order */
    size_t variable_count;
    bool leaves_arguments; /* it goes through a pointer of unknown origin */
    bool hides_addresses;  /* it may store one encoded, or through such a pointer */
    bool prints;
    bool uses_device_runtime; /* as it does to launch kernels, whose accesses count as its own */
    bool syncs_grid;          /* it must be launched cooperatively */
} access_report;

/* What the kernels of one module share. Close it whatever opening returns. */
typedef struct access_analysis access_analysis;

pk_status access_open(ir_module *, access_analysis **out);
void access_close(access_analysis *);

/* `is_pointer` has an item for each of the entry's parameters. An address in any other
 * parameter counts as one of unknown origin. The report lasts until the next call. */
pk_status access_infer(access_analysis *, const ptx_symbol *entry, const bool *is_pointer,
                       const access_report **out);

/* Makes the next call of access_infer() hold for launches that fill these slots. That call stores
 * the ACCESS_ and DESCRIPTOR_ bits of each slot in `uses`. A parameter that has slots has no use of
 * its own. */
void access_assume(access_analysis *, ptx_slot_list, uint32_t *uses);

/* Adds a note to each access that the last kernel makes outside scratch memory. */
pk_status access_add_notes(access_analysis *);

#endif
