# What launches, elements and copies cost from R. See docs/internals/benchmarks.md.
library(polykern)

now <- function() as.double(Sys.time())

report <- function(measure, start) {
  seconds <- now() - start
  cat(sprintf("%s %.9f\n", measure, seconds))
}

check <- function(measure, actual, expected) {
  if (actual != expected) stop(measure, ": got ", actual, ", not ", expected, call. = FALSE)
}

doubles <- function(count) pk_eval("CU")$DeviceArray("double", count)

time_launches <- function(bump, rounds, launches) {
  x <- doubles(32)
  for (turn in seq_len(rounds)) {
    start <- now()
    for (i in seq_len(launches)) bump(x)
    pk_synchronize()
    report("launch", start)
    check("launch", x[32], turn * launches)
  }
}

time_elements <- function(rounds, count) {
  x <- doubles(count)
  for (turn in seq_len(rounds) - 1) {
    start <- now()
    for (i in seq_len(count)) x[i] <- i - 1 + turn
    report("set", start)
    check("set", x[count], count - 1 + turn)
    total <- 0
    start <- now()
    for (i in seq_len(count)) total <- total + x[i]
    report("get", start)
    check("get", total, count * (count - 1) / 2 + count * turn)
  }
}

time_copies <- function(bump, rounds, count) {
  x <- doubles(count)
  input <- seq_len(count) - 1
  output <- rep(-1, count)
  for (turn in seq_len(rounds)) {
    start <- now()
    x$copyFrom(input)
    bump(x)
    pk_synchronize()
    report("copy-in", start)
    check("copy-in", x[1], 1)
    check("copy-in", x[count], count - 1)
  }
  for (turn in seq_len(rounds)) {
    bump(x)
    pk_synchronize()
    start <- now()
    x$copyTo(output)
    report("copy-out", start)
    check("copy-out", output[[1]], turn + 1)
    check("copy-out", output[[count]], count - 1)
  }
}

main <- function(code, rounds, launches, elements, count) {
  bump <- pk_eval("CU")$buildkernel(code, "bump")(1, 32)
  time_launches(bump, rounds, launches)
  time_elements(rounds, elements)
  time_copies(bump, rounds, count)
}

arguments <- commandArgs(trailingOnly = TRUE)
do.call(main, c(arguments[[1]], as.list(as.double(arguments[-1]))))
