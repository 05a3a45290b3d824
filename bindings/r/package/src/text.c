/* text.c: converts R strings to UTF-8, and back. */
#include "binding.h"

#include <langinfo.h>
#include <limits.h>
#include <string.h>

/* In the C locale, R would escape non-ASCII bytes as "<c3>". We assume they are UTF-8 instead. */
static bool locale_is_ascii(void)
{
    return strcmp(nl_langinfo(CODESET), "ANSI_X3.4-1968") == 0;
}

const char *text_in(SEXP string)
{
    if (string == NA_STRING)
        scope_raise(PK_ERR_VALUE, "NA cannot be passed as a string");
    cetype_t encoding = Rf_getCharCE(string);
    if (encoding == CE_BYTES || (encoding == CE_NATIVE && locale_is_ascii()))
        return CHAR(string);
    return Rf_translateCharUTF8(string);
}

const char *text_argument(SEXP vector, const char *what)
{
    if (TYPEOF(vector) != STRSXP || XLENGTH(vector) != 1)
        scope_raise(PK_ERR_TYPE, "%s must be one string", what);
    return text_in(STRING_ELT(vector, 0));
}

SEXP text_out(const char *text, size_t length)
{
    if (length > INT_MAX || memchr(text, 0, length))
        scope_raise(PK_ERR_VALUE, "an R string cannot hold a NUL character, or 2 GiB");
    return Rf_mkCharLenCE(text, (int)length, CE_UTF8);
}

void text_print(const char *text, size_t length)
{
    SEXP string = PROTECT(text_out(text, length));
    Rprintf("%s", locale_is_ascii() ? CHAR(string) : Rf_translateChar(string));
    UNPROTECT(1);
}
