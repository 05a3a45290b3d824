/* doctor.h: reports which of polykern's optional dependencies this machine has. */
#ifndef LANG_BUILTINS_DOCTOR_H
#define LANG_BUILTINS_DOCTOR_H

#include "lang/builtin.h"

/* Gives a list of records with the fields `name`, `found` and `report`. For a missing component,
 * the report says where polykern looked and how to install it. */
pk_status doctor_report(lang *, const pk_value *args, size_t count, pk_value *out);

#endif
