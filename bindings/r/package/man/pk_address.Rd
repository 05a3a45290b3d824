\name{pk_address}
\alias{pk_address}
\title{Addresses}
\description{
  Marks a number as an address. To a host function's pointer, any other number is a vector of one
  element. \code{x$pointer}, and a pointer that a host function returns, have the mark already.
}
\usage{
pk_address(x)
}
\arguments{
  \item{x}{One whole number, or a \code{\link{pk_int64}}.}
}
\value{
  The number, with the class \code{pk_address}. Adding an offset in bytes keeps the class.
}
\examples{
pk_address(4096) + 8
}
