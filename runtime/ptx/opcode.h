/* opcode.h: decodes an opcode, such as ld.global.nc.v2.f32, into an operation and its modifiers. */
#ifndef PTX_OPCODE_H
#define PTX_OPCODE_H

#include <stdbool.h>
#include <stdint.h>

/* The instructions of PTX 9.0, listed by what they do to their first operand. One that is not
 * listed is OP_UNKNOWN. A first operand in brackets is an address, and is never a result. */
// clang-format off
#define OPERATIONS_WITH_RESULT(X)                                                                  \
    X(ABS) X(ACTIVEMASK) X(ADD) X(ADDC) X(ALLOCA) X(AND) X(ATOM) X(BFE) X(BFI) X(BFIND) X(BMSK)    \
    X(BREV) X(CALL) X(CLUSTERLAUNCHCONTROL) X(CLZ) X(CNOT) X(COPYSIGN) X(COS) X(CREATEPOLICY)      \
    X(CVT) X(CVTA) X(DIV) X(DP2A) X(DP4A) X(ELECT) X(EX2) X(FMA) X(FNS) X(GETCTARANK) X(ISSPACEP)  \
    X(ISTYPEP) X(LD) X(LDMATRIX) X(LDU) X(LG2) X(LOP3) X(MAD) X(MAD24) X(MADC) X(MAPA) X(MATCH)    \
    X(MAX) X(MBARRIER) X(MIN) X(MMA) X(MOV) X(MOVMATRIX) X(MUL) X(MUL24) X(MULTIMEM) X(NEG) X(NOT) \
    X(OR) X(POPC) X(PRMT) X(RCP) X(REDUX) X(REM) X(RSQRT) X(SAD) X(SELP) X(SET) X(SETP) X(SHF)     \
    X(SHFL) X(SHL) X(SHR) X(SIN) X(SLCT) X(SQRT) X(STACKSAVE) X(SUB) X(SUBC) X(SULD) X(SUQ)        \
    X(SZEXT) X(TANH) X(TESTP) X(TEX) X(TLD4) X(TXQ) X(VABSDIFF) X(VABSDIFF2) X(VABSDIFF4) X(VADD)  \
    X(VADD2) X(VADD4) X(VAVRG2) X(VAVRG4) X(VMAD) X(VMAX) X(VMAX2) X(VMAX4) X(VMIN) X(VMIN2)       \
    X(VMIN4) X(VOTE) X(VSET) X(VSET2) X(VSET4) X(VSHL) X(VSHR) X(VSUB) X(VSUB2) X(VSUB4) X(WMMA)   \
    X(XOR)
/* Some forms of these read their first operand as well, or only read it. */
#define OPERATIONS_THAT_UPDATE(X) X(TCGEN05) X(WGMMA)
/* The .red forms of bar and barrier do have a result. */
#define OPERATIONS_WITHOUT_RESULT(X)                                                               \
    X(APPLYPRIORITY) X(BAR) X(BARRIER) X(BRA) X(BRKPT) X(BRX) X(CP) X(DISCARD) X(EXIT) X(FENCE)    \
    X(GRIDDEPCONTROL) X(MEMBAR) X(NANOSLEEP) X(PMEVENT) X(PREFETCH) X(PREFETCHU) X(RED) X(RET)     \
    X(SETMAXNREG) X(ST) X(STACKRESTORE) X(STMATRIX) X(SURED) X(SUST) X(TENSORMAP) X(TRAP)

typedef enum {
    OP_UNKNOWN,
    OP_DIRECTIVE, /* .branchtargets, .calltargets or .callprototype, which follow a label */
#define X(name) OP_##name,
    OPERATIONS_WITH_RESULT(X) OPERATIONS_THAT_UPDATE(X) OPERATIONS_WITHOUT_RESULT(X)
#undef X
    OP_COUNT
} opcode_operation;
// clang-format on

typedef enum { RESULT_NONE, RESULT_WRITTEN, RESULT_UPDATED } opcode_result;

/* These are bits, so that a table can name several classes at once. */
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

typedef enum { FLOAT_F16, FLOAT_BF16, FLOAT_F32, FLOAT_F64 } float_format;

typedef struct {
    type_class class; /* 0 for no type */
    uint32_t bits;
    float_format format; /* of a float */
} scalar_type;

typedef enum {
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_CONST,
    SPACE_PARAM,
} state_space;

typedef enum { ROUNDING_NEAREST, ROUNDING_ZERO, ROUNDING_DOWN, ROUNDING_UP } rounding_mode;
typedef enum { ORDER_WEAK, ORDER_RELAXED, ORDER_FENCED } memory_ordering;

/* Modifiers that are either present or absent. Each is named as it is spelled. */
enum {
    MOD_INTEGRAL = 1 << 0, /* .rni, .rzi, .rmi or .rpi */
    MOD_FTZ = 1 << 1,
    MOD_SAT = 1 << 2,
    MOD_RELU = 1 << 3,
    MOD_SATFINITE = 1 << 4,
    MOD_RELEASE = 1 << 5,
    MOD_GPU = 1 << 6,
    MOD_WIDE = 1 << 7,
    MOD_B128 = 1 << 8,
    MOD_TO = 1 << 9,
    MOD_CAS = 1 << 10,
    MOD_EXCH = 1 << 11,
    MOD_RED = 1 << 12,
    MOD_LOAD = 1 << 13,
    MOD_MBARRIER = 1 << 14,
    MOD_CP_FENCEPROXY = 1 << 15,
    MOD_PAIRED = 1 << 16,  /* .s16x2 or .u16x2, whose type is that of the whole word */
    MOD_CLUSTER = 1 << 17, /* also .shared::cluster */
};

enum { MAX_TYPES = 3 };

typedef struct {
    const char *spelling; /* all of it, as it is printed */
    /* The spelling without its types, hints and common modifiers: "mul.wide" for mul.wide.s32.
     * Every unknown modifier stays, so a table of forms never matches an instruction by mistake. */
    const char *form;
    opcode_operation operation;
    opcode_result result;
    scalar_type types[MAX_TYPES];
    uint32_t type_count;
    uint32_t vector; /* 1 for a scalar */
    /* A copy names two spaces: its destination's, and then its source's, which is `space`. For
     * any other instruction the two are equal. */
    state_space first_space, space;
    rounding_mode rounding;
    memory_ordering ordering;
    unsigned modifiers; /* MOD_ bits */
} opcode;

/* The result points to both arguments. `form` is filled in, and must be as large as `spelling`. */
opcode opcode_decode(const char *spelling, char *form);

/* Whether two forms have the same name and modifiers. The assembler takes many in any order. */
bool opcode_same_form(const char *a, const char *b);

/* Whether `words`, up to its first dot, is `name`. */
bool opcode_word_is(const char *words, const char *name);

#endif
