/* shred.h: presents a sequence of records as a record of sequences. */
#ifndef LANG_MAP_SHRED_H
#define LANG_MAP_SHRED_H

#include "core/value.h"

pk_status shred_new(pk_value source, pk_value *out);

#endif
