/* repl_complete.c: finds the completions of a name. It evaluates names and members, never calls. */
#include "repl.h"

#include <string.h>

/* Releases `names`. */
static void offer_all(pk_value names, offer_function *offer)
{
    for (int64_t i = 0; i < length_of(names); i++)
        offer(text_of(item(names, i)));
    pk_release(names);
}

static void offer_members(pk_context *context, const char *owner, offer_function *offer)
{
    pk_value value, names;
    if (pk_eval(context, owner, &value) == PK_OK && pk_members(value, &names) == PK_OK)
        offer_all(names, offer);
    pk_release(value);
}

/* `line` stops where the name starts. */
void repl_complete(pk_context *context, const char *line, offer_function *offer)
{
    static const char *const keywords[] = {
        "and", "break", "continue", "double", "else", "false", "float", "for",   "half", "if",
        "in",  "int",   "long",     "nil",    "not",  "or",    "true",  "while", NULL};
    const char *end = line + strlen(line), *start = end;
    while (start > line && strchr(NAME_CHARACTERS ".:", start[-1]))
        start--;
    const char *range = strstr(start, "..");
    start = range ? range + 2 : start;
    int separator = end > start && end[-1] == '.'                   ? 1
                    : end - start > 1 && strcmp(end - 2, "::") == 0 ? 2
                                                                    : 0;
    if (strcmp(line, ":") == 0) {
        repl_offer_commands(offer);
    } else if (separator) {
        char *owner = formatted("%.*s", (int)(end - start) - separator, start);
        offer_members(context, *owner || separator == 1 ? owner : "CU", offer);
        free(owner);
    } else {
        pk_value names;
        session_call(context, "::TOOLS::variables", NULL, 0, &names);
        offer_all(names, offer);
        offer_members(context, "CU", offer);
        for (const char *const *keyword = keywords; *keyword; keyword++)
            offer(*keyword);
        for (pk_type type = 0; pk_type_name(type); type++)
            offer(pk_type_name(type));
    }
}
