import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.IntBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import polykern.PolyglotException.Kind;
import polykern.Value;

/** Primitive arrays and NIO buffers. */
class MemoryTest extends Fixture {
    /** The larger is copied in place. */
    private static final int[] LENGTHS = {5, 600_000};

    private static List<IntBuffer> everyKindOfBuffer(int capacity) {
        List<IntBuffer> buffers = new ArrayList<>();
        buffers.add(IntBuffer.allocate(capacity));
        buffers.add(IntBuffer.allocate(capacity + 3).position(3).slice());
        for (ByteOrder order : List.of(ByteOrder.BIG_ENDIAN, ByteOrder.LITTLE_ENDIAN)) {
            buffers.add(ByteBuffer.allocate(4 * capacity).order(order).asIntBuffer());
            buffers.add(ByteBuffer.allocateDirect(4 * capacity).order(order).asIntBuffer());
            buffers.add(ByteBuffer.allocateDirect(4 * capacity + 1).position(1).order(order)
                    .asIntBuffer());
        }
        return buffers;
    }

    private void assertRoundTrip(String type, Object elements) {
        Object back = Array.newInstance(elements.getClass().getComponentType(), 2);
        array(type, elements).copyTo(back);
        assertTrue(Objects.deepEquals(elements, back), type);
    }

    @Test
    void everyPrimitiveTypeKeepsItsValues() {
        assertRoundTrip("bool", new boolean[] {true, false});
        assertRoundTrip("int8", new byte[] {-128, 127});
        assertRoundTrip("int16", new short[] {-32768, 32767});
        assertRoundTrip("uint16", new char[] {0, 65535});
        assertRoundTrip("int32", new int[] {Integer.MIN_VALUE, Integer.MAX_VALUE});
        assertRoundTrip("int64", new long[] {Long.MIN_VALUE, Long.MAX_VALUE - 1});
        assertRoundTrip("float16", new float[] {1.5f, -2});
        assertRoundTrip("float64", new double[] {0.1, Double.NaN});
        assertRoundTrip("float64", new Double[] {0.1, 2.0});
    }

    @Test
    void aByteBufferHoldsUnsignedBytes() {
        ByteBuffer bytes = ByteBuffer.wrap(new byte[] {-1, 2});
        assertArrayEquals(new int[] {255, 2}, array("uint8", bytes).as(int[].class));
        assertEquals(255, context.asValue(bytes).getArrayElement(0).asInt());
        assertFails(Kind.VALUE, "single bytes",
                () -> context.eval("float[2]").copyFrom(ByteBuffer.allocate(8)));
    }

    @Test
    void buffersAreUsedFromPositionToLimitInTheirOwnOrder() {
        for (int length : LENGTHS) {
            int[] expected = IntStream.rangeClosed(1, length).toArray();
            for (IntBuffer buffer : everyKindOfBuffer(length + 4)) {
                array("int", expected).copyTo(buffer.position(2).limit(2 + length));
                assertEquals(2, buffer.position());
                assertEquals(IntBuffer.wrap(expected), buffer);
                for (IntBuffer source : List.of(buffer, buffer.asReadOnlyBuffer())) {
                    Value x = context.eval("int[" + length + "]");
                    x.copyFrom(source);
                    assertArrayEquals(expected, x.as(int[].class));
                }
                buffer.clear();
                assertEquals(0, buffer.get(1) | buffer.get(2 + length));
            }
        }
    }

    @Test
    void aShortOrReadOnlyDestinationIsRefusedUntouched() {
        for (int length : LENGTHS) {
            Value x = context.eval("int[" + length + "]");
            x.assign(1);
            for (IntBuffer buffer : everyKindOfBuffer(length)) {
                assertFails(Kind.VALUE, "read-only", () -> x.copyTo(buffer.asReadOnlyBuffer()));
                assertFails(Kind.VALUE, "has only", () -> x.copyTo(buffer.limit(length - 1)));
                assertEquals(IntBuffer.allocate(length), buffer.clear());
            }
        }
    }

    @Test
    void aStructArrivesAsItsBytesPaddingIncluded() {
        Value run = context.eval("buildkernel").execute("""
                struct S { char c; double d; };
                __global__ void k(char a, S s, double *out) { *out = a + s.c + s.d; }""", "k")
                .execute(1, 1);
        Value out = context.eval("double[1]");
        ByteBuffer s = ByteBuffer.allocate(16).order(ByteOrder.nativeOrder());
        run.execute(100, s.put(0, (byte) 20).putDouble(8, 0.5), out);
        assertEquals(120.5, out.getArrayElement(0).asDouble());
        assertFails(Kind.VALUE, "not 9", () -> run.execute(100, new byte[9], out));
    }

    @Test
    void anArrayThatContainsItselfIsRefused() {
        Object[] cycle = new Object[1];
        cycle[0] = cycle;
        assertFails(Kind.VALUE, "64 deep", () -> context.eval("int[1]").assign(cycle));
    }

    @Test
    void emptyMemoryIsFine() {
        for (IntBuffer buffer : everyKindOfBuffer(0)) {
            assertEquals(0, array("int", buffer).getArraySize());
        }
        int[] large = new int[LENGTHS[1]];
        Arrays.fill(large, 1);
        context.eval("int[0]").copyTo(large);
        assertEquals(1, large[0]);
    }

    @Test
    void aCountAndAConversionApplyToLargeCopiesToo() {
        double[] source = new double[LENGTHS[1]];
        Arrays.fill(source, 2);
        Value x = context.eval("int[2][" + source.length / 2 + "]");
        x.invokeMember("copyFrom", source, 3);
        source[source.length - 1] = 0.5;
        assertFails(Kind.VALUE, "0.5", () -> x.copyFrom(source));
        x.copyTo(source);
        assertEquals(6, Arrays.stream(source).sum());
    }

    @Test
    void whatKernelsAndHostFunctionsWriteComesBack() {
        Value slow = slowKernel(context);
        Value bump = context.eval("buildfunction").execute("void bump(int *x) { x[1]++; }",
                "bump(x: inout pointer sint32): void");
        int[] elements = {1, 2, 3};
        slow.execute(elements, 0);
        bump.execute(elements);
        assertArrayEquals(new int[] {7, 3, 3}, elements);
        for (IntBuffer buffer : everyKindOfBuffer(2)) {
            slow.execute(buffer.position(1), 0);
            assertEquals(IntBuffer.wrap(new int[] {0, 7}), buffer.clear());
        }
    }

    @Test
    void aValueSeesTheArrayThatItWrapsAsItIsNow() {
        int[] elements = {1};
        Value wrapped = context.asValue(elements);
        assertEquals(1, array("int", wrapped).getArrayElement(0).asInt());
        elements[0] = 2;
        assertEquals(2, array("int", wrapped).getArrayElement(0).asInt());
    }

    @Test
    void rowsAreCopiedOutIntoNestedArrays() {
        Value matrix = context.eval("DeviceArray").execute("float", 2, 2, "F");
        float[][] rows = {{1, 2}, {3, 4}};
        float[][] back = new float[2][2];
        matrix.copyFrom(rows);
        matrix.copyTo(back);
        assertArrayEquals(rows, back);
    }
}
