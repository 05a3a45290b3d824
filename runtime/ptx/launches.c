/* launches.c: follows a launch's buffer back to its child.
 *
 * Only the plain form is recognized. In any other, the buffer is a pointer of unknown origin, and a
 * store through it makes the analysis assume the worst. */
#include "ptx/launches.h"

#include "core/value.h"

#include <ctype.h>

/* "LaunchDeviceV2" for __cudaCDP2LaunchDeviceV2, or for cudaLaunchDeviceV2; else NULL. */
static const char *short_name(const char *name)
{
    bool has_prefix = string_take(&name, "__cudaCDP2") || string_take(&name, "cuda");
    return has_prefix && isupper((unsigned char)*name) ? name : NULL;
}

bool launches_is_device_runtime(const char *name)
{
    return short_name(name) != NULL;
}

static bool calls(const ir_instruction *in, const char *wanted)
{
    const ptx_symbol *callee = ir_call_of(in).callee;
    const char *name = callee && !callee->has_body ? short_name(callee->name) : NULL;
    return name && string_after(name, wanted);
}

/* The name in `[name]` or `[name+8]`, which is the instruction's address; or NULL. */
static const ptx_operand *base_of(const ptx_operand *address, uint64_t *offset)
{
    const ptx_operand *o = address && address->kind == PTX_ADDRESS ? address->items : NULL;
    *offset = 0;
    if (o && o->kind == PTX_SUM && o->items->next->kind == PTX_INTEGER) {
        *offset = o->items->next->bits;
        o = o->items;
    }
    return o && o->kind == PTX_NAME && !o->negated ? o : NULL;
}

/* The instruction that alone gives a register its value here; or NULL. */
static const ir_instruction *definition_of(const ptx_operand *o, opcode_operation operation)
{
    const ir_value *value = o ? o->value : NULL;
    bool is_plain = value && value->kind == IR_RESULT && !value->previous &&
                    value->definition->op->operation == operation;
    return is_plain ? value->definition : NULL;
}

const ptx_symbol *launches_child_of(const ir_instruction *call)
{
    const ptx_operand *first = ir_call_of(call).arguments, *passed = NULL;
    if (!first || !calls(call, "GetParameterBufferV2"))
        return NULL;
    for (const ir_instruction *in = call->block->first; in != call; in = in->next) {
        uint64_t offset;
        const ptx_operand *base = base_of(in->operands, &offset);
        if (base && base->symbol == first->symbol)
            passed = in->guard || offset ? NULL : in->operands->next;
    }
    const ir_instruction *move = definition_of(passed, OP_MOV);
    const ptx_symbol *child = move && move->operands->next ? move->operands->next->symbol : NULL;
    return child && child->kind == PTX_ENTRY && child->has_body ? child : NULL;
}

runtime_call launches_classify(const ir_instruction *call)
{
    static const char *const harmless[] = {"LaunchDeviceV2",  "GetLastError", "PeekAtLastError",
                                           "GetErrorString",  "GetErrorName", "StreamDestroy",
                                           "StreamWaitEvent", "EventRecord",  "EventDestroy"};
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (calls(call, harmless[i]))
            return RUNTIME_CALL_HARMLESS;
    if (calls(call, "StreamCreateWithFlags") || calls(call, "EventCreateWithFlags"))
        return RUNTIME_CALL_CREATES;
    return launches_child_of(call) ? RUNTIME_CALL_HARMLESS : RUNTIME_CALL_UNKNOWN;
}

/* The child whose buffer this load takes from a call's result; or NULL. */
static const ptx_symbol *child_of_buffer(const ir_instruction *load)
{
    uint64_t offset;
    const ptx_operand *result = base_of(load->operands->next, &offset);
    if (!result || !result->symbol || offset || load->op->space != SPACE_PARAM)
        return NULL;
    const ir_instruction *call = NULL;
    for (const ir_instruction *in = load->block->first; in != load; in = in->next) {
        const ptx_operand *results = ir_call_of(in).results;
        call = results && results->symbol == result->symbol ? in : call;
    }
    return call ? launches_child_of(call) : NULL;
}

static uint64_t bytes_stored(const ir_instruction *store)
{
    const ptx_operand *stored = store->operands->next;
    uint64_t count = stored && stored->kind == PTX_VECTOR ? 0 : 1;
    for (const ptx_operand *item = count ? NULL : stored->items; item; item = item->next)
        count++;
    return count * store->op->types[0].bits / 8;
}

const ptx_symbol *launches_parameter_at(const ir_instruction *in, const ptx_operand *address)
{
    if (in->op->operation != OP_ST || address != in->operands || in->op->type_count != 1)
        return NULL;
    uint64_t offset;
    const ir_instruction *load = definition_of(base_of(address, &offset), OP_LD);
    const ptx_symbol *child = load ? child_of_buffer(load) : NULL;
    for (const ptx_symbol *p = child ? child->params : NULL; p; p = p->next)
        if (offset >= p->offset && offset - p->offset < p->size &&
            bytes_stored(in) <= p->size - (offset - p->offset))
            return p;
    return NULL;
}
