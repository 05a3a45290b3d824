/* signature.h: GrCUDA's parameter lists, in both of its styles, which may be mixed.
 *
 *     legacy   const pointer, pointer, sint32
 *     NIDL     x: in pointer float, y: inout pointer float, n: sint32
 *
 * `device` may stand before `pointer` in either. */
#ifndef PARSER_SIGNATURE_H
#define PARSER_SIGNATURE_H

#include "core/text.h"

enum { SIGNATURE_MAX_PARAMETERS = 32768 };

typedef enum {
    SIGNATURE_NUMBER,
    SIGNATURE_STRING,
    SIGNATURE_VOID,
    SIGNATURE_HANDLE /* `value`, a pk_value: only for host functions, and never pointed to */
} signature_kind;

typedef struct {
    const char *name;
    signature_kind kind;
    const char *mangled;
    const char *c_name; /* needs no header, except for pk_value; 16-bit floats are their bits */
    pk_type element;    /* of a SIGNATURE_NUMBER */
} signature_type;

typedef enum { SIGNATURE_VALUE, SIGNATURE_IN, SIGNATURE_OUT, SIGNATURE_INOUT } signature_passing;

typedef struct {
    char *name;                 /* NULL in the legacy style */
    signature_passing passing;  /* all but SIGNATURE_VALUE are pointers */
    const signature_type *type; /* what a pointer points to: void for a legacy `pointer` */
    bool on_device;             /* a `device pointer` */
} signature_parameter;

typedef struct {
    char *name;   /* a C++ expression, such as "a::k<int>"; NULL if only a list was read */
    bool is_cxx;  /* "cxx name(...)": the symbol is the mangled name */
    bool is_host; /* only a host function has a result */
    bool has_list;
    signature_parameter *parameters;
    size_t count;
    signature_parameter result;
} signature;

/* Reads a kernel's "[cxx] name" or "[cxx] name(parameters)". On failure *out is all zeros. */
pk_status signature_parse(const char *source, signature *out);

/* Reads "parameters" or "(parameters)". Text outside the parentheses is dropped. */
pk_status signature_parse_list(const char *source, signature *out);

/* Reads a host function's "[cxx] name(parameters): result". */
pk_status signature_parse_host(const char *source, signature *out);

void signature_free(signature *);

/* These append text that parses back to the same parameter or list. */
void signature_describe_parameter(const signature_parameter *, text *out);
void signature_describe_list(const signature *, text *out);

#endif
