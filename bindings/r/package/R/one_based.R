# Makes the array functions count axes and positions from 1. The runtime counts from 0.
#
# The rule reads a function's description, such as
# "<function take(x, indices, axis=nil): gives ...>", for the words that
# runtime/ops/functions/function.h defines. Invalid arguments are passed on unchanged, so that the
# runtime reports the error.

axis_parameters <- c("axis", "axes", paste0("axis", c(1:2, letters[1:3])), "dim", "source",
                     "destination")
position_parameters <- c("indices", "index", "kth", "sorter")

# NumPy's spellings of a position parameter. A description shows only the first spelling.
position_aliases <- c(delete = "obj", insert = "obj", put = "ind", choose = "a",
                      ravel_multi_index = "multi_index")

# The parameter that holds positions, in those functions of nn that take some.
nn_positions <- c(embedding = "input", rope = "positions", cache_write = "slots",
                  paged_attention = "block_table")

# Whether each description is that of a function that needs an adapter.
needs_adapter <- function(descriptions) {
  words <- paste(c(axis_parameters, position_parameters), collapse = "|")
  patterns <- c(
    sprintf("\\((.*, )?(%s)[=,)]", words), "\\): gives the position", "return_ind", "\\bflat\\b",
    "^<function (fuse|help|where|unique_inverse)\\b",
    sprintf("^<function nn[.](%s)[(]", paste(names(nn_positions), collapse = "|"))
  )
  grepl(paste(patterns, collapse = "|"), descriptions, perl = TRUE)
}

read_rule <- function(description) {
  pattern <- "^<function ([\\w.]+)(?:\\((.*?)\\))?: (.*)>$"
  parts <- regmatches(description, regexec(pattern, description, perl = TRUE))[[1L]]
  items <- strsplit(parts[[3L]], ", ", fixed = TRUE)[[1L]]
  names <- sub("=.*", "", items)
  gives_positions <- startsWith(parts[[4L]], "gives the position")
  may_give_positions <- any(startsWith(names, "return_ind"))
  has_positions <- gives_positions || may_give_positions || any(names %in% position_parameters)
  list(
    name = sub(".*[.]", "", parts[[2L]]), positional = names[!cumsum(startsWith(names, "*"))],
    gives_positions = gives_positions, has_positions = has_positions,
    # Whether its positions count through a whole matrix, unless an axis is given.
    is_flat = if ("axis" %in% names) has_positions && "axis=nil" %in% items
    else may_give_positions || grepl("\\bflat\\b", parts[[4L]])
  )
}

# Returns NULL unless the description is that of a function that needs an adapter.
rule_of <- function(description) {
  if (!isTRUE(startsWith(description, "<function "))) {
    return(NULL)
  }
  if (is.null(session$rules[[description]])) {
    session$rules[[description]] <- list(if (needs_adapter(description)) read_rule(description))
  }
  session$rules[[description]][[1L]]
}

# ---- Arguments ----

# The parameter of each argument. Further unnamed ones are more of the last, as in transpose(2, 1).
parameters_of <- function(args, positional) {
  labels <- if (is.null(names(args))) character(length(args)) else names(args)
  is_unnamed <- labels == ""
  labels[is_unnamed] <- c("", positional)[pmin(seq_len(sum(is_unnamed)), length(positional)) + 1L]
  labels
}

refuse_zero <- function(what) {
  raise(if (what == "axis") "value" else "index", "there is no ", what, " 0: in R, ",
        if (what == "axis") "axes" else "positions", " count from 1")
}

# The positions stay on the device. Finding a 0 needs a wait, and without one it becomes -1.
array_from_zero <- function(positions, may_wait = TRUE) {
  builtin <- function(name) sibling_builtin(positions, name)
  if (grepl("float", pk_type(positions))) positions <- builtin("astype")(positions, "int64")
  if (may_wait && !builtin("all")(positions)) refuse_zero("position")
  builtin("subtract")(positions, builtin("greater_equal")(positions, 0L))
}

# `what` is "axis" or "position". A negative one counts from the end, so it does not change.
from_zero <- function(numbers, what) {
  if (is.list(numbers)) {
    return(lapply(numbers, from_zero, what))
  }
  if (is_array(numbers) && is.numeric(numbers) && what == "position") {
    return(array_from_zero(numbers))
  }
  if (inherits(numbers, "pk_int64")) numbers <- as.double(numbers)
  if (is.raw(numbers) || (is_array(numbers) && what == "axis")) numbers <- I(as.double(numbers))
  if (!is.numeric(numbers) || anyNA(numbers)) {
    return(numbers)
  }
  if (any(numbers == 0)) refuse_zero(what)
  if (any(numbers != trunc(numbers))) {
    return(numbers)
  }
  as_integers(numbers - (numbers > 0))
}

# The runtime takes no vector of doubles for positions.
as_integers <- function(numbers) {
  if (all(abs(numbers) <= .Machine$integer.max)) {
    `storage.mode<-`(numbers, "integer")
  } else if (length(numbers) > 1L) {
    `dim<-`(pk_int64(digits_of(numbers)), dim(numbers))
  } else {
    numbers
  }
}

# A list is a sequence of rows.
rank_of <- function(operand) {
  if (is.list(operand) && length(operand)) {
    return(1L + rank_of(operand[[1L]]))
  }
  max(length(dim(operand)), inherits(operand, "pk_array") || length(operand) != 1L)
}

# A flat position goes by rows in the runtime, and by columns in R's `x[i]`. Transposing every
# operand and result makes the two agree.
transposed <- function(operand, f) {
  if (rank_of(operand) > 1L) sibling_builtin(f, "transpose")(operand) else operand
}

