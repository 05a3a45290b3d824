package polykern;

import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.CharBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Map;

/** Exposes a primitive array, or a buffer from its position to its limit, as host memory. */
final class MemoryHost extends Host {
    private record Element(int type, int bytes) {
    }

    private static final Map<Class<?>, Element> ELEMENTS = Map.of(
            boolean.class, new Element(Native.TYPE_BOOL, 1),
            byte.class, new Element(Native.TYPE_INT8, Byte.BYTES),
            short.class, new Element(Native.TYPE_INT16, Short.BYTES),
            char.class, new Element(Native.TYPE_UINT16, Character.BYTES),
            int.class, new Element(Native.TYPE_INT32, Integer.BYTES),
            long.class, new Element(Native.TYPE_INT64, Long.BYTES),
            float.class, new Element(Native.TYPE_FLOAT32, Float.BYTES),
            double.class, new Element(Native.TYPE_FLOAT64, Double.BYTES));

    private final Class<?> component;
    private final Buffer window; // null for an array
    private final int length;
    private final int flags;

    private MemoryHost(Context context, Object object, Class<?> component, ByteOrder order) {
        super(context, object);
        this.component = component;
        window = object instanceof Buffer buffer ? buffer.slice() : null;
        length = window == null ? Array.getLength(object) : window.remaining();
        boolean isSwapped = window != null && window.isDirect() && order != ByteOrder.nativeOrder();
        flags = (isSwapped ? Native.MEMORY_SWAPPED : 0)
                | (window != null && window.isReadOnly() ? Native.MEMORY_READ_ONLY : 0);
    }

    static boolean isPrimitiveArray(Object object) {
        return object.getClass().isArray() && object.getClass().getComponentType().isPrimitive();
    }

    static MemoryHost ofArray(Context context, Object array) {
        return new MemoryHost(context, array, array.getClass().getComponentType(), null);
    }

    static MemoryHost ofBuffer(Context context, Buffer buffer) {
        if (buffer instanceof FloatBuffer floats) {
            return new MemoryHost(context, buffer, float.class, floats.order());
        } else if (buffer instanceof DoubleBuffer doubles) {
            return new MemoryHost(context, buffer, double.class, doubles.order());
        } else if (buffer instanceof IntBuffer ints) {
            return new MemoryHost(context, buffer, int.class, ints.order());
        } else if (buffer instanceof LongBuffer longs) {
            return new MemoryHost(context, buffer, long.class, longs.order());
        } else if (buffer instanceof ShortBuffer shorts) {
            return new MemoryHost(context, buffer, short.class, shorts.order());
        } else if (buffer instanceof CharBuffer chars) {
            return new MemoryHost(context, buffer, char.class, chars.order());
        }
        return new MemoryHost(context, buffer, byte.class, ByteOrder.nativeOrder());
    }

    /** Returns the size in bytes of a primitive array or a heap buffer, and 0 for anything else. */
    static long heapBytes(Object object) {
        if (object == null || object instanceof Buffer buffer && buffer.isDirect()
                || !(Host.of(null, object) instanceof MemoryHost memory)) {
            return 0;
        }
        return (long) memory.length * ELEMENTS.get(memory.component).bytes();
    }

    @Override
    int abilities() {
        boolean writes = (flags & Native.MEMORY_READ_ONLY) == 0;
        return Native.HAS_MEMORY | Native.READS | (writes ? Native.WRITES : 0);
    }

    @Override
    int length() {
        return length;
    }

    @Override
    Object get(int index) {
        if (window == null) {
            return super.get(index);
        }
        Object one = Array.newInstance(component, 1);
        transfer(index, one, false);
        return one instanceof byte[] bytes ? (Object) Byte.toUnsignedInt(bytes[0])
                : Array.get(one, 0);
    }

    @Override
    void set(int index, Value item) {
        if (window == null) {
            super.set(index, item);
            return;
        }
        Object one = Array.newInstance(component, 1);
        Array.set(one, 0, component == byte.class
                ? (Object) (byte) item.asIntegral(0, 255, "a byte") : item.as(component));
        transfer(index, one, true);
    }

    private void transfer(int index, Object array, boolean puts) {
        if (window instanceof FloatBuffer b) {
            b = puts ? b.put(index, (float[]) array) : b.get(index, (float[]) array);
        } else if (window instanceof DoubleBuffer b) {
            b = puts ? b.put(index, (double[]) array) : b.get(index, (double[]) array);
        } else if (window instanceof IntBuffer b) {
            b = puts ? b.put(index, (int[]) array) : b.get(index, (int[]) array);
        } else if (window instanceof LongBuffer b) {
            b = puts ? b.put(index, (long[]) array) : b.get(index, (long[]) array);
        } else if (window instanceof ShortBuffer b) {
            b = puts ? b.put(index, (short[]) array) : b.get(index, (short[]) array);
        } else if (window instanceof CharBuffer b) {
            b = puts ? b.put(index, (char[]) array) : b.get(index, (char[]) array);
        } else if (window instanceof ByteBuffer b) {
            b = puts ? b.put(index, (byte[]) array) : b.get(index, (byte[]) array);
        }
    }

    // ---- Called from C ----

    /** Returns the element type, the flags, the length, and the offset into {@link #storage}. */
    private long[] layout() {
        int type = window instanceof ByteBuffer ? Native.TYPE_UINT8
                : ELEMENTS.get(component).type();
        int offset = window != null && window.hasArray() ? window.arrayOffset() : 0;
        return new long[] {type, flags, length, offset};
    }

    /** Returns the direct buffer or the primitive array that holds the elements. */
    private Object storage() {
        if (window == null) {
            return object();
        }
        if (window.isDirect()) {
            return window;
        }
        if (window.hasArray()) {
            return window.array();
        }
        // A read-only heap buffer, or a view of a ByteBuffer, hides its array. So make a copy.
        Object mirror = Array.newInstance(component, length);
        transfer(0, mirror, false);
        return mirror;
    }

    /** Called after the runtime has written to an array that {@link #storage} returned. */
    private void written(Object array) {
        if (window != null && !window.hasArray()) {
            transfer(0, array, true);
        }
    }
}
