/* recipe.h: the call that makes a value again, in another process and with no file.
 *
 * Kernels and fused expressions give it as a record, in a member that they do not list. It is
 * how the Python binding pickles them, and is no public interface:
 *
 *     builder     "buildkernel", "buildmodule", "bindkernel" or "fuse"
 *     code        its first argument: source, the bytes of a compiled file, or an expression
 *     name, parameters, options, kernels    its other arguments; nil where there are none
 *
 * A configured kernel gives `kernel`, `grid`, `block` and `shared_bytes` instead. */
#ifndef KERNEL_RECIPE_H
#define KERNEL_RECIPE_H

#include "compile/image/image.h"
#include "core/value.h"
#include "parser/signature.h"

#define RECIPE_MEMBER "_recipe"

/* All zeros is an empty one. */
typedef struct {
    pk_value source; /* nil if the code came from a file, or read headers of the user's */
    pk_value file;   /* from file_copy_of() */
    pk_value name, parameters, options, kernels;
    bool is_module;
} recipe;

/* `source` is the request's, as a value. Free *out whatever this returns. */
pk_status recipe_from_request(const unit_request *, pk_value source, recipe *out);

/* A copy of `code` that also says which kernel. Free *out whatever this returns. */
pk_status recipe_for_kernel(const recipe *code, const char *name, const signature *declared,
                            recipe *out);

void recipe_free(recipe *);

/* `loaded` stands in for a source that cannot travel. Fails if the kernel itself cannot. */
pk_status recipe_record(const recipe *, const unit *loaded, const unit_kernel *, pk_value *out);

pk_status recipe_record_of_expression(const char *expression, pk_value *out);
pk_status recipe_record_of_launch(pk_value kernel, const backend_launch *shape, pk_value *out);

/* ---- kernel.c ---- */

/* Completes a kernel value that nobody else has yet; on failure, releases it and makes it nil. */
pk_status recipe_attach(const recipe *code, const char *name, const signature *declared,
                        pk_value *value);

#endif
