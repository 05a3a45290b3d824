# Selects elements on the device: for pk_select, and wherever a subscript is a polykern array.

on_device <- function(x, name, ...) sibling_builtin(x, name)(...)

# Copies positions, which count from 1, to x's device as indices, which count from 0.
upload_positions <- function(x, positions) {
  pk_array(as.double(positions) - 1, "int64", context = .Call(c_value_context, x))
}

# Returns the indices that a mask or positive positions select, with no copy to the host. Returns
# NULL for any other subscript, which needs the rules of subscripts.R.
indices_on_device <- function(index, extent) {
  if (!is_array(index) || length(index) == 0) {
    return(NULL)
  }
  flat <- on_device(index, "ravel", transposed(index, index))
  if (pk_type(index) == "bool") {
    return(if (length(index) == extent) on_device(flat, "flatnonzero", flat))
  }
  is_inside <- is.numeric(index) &&
    isTRUE(as.double(flat$min()) >= 1 && as.double(flat$max()) < extent + 1)
  if (is_inside) on_device(flat, "subtract", flat$astype("int64"), 1L)
}

# Returns `indices`, which count through x by columns, and the `counts` along each subscript.
flat_selection <- function(x, indices) {
  shape <- shape_of(x)
  if (length(indices) == 1L && is_cells(indices[[1L]], shape)) {
    indices <- list(cell_positions(in_r(indices[[1L]]), shape))
  }
  if (length(indices) == 1L) shape <- prod(shape)
  check_dimensions(indices, shape)
  along <- function(index, extent, stride) {
    found <- indices_on_device(index, extent)
    if (is.null(found)) found <- upload_positions(x, positions_of(index, extent))
    if (stride == 1) found else on_device(x, "multiply", found, as_integers(stride))
  }
  offsets <- Map(along, indices, shape, strides_of(shape))
  all_sums <- function(inner, outer) sibling_builtin(x, "add")$outer(outer, inner)$ravel()
  list(indices = Reduce(all_sums, offsets), counts = vapply(offsets, length, 0))
}

select_on_device <- function(x, indices, drop) {
  selection <- flat_selection(x, indices)
  elements <- on_device(x, "take", transposed(x, x), selection$indices)
  counts <- if (isTRUE(drop)) selection$counts[selection$counts != 1] else selection$counts
  if (length(counts) < 2L) elements else elements$reshape(rev(counts))$T$copy(order = "F")
}

pk_select <- function(x, ..., drop = TRUE) {
  select_on_device(x, subscripts(...length(), ...), drop)
}

# The value is first stored in an array of x's type, so it is checked and recycled as usual.
write_on_device <- function(x, indices, value) {
  selection <- flat_selection(x, indices)
  is_one <- length(value) == 1L && !is.list(value)
  staged <- on_device(x, "DeviceArray", pk_type(x), if (is_one) 1L else prod(selection$counts))
  if (is_array(value)) value <- transposed(value, x)$ravel()
  write_view(staged, value)
  on_device(x, "put", transposed(x, x), selection$indices, staged)
}
