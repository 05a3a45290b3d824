/* signature.h: GrCUDA's parameter lists, in both of its styles, which may be mixed.
 *
 *     legacy   const pointer, pointer, sint32
 *     NIDL     x: in pointer float, y: inout pointer float, n: sint32 */
#ifndef PARSER_SIGNATURE_H
#define PARSER_SIGNATURE_H

#include "core/text.h"

enum { SIGNATURE_MAX_PARAMETERS = 32768 };

typedef enum { SIGNATURE_NUMBER, SIGNATURE_STRING, SIGNATURE_VOID } signature_kind;

typedef struct {
    const char *name;
    signature_kind kind;
    pk_type element; /* of a SIGNATURE_NUMBER */
} signature_type;

typedef enum { SIGNATURE_VALUE, SIGNATURE_IN, SIGNATURE_OUT, SIGNATURE_INOUT } signature_passing;

typedef struct {
    char *name;                 /* NULL in the legacy style */
    signature_passing passing;  /* all but SIGNATURE_VALUE are pointers */
    const signature_type *type; /* what a pointer points to: void for a legacy `pointer` */
} signature_parameter;

typedef struct {
    char *name; /* a C++ expression, such as "a::k<int>"; NULL if only a list was read */
    bool has_list;
    signature_parameter *parameters;
    size_t count;
} signature;

/* Reads "name" or "name(parameters)". On failure *out is all zeros. */
pk_status signature_parse(const char *source, signature *out);

/* Reads "parameters" or "(parameters)". Text outside the parentheses is dropped. */
pk_status signature_parse_list(const char *source, signature *out);

void signature_free(signature *);

/* Append what would be read back as the same parameter, and the same list. */
void signature_describe_parameter(const signature_parameter *, text *out);
void signature_describe_list(const signature *, text *out);

#endif
