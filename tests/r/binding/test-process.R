# Jumps, the garbage collector, interrupts and exit.

cu <- pk_eval("CU")

# Calls f twice, and counts the calls that returned to it.
twice <- cu$buildfunction("
  #include <polykern.h>
  static int returns;
  int twice(pk_value f, pk_value unused) {
    for (int i = 0; i < 2 && f.tag != PK_NIL; i++, returns++) {
      pk_value result;
      pk_call(f, 0, 0, &result);
      pk_release(result);
    }
    return returns;
  }", "twice(f: value, unused: value): sint32")

test_that("a jump out of a callback waits until the runtime has returned", {
  mine <- errorCondition("mine", class = "mine")
  before <- twice(NULL, NULL)
  expect_identical(tryCatch(twice(function() stop(mine), NULL), mine = identity), mine)
  expect_identical(callCC(function(leave) twice(function() leave(7), NULL)), 7)
  expect_refused(twice(function() twice(function() pk_eval("nowhere"), NULL), NULL), "name")
  expect_refused(twice(function() NA, NULL), "value", "NA")
  expect_identical(twice(NULL, NULL) - before, 10L)
})

test_that("a callback may warn, or handle its own errors, and carry on", {
  calls <- 0
  suppressWarnings(twice(function() {
    warning("only a warning")
    try(twice(function() stop("inner"), NULL), silent = TRUE)
    calls <<- calls + 1
  }, NULL))
  expect_identical(calls, 2)
})

test_that("a call keeps nothing that it was given, however it ends", {
  collected <- 0
  count <- function(object) collected <<- collected + 1
  watched <- function() {
    object <- new.env(parent = emptyenv())
    reg.finalizer(object, count)
    object
  }
  twice(NULL, watched())
  try(twice(watched(), NA), silent = TRUE)
  try(twice(function() stop("left"), list(watched())), silent = TRUE)
  try(stop("R remembers the last error"), silent = TRUE)
  gc()
  expect_identical(collected, 3)
})

test_that("every routine survives gctorture", {
  expect_clean_exit(run_code({
    compiler::enableJIT(0)
    exercise <- function() {
      context <- pk_context(backend = "cpu")
      cu <- pk_eval("CU", context)
      m <- cu$DeviceArray("int64", 2, 2, order = "C")
      m[] <- list(list(TRUE, pk_int64("9007199254740993")), 3:4)
      v <- c(NA, 0L)
      pk_array(-2^31, "int", context = context)$copyTo(v)
      list(v, m[], m[1, 2], m[c(4, 1)], cu$len(letters),
           pk_eval("[1, \"a\", [2.5]]", context), names(pk_stats(context)),
           tryCatch(cu$nowhere, error = conditionMessage), apply(function(x) list(a = x), "text"))
    }
    apply <- pk_eval("CU")$buildfunction("
      #include <polykern.h>
      pk_value apply(pk_value f, pk_value x) {
        pk_value record, names, member;
        pk_call(f, &x, 1, &record);
        pk_members(record, &names);
        pk_member(record, \"a\", &member);
        pk_release(names);
        pk_release(record);
        return member;
      }", "apply(f: value, x: value): value")
    expected <- exercise()
    gctorture(TRUE)
    actual <- exercise()
    gctorture(FALSE)
    stopifnot(identical(actual, expected))
  }, "R_DEFAULT_PACKAGES=NULL"))
})

test_that("1,000 dropped arrays of 64 MB stay under 2 GB", {
  process <- run_code({
    size <- 64 * 2^20
    pages <- seq(1, size, by = 4096)
    create <- pk_eval("CU")$DeviceArray
    for (i in 1:1000) {
      x <- create("uint8", size)
      x[pages] <- 1
    }
    writeLines(grep("VmHWM", readLines("/proc/self/status"), value = TRUE))
  }, "R_DEFAULT_PACKAGES=NULL")
  expect_clean_exit(process)
  peak <- as.double(gsub("\\D", "", process$out)) * 1024
  expect_gt(peak, 128e6)
  expect_lt(peak, 2e9)
})

test_that("an interrupt ends a wait, and R exits silently with work in flight", {
  process <- run_code({
    spin <- pk_eval("CU")$buildkernel("__global__ void spin(int *x, unsigned long long ns) {
      unsigned long long start, now;
      asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(start));
      do {
        __nanosleep(1000000);
        asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(now));
      } while (now - start < ns);
      ++*x;
    }", "spin")(1, 1)
    x <- pk_array(0L)
    spin(x, 1e9)
    system(sprintf("(sleep 0.1; kill -INT %d)", Sys.getpid()), wait = FALSE)
    waited <- system.time(outcome <- tryCatch(x[1], interrupt = class), gcFirst = FALSE)
    writeLines(c(outcome[[1]], waited[["elapsed"]] < 0.8, x[1]))
    spin(x, 1e8)
  })
  expect_clean_exit(process)
  expect_identical(process$out, c("interrupt", "TRUE", "1"))
})

test_that("a kernel's output arrives without a wait", {
  process <- run_code({
    pk_eval("CU")$buildkernel("__global__ void k() { printf(\"here\\n\"); }", "k")(1, 1)()
  })
  expect_clean_exit(process)
  expect_identical(process$out, "here")
})

test_that("a forked child is refused its parent's values", {
  x <- pk_array(1:2)
  child <- parallel::mcparallel(tryCatch(x[1], pk_error = function(error) error$kind))
  expect_identical(parallel::mccollect(child)[[1]], "state")
  expect_identical(x[2], 2L)
})

test_that("naming builtins opens no context, so children of mclapply can use them", {
  process <- run_code({
    cu <- eval.polyglot("grcuda", "CU")
    create <- cu$DeviceArray
    stopifnot("normal" %in% names(cu$random), grepl("zeros", format(create)))
    writeLines(format(length(dir("/proc/self/task"))))
    work <- function(n) length(create("int", n)) + cu$len(pk_array(1:10))
    writeLines(format(unlist(parallel::mclapply(1:2, work, mc.cores = 2))))
  }, "OPENBLAS_NUM_THREADS=1")
  expect_clean_exit(process)
  expect_identical(process$out, c("1", "11", "12"))
})

test_that("a child gets a default context of its own, if the back end allows one", {
  create <- cu$DeviceArray
  create("int", 1)
  child <- parallel::mcparallel(tryCatch(create("int", 2)[], pk_error = function(error) error$kind))
  expected <- if (endsWith(backend, "cpu")) integer(2) else "driver"
  expect_identical(parallel::mccollect(child)[[1]], expected)
})

test_that("a fault that nobody saw is printed, and turns a status of 0 into 1", {
  outcome <- function(ending) {
    process <- run_lines(c(
      "library(polykern)", "source <- '__global__ void k() { __trap(); }'",
      "crash <- function(cu = pk_eval('CU')) invisible(cu$buildkernel(source, 'k')(1, 1)())", ending
    ))
    c(process$status, sum(startsWith(process$err, "polykern: ")))
  }
  expect_identical(outcome("crash()"), c(1L, 1L))
  expect_identical(outcome("crash(pk_context()); invisible(gc())"), c(1L, 1L))
  expect_identical(outcome("crash(); quit(status = 3)"), c(3L, 1L))
  expect_identical(outcome("crash(); try(pk_synchronize(), silent = TRUE)"), c(0L, 0L))
})
