/* <new>. NVRTC has the operators built in. */
#ifndef __PK_NEW
#define __PK_NEW

#include <stddef.h>

#if __has_include(<cuda/std/__new/launder.h>) && __cplusplus >= 201703L
#include <cuda/std/__new/launder.h>

namespace std
{
using ::cuda::std::launder;
}
#endif

#endif
