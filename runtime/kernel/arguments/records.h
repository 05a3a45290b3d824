/* records.h: a host's memory that has fields: one record, or an array of them.
 * Messages are ready for a prefix that names the parameter. */
#ifndef KERNEL_ARGUMENTS_RECORDS_H
#define KERNEL_ARGUMENTS_RECORDS_H

#include "compile/types/targets.h"
#include "core/value.h"

/* All zeros is none. */
typedef struct {
    pk_value bytes;   /* a host buffer of uint8, whose last axis is one record */
    pk_memory memory; /* of `bytes` */
    uint32_t size;    /* of one record */
    size_t count;
    bool is_raw; /* it has no fields after all */
    field_list fields;
} host_records;

/* Leaves out->bytes nil if the value is of another kind. Close *out whatever this returns. */
pk_status records_open(pk_value, host_records *out);
void records_close(host_records *);

/* Stores a single record as a struct with these fields, which take `size` bytes. */
pk_status records_store(const host_records *, field_list wanted, uint32_t size, unsigned char *to);

/* Gives the host buffer that a pointer to the target gets. That is the records' own bytes if they
 * have the target's layout, and else a converted copy. Takes over *records, even on failure. */
pk_status records_for_pointer(host_records *records, const pointer_target *, pk_value *out);

/* Whether both values are such copies, of the same records and for the same type. */
bool records_are_same_copy(pk_value, pk_value);

/* If the value is such a copy, converts the numbers that have changed in it back into the records.
 * If one does not fit, the records stay as they were. */
pk_status records_copy_back(pk_value);

#endif
