package polykern;

import java.nio.charset.StandardCharsets;
import polykern.PolyglotException.Kind;

/**
 * The JNI interface: the native methods that Java calls, and the methods that C calls back.
 *
 * <p>A pk_value is passed as two longs, its tag and its bits. An array's tag also carries its
 * element type, that type's kind, and its rank. Text is passed as bytes, because JNI strings use
 * modified UTF-8.
 */
final class Native {
    // These match polykern.h. A static assertion in marshal.c checks them.
    static final int NIL = 0;
    static final int BOOL = 1;
    static final int INT = 2;
    static final int UINT = 3;
    static final int FLOAT = 4;
    static final int STRING = 16;
    static final int RECORD = 18;
    static final int ARRAY = 19;
    static final int HOST = 20;
    static final int OBJECT = 21;
    static final int TYPE_BOOL = 0;
    static final int TYPE_INT8 = 1;
    static final int TYPE_UINT8 = 2;
    static final int TYPE_INT16 = 3;
    static final int TYPE_UINT16 = 4;
    static final int TYPE_INT32 = 5;
    static final int TYPE_INT64 = 7;
    static final int TYPE_FLOAT32 = 11;
    static final int TYPE_FLOAT64 = 12;
    static final int KIND_BOOL = 1;
    static final int KIND_UNSIGNED = 2;
    static final int KIND_SIGNED = 3;
    static final int KIND_FLOAT = 4;
    static final int KIND_COMPLEX = 5;
    static final int MEMORY_READ_ONLY = 1;
    static final int MEMORY_SWAPPED = 2;
    static final int SUBSCRIPT_VALUE = 0;
    static final int SUBSCRIPT_SLICE = 1;
    static final int SUBSCRIPT_ELLIPSIS = 2;
    static final int CALLABLE = 1;
    static final int SEQUENCE = 2;

    static final int COMPLEX = 14; // not a pk_tag: marks a result that is a complex number
    static final int MISSING = 15; // not a pk_tag: MEMBER's result for an unknown name
    static final int TYPE_SHIFT = 32;
    static final int KIND_SHIFT = 40;
    static final int RANK_SHIFT = 48;

    // Operations on a value, which is the first operand. A member's name is a string operand.
    static final int CALL = 0;
    static final int INVOKE = 1;
    static final int MEMBER = 2;
    static final int MEMBERS = 3;
    static final int LENGTH = 4;
    static final int GET = 5;
    static final int SET = 6;
    static final int SLICE = 7;
    static final int INDEX = 8;
    static final int DESCRIBE = 9;
    static final int TRAITS = 10;
    static final int RETAIN = 11;
    static final int MAKE_LIST = 12;
    static final int MAKE_RECORD = 13;
    // Operations on a context.
    static final int EVAL = 14;
    static final int SYNCHRONIZE = 15;
    static final int STATS = 16;

    // What a Host can do.
    static final int READS = 1;
    static final int WRITES = 2;
    static final int CALLS = 4;
    static final int HAS_MEMORY = 8;
    static final int HAS_MEMBERS = 16;

    private Native() {
    }

    static native long open(byte[][] options);

    /**
     * Waits for queued work. If a kernel faulted and no call has reported it, prints the fault and
     * makes the process exit with a failure. Never throws.
     */
    static native void finish(long context);

    static native void close(long context);

    /** Borrows {@code count} operands, and overwrites the first with a result the caller owns. */
    static native void operate(int operation, long context, long[] operands, int count);

    /**
     * Invokes copyFrom or copyTo with its Java array pinned. Returns false if the copy needed to
     * wait or to collect garbage. The caller must then repeat it without pinning.
     */
    static native boolean copyPinned(long[] operands, int count, boolean intoArray);

    /** Returns the bits of an element of a one-dimensional array. */
    static native long getElement(long array, long index);

    static native void setElement(long array, long index, int tag, long bits);

    static native void release(long object);

    static native long newString(byte[] text);

    static native byte[] stringBytes(long string);

    static native long newComplex(double real, double imag);

    static native double complexPart(long number, int part);

    static native byte[] typeName(int type);

    static native long newHost(Host host, int abilities);

    static native Host hostOf(long object);

    static byte[] encode(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }

    static String decode(byte[] text) {
        return new String(text, StandardCharsets.UTF_8);
    }

    /** Rejects text that contains a NUL, at which C would cut it short. */
    static String checkNoNul(String text, String what) {
        if (text.indexOf(0) >= 0) {
            throw new PolyglotException(Kind.VALUE, what + " holds a NUL character");
        }
        return text;
    }

    // ---- Called from C ----

    private static void fail(int status, byte[] message) {
        throw new PolyglotException(Kind.values()[status - 1], decode(message));
    }

    private static boolean isInterrupted() {
        return Thread.currentThread().isInterrupted();
    }

    private static void collect() {
        ValueCleaner.collect();
    }

    private static void print(byte[] text) {
        System.out.print(decode(text));
    }
}
