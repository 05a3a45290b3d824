# R's own arrays are the reference.

along <- list(
  TRUE, 2, 2.9, c(1, 3), 3:1, c(3, 1, 1), -1, c(-1, -3), -9, 0, c(0, 2), integer(), NULL, FALSE,
  c(TRUE, FALSE), c(FALSE, TRUE, TRUE)
)

on_device <- function(index) if (length(index) && !isTRUE(index)) pk_array(index) else index

# Gives the subscripts for which reading or writing differs from R's, as text.
mismatches <- function(model, order, all_subscripts, convert = identity) {
  differs <- function(subscripts) {
    x <- pk_array(model, order = order)
    given <- function(array) if (isS4(array)) lapply(subscripts, convert) else subscripts
    read <- function(from, ...) do.call(`[`, c(list(from), given(from), ...))
    value <- -seq_along(read(model))
    write <- function(to) do.call(`[<-`, c(list(to), given(to), list(value = value)))
    !identical(read(x), read(model)) ||
      !identical(read(x, drop = FALSE), read(model, drop = FALSE)) ||
      !identical(write(x)[], write(model))
  }
  vapply(Filter(differs, all_subscripts), deparse1, "")
}

test_that("a vector is indexed as R's are", {
  expect_identical(mismatches(11:15, "F", lapply(along, list)), character())
})

for (order in c("F", "C")) {
  test_that(paste("matrices and arrays in", order, "order are indexed as R's are"), {
    pairs <- unlist(lapply(along, function(i) lapply(along, function(j) list(i, j))), FALSE)
    model <- matrix(1:12, 3)
    masks <- list(model > 7, cbind(c(3, 1, 0), c(4, 2, 1)), 12:1, matrix(1:3, 1))
    expect_identical(mismatches(model, order, c(pairs, lapply(c(along, masks), list))), character())
    triples <- lapply(along, function(i) list(c(2, 1, 2), i, -2))
    more <- list(list(2, 3, 4), list(TRUE, 1, TRUE), list(17), list(cbind(2, 1:3, 4)))
    expect_identical(mismatches(array(1:24, 2:4), order, c(triples, more)), character())
  })
}

test_that("subscripts may be empty, even when passed on", {
  model <- array(1:24, 2:4)
  x <- pk_array(model)
  pass_on <- function(a, i, j, k) a[i, j, k]
  expect_identical(x[], model)
  expect_identical(x[, 2, ], model[, 2, ])
  expect_identical(x[, , 3, drop = FALSE], model[, , 3, drop = FALSE])
  expect_identical(pass_on(x, j = 1), model[, 1, ])
  x[, , 1] <- model[, , 1] <- 1:2
  expect_identical(as.array(x), model)
})

test_that("[[ takes one element", {
  m <- pk_array(matrix(1:6, 2), order = "C")
  m[[2, 3]] <- 60
  m[[2]] <- 20
  expect_identical(c(m[[6]], m[[2, 1]]), c(60L, 20L))
  expect_refused(m[[1:2]], "index")
  expect_refused(m[[0]], "index")
  expect_refused(m[[1]] <- 1:2, "value")
})

test_that("a bad subscript or replacement is refused, and writes nothing", {
  x <- pk_array(1:4, "int8")
  expect_refused(x[5], "index", "subscript 5 is out of bounds for length 4")
  expect_refused(x[c(1, NA)], "index", "NA")
  expect_refused(x[c(-1, 2)], "index", "mixed")
  expect_refused(x[rep(TRUE, 5)], "index", "too long")
  expect_refused(x[Inf], "index")
  expect_refused(x[1, 1], "index", "dimensions")
  expect_refused(x["a"], "type", "character")
  expect_refused(x[3:5] <- 0, "index")
  expect_refused(x[] <- 1:3, "value", "4 elements with 3")
  expect_refused(x[c(1, 2, 4)] <- c(7, 8, 300), "value", "300")
  expect_refused(x[] <- factor(1:4), "type", "factor")
  expect_refused(x[] <- data.frame(a = 1:4), "type")
  expect_identical(x[], 1:4)
})

test_that("arrays and views are references, and what is read is a copy", {
  m <- pk_array(matrix(0, 2, 3))
  other <- m
  before <- m[]
  other[1, 1] <- 1
  row <- pk_view(m, 2, 3:1)
  row[] <- c(6, 4, 2)
  expect_identical(m[], matrix(c(1, 2, 0, 4, 0, 6), 2))
  expect_identical(before, matrix(0, 2, 3))
  expect_identical(dim(pk_view(m, 2, , drop = FALSE)), c(1L, 3L))
  expect_identical(pk_view(m, 2, 3)[], 6)
  expect_refused(pk_view(m, 1, c(1, 1)), "index", "evenly spaced")
})

