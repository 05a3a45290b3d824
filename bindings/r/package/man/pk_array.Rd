\name{pk_array}
\alias{pk_array}
\alias{pk_view}
\alias{pk_select}
\alias{pk_type}
\alias{[.pk_array}
\alias{[<-.pk_array}
\alias{coerce,pk_array,logical-method}
\alias{show,pk_array-method}
\title{Arrays}
\description{
  An array holds elements that both R and kernels can use. It is a reference: a change made through
  one variable shows through every other.
}
\usage{
pk_array(data, type = NULL, order = "F", context = NULL)

pk_view(x, ..., drop = TRUE)

pk_select(x, ..., drop = TRUE)

pk_type(x)

\method{[}{pk_array}(x, i, j, ..., drop = TRUE)

\method{[}{pk_array}(x, i, j, ...) <- value
}
\arguments{
  \item{data}{A numeric, complex, logical or raw vector, matrix or array to copy.}
  \item{type}{An element type, such as \code{"float"} or \code{"int64"}. By default, that of
    \code{data}.}
  \item{order}{The layout that kernels see: \code{"F"} is column-major, as in R, and \code{"C"}
    row-major. Subscripts mean the same in both.}
  \item{context}{A \code{\link{pk_context}}, or \code{NULL} for the default one.}
  \item{x}{An array.}
  \item{i, j, ...}{Positive, negative, logical or empty subscripts, or a matrix of them. Each may
    be a polykern array. A view needs one for each dimension, with evenly spaced positions.}
  \item{drop}{Whether to drop dimensions of length one. \code{pk_view} also takes one flag for each
    dimension, and always keeps at least one dimension.}
  \item{value}{A vector or array, which is recycled; or a list of rows, which is broadcast.}
}
\details{
  Unlike with R's own vectors, a subscript that is \code{NA} or past the end is an error. An element
that does not fit the array's type is an error too, and then nothing is written.
Only \code{"float64"} holds \code{NA}.

  \code{length}, \code{dim}, \code{[[}, \code{as.vector}, \code{as.matrix}, \code{as.array} and
  \code{as.list} work as on R's own arrays. Arithmetic, summaries and R's other functions
  work on a copy, and give ordinary vectors. If a function rejects an array, pass it \code{x[]}.

An assignment changes the array itself in your own code, and in a package whose \file{DESCRIPTION}
names polykern. In any other package it changes a copy.

  \code{x$copyFrom(v)} and \code{x$copyTo(v)} copy in bulk.
\code{copyTo} assigns to the variable \code{v}, so no other variable changes.
  \code{x$free()} releases the memory without waiting for the garbage collector.
}
\value{
  \code{pk_array} gives a new array, \code{pk_view} one that shares the memory of \code{x}, and
  \code{pk_select} a new one with the elements that \code{[} would give. \code{pk_type} gives the
  name of the element type.

  \code{[} gives a copy, as an ordinary vector or array: logical for \code{"bool"}, integer for
  the types up to \code{"int32"}, complex for the complex types, and otherwise double.
  Two cases give a wider type. An integer
result becomes double if it contains \eqn{-2^{31}}{-2^31}, which R would read as \code{NA}. A 64-bit
result becomes a \code{\link{pk_int64}} if it contains an integer of size \eqn{2^{53}}{2^53} or
more.
}
\examples{
m <- pk_array(matrix(1:6, 2), "float")
m[2, ] <- c(20, 40, 60)
m[, -1]

column <- pk_view(m, , 3)
column[] <- 0
as.matrix(m)
}
