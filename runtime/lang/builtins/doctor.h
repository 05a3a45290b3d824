/* doctor.h: what polykern can find on this machine. */
#ifndef LANG_BUILTINS_DOCTOR_H
#define LANG_BUILTINS_DOCTOR_H

#include "lang/builtin.h"

/* A list of records of `name`, `found` and `report`. Where something is missing, the report says
 * where it was looked for and how to get it. */
pk_status doctor_report(lang *, const pk_value *args, size_t count, pk_value *out);

#endif