test_that("an array can be a replacement or a subscript", {
  m <- pk_array(matrix(0L, 2, 2))
  m[] <- pk_array(1:4)
  m[, 1] <- pk_view(m, 2, )
  expect_identical(m[], matrix(c(2L, 4L, 3L, 4L), 2))
  expect_identical(m[pk_array(c(FALSE, TRUE))], c(4L, 4L))
})

test_that("subscripts that are polykern arrays select as R's do", {
  model <- matrix(1:12, 3)
  pairs <- lapply(along, function(i) list(i, c(4, 1)))
  masks <- list(model > 7, cbind(c(3, 1, 0), c(4, 2, 1)), c(12L, 1L), matrix(1:3, 1), -2)
  all <- c(pairs, lapply(masks, list))
  for (order in c("F", "C")) expect_identical(mismatches(model, order, all, on_device), character())
})

test_that("such subscripts, and pk_select, leave the elements on the device", {
  cu <- pk_eval("CU")
  m <- cu$arange(1, 10001)$reshape(100, 100)
  model <- matrix(1:10000, 100, byrow = TRUE)
  before <- pk_stats()$bytes_downloaded
  m[cu$greater(m, 5000)] <- 0
  block <- pk_select(m, cu$argsort(pk_view(m, , 1)), c(3, 1, 2))
  expect_lt(pk_stats()$bytes_downloaded - before, 1000)
  model[model > 5000] <- 0
  expect_equal(block[], model[order(model[, 1]), c(3, 1, 2)])
  expect_refused(m[pk_array(c(1, 10001))] <- 1, "index", "10001")
  expect_refused(m[pk_array(c(1, NaN))], "index", "NA")
  expect_refused(pk_select(m, 1, 1, 1), "index", "dimensions")
})

test_that("complex arrays work as R's do", {
  model <- matrix(c(1i, 2, 3 - 4i, 5), 2)
  z <- pk_array(model)
  compute <- function(a) {
    a[c(4, 1, 2)] <- c(7i, 8, 9)
    a[2, 2] <- 1 + 1i
    list(a[3], a[c(1, 4, 2)], Mod(a), Re(a), Conj(a), sort(a), cumsum(a), rev(a), t(a), solve(a),
         mean(a), is.numeric(a), as.complex(a), a * 2i)
  }
  expect_identical(compute(z), compute(model))
  into <- complex(4)
  z$copyTo(into)
  expect_identical(into, as.vector(z))
  expect_refused(z[] <- c(NA, 1i), "value", "NA")
  expect_refused(pk_array(model, "double"), "type")
})

test_that("a replacement that is on the device stays there, also if it is recycled", {
  cu <- pk_eval("CU")
  assign_all <- function(m, whole, column, one) {
    m[] <- whole
    m[, 2:3] <- column
    m[2, ] <- one
    m
  }
  on_device <- function(values) cu$add(pk_array(values), 0L)
  arrays <- lapply(list(matrix(0L, 3, 4), 1:12, 21:23, 7L), on_device)
  before <- pk_stats()$bytes_downloaded
  m <- do.call(assign_all, arrays)
  expect_identical(pk_stats()$bytes_downloaded, before)
  expect_identical(m[], assign_all(matrix(0L, 3, 4), 1:12, 21:23, 7L))
})

test_that("an array converts and prints as R's do", {
  model <- matrix(c(1.5, 2:6), 2)
  m <- pk_array(model, "float", "C")
  expect_identical(list(dim(m), length(m), pk_type(m)), list(2:3, 6L, "float32"))
  expect_identical(as.matrix(m), model)
  expect_identical(as.vector(m), c(model))
  expect_identical(as.integer(m), 1:6)
  expect_identical(sapply(m, identity), c(model))
  expect_identical(as.matrix(pk_array(1:2)), matrix(1:2))
  expect_null(dim(pk_array(1:2)))
  expect_identical(capture.output(m), c("<polykern array: float32, 2 x 3>", capture.output(model)))
  expect_output(print(pk_eval("int[100000]")), "...", fixed = TRUE)
  m$free()
  expect_output(print(m), "freed")
})

test_that("arithmetic and summaries are those of the elements", {
  model <- matrix(c(1, 4, 9, 16), 2)
  m <- pk_array(model)
  compute <- function(a) list(-a, 2 * a + a, a > 4, sqrt(a), max(a, a), mean(a), is.na(a), a[a > 4])
  expect_identical(compute(m), compute(model))
})

test_that("lengths and positions may pass 2^31", {
  size <- 2^31 + 10
  x <- pk_eval("CU")$DeviceArray("uint8", size)
  on.exit(x$free())
  x[size] <- 7
  x[size - c(1, 2, 4)] <- 1:3
  expect_identical(length(x), size)
  expect_identical(x[(size - 4):size], c(3L, 0L, 2L, 1L, 7L))
})
