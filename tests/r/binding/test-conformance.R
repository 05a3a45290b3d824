# Carries out tests/conformance through the binding's native surface.

whole <- function(digits) {
  if (abs(as.double(digits)) < 2^53) as.double(digits) else pk_int64(digits)
}

rank_of <- function(array) length(array$shape)

is_array <- function(value) inherits(value, "pk_array")

# Subscripts for the leading dimensions, and TRUE for the rest.
view <- function(array, subscripts, drop) {
  rest <- rep(list(TRUE), rank_of(array) - length(subscripts))
  do.call(pk_view, c(list(array), subscripts, rest, list(drop = drop)))
}

get_item <- function(sequence, ...) {
  positions <- lapply(list(...), `+`, 1)
  if (!is_array(sequence)) {
    Reduce(`[[`, positions, sequence)
  } else if (length(positions) == rank_of(sequence)) {
    do.call(`[`, c(list(sequence), positions))
  } else {
    view(sequence, positions, seq_len(rank_of(sequence)) <= length(positions))
  }
}

items <- function(sequence) {
  if (!is_array(sequence) || rank_of(sequence) == 1) {
    return(as.list(sequence))
  }
  lapply(seq_len(nrow(sequence)) - 1, get_item, sequence = sequence)
}

is_same_number <- function(actual, expected) {
  if (inherits(actual, "pk_int64") || inherits(expected, "pk_int64")) {
    return((is.numeric(actual) || inherits(actual, "pk_int64")) && actual == expected)
  }
  is.numeric(actual) && identical(as.double(actual), as.double(expected))
}

is_same <- function(actual, expected) {
  if (is.list(expected)) {
    (is.list(actual) || inherits(actual, "pk_value")) &&
      length(items(actual)) == length(expected) &&
      all(as.logical(Map(is_same, items(actual), expected)))
  } else if (is.numeric(expected) || inherits(expected, "pk_int64")) {
    is_same_number(actual, expected)
  } else {
    identical(actual, expected)
  }
}

member <- function(value, name) {
  if (is.list(value) && !(name %in% names(value))) {
    stop(errorCondition("a plain list gave NULL", kind = "name"))
  }
  value[[name]]
}

or_all <- function(...) lapply(list(...), function(each) if (is.null(each)) TRUE else each)

dense <- function(type, numbers) as.vector(numbers, if (type == "int32") "integer" else "double")

# These get their operands evaluated.
operations <- list(
  int = whole,
  float = as.double,
  text = function(...) paste(c(...), collapse = "\n"),
  list = list,
  complex = function(real, imaginary) complex(real = real, imaginary = imaginary),
  position = function(number) number + 1L,
  positions = function(...) as.list(c(...) + 1L),
  call = function(callee, ...) callee(...),
  keywords = function(callee, record, ...) do.call(callee, c(list(...), record)),
  member = member,
  invoke = function(value, name, ...) do.call(value[[name]], list(...)),
  length = function(sequence) NROW(sequence),
  get = get_item,
  set = function(array, ...) {
    positions <- lapply(list(...)[-...length()], `+`, 1)
    do.call(`[<-`, c(list(array), positions, list(value = ...elt(...length()))))
  },
  assign = function(array, source) array[] <- source,
  select = function(array, ...) do.call(pk_select, c(list(array), or_all(...), drop = FALSE)),
  store = function(array, source, ...) {
    do.call(`[<-`, c(list(array), or_all(...), list(value = source)))
  },
  items = items,
  write = function(array, type, ...) array$copyFrom(dense(type, c(...))),
  read = function(array, type) {
    numbers <- dense(type, numeric(length(array)))
    array$copyTo(numbers)
    as.list(numbers)
  },
  throw = function(message) stop(errorCondition(message, kind = "host", class = "thrown")),
  same = function(actual, expected) {
    if (!is_same(actual, expected)) stop("got ", deparse(actual), ", not ", deparse(expected))
  }
)

# These get the case's state, and their operands as they stand.
forms <- list(
  let = function(case, name, value) assign(name, evaluate(value, case), case$variables),
  eval = function(case, source) pk_eval(evaluate(source, case), case$context),
  slice = function(case, array, ...) {
    spaced <- function(range) seq(range[[1]] + 1, by = range[[3]], length.out = range[[2]])
    view(evaluate(array, case), lapply(list(...), spaced), FALSE)
  },
  `function` = function(case, names, body) {
    function(...) {
      list2env(setNames(list(...), as.character(names)), case$variables)
      evaluate(body, case)
    }
  },
  `repeat` = function(case, name, count, ...) {
    for (i in seq_len(count) - 1L) {
      assign(name, i, case$variables)
      lapply(list(...), evaluate, case)
    }
  },
  synchronize = function(case) pk_synchronize(case$context),
  stat = function(case, name) pk_stats(case$context)[[name]],
  close = function(case) close(case$context),
  fails = function(case, kind, fragment, step) {
    error <- tryCatch(list(evaluate(step, case)), error = identity)
    if (!inherits(error, "error")) stop("no error")
    is_right <- identical(error$kind, kind) && inherits(error, "thrown") == (kind == "host")
    if (!is_right || !grepl(fragment, conditionMessage(error), fixed = TRUE)) stop(error)
  }
)

evaluate <- function(expression, case) {
  if (is.character(expression) && startsWith(expression, "$")) {
    get(substring(expression, 2), case$variables)
  } else if (!is.list(expression)) {
    expression
  } else if (!is.null(names(expression))) {
    lapply(expression, evaluate, case)
  } else if (expression[[1]] %in% names(forms)) {
    do.call(forms[[expression[[1]]]], c(list(case), expression[-1]))
  } else {
    do.call(operations[[expression[[1]]]], lapply(expression[-1], evaluate, case))
  }
}

# The first step that fails, with its error; or NULL.
first_failure <- function(description) {
  context <- do.call(pk_context, as.list(description$options))
  on.exit(close(context))
  variables <- list2env(list(CU = pk_eval("CU", context)), parent = emptyenv())
  for (step in description$steps) {
    error <- tryCatch(list(evaluate(step, list(context = context, variables = variables))),
                      error = identity)
    if (inherits(error, "error")) {
      return(paste0(jsonlite::toJSON(step, auto_unbox = TRUE), ": ", conditionMessage(error)))
    }
  }
}

files <- Sys.glob(file.path(root, "tests/conformance/cases/*.json"))

test_that("there are cases, and the runner can fail one", {
  expect_gt(length(files), 0)
  expect_match(first_failure(list(steps = list(list("same", 1L, TRUE)))), "not TRUE")
  expect_match(first_failure(list(steps = list(list("fails", "type", "", 1L)))), "no error")
})

for (file in files) {
  suite <- jsonlite::read_json(file)
  stopifnot(suite$version == 1)
  test_that(basename(file), {
    for (description in suite$cases) {
      failure <- first_failure(description)
      expect(is.null(failure), paste0(description$name, "\n", failure))
    }
  })
}
