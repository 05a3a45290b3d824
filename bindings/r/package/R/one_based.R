# Adapters for the builtins that take or return positions or axes. Those count from 1 in R, and from
# 0 in the runtime.
#
# An adapter takes the runtime's function and a list of R's arguments. It passes invalid arguments
# on unchanged, so that the runtime reports the error.

# The number of operands that each reduction takes before its axis.
reductions <- c(sum = 1L, prod = 1L, mean = 1L, min = 1L, max = 1L, all = 1L, any = 1L, dot = 2L,
                argmin = 1L, argmax = 1L)

# Returns the index in `args` of the argument `name`. If there is none, returns the indices of the
# unnamed arguments at positions `places`.
find_argument <- function(args, name, places) {
  tags <- names(args)
  if (any(tags == name)) {
    return(which(tags == name))
  }
  unnamed <- if (is.null(tags)) seq_along(args) else which(tags == "")
  unnamed[places[places <= length(unnamed)]]
}

# A negative axis counts from the end in both R and the runtime, so it does not change.
axes_from_zero <- function(axes) {
  if (is.list(axes)) {
    return(lapply(axes, axes_from_zero))
  }
  if (inherits(axes, "pk_int64")) axes <- as.double(axes)
  if (isS4(axes) || is.raw(axes)) axes <- I(as.double(axes))
  if (!is.numeric(axes) || anyNA(axes)) {
    return(axes)
  }
  if (any(axes == 0)) raise("value", "there is no axis 0: in R, axes count from 1")
  axes - (axes > 0 & axes == trunc(axes))
}

# Raises the error again, with the runtime's axis number converted to count from 1.
renumber_axis_error <- function(error) {
  text <- conditionMessage(error)
  at <- regexpr("(?<=axis )[0-9]+(?= among| is named)", text, perl = TRUE)
  regmatches(text, at) <- digits_of(as.double(regmatches(text, at)) + 1)
  raise("value", text)
}

call_with_axes <- function(f, args) {
  withCallingHandlers(do.call(f, args), pk_value_error = renumber_axis_error)
}

with_axes <- function(name, places) {
  function(f, args) {
    at <- if (length(args) > 1L) find_argument(args, name, places)
    for (k in at) args[k] <- list(axes_from_zero(args[[k]]))
    if (length(at)) call_with_axes(f, args) else do.call(f, args)
  }
}

# A list is a sequence of rows.
rank_of <- function(operand) {
  if (is.list(operand) && length(operand)) {
    return(1L + rank_of(operand[[1L]]))
  }
  max(length(dim(operand)), inherits(operand, "pk_array") || length(operand) != 1L)
}

# A flat position goes by rows in the runtime, and by columns in R's `x[i]`. Transposing the operand
# makes the two agree.
transposed <- function(operand, f) {
  if (rank_of(operand) > 1L) sibling_builtin(f, "transpose")(operand) else operand
}

adapt_reduction <- with_axes("axis", 2L)

adapt_position <- function(f, args) {
  if (is.null(unlist(args[find_argument(args, "axis", 2L)]))) {
    at <- find_argument(args, "a", 1L)
    args[at] <- lapply(args[at], transposed, f)
  }
  found <- adapt_reduction(f, args)
  if (inherits(found, "pk_array")) {
    sibling_builtin(f, "add")(found, 1L, found)
  } else {
    found + if (found < .Machine$integer.max) 1L else 1
  }
}

# ---- fuse ----

