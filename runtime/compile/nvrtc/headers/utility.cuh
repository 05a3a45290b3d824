/* The parts of <utility> that are libcu++'s. NVRTC has std::move and std::forward built in. */
#ifndef __PK_UTILITY
#define __PK_UTILITY

#include <algorithm>
#include <cuda/std/utility>
#include <type_traits>

namespace std
{
using ::cuda::std::get;
using ::cuda::std::make_pair;
using ::cuda::std::pair;

#if __cplusplus >= 201402L
using ::cuda::std::exchange;
using ::cuda::std::index_sequence;
using ::cuda::std::index_sequence_for;
using ::cuda::std::integer_sequence;
using ::cuda::std::make_index_sequence;
using ::cuda::std::make_integer_sequence;
#endif

#if __cplusplus >= 201703L
using ::cuda::std::as_const;
#endif
} // namespace std

#endif
