/* <algorithm> and <utility>: the few parts that kernels use, and that compile quickly. */
#ifndef __PK_ALGORITHM
#define __PK_ALGORITHM

namespace std
{
template <class _T> __device__ constexpr const _T &min(const _T &__a, const _T &__b)
{
    return __b < __a ? __b : __a;
}

template <class _T> __device__ constexpr const _T &max(const _T &__a, const _T &__b)
{
    return __a < __b ? __b : __a;
}

template <class _T>
__device__ constexpr const _T &clamp(const _T &__value, const _T &__low, const _T &__high)
{
    return __value < __low ? __low : __high < __value ? __high : __value;
}

template <class _T> __device__ void swap(_T &__a, _T &__b)
{
    _T __kept = static_cast<_T &&>(__a);
    __a = static_cast<_T &&>(__b);
    __b = static_cast<_T &&>(__kept);
}
} // namespace std

#endif
