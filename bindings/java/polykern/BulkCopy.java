package polykern;

/**
 * Copies between an array and the Java heap, where elements may move at any time.
 *
 * <p>A large Java array is pinned, so that the runtime reads or writes it in place. Pinning holds
 * up the garbage collector, so kernels are waited for first, and a copy that still has to wait lets
 * go and starts again. That one, like a small one, goes through a native copy of the elements.
 */
final class BulkCopy {
    private static final long PIN_FROM_BYTES = 1 << 20;

    private BulkCopy() {
    }

    /** Returns whether this was such a copy, and is done. */
    static boolean tryInPlace(Value array, String method, Object[] arguments) {
        boolean intoArray = method.equals("copyFrom");
        if (!intoArray && !method.equals("copyTo") || arguments.length == 0
                || DenseHost.heapBytes(arguments[0]) < PIN_FROM_BYTES) {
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

    /** Reads an element by way of another array, so that this one needs no host copy. */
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
