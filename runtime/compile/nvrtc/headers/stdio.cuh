/* <stdio.h>: all that a device has of it. */
#ifndef __PK_STDIO
#define __PK_STDIO

#include <stddef.h>

namespace std
{
using ::printf;
}

#endif
