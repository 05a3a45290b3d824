/* signature_reader.h: signatures inside a longer text. Private to this folder. */
#ifndef PARSER_SIGNATURE_READER_H
#define PARSER_SIGNATURE_READER_H

#include "parser/lexer.h"
#include "parser/signature.h"

/* Reads "(parameters)", and then ": result" if out->is_host, and moves past them. The
 * caller frees *out, even on failure. */
pk_status signature_read(lexer *, signature *out);

#endif
