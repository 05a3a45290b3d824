/* walk.h: what gather.c, which handles pointers, and fields.c, which handles structs, need of each
 * other. */
#ifndef KERNEL_ARGUMENTS_WALK_H
#define KERNEL_ARGUMENTS_WALK_H

#include "kernel/arguments/gather.h"
#include "kernel/indirect_argument.h"

/* The bytes that offsets count from: a parameter, or one element of a table. */
typedef struct container {
    unsigned char *bytes;
    int32_t slot;  /* that points to the table; or SLOT_IN_PARAMETER */
    bool is_later; /* an earlier element of the table may have made its slots already */
    const pointer_target *target;  /* of a table */
    const struct container *outer; /* where the pointer to a table lies */
} container;

/* ---- gather.c ---- */

/* `target` is NULL if it is not known. */
pk_status gather_pointer(gathering *, const pointer_target *target, pk_value, container,
                         uint32_t offset);
pk_status gather_indirect(gathering *, pk_value, container, uint32_t offset);

/* Call this for a number that was stored in 8 bytes, since it may be an address. */
pk_status gather_note_word(gathering *, container, uint32_t offset);

/* These extend the path, and return the length to give to gather_leave(). After a failure the path
 * is left as it is, for the message. */
size_t gather_enter_field(gathering *, const char *name, size_t length);
size_t gather_enter_item(gathering *, int64_t index);
void gather_leave(gathering *, size_t length);

/* ---- fields.c ---- */

/* Stores a value that has these fields. */
pk_status gather_fields(gathering *, field_list, pk_value, container);

/* Whether the value gives its parts by name: a record, or a sequence that has a name for each item.
 */
pk_status gather_has_names(pk_value, bool *out);
bool gather_names_every_field(field_list, pk_value);

#endif
