/* host_check.h: compares a declared signature with the type of a C function. */
#ifndef HOSTFN_HOST_CHECK_H
#define HOSTFN_HOST_CHECK_H

#include "parser/signature.h"

/* `type` is a pointer to the function as tcc spells it, "int (*)(const float *, int)",
 * and is cut into pieces. tcc shortens a long one: then *is_complete is false, and only
 * the parameters that show were compared. Where the C lacks const, `in` becomes `inout`. */
pk_status host_check_type(char *type, signature *declared, bool *is_complete);

/* Appends a C declaration of the function, exactly as the signature has it. */
void host_check_declare(const signature *declared, text *out);

#endif
