/* <tuple>, which is libcu++'s. That declares std::tuple_size and std::tuple_element itself. */
#ifndef __PK_TUPLE
#define __PK_TUPLE

#include <__pk_utility.h>
#include <cuda/std/tuple>

namespace std
{
using ::cuda::std::forward_as_tuple;
using ::cuda::std::get;
using ::cuda::std::ignore;
using ::cuda::std::make_tuple;
using ::cuda::std::tie;
using ::cuda::std::tuple;
using ::cuda::std::tuple_cat;

#if __cplusplus >= 201402L
using ::cuda::std::tuple_element_t;
#endif

#if __cplusplus >= 201703L
using ::cuda::std::apply;
using ::cuda::std::make_from_tuple;
using ::cuda::std::tuple_size_v;
#endif
} // namespace std

#endif
