# Runs the suite in the folder that the argument names. ctest says where the package is.
library(testthat)
library(polykern)

root <- normalizePath("../..")
rscript <- file.path(R.home("bin"), "Rscript")

# Runs a program to its end, and gives its status and both of its outputs.
run_process <- function(program, arguments, env = character()) {
  out <- tempfile()
  err <- tempfile()
  status <- system2(program, shQuote(arguments), stdout = out, stderr = err, env = env)
  list(status = status, out = readLines(out), err = readLines(err))
}

# With the back end named, polykern has no notice to print.
backend <- paste0("POLYKERN_BACKEND=", pk_context()$backend)

run_lines <- function(lines, env = character()) {
  script <- tempfile(fileext = ".R")
  writeLines(lines, script)
  run_process(rscript, c("--vanilla", script), c(backend, env))
}

run_code <- function(code, env = character()) {
  run_lines(c("library(polykern)", deparse(substitute(code))), env)
}

expect_clean_exit <- function(process) {
  testthat::expect_identical(process[c("status", "err")], list(status = 0L, err = character()))
}

expect_refused <- function(code, kind, fragment = NULL) {
  error <- tryCatch(code, pk_error = identity)
  testthat::expect_s3_class(error, sprintf("pk_%s_error", kind))
  if (!is.null(fragment)) testthat::expect_match(conditionMessage(error), fragment, fixed = TRUE)
}

suite <- commandArgs(trailingOnly = TRUE)
test_dir(suite[[1]], filter = if (length(suite) > 1) suite[[2]], reporter = "check")
