/* words.h: the former name of source_names_equal(). */
#include "compile/source_names.h"

#define words_same_but_for_spaces source_names_equal
