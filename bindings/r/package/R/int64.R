# The class pk_int64, for integers that no R number can hold. It stores their decimal digits.

pk_int64 <- function(x) {
  digits <- unclass(x)
  if (is.numeric(x) && !is.object(x)) {
    if (!isTRUE(all(abs(x) < 2^53 & x == trunc(x)))) {
      raise("value", "a number must be whole and below 2^53; give a larger one as a string")
    }
    digits <- digits_of(x)
  }
  if (!is.character(digits)) raise("type", "pk_int64() takes strings or plain numbers")
  `dim<-`(.Call(c_int64_canonical, digits), dim(x))
}

`[.pk_int64` <- function(x, ...) structure(NextMethod(), class = "pk_int64")

`[[.pk_int64` <- `[.pk_int64`

`[<-.pk_int64` <- function(x, ..., value) {
  value <- pk_int64(value)
  NextMethod()
}

`[[<-.pk_int64` <- `[<-.pk_int64`

rep.pk_int64 <- `[.pk_int64`

c.pk_int64 <- function(...) pk_int64(unlist(lapply(list(...), pk_int64)))

print.pk_int64 <- function(x, ...) {
  print(unclass(x), quote = FALSE, right = TRUE, ...)
  invisible(x)
}

# R's default methods would compare the digits as text.
refuse_arithmetic <- function() {
  raise("unsupported", "a pk_int64 has only == and !=; as.numeric() rounds it to a double")
}

Ops.pk_int64 <- function(e1, e2) {
  operator <- get(".Generic")
  if (!(operator %in% c("==", "!="))) refuse_arithmetic()
  match.fun(operator)(unclass(pk_int64(e1)), unclass(pk_int64(e2)))
}

Summary.pk_int64 <- function(..., na.rm) refuse_arithmetic() # nolint: object_name_linter.

xtfrm.pk_int64 <- function(x) refuse_arithmetic()
