/* search.cuh: binary search. It is compiled after the types Sorted, Wanted and Common. */

/* The order of `sort`. */
template <class T> static INLINE bool comes_before(T a, T b)
{
    return a < b || (b != b && a == a);
}
template <class T> static INLINE bool comes_before(Complex<T> a, Complex<T> b)
{
    int order = 2 * ((b.re != b.re) - (a.re != a.re)) + (b.im != b.im) - (a.im != a.im);
    return order ? order > 0 : a.re < b.re || (!(b.re < a.re) && a.im < b.im);
}

extern "C" __global__ void polykern_searchsorted(u64 length, u64 count, bool is_right,
                                                 const Sorted::Stored *sorted,
                                                 const Wanted::Stored *wanted, i64 *positions)
{
    u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x, low = 0;
    if (i >= count)
        return;
    Common::Value x = Common::from(Wanted::load(wanted[i]));
    /* Every thread takes the same number of steps. */
    for (u64 left = length; left; left /= 2) {
        u64 step = (left + 1) / 2;
        Common::Value other = Common::from(Sorted::load(sorted[low + step - 1]));
        low += (is_right ? !comes_before(x, other) : comes_before(other, x)) ? step : 0;
    }
    positions[i] = low;
}
