/* <stdio.h>: the part that exists on a device. */
#ifndef __PK_STDIO
#define __PK_STDIO

#include <stddef.h>

namespace std
{
using ::printf;
}

#endif
