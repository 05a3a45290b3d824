/* arithmetic.h: the operators. With an array on either side they work element by element. */
#ifndef LANG_ARITHMETIC_H
#define LANG_ARITHMETIC_H

#include "lang/state.h"

/* `symbol` is one of + - * / % ** & | ^ == != < <= > >=. */
pk_status arithmetic_apply(lang *, const char *symbol, pk_value left, pk_value right,
                           pk_value *out);

/* `symbol` is - or ~. */
pk_status arithmetic_unary(lang *, const char *symbol, pk_value operand, pk_value *out);

#endif
