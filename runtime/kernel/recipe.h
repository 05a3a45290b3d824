/* recipe.h: describes the call that rebuilds a kernel in another process, without any file.
 *
 * Kernels and fused expressions give their recipe as a record, in an unlisted member. The Python
 * binding pickles that record. It is not a public interface. Its fields are:
 *
 *     builder     "buildkernel", "buildmodule", "bindkernel" or "fuse"
 *     code        its first argument: source, the bytes of a compiled file, or an expression;
 *                 a NUL separates the sources of a linked module
 *     name, parameters, options, kernels    its other arguments; nil or empty where there are none
 *
 * A configured kernel gives `kernel`, `grid`, `block`, `shared_bytes` and any `cluster` instead. */
#ifndef KERNEL_RECIPE_H
#define KERNEL_RECIPE_H

#include "compile/image/image.h"
#include "core/value.h"
#include "parser/signature.h"

#define RECIPE_MEMBER "_recipe"

/* All zeros is an empty recipe. */
typedef struct {
    pk_value source; /* nil if the code came from a file, or read the user's headers */
    pk_value file;   /* from file_copy_of() */
    pk_value name, parameters, options, kernels;
    bool is_module;
} recipe;

/* `source` is the request's sources, as `code` above. Free *out whatever this returns. */
pk_status recipe_from_request(const unit_request *, pk_value source, recipe *out);

/* Copies `code`, and adds the kernel's name and parameters. Free *out whatever this returns. */
pk_status recipe_for_kernel(const recipe *code, const char *name, const signature *declared,
                            recipe *out);

void recipe_free(recipe *);

/* If the recipe has no source or file, the record holds `loaded` as a bundle. Fails if the kernel
 * uses a variable of its module, whose contents would be lost. */
pk_status recipe_record(const recipe *, const unit *loaded, const unit_kernel *, pk_value *out);

pk_status recipe_record_of_expression(const char *expression, pk_value *out);
pk_status recipe_record_of_launch(pk_value kernel, const backend_launch *shape, pk_value *out);

/* ---- kernel.c ---- */

/* Gives a new, unshared kernel value its recipe. On failure, releases the value and makes it nil.
 */
pk_status recipe_attach(const recipe *code, const char *name, const signature *declared,
                        pk_value *value);

#endif
