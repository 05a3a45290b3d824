/* <string.h>: all that a device has of it. */
#ifndef __PK_STRING
#define __PK_STRING

#include <stddef.h>

namespace std
{
using ::memcpy;
using ::memset;
} // namespace std

#endif
