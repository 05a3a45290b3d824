/* arithmetic.h: the operators. */
#ifndef LANG_ARITHMETIC_H
#define LANG_ARITHMETIC_H

#include "polykern.h"

/* `symbol` is one of + - * / %. */
pk_status arithmetic_apply(char symbol, pk_value left, pk_value right, pk_value *out);
pk_status arithmetic_negate(pk_value operand, pk_value *out);

#endif
