/* provenance.h: what is known of where a value came from, and how arithmetic changes that.
 *
 * An origin is a pointer parameter, a slot, a module variable, or scratch memory. Every bit here
 * says "may", so joining two provenances is a union, and more bits are always safe. */
#ifndef PTX_PROVENANCE_H
#define PTX_PROVENANCE_H

#include <stdbool.h>
#include <stdint.h>

/* One bit for each origin. Past 63 of them they share bits, which can only add accesses. */
typedef uint64_t origin_set;

/* Shared, local and parameter memory, none of which outlasts the launch. */
#define ORIGIN_SCRATCH ((origin_set)1)

/* A foreign value comes from memory, or from a parameter that is no pointer. */
enum {
    /* It may be something other than an origin's address plus an offset. */
    MAY_LACK_BASE = 1 << 0,
    /* A foreign value may have gone into it. */
    MAY_BE_FOREIGN = 1 << 1,
    /* An origin's address may have been subtracted in making it, or scrambled. */
    MAY_CANCEL = 1 << 2,
    /* The same for a scratch address, and something that has no origin. Added to another scratch
     * address, such a value can point anywhere. */
    MAY_CANCEL_SCRATCH = 1 << 3,
    /* An origin's address may have gone into it by arithmetic that makes it look like no address.
     */
    MAY_BE_ENCODED = 1 << 4,
    /* It may come from the address of the grid's barrier, other than through memory. */
    MAY_BE_GRID_BARRIER = 1 << 5,

    /* These four last only until the value is scaled or otherwise scrambled. */
    MAY_POINT_TO_ORIGIN = 1 << 6,  /* it may be an origin's address plus an offset */
    MAY_POINT_TO_SCRATCH = 1 << 7, /* it may be a scratch address plus an offset */
    MAY_POINT_ELSEWHERE = 1 << 8,  /* it may be a foreign address, intact */
    MAY_REBASE = 1 << 9,           /* it may be a foreign address less another, or the reverse */

    /* These two last only while the value stays in 64-bit registers. They say that a number which
     * is wide enough to lead from one array to another may have gone into it. */
    MAY_HAVE_WIDE_UNKNOWN = 1 << 10,   /* from memory, from a call, or made of two halves */
    MAY_HAVE_WIDE_PARAMETER = 1 << 11, /* from a parameter that is no pointer */

    /* These two come from loads of slots: see slots.h. */
    MAY_BE_NUMBER = 1 << 12, /* its base may instead be a number that is no address */
    MAY_BE_PIECE = 1 << 13,  /* it may have bits of a slot that is not among its origins */
};

/* The numbers `constant` plus any multiple of `step`. */
typedef struct {
    int32_t constant;
    uint32_t step;
} congruence;

#define CONGRUENCE_UNKNOWN ((congruence){0, 1})

congruence congruence_of(int64_t number);
congruence congruence_add(congruence, congruence);
congruence congruence_multiply(congruence, congruence);
congruence congruence_join(congruence, congruence); /* keeps the first one's constant */

/* With no origins and no flags, it stands for no value yet. */
typedef struct {
    origin_set origins; /* every address that may have gone into it, by any operation */
    unsigned flags;     /* MAY_ bits */
    congruence offset;  /* from the start of its origin; or its value, if it has none */
} provenance;

#define PROVENANCE_FOREIGN                                                                         \
    ((provenance){                                                                                 \
        0, MAY_LACK_BASE | MAY_BE_FOREIGN | MAY_POINT_ELSEWHERE | MAY_HAVE_WIDE_UNKNOWN, {0, 1}})

static inline provenance provenance_join(provenance a, provenance b)
{
    if (!(a.origins | a.flags) || !(b.origins | b.flags))
        return a.origins | a.flags ? a : b;
    return (provenance){a.origins | b.origins, a.flags | b.flags,
                        a.offset.step == 1 ? a.offset : congruence_join(a.offset, b.offset)};
}

static inline provenance provenance_with(provenance p, unsigned flags)
{
    p.flags |= flags;
    return p;
}

static inline provenance provenance_without(provenance p, unsigned flags)
{
    p.flags &= ~flags;
    return p;
}

provenance provenance_add(provenance a, provenance b);

/* `shared_bits` has the bits that stand for more than one origin. */
provenance provenance_subtract(provenance a, provenance b, origin_set shared_bits);

/* The result of any operation that is not known to keep an address intact. */
provenance provenance_scramble(provenance);

/* Whether an address can only lead into its origins. */
bool provenance_is_known(provenance address);

#endif
