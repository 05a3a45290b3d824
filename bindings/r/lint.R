#!/usr/bin/env Rscript
# Lints all R code, from the top of the checkout. R has no type checker: the nearest thing is the
# analysis of names and calls in R CMD check, which the tests run.
linters <- lintr::linters_with_defaults(
  line_length_linter = lintr::line_length_linter(100),
  object_usage_linter = NULL, # R CMD check does this, and knows the native routines.
  cyclocomp_linter = NULL # It alone takes longer than all the rest.
)
linters$indentation_linter <- NULL # Only some of the supported versions have these two.
linters$return_linter <- NULL

files <- list.files(c("benchmarks", "bindings/r", "examples", "tests/r"), "\\.R$",
                    recursive = TRUE, full.names = TRUE)
lints <- Filter(length, lapply(files, lintr::lint, linters = linters, parse_settings = FALSE))
for (found in lints) print(found)
quit(status = as.integer(length(lints) > 0))
