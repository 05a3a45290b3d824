\name{pk_address}
\alias{pk_address}
\title{Addresses}
\description{
  Marks a number as an address. If an unmarked number is passed to a host function's pointer
parameter, it counts as a vector of one element. \code{x$pointer} and the pointers that host
functions return are marked already.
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
