/* node.h: one array operation that has been checked and typed, and is ready to run.
 *
 * A node copies the layouts of its arrays, and retains only their buffers. So a buffer's count of
 * references tells whether the program can still read it. */
#ifndef OPS_NODE_H
#define OPS_NODE_H

#include "array/pending.h"
#include "array/view.h"
#include "core/spares.h"
#include "ops/extents.h"

enum {
    FUSED_MAX_RANK = 8, /* an operation with more dimensions runs by itself */
    SHORT_AXIS = 16,    /* one thread reduces this many elements, in order */
    NO_DIMENSION = 255,
    SHORT_DIMENSION = 254
};

typedef struct op_node op_node;

/* An input of a node, or its target. */
typedef struct operand {
    pending_state *pending; /* NULL for a number */
    union {
        array array; /* it is no object: its `base` is unset */
        struct {
            pk_value number; /* or the real part of a complex one */
            double imaginary;
        };
    };
    /* Set while a batch runs. `source` computes this input, and a kernel may repeat that in place
     * of a load. For each dimension that the source walks, `dimensions` has the reader's. */
    op_node *source;
    uint8_t dimensions[FUSED_MAX_RANK];
    /* Set while the node is unstored. An input is then on the list `pending->readers`, and the
     * target is on the window's. */
    op_node *owner;
    struct operand *next, **link;
} operand;

struct op_node {
    const char *name; /* static, and a C identifier */
    const term *terms;
    uint8_t term_count, input_count;
    bool is_spare_sized;
    bool is_new;   /* the target is a whole buffer, which this operation created */
    bool is_short; /* it reduces one axis, of SHORT_AXIS elements at most */
    size_t rank;
    const int64_t *sizes; /* what the inputs broadcast to */
    uint64_t axes;        /* a bit for each dimension that it reduces */
    uint64_t count;       /* of the elements that it walks */
    /* For runtime/ops/fusion. */
    uint64_t serial;
    size_t
        kept_bytes; /* while it is unstored: the orphaned bytes of its inputs, when last counted */
    uint32_t site;  /* a hash of the last few operations, which names a place in a loop */
    uint8_t index;  /* in its batch */
    bool is_stored; /* its batch writes the result to memory, from where others load it */
    bool is_unstored; /* its batch has ended, and its target's buffer now owns it */
    operand target;
    operand inputs[];
};

/* Every field is borrowed. The inputs are arrays, numbers and booleans. */
typedef struct {
    const char *name;
    const expression *expression; /* resolved */
    const pk_value *inputs;
    size_t input_count;
    const extents *walked;
    uint64_t axes;
    const array *target;
    bool is_new;
} node_request;

/* Both need the context's lock, and the second may unlock. It releases the node's buffers, but an
 * unstored node has no reference to its target. */
pk_status node_new(spares *, const node_request *, op_node **out);
void node_free(spares *, op_node *);

static inline const term *node_root(const op_node *n)
{
    return &n->terms[n->term_count - 1];
}

static inline bool node_reduces(const op_node *n)
{
    return operation_reduces(node_root(n)->op);
}

static inline size_t node_result_bytes(const op_node *n)
{
    return n->target.array.element_count * n->target.array.element_size;
}

static inline pk_object *operand_buffer(const operand *o)
{
    return (pk_object *)o->array.buffer;
}

static inline bool operand_overlaps(const operand *a, const operand *b)
{
    return a->pending == b->pending && range_overlaps(a->array.range, b->array.range);
}

/* Whether only operations keep the array's buffer alive. */
bool operand_is_orphan(const operand *);

/* This operand's share of the memory that such a buffer has, or keeps alive if it is unstored. */
size_t operand_orphaned_bytes(const operand *);

/* The distance in elements along one of the node's dimensions, by the rules of broadcasting. */
static inline int64_t node_input_stride(const op_node *n, const array *a, size_t dimension)
{
    return view_stride(a, n->rank - dimension);
}

/* The same for the target, which may lack the dimensions that are reduced. */
int64_t node_target_stride(const op_node *, size_t dimension);

#endif
