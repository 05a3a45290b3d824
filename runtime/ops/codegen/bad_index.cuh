/* bad_index.cuh: reports an index that is out of range. See schedule/bad_index.h. */
struct BadIndex {
    u32 is_set;
    char what[44];
    i64 value, low, high;
};

/* `what` is the message up to the value, as in "take was given the index". */
template <int SIZE>
INLINE void report_bad_index(BadIndex *report, const char (&what)[SIZE], i64 value, i64 low,
                             i64 high)
{
    static_assert(SIZE <= sizeof report->what);
    if (!report || *(volatile u32 *)&report->is_set || atomicExch(&report->is_set, 1))
        return;
#pragma unroll
    for (int i = 0; i < SIZE; i += 4) {
        u32 word = 0;
#pragma unroll
        for (int j = i; j < i + 4 && j < SIZE; j++)
            word |= what[j] << 8 * (j - i);
        *(u32 *)(report->what + i) = word;
    }
    report->value = value;
    report->low = low;
    report->high = high;
}
