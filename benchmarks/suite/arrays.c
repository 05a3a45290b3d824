/* arrays.c: makes the rows of the groups `arrays` and `models`, which python/array_timing.py and
 * python/model_timing.py measure. */
#include "suite/executor.h"
#include "suite/program.h"

#include <stdlib.h>

/* The scripts that start the other languages' programs, by contender. */
static json_t *find_scripts(void)
{
    json_t *scripts = json_object();
    for (contender_id language = LANGUAGE_C; contender_names[language]; language++) {
        char relative[64], path[PATH_MAX];
        snprintf(relative, sizeof relative, "../languages/%s-arrays", contender_names[language]);
        if (program_nearby_path(relative, path))
            json_object_set_new(scripts, contender_names[language], json_string(path));
    }
    return scripts;
}

static json_t *summarize(const json_t *reply)
{
    const json_t *list = json_object_get(reply, "times");
    size_t count = json_array_size(list);
    double *times = host_alloc(count, sizeof *times);
    for (size_t i = 0; i < count; i++)
        times[i] = json_number_value(json_array_get(list, i));
    json_t *summary = summarize_times(times, (int)count, (int)number_at(reply, "warm_ups"));
    json_object_update(summary, json_object_get(reply, "fields"));
    free(times);
    return summary;
}

json_t *arrays_measure(measurement *m, json_t *upcoming)
{
    json_t *reply = python_ask(m, json_pack("{sssOsOsiso}", "do", group_names[m->benchmark->group],
                                            "rows", upcoming, "options", m->options, "runs",
                                            m->selection->runs, "scripts", find_scripts()));
    json_t *summary = reply ? summarize(reply) : NULL;
    json_decref(reply);
    json_array_remove(upcoming, 0);
    return summary;
}
