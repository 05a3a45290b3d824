/* traffic.c: the bytes that a run moved, and the devices that its launches ran on. */
#include "suite/suite.h"

#include <math.h>

/* A counter's mean gain per run. It is rounded up, so 0 means that no run raised it. */
static json_t *per_run(const json_t *before, const json_t *after, const char *name, int runs)
{
    return json_integer(
        (json_int_t)ceil((number_at(after, name) - number_at(before, name)) / runs));
}

json_t *traffic_between(const json_t *before, const json_t *after, int runs)
{
    static const char *const moves[] = {"bytes_uploaded", "bytes_downloaded",
                                        "bytes_between_devices", "bytes_evicted"};
    json_t *traffic = json_object(), *load = json_array(), *launches = json_array();
    for (size_t i = 0; i < LENGTH(moves); i++)
        json_object_set_new(traffic, moves[i], per_run(before, after, moves[i], runs));
    for (int device = 0;; device++) {
        char name[32];
        snprintf(name, sizeof name, "device%d_bytes", device);
        if (!json_object_get(after, name))
            break;
        json_array_append_new(load, per_run(before, after, name, runs));
        snprintf(name, sizeof name, "device%d_launches", device);
        json_array_append_new(launches, per_run(before, after, name, runs));
    }
    json_object_set_new(traffic, "load", load);
    json_object_set_new(traffic, "launches", launches);
    return traffic;
}
