test_that("the examples in docs/guide/r.md print what it says", {
  page <- readLines(file.path(root, "docs/guide/r.md"), encoding = "UTF-8")
  fences <- matrix(grep("^```", page), 2)
  fences <- fences[, page[fences[1, ]] == "```r", drop = FALSE]
  code <- page[unlist(Map(seq, fences[1, ] + 1, fences[2, ] - 1))]
  promised <- sub("^#> ", "", grep("^#> ", code, value = TRUE))
  process <- run_lines(code)
  expect_clean_exit(process)
  expect_gt(length(promised), 0)
  expect_identical(process$out, promised)
})

test_that("the benchmark reports every measure", {
  kernel <- "__global__ void bump(double *x) { x[threadIdx.x] += 1; }"
  script <- file.path(root, "benchmarks/languages/bench.R")
  process <- run_process(rscript, c("--vanilla", script, kernel, 2, 10, 10, 100), backend)
  expect_clean_exit(process)
  expect_setequal(sub(" .*", "", process$out), c("launch", "set", "get", "copy-in", "copy-out"))
})
