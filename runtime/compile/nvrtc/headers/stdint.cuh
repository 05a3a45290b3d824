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
 * overloads for the mixed pairs. They are templates, so that a source can still define its own. */
#define __pk_mixed(A, B)                                                                           \
    template <class = void> __device__ constexpr auto(min)(A __a, B __b)->decltype(__a + __b)      \
    {                                                                                              \
        return (decltype(__a + __b))__b < __a ? __b : __a;                                         \
    }                                                                                              \
    template <class = void> __device__ constexpr auto(max)(A __a, B __b)->decltype(__a + __b)      \
    {                                                                                              \
        return (decltype(__a + __b))__a < __b ? __b : __a;                                         \
    }
#define __pk_both_orders(A, B) __pk_mixed(A, B) __pk_mixed(B, A)
__pk_both_orders(long, long long)
__pk_both_orders(long, unsigned long long)
__pk_both_orders(unsigned long, long long)
__pk_both_orders(unsigned long, unsigned long long)

namespace std
{
__pk_both_orders(long, long long)
__pk_both_orders(unsigned long, unsigned long long)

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
