/* declared.h: what a declared signature adds to a kernel's real parameters. */
#ifndef KERNEL_DECLARED_H
#define KERNEL_DECLARED_H

#include "compile/types/parameter.h"
#include "parser/signature.h"

/* Refuses a signature whose count or kinds differ from the kernel's, and shows both. Otherwise
 * the parameters take its names and the array types that it allows, and untyped ones take its
 * types. Its directions (`in`, `out`) are used only with `trusts_directions`. */
pk_status declared_apply(const signature *, const char *kernel, bool trusts_directions,
                         parameter_list *);

/* Whether declared_apply() would accept it. With `exactly`, the element types must also be equal.
 */
bool declared_fits(const signature *, const parameter_list *, bool exactly);

#endif
