/* <limits>, which is libcu++'s. */
#ifndef __PK_LIMITS
#define __PK_LIMITS

#include <cuda/std/limits>

namespace std
{
using ::cuda::std::float_round_style;
using ::cuda::std::numeric_limits;
} // namespace std

#endif
