/* provenance.c: the rules of address arithmetic. */
#include "ptx/provenance.h"

#include <stdlib.h>

/* ---- Offsets ---- */

static int64_t common_divisor(int64_t a, int64_t b)
{
    for (int64_t rest; b; a = b, b = rest)
        rest = a % b;
    return llabs(a);
}

static congruence if_it_fits(int64_t constant, int64_t step)
{
    return constant == (int32_t)constant && step <= INT32_MAX
               ? (congruence){(int32_t)constant, (uint32_t)step}
               : CONGRUENCE_UNKNOWN;
}

congruence congruence_of(int64_t number)
{
    return if_it_fits(number, 0);
}

congruence congruence_add(congruence a, congruence b)
{
    return if_it_fits((int64_t)a.constant + b.constant, common_divisor(a.step, b.step));
}

congruence congruence_multiply(congruence a, congruence b)
{
    int64_t step = common_divisor((int64_t)a.constant * b.step, (int64_t)b.constant * a.step);
    return if_it_fits((int64_t)a.constant * b.constant,
                      common_divisor(step, (int64_t)a.step * b.step));
}

congruence congruence_join(congruence a, congruence b)
{
    return if_it_fits(a.constant, common_divisor(common_divisor(a.step, b.step),
                                                 (int64_t)a.constant - b.constant));
}

/* ---- Origins ---- */

/* A sum has a base if either term is sure to have one. */
provenance provenance_add(provenance a, provenance b)
{
    return (provenance){
        a.origins | b.origins, ((a.flags | b.flags) & ~MAY_LACK_BASE) | (a.flags & b.flags),
        a.origins && b.origins ? CONGRUENCE_UNKNOWN : congruence_add(a.offset, b.offset)};
}

provenance provenance_scramble(provenance p)
{
    p.offset = CONGRUENCE_UNKNOWN;
    p.flags |= MAY_LACK_BASE | (p.origins & ~ORIGIN_SCRATCH ? MAY_CANCEL : 0);
    p.flags |= p.flags & MAY_POINT_TO_SCRATCH ? MAY_CANCEL_SCRATCH : 0;
    p.flags |= p.flags & MAY_POINT_TO_ORIGIN ? MAY_BE_ENCODED : 0;
    return provenance_without(p, MAY_POINT_TO_ORIGIN | MAY_POINT_TO_SCRATCH | MAY_POINT_ELSEWHERE |
                                     MAY_REBASE | MAY_BE_NUMBER);
}

/* The difference of two addresses is a distance, which may then be added to any other address. */
provenance provenance_subtract(provenance a, provenance b, origin_set shared_bits)
{
    if (!b.origins && !(b.flags & MAY_POINT_ELSEWHERE))
        return provenance_add(a, provenance_scramble(b));
    provenance both = provenance_join(a, b);
    bool have_bases = !(both.flags & (MAY_LACK_BASE | MAY_BE_NUMBER));
    bool in_one_array = a.origins == b.origins && !(a.origins & (a.origins - 1)) &&
                        !(a.origins & (ORIGIN_SCRATCH | shared_bits));
    /* Within one array, the distance is only an index. */
    unsigned kept = MAY_BE_FOREIGN | MAY_HAVE_WIDE_UNKNOWN | MAY_HAVE_WIDE_PARAMETER;
    if (have_bases && in_one_array && !(both.flags & MAY_CANCEL))
        return (provenance){0, MAY_LACK_BASE | (both.flags & kept), CONGRUENCE_UNKNOWN};
    /* Where both have a base, the distance can only lead to one of their origins. */
    provenance distance =
        provenance_scramble(provenance_without(both, have_bases ? MAY_POINT_TO_SCRATCH : 0));
    bool is_from_number = !a.origins && a.flags & ~b.flags & MAY_LACK_BASE;
    distance.flags |= b.flags & MAY_POINT_ELSEWHERE || is_from_number ? MAY_REBASE : 0;
    return distance;
}

static bool has_all(provenance p, unsigned flags)
{
    return (p.flags & flags) == flags;
}

/* The last two tests catch addresses such as p + (loaded - p). */
bool provenance_is_known(provenance address)
{
    return address.origins && !(address.flags & (MAY_LACK_BASE | MAY_REBASE)) &&
           !has_all(address, MAY_BE_NUMBER | MAY_POINT_ELSEWHERE) &&
           !has_all(address, MAY_BE_FOREIGN | MAY_CANCEL) &&
           !has_all(address, MAY_POINT_TO_SCRATCH | MAY_CANCEL_SCRATCH);
}
