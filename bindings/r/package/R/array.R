# Arrays: making them, indexing, and converting them to R's vectors.

shape_of <- function(x) .Call(c_array_shape, x)

pk_type <- function(x) .Call(c_array_type, x)

natural_type <- function(data) {
  if (inherits(data, "pk_array")) {
    pk_type(data)
  } else if (inherits(data, c("pk_int64", "integer64"))) {
    "int64"
  } else {
    switch(typeof(data), logical = "bool", integer = "int32", raw = "uint8", "float64")
  }
}

pk_array <- function(data, type = NULL, order = "F", context = NULL) {
  shape <- if (is.null(dim(data))) length(data) else dim(data)
  if (is.null(type)) type <- natural_type(data)
  create <- context_or_default(context)$DeviceArray
  x <- do.call(create, c(list(type), as.list(unname(shape)), list(order)))
  .Call(c_array_write, x, data)
  x
}

pk_view <- function(x, ..., drop = TRUE) {
  ranges <- select_block(subscripts(...length(), ...), shape_of(x))$ranges
  if (is.null(ranges)) raise("index", "a view needs distinct, evenly spaced subscripts")
  if (!is.logical(drop) || anyNA(drop) || !(length(drop) %in% c(1L, ...length()))) {
    raise("type", "`drop` must be TRUE or FALSE, for all dimensions or for each")
  }
  view_of(x, ranges, drop)
}

# ---- Reading ----

with_shape <- function(elements, shape) {
  if (length(shape) > 1L) dim(elements) <- shape
  elements
}

read_selection <- function(x, indices, drop) {
  selection <- select(indices, shape_of(x))
  counts <- if (isTRUE(drop)) selection$counts[selection$counts != 1] else selection$counts
  with_shape(
    if (is.null(selection$ranges)) .Call(c_index_gather, x, selection$positions)
    else .Call(c_array_read, view_of(x, selection$ranges, FALSE)),
    counts
  )
}

read_span <- function(x, i) {
  view <- .Call(c_index_span, x, i)
  if (!is.null(view)) .Call(c_array_read, view)
}

# The common subscripts take short cuts, each of which gives NULL where it does not apply.
`[.pk_array` <- function(x, i, j, ..., drop = TRUE) {
  count <- nargs() - 1L
  if (missing(i)) {
    found <- if (count == 1L) with_shape(.Call(c_array_read, x), shape_of(x))
  } else if (count == 1L) {
    found <- .Call(c_index_get, x, i)
    if (is.null(found)) found <- read_span(x, i)
  } else {
    found <- if (count == 2L && !missing(j)) .Call(c_index_get_cell, x, i, j)
  }
  if (!is.null(found)) {
    return(found)
  }
  read_selection(x, subscripts(max(count - !missing(drop), 1L), i, j, ...), drop)
}

single_positions <- function(x, indices) {
  shape <- shape_of(x)
  Map(single_position, indices, if (length(indices) == length(shape)) shape else prod(shape))
}

`[[.pk_array` <- function(x, i, ...) {
  element <- if (nargs() == 2L) {
    if (is.character(i)) `$.pk_array`(x, i) else .Call(c_index_get, x, i)
  }
  if (is.null(element)) read_selection(x, single_positions(x, list(i, ...)), TRUE) else element
}

# ---- Writing ----

recycled <- function(value, count) {
  if (inherits(value, "pk_array")) value <- as.vector(value)
  size <- length(value)
  if (size == count || size == 1L || is.null(value) || is.list(value)) {
    return(value)
  }
  if (size == 0L || count %% size != 0) {
    raise("value", "cannot replace ", digits_of(count), " elements with ", digits_of(size))
  }
  structure(rep_len(unclass(value), count), class = oldClass(value))
}

write_view <- function(view, value) {
  shape <- shape_of(view)
  is_alike <- inherits(value, "pk_array") && identical(shape_of(value), shape)
  .Call(c_array_write, view, if (is_alike) value else recycled(value, prod(shape)))
}

write_selection <- function(x, indices, value) {
  selection <- select(indices, shape_of(x))
  if (is.null(selection$ranges)) {
    .Call(c_index_scatter, x, selection$positions, recycled(value, prod(selection$counts)))
  } else {
    write_view(view_of(x, selection$ranges, TRUE), value)
  }
}

write_span <- function(x, i, value) {
  view <- .Call(c_index_span, x, i)
  if (!is.null(view)) write_view(view, value)
  !is.null(view)
}

