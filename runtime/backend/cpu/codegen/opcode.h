/* opcode.h: an opcode taken apart.
 *
 * Modifiers with a meaning common to many instructions become fields, and hints
 * are dropped. All others stay in `form`, so no table can match an instruction
 * without knowing every one of them. */
#ifndef CPU_CODEGEN_OPCODE_H
#define CPU_CODEGEN_OPCODE_H

#include "backend/cpu/abi.h"

#include <stdbool.h>

/* Bits, so that a table can name several. */
typedef enum {
    CLASS_PREDICATE = 1,
    CLASS_BITS = 2,
    CLASS_UNSIGNED = 4,
    CLASS_SIGNED = 8,
    CLASS_F32 = 16,
    CLASS_F64 = 32,
    CLASS_HALF = 64, /* f16 and bf16, single or in pairs */
    CLASS_INTEGER = CLASS_BITS | CLASS_UNSIGNED | CLASS_SIGNED,
    CLASS_FLOAT = CLASS_F32 | CLASS_F64 | CLASS_HALF,
    CLASS_ANY = CLASS_PREDICATE | CLASS_INTEGER | CLASS_FLOAT,
} type_class;

typedef struct {
    type_class class; /* 0 for no type */
    u32 bits;
    cpu_format format; /* of a float */
} scalar_type;

#define TYPE_PREDICATE ((scalar_type){CLASS_PREDICATE, 32})
#define TYPE_UNSIGNED(bits) ((scalar_type){CLASS_UNSIGNED, (bits)})

typedef enum {
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_CONST,
    SPACE_PARAM,
} state_space;

typedef enum { ORDER_WEAK, ORDER_RELAXED, ORDER_FENCED } memory_ordering;

enum { MAX_TYPES = 3, MAX_FORM = 96 };

typedef struct {
    char form[MAX_FORM]; /* "mul.wide" for mul.wide.s32; empty if it makes no sense */
    scalar_type types[MAX_TYPES];
    cpu_rounding rounding;
    bool integral; /* .rni and the like */
    bool flush, saturate, relu, stays_finite;
    state_space space;
    memory_ordering ordering;
    u32 vector; /* 1 for a scalar */
} opcode;

opcode opcode_decode(const char *spelling);

/* Whether the part before the first dot is `name`. */
bool opcode_is(const char *spelling, const char *name);

/* The type that generated C holds such a value in. */
const char *opcode_c_type(scalar_type);

#endif
