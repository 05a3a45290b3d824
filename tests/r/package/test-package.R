# The source package, checked and installed outside the checkout.

outside <- tempfile()
dir.create(outside)
file.copy(c(Sys.getenv("POLYKERN_R_TARBALL"), file.path(root, "examples/saxpy.R")), outside)
checked <- file.path(outside, "polykern.Rcheck")

test_that("R CMD check has nothing to remark", {
  # An empty repository keeps the check off the network.
  dir.create(file.path(outside, "src/contrib"), recursive = TRUE)
  file.create(file.path(outside, "src/contrib/PACKAGES"))
  profile <- file.path(outside, "profile")
  writeLines(sprintf("options(repos = c(CRAN = 'file://%s'))", outside), profile)
  process <- run_process(
    file.path(R.home("bin"), "R"),
    c("CMD", "check", "--no-manual", "-o", outside, Sys.glob(file.path(outside, "*.tar.gz"))),
    c("R_LIBS=", paste0("R_PROFILE_USER=", shQuote(profile)))
  )
  expect(!any(grepl("ERROR|WARNING", process$out)), paste(process$out, collapse = "\n"))
  expect_identical(process$status, 0L)
})

test_that("the installed package runs the example, and loads nothing from the checkout", {
  process <- run_lines(
    c(sprintf("setwd('%s')", outside), "source('saxpy.R')",
      "writeLines(readLines('/proc/self/maps'))"),
    paste0("R_LIBS=", shQuote(checked))
  )
  expect_clean_exit(process)
  expect_identical(process$out[1:2], c("y[n] = 1999", "y[1:4] = 1, 3, 5, 7"))
  mapped <- unique(sub("^[^/]*", "", process$out[-(1:2)]))
  installed <- normalizePath(file.path(checked, "polykern"))
  expect_setequal(grep("polykern\\.so", mapped, value = TRUE),
                  file.path(installed, c("libs/polykern.so", "lib/libpolykern.so.0")))
  # NVRTC may come from the checkout's build/venv, in place of a toolkit.
  expect_length(grep("/build/venv/", mapped[startsWith(mapped, root)], invert = TRUE), 0)
  expect_true(all(file.exists(file.path(installed, c("NOTICE.md", "licenses/LGPL-2.1.txt")))))
})
