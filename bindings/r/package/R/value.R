# Methods for kernels, functions, namespaces and other values, and helpers that src/host.c calls.

# Makes the closure for a callable value. src/value.c then sets its attributes in place.
callable <- function(handle) {
  self <- function(...) {
    result <- .External(c_value_call, handle, ...)
    # A symbol means that the result is the callee itself, as it is for a launch.
    if (is.symbol(result)) invisible(self) else if (is.null(result)) invisible() else result
  }
  self
}

member_of <- function(x, name) one_based(.Call(c_value_member, x, name))

`$.pk_value` <- member_of

`[[.pk_value` <- function(x, i) {
  if (is.character(i)) {
    return(member_of(x, i))
  }
  extent <- .Call(c_value_length, x)
  .Call(c_value_item, x, single_position(i, if (is.null(extent)) 2^53 else extent))
}

`[.pk_value` <- function(x, i) {
  extent <- .Call(c_value_length, x)
  if (is.null(extent)) {
    return(x[[i]])
  }
  lapply(if (missing(i)) seq_len(extent) else positions_of(i, extent), function(at) x[[at]])
}

length.pk_value <- function(x) {
  extent <- .Call(c_value_length, x)
  if (is.null(extent)) 1L else extent
}

members_of <- function(x) as.character(.Call(c_value_members, x))

names.pk_value <- function(x) members_of(x)

complete_members <- function(x, pattern = "") {
  grep(pattern, if (inherits(x, "pk_array")) members_of(x) else names(x), value = TRUE)
}

as.list.pk_value <- function(x, ...) {
  if (!is.null(.Call(c_value_length, x))) {
    return(x[])
  }
  sapply(names(x), function(name) x[[name]], simplify = FALSE)
}

# Do not fail on a freed or closed value, because debuggers format every variable.
format.pk_value <- function(x, ...) {
  tryCatch(
    .Call(c_value_describe, x),
    pk_state_error = function(error) paste0("<", conditionMessage(error), ">")
  )
}

print.pk_value <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}

str.pk_value <- function(object, ...) { # nolint: object_name_linter.
  if (is.atomic(object)) {
    return(utils::str(in_r(object), ...))
  }
  cat("", if (isS4(object)) format.pk_value(object) else format(object), "\n")
}

# ---- Called from src/host.c ----

member_names <- function(object) as.list(setdiff(names(object), c("", NA)))

# Returns the member wrapped in a list, since the member may itself be NULL. Returns NULL if there
# is no such member. The column of a one-row data frame is marked with I(), so it stays a vector.
find_member <- function(object, name) {
  if (name %in% names(object)) {
    list(if (is.data.frame(object) && nrow(object) == 1L) I(object[[name]]) else object[[name]])
  }
}

row_of <- function(elements, row) {
  shape <- dim(elements)
  picked <- .subset(elements, seq(row, by = shape[[1L]], length.out = prod(shape[-1L])))
  structure(picked, dim = shape[-1L], class = oldClass(elements))
}
