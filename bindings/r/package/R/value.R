# Kernels, functions, namespaces and the runtime's other values; and what it asks of R's own.

callable <- function(handle) {
  self <- function(...) {
    result <- .External(c_value_call, handle, ...)
    # A symbol stands for the callee, which is what a launch returns.
    if (is.symbol(result)) invisible(self) else if (is.null(result)) invisible() else result
  }
  attr(self, "pk_handle") <- handle
  oldClass(self) <- c("pk_value", "function")
  self
}

`$.pk_value` <- function(x, name) .Call(c_value_member, x, name)

`[[.pk_value` <- function(x, i) {
  if (is.character(i)) {
    return(.Call(c_value_member, x, i))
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

as.list.pk_value <- function(x, ...) {
  if (is.null(.Call(c_value_length, x))) sapply(names(x), `[[`, x = x, simplify = FALSE) else x[]
}

# A debugger shows values whatever state they are in.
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

str.pk_value <- function(object, ...) cat("", format(object), "\n") # nolint: object_name_linter.

# ---- Called from src/host.c ----

member_names <- function(object) as.list(setdiff(names(object), c("", NA)))

# The member inside a list, since it may itself be NULL. A column of one row is still no scalar.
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
