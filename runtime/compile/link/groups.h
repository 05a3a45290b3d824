/* groups.h: finds which of several sources need each other. */
#ifndef COMPILE_LINK_GROUPS_H
#define COMPILE_LINK_GROUPS_H

#include "compile/unit.h"

/* For units that were compiled on their own. The compiler then takes an `extern` variable for a
 * definition, so a name that both have is the only sign of one. */
bool groups_may_share_variable(const unit *, const unit *);

/* Joins the groups of each two units of which one defines what the other declares. The units are
 * relocatable, or empty. leaders[i] is the lowest index in the group of unit i; at first it is i.
 */
pk_status groups_join(const unit *const *units, size_t count, size_t *leaders);

#endif
