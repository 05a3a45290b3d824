\name{pk_eval}
\alias{pk_eval}
\alias{eval.polyglot}
\alias{polykern}
\alias{pk_value}
\alias{pk_error}
\title{Evaluate a Script, and Call Kernels}
\description{
  Runs source in polykern's language, which includes GrCUDA's. \code{"float[1000]"} gives a new
  array, and \code{"CU"} the namespace of builtins.
}
\usage{
pk_eval(source, context = NULL)

eval.polyglot(languageId, code, path)
}
\arguments{
  \item{source, code}{The script, as one string.}
  \item{context}{A \code{\link{pk_context}}, or \code{NULL} for the default one.}
  \item{languageId}{\code{"grcuda"}, or \code{"R"}.}
  \item{path}{A file to read in place of \code{code}.}
}
\details{
  Kernels and builtins are R functions, and their named arguments are keywords. \code{$} reads a
  member of any value, and \code{names} lists them. \code{kernel(grid, block)(...)} queues a launch
  and returns at once; reading an array waits for the kernels that write it.

  Vectors, lists, environments and functions are passed without a copy, and a call never changes
them. A vector of one element is passed as a scalar, unless it is wrapped in \code{\link{I}} or the
parameter is a host function's pointer.

  In calls from R, axes and positions count from 1. In a script they count from 0. Random numbers
  with no seed follow \code{\link{set.seed}}.
}
\value{
  The value of the last statement. Lists and records are returned as lists, arrays as
  \code{\link{pk_array}}, and other values with the class \code{"pk_value"}.
}
\section{Errors}{
  An error has the classes \code{"pk_<kind>_error"} and \code{"pk_error"}, and the field
  \code{kind}: one of \code{syntax}, \code{name}, \code{type}, \code{value}, \code{index},
  \code{memory}, \code{compile}, \code{driver}, \code{fault}, \code{state}, \code{io},
  \code{unsupported}, \code{interrupted} and \code{host}. A condition that your own callback
  signals reaches your handlers unchanged.
}
\examples{
cu <- eval.polyglot("grcuda", "CU")
x <- cu$DeviceArray("float", 4)

# Building a kernel needs NVRTC.
tryCatch({
  fill <- cu$buildkernel("__global__ void fill(float *x) { x[threadIdx.x] = N * threadIdx.x; }",
                         "fill", defines = list(N = 10L))
  fill(1, 4)(x)
  x[]
}, pk_driver_error = conditionMessage)
}
