/* record.c: the builtin record, which gives a recording of the schedule as a value. The value stays
 * readable after its context has closed. */
#include "lang/builtin.h"

#include "core/hooks.h"
#include "core/os/file.h"
#include "schedule/trace/trace_files.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    pk_object base;
    scheduler *sched;
    recording *recording;
} recorder;

static void destroy(pk_object *object)
{
    recorder *self = (recorder *)object;
    trace_discard(self->sched, self->recording);
    free(self);
}

static pk_status stop(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    recorder *self = (recorder *)object;
    TRY(trace_catch_up(self->sched, self->recording, true));
    *out = pk_retain(value_of(PK_OBJECT, self));
    return PK_OK;
}

static pk_status render(pk_object *object, trace_view *view, pk_value *out)
{
    recorder *self = (recorder *)object;
    text shown = {0};
    pk_status status = trace_render(self->sched, self->recording, view, &shown);
    if (status == PK_OK)
        return value_from_text(&shown, out);
    text_free(&shown);
    return status;
}

#define VIEW_METHOD(view)                                                                          \
    static pk_status view(pk_object *object, const pk_value *args, size_t count, pk_value *out)    \
    {                                                                                              \
        (void)args, (void)count;                                                                   \
        return render(object, view_##view, out);                                                   \
    }
VIEW_METHOD(dag)
VIEW_METHOD(timeline)
VIEW_METHOD(svg)
VIEW_METHOD(summary)

static pk_status read_string(pk_value value, const char *what, const char **out)
{
    size_t length = 0;
    if (!(*out = pk_string_text(value, &length)))
        return error_set(PK_ERR_TYPE, "the %s must be a string, not a value of type %s", what,
                         value_kind(value));
    if (!length || strlen(*out) != length)
        return error_set(PK_ERR_VALUE, "the %s must not be empty, or hold a NUL", what);
    return PK_OK;
}

static pk_status save(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    (void)count, (void)out;
    recorder *self = (recorder *)object;
    const char *path = NULL;
    TRY(read_string(args[0], "path", &path));
    trace_view *view;
    TRY(trace_view_for(path, &view));
    text contents = {0};
    pk_status status = trace_render(self->sched, self->recording, view, &contents);
    if (status == PK_OK) {
        void *token = hooks_before_wait(self->sched->hooks);
        status = file_replace(path, &contents);
        hooks_after_wait(self->sched->hooks, token);
    }
    text_free(&contents);
    return status;
}

static pk_status name(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    (void)count, (void)out;
    recorder *self = (recorder *)object;
    const array *a = value_array(args[0]);
    const char *given = NULL;
    if (!a)
        return error_set(PK_ERR_TYPE, "name needs an array, not a value of type %s",
                         value_kind(args[0]));
    if (array_scheduler(a) != self->sched)
        return error_set(PK_ERR_STATE, "the array belongs to another context");
    TRY(read_string(args[1], "name", &given));
    array_give_name(a, given, self->recording);
    return PK_OK;
}

static pk_status device_time(pk_object *object, pk_value *out)
{
    recorder *self = (recorder *)object;
    int64_t ns = 0;
    TRY(trace_catch_up(self->sched, self->recording, false));
    sched_lock(self->sched);
    pk_status status = view_device_time(self->recording, &ns);
    sched_unlock(self->sched);
    if (status == PK_OK)
        *out = pk_float((double)ns / 1e9);
    return status;
}

/* Takes the context's lock, even if the context is closed. Fails only in a child of fork(). */
static pk_status enter(const recorder *self)
{
    if (sched_is_inherited(self->sched))
        return sched_lock_if_open(self->sched);
    sched_lock(self->sched);
    return PK_OK;
}

static pk_status dropped(pk_object *object, pk_value *out)
{
    const recorder *self = (recorder *)object;
    TRY(enter(self));
    *out = pk_int((int64_t)(self->recording->dropped_tasks + self->recording->dropped_others));
    sched_unlock(self->sched);
    return PK_OK;
}

static pk_status describe(pk_object *object, text *out)
{
    const recorder *self = (recorder *)object;
    TRY(enter(self));
    text_add(out, self->recording->stopped_at ? "recording (stopped)" : "recording (running)");
    sched_unlock(self->sched);
    return PK_OK;
}

static const member_def members[] = {
    {"stop", .call = stop},
    {"dag", .call = dag},
    {"timeline", .call = timeline},
    {"svg", .call = svg},
    {"summary", .call = summary},
    {"save", .call = save, .min_args = 1, .max_args = 1},
    {"name", .call = name, .min_args = 2, .max_args = 2},
    {"device_time", device_time},
    {"dropped", dropped},
    {NULL},
};

static const object_class recorder_class = {
    .name = "recording", .destroy = destroy, .members = members, .describe = describe};

/* Names each array in the recording after the variable that holds it. scope_set() does the same for
 * later assignments. */
static pk_status name_variables(lang *l)
{
    pk_value names = pk_nil();
    int64_t count = 0;
    TRY(scope_names(&l->variables, &names));
    pk_status status = pk_length(names, &count);
    for (int64_t i = 0; i < count && status == PK_OK; i++) {
        pk_value key = pk_nil(), value = pk_nil();
        status = pk_get(names, i, &key);
        const char *variable = pk_string_text(key, NULL);
        if (variable && scope_get(&l->variables, variable, &value) == PK_OK && value_array(value))
            array_give_name(value_array(value), variable, NULL);
        pk_release(value);
        pk_release(key);
    }
    pk_release(names);
    return status;
}

pk_status record_start(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    recorder *self = object_new_owned(&recorder_class, sizeof *self, l->sched->owner);
    if (!self)
        return PK_ERR_MEMORY;
    self->sched = l->sched;
    *out = value_of(PK_OBJECT, self);
    pk_status status = trace_start(l->sched, &self->recording);
    return value_keep_if(status == PK_OK ? name_variables(l) : status, out);
}
