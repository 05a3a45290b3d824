/* <array>, which is libcu++'s. */
#ifndef __PK_ARRAY
#define __PK_ARRAY

#include <__pk_utility.h>
#include <cuda/std/array>

namespace std
{
using ::cuda::std::array;
using ::cuda::std::begin;
using ::cuda::std::end;
using ::cuda::std::get;

#if __cplusplus >= 201703L
using ::cuda::std::data;
using ::cuda::std::size;
#endif
} // namespace std

#endif
