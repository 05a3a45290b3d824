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

test_that("axis 0 is refused, and an error has R's number for an axis", {
  m <- pk_array(model)
  methods <- Filter(function(name) grepl("[( ]axis=", format(m[[name]])[[1]]), .DollarNames(m))
  expect_true(all(c("argmax", "sort", "take") %in% methods))
  for (name in methods) expect_refused(m[[name]](axis = 0), "value", "axes count from 1")
  for (f in c(cu$fft$fft, cu$linalg$norm, cu$add$reduce, cu$random$default_rng()$shuffle)) {
    expect_refused(f(m, axis = 0), "value", "axes count from 1")
  }
  expect_refused(m$transpose(1, 0), "value", "axes count from 1")
  expect_refused(cu$max(m, 3), "value", "no axis 3 among 2")
  expect_refused(cu$max(m, c(1, -2)), "value", "axis 1 is named twice")
  expect_refused(cu$max(m, 1.5), "value", "1.5")
})

test_that("axes count from 1 under any name", {
  cube <- array(1:24, 2:4)
  expect_identical(cu$moveaxis(cube, 1, -1)[], aperm(cube, c(2, 3, 1)))
  expect_identical(cu$swapaxes(cube, 1, axis2 = 2)[], aperm(cube, c(2, 1, 3)))
  expect_identical(cu$concat(list(model, model), 2)[], cbind(model, model))
  expect_identical(cu$tensordot(model, model, list(2, 2))[], tcrossprod(model))
  expect_identical(cu$tensordot(model, model, 2), sum(model^2)) # a count of axes
})

test_that("positions in arguments count from 1, and by columns", {
  m <- pk_array(model)
  at <- matrix(c(2, 3, 6, 5), 2)
  for (given in list(at, pk_array(at), pk_array(at, "uint8"))) {
    expect_identical(cu$take(m, given)[], matrix(model[c(at)], 2))
  }
  expect_identical(m$take(c(-1, 1), axis = 2)[], model[, c(3, 1)])
  expect_identical(cu$delete(m, obj = 2)[], model[-2])
  expect_identical(pk_array(2:1)$choose(list(10, 20))[], c(20, 10))
  expect_identical(cu$partition(c(model), 2)[2], sort(model)[[2]])
  m$put(c(2, 3), c(7, 8))
  expect_identical(m[], replace(model, 2:3, 7:8))
  for (zero in list(0:1, pk_array(0:1))) expect_refused(m$take(zero), "index", "count from 1")
  expect_refused(m$take(c(1, 7)), "index", "index 7 ")
  expect_refused(cu$partition(m, 4), "value", "4 is not in the range -3 to 3")
})

test_that("positions in results are those of which, order, match and arrayInd", {
  m <- pk_array(model)
  as_r <- function(found) if (is.list(found)) lapply(unname(found), as_r) else found[]
  expect_equal(cu$flatnonzero(model > 2)[], which(model > 2))
  expect_equal(cu$argsort(m, NULL)[], order(model))
  expect_equal(model[cu$argwhere(model == 3)[]], 3)
  expect_equal(as_r(cu$where(model == 3)), list(1, 3))
  expect_equal(as_r(cu$triu_indices(2)), list(c(1, 1, 2), c(1, 2, 2)))
  values <- sort(unique(c(model)))
  expect_equal(as_r(cu$unique(m, TRUE, TRUE)),
               list(values, match(values, model), matrix(match(model, values), 2)))
  expect_equal(cu$unique_inverse(m)$inverse_indices[], matrix(match(model, values), 2))
  expect_equal(as_r(cu$intersect1d(m, c(0, 3), return_indices = TRUE)), list(3, 5, 2))
  cells <- cu$unravel_index(2:4, dim(m))
  expect_equal(do.call(cbind, as_r(cells)), arrayInd(2:4, dim(m)))
  expect_equal(cu$ravel_multi_index(cells, dim(m))[], 2:4)
  expect_setequal(cu$random$permutation(3)[], 1:3)
  expect_setequal(cu$random$default_rng()$choice(c(0, 5), 2, FALSE)[], c(0, 5))
})

