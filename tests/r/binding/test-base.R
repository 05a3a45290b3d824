# R's own functions on an array. What they do with R's vectors is the reference.

models <- list(
  vector = c(1, -2, 3, 3, 8, 5), integers = c(2L, 1L, 3L, 3L), square = diag(3) + 1:9,
  wide = matrix(c(4, -1, 2, 1, 7, 3), 2)
)

answered <- alist(
  pmax(x, 0), pmin(x, 2.5), pmax(x, x), pmax(x, NA), pmax(0, x), pmax(x, 0, 2) + 0,
  pmin(x, 1:36)[], replace(x, 1, 9.5), replace(x, 20, 1), replace(x, x > 2, "big"),
  `is.na<-`(x, 2), `diag<-`(x, 0), `split<-`(x, 1:2, value = list(0, 1)),
  `dim<-`(x, c(1, length(x))), `names<-`(x, "a"), `length<-`(x, 2),
  ifelse(x > 2, x, 0), ifelse(x, 1, 0), sort(x), rev(x), order(x), rank(x),
  sweep(x, 1, 1:2), scale(x), append(x, 7, 1), cut(x, 2), ave(x, seq_along(x) > 2),
  modifyList(list(a = x), list(a = 1, b = 2)), summary(x), c(x, x), c(x, 1), rep(x, 2), t(x),
  cbind(x, x), rbind(1, x), data.frame(x), as.data.frame(x), unique(x), duplicated(x), diff(x),
  head(x, 2), tail(x, 1), median(x), quantile(x), sd(x), range(x), cumsum(x), table(x), format(x),
  paste(x), is.finite(x), is.numeric(x), is.matrix(x), apply(x, 1, sum), outer(x, x), solve(x),
  zapsmall(x), jitter(x), p.adjust(x / 9), weighted.mean(x), all.equal(x, x + 0), setNames(x, "a")
)

# These have no method to take an array by, or set its attributes.
not_answered <- alist(
  var(x), which.max(x), sum(1, x), colSums(x), x %*% x, x %in% 3, diag(x), atan2(x, 1)
)
relabelled <- alist(
  structure(x, class = "other"), I(x), noquote(x), ts(x), unclass(x), `attr<-`(x, "a", 1),
  `attributes<-`(x, NULL), `storage.mode<-`(x, "integer"), `mostattributes<-`(x, list(a = 1))
)

outcome <- function(call, x) {
  set.seed(1)
  tryCatch(list(suppressWarnings(eval(call))), error = function(error) NULL)
}

# Gives the calls that change the array, or for which `is_right` is false, as text.
failures <- function(calls, is_right) {
  unlist(lapply(names(models), function(name) {
    fails <- function(call) {
      x <- pk_array(models[[name]], order = if (name == "wide") "C" else "F")
      before <- attributes(x)
      actual <- outcome(call, x)
      !identical(attributes(x), before) || !identical(x[], models[[name]]) ||
        !is_right(actual, outcome(call, models[[name]]))
    }
    vapply(Filter(fails, calls), function(call) paste0(name, ": ", deparse1(call)), "")
  }))
}

test_that("no function of base, stats or utils changes an array, and they give R's answers", {
  is_same <- function(actual, expected) is.null(expected) || isTRUE(all.equal(actual, expected))
  expect_identical(failures(answered, is_same), character())
  is_refused <- function(actual, expected) is.null(actual) || is_same(actual, expected)
  expect_identical(failures(not_answered, is_refused), character())
  expect_identical(failures(relabelled, function(...) TRUE), character())
})

test_that("a vector that was given an array's attributes is still a vector", {
  model <- matrix(c(1, -2, 3, 4), 2)
  x <- pk_array(model)
  y <- pmax(x, 0, 2)
  expected <- pmax(model, 2)
  observe <- function(a) {
    list(a[], a[2], a[2:3], a[, 1], a[[3]], dim(a), length(a), a %*% 1:2, as.matrix(a), sum(a),
         pk_array(a)[], capture.output(print(a), str(a)))
  }
  expect_identical(observe(y), observe(expected))
  y[1] <- expected[1] <- 9
  expect_identical(list(y, x[]), list(expected, model))
})

test_that("an assignment in the user's code writes the array, whatever calls that code", {
  x <- pk_array(integer(7))
  set_second <- function(a) a[2] <- 2L
  set_second(x)
  x[1] <- 1L
  lapply(3, function(i) x[i] <- 3L)
  with(list(a = x), a[[4]] <- 4L)
  tryCatch(local(x[5:6] <- 5:6))
  holder <- list(a = x)
  holder$a[7] <- 7L
  expect_identical(x[], 1:7)
})

test_that("a package's assignment writes the array only if that package names polykern", {
  folder <- tempfile()
  for (name in c("aware", "unaware")) {
    dir.create(file.path(folder, name, "R"), recursive = TRUE)
    writeLines(c(paste("Package:", name), "Version: 1.0", if (name == "aware") "Imports: polykern"),
               file.path(folder, name, "DESCRIPTION"))
    writeLines("export(clear)", file.path(folder, name, "NAMESPACE"))
    writeLines("clear <- function(a) { a[1] <- 0; a }", file.path(folder, name, "R", "clear.R"))
  }
  dir.create(installed <- file.path(folder, "library"))
  quick <- c("--no-test-load", "--no-docs", "--no-byte-compile")
  sources <- file.path(folder, c("aware", "unaware"))
  done <- run_process(file.path(R.home("bin"), "R"),
                      c("CMD", "INSTALL", quick, "-l", installed, sources), "R_TESTS=")
  expect_identical(done$status, 0L, info = done$err)
  x <- pk_array(c(1, 2))
  expect_identical(loadNamespace("unaware", installed)$clear(x), c(0, 2))
  expect_identical(x[], c(1, 2))
  loadNamespace("aware", installed)$clear(x)
  expect_identical(x[], c(0, 2))
})
