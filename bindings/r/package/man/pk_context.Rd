\name{pk_context}
\alias{pk_context}
\alias{close.pk_context}
\alias{pk_synchronize}
\alias{pk_stats}
\title{Contexts}
\description{
  A context is a runtime with its own options, variables, arrays and kernels. The default one opens
  on first use, and reads its options from the \env{POLYKERN_*} environment variables.
}
\usage{
pk_context(...)

\method{close}{pk_context}(con, ...)

pk_synchronize(context = NULL)

pk_stats(context = NULL)
}
\arguments{
  \item{...}{Options by name, such as \code{backend = "cpu"}. \code{NULL} keeps the default.
    \code{close} ignores them.}
  \item{con}{A context.}
  \item{context}{A context, or \code{NULL} for the default one.}
}
\details{
  \code{context$name} is the builtin of that name, and \code{context$backend} is \code{"cuda"} or
  \code{"cpu"}. \code{pk_synchronize} waits for all queued work. You need it only for timing.

  A context closes at \code{close}, when it and all its values have been garbage collected, or when
R exits. Closing finishes queued work. After that, using its values signals \code{"pk_state_error"}.
}
\value{
  \code{pk_context} gives a context, and \code{pk_stats} a named list of counters, which may gain
  members. The others give \code{NULL}, invisibly.
}
\examples{
context <- pk_context(backend = "cpu", execution = "sync")
x <- context$DeviceArray("int", 3)
pk_synchronize(context)
pk_stats(context)$launches
close(context)
}
