/* bind_check.c: finds the 64-bit parameters that are addresses as they stand.
 *
 * It follows no arithmetic, since an offset reaches an address that way too. */
#include "kernel/bind_check.h"

#include "parser/ptx.h"

#include <string.h>

static bool is(const ptx_instruction *at, const char *opcode)
{
    return ptx_opcode_is(at->opcode, opcode) && at->operands && at->operands->next;
}

static bool same_register(const ptx_operand *a, const ptx_operand *b)
{
    return a && a->kind == PTX_NAME && a->symbol && a->symbol == b->symbol && a->index == b->index;
}

/* Whether `loaded` becomes a global address before anything else is put in it. */
static bool is_converted(const ptx_instruction *at, const ptx_operand *loaded)
{
    for (; at; at = at->next) {
        if (is(at, "cvta.to.global") && same_register(at->operands->next, loaded))
            return true;
        if (same_register(at->operands, loaded))
            break;
    }
    return false;
}

static bool is_address(const ptx_symbol *entry, const ptx_symbol *slot)
{
    for (const ptx_instruction *at = entry->body; at; at = at->next) {
        const ptx_operand *from = is(at, "ld.param") ? at->operands->next->items : NULL;
        if (from && from->symbol == slot && is_converted(at->next, at->operands))
            return true;
    }
    return false;
}

static bool is_in_doubt(const unit_kernel *k, const signature *declared, size_t i)
{
    const signature_parameter *given = &declared->parameters[i];
    return k->parameters.items[i].kind == PARAMETER_UNTYPED &&
           k->parameters.items[i].size == sizeof(uint64_t) && given->passing == SIGNATURE_VALUE &&
           given->type->kind == SIGNATURE_NUMBER;
}

static pk_status check_kernel(const char *ptx, const unit_kernel *k, const signature *declared)
{
    ptx_module *tree = NULL;
    pk_status status = PK_OK;
    for (size_t i = 0; i < declared->count && status == PK_OK; i++) {
        ptx_error error;
        if (!is_in_doubt(k, declared, i))
            continue;
        if (!tree && !(tree = ptx_read(ptx, &error)))
            return error_set(error.out_of_memory ? PK_ERR_MEMORY : PK_ERR_VALUE, "%s",
                             error.message);
        const ptx_symbol *entry = ptx_find(tree, k->symbol), *slot = entry ? entry->params : NULL;
        for (size_t skipped = 0; slot && skipped < i; skipped++)
            slot = slot->next;
        if (slot && is_address(entry, slot))
            status = error_set(PK_ERR_TYPE,
                               "the signature does not match kernel '%s': parameter %zu is "
                               "declared '%s', and is a pointer",
                               k->name, i + 1, declared->parameters[i].type->name);
    }
    ptx_free(tree);
    return status;
}

pk_status bind_check_addresses(const unit *code, const char *symbol, const signature *declared)
{
    for (size_t i = 0; code->ptx && declared && i < code->kernel_count; i++) {
        const unit_kernel *k = &code->kernels[i];
        if (strcmp(k->symbol, symbol) == 0 && k->parameters.count == declared->count)
            return check_kernel(code->ptx, k, declared);
    }
    return PK_OK;
}
