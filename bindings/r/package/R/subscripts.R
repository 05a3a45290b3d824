# Applies R's rules for subscripts, to get a selection of an array's elements.
#
# A selection has `counts`, its length along each subscript. If the elements are evenly spaced along
# every dimension, it also has `ranges`. Otherwise it has their `positions`, in R's order.

# Returns the first `count` arguments. An empty one, as in m[, 1], becomes TRUE, which selects all.
subscripts <- function(count, ...) {
  frame <- environment()
  lapply(seq_len(count), function(k) {
    argument <- as.symbol(paste0("..", k))
    if (eval(call("missing", argument), frame)) TRUE else eval(argument, frame)
  })
}

out_of_bounds <- function(position, extent) {
  raise("index", "subscript ", digits_of(position), " is out of bounds for length ",
        digits_of(extent))
}

check_subscript <- function(index) {
  if (!(typeof(index) %in% c("logical", "integer", "double", "NULL"))) {
    raise("type", "a subscript must be numeric or logical, not of type ", typeof(index))
  }
  if (inherits(index, "integer64")) raise("type", "a subscript cannot be an integer64")
  if (anyNA(index)) raise("index", "a subscript cannot be NA")
}

single_position <- function(index, extent) {
  check_subscript(index)
  if (!is.numeric(index) || length(index) != 1L) raise("index", "`[[` takes single positions")
  if (index < 1 || index >= extent + 1) out_of_bounds(index, extent)
  index
}

# A position past the end is an error, because an array can neither grow nor return NA.
positions_of <- function(index, extent) {
  if (inherits(index, "pk_array")) index <- as.vector(index)
  check_subscript(index)
  if (is.logical(index)) {
    if (length(index) > max(extent, 1)) raise("index", "the logical subscript is too long")
    return(if (extent > 0) seq_len(extent)[index] else integer())
  }
  index <- trunc(as.double(unclass(index)))
  if (any(index > extent)) out_of_bounds(max(index), extent)
  if (all(index >= 0)) {
    return(index[index > 0])
  }
  if (any(index > 0)) raise("index", "positive and negative subscripts cannot be mixed")
  seq_len(extent)[pmax(index, -extent - 1)]
}

# Returns one subscript as a range if it is evenly spaced, and otherwise as positions.
select_along <- function(index, extent) {
  range <- if (isTRUE(index)) c(0, extent, 1) else .Call(c_index_range, index, extent)
  if (is.null(range)) {
    index <- positions_of(index, extent)
    range <- .Call(c_index_range, index, extent)
  }
  if (is.null(range)) list(count = length(index), positions = index)
  else list(count = range[[2L]], range = range)
}

positions_along <- function(along) {
  if (is.null(along$range)) along$positions
  else along$range[[1L]] + 1 + (seq_len(along$count) - 1) * along$range[[3L]]
}

strides_of <- function(shape) cumprod(c(1, shape[-length(shape)]))

check_dimensions <- function(indices, shape) {
  if (length(indices) != length(shape)) {
    raise("index", "incorrect number of dimensions: ", length(indices), " for an array of ",
          length(shape))
  }
}

select_block <- function(indices, shape) {
  check_dimensions(indices, shape)
  axes <- Map(select_along, indices, shape)
  counts <- vapply(axes, `[[`, 0, "count")
  ranges <- unlist(lapply(axes, `[[`, "range"))
  if (length(ranges) == 3L * length(shape)) {
    return(list(counts = counts, ranges = ranges))
  }
  offsets <- Map(function(along, stride) (positions_along(along) - 1) * stride, axes,
                 strides_of(shape))
  list(counts = counts, positions = Reduce(function(a, b) outer(a, b, "+"), offsets) + 1)
}

is_cells <- function(index, shape) {
  length(shape) > 1L && is.matrix(index) && is.numeric(index) && ncol(index) == length(shape)
}

# Each row of `cells` is one element's subscripts. As in R, a row with a zero selects nothing.
cell_positions <- function(cells, shape) {
  check_subscript(cells)
  cells <- trunc(cells)
  if (any(cells < 0)) raise("index", "a matrix subscript cannot be negative")
  cells <- cells[rowSums(cells == 0) == 0, , drop = FALSE]
  for (d in seq_along(shape)) {
    if (any(cells[, d] > shape[[d]])) out_of_bounds(max(cells[, d]), shape[[d]])
  }
  drop((cells - 1) %*% strides_of(shape)) + 1
}

select <- function(indices, shape) {
  if (length(indices) != 1L || length(shape) == 1L) {
    return(select_block(indices, shape))
  }
  index <- indices[[1L]]
  if (isTRUE(index)) {
    return(list(counts = prod(shape), ranges = c(rbind(0, shape, 1))))
  }
  if (is_cells(index, shape)) index <- cell_positions(in_r(index), shape)
  positions <- positions_of(index, prod(shape))
  list(counts = length(positions), positions = positions)
}

# A step of 0 drops a dimension. At least one is kept, so that the result is still an array.
view_of <- function(x, ranges, drop) {
  ranges <- matrix(ranges, 3L)
  dropped <- drop & ranges[2L, ] == 1
  if (all(dropped)) dropped[[1L]] <- FALSE
  ranges[3L, dropped] <- 0
  .Call(c_index_slice, x, ranges)
}
