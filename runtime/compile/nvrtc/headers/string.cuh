/* <string.h>: the part that exists on a device. */
#ifndef __PK_STRING
#define __PK_STRING

#include <stddef.h>

namespace std
{
using ::memcpy;
using ::memset;
} // namespace std

#endif
