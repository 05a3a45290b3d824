# Raises errors as conditions, with a class for each kind of error.

# In the order of pk_status.
error_kinds <- c(
  "syntax", "name", "type", "value", "index", "memory", "compile", "driver", "fault", "state",
  "io", "unsupported", "interrupted", "host"
)

raise <- function(kind, ...) {
  classes <- c(sprintf("pk_%s_error", kind), "pk_error")
  stop(errorCondition(paste0(...), kind = kind, class = classes))
}

raise_status <- function(status, message) {
  raise(if (status <= length(error_kinds)) error_kinds[[status]] else "unknown", message)
}

# Formats whole numbers in full, where R would write 1e+05.
digits_of <- function(number) sprintf("%.0f", as.double(number))
