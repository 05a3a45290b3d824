# Creates arrays, and implements their indexing and their members.

shape_of <- function(x) .Call(c_array_shape, x)

is_array <- function(x) isS4(x) && inherits(x, "pk_array")

pk_type <- function(x) .Call(c_array_type, x)

default_type <- function(data) {
  if (is_array(data)) {
    pk_type(data)
  } else if (inherits(data, c("pk_int64", "integer64"))) {
    "int64"
  } else {
    switch(typeof(data), logical = "bool", integer = "int32", raw = "uint8",
           complex = "complex128", "float64")
  }
}

pk_array <- function(data, type = NULL, order = "F", context = NULL) {
  shape <- if (is.null(dim(data))) length(data) else dim(data)
  if (is.null(type)) type <- default_type(data)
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
  if (any(vapply(indices, is_array, NA))) {
    return(in_r(select_on_device(x, indices, drop)))
  }
  selection <- select(indices, shape_of(x))
  counts <- if (isTRUE(drop)) selection$counts[selection$counts != 1] else selection$counts
  with_shape(
    if (is.null(selection$ranges)) .Call(c_index_gather, x, selection$positions)
    else .Call(c_array_read, view_of(x, selection$ranges, FALSE)),
    counts
  )
}

read_span <- function(x, i) {
  view <- if (isS4(x)) .Call(c_index_span, x, i)
  if (!is.null(view)) .Call(c_array_read, view)
}

# Common subscripts try a fast path first. Each fast path returns NULL if it does not apply.
`[.pk_array` <- function(x, i, j, ..., drop = TRUE) {
  found <- if (missing(i)) {
    if (nargs() == 2L) in_r(x)
  } else if (nargs() == 2L) {
    .Call(c_index_get, x, i)
  } else if (nargs() == 3L && !missing(j)) {
    .Call(c_index_get_cell, x, i, j)
  }
  if (is.null(found) && nargs() == 2L && !missing(i)) found <- read_span(x, i)
  if (!is.null(found)) {
    return(found)
  }
  indices <- subscripts(max(nargs() - 1L - !missing(drop), 1L), i, j, ...)
  if (!isS4(x)) {
    return(do.call(`[`, c(list(in_r(x)), indices, drop = drop)))
  }
  read_selection(x, indices, drop)
}

single_positions <- function(x, indices) {
  shape <- shape_of(x)
  Map(single_position, indices, if (length(indices) == length(shape)) shape else prod(shape))
}

`[[.pk_array` <- function(x, i, ...) {
  if (!isS4(x)) {
    return(in_r(x)[[i, ...]])
  }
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

# A view of `value` whose broadcast to `shape` is what R's recycling gives, or else NULL. Assigning
# it leaves the elements on their device.
broadcast_for <- function(value, shape) {
  own <- shape_of(value)
  if (identical(own, shape)) {
    return(value)
  }
  filled <- match(prod(own), cumprod(c(1, shape))) - 1L
  if (is.na(filled) || sum(own != 1) > 1L) {
    return(NULL)
  }
  sizes <- ifelse(seq_along(shape) <= filled, shape, 1)
  .Call(c_value_member, do.call(.Call(c_value_member, value, "reshape"), as.list(rev(sizes))), "T")
}

write_view <- function(view, value) {
  shape <- shape_of(view)
  source <- if (inherits(value, "pk_array")) broadcast_for(value, shape)
  .Call(c_array_write, view, if (is.null(source)) recycled(value, prod(shape)) else source)
}

write_selection <- function(x, indices, value) {
  if (any(vapply(indices, is_array, NA))) {
    return(write_on_device(x, indices, value))
  }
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

# Whether an assignment made from the top-level environment `top` may write the array itself. Code
# written for R's vectors assigns to its argument and expects the caller's vector not to change. So
# in a package whose DESCRIPTION does not name polykern, an assignment changes a copy.
writes_in_place <- function(top) {
  if (!isNamespace(top)) {
    return(TRUE)
  }
  key <- paste0("writes_in_place:", getNamespaceName(top))
  if (is.null(session[[key]])) {
    path <- if (isBaseNamespace(top)) system.file() else getNamespaceInfo(top, "path")
    file <- file.path(path, "DESCRIPTION")
    fields <- c("Package", "Depends", "Imports", "Suggests", "Enhances")
    session[[key]] <- !isTRUE(file.exists(file)) ||
      any(grepl("(^|[,\\s])polykern($|[,(\\s])", read.dcf(file, fields), perl = TRUE))
  }
  session[[key]]
}

# S3 dispatch defines this variable in each method's frame, and reading it is faster than
# parent.frame(). This definition only tells R CMD check that the name exists.
.GenericCallEnv <- globalenv() # nolint: object_name_linter.

assign_to_copy <- function(assign, x, indices, value) {
  do.call(assign, c(lapply(c(list(x), indices), in_r), list(value = in_r(value))), quote = TRUE)
}

`[<-.pk_array` <- function(x, i, j, ..., value) {
  is_done <- if (missing(i)) {
    FALSE
  } else if (nargs() == 3L) {
    .Call(c_index_set, x, i, value, .GenericCallEnv)
  } else {
    nargs() == 4L && !missing(j) && .Call(c_index_set_cell, x, i, j, value, .GenericCallEnv)
  }
  if (is_done) {
    return(x)
  }
  count <- max(nargs() - 2L, 1L)
  if (!.Call(c_index_writes, x, .GenericCallEnv)) {
    return(assign_to_copy(`[<-`, x, subscripts(count, i, j, ...), value))
  }
  if (count > 1L || missing(i) || !write_span(x, i, value)) {
    write_selection(x, subscripts(count, i, j, ...), value)
  }
  x
}

`[[<-.pk_array` <- function(x, i, ..., value) {
  if (nargs() == 3L && .Call(c_index_set, x, i, value, .GenericCallEnv)) {
    return(x)
  }
  if (!.Call(c_index_writes, x, .GenericCallEnv)) {
    return(assign_to_copy(`[[<-`, x, list(i, ...), value))
  }
  write_selection(x, single_positions(x, list(i, ...)), value)
  x
}

# ---- Members ----

# If `other` names a vector, it is never forced. Its promise would hold a second reference to the
# vector, and R would then copy it.
copy_to <- function(x) {
  function(other, n = NULL) {
    target <- match.call()$other
    caller <- parent.frame()
    is_variable <- is.symbol(target) && !startsWith(as.character(target), "..")
    if (is_variable && is_elements(eval(target, caller))) {
      # An empty assignment makes the variable local and unshared, and fails if it is locked.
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
    pointer = pk_address(.Call(c_value_member, x, name)),
    one_based_method(x, name)
  )
}

pk_address <- function(x) {
  if (inherits(x, "pk_int64")) {
    return(structure(x, class = c("pk_address", "pk_int64")))
  }
  if (!is.numeric(x) || length(x) != 1L) raise("type", "an address is one number")
  structure(as.double(x), class = "pk_address")
}

print.pk_address <- function(x, ...) {
  writeLines(paste0("<address ", if (is.character(x)) x else digits_of(x), ">"))
  invisible(x)
}
