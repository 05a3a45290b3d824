/* eval.c: polykern eval EXPR. */
#include "cli.h"

static int run(const char *const *operands, const char *const *settings)
{
    return session_run(settings, NULL, operands[0], operands + 1);
}

const command eval_command = {"eval", "EXPR", 1, 1, "Evaluate EXPR and print its value.", run};
