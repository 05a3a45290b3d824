/* binding.h: declarations shared by the C files of the R package.
 *
 * R leaves a function by longjmp, for both errors and interrupts. Two rules make that safe. First,
 * every pk_value that we own belongs to a scope, which releases it. Second, a callback enters R
 * only through scope_guard(). So any function here may raise an R error, unless its comment says
 * otherwise. */
#ifndef POLYKERN_R_BINDING_H
#define POLYKERN_R_BINDING_H

#define R_NO_REMAP
#define STRICT_R_HEADERS
#include <R.h>
#include <Rinternals.h>
#include <polykern.h>

enum { MAX_RANK = 64 };

/* From this size up, a double cannot tell neighbouring integers apart. */
#define EXACT_LIMIT (INT64_C(1) << 53)

/* ---- scope.c ---- */

void scope_init(void);

/* Runs `body` in a new scope. The scope's values are released whether `body` returns or jumps. */
SEXP scope_run(SEXP (*body)(void *), void *data);

/* Like scope_run(), for callbacks from the runtime. It never raises: if `body` jumps, the jump is
 * suspended, and the next scope_check() resumes it. */
pk_status scope_guard(SEXP (*body)(void *), void *data);

/* Transfers ownership of `value` to the innermost scope, and returns it. */
pk_value scope_own(pk_value value);

/* Call one of these after every runtime call that can fail or call back. They raise the error, if
 * any. scope_result() also passes *result to scope_own(). */
void scope_check(pk_status status);
pk_value scope_result(pk_status status, const pk_value *result);

__attribute__((noreturn, format(printf, 2, 3))) void scope_raise(pk_status status,
                                                                 const char *format, ...);

/* Calls one of the package's R functions. `second` may be NULL. */
SEXP package_call(const char *name, SEXP first, SEXP second);

/* ---- text.c ---- */

/* These return UTF-8 that is valid until the .Call returns. text_in() takes a CHARSXP, and
 * text_argument() a character vector of length 1. */
const char *text_in(SEXP string);
const char *text_argument(SEXP vector, const char *what);

SEXP text_out(const char *text, size_t length); /* returns a CHARSXP */
void text_print(const char *text, size_t length);

/* ---- vector.c ---- */

/* An R vector's elements, as the runtime takes them. */
typedef struct {
    SEXP storage; /* the vector or a converted copy, for the caller to protect */
    void *data;
    pk_type type;
} vector_elements;

/* NA is an error unless `keeps_na` is set. Set it only if the destination is float64. */
vector_elements vector_in(SEXP vector, bool keeps_na);
bool vector_has_na(SEXP vector);

/* A complex element is a handle, which the caller owns. */
pk_value vector_element(vector_elements elements, R_xlen_t index);

/* Describes the elements as column-major memory, and fills in `strides`. */
pk_memory vector_memory(vector_elements elements, size_t rank, const int64_t *shape,
                        int64_t *strides);

/* Reads all elements of an array, in column-major order, into a vector with no `dim`. */
SEXP vector_read(pk_value array);
SEXP vector_of_element(pk_value number, pk_type type); /* for a real number */

/* ---- int64.c ---- */

vector_elements int64_in(SEXP digits);

/* Converts `bits`, a double vector whose bytes hold integers of `type`. If every integer is exact
 * as a double, it converts in place. Otherwise it returns a pk_int64. */
SEXP int64_out(SEXP bits, pk_type type);
SEXP int64_canonical(SEXP digits);

/* ---- convert.c ---- */

/* The current scope owns the result of convert_in(). convert_out() borrows `value`. */
pk_value convert_in(SEXP context, SEXP object);
SEXP convert_out(SEXP context, pk_value value);

/* ---- host.c ---- */

void host_init(void);
pk_value host_wrap(SEXP context, SEXP object);
pk_value host_wrap_elements(SEXP context, SEXP vector, vector_elements elements, bool is_writable);

/* Returns the R object that `value` wraps, or NULL. */
SEXP host_object(pk_value value);

/* ---- value.c ---- */

void value_init(void);
SEXP value_wrap(SEXP context, pk_value value);
pk_value value_of(SEXP object);
SEXP value_context(SEXP object);
SEXP value_is_same(SEXP object, SEXP other);

SEXP value_call(SEXP arguments);
SEXP value_member(SEXP object, SEXP name);
SEXP value_members(SEXP object);
SEXP value_describe(SEXP object);
SEXP value_length(SEXP object);
SEXP value_item(SEXP object, SEXP position);

/* ---- array.c ---- */

pk_memory array_layout(pk_value array);
R_xlen_t array_count(const pk_memory *layout);

/* `source` is one element, all elements in column-major order, or anything pk_assign() takes. */
void array_assign(SEXP context, pk_value array, SEXP source);

SEXP array_shape(SEXP object);
SEXP array_type(SEXP object);
SEXP array_read(SEXP object);
SEXP array_write(SEXP object, SEXP source);
SEXP array_copy_from(SEXP object, SEXP source, SEXP count);
SEXP array_copy_to(SEXP object, SEXP variable, SEXP frame, SEXP count);

/* ---- index.c ---- */

SEXP index_get(SEXP object, SEXP position);
SEXP index_get_cell(SEXP object, SEXP row, SEXP column);
SEXP index_set(SEXP object, SEXP position, SEXP item, SEXP caller);
SEXP index_set_cell(SEXP object, SEXP row, SEXP column, SEXP item, SEXP caller);
SEXP index_writes(SEXP object, SEXP caller);
SEXP index_range(SEXP positions, SEXP extent);
SEXP index_span(SEXP object, SEXP positions);
SEXP index_slice(SEXP object, SEXP ranges);
SEXP index_gather(SEXP object, SEXP positions);
SEXP index_scatter(SEXP object, SEXP positions, SEXP source);

/* ---- context.c ---- */

pk_context *context_of(SEXP context);

SEXP context_open(SEXP settings);
SEXP context_close(SEXP context);
SEXP context_eval(SEXP context, SEXP source);
SEXP context_synchronize(SEXP context);
SEXP context_stats(SEXP context);
SEXP context_options(SEXP context);
SEXP context_builtins(SEXP unused);

#endif
