# Positions and axes count from 1, and random numbers follow set.seed().

cu <- pk_eval("CU")
model <- matrix(c(1, 9, 3, 9, -4, 2), 2, byrow = TRUE)

for (order in c("F", "C")) {
  test_that(paste("a position is the one that x[i] takes, in", order, "order"), {
    m <- pk_array(model, order = order)
    expect_identical(list(cu$argmax(m), m$argmin(), cu$argmax(a = m, axis = NULL)),
                     list(which.max(model), which.min(model), which.max(model)))
    expect_equal(m$argmin(keepdims = TRUE)[], matrix(which.min(model)))
    expect_equal(cu$argmax(m, 2)[], apply(model, 1, which.max))
    out <- pk_array(integer(3))
    m$argmin(axis = 1, out = out)
    expect_identical(out[], apply(model, 2, which.min))
  })
}

test_that("R's own vectors, matrices and lists have such positions too", {
  expect_identical(cu$argmax(c(1, 9, 3)), 2L)
  expect_identical(cu$argmin(model), which.min(model))
  expect_identical(cu$argmin(list(model[1, ], model[2, ])), which.min(model))
})

test_that("axes count from 1, and from the end if negative", {
  m <- pk_array(model)
  for (sums in list(cu$sum(m, 2), m$sum(2L), m$sum(axis = -1), cu$sum(axis = list(2), m))) {
    expect_identical(sums[], rowSums(model))
  }
  expect_identical(m$sum(c(1, 2)), sum(model))
  expect_identical(m$dot(m, 1)[], colSums(model^2))
  cube <- array(1:24, 2:4)
  for (turned in list(cu$transpose(cube, c(2, 3, 1)), pk_array(cube)$transpose(2, 3, 1),
                      cu$transpose(cube, axes = pk_array(c(2L, 3L, 1L))))) {
    expect_identical(turned[], aperm(cube, c(2, 3, 1)))
  }
})

test_that("every reduction refuses axis 0, and an error has R's number for an axis", {
  m <- pk_array(model)
  reductions <- names(Filter(function(builtin) grepl("reduces", format(builtin)), as.list(cu)))
  expect_true("argmax" %in% reductions)
  for (name in reductions) expect_refused(m[[name]](axis = 0), "value", "axes count from 1")
  expect_refused(m$transpose(1, 0), "value", "axes count from 1")
  expect_refused(cu$max(m, 3), "value", "no axis 3 among 2")
  expect_refused(cu$max(m, c(1, -2)), "value", "axis 1 is named twice")
  expect_refused(cu$max(m, 1.5), "value", "1.5")
})

test_that("a builtin counts from 1 however R came by it, and a script from 0", {
  context <- pk_context(backend = "cpu")
  on.exit(close(context))
  found <- list(context$argmax, pk_eval("CU", context)[["argmax"]], pk_eval("argmax", context),
                eval.polyglot("grcuda", "argmax"), pk_eval("1; CU")$argmax,
                cu$Map(cu$argmax, cu$Map$arg("a")))
  for (argmax in found) expect_identical(argmax(c(1, 9, 3)), 2L)
  expect_identical(pk_eval("argmax([1.0, 9.0, 3.0])"), 1L)
  expect_output(cu$help(cu$argmax), "argmax: reduces")
})

test_that("the text of fuse counts from 1", {
  m <- pk_array(model)
  centred <- cu$fuse("a - mean(a, keepdims = true, axis = 2) /* sum(a, 0) */")
  expect_equal(centred(m)[], model - rowMeans(model))
  expect_output(print(centred), "axis = 2")
  expect_equal(cu$fuse("argmax(maximum(a, b), 1)")(m, 0)[], apply(model, 2, which.max))
  nearest <- cu$fuse("argmin(abs(a - b))")
  expect_identical(list(nearest(m, 3), nearest(b = -9, a = c(1, -8))), list(5L, 2L))
  expect_refused(nearest(m, 1:3), "unsupported", "equally many dimensions")
  expect_refused(cu$fuse("dot(a, b, 0)"), "value", "axes count from 1")
})

test_that("set.seed fixes the numbers that have no seed of their own", {
  draw <- function(seed) {
    set.seed(seed)
    list(cu$random$uniform(2)[], cu$random$uniform(2)[], pk_eval("random.uniform(2)")[])
  }
  expect_identical(draw(1), draw(1))
  expect_false(anyDuplicated(unlist(c(draw(1), draw(2)))) > 0)
  before <- .Random.seed
  cu$random$uniform(2, seed = 5)
  expect_identical(.Random.seed, before)
})
