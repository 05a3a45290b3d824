/* record.h: the builtin `record`, and the recordings that it gives. */
#ifndef LANG_BUILTINS_RECORD_H
#define LANG_BUILTINS_RECORD_H

#include "lang/builtin.h"

pk_status record_start(lang *, const pk_value *args, size_t count, pk_value *out);

#endif
