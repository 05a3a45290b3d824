/* The CSV file of transfer rates. */
#include "target.h"

#include "parser/bandwidth.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bandwidth_table table;
    bool is_read = ACCEPTS(bandwidth_parse((const char *)data, size, &table));
    for (size_t a = 0; a < BANDWIDTH_DEVICES; a++) {
        for (size_t b = 0; b <= BANDWIDTH_DEVICES; b++) {
            double rate = b < BANDWIDTH_DEVICES ? table.peer[a][b] : table.host[a];
            REQUIRE(is_read ? isfinite(rate) && rate >= 0 : rate == 0);
            REQUIRE(b == BANDWIDTH_DEVICES || rate == table.peer[b][a]);
        }
    }
    return 0;
}
