package polykern;

/**
 * The indices of one dimension that {@link Value#slice(Range...)} keeps.
 *
 * @param start the first index
 * @param count how many indices there are
 * @param step the distance from one to the next; 0 picks {@code start} and drops the dimension
 */
public record Range(long start, long count, long step) {
    /**
     * Picks one index, and drops the dimension.
     *
     * @param index the index
     * @return a range whose step is 0
     */
    public static Range at(long index) {
        return new Range(index, 1, 0);
    }
}
