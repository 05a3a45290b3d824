/* tools_table.c: the members of TOOLS, which do the work of the `polykern` command. */
#include "lang/builtin.h"

const builtin_def tools_table[] = {
    /* name, least and most arguments, help, function, members */
    {NULL},
};
