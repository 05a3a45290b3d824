cu <- pk_eval("CU")
same <- cu$buildfunction("#include <polykern.h>
  pk_value same(pk_value v) { return pk_retain(v); }", "same(v: value): value")

test_that("only float64 takes NA", {
  for (missing in list(NA, NA_integer_, NA_real_, c(numeric(5000), NA), c(NA, integer(5000)))) {
    for (type in c("bool", "int32", "int64", "float32")) {
      x <- cu$DeviceArray(type, length(missing))
      expect_refused(x[] <- missing, "value", "NA")
      expect_refused(x$copyFrom(missing), "value", "NA")
    }
    expect_identical(pk_array(missing, "double")[], as.double(missing))
    expect_refused(same(missing), "value", "NA")
  }
  expect_refused(x[1] <- NA, "value", "NA")
  expect_refused(same(NA_character_), "value", "NA")
  expect_true(is.nan(pk_array(NaN, "float")[1]))
})

test_that("the lowest int32 never comes out as NA", {
  x <- pk_array(c(-2^31, 1), "int32")
  target <- c(0L, 0L, NA)
  x$copyTo(target)
  expect_identical(list(x[], x[1], x[2], target), list(c(-2^31, 1), -2^31, 1L, c(-2^31, 1, NA)))
})

test_that("64-bit integers never round", {
  big <- pk_int64(c("9007199254740993", "-9223372036854775808", "5"))
  x <- pk_array(big)
  expect_identical(x[], big)
  expect_identical(x[c(3, 1, 1)], big[c(3, 1, 1)])
  expect_identical(x[3], 5)
  expect_identical(pk_array(c(big[1], 2^53 - 1))[2], 2^53 - 1)
  expect_identical(big == "9007199254740993", c(TRUE, FALSE, FALSE))
  big[3] <- 1e5
  expect_identical(as.character(big[3]), "100000")
  expect_refused(big[3] <- 2^60, "value")
  target <- numeric(3)
  expect_refused(x$copyTo(target), "value")
  expect_refused(as.double(x), "value", "exactly")
  expect_refused(x[1] <- 2^53, "value")
  expect_refused(x[1] + 1, "unsupported")
  expect_refused(max(big), "unsupported")
  for (bad in list("1e3", " 1", "", "18446744073709551616", NA_character_, 2^53, 0.5)) {
    expect_refused(pk_int64(bad), "value")
  }
})

test_that("bit64's vectors are read by their bits", {
  bits <- readBin(as.raw(c(1, 0, 0, 0, 0, 0, 32, 0)), "double")
  expect_identical(pk_array(structure(bits, class = "integer64"))[1], pk_int64("9007199254740993"))
})

test_that("copyTo changes one variable, and no other", {
  x <- pk_array(c(1, 2, 3))
  original <- numeric(3)
  copy <- original
  holder <- list(original)
  x$copyTo(copy)
  fill_argument <- function(v) {
    x$copyTo(v, 2)
    v
  }
  fill_outer <- function() x$copyTo(original)
  fill_outer()
  expect_identical(list(copy, fill_argument(original)), list(c(1, 2, 3), c(1, 2, 0)))
  expect_identical(list(original, holder[[1]]), list(numeric(3), numeric(3)))
  lockBinding("original", environment())
  expect_error(x$copyTo(original), "locked")
  pass_on <- function(...) x$copyTo(...)
  expect_refused(pass_on(original), "type", "variable")
  expect_refused(x$copyTo(numeric(3)), "type", "variable")
})

test_that("copyTo spares compact sequences and wrappers that share their data", {
  x <- pk_array(matrix(0L, 100, 2))
  numbers <- 1:200 + 0L
  wrapper <- structure(numbers, dim = c(100, 2))
  sequence <- 1:200
  x$copyTo(wrapper)
  x$copyTo(sequence)
  expect_identical(c(sum(numbers), sum(wrapper), sum(sequence)), c(20100L, 0L, 0L))
})

test_that("bulk copies make no copy of a vector that is not shared", {
  skip_if_not(capabilities("profmem"))
  x <- pk_array(numeric(1000))
  v <- rep(1, 1000)
  tracemem(v)
  expect_silent({
    x$copyFrom(v)
    x$copyTo(v)
    x$copyTo(v)
    v[1] <- 2
  })
})

test_that("a host function reads a vector in place, and cannot write it", {
  code <- "double first(const double *x) { return *x; } void clear(double *x) { *x = 0; }"
  v <- c(4, 5)
  expect_identical(cu$buildfunction(code, "first(x: in pointer double): double")(v), 4)
  expect_refused(cu$buildfunction(code, "clear(x: out pointer double): void")(v), "value",
                 "read-only")
  expect_identical(v, c(4, 5))
})

test_that("one number is an element, and only `pointer` is an address", {
  x <- pk_array(c(0, 0))
  x$copyFrom(3e9, 1)
  y <- pk_array(0L)
  y$copyFrom(8L)
  z <- pk_array(c(1, 2))
  x$copyTo(z$pointer + 8, 1)
  expect_identical(list(y[], z[]), list(8L, c(1, 3e9)))
  expect_identical(cu$DeviceArray$map("float", I(5))[], 5)
})

test_that("to a host function's pointer, one number is a vector and an address is marked", {
  code <- "int at(const int *x, int i) { return x[i]; }
    const int *next(const int *x) { return x + 1; }
    void clear(int *x) { *x = 0; }"
  at <- cu$buildfunction(code, "at(x: in pointer sint32, i: sint32): sint32")
  following <- cu$buildfunction(code, "next(x: in pointer sint32): pointer")
  v <- c(5L, 6L)
  expect_identical(c(at(8L, 0), at(pk_array(v)$pointer + 4, 0), at(following(v), 0)), c(8L, 6L, 6L))
  expect_identical(at(pk_address(as.double(following(v))), 0), 6L)
  expect_refused(at(3e9, 0), "type", "float64")
  expect_refused(cu$buildfunction(code, "clear(x: out pointer sint32): void")(8L), "value",
                 "read-only")
})

test_that("a kernel and a host function see an R matrix by columns", {
  second <- cu$buildfunction("int second(const int *m) { return m[1]; }",
                             "second(m: in pointer sint32): sint32")
  copy <- cu$buildkernel("__global__ void k(const int *a, int *b) { b[1] = a[1]; }", "k")(1, 1)
  x <- pk_array(integer(2))
  copy(matrix(1:6, 2), x)
  expect_identical(c(second(matrix(1:6, 2)), x[2]), c(2L, 2L))
})

test_that("a kernel sees columns, vectors and a struct's bytes", {
  kernel <- cu$buildkernel("struct pair { int a, b; };
    __global__ void k(int *m, pair p, float2 f) { m[1] = p.b; m[2] = f.y; }", "k")
  m <- pk_array(matrix(0L, 2, 2))
  expect_invisible(kernel(c(1, 1), 1)(m, writeBin(6:7, raw()), 8 + 9i))
  expect_identical(m[], matrix(c(0L, 7L, 9L, 0L), 2))
  expect_refused(kernel(1, 1)(m, raw(9), 0i), "value", "not 9")
})

test_that("a named vector is matched by name, if its names are the fields", {
  kernel <- cu$buildkernel("struct pair { int a, b; };
    __global__ void k(int *m, pair p, float2 f) { m[1] = p.b; m[2] = f.y; }", "k")(1, 1)
  m <- pk_array(matrix(0L, 2, 2))
  kernel(m, c(b = 1L, a = 2L), c(y = 3, x = 4))
  expect_identical(m[][2:3], c(1L, 3L))
  kernel(m, c(b = 5, a = 2), list(y = 6, x = 4))
  expect_identical(m[][2:3], c(5L, 6L))
  kernel(m, c(first = 1L, second = 2L), c(u = 3, v = 4))
  expect_identical(m[][2:3], c(2L, 4L))
})

test_that("a short destination, and a list nested too deep, are refused", {
  target <- numeric(2)
  expect_refused(pk_array(c(1, 2, 3))$copyTo(target), "value", "has only")
  expect_identical(target, numeric(2))
  deep <- 1
  for (i in 1:1000) deep <- list(deep)
  expect_refused(pk_array(1)$copyFrom(deep), "value", "64 deep")
})

test_that("a kernel reads R's vectors, and is refused one that it may write", {
  copy <- cu$buildkernel("__global__ void k(const int *a, int *b) { b[1] = a[1]; }", "k")(1, 1)
  v <- c(3L, 4L)
  x <- pk_array(integer(2))
  copy(v, x)
  expect_refused(copy(x, v), "value", "read-only")
  v[2] <- 0L
  expect_identical(x[], c(0L, 4L))
})

test_that("Map takes data frames, environments and the rows of a matrix", {
  column <- cu$Map(sum, cu$Map$arg("table")$shred()$x$map(cu$DeviceArray$map("int")))
  expect_identical(column(data.frame(x = 1:3)), 6L)
  expect_identical(column(data.frame(x = 5)), 5L)
  expect_identical(column(list(list2env(list(x = 2)), list(x = 7))), 9L)
  expect_identical(cu$Map(c, cu$Map$arg("m")[2])(matrix(1:6, 2)), c(2L, 4L, 6L))
})

test_that("R's objects come back as themselves", {
  for (object in list(1:3, matrix(TRUE, 2, 2), letters, list(a = 1, NULL), globalenv(), sum, 3e9)) {
    expect_identical(same(object), object)
  }
  expect_refused(same(quote(x)), "type", "symbol")
})

test_that("text crosses in any encoding", {
  word <- "gr\u00f6\u00dfe"
  expect_identical(same(iconv(word, "UTF-8", "latin1")), word)
  expect_output(pk_eval("print(6 * 7)"), "42")
  in_c_locale <- run_code(pk_eval(rawToChar(as.raw(c(charToRaw("print(\""), 195, 182, 34, 41)))),
                          "LC_ALL=C")
  expect_identical(charToRaw(in_c_locale$out), as.raw(c(195, 182)))
})

test_that("eval.polyglot knows its languages", {
  path <- tempfile()
  writeLines(c("a = 6", "a * 7"), path)
  expect_identical(eval.polyglot("grcuda", path = path), 42L)
  expect_identical(eval.polyglot("R", "1 + 1"), 2)
  expect_refused(eval.polyglot("js", "1"), "unsupported", "No language for id js found")
})

test_that("contexts are separate, and take options", {
  context <- pk_context(backend = "cpu", execution = NULL)
  pk_eval("only_here = 1", context)
  expect_refused(pk_eval("only_here"), "name")
  expect_identical(context$backend, "cpu")
  expect_true("buildkernel" %in% names(context))
  expect_refused(pk_context(backend = "abacus"), "value", "abacus")
  expect_refused(pk_context("cpu"), "type", "named")
  expect_refused(pk_eval("1", cu), "type", "pk_context()")
  close(context)
  close(context)
  expect_refused(pk_stats(context), "state", "closed")
  expect_output(print(context), "closed")
})

test_that("a number reaches an option in full, however the session prints numbers", {
  before <- options(digits = 1, OutDec = ",")
  context <- tryCatch(pk_context(data_threshold = 0.125, devices = 2, memory_limit = 2e9),
                      finally = options(before))
  on.exit(close(context))
  expect_identical(context$getoptions()$grcuda.DataThreshold, "0.125")
  expect_identical(pk_stats(context)$device1_launches, 0)
})

test_that("a value that was saved and restored says so", {
  restored <- unserialize(serialize(list(pk_array(1:2), same), NULL))
  expect_refused(restored[[1]][1], "state", "restored")
  expect_refused(restored[[2]](1), "state", "restored")
})
