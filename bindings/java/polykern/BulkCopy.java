package polykern;

/**
 * Copies between a device array and the Java heap, where elements may move at any time.
 *
 * <p>A large Java array is pinned, so that the runtime reads or writes it in place. Pinning blocks
 * the garbage collector, so this class waits for kernels before it pins. If the copy still has to
 * wait, it unpins the array and starts again with a native copy of the elements. Small arrays
 * always use a native copy.
 */
final class BulkCopy {
    private static final long PIN_FROM_BYTES = 1 << 20;

    private BulkCopy() {
    }

    /** Runs a large copyFrom or copyTo in place. Returns false if the caller must make the call. */
    static boolean tryInPlace(Value array, String method, Object[] arguments) {
        boolean intoArray = method.equals("copyFrom");
        if (!intoArray && !method.equals("copyTo") || arguments.length == 0
                || MemoryHost.heapBytes(arguments[0]) < PIN_FROM_BYTES) {
            return false;
        }
        if (!intoArray) {
            awaitWriters(array);
        }
        try (Operands operands = new Operands(array.context(), 2 + arguments.length)) {
            operands.add(array);
            operands.add(method);
            operands.addArguments(arguments);
            return operands.copyPinned(intoArray);
        }
    }

    /**
     * Waits for the kernels that write the array's first element. It reads that element through a
     * temporary array, so that the runtime does not allocate a host copy of the large one.
     */
    private static void awaitWriters(Value array) {
        long[] shape = array.getMember("shape").as(long[].class);
        Range[] first = new Range[shape.length];
        for (int axis = 0; axis < shape.length; axis++) {
            if (shape[axis] == 0) {
                return;
            }
            first[axis] = axis == 0 ? new Range(0, 1, 1) : Range.at(0);
        }
        try (Value element = array.slice(first);
                Value probe = array.context().newVector(array.getElementType(), 1)) {
            probe.assign(element);
            probe.getArrayElement(0);
        }
    }
}
