/* <functional>, which is libcu++'s. A device has no std::function. */
#ifndef __PK_FUNCTIONAL
#define __PK_FUNCTIONAL

#include <__pk_utility.h>
#include <cuda/std/functional>

namespace std
{
using ::cuda::std::bit_and;
using ::cuda::std::bit_or;
using ::cuda::std::bit_xor;
using ::cuda::std::cref;
using ::cuda::std::divides;
using ::cuda::std::equal_to;
using ::cuda::std::greater;
using ::cuda::std::greater_equal;
using ::cuda::std::less;
using ::cuda::std::less_equal;
using ::cuda::std::logical_and;
using ::cuda::std::logical_not;
using ::cuda::std::logical_or;
using ::cuda::std::minus;
using ::cuda::std::modulus;
using ::cuda::std::multiplies;
using ::cuda::std::negate;
using ::cuda::std::not_equal_to;
using ::cuda::std::plus;
using ::cuda::std::ref;
using ::cuda::std::reference_wrapper;

#if __cplusplus >= 201402L
using ::cuda::std::bit_not;
#endif

#if __cplusplus >= 201703L
using ::cuda::std::invoke;
using ::cuda::std::not_fn;
#endif
} // namespace std

#endif
