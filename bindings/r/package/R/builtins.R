# Proxies for the builtins of the default context.
#
# Each proxy holds only its path, such as "random.normal", and looks it up when called. So naming a
# builtin opens no context, and in a forked child it uses the child's context.

list_builtins <- function() {
  session$descriptions <- unlist(.Call(c_context_builtins, NULL))
  paths <- names(session$descriptions)
  builtins <- Map(new_builtin, paths, session$descriptions, needs_adapter(session$descriptions))
  owners <- ifelse(grepl(".", paths, fixed = TRUE), sub("[.].*", "", paths), "CU")
  for (owner in unique(owners)) {
    members <- builtins[owners == owner]
    names(members) <- sub(".*[.]", "", names(members))
    list2env(members, attr(builtins[[owner]], "members"))
  }
  session$builtins <- list2env(builtins)
}

new_builtin <- function(path, description, has_adapter) {
  is_function <- startsWith(description, "<function")
  forward <- function(...) resolve_builtin(path)(...)
  builtin <- if (is_function) forward else new.env(parent = emptyenv())
  attr(builtin, "pk_builtin") <- path
  attr(builtin, "members") <- new.env(parent = emptyenv())
  oldClass(builtin) <- c("pk_builtin", if (has_adapter) "pk_adapter", "pk_value",
                         if (is_function) "function")
  builtin
}

# Looks up a builtin's path in the default context, and opens that context if necessary.
resolve_builtin <- function(path) {
  value <- if (has_default()) session$resolved[[path]]
  if (is.null(value)) {
    value <- .Call(c_context_eval, context_or_default(NULL), paste0("CU.", path))
    value <- session$resolved[[path]] <- one_based(value)
  }
  value
}

# Returns the name of `value` if it is a member of CU, and NULL otherwise.
builtin_name <- function(value) {
  if (!inherits(value, "pk_value") || inherits(value, "pk_array")) {
    return(NULL)
  }
  name <- names(session$descriptions)[match(format(value), session$descriptions)]
  if (!is.na(name) && .Call(c_value_is_same, value, sibling_builtin(value, name))) name
}

# Returns the runtime's own builtin, with no adapter, from the context that `value` belongs to.
sibling_builtin <- function(value, name) {
  .Call(c_context_eval, .Call(c_value_context, value), paste0("CU.", name))
}

# A member that is not listed, such as a constant or one that bindall added, is the runtime's.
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
