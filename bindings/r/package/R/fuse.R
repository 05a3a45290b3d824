# Makes the axes and positions in the text of `fuse` count from 1.

# The number of operands that each reduction takes before its axis.
reductions <- c(sum = 1L, prod = 1L, mean = 1L, min = 1L, max = 1L, all = 1L, any = 1L, dot = 2L,
                argmin = 1L, argmax = 1L)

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
      number <- digits_of(from_zero(evaluate(paste(tokens[axis], collapse = "")), "axis"))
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

adapt_fuse <- function(f, args, rule) {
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
      return(call_renumbering(fused, operands))
    }
    is_input <- !seq_along(operands) %in% match("out", names(operands))
    if (rewritten$has_axis || any(is_input & ranks > 0L & ranks < max(ranks))) {
      raise("unsupported", "a fused argmin or argmax over a whole matrix needs operands with ",
            "equally many dimensions, and no axis elsewhere: call it on the result instead")
    }
    transposed(do.call(fused, lapply(operands, transposed, f)), f)
  })
}