# Rewrites a valid fuse expression so that its axes count from 0 and its argmin and argmax results
# count from 1. `evaluate` turns the text of an axis into a number. In the result,
# `has_flat_position` says whether there is an argmin or argmax with no axis.
fused_from_zero <- function(text, evaluate) {
  text <- gsub("(?s)/\\*.*?\\*/", " ", text, perl = TRUE)
  tokens <- regmatches(text, gregexpr("(?s)\\s*(\\w+|==|.)", text, perl = TRUE))[[1L]]
  words <- trimws(tokens)
  depth <- cumsum((words == "(") - (words == ")"))
  has_axis <- has_flat_position <- FALSE
  for (at in which(words %in% names(reductions) & c(words[-1L], "") == "(")) {
    end <- at + match(depth[[at]], depth[-seq_len(at)])
    inside <- seq(at + 2L, end - 1L)
    is_comma <- words[inside] == "," & depth[inside] == depth[[at]] + 1L
    arguments <- split(inside[!is_comma], cumsum(is_comma)[!is_comma])
    options <- arguments[-seq_len(reductions[[words[[at]]]])]
    axes <- Filter(function(option) words[[option[[1L]]]] != "keepdims", options)
    for (axis in axes) {
      if (words[[axis[[1L]]]] == "axis") axis <- axis[-(1:2)]
      number <- digits_of(axes_from_zero(evaluate(paste(tokens[axis], collapse = ""))))
      tokens[axis] <- c(number, character(length(axis) - 1L))
    }
    has_axis <- has_axis || length(axes) > 0L
    if (startsWith(words[[at]], "arg")) {
      has_flat_position <- has_flat_position || length(axes) == 0L
      tokens[c(at, end)] <- c(paste0("(", tokens[[at]]), paste0(tokens[[end]], " + 1)"))
    }
  }
  list(text = paste(tokens, collapse = ""), has_axis = has_axis,
       has_flat_position = has_flat_position)
}

adapt_fuse <- function(f, args) {
  given <- do.call(f, args)
  context <- .Call(c_value_context, f)
  rewritten <- fused_from_zero(args[[1L]], function(number) pk_eval(number, context))
  if (!rewritten$has_axis && !rewritten$has_flat_position) {
    return(given)
  }
  fused <- f(rewritten$text)
  as_adapter(given, function(...) {
    operands <- list(...)
    ranks <- vapply(operands, rank_of, 0L)
    if (!rewritten$has_flat_position || all(ranks < 2L)) {
      return(call_with_axes(fused, operands))
    }
    is_input <- !seq_along(operands) %in% match("out", names(operands))
    if (rewritten$has_axis || any(is_input & ranks > 0L & ranks < max(ranks))) {
      raise("unsupported", "a fused argmin or argmax over a whole matrix needs operands with ",
            "equally many dimensions, and no axis elsewhere: call it on the result instead")
    }
    transposed(do.call(fused, lapply(operands, transposed, f)), f)
  })
}

# ---- The table of adapters ----

adapters <- c(
  sapply(names(reductions), function(name) {
    if (startsWith(name, "arg")) adapt_position else with_axes("axis", reductions[[name]] + 1L)
  }),
  transpose = with_axes("axes", 2:65),
  fuse = adapt_fuse,
  # The runtime would see an adapted builtin as a plain R function, so unwrap it for help.
  help = function(f, args) {
    plain <- function(topic) if (inherits(topic, "pk_adapter")) without_adapter(topic) else topic
    invisible(do.call(f, lapply(args, plain)))
  }
)

# Gives the function `f` the handle and the members of the runtime's `value`, to replace it.
as_adapter <- function(value, f) {
  attr(f, "pk_handle") <- attr(value, "pk_handle")
  oldClass(f) <- c("pk_adapter", oldClass(value))
  f
}

without_adapter <- function(value) `oldClass<-`(value, setdiff(oldClass(value), "pk_adapter"))

one_based <- function(builtin, name) {
  adapt <- adapters[[name]]
  if (is.null(adapt)) builtin else as_adapter(builtin, function(...) adapt(builtin, list(...)))
}

one_based_method <- function(member, x, name) {
  adapt <- adapters[[name]]
  if (is.null(adapt)) {
    return(member)
  }
  as_adapter(member, function(...) adapt(sibling_builtin(x, name), list(x, ...)))
}
