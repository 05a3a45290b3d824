/* ptx_reader.h: what the parts of the PTX reader share.
 *
 * Every allocation belongs to the module, so a failure can longjmp out without leaking. */
#ifndef PARSER_PTX_READER_H
#define PARSER_PTX_READER_H

#include "parser/ptx.h"
#include "parser/ptx_arena.h"

#include <setjmp.h>

typedef struct scope {
    const struct scope *parent;
} scope;
typedef struct binding {
    struct binding *next;
    const scope *scope;
    ptx_symbol *symbol;
} binding;
typedef struct use {
    struct use *next;
    const scope *scope;
    ptx_operand *operand;
} use;
typedef struct source_file {
    struct source_file *next;
    uint32_t number;
    const char *name;
} source_file;
struct ptx_storage {
    source_file *files;
    ptx_arena arena;
    binding **buckets;
    size_t bucket_count;
};

typedef struct {
    const char *token;
    const char *previous_end; /* of the token before it */
    size_t length;            /* 0 at the end of the text */
    int line, depth;
    bool in_call;       /* parentheses make a list, even around one number */
    const scope *scope; /* NULL at module level */
    ptx_location source, caller;
    uint32_t outer_file; /* of the last line that was not inlined */
    use *uses;
    ptx_symbol **variables_end;
    ptx_instruction **body_end;
    ptx_directive *directives, **directives_end; /* those since the last instruction or symbol */
    ptx_module *module;
    ptx_error *error;
    jmp_buf failed;
} reader;

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* ptx_token.c */
_Noreturn void ptx_expected(reader *, const char *what);
void *ptx_allocate(reader *, size_t bytes); /* zeroed */
void ptx_advance(reader *);
bool ptx_at(const reader *, const char *text);
bool ptx_take(reader *, const char *text);
void ptx_require(reader *, const char *text);
void ptx_skip_past(reader *, const char *text);
void ptx_skip_rest_of_line(reader *, int line);
const char *ptx_word(reader *);
const char *ptx_name(reader *); /* a word that does not start with a dot */
/* Copies the text from `start` to the end of the previous token. NULL if there is none. */
const char *ptx_text_since(reader *, const char *start);
uint64_t ptx_integer(reader *, size_t prefix, int base, uint64_t limit);
uint32_t ptx_count(reader *);
void ptx_descend(reader *); /* the caller lowers `depth` again */

/* ptx_scope.c */
void ptx_open_scope(reader *);
void ptx_close_scope(reader *);
void ptx_declare(reader *, ptx_symbol *);
void ptx_resolve(const ptx_module *, const scope *, ptx_operand *);

/* ptx_operand.c */
ptx_operand *ptx_primary(reader *);
ptx_operand *ptx_expression(reader *);
ptx_operand *ptx_operands_until(reader *, const char *closer);

#endif