# ---- Results ----

# Raises the error again, with the runtime's axis or index converted to count from 1.
renumber_error <- function(error) {
  text <- conditionMessage(error)
  before <- if (grepl("kth: ", text, fixed = TRUE)) "kth: | to " else "axis |index |position "
  if (grepl("(token id|slot) \\S+ is not between", text)) before <- "id |slot |between |and "
  raise(error$kind, count_from_one(text, before))
}

call_renumbering <- function(f, args) {
  withCallingHandlers(do.call(f, args, quote = TRUE), pk_value_error = renumber_error,
                      pk_index_error = renumber_error)
}

from_one <- function(found, in_place = FALSE) {
  if (is.list(found)) {
    lapply(found, from_one)
  } else if (is_array(found)) {
    sibling_builtin(found, "add")(found, 1L, if (in_place) found)
  } else {
    found + if (found < .Machine$integer.max) 1L else 1
  }
}

# ---- Adapters ----

# In some calls, these functions mean something else by an argument or by their result.
rule_for_call <- function(rule, args) {
  rule$labels <- parameters_of(args, rule$positional)
  rule$labels[rule$labels %in% position_aliases[rule$name]] <- "indices"
  is_number <- function(names) {
    rule$labels %in% names & vapply(args, function(each) rank_of(each) == 0L, NA)
  }
  switch(rule$name,
    tensordot = rule$labels[is_number("axes")] <- "count",
    where = rule$gives_positions <- length(args) == 1L,
    choice = ,
    permutation = rule$gives_positions <- any(is_number(c("x", "a")))
  )
  rule
}

call_from_one <- function(f, args, rule, sibling = f) {
  rule <- rule_for_call(rule, args)
  is_axis <- rule$labels %in% axis_parameters
  is_position <- rule$labels %in% position_parameters
  is_flat <- (rule$is_flat || (rule$has_positions && any(is_axis))) &&
    is.null(unlist(args[is_axis]))
  args[is_axis] <- lapply(args[is_axis], from_zero, "axis")
  args[is_position] <- lapply(args[is_position], from_zero, "position")
  if (is_flat) args <- lapply(args, transposed, sibling)
  result <- call_renumbering(f, args)
  if (rule$gives_positions) {
    result <- from_one(result, !is.null(unlist(args[rule$labels == "out"])))
  } else if (is.list(result)) {
    is_field <- endsWith(as.character(names(result)), "indices")
    result[is_field] <- from_one(result[is_field])
  }
  if (is_flat && is.list(result)) {
    result <- lapply(result, transposed, sibling)
  } else if (is_flat) {
    result <- transposed(result, sibling)
  }
  if (is.null(result)) invisible() else result
}

# These two have a shape in place of an array to transpose. Reversing the axes has the same effect.
adapt_ravelling <- function(f, args, rule) {
  labels <- parameters_of(args, rule$positional)
  is_per_axis <- labels %in% c("shape", "dims") | (labels != "mode" & vapply(args, is.list, NA))
  if (rule$name == "ravel_multi_index" && !all(is_per_axis[labels != "mode"])) {
    raise("type", "ravel_multi_index takes a list, with the positions along each axis")
  }
  args[is_per_axis] <- lapply(args[is_per_axis], rev)
  rule$is_flat <- FALSE
  result <- call_from_one(f, args, rule)
  if (is.list(result)) rev(result) else result
}

# The functions of nn never wait for the device.
adapt_nn <- function(f, args, rule) {
  is_position <- parameters_of(args, rule$positional) == nn_positions[[rule$name]]
  args[is_position] <- lapply(args[is_position], function(each) {
    is_on_device <- is_array(each) && is.numeric(each)
    if (is_on_device) array_from_zero(each, may_wait = FALSE) else from_zero(each, "position")
  })
  result <- call_renumbering(f, args)
  if (is.null(result)) invisible() else result
}

# The runtime would see an adapted builtin as a plain R function, so unwrap it for help.
adapt_help <- function(f, args, rule) {
  plain <- function(topic) if (inherits(topic, "pk_adapter")) without_adapter(topic) else topic
  invisible(do.call(f, lapply(args, plain)))
}

# Gives the function `f` the handle and the members of the runtime's `value`, to replace it.
as_adapter <- function(value, f) {
  attr(f, "pk_handle") <- attr(value, "pk_handle")
  oldClass(f) <- c("pk_adapter", oldClass(value))
  f
}

without_adapter <- function(value) `oldClass<-`(value, setdiff(oldClass(value), "pk_adapter"))

one_based <- function(value) {
  is_plain <- identical(oldClass(value), c("pk_value", "function"))
  rule <- if (is_plain) rule_of(format.pk_value(value))
  if (is.null(rule)) {
    return(value)
  }
  adapt <- switch(rule$name, fuse = adapt_fuse, help = adapt_help, unravel_index = ,
                  ravel_multi_index = adapt_ravelling,
                  if (rule$name %in% names(nn_positions)) adapt_nn else call_from_one)
  as_adapter(value, function(...) adapt(value, list(...), rule))
}

# A method follows the rule of the function of the same name, whose first argument is the array.
one_based_method <- function(x, name) {
  member <- .Call(c_value_member, x, name)
  rule <- if (is.function(member)) rule_of(session$descriptions[name])
  if (is.null(rule)) {
    return(member)
  }
  method <- function(.self, ...) .Call(c_value_member, .self, name)(...)
  as_adapter(member, function(...) call_from_one(method, list(x, ...), rule, x))
}
