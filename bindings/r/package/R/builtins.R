# The builtins of the default context, whichever context that is.
#
# Each holds only its path, such as "random.normal". So naming one opens no context, and in a child
# of a fork it works on the child's.

list_builtins <- function() {
  session$descriptions <- unlist(.Call(c_context_builtins, NULL))
  paths <- names(session$descriptions)
  builtins <- Map(new_builtin, paths, session$descriptions)
  owners <- ifelse(grepl(".", paths, fixed = TRUE), sub("[.].*", "", paths), "CU")
  for (owner in unique(owners)) {
    members <- builtins[owners == owner]
    names(members) <- sub(".*[.]", "", names(members))
    list2env(members, attr(builtins[[owner]], "members"))
  }
  session$builtins <- list2env(builtins)
}

new_builtin <- function(path, description) {
  is_function <- startsWith(description, "<function")
  builtin <- if (is_function) function(...) bound(path)(...) else new.env(parent = emptyenv())
  attr(builtin, "pk_builtin") <- path
  attr(builtin, "members") <- new.env(parent = emptyenv())
  oldClass(builtin) <- c("pk_builtin", if (!is.null(counters[[path]])) "pk_counting", "pk_value",
                         if (is_function) "function")
  builtin
}

# What the path stands for in the default context, which this opens.
bound <- function(path) {
  value <- if (has_default()) session$bound[[path]]
  if (is.null(value)) {
    value <- .Call(c_context_eval, context_or_default(NULL), paste0("CU.", path))
    value <- session$bound[[path]] <- counting_from_one(value, path)
  }
  value
}

# The name of the member of CU that `value` is, or NULL.
builtin_name <- function(value) {
  if (!inherits(value, "pk_value") || inherits(value, "pk_array")) {
    return(NULL)
  }
  name <- names(session$descriptions)[match(format(value), session$descriptions)]
  if (!is.na(name) && .Call(c_value_is_same, value, builtin_beside(value, name))) name
}

# The runtime's own builtin, in the context of `value`.
builtin_beside <- function(value, name) {
  .Call(c_context_eval, .Call(c_value_context, value), paste0("CU.", name))
}

# Any other member is one that bindall added.
`$.pk_builtin` <- function(x, name) {
  member <- attr(x, "members")[[name]]
  if (is.null(member)) member_of(x, name) else member
}

`[[.pk_builtin` <- function(x, i) {
  if (is.character(i) && length(i) == 1L && nzchar(i)) `$.pk_builtin`(x, i) else NextMethod()
}

names.pk_builtin <- function(x) if (has_default()) members_of(x) else ls(attr(x, "members"))

length.pk_builtin <- function(x) 1L

format.pk_builtin <- function(x, ...) session$descriptions[[attr(x, "pk_builtin")]]
