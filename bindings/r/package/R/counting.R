# Positions and axes count from 1 in R, and from 0 in the runtime. These functions translate.
#
# Each takes the runtime's function and a list of R's arguments. An argument that the runtime
# would refuse goes to it as it is.

# How many operands come before the axis.
reductions <- c(sum = 1L, prod = 1L, mean = 1L, min = 1L, max = 1L, all = 1L, any = 1L, dot = 2L,
                argmin = 1L, argmax = 1L)

# Where in `args` is the argument of this name, or else the unnamed ones at these places?
find_argument <- function(args, name, places) {
  tags <- names(args)
  if (any(tags == name)) {
    return(which(tags == name))
  }
  unnamed <- if (is.null(tags)) seq_along(args) else which(tags == "")
  unnamed[places[places <= length(unnamed)]]
}

# A negative axis counts from the end in both.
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

# The runtime's errors name an axis by its own count.
recount_error <- function(error) {
  text <- conditionMessage(error)
  at <- regexpr("(?<=axis )[0-9]+(?= among| is named)", text, perl = TRUE)
  regmatches(text, at) <- digits_of(as.double(regmatches(text, at)) + 1)
  raise("value", text)
}

call_with_axes <- function(f, args) {
  withCallingHandlers(do.call(f, args), pk_value_error = recount_error)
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

# The runtime numbers a whole array by rows, and `x[i]` by columns: which is its transpose by rows.
transposed <- function(operand, f) {
  if (rank_of(operand) > 1L) builtin_beside(f, "transpose")(operand) else operand
}

count_reduction <- with_axes("axis", 2L)

count_position <- function(f, args) {
  if (is.null(unlist(args[find_argument(args, "axis", 2L)]))) {
    at <- find_argument(args, "a", 1L)
    args[at] <- lapply(args[at], transposed, f)
  }
  found <- count_reduction(f, args)
  if (inherits(found, "pk_array")) {
    builtin_beside(f, "add")(found, 1L, found)
  } else {
    found + if (found < .Machine$integer.max) 1L else 1
  }
}

# ---- fuse ----

# Rewrites an expression that the runtime has accepted. `evaluate` reads one of its numbers.
# `has_flat_position` tells of an argmin or argmax with no axis.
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

count_fused <- function(f, args) {
  given <- do.call(f, args)
  context <- .Call(c_value_context, f)
  rewritten <- fused_from_zero(args[[1L]], function(number) pk_eval(number, context))
  if (!rewritten$has_axis && !rewritten$has_flat_position) {
    return(given)
  }
  fused <- f(rewritten$text)
  stand_in(given, function(...) {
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

# ---- The builtins that count ----

counters <- c(
  sapply(names(reductions), function(name) {
    if (startsWith(name, "arg")) count_position else with_axes("axis", reductions[[name]] + 1L)
  }),
  transpose = with_axes("axes", 2:65),
  fuse = count_fused,
  # A function that counts reaches the runtime as an R function, which help could not describe.
  help = function(f, args) {
    plain <- function(topic) if (inherits(topic, "pk_counting")) without_counting(topic) else topic
    invisible(do.call(f, lapply(args, plain)))
  }
)

# A function that is called in place of the runtime's `value`, and has its members.
stand_in <- function(value, f) {
  attr(f, "pk_handle") <- attr(value, "pk_handle")
  oldClass(f) <- c("pk_counting", oldClass(value))
  f
}

without_counting <- function(value) `oldClass<-`(value, setdiff(oldClass(value), "pk_counting"))

counting_from_one <- function(builtin, name) {
  count <- counters[[name]]
  if (is.null(count)) builtin else stand_in(builtin, function(...) count(builtin, list(...)))
}

method_counting_from_one <- function(member, x, name) {
  count <- counters[[name]]
  if (is.null(count)) {
    return(member)
  }
  stand_in(member, function(...) count(builtin_beside(x, name), list(x, ...)))
}
