/* topology.c: opens the devices, and finds out how bytes travel between them. */
#include "schedule/devices/topology.h"

#include "core/os/file.h"
#include "parser/bandwidth.h"
#include "schedule/devices/placement.h"

_Static_assert((int)BANDWIDTH_DEVICES == (int)MAX_DEVICES, "the file describes every device");

/* About PCIe 4.0, for links that no file describes. */
enum { DEFAULT_LINK = 20000, FASTEST_LINK = 1000000000, LARGEST_FILE = 1 << 20 };

unsigned topology_count(const options *settings, const backend *first)
{
    unsigned wanted = (unsigned)settings->devices, physical = first->info.physical_count;
    if (physical > MAX_DEVICES)
        physical = MAX_DEVICES;
    if (wanted == ALL_DEVICES)
        return physical ? physical : 1;
    return settings->wants_physical && physical && physical < wanted ? physical : wanted;
}

static pk_status read_rates(const char *path, bandwidth_table *out)
{
    text contents = {0};
    pk_status status = file_read(path, LARGEST_FILE, &contents);
    if (status == PK_OK &&
        (status = bandwidth_parse(text_string(&contents), contents.length, out)) != PK_OK)
        error_prepend("%s: ", path);
    text_free(&contents);
    return status == PK_OK ? PK_OK : error_prefix(status, "bandwidth_matrix: ");
}

static uint32_t link_of(double gigabytes_a_second)
{
    double rate = gigabytes_a_second * 1000;
    return rate <= 0 ? DEFAULT_LINK : rate < FASTEST_LINK ? 1 + (uint32_t)rate : FASTEST_LINK;
}

/* All devices must have the same architecture, since a kernel is built once for them all. */
static pk_status add_device(scheduler *s)
{
    backend *first = s->backend, *added = first;
    unsigned number = s->device_count;
    if (first->ops->open_another)
        TRY(first->ops->open_another(first, number, &added));
    s->devices[s->device_count++] = added;
    if (added->info.architecture == first->info.architecture)
        return PK_OK;
    return error_set(PK_ERR_UNSUPPORTED,
                     "a context's GPUs must have one compute capability, but GPU 0 (%s) is sm_%d "
                     "and GPU %u (%s) is sm_%d; choose among them with CUDA_VISIBLE_DEVICES",
                     first->info.name, first->info.architecture, number, added->info.name,
                     added->info.architecture);
}

pk_status topology_open(scheduler *s)
{
    bandwidth_table rates = {0};
    if (*s->options->bandwidth_matrix)
        TRY(read_rates(s->options->bandwidth_matrix, &rates));
    while (s->device_count < (unsigned)s->options->devices)
        TRY(add_device(s));
    for (unsigned to = 0; to < s->device_count; to++) {
        backend *device = s->devices[to];
        s->links[FROM_HOST][to] = link_of(rates.host[to]);
        for (unsigned from = 0; from < s->device_count; from++) {
            if (s->devices[from] == device || device->ops->connect_peer(device, s->devices[from]))
                s->links[from][to] = link_of(rates.peer[from][to]);
        }
    }
    return s->device_count > 1 ? placement_open(s) : PK_OK;
}

void topology_close(scheduler *s)
{
    for (unsigned i = s->device_count; i-- > 0;) {
        if (topology_owner(s, i) == i)
            s->devices[i]->ops->close(s->devices[i]);
    }
}