`[<-.pk_array` <- function(x, i, j, ..., value) {
  count <- nargs() - 2L
  is_done <- if (missing(i)) {
    FALSE
  } else if (count == 1L) {
    .Call(c_index_set, x, i, value) || write_span(x, i, value)
  } else {
    count == 2L && !missing(j) && .Call(c_index_set_cell, x, i, j, value)
  }
  if (!is_done) write_selection(x, subscripts(max(count, 1L), i, j, ...), value)
  x
}

`[[<-.pk_array` <- function(x, i, ..., value) {
  if (nargs() != 3L || !.Call(c_index_set, x, i, value)) {
    write_selection(x, single_positions(x, list(i, ...)), value)
  }
  x
}

# ---- Members ----

# When `other` names a vector it stays unevaluated, since its promise would share that vector.
copy_to <- function(x) {
  function(other, n = NULL) {
    target <- match.call()$other
    caller <- parent.frame()
    is_variable <- is.symbol(target) && !startsWith(as.character(target), "..")
    if (is_variable && is_elements(eval(target, caller))) {
      # An empty assignment has R make the variable local and unshared, or refuse a locked one.
      nothing <- call("[", target, 0L)
      eval(call("<-", nothing, nothing), caller)
      .Call(c_array_copy_to, x, target, caller, n)
    } else if (is_elements(other)) {
      raise("type", "copyTo fills an R vector only through a variable's name, as in x$copyTo(v)")
    } else {
      do.call(.Call(c_value_member, x, "copyTo"), c(list(other), n))
    }
    invisible()
  }
}

is_elements <- function(object) {
  is.atomic(object) && !is.null(object) && !any(oldClass(object) == "pk_address")
}

`$.pk_array` <- function(x, name) {
  switch(name,
    copyFrom = function(other, n = NULL) invisible(.Call(c_array_copy_from, x, other, n)),
    copyTo = copy_to(x),
    pointer = structure(.Call(c_value_member, x, name), class = "pk_address"),
    .Call(c_value_member, x, name)
  )
}

print.pk_address <- function(x, ...) {
  writeLines(paste0("<device address ", digits_of(x), ">"))
  invisible(x)
}

complete_members <- function(x, pattern = "") grep(pattern, members_of(x), value = TRUE)

# ---- As one of R's own ----

dim.pk_array <- function(x) {
  shape <- shape_of(x)
  if (length(shape) == 1L) NULL else if (max(shape) < 2^31) as.integer(shape) else shape
}

length.pk_array <- function(x) prod(shape_of(x))

names.pk_array <- function(x) NULL

as.vector.pk_array <- function(x, mode = "any") {
  elements <- .Call(c_array_read, x)
  if (mode == "any") {
    return(elements)
  }
  if (inherits(elements, "pk_int64") && mode != "character") {
    if (mode != "list") raise("value", "this array has integers that no R number holds exactly")
    return(lapply(unclass(elements), pk_int64))
  }
  as.vector(elements, mode)
}

as.double.pk_array <- function(x, ...) as.vector(x, "double")

as.integer.pk_array <- function(x, ...) as.vector(x, "integer")

as.logical.pk_array <- function(x, ...) as.vector(x, "logical")

as.list.pk_array <- function(x, ...) as.vector(x, "list")

as.array.pk_array <- function(x, ...) `dim<-`(.Call(c_array_read, x), shape_of(x))

as.matrix.pk_array <- function(x, ...) {
  `dim<-`(.Call(c_array_read, x), if (length(dim(x)) == 2L) dim(x) else c(length(x), 1L))
}

# Arithmetic and summaries are R's own, on a copy.
in_r <- function(operand) if (inherits(operand, "pk_array")) operand[] else operand

Ops.pk_array <- function(e1, e2) {
  operator <- match.fun(get(".Generic"))
  if (missing(e2)) operator(e1[]) else operator(in_r(e1), in_r(e2))
}

Math.pk_array <- function(x, ...) match.fun(get(".Generic"))(x[], ...)

Summary.pk_array <- function(..., na.rm) { # nolint: object_name_linter.
  do.call(get(".Generic"), c(lapply(list(...), in_r), na.rm = na.rm))
}

mean.pk_array <- function(x, ...) mean(as.double(x), ...)

is.na.pk_array <- function(x) is.na(x[])

# A large array is shown by its edges, so that printing never fetches all of it.
print.pk_array <- function(x, ...) {
  elements <- tryCatch(if (length(x) <= 1000) x[], pk_state_error = function(error) NULL)
  if (is.null(elements)) {
    return(NextMethod())
  }
  cat("<polykern array: ", pk_type(x), ", ", paste(digits_of(shape_of(x)), collapse = " x "), ">\n",
      sep = "")
  print(elements, ...)
  invisible(x)
}
