/* <stdlib.h>: the part that exists on a device, with the short names that glibc adds. */
#ifndef __PK_STDLIB
#define __PK_STDLIB

#include <stddef.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

namespace std
{
using ::abs;
using ::free;
using ::labs;
using ::llabs;
using ::malloc;
} // namespace std

#endif
