/* interpreter.c: runs a script: its statements, branches and loops.
 *
 * Invariant: it checks for Ctrl-C between statements and in every iteration of a loop. */

#include "core/element.h"
#include "core/hooks.h"
#include "core/outgoing.h"
#include "lang/evaluate.h"
#include "parser/diagnostic.h"

enum { STEPS_BETWEEN_YIELDS = 1 << 16 };

static pk_status run_statements(interpreter *, const node *first, pk_value *out);

static pk_status check_interrupt(interpreter *in)
{
    const pk_hooks *hooks = in->lang->sched->hooks;
    if (++in->steps % STEPS_BETWEEN_YIELDS == 0) {
        /* Let the host's other threads run. One of them may close the context. */
        hooks_after_wait(hooks, hooks_before_wait(hooks));
        TRY(lang_check(in->lang));
    }
    return hooks_interrupted(hooks) ? error_set(PK_ERR_INTERRUPTED, "interrupted") : PK_OK;
}

static pk_status run_block(interpreter *in, const node *block)
{
    pk_value last = pk_nil();
    pk_status status = run_statements(in, block->first, &last);
    pk_release(last);
    return status;
}

static pk_status run_if(interpreter *in, const node *n)
{
    const node *branch = n->first;
    for (; branch && branch->kind != NODE_BLOCK; branch = branch->next->next) {
        bool is_true;
        TRY(evaluate_condition(in, branch, &is_true));
        if (is_true)
            return run_block(in, branch->next);
    }
    return branch ? run_block(in, branch) : PK_OK;
}

static pk_status run_iteration(interpreter *in, const node *loop, bool *keep_going)
{
    TRY(check_interrupt(in));
    TRY(run_block(in, loop->last));
    *keep_going = !in->jump || in->jump->kind == NODE_CONTINUE;
    in->jump = NULL;
    return PK_OK;
}

static pk_status run_while(interpreter *in, const node *loop)
{
    for (bool keep_going = true; keep_going;) {
        TRY(evaluate_condition(in, loop->first, &keep_going));
        if (keep_going)
            TRY(run_iteration(in, loop, &keep_going));
    }
    return PK_OK;
}

/* Loops over sequence[start] to sequence[stop - 1], or over the indices if `sequence` is nil. */
static pk_status run_iterations(interpreter *in, const node *loop, pk_value sequence, int64_t start,
                                int64_t stop)
{
    bool keep_going = true;
    for (int64_t i = start; i < stop && keep_going; i++) {
        pk_value item = pk_int(i);
        if (sequence.tag != PK_NIL)
            TRY(pk_get(sequence, i, &item));
        pk_status status = scope_set(&in->lang->variables, loop->text, item);
        pk_release(item);
        TRY(status);
        TRY(run_iteration(in, loop, &keep_going));
    }
    return PK_OK;
}

static pk_status evaluate_bound(interpreter *in, const node *n, int64_t *out)
{
    pk_value bound = pk_nil();
    TRY(evaluate_node(in, n, &bound));
    pk_status status = element_integer(bound, "a range's bound", INT64_MIN, INT64_MAX, out);
    pk_release(bound);
    return locate_error(in, n, status);
}

static pk_status run_for(interpreter *in, const node *loop)
{
    int64_t start = 0, stop = 0;
    pk_value sequence = pk_nil();
    pk_status status = PK_OK;
    if (loop->first->next != loop->last) {
        TRY(evaluate_bound(in, loop->first, &start));
        TRY(evaluate_bound(in, loop->first->next, &stop));
    } else {
        TRY(evaluate_node(in, loop->first, &sequence));
        status = pk_traits(sequence) & PK_SEQUENCE
                     ? pk_length(sequence, &stop)
                     : error_set(PK_ERR_TYPE,
                                 "'for' needs a list, an array or a range such as 0..n (got %s)",
                                 value_kind(sequence));
    }
    if (locate_error(in, loop->first, status) == PK_OK)
        status = run_iterations(in, loop, sequence, start, stop);
    pk_release(sequence);
    return status;
}

static pk_status run_statement(interpreter *in, const node *n, pk_value *out)
{
    switch (n->kind) {
    case NODE_IF:
        return run_if(in, n);
    case NODE_WHILE:
        return run_while(in, n);
    case NODE_FOR:
        return run_for(in, n);
    case NODE_BREAK:
    case NODE_CONTINUE:
        in->jump = n;
        return PK_OK;
    default:
        return evaluate_node(in, n, out);
    }
}

static pk_status run_statements(interpreter *in, const node *first, pk_value *out)
{
    for (const node *statement = first; statement && !in->jump; statement = statement->next) {
        pk_release(*out);
        *out = pk_nil();
        if (statement != first)
            TRY(locate_error(in, statement, check_interrupt(in)));
        TRY(locate_error(in, statement, run_statement(in, statement, out)));
    }
    return PK_OK;
}

pk_status lang_eval(lang *l, const char *source, pk_value *out)
{
    *out = pk_nil();
    TRY(lang_check(l));
    /* Retain the context, because a callback or another thread may close it during the run. */
    pk_object *owner = l->sched->owner;
    object_retain(owner);
    script parsed;
    interpreter in = {.lang = l};
    pk_status status = script_parse(source, &parsed);
    if (status == PK_OK && (status = run_statements(&in, parsed.statements, out)) != PK_OK)
        diagnostic_locate(source, in.failed_at);
    if (status == PK_OK)
        status = outgoing_convert(out);
    script_free(&parsed);
    object_release(owner);
    return status;
}
