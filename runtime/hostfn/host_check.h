/* host_check.h: compares a declared signature with the type of a C function. */
#ifndef HOSTFN_HOST_CHECK_H
#define HOSTFN_HOST_CHECK_H

#include "parser/signature.h"

/* `type` is the function's pointer type as tcc prints it, such as "int (*)(const float *, int)".
 * The string is overwritten. If tcc shortened it, only the visible parameters are compared, and
 * *is_complete is false. An `in` parameter becomes `inout` if the C declaration lacks const. */
pk_status host_check_type(char *type, signature *declared, bool *is_complete);

/* Appends a C declaration of the function, exactly as the signature has it. */
void host_check_declare(const signature *declared, text *out);

#endif
