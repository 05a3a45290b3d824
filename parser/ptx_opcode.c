/* ptx_opcode.c: compares the parts of an opcode, always as whole words. */
#include "parser/ptx.h"

#include <string.h>

static bool ends_word(char c)
{
    return c == '.' || c == ':' || c == '\0';
}

bool ptx_opcode_is(const char *opcode, const char *name)
{
    size_t length = strlen(name);
    return opcode && strncmp(opcode, name, length) == 0 && ends_word(opcode[length]);
}

const char *ptx_modifier(const char *opcode, const char *modifier)
{
    const char *at = strstr(opcode, modifier);
    while (at && !ends_word(at[strlen(modifier)]))
        at = strstr(at + 1, modifier);
    return at;
}
