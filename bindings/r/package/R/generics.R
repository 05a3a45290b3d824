# Methods that make an array work like an R vector. R's functions get a copy of its elements.
#
# A function such as pmax() may copy an array's attributes, and so its class, to a plain vector.
# Only a real array is an S4 object, so isS4() tells the two apart.

in_r <- function(operand) {
  if (!inherits(operand, "pk_array")) {
    return(operand)
  }
  if (isS4(operand)) {
    return(with_shape(.Call(c_array_read, operand), shape_of(operand)))
  }
  structure(operand, pk_handle = NULL, class = NULL)
}

dim.pk_array <- function(x) {
  if (!isS4(x)) {
    return(attr(x, "dim"))
  }
  shape <- shape_of(x)
  if (length(shape) == 1L) NULL else if (max(shape) < 2^31) as.integer(shape) else shape
}

length.pk_array <- function(x) if (isS4(x)) prod(shape_of(x)) else length(unclass(x))

names.pk_array <- function(x) NULL

is.array.pk_array <- function(x) !is.null(dim(x))

is.matrix.pk_array <- function(x) length(dim(x)) == 2L

is.numeric.pk_array <- function(x) {
  if (isS4(x)) !grepl("bool|complex", pk_type(x)) else is.numeric(unclass(x))
}

as.vector.pk_array <- function(x, mode = "any") {
  elements <- if (isS4(x)) .Call(c_array_read, x) else as.vector(in_r(x))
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

as.array.pk_array <- function(x, ...) `dim<-`(as.vector(x), if (is.array(x)) dim(x) else length(x))

as.matrix.pk_array <- function(x, ...) {
  `dim<-`(as.vector(x), if (is.matrix(x)) dim(x) else c(length(x), 1L))
}

Ops.pk_array <- function(e1, e2) {
  operator <- match.fun(get(".Generic"))
  if (missing(e2)) operator(in_r(e1)) else operator(in_r(e1), in_r(e2))
}

mean.pk_array <- function(x, ...) mean(as.vector(x), ...)

# For a large array, print only the first and last elements, to avoid fetching all of it.
print.pk_array <- function(x, ...) {
  if (!isS4(x)) {
    print(in_r(x), ...)
    return(invisible(x))
  }
  elements <- tryCatch(if (length(x) <= 1000) x[], pk_state_error = function(error) NULL)
  if (is.null(elements)) {
    writeLines(format.pk_value(x))
    return(invisible(x))
  }
  cat("<polykern array: ", pk_type(x), ", ", paste(digits_of(shape_of(x)), collapse = " x "), ">\n",
      sep = "")
  print(elements, ...)
  invisible(x)
}

setOldClass(c("pk_array", "pk_value"))

setMethod("show", "pk_array", function(object) print(object))

# ifelse() converts its test with as(), and takes the shape of its result from that.
setAs("pk_array", "logical", function(from) in_r(from) != 0)

# Labels each vector with its variable's name, as cbind and rbind do.
labelled <- function(operands, call) {
  expressions <- as.list(call)[-1L]
  labels <- if (is.null(names(operands))) character(length(operands)) else names(operands)
  is_named <- labels == "" & vapply(expressions, is.symbol, NA) & !lengths(lapply(operands, dim))
  labels[is_named] <- as.character(expressions[is_named])
  `names<-`(lapply(operands, in_r), labels)
}

cbind.pk_array <- function(...) do.call(cbind, labelled(list(...), substitute(list(...))))

rbind.pk_array <- function(...) do.call(rbind, labelled(list(...), substitute(list(...))))

as.data.frame.pk_array <- function(x, ..., nm = deparse1(substitute(x))) {
  force(nm)
  if (is.array(x)) as.data.frame(in_r(x), ...) else as.data.frame(in_r(x), ..., nm = nm)
}

# ---- Generics whose default method would misread or reject an array ----

copied_generics <- list(
  base = c(
    "Complex", "Math", "Summary", "all.equal", "anyDuplicated", "anyNA", "aperm", "as.complex",
    "as.raw", "c", "chol", "cut", "determinant", "diff", "dim<-", "dimnames<-", "duplicated",
    "format", "is.finite", "is.infinite", "is.na", "is.nan", "isSymmetric", "length<-", "levels<-",
    "names<-", "pretty", "qr", "rep", "rev", "rowsum", "scale", "solve", "sort", "split",
    "summary", "t", "unique", "unlist", "xtfrm"
  ),
  stats = c("aggregate", "as.ts", "lag", "median", "quantile", "weighted.mean"),
  utils = c("head", "tail")
)

on_copies <- function(package) {
  force(package)
  function(...) {
    generic <- get(get(".Generic"), asNamespace(package))
    do.call(generic, lapply(list(...), in_r), quote = TRUE)
  }
}

.onLoad <- function(libname, pkgname) { # nolint: object_name_linter.
  for (package in names(copied_generics)) {
    for (generic in copied_generics[[package]]) {
      registerS3method(generic, "pk_array", on_copies(package), asNamespace(package))
    }
  }
  # Indexing an S4 object needs `methods` on the search path. `Depends` would print a message.
  if (!("package:methods" %in% search())) attachNamespace("methods")
  list_builtins()
}
