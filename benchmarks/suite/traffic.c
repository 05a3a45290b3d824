/* traffic.c: what a run moved, and where its launches ran. */
#include "suite/suite.h"

#include <math.h>

/* Rounded up, so that 0 means none in any run. */
static json_t *for_each_run(const json_t *before, const json_t *after, const char *name, int runs)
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
        json_object_set_new(traffic, moves[i], for_each_run(before, after, moves[i], runs));
    for (int device = 0;; device++) {
        char name[32];
        snprintf(name, sizeof name, "device%d_bytes", device);
        if (!json_object_get(after, name))
            break;
        json_array_append_new(load, for_each_run(before, after, name, runs));
        snprintf(name, sizeof name, "device%d_launches", device);
        json_array_append_new(launches, for_each_run(before, after, name, runs));
    }
    json_object_set_new(traffic, "load", load);
    json_object_set_new(traffic, "launches", launches);
    return traffic;
}

double traffic_imbalance(const json_t *traffic)
{
    const json_t *load = json_object_get(traffic, "load");
    double total = 0, least = INFINITY, most = 0;
    for (size_t i = 0; i < json_array_size(load); i++) {
        double bytes = json_number_value(json_array_get(load, i));
        total += bytes;
        least = fmin(least, bytes);
        most = fmax(most, bytes);
    }
    double mean = total / (double)json_array_size(load);
    return fmax(most - mean, mean - least) / mean;
}
