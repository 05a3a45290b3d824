\name{pk_int64}
\alias{pk_int64}
\title{Exact 64-Bit Integers}
\description{
  Represents integers that no R number can hold, from \eqn{-2^{63}}{-2^63} to
  \eqn{2^{64} - 1}{2^64 - 1}.
}
\usage{
pk_int64(x)
}
\arguments{
  \item{x}{Strings of decimal digits, or whole numbers below \eqn{2^{53}}{2^53} in size.}
}
\details{
  They can be indexed, combined, and compared with \code{==} and \code{!=}. Arithmetic is an error.
  \code{as.character} gives the digits, and \code{as.numeric} rounds. polykern also takes the
  \code{"integer64"} vectors of the \pkg{bit64} package.
}
\value{
  A character vector of class \code{"pk_int64"}.
}
\examples{
x <- pk_array(pk_int64(c("9007199254740993", "7")))
x[1] == "9007199254740993"
x[2] + 1
}
