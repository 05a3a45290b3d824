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

# Adds 1 to each number that follows one of the words in the pattern `before`.
count_from_one <- function(text, before) {
  at <- gregexpr(sprintf("(?<=%s)[0-9]+\\b", before), text, perl = TRUE)
  regmatches(text, at) <- list(digits_of(as.double(regmatches(text, at)[[1L]]) + 1))
  text
}

raise_status <- function(status, message) {
  # Any call may raise a bad index that a kernel has found, so no adapter sees it.
  if (grepl("was given the (token id|slot|block) ", message)) {
    message <- count_from_one(message, "id |slot |block |between |and ")
  }
  raise(if (status <= length(error_kinds)) error_kinds[[status]] else "unknown", message)
}

# Formats whole numbers in full, where R would write 1e+05.
digits_of <- function(number) sprintf("%.0f", as.double(number))
