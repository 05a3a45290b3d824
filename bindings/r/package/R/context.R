# Contexts, and the functions that work on one.

session <- new.env(parent = emptyenv())
session$rules <- new.env(parent = emptyenv()) # for one_based.R, by description

# The process that opened the default context. A forked child, as in mclapply, must open its own.
session$process <- 0L
has_default <- function() session$process == Sys.getpid()

context_or_default <- function(context) {
  if (!is.null(context)) {
    return(context)
  }
  if (!has_default()) {
    session$context <- pk_context()
    session$resolved <- new.env(parent = emptyenv())
    session$process <- Sys.getpid()
  }
  session$context
}

setting <- function(name, value) {
  if (!is.atomic(value) || length(value) != 1L || is.na(value)) {
    raise("type", "the option ", name, " needs one string, number or logical")
  }
  # Without these arguments, format() would depend on the options `digits` and `OutDec`.
  text <- format(value, digits = 15, scientific = FALSE, decimal.mark = ".")
  paste0(name, "=", if (is.logical(value)) tolower(text) else text)
}

pk_context <- function(...) {
  options <- Filter(Negate(is.null), list(...))
  if (sum(nzchar(names(options))) < length(options)) {
    raise("type", "pk_context() takes its options as named arguments")
  }
  .Call(c_context_open, as.character(Map(setting, names(options), options)))
}

pk_eval <- function(source, context = NULL) {
  if (is.null(context) && !has_default() && isTRUE(source %in% names(session$builtins))) {
    return(session$builtins[[source]])
  }
  result <- .Call(c_context_eval, context_or_default(context), source)
  name <- if (is.null(context)) builtin_name(result)
  result <- if (is.null(name)) one_based(result) else session$builtins[[name]]
  if (is.null(result)) invisible() else result
}

pk_synchronize <- function(context = NULL) {
  invisible(.Call(c_context_synchronize, context_or_default(context)))
}

pk_stats <- function(context = NULL) {
  lapply(.Call(c_context_stats, context_or_default(context)), as.double)
}

# The function and argument names match FastR's.
eval.polyglot <- function(languageId, code, path) { # nolint: object_name_linter.
  if (!is.character(languageId) || length(languageId) != 1L) {
    raise("type", "the language must be one string")
  }
  if (missing(code) == missing(path)) raise("type", "give either `code` or `path`")
  if (missing(code)) {
    code <- paste(readLines(path, warn = FALSE, encoding = "UTF-8"), collapse = "\n")
  }
  switch(languageId,
    grcuda = pk_eval(code),
    R = eval(parse(text = code), globalenv()),
    raise("unsupported", "No language for id ", languageId, " found")
  )
}

backend_of <- function(context) {
  Find(function(option) option$name == "backend", .Call(c_context_options, context))$value
}

`$.pk_context` <- function(x, name) {
  if (name == "backend") backend_of(x) else pk_eval("CU", x)[[name]]
}

names.pk_context <- function(x) c("backend", names(pk_eval("CU", x)))

close.pk_context <- function(con, ...) invisible(.Call(c_context_close, con))

print.pk_context <- function(x, ...) {
  state <- tryCatch(backend_of(x), pk_state_error = function(error) "closed")
  cat("<polykern context: ", state, ">\n", sep = "")
  invisible(x)
}
