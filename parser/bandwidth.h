/* bandwidth.h: GrCUDA's table of transfer rates, a CSV file. Device -1 is the host.
 *
 *     From,To,Bandwidth
 *     -1,0,11.2
 *     0,1,48.3 */
#ifndef PARSER_BANDWIDTH_H
#define PARSER_BANDWIDTH_H

#include "core/error.h"

enum { BANDWIDTH_DEVICES = 8 };

/* Rates are in GB/s, and 0 for a link that the file omits. If the file gives both directions of a
 * link, the rate is their mean. */
typedef struct {
    double host[BANDWIDTH_DEVICES];
    double peer[BANDWIDTH_DEVICES][BANDWIDTH_DEVICES];
} bandwidth_table;

/* Skips rows for devices from BANDWIDTH_DEVICES on. On failure *out is all zeros, and the message
 * names the line. */
pk_status bandwidth_parse(const char *bytes, size_t size, bandwidth_table *out);

#endif