test_that("no function has axes or positions under a word that the rule does not know", {
  is_known <- function(names) {
    names %in% c(polykern:::axis_parameters, polykern:::position_parameters)
  }
  files <- list.files(file.path(root, "runtime/ops"), "\\.c$", recursive = TRUE, full.names = TRUE)
  text <- unlist(lapply(files, readLines))
  spellings <- unlist(regmatches(text, gregexpr("\\w+(\\|\\w+)+(?=[=,])", text, perl = TRUE)))
  aliases <- sub("^\\w+\\|", "", spellings[is_known(sub("\\|.*", "", spellings))])
  expect_setequal(aliases[!is_known(aliases)], polykern:::position_aliases)

  descriptions <- polykern:::session$descriptions
  signatures <- sub("[^(]*\\((.*?)\\): .*|.*", "\\1", descriptions, perl = TRUE)
  parameters <- unique(unlist(strsplit(signatures, "(=[^,]*)?(, |$)")))
  parameters <- setdiff(parameters, polykern:::nn_positions)
  expect_setequal(grep("ax[ie]s|ind[ie]|^pos", parameters[!is_known(parameters)], value = TRUE),
                  c("indices_or_sections", "indexing", "return_index", "return_indices", "posinf"))
  named <- grep("^(nan)?arg|indices$|_index$|nonzero$|sorted$", names(descriptions), value = TRUE)
  is_marked <- grepl("): gives the position", descriptions[named], fixed = TRUE)
  expect_identical(named[!is_marked], "count_nonzero")
})

test_that("a builtin counts from 1 however R came by it, and a script from 0", {
  context <- pk_context(backend = "cpu")
  on.exit(close(context))
  found <- list(context$argmax, pk_eval("CU", context)[["argmax"]], pk_eval("argmax", context),
                eval.polyglot("grcuda", "argmax"), pk_eval("1; CU")$argmax,
                cu$Map(cu$argmax, cu$Map$arg("a")))
  for (argmax in found) expect_identical(argmax(c(1, 9, 3)), 2L)
  expect_identical(pk_eval("argmax([1.0, 9.0, 3.0])"), 1L)
  expect_output(cu$help(cu$argmax), "gives the position")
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

test_that("nn counts axes and token ids from 1", {
  expect_equal(cu$nn$softmax(model, dim = 2)[], exp(model) / rowSums(exp(model)))
  expect_refused(cu$nn$log_softmax(model, 0), "value", "axes count from 1")
  expect_identical(cu$nn$sample(c(1, 9, 3), temperature = 0), 2L)
  tokens <- cu$nn$sample(model, top_k = c(1L, 1L))
  expect_equal(tokens[], c(2, 1))
  before <- pk_stats()[["bytes_downloaded"]]
  rows <- cu$nn$embedding(weight = model, input = tokens)
  expect_identical(pk_stats()[["bytes_downloaded"]], before)
  expect_identical(list(rows[], cu$nn$embedding(c(2, 1), model)[]), rep(list(model[2:1, ]), 2))
  expect_refused(cu$nn$embedding(0, model), "index", "positions count from 1")
  expect_refused(cu$nn$embedding(3, model), "index", "token id 3 is not between 1 and 2")
  rows <- cu$nn$embedding(pk_array(c(1L, 3L)), model)
  expect_refused(rows[], "index", "token id 3, which is not between 1 and 2")
})

test_that("nn's slots may be -1, and its samples follow set.seed", {
  cache <- cu$nn$kv_cache(2, 2, 1, 2, "float32")
  ones <- cu$ones(c(3L, 1L, 2L), "float32")
  expect_invisible(cu$nn$cache_write(cache, ones, ones, pk_array(c(0L, -1L, 4L))))
  expect_identical(c(sum(cache[]), sum(cache[2, , , 2, ])), c(4, 4))
  expect_refused(cu$nn$cache_write(cache, ones, ones, 3:5), "index", "5 is not between -1 and 4")
  draws <- function() cu$nn$sample(matrix(0, 20, 50))[]
  set.seed(1)
  first <- draws()
  set.seed(1)
  expect_identical(draws(), first)
})
