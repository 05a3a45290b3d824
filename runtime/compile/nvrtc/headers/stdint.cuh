/* <stdint.h>. Where there is libcu++, it defines these types too, so it goes first. */
#ifndef __PK_STDINT
#define __PK_STDINT

#include <limits.h>
#include <stddef.h>

#if __has_include(<cuda/std/cstdint>) && __cplusplus >= 201703L
#include <cuda/std/cstdint>
#else
typedef signed char int8_t, int_least8_t, int_fast8_t;
typedef unsigned char uint8_t, uint_least8_t, uint_fast8_t;
typedef signed short int16_t, int_least16_t, int_fast16_t;
typedef unsigned short uint16_t, uint_least16_t, uint_fast16_t;
typedef signed int int32_t, int_least32_t, int_fast32_t;
typedef unsigned int uint32_t, uint_least32_t, uint_fast32_t;
typedef signed long long int64_t, int_least64_t, int_fast64_t, intptr_t, intmax_t;
typedef unsigned long long uint64_t, uint_least64_t, uint_fast64_t, uintptr_t, uintmax_t;
#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT8_C(x) x
#define UINT8_C(x) x
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT16_C(x) x
#define UINT16_C(x) x
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT32_C(x) x
#define UINT32_C(x) x##U
#define INT64_MIN LLONG_MIN
#define INT64_MAX LLONG_MAX
#define UINT64_MAX ULLONG_MAX
#define INT64_C(x) x##LL
#define UINT64_C(x) x##ULL
#define INTPTR_MIN LLONG_MIN
#define INTPTR_MAX LLONG_MAX
#define UINTPTR_MAX ULLONG_MAX
#endif

#ifndef SIZE_MAX
#define SIZE_MAX ULONG_MAX
#endif

/* Under nvcc, int64_t is a long, as size_t is. Here it is a long long, so min() and max() need
 * overloads for the mixed pairs. The empty pack makes them lose to any that a source defines. */
namespace __pk_mixed
{
template <class, class, class...> struct __result {};
template <class _T> struct __is { typedef _T type; };
#define __pk_mix(A, B, R)                                                                          \
    template <> struct __result<A, B> : __is<R> {};                                                \
    template <> struct __result<B, A> : __is<R> {};
__pk_mix(long, long long, long long)
__pk_mix(long, unsigned long long, unsigned long long)
__pk_mix(unsigned long, long long, unsigned long long)
__pk_mix(unsigned long, unsigned long long, unsigned long long)

template <class _A, class _B, class... _None, class _R = typename __result<_A, _B, _None...>::type>
__device__ constexpr _R(min)(_A __a, _B __b, _None...)
{
    return (_R)__b < (_R)__a ? __b : __a;
}

template <class _A, class _B, class... _None, class _R = typename __result<_A, _B, _None...>::type>
__device__ constexpr _R(max)(_A __a, _B __b, _None...)
{
    return (_R)__a < (_R)__b ? __b : __a;
}
} // namespace __pk_mixed

using __pk_mixed::max;
using __pk_mixed::min;

namespace std
{
using __pk_mixed::max;
using __pk_mixed::min;

using ::int16_t;
using ::int32_t;
using ::int64_t;
using ::int8_t;
using ::int_fast16_t;
using ::int_fast32_t;
using ::int_fast64_t;
using ::int_fast8_t;
using ::int_least16_t;
using ::int_least32_t;
using ::int_least64_t;
using ::int_least8_t;
using ::intmax_t;
using ::intptr_t;
using ::uint16_t;
using ::uint32_t;
using ::uint64_t;
using ::uint8_t;
using ::uint_fast16_t;
using ::uint_fast32_t;
using ::uint_fast64_t;
using ::uint_fast8_t;
using ::uint_least16_t;
using ::uint_least32_t;
using ::uint_least64_t;
using ::uint_least8_t;
using ::uintmax_t;
using ::uintptr_t;
} // namespace std

#endif
